//! A table of pages that are made when they are first needed, by any thread.

use std::sync::OnceLock;

const FAN: u64 = 256;

struct Level<T>(Box<[OnceLock<T>]>);

impl<T> Default for Level<T> {
    fn default() -> Self {
        Self((0..FAN).map(|_| OnceLock::new()).collect())
    }
}

impl<T> Level<T> {
    #[inline(always)]
    fn slot(&self, number: u64, depth: u32) -> &OnceLock<T> {
        &self.0[(number / FAN.pow(depth) % FAN) as usize]
    }

    #[inline(always)]
    fn below(&self, number: u64, depth: u32) -> &T
    where
        T: Default,
    {
        self.slot(number, depth).get_or_init(T::default)
    }

    fn filled(&self, above: u64) -> impl Iterator<Item = (u64, &T)> {
        (above * FAN..)
            .zip(&self.0)
            .filter_map(|(number, slot)| Some((number, slot.get()?)))
    }
}

type Lower<T> = Level<Level<Level<T>>>;

/// Only the lowest 40 bits of a page's number count.
pub struct Pages<T>(Level<Level<Lower<T>>>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(Level::default())
    }
}

impl<T> Pages<T> {
    #[inline(always)]
    pub fn slot(&self, number: u64) -> &OnceLock<T> {
        self.0
            .below(number, 4)
            .below(number, 3)
            .below(number, 2)
            .below(number, 1)
            .slot(number, 0)
    }

    /// By their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let upper = self
            .0
            .filled(0)
            .flat_map(|(number, level)| level.filled(number));
        let lower = upper
            .flat_map(|(number, level)| level.filled(number))
            .flat_map(|(number, level)| level.filled(number));
        lower.flat_map(|(number, level)| level.filled(number))
    }
}
