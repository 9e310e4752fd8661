//! Instructions on two values in each lane, and products of mixed widths.

use super::builder::Builder;
use super::name::{Kind, Name, Type};
use crate::emulator::registers::{RowId, row};
use crate::emulator::semantics::moves;
use crate::isa::{Operand, Value};

impl Builder<'_> {
    pub fn packed(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let stem = name.stem.strip_prefix("pk_")?;
        let name = name.with_stem(if stem == "fmac" { "fma" } else { stem });
        let (destination, sources) = operands.split_first()?;
        let accumulator = (stem == "fmac").then_some(destination);
        let sources: Vec<&Operand> = sources.iter().chain(accumulator).collect();
        let (kernel, immediate) = self.kernel(&name)?;
        (sources.len() == kernel.operands().len() || stem == "mov").then_some(())?;
        let ty = name.result.under(kernel.output);
        let mut halves = Vec::new();
        for (index, operand) in sources.iter().enumerate() {
            halves.push(self.halves(
                operand,
                if index == 2 && accumulator.is_some() {
                    3
                } else {
                    index
                },
                name.source,
            )?);
        }
        let wide = if ty.width == 32 {
            self.write_rows(destination, 3, 2, None)
        } else {
            None
        };
        // The low result goes straight to its register, unless the high one still needs that.
        let early = wide.filter(|&to| {
            (0..sources.len()).all(|index| halves[index][self.pick(stem, index, 1)].0 != to)
        });
        let mut results = [row::ZERO; 2];
        for side in 0..2 {
            let mut inputs = Vec::new();
            for (index, &compute) in kernel.operands().iter().enumerate() {
                let index = if stem == "mov" { side } else { index };
                let (bits, shift) = halves.get(index)?[self.pick(stem, index, side)];
                let is_negated = self.is_listed(["neg_lo", "neg_hi"][side], index);
                inputs.push(self.widen(
                    bits,
                    name.source.under(compute),
                    shift,
                    [false, is_negated],
                ));
            }
            let value = self.emit(kernel, &inputs, immediate);
            results[side] = self.narrow(value, ty)?;
            if let Some(to) = early {
                self.place(to + side as RowId, results[side], 1);
            }
        }
        match wide {
            _ if early.is_some() => {}
            Some(to) => [1, 0]
                .into_iter()
                .for_each(|side| self.place(to + side, results[usize::from(side)], 1)),
            None => {
                let both = self.emit(
                    &moves::INSERT,
                    &[results[1], results[0]],
                    moves::field(16, 16),
                );
                self.write(destination, both, 1)
                    .filter(|()| ty.width == 16)?;
            }
        }
        Some(())
    }

    /// Which half of a source goes into the low or high result.
    fn pick(&self, stem: &str, index: usize, side: usize) -> usize {
        let lists = (
            self.is_listed("op_sel", index),
            self.listed("op_sel_hi", index) != Some(false),
        );
        usize::from(if side == 0 || stem == "mov" {
            lists.0
        } else {
            lists.1
        })
    }

    /// The row and the shift of each half of a source.
    fn halves(&mut self, operand: &Operand, slot: usize, ty: Type) -> Option<[(RowId, u32); 2]> {
        Some(match operand.value {
            _ if ty.width == 16 => {
                let bits = self.bits(operand, slot, ty)?;
                [(bits, 0), (bits, 16)]
            }
            Value::Register(_) | Value::Special(_) => {
                let bits = self.bits(operand, slot, Type::PAIR)?;
                [(bits, 0), (bits + 1, 0)]
            }
            _ => [(self.bits(operand, slot, ty)?, 0); 2],
        })
    }

    /// Each source is a single or either half, and so is the result.
    pub fn mixed(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let [destination, sources @ ..] = operands else {
            return None;
        };
        let narrow = if name.source.kind == Kind::Brain {
            Type::BRAIN
        } else {
            Type::HALF
        };
        let mut inputs = Vec::new();
        for (index, operand) in sources.iter().enumerate() {
            let ty = if self.is_listed("op_sel_hi", index) {
                narrow
            } else {
                Type::SINGLE
            };
            let shift = 16 * u32::from(self.is_listed("op_sel", index));
            let bits = self.bits(operand, index.min(2), ty)?;
            inputs.push(self.widen(bits, ty, shift, [operand.abs, operand.neg]));
        }
        let (operation, place) = name.stem.split_once("_mix")?;
        let value = self.call(&format!("{operation}_f32"), &inputs)?;
        let value = self.narrow(
            value,
            if place.is_empty() {
                Type::SINGLE
            } else {
                narrow
            },
        )?;
        match place {
            "" => self.write(destination, value, 1),
            _ => self.write_field(destination, value, if place == "hi" { 16 } else { 0 }, 16),
        }
    }
}
