//! The instructions of LDS.

use super::builder::{Builder, DESTINATION};
use super::memory::{Width, atomic_of};
use crate::emulator::registers::{row, scalar};
use crate::emulator::semantics::atomic::{self};
use crate::emulator::semantics::moves;
use crate::emulator::step::{Access, Action, Address, Motion, Queue, Role, Scope};
use crate::isa::Operand;

impl Builder<'_> {
    pub fn data_share(&mut self) -> Option<Action> {
        let (mnemonic, operands) = (self.instruction.mnemonic(), self.instruction.operands());
        if mnemonic == "ds_nop" {
            return Some(Action::Continue);
        }
        if mnemonic.contains("permute") || mnemonic.contains("swizzle") {
            return self
                .lds_exchange(mnemonic, operands)
                .map(|()| Action::Continue);
        }
        self.facts.queue = Some(Queue::Lds);
        if matches!(mnemonic, "ds_append" | "ds_consume") {
            return self.count_lanes(operands.first()?, mnemonic == "ds_append");
        }
        let mut words: Vec<&str> = mnemonic.split('_').skip(1).collect();
        let parts = 1 + u16::from(mnemonic.contains("2addr") || words.first()?.contains('2'));
        let is_by_lane = words.contains(&"addtid");
        words.retain(|word| !matches!(*word, "2addr" | "stride64" | "addtid"));
        let (verb, size) = words.split_first_mut()?;
        *verb = verb.trim_end_matches("st64").trim_end_matches('2');
        let (is_load, is_store) = (
            matches!(*verb, "read" | "load"),
            matches!(*verb, "write" | "store"),
        );
        let width = Width::parse(size);
        let (result, rest) =
            operands.split_at_checked(usize::from(is_load || words.contains(&"rtn")))?;
        let (address, data) = rest.split_at_checked(usize::from(!is_by_lane))?;
        let mut address = match address {
            [operand] => self.read_rows(operand, 0, 1)?,
            _ => self.after_m0(4)?,
        };
        let atomic = atomic_of(&words).filter(|_| !is_load && !is_store);
        let width = atomic
            .map(|(.., bytes)| Width {
                bytes,
                ..Width::default()
            })
            .or(width)?;
        let mut rows = [row::ZERO; 2];
        for (slot, (row, operand)) in (1..).zip(rows.iter_mut().zip(data)) {
            *row = self.stored(operand, slot, width)?;
        }
        let mut results = None;
        if let ([operand], 2) = (result, parts) {
            results = Some(self.write_rows(operand, DESTINATION, 2 * width.rows(), None)?);
            // The second access must not find the first one's result in its operands.
            if self.has_read(results?, width.rows()) {
                address = self.emit(&moves::COPY, &[address], 0);
                rows[1] = if data.is_empty() {
                    rows[1]
                } else {
                    self.emit(
                        if width.bytes == 8 {
                            &moves::COPY_WIDE
                        } else {
                            &moves::COPY
                        },
                        &[rows[1]],
                        0,
                    )
                };
            }
        }
        let before = self.micros.len();
        if let ([operand], 1) = (result, parts) {
            results = Some(self.loaded(operand, width)?);
        }
        let unit = i64::from(width.bytes)
            * if mnemonic.contains("st64") || mnemonic.contains("stride64") {
                64
            } else {
                1
            };
        let accesses = (0..parts).map(|part| {
            let (own, result) = (
                rows[usize::from(part)],
                results.map(|first| first + part * width.rows()),
            );
            let motion = match atomic {
                Some((update, role, _)) => Motion::Atomic {
                    update,
                    role,
                    data: [own, rows[1]],
                    result,
                },
                None if is_load => Motion::Load(result?),
                None => Motion::Store(
                    Some(own).filter(|_| is_store && data.len() == usize::from(parts))?,
                ),
            };
            let offset = if parts == 1 {
                self.offset("offset")
            } else {
                unit * self.offset(["offset0", "offset1"][usize::from(part)])
            };
            Some(Access {
                address: Address::Lds(address),
                offset,
                bytes: width.bytes,
                motion,
                lanes: None,
            })
        });
        let accesses = accesses.collect::<Option<_>>()?;
        Some(self.memory_action(accesses, before, Scope::Plain))
    }

    /// Adds the number of active lanes to a counter, or takes it away. All get the old count.
    fn count_lanes(&mut self, result: &Operand, adds: bool) -> Option<Action> {
        let (address, count) = (self.temporary(1), self.temporary(1));
        self.custom(move |registers| {
            registers.row_mut(address).0[0] = registers.word(scalar::M0) & 0xffff;
            registers.row_mut(count).0[0] = registers.exec().count_ones();
        });
        let (before, to) = (
            self.micros.len(),
            self.write_rows(result, DESTINATION, 1, None)?,
        );
        self.custom(move |registers| {
            let old = crate::emulator::registers::Row([registers.row(count).0[0]; 64]);
            registers.write(to, &old, registers.exec());
        });
        let update = atomic::update(if adds { "add" } else { "sub" }, "u32")?;
        let motion = Motion::Atomic {
            update,
            role: Role::Integer,
            data: [count; 2],
            result: Some(count),
        };
        let access = Access {
            address: Address::Lds(address),
            offset: self.offset("offset"),
            bytes: 4,
            motion,
            lanes: Some(1),
        };
        Some(self.memory_action(vec![access], before, Scope::Plain))
    }
}
