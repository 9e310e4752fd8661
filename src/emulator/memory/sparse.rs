//! The address space of a launch that flags describe: the code object, the arguments and the buffers.
//!
//! Each has a region of its own, so far from the next that a buffer needs no end. Only the pages
//! that are touched take room. A captured launch has its memory and its code where they were.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Memory, Pages, Window, Words};
use crate::emulator::argument::{Buffer, Fill};
use crate::isa::CodeObject;
use crate::recording::store::capture::Capture;

const REGION_BITS: u32 = 38;
const CODE_REGION: u64 = 0;
const LAUNCH_REGION: u64 = 1;
/// Below 2^48, which a buffer resource can hold, and above what two small integers make.
const FIRST_BUFFER_REGION: u64 = 1 << 9;
const PAGE_BYTES: u64 = 1 << 14;

pub const DISPATCH_PACKET: u64 = LAUNCH_REGION << REGION_BITS;
pub const QUEUE: u64 = DISPATCH_PACKET + 0x100;
pub const KERNEL_ARGUMENTS: u64 = DISPATCH_PACKET + 0x200;
/// Where the pointers lead that only a runtime can fill, such as that of `printf`. No memory is there.
pub const RUNTIME: u64 = 2 << REGION_BITS;

/// Also true of the symbols of other files.
pub fn is_runtime(address: u64) -> bool {
    [RUNTIME, crate::isa::UNDEFINED]
        .iter()
        .any(|&start| address.wrapping_sub(start) < 1 << 32)
}

/// A buffer starts in the middle of its region, so that a negative index stays in it.
pub fn buffer_address(index: usize) -> u64 {
    (FIRST_BUFFER_REGION + index as u64) << REGION_BITS | 1 << (REGION_BITS - 1)
}

/// The number of the buffer whose region holds an address, and the offset from that buffer's start.
pub fn buffer_at(address: u64) -> Option<(usize, i64)> {
    let index = (address >> REGION_BITS).checked_sub(FIRST_BUFFER_REGION)? as usize;
    Some((index, address.wrapping_sub(buffer_address(index)) as i64))
}

pub struct Sparse<'a> {
    object: &'a CodeObject,
    buffers: &'a [Buffer],
    capture: Option<&'a Capture>,
    launch: Words,
    /// The buffers that have an end lie in one piece each.
    whole: Vec<std::sync::OnceLock<Words>>,
    pages: Pages<Words>,
    bytes: AtomicU64,
    most_bytes: u64,
}

impl<'a> Sparse<'a> {
    /// `launch` is what lies from the dispatch packet on.
    pub fn new(
        object: &'a CodeObject,
        buffers: &'a [Buffer],
        capture: Option<&'a Capture>,
        launch: &[u8],
        most_bytes: u64,
    ) -> Self {
        Self {
            object,
            buffers,
            capture,
            launch: Words::from_bytes(launch),
            whole: buffers.iter().map(|_| Default::default()).collect(),
            pages: Pages::default(),
            bytes: AtomicU64::new(0),
            most_bytes,
        }
    }

    /// Whether a page was refused.
    pub fn is_full(&self) -> bool {
        self.touched_bytes() > self.most_bytes
    }

    pub fn touched_bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// A hash of all that differs from what memory held at the start.
    pub fn digest(&self) -> u64 {
        let whole = (0..)
            .zip(&self.whole)
            .filter_map(|(index, words)| Some((buffer_address(index), words.get()?)));
        let pages = self
            .pages
            .iter()
            .map(|(number, words)| (number * PAGE_BYTES, words));
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        for (start, words) in whole.chain(pages) {
            let initial = self.initial(start, 4 * words.len() as u64);
            let pairs = words.iter().zip(initial.iter());
            for (address, (word, initial)) in (start..).step_by(4).zip(pairs) {
                if word.load(Relaxed) != initial.load(Relaxed) {
                    hasher.write_u64(address);
                    hasher.write_u32(word.load(Relaxed));
                }
            }
        }
        hasher.finish()
    }

    fn code_base(&self) -> u64 {
        self.capture.map_or(0, |capture| capture.header.code_base)
    }

    fn sections(&self) -> impl Iterator<Item = Range<u64>> {
        let placed = |address: u64| address.wrapping_add(self.code_base());
        (self.object.sections()).map(move |section| placed(section.start)..placed(section.end))
    }

    /// Whether the real launch may have had memory here, of which this one knows nothing.
    pub fn is_unknown(&self, address: u64) -> bool {
        match self.capture {
            Some(capture) => capture.header.may_have_had(address),
            None => is_runtime(address),
        }
    }

    fn initial(&self, start: u64, bytes: u64) -> Words {
        let Some((index, offset)) = buffer_at(start) else {
            let mut page = vec![0; bytes as usize];
            let (base, end) = (self.code_base(), start + bytes);
            for section in self.sections() {
                let (from, to) = (section.start.max(start), section.end.min(end));
                if from < to {
                    let part = &mut page[(from - start) as usize..(to - start) as usize];
                    self.object.read(from.wrapping_sub(base), part);
                }
            }
            let saved = self.capture.iter().flat_map(|it| it.parts_from(start));
            for (part, data) in saved.take_while(|(part, _)| part.start < end) {
                let (from, to) = (part.start.max(start), part.end.min(end));
                let data = &data[(from - part.start) as usize..(to - part.start) as usize];
                page[(from - start) as usize..][..data.len()].copy_from_slice(data);
            }
            return Words::from_bytes(&page);
        };
        let numbers = (0..bytes.div_ceil(4) as usize).map(|number| offset / 4 + number as i64);
        match &self.buffers[index].fill {
            &Fill::Constant(word) => Words::of(numbers.map(|_| word)),
            &Fill::Iota(step) => {
                Words::of(numbers.map(|number| (number as u32).wrapping_mul(step)))
            }
            Fill::Random => Words::of(numbers.map(|number| random(index, number))),
            Fill::Floats => {
                Words::of(numbers.map(|number| random(index, number) & 0x83ff_83ff | 0x3c00_3c00))
            }
            Fill::File(file) => Words::from_bytes(&file.bytes),
        }
    }

    fn made<'m>(
        &self,
        slot: &'m std::sync::OnceLock<Words>,
        start: u64,
        bytes: u64,
    ) -> Option<Window<'m>> {
        let is_refused =
            slot.get().is_none() && self.bytes.fetch_add(bytes, Relaxed) + bytes > self.most_bytes;
        (!is_refused).then(|| {
            Window::new(
                start,
                bytes,
                slot.get_or_init(|| self.initial(start, bytes)),
            )
        })
    }
}

impl Memory for Sparse<'_> {
    fn window(&self, address: u64) -> Option<Window<'_>> {
        let page = || {
            self.made(
                self.pages.slot(address / PAGE_BYTES),
                address / PAGE_BYTES * PAGE_BYTES,
                PAGE_BYTES,
            )
        };
        let in_code = || {
            // A scalar load may be widened past the end of its section. Before the first lies null.
            let is_near = |it: Range<u64>| (it.start..it.end.saturating_add(64)).contains(&address);
            let first = self.sections().next()?.start;
            Some(self.sections().any(is_near).then(page)??.from(first))
        };
        match (address >> REGION_BITS, self.capture) {
            (LAUNCH_REGION, _) => Some(Window::new(
                DISPATCH_PACKET,
                4 * self.launch.len() as u64,
                &self.launch,
            )),
            (_, Some(capture)) => in_code().or_else(|| {
                // Compilers may widen the load of an array's last bytes to their dword.
                let (part, _) = capture.parts_from(address / 4 * 4).next()?;
                (part.start <= address)
                    .then(page)?
                    .map(|it| it.from(part.start).until(part.end.next_multiple_of(4)))
            }),
            (CODE_REGION, _) => in_code(),
            _ => {
                let (index, _) = buffer_at(address)?;
                match self.buffers.get(index)?.bytes {
                    Some(bytes) => self.made(&self.whole[index], buffer_address(index), bytes),
                    None => page(),
                }
            }
        }
    }
}

/// The finalizer of SplitMix64, so that any dword can be had without those before it.
fn random(buffer: usize, dword: i64) -> u32 {
    let mut x = (dword as u64 ^ (buffer as u64) << 48).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (x ^ x >> 31) as u32
}
