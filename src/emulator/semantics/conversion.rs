//! Conversions from and to floats of 8, 6 and 4 bits, with scales and with stochastic rounding.

use super::formats::{Format, block_scale};
use super::integer::next_random;
use super::rounding::Rounding;
use crate::emulator::registers::{Lanes, Registers, RowId, mode, scalar};

pub const MOST_ELEMENTS: usize = 32;

pub struct Conversion {
    pub from: Format,
    pub to: Format,
    /// The first row and bit of each element.
    pub sources: Vec<(RowId, u32)>,
    /// The results lie side by side from this row and bit on. Other bits stay.
    pub destination: (RowId, u32),
    pub scale: Option<Scale>,
    pub seed: Option<RowId>,
    pub clamps: bool,
}

/// An 8-bit exponent, which multiplies on the way to a wider format and divides on the way back.
pub struct Scale {
    pub row: RowId,
    /// The lane and the first bit that hold it, for each lane.
    pub place: Box<dyn Fn(usize) -> (usize, u32) + Send + Sync>,
}

impl Conversion {
    pub fn run(&self, registers: &mut Registers) {
        let saturates =
            self.clamps || registers.word(scalar::MODE) >> mode::SATURATES_SMALL_FLOATS & 1 != 0;
        let scales = self
            .scale
            .as_ref()
            .map(|scale| (scale, *registers.row(scale.row)));
        for lane in Lanes(registers.exec()) {
            let factor = scales.as_ref().map_or(1.0, |(scale, row)| {
                let (lane, bit) = (scale.place)(lane);
                let factor = f64::from(block_scale(row.0[lane] >> bit & 255));
                if self.to.width > self.from.width {
                    factor
                } else {
                    1.0 / factor
                }
            });
            let mut seed = self.seed.map(|row| registers.row(row).0[lane]);
            let mut results = [0; MOST_ELEMENTS];
            for (&(row, bit), result) in self.sources.iter().zip(&mut results) {
                let value =
                    f64::from(
                        self.from
                            .decode(registers.field(row, lane, bit, self.from.width)),
                    );
                let rounding = seed.map_or(Rounding::Nearest, Rounding::Stochastic);
                *result = self
                    .to
                    .encode(value * factor, rounding, saturates && value.is_finite());
                seed = seed.map(next_random);
            }
            let (row, first) = self.destination;
            for (index, &result) in (0..).zip(&results[..self.sources.len()]) {
                registers.set_field(
                    row,
                    lane,
                    first + index * self.to.width,
                    self.to.width,
                    result,
                );
            }
        }
    }
}
