//! The vector instructions of global memory, buffers and scratch, and their copies to LDS.

use super::builder::{Builder, DESTINATION, is_nothing, is_vector, register_count};
use super::memory::{Width, atomic_of, size_named};
use super::name::Type;
use crate::emulator::registers::row;
use crate::emulator::semantics::Uniform;
use crate::emulator::step::{Access, Action, Address, Motion, Queue, Role, Scope};
use crate::isa::{Family, Operand};

impl Builder<'_> {
    pub fn vector_memory(&mut self) -> Option<Action> {
        if let Some(fence) = self.fence() {
            return Some(fence);
        }
        let words: Vec<&str> = self.instruction.mnemonic().split('_').skip(1).collect();
        let operands: Vec<&Operand> = self.instruction.operands().iter().collect();
        match &words[..] {
            ["prefetch", ..] => {
                self.ignore_modifiers();
                Some(Action::Continue)
            }
            ["load", "lds", size @ ..] => self.direct_load(Width::parse(size)?, &operands),
            ["load", size @ ..] if self.flag("lds") => {
                self.direct_load(Width::parse(size)?, &operands)
            }
            ["load", "async", "to", "lds", size] => {
                self.asynchronous(size_named(size)?.0, operands, Queue::AsyncLoad)
            }
            ["store", "async", "from", "lds", size] => {
                self.asynchronous(size_named(size)?.0, operands, Queue::AsyncStore)
            }
            ["load", size @ ..] => self.load(Width::parse(size)?, &operands),
            ["store", size @ ..] => self.store(Width::parse(size)?, operands),
            ["atomic", rest @ ..] => self.atomic(rest, operands),
            _ => None,
        }
    }

    fn is_buffer(&self) -> bool {
        self.instruction.mnemonic().starts_with("buffer")
    }

    /// The place of the data among the operands, and its slot.
    fn data_place(&self) -> (usize, usize) {
        if self.is_buffer() {
            (0, DESTINATION)
        } else {
            (
                usize::from(!self.instruction.mnemonic().contains("addtid")),
                1,
            )
        }
    }

    fn access(&mut self, address: Address, bytes: u32, motion: Motion) -> Access {
        // RDNA counts apart what returns nothing.
        let returns = matches!(
            motion,
            Motion::Load(_)
                | Motion::Atomic {
                    result: Some(_),
                    ..
                }
        );
        self.facts
            .queue
            .get_or_insert(if returns || self.context.family < Family::Rdna1 {
                Queue::Load
            } else {
                Queue::Store
            });
        Access {
            address,
            offset: self.offset("offset"),
            bytes,
            motion,
            lanes: None,
        }
    }

    fn load(&mut self, width: Width, operands: &[&Operand]) -> Option<Action> {
        let (to, address) = operands.split_first()?;
        let (address, before) = (self.address(address, width.bytes)?, self.micros.len());
        let motion = Motion::Load(self.loaded(to, width)?);
        let access = self.access(address, width.bytes, motion);
        Some(self.memory_action(vec![access], before, self.scope()))
    }

    fn store(&mut self, width: Width, mut operands: Vec<&Operand>) -> Option<Action> {
        let (place, slot) = self.data_place();
        let data = (place < operands.len()).then(|| operands.remove(place))?;
        let (address, data) = (
            self.address(&operands, width.bytes)?,
            self.stored(data, slot, width)?,
        );
        let access = self.access(address, width.bytes, Motion::Store(data));
        // Before gfx942, stores have no scope: all go through to the cache that the device shares.
        let scope = if self.instruction.flag("glc") {
            Scope::Plain
        } else {
            self.scope()
        };
        Some(self.memory_action(vec![access], self.micros.len(), scope))
    }

    fn atomic(&mut self, words: &[&str], mut operands: Vec<&Operand>) -> Option<Action> {
        let (update, role, bytes) = atomic_of(words)?;
        let returns = self.flag("glc")
            || self.flag("sc0")
            || self.text("th").is_some_and(|hint| hint.contains("RETURN"));
        let destination = *operands.first()?;
        operands.drain(..usize::from(returns && !self.is_buffer()));
        let ((place, slot), rows) = (self.data_place(), bytes as u16 / 4);
        let data = (place < operands.len()).then(|| operands.remove(place))?;
        let is_pair = role == Role::CompareAndSwap;
        let (address, data) = (
            self.address(&operands, bytes)?,
            self.read_rows(data, slot, rows << u16::from(is_pair))?,
        );
        let result = if returns {
            Some(self.write_rows(destination, DESTINATION, rows, None)?)
        } else {
            None
        };
        let data = [data, if is_pair { data + rows } else { row::ZERO }];
        let access = self.access(
            address,
            bytes,
            Motion::Atomic {
                update,
                role,
                data,
                result,
            },
        );
        // Only from gfx12 on does an atomic say that it is for less than the device. The builtins
        // for buffers take no scope, so there a missing one says nothing.
        let is_unstated =
            matches!(access.address, Address::Buffer { .. }) && self.scope() == Scope::Plain;
        let scope = if self.context.family < Family::Rdna4 || is_unstated {
            Scope::Device
        } else {
            self.scope().max(Scope::Workgroup)
        };
        Some(self.memory_action(vec![access], self.micros.len(), scope))
    }

    fn address(&mut self, operands: &[&Operand], bytes: u32) -> Option<Address> {
        let scale = if self.flag("scale_offset") { bytes } else { 1 };
        let unit = self.instruction.mnemonic().split('_').next()?;
        let is_flat = unit == "flat";
        match operands {
            _ if unit == "buffer" => self.buffer_address(operands),
            [base] if self.instruction.mnemonic().contains("addtid") => {
                let stride = self.broadcast(Uniform::constant(4), 1);
                Some(Address::Based {
                    offsets: self.call("mul_u32", &[row::LANE_NUMBER, stride])?,
                    base: self.read_scalars(base, 2)?,
                })
            }
            [index, base] if unit == "scratch" => {
                let (index, base) = (
                    self.bits(index, 0, Type::WORD)?,
                    self.bits(base, 0, Type::WORD)?,
                );
                let scale = self.broadcast(Uniform::constant(scale.into()), 1);
                Some(Address::Scratch(
                    self.call("mad_u32", &[index, scale, base])?,
                ))
            }
            [pointer] | [pointer, _] if operands.get(1).is_none_or(|base| is_nothing(base)) => {
                Some(Address::Pointer {
                    pointers: self.read_rows(pointer, 0, 2)?,
                    is_flat,
                })
            }
            // Here the offset has a sign.
            [index, base] if self.context.family == Family::Gfx1250 => {
                let (index, base) = (
                    self.bits(index, 0, Type::WORD)?,
                    self.bits(base, 0, Type::PAIR)?,
                );
                let scale = self.broadcast(Uniform::constant(scale.into()), 1);
                Some(Address::Pointer {
                    pointers: self.call("mad_i64_i32", &[index, scale, base])?,
                    is_flat,
                })
            }
            [index, base] => Some(Address::Based {
                offsets: self.bits(index, 0, Type::WORD)?,
                base: self.read_scalars(base, 2)?,
            }),
            _ => None,
        }
    }

    fn buffer_address(&mut self, operands: &[&Operand]) -> Option<Address> {
        let [.., vector, resource, scalar_offset] = operands else {
            return None;
        };
        let (is_indexed, has_offset) = (self.flag("idxen"), self.flag("offen"));
        let count = u16::from(is_indexed) + u16::from(has_offset);
        let first = if count == 0 {
            row::ZERO
        } else {
            self.read_rows(vector, 0, count)?
        };
        (!is_vector(resource) && register_count(resource) == 4).then_some(())?;
        Some(Address::Buffer {
            resource: self.read_scalars(resource, 4)?,
            indexes: is_indexed.then_some(first),
            offsets: if has_offset {
                first + count - 1
            } else {
                row::ZERO
            },
            scalar_offset: self.uniform(scalar_offset, Type::WORD)?,
        })
    }

    /// Each lane fills one dword after M0, or four for the wide forms.
    fn direct_load(&mut self, width: Width, operands: &[&Operand]) -> Option<Action> {
        (width.bytes <= 16 && !width.is_signed).then_some(())?;
        let (memory, lds) = (
            self.address(operands, width.bytes)?,
            self.after_m0(if width.bytes > 4 { 16 } else { 4 })?,
        );
        let data = self.temporary(4);
        let accesses = vec![
            self.access(memory, width.bytes, Motion::Load(data)),
            self.access(Address::Lds(lds), width.bytes.max(4), Motion::Store(data)),
        ];
        Some(self.memory_action(accesses, self.micros.len(), self.scope()))
    }

    fn asynchronous(
        &mut self,
        bytes: u32,
        mut operands: Vec<&Operand>,
        queue: Queue,
    ) -> Option<Action> {
        let is_store = queue == Queue::AsyncStore;
        let lds =
            (operands.len() > 1 && bytes <= 16).then(|| operands.remove(usize::from(is_store)))?;
        let lds = Address::Lds(self.read_rows(lds, if is_store { 1 } else { DESTINATION }, 1)?);
        let (memory, data) = (self.address(&operands, bytes)?, self.temporary(4));
        let [from, to] = if is_store {
            [lds, memory]
        } else {
            [memory, lds]
        };
        self.facts.queue = Some(queue);
        let accesses = vec![
            self.access(from, bytes, Motion::Load(data)),
            self.access(to, bytes, Motion::Store(data)),
        ];
        Some(self.memory_action(accesses, self.micros.len(), self.scope()))
    }
}
