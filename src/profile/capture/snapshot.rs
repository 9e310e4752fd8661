//! Copies the memory that a launch can reach: whatever its arguments point to, and so on from there.
//!
//! Nothing tells a pointer from a number, so every word counts that lies in an allocation.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;

use super::hsa::{Allocation, PAGE};
use super::symbols;
use crate::profile::runtime::loaded::Loaded;
use crate::recording::store::capture::{Capture, Header};

struct Walk<'a> {
    code: &'a Loaded,
    /// The process's mappings, which hold every allocation. They spare most questions to the runtime.
    mapped: Vec<Range<u64>>,
    /// The pages that start with no allocation.
    empty: HashSet<u64>,
    /// By the first address.
    allocations: BTreeMap<u64, Allocation>,
    /// For each allocation that is still to be read, the pages that are pointed to.
    wanted: BTreeMap<u64, Vec<u64>>,
    saved: BTreeMap<u64, Vec<u8>>,
    bytes_left: u64,
}

pub fn take(mut header: Header, code: &Loaded, most_bytes: u64) -> Option<Capture> {
    let start = header.packet.arguments;
    let arguments = match Allocation::at(start) {
        Some(pool) => pool.read(&(start..pool.addresses.end.min(start + header.argument_bytes)))?,
        None if start == 0 => Vec::new(),
        None => return None,
    };
    let mut walk = Walk {
        code,
        mapped: mappings()?,
        empty: HashSet::default(),
        allocations: BTreeMap::new(),
        wanted: BTreeMap::new(),
        saved: BTreeMap::new(),
        bytes_left: most_bytes,
    };
    // A packed structure may have a pointer at any multiple of four. One may also lie just behind its array.
    for word in arguments.windows(8).step_by(4).filter_map(word_at) {
        walk.follow(word);
        walk.follow(word.wrapping_sub(1));
    }
    for variables in symbols::variables(code) {
        if let Some(image) = Allocation::at(variables.start) {
            walk.wanted.insert(variables.start, vec![variables.start]);
            let mut own = image;
            own.addresses = variables.start..variables.end.min(own.addresses.end);
            walk.allocations.insert(variables.start, own);
        }
    }
    while !walk.wanted.is_empty() {
        walk.read_wanted();
    }
    header.argument_bytes = arguments.len() as u64;
    header.allocations = walk
        .allocations
        .into_values()
        .map(|it| it.addresses)
        .collect();
    let parts = walk.saved.iter();
    header.saved = parts
        .map(|(&start, bytes)| start..start + bytes.len() as u64)
        .collect();
    Some(Capture {
        header,
        arguments,
        memory: walk.saved.into_values().collect(),
    })
}

fn word_at(bytes: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.first_chunk()?))
}

fn mappings() -> Option<Vec<Range<u64>>> {
    let maps = procfs::process::Process::myself().ok()?.maps().ok()?;
    Some(
        maps.into_iter()
            .map(|map| map.address.0..map.address.1)
            .collect(),
    )
}

impl Walk<'_> {
    fn follow(&mut self, pointer: u64) {
        let after = self.mapped.partition_point(|it| it.end <= pointer);
        if self.mapped.get(after).is_none_or(|it| pointer < it.start)
            || self.code.addresses.contains(&pointer)
        {
            return;
        }
        let known = self.allocations.range(..=pointer).next_back();
        match known.filter(|(_, it)| it.addresses.contains(&pointer)) {
            Some((start, _)) => {
                let pages = self.wanted.get_mut(start).filter(|pages| pages.len() < 64);
                pages
                    .into_iter()
                    .for_each(|pages| pages.push(pointer / PAGE * PAGE));
            }
            None if self.empty.contains(&(pointer / PAGE)) => {}
            None => match Allocation::at(pointer) {
                Some(allocation) => self.add(allocation, pointer),
                None if Allocation::at(pointer / PAGE * PAGE).is_none() => {
                    self.empty.insert(pointer / PAGE);
                }
                None => {}
            },
        }
    }

    fn add(&mut self, allocation: Allocation, pointer: u64) {
        let Range { start, end } = allocation.addresses;
        let before_end = self.allocations.range(..end).next_back();
        if before_end.is_none_or(|(_, known)| known.addresses.end <= start) {
            self.wanted.insert(start, vec![pointer / PAGE * PAGE]);
            self.allocations.insert(start, allocation);
        }
    }

    /// Small allocations are read whole. Larger ones share what is left, each from its pointers on.
    fn read_wanted(&mut self) {
        let wanted = std::mem::take(&mut self.wanted).into_iter();
        let mut wanted =
            Vec::from_iter(wanted.map(|(start, pages)| (self.allocations[&start].clone(), pages)));
        wanted.sort_by_key(|(it, _)| std::cmp::Reverse(it.addresses.end - it.addresses.start));
        while let Some((allocation, pages)) = wanted.pop() {
            let share = self.bytes_left / (wanted.len() as u64 + 1);
            for part in parts(&allocation.addresses, pages, share) {
                let Some(bytes) = allocation.read(&part) else {
                    continue;
                };
                self.bytes_left -= bytes.len() as u64;
                let words = bytes
                    .get((part.start.wrapping_neg() % 8) as usize..)
                    .unwrap_or_default();
                let lowest = self.mapped.first().map_or(0, |it| it.start);
                let words = words.chunks_exact(8).filter_map(word_at);
                words
                    .filter(|word| (lowest..1 << 47).contains(word))
                    .for_each(|word| self.follow(word));
                self.saved.insert(part.start, bytes);
            }
        }
    }
}

/// At most `share` bytes of an allocation.
fn parts(whole: &Range<u64>, mut pages: Vec<u64>, share: u64) -> Vec<Range<u64>> {
    if whole.end - whole.start <= share {
        return vec![whole.clone()];
    }
    pages.sort_unstable();
    pages.dedup();
    let (each, mut end) = (share / pages.len() as u64 / PAGE * PAGE, whole.start);
    let parts = pages.into_iter().map(|page| {
        let start = page.max(end);
        end = whole.end.min(start + each);
        start..end
    });
    parts.filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_allocation_is_saved_from_each_pointer_on() {
        let in_pages = |share| {
            let found = parts(
                &(PAGE..11 * PAGE),
                vec![10 * PAGE, 2 * PAGE, 3 * PAGE],
                share * PAGE,
            );
            Vec::from_iter(
                found
                    .iter()
                    .map(|part| (part.start / PAGE, part.end / PAGE)),
            )
        };
        assert_eq!(in_pages(10), [(1, 11)]);
        assert_eq!(in_pages(6), [(2, 4), (4, 6), (10, 11)]);
        assert_eq!(in_pages(2), []);
    }
}
