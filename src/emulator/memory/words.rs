//! Memory that starts at a cache line, so that a chunk of lanes side by side reads only one.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;

const LINE: usize = 64;

pub struct Words {
    all: Vec<AtomicU32>,
    first: usize,
}

impl Words {
    pub fn of(words: impl ExactSizeIterator<Item = u32>) -> Self {
        let mut all = Vec::<AtomicU32>::with_capacity(words.len() + LINE / 4);
        let first = all.as_ptr().addr().wrapping_neg() % LINE / 4;
        all.resize_with(first, AtomicU32::default);
        all.extend(words.map(AtomicU32::new));
        Self { all, first }
    }

    pub fn zeros(count: usize) -> Self {
        Self::of(std::iter::repeat_n(0, count))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (whole, rest) = bytes.as_chunks();
        let mut last = [0; 4];
        last[..rest.len()].copy_from_slice(rest);
        let word = |index| u32::from_le_bytes(*whole.get(index).unwrap_or(&last));
        Self::of((0..bytes.len().div_ceil(4)).map(word))
    }
}

impl Deref for Words {
    type Target = [AtomicU32];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU32] {
        &self.all[self.first..]
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [AtomicU32] {
        &mut self.all[self.first..]
    }
}
