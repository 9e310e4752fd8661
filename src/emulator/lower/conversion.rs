//! Conversions whose mnemonic names a small float format, a scale or stochastic rounding.

use super::builder::{Builder, DESTINATION, half_of, is_vector};
use super::name::Type;
use crate::emulator::registers::{Lanes, RowId};
use crate::emulator::semantics::conversion::{Conversion, MOST_ELEMENTS, Scale};
use crate::emulator::semantics::formats::{BF16, F16, Format};
use crate::emulator::semantics::moves;
use crate::isa::{Family, Half, Operand};

impl Builder<'_> {
    pub fn is_conversion(mnemonic: &str) -> bool {
        let is_special = |word| matches!(word, "fp8" | "bf8" | "fp6" | "bf6" | "fp4" | "sr");
        mnemonic.starts_with("v_cvt_") && mnemonic.split('_').any(is_special)
    }

    /// `v_cvt_[SCALE_][sr_][PACKING_]TO_FROM`. The operands are the data, a seed and a scale.
    pub fn conversion(&mut self) -> Option<()> {
        let words: Vec<&str> = self.instruction.mnemonic().split('_').skip(2).collect();
        let [options @ .., to, from] = &words[..] else {
            return None;
        };
        let (to, from) = (
            Format::named(to, self.context.family)?,
            Format::named(from, self.context.family)?,
        );
        let count = match options.last().and_then(|word| word.split_once("pk")) {
            None => 1,
            Some(("", "")) => 2,
            Some(("2x", "16")) => 32,
            Some((_, digits)) => digits
                .parse()
                .ok()
                .filter(|&count| count <= MOST_ELEMENTS as u32)?,
        };
        let (destination, mut data) = self.instruction.operands().split_first()?;
        let scale = match options.first() {
            Some(&"scalef32") => Some(self.float_scale(data.split_off_last()?, data.len())?),
            Some(&"scale") => Some(self.block_scale(data.split_off_last()?, from)?),
            _ => None,
        };
        let seed = match options.contains(&"sr") {
            true => Some(self.bits(data.split_off_last()?, data.len().min(2), Type::WORD)?),
            false => None,
        };
        let sources = self.elements(data, from, count, scale.is_some())?;
        let bits = count * to.width;
        let is_high = self.is_listed("op_sel", 3) | (half_of(destination) == Some(Half::High));
        let first_bit = match bits {
            8 => {
                8 * self.number("byte_sel").map_or(
                    u32::from(self.is_listed("op_sel", 2)) + 2 * u32::from(is_high),
                    |byte| byte as u32 % 4,
                )
            }
            // The destination's entry is the last.
            16 => {
                16 * u32::from(
                    is_high
                        || (self.instruction.operands().len() < 4
                            && self.listed("op_sel", 3).is_none()
                            && self.is_listed("op_sel", 2)),
                )
            }
            _ => 0,
        };
        let conversion = Conversion {
            from,
            to,
            sources,
            destination: (
                self.write_rows(destination, DESTINATION, bits.div_ceil(32) as u16, None)?,
                first_bit,
            ),
            scale,
            seed,
            // On gfx1250 `clamp` chooses another format.
            clamps: self.context.family != Family::Gfx1250 && self.flag("clamp"),
        };
        self.custom(move |registers| conversion.run(registers));
        Some(())
    }

    /// The row and bit of each element. Those of two operands alternate.
    fn elements(
        &mut self,
        data: &[Operand],
        from: Format,
        count: u32,
        is_scaled: bool,
    ) -> Option<Vec<(RowId, u32)>> {
        let each = count
            .checked_div(data.len() as u32)
            .filter(|&each| each > 0 && data.len() <= 2)?;
        let bits = each * from.width;
        let mut starts = Vec::new();
        for (index, operand) in data.iter().enumerate() {
            let ty = [(F16, Type::HALF), (BF16, Type::BRAIN)]
                .into_iter()
                .find(|(format, _)| *format == from);
            let mut row = match is_vector(operand) {
                true => self.read_rows(operand, index, bits.div_ceil(32) as u16)?,
                false => self
                    .bits(operand, index, ty.map_or(Type::SINGLE, |(_, ty)| ty))
                    .filter(|_| bits <= 32)?,
            };
            if operand.abs || operand.neg {
                let sign = [(32, 1 << 31), (16, 0x8000_8000)]
                    .into_iter()
                    .find(|&(width, _)| width == from.width && bits <= 32)?
                    .1;
                row = self.emit(
                    &moves::SIGNS,
                    &[row],
                    moves::signs(sign * u32::from(operand.abs), sign * u32::from(operand.neg)),
                );
            }
            let [first, second] = [0, 1].map(|entry| u32::from(self.is_listed("op_sel", entry)));
            let selected = self.selection("src0_sel").map(|(shift, _)| shift).or(self
                .number("byte_sel")
                .filter(|_| bits == 8)
                .map(|byte| byte as u32 % 4 * 8));
            let bit = selected.unwrap_or(match bits {
                8 if is_scaled => 8 * (first + 2 * second),
                8 => 8 * (2 * first + second),
                16 => 16 * (first | u32::from(half_of(operand) == Some(Half::High))),
                _ => 0,
            });
            starts.push((row, bit));
        }
        let elements = (0..each).flat_map(|index| {
            starts
                .iter()
                .map(move |&(row, bit)| (row, bit + index * from.width))
        });
        Some(elements.collect())
    }

    /// Only the exponent of the single counts.
    fn float_scale(&mut self, operand: &Operand, slot: usize) -> Option<Scale> {
        Some(Scale {
            row: self.bits(operand, slot.min(2), Type::SINGLE)?,
            place: Box::new(|lane| (lane, 23)),
        })
    }

    /// Sixteen lanes hold the scales of all. Blocks of 16 values are known only for 8 bits.
    fn block_scale(&mut self, operand: &Operand, from: Format) -> Option<Scale> {
        let choice = self.number("scale_sel").unwrap_or(0) as usize;
        let (first_lane, byte) = (16 * (choice & 1), (choice & 2) as u32);
        let place: Box<dyn Fn(usize) -> (usize, u32) + Send + Sync> = match (from.width, choice) {
            (8, ..8) => {
                Box::new(move |lane| (first_lane + lane % 16, 8 * (byte + choice as u32 / 4)))
            }
            (8, 8..12) | (..8, ..4) => {
                Box::new(move |lane| (first_lane + lane % 16, 8 * (byte + lane as u32 / 16 % 2)))
            }
            _ => return None,
        };
        Some(Scale {
            row: self.bits(operand, 1, Type::WORD)?,
            place,
        })
    }

    /// `v_dot4_f32_fp8_bf8` and its kin.
    pub fn small_dot(&mut self) -> Option<()> {
        let mut words = self.instruction.mnemonic().split('_').skip(3);
        let mut format = || Format::named(words.next()?, self.context.family);
        let formats = [format()?, format()?];
        let [destination, a, b, c] = self.instruction.operands() else {
            return None;
        };
        let factors = [self.bits(a, 0, Type::WORD)?, self.bits(b, 1, Type::WORD)?];
        let signs = ["neg_hi", "neg_lo"].map(|list| self.is_listed(list, 2));
        let addend = self.bits(c, 2, Type::SINGLE)?;
        let (addend, sum) = (
            self.widen(addend, Type::SINGLE, 0, signs),
            self.temporary(1),
        );
        self.custom(move |registers| {
            for lane in Lanes(registers.exec()) {
                let factor = |side: usize, byte: u32| {
                    f64::from(formats[side].decode(registers.field(
                        factors[side],
                        lane,
                        8 * byte,
                        8,
                    )))
                };
                let products: f64 = (0..4).map(|byte| factor(0, byte) * factor(1, byte)).sum();
                let total = products + f64::from(f32::from_bits(registers.row(addend).0[lane]));
                registers.row_mut(sum).0[lane] = (total as f32).to_bits();
            }
        });
        self.write(destination, sum, 1)
    }
}
