//! The sections of a code object at their addresses.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Segment {
    pub address: u64,
    pub size: u64,
    /// Its part of [`Image::bytes`]. The rest of its size is zeros.
    pub stored: Range<usize>,
}

impl Segment {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }
}

#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    segments: Vec<Segment>,
    /// The addresses that relocations have stored whole.
    pub pointers: Vec<u64>,
}

impl Image {
    pub fn new(bytes: Vec<u8>, mut segments: Vec<Segment>) -> Self {
        segments.retain(|segment| segment.size > 0);
        segments.sort_by_key(|segment| segment.address);
        Self {
            bytes,
            segments,
            pointers: Vec::new(),
        }
    }

    /// The first free address, on a page of its own.
    pub fn end(&self) -> u64 {
        let end = self.segments.iter().map(Segment::end).max().unwrap_or(0);
        (end | 0xfff).saturating_add(1)
    }

    /// Adds a global offset table at [`Self::end`].
    pub fn append_table(&mut self, entries: &[u64]) {
        let (address, start) = (self.end(), self.bytes.len());
        self.bytes
            .extend(entries.iter().flat_map(|entry| entry.to_le_bytes()));
        let stored = start..self.bytes.len();
        self.segments.push(Segment {
            address,
            size: stored.len() as u64,
            stored,
        });
    }

    /// By address.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        let after = self
            .segments
            .partition_point(|segment| segment.address <= address);
        self.segments[..after]
            .last()
            .filter(|segment| address < segment.end())
    }

    /// Where in [`Self::bytes`] this range is, if all of it is there.
    pub fn position(&self, address: u64, size: u64) -> Option<Range<usize>> {
        let segment = self.segment_at(address)?;
        let start = segment
            .stored
            .start
            .checked_add((address - segment.address) as usize)?;
        let end = start.checked_add(size as usize)?;
        (end <= segment.stored.end).then_some(start..end)
    }

    pub fn stored(&self, address: u64, size: u64) -> Option<&[u8]> {
        if size == 0 {
            return Some(&[]);
        }
        self.bytes.get(self.position(address, size)?)
    }

    pub fn read(&self, address: u64, out: &mut [u8]) -> bool {
        let fits = |segment: &&Segment| out.len() as u64 <= segment.end() - address;
        let Some(segment) = self.segment_at(address).filter(fits) else {
            return false;
        };
        let stored = &self.bytes[segment.stored.clone()];
        let stored = stored
            .get((address - segment.address) as usize..)
            .unwrap_or_default();
        let (copied, zeros) = out.split_at_mut(stored.len().min(out.len()));
        copied.copy_from_slice(&stored[..copied.len()]);
        zeros.fill(0);
        true
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(&self.segments).finish()
    }
}
