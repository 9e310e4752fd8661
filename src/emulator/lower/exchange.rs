//! Instructions that move values between lanes, or between registers that M0 chooses.

use super::builder::{Builder, DESTINATION, half_of};
use super::name::{Name, Type};
use crate::emulator::registers::{Lanes, Registers, Row, RowId};
use crate::emulator::semantics::lanes::{self, LaneMap};
use crate::emulator::semantics::{Uniform, moves};
use crate::emulator::step::Queue;
use crate::isa::{Family, Half, Operand};

const DPP_PATTERNS: [&str; 15] = [
    "quad_perm",
    "dpp8",
    "row_mirror",
    "row_half_mirror",
    "row_shl",
    "row_shr",
    "row_ror",
    "row_share",
    "row_newbcast",
    "row_xmask",
    "wave_shl",
    "wave_shr",
    "wave_rol",
    "wave_ror",
    "row_bcast",
];

/// Each lane of EXEC reads the lane that `source` names. One that it cannot read gives `missing`,
/// or leaves the register as it is.
#[inline(always)]
fn gather(
    registers: &mut Registers,
    [to, from]: [RowId; 2],
    readable: u64,
    missing: Option<u32>,
    source: impl Fn(&Registers, usize) -> usize,
) {
    let (mut values, data) = (*registers.row(to), registers.row(from));
    for lane in Lanes(registers.exec()) {
        let source = source(registers, lane) % 64;
        values.0[lane] = if readable >> source & 1 != 0 {
            data.0[source]
        } else {
            missing.unwrap_or(values.0[lane])
        };
    }
    *registers.row_mut(to) = values;
}

impl Builder<'_> {
    /// Returns the moved source. From here on only the lanes that DPP enables are written.
    pub fn dpp(&mut self, source: RowId, rows: u16) -> Option<RowId> {
        DPP_PATTERNS
            .iter()
            .chain(&["row_mask", "bank_mask"])
            .for_each(|name| _ = self.flag(name));
        let (map, enabled) = (
            lanes::dpp(self.instruction)?,
            lanes::dpp_enabled(self.instruction),
        );
        let fills = self.flag("bound_ctrl") | self.flag("dpp8");
        let reads_inactive = self.number("fi") == Some(1);
        let from = map.map(|lane| lane.unwrap_or(0));
        let readers = move |lanes: u64| {
            let reads = |lane: &usize| map[*lane].is_some_and(|from| lanes >> from & 1 != 0);
            (0..64).filter(reads).fold(0, |all, lane| all | 1 << lane)
        };
        let all_lanes = u64::MAX >> (64 - self.context.wave_size);
        let usual = readers(all_lanes);
        let (moved, mask) = (self.temporary(rows), self.temporary(1));
        self.custom(move |registers| {
            let exec = registers.exec();
            let valid: u64 = if reads_inactive || exec == all_lanes {
                usual
            } else {
                readers(exec)
            };
            for dword in 0..rows {
                let data = registers.row(source + dword);
                let mut values = Row(from.map(|lane| data.0[usize::from(lane) % 64]));
                Lanes(!valid & all_lanes).for_each(|lane| values.0[lane] = 0);
                *registers.row_mut(moved + dword) = values;
            }
            registers
                .row_mut(mask)
                .set_to_mask(exec & enabled & if fills { u64::MAX } else { valid });
        });
        self.mask = mask;
        Some(moved)
    }

    pub fn exchange(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let [to, from, rest @ ..] = operands else {
            return None;
        };
        let last_lane = self.context.wave_size as usize - 1;
        match (name.stem.as_str(), rest) {
            ("readfirstlane", []) | ("readlane", [_]) => {
                let lane = rest
                    .first()
                    .map(|lane| self.uniform(lane, Type::WORD).ok_or(()))
                    .transpose()
                    .ok()?;
                let (from, to) = (self.read_rows(from, 0, 1)?, self.write_scalars(to, 1)?);
                self.custom(move |registers| {
                    let lane = lane.map_or(registers.exec().trailing_zeros().into(), |lane| {
                        lane.read(registers)
                    });
                    registers.set_word(to, registers.row(from).0[lane as usize & last_lane]);
                });
            }
            ("writelane", [lane]) => {
                let (value, lane) = (
                    self.uniform(from, Type::WORD)?,
                    self.uniform(lane, Type::WORD)?,
                );
                let to = self.write_rows(to, DESTINATION, 1, None)?;
                self.custom(move |registers| {
                    let (value, lane) = (value.read(registers), lane.read(registers));
                    registers.row_mut(to).0[lane as usize & last_lane] = value as u32;
                });
            }
            ("swap", []) => self.swap(to, from, name.source.width)?,
            ("permlane16_swap", []) => self.swap_groups(to, from, 16)?,
            ("permlane32_swap", []) => self.swap_groups(to, from, 32)?,
            (stem @ ("movrels" | "movreld" | "movrelsd" | "movrelsd_2"), []) => {
                let mut value = self.bits(from, 0, Type::WORD)?;
                if stem != "movreld" {
                    value = self.read_relative(value, (0, 10));
                }
                if stem == "movrels" {
                    return self.write(to, value, 1);
                }
                let to = self.write_rows(to, DESTINATION, 1, None)?;
                self.write_relative(to, (if stem == "movrelsd_2" { 16 } else { 0 }, 10), value);
            }
            (stem, selectors) => self.permute(stem, [to, from], selectors)?,
        }
        Some(())
    }

    fn swap(&mut self, a: &Operand, b: &Operand, width: u32) -> Option<()> {
        let shifts = [a, b].map(|operand| 16 * u32::from(half_of(operand) == Some(Half::High)));
        let rows = [
            self.write_rows(a, DESTINATION, 1, half_of(a))?,
            self.write_rows(b, 0, 1, half_of(b))?,
        ];
        let values = [0, 1].map(|side| self.extract(rows[side], shifts[side], width, false));
        for side in 0..2 {
            self.emit_into(
                rows[side],
                &moves::INSERT,
                &[values[1 - side], rows[side]],
                moves::field(shifts[side], width),
            );
        }
        Some(())
    }

    /// The odd groups of the first register change places with the even ones of the second.
    fn swap_groups(&mut self, a: &Operand, b: &Operand, size: usize) -> Option<()> {
        let rows = [
            self.write_rows(a, DESTINATION, 1, None)?,
            self.write_rows(b, 0, 1, None)?,
        ];
        let (reads_inactive, _) = (self.number("fi") == Some(1), self.flag("bound_ctrl"));
        self.custom(move |registers| {
            let (old, exec) = (rows.map(|row| *registers.row(row)), registers.exec());
            for lane in Lanes(exec).filter(|lane| reads_inactive || exec >> (lane ^ size) & 1 != 0)
            {
                let side = usize::from(lane & size == 0);
                registers.row_mut(rows[side]).0[lane] = old[1 - side].0[lane ^ size];
            }
        });
        Some(())
    }

    fn permute(
        &mut self,
        stem: &str,
        [to, from]: [&Operand; 2],
        selectors: &[Operand],
    ) -> Option<()> {
        let rows = [
            self.write_rows(to, DESTINATION, 1, None)?,
            self.read_rows(from, 0, 1)?,
        ];
        let reads_inactive = self.is_listed("op_sel", 0) || stem == "permlane64";
        let missing = self.is_listed("op_sel", 1).then_some(0);
        let readable = move |registers: &Registers| {
            if reads_inactive {
                u64::MAX
            } else {
                registers.exec()
            }
        };
        let other_row = if stem.starts_with("permlanex") { 16 } else { 0 };
        match (stem, selectors) {
            ("permlane64", []) if self.context.wave_size == 32 => {}
            ("permlane64", []) => self.custom(move |registers| {
                gather(registers, rows, u64::MAX, None, |_, lane| lane ^ 32)
            }),
            ("permlane16" | "permlanex16", [low, high]) => {
                let halves = [
                    self.uniform(low, Type::WORD)?,
                    self.uniform(high, Type::WORD)?,
                ];
                self.custom(move |registers| {
                    let [low, high] = halves.map(|half| half.read(registers) & 0xffff_ffff);
                    let source = |_: &Registers, lane| {
                        (lane & !15 ^ other_row)
                            + ((high << 32 | low) >> (lane % 16 * 4)) as usize % 16
                    };
                    gather(registers, rows, readable(registers), missing, source);
                });
            }
            ("permlane16_var" | "permlanex16_var", [selector]) => {
                let selector = self.read_rows(selector, 1, 1)?;
                self.custom(move |registers| {
                    let source = |registers: &Registers, lane| {
                        (lane & !15 ^ other_row) + registers.row(selector).0[lane] as usize % 16
                    };
                    gather(registers, rows, readable(registers), missing, source);
                });
            }
            (
                "permlane_bcast" | "permlane_up" | "permlane_down" | "permlane_xor",
                [number, width],
            ) => {
                let operands = [
                    self.uniform(number, Type::WORD)?,
                    self.uniform(width, Type::WORD)?,
                ];
                self.shuffle(stem, rows, operands);
            }
            _ => return None,
        }
        Some(())
    }

    /// Moves within groups of `width` lanes. A lane whose source lies outside its group keeps its own value.
    fn shuffle(&mut self, stem: &str, rows: [RowId; 2], operands: [Uniform; 2]) {
        let within: fn(usize, usize, usize) -> usize = match stem {
            "permlane_bcast" => |_, number, width| number % width,
            "permlane_up" => |own, number, _| own.wrapping_sub(number),
            "permlane_down" => |own, number, _| own + number,
            _ => |own, number, _| own ^ number,
        };
        self.custom(move |registers| {
            let [number, width] = operands.map(|operand| operand.read(registers) as u32 as usize);
            let width = width.clamp(1, 32);
            gather(registers, rows, u64::MAX, None, |_, lane| {
                let source = within(lane % width, number, width);
                if source < width {
                    lane - lane % width + source
                } else {
                    lane
                }
            });
        });
    }

    /// The `ds_` instructions that touch no LDS.
    pub fn lds_exchange(&mut self, mnemonic: &str, operands: &[Operand]) -> Option<()> {
        self.facts.queue = Some(Queue::Lds);
        let (to, data) = (operands.first()?, operands.last()?);
        let rows = [
            self.write_rows(to, DESTINATION, 1, None)?,
            self.read_rows(data, (operands.len() - 1).saturating_sub(1), 1)?,
        ];
        if mnemonic == "ds_swizzle_b32" {
            let map: LaneMap = lanes::swizzle(self.modifier("offset"))?;
            let source = move |_: &Registers, lane: usize| map[lane].map_or(lane, usize::from);
            self.custom(move |registers| {
                gather(registers, rows, registers.exec(), Some(0), source)
            });
            return Some(());
        }
        let (addresses, offset) = (
            self.read_rows(operands.get(1)?, 0, 1)?,
            self.number("offset").unwrap_or(0) as u32,
        );
        let in_halves = (Family::Rdna1..=Family::Rdna3).contains(&self.context.family);
        let last = if in_halves {
            31
        } else {
            self.context.wave_size as usize - 1
        };
        let other = move |registers: &Registers, lane: usize| {
            lane & !last
                | (registers.row(addresses).0[lane].wrapping_add(offset) / 4) as usize & last
        };
        match mnemonic {
            "ds_bpermute_b32" => self
                .custom(move |registers| gather(registers, rows, registers.exec(), Some(0), other)),
            "ds_bpermute_fi_b32" => {
                self.custom(move |registers| gather(registers, rows, u64::MAX, Some(0), other))
            }
            "ds_permute_b32" => self.custom(move |registers| {
                let (mut values, exec) = (Row::ZERO, registers.exec());
                Lanes(exec).for_each(|lane| {
                    values.0[other(registers, lane)] = registers.row(rows[1]).0[lane]
                });
                registers.write(rows[0], &values, exec);
            }),
            _ => return None,
        }
        Some(())
    }
}
