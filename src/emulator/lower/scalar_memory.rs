//! Loads, stores and atomics of the scalar unit, and tensor copies, which take only scalar operands.

use super::builder::{Builder, integer};
use super::memory::{Width, atomic_of};
use super::name::Type;
use crate::emulator::registers::{row, scalar};
use crate::emulator::semantics::Uniform;
use crate::emulator::step::{
    Access, Action, Address, Motion, Queue, ScalarLoad, Scope, Span, Tensor,
};
use crate::isa::{Family, Operand};

impl Builder<'_> {
    pub fn scalar_memory(&mut self) -> Option<Action> {
        let mut words: Vec<&str> = self.instruction.mnemonic().split('_').skip(1).collect();
        let is_buffer = words.first() == Some(&"buffer");
        words.drain(..usize::from(is_buffer));
        let [data, base, index @ ..] = self.instruction.operands() else {
            return None;
        };
        let mut offset = i64::from(self.number("offset").unwrap_or(0) as i32);
        let index = match index {
            [] => Uniform::constant(0),
            [index] if integer(index).is_some() => {
                offset += i64::from(integer(index)? as i32);
                Uniform::constant(0)
            }
            [index] => self.uniform(index, Type::WORD)?,
            _ => return None,
        };
        let base = self.read_scalars(base, if is_buffer { 4 } else { 2 })?;
        self.facts.queue = Some(Queue::Scalar);
        if let ["load", size @ ..] = &words[..] {
            let Width {
                bytes, is_signed, ..
            } = Width::parse(size)?;
            let count = bytes.div_ceil(4) as u16;
            let to = self
                .write_scalars(data, count)
                .filter(|&to| u16::from(to) + count <= scalar::EXEC.into() || to > scalar::SCC)?;
            let scale = if self.flag("scale_offset") { bytes } else { 1 };
            let load = ScalarLoad {
                to,
                bytes,
                is_signed,
                base,
                is_buffer,
                index,
                scale,
                offset,
                scope: self.scope(),
            };
            return Some(Action::ScalarLoad(Box::new(load)));
        }
        let address = match is_buffer {
            true => Address::Buffer {
                resource: base,
                indexes: None,
                offsets: row::ZERO,
                scalar_offset: index,
            },
            false => Address::Based {
                base,
                offsets: self.broadcast(index, 1),
            },
        };
        self.scalar_write(&words, data, address, offset)
            .filter(|_| self.context.family < Family::Rdna3)
    }

    /// It goes the way of a vector instruction, in one lane.
    fn scalar_write(
        &mut self,
        words: &[&str],
        data: &Operand,
        address: Address,
        offset: i64,
    ) -> Option<Action> {
        let count = super::builder::register_count(data).min(4);
        let first = self.read_scalars(data, count)?;
        let rows = self.temporary(4);
        self.custom(move |registers| {
            for dword in 0..count {
                registers.row_mut(rows + dword).0[0] = registers.word(first + dword as u8);
            }
        });
        let before = self.micros.len();
        let (bytes, motion, scope) = match words {
            ["store", size @ ..] => (
                Width::parse(size).filter(|width| width.bytes <= 16)?.bytes,
                Motion::Store(rows),
                self.scope(),
            ),
            ["atomic", rest @ ..] => {
                let (update, role, bytes) = atomic_of(rest)?;
                let (dwords, result) = (bytes as u16 / 4, self.flag("glc").then_some(rows));
                if result.is_some() {
                    self.facts.writes.push(Span::scalars(first, dwords));
                    self.custom(move |registers| {
                        (0..dwords).for_each(|dword| {
                            registers
                                .set_word(first + dword as u8, registers.row(rows + dword).0[0])
                        });
                    });
                }
                (
                    bytes,
                    Motion::Atomic {
                        update,
                        role,
                        data: [rows, rows + dwords],
                        result,
                    },
                    Scope::Device,
                )
            }
            _ => return None,
        };
        let access = Access {
            address,
            offset,
            bytes,
            motion,
            lanes: Some(1),
        };
        Some(self.memory_action(vec![access], before, scope))
    }

    pub fn tensor(&mut self) -> Option<Action> {
        let is_store = match self.instruction.mnemonic() {
            "tensor_load_to_lds" => false,
            "tensor_store_from_lds" => true,
            _ => return None,
        };
        let mut groups = [scalar::ZERO; 4];
        for ((group, operand), count) in groups
            .iter_mut()
            .zip(self.instruction.operands())
            .zip([4, 8, 4, 4])
        {
            *group = self.read_scalars(operand, count)?;
        }
        self.facts.queue = Some(Queue::Tensor);
        Some(Action::Tensor(Box::new(Tensor { groups, is_store })))
    }
}
