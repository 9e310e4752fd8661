//! What all loads, stores and atomics share: widths under their old and new names, and where the data lies.

use super::builder::{Builder, DESTINATION, half_of};
use super::name::Type;
use crate::emulator::registers::{RowId, row, scalar};
use crate::emulator::semantics::atomic::{self, Update};
use crate::emulator::semantics::{Uniform, lanes};
use crate::emulator::step::{Access, Action, MemoryAction, Motion, Role, Scope};
use crate::isa::{Family, Half, Operand};

/// What the words of a mnemonic say about the data of one lane.
#[derive(Clone, Copy, Default)]
pub struct Width {
    pub bytes: u32,
    pub is_signed: bool,
    /// `d16`: the data is half a register.
    pub half: Option<Half>,
    /// The bits of the elements that change lanes.
    pub transposed: Option<u32>,
}

impl Width {
    /// `None` if any of the words means something else.
    pub fn parse(words: &[&str]) -> Option<Self> {
        let mut width = Self::default();
        for &word in words {
            match (word, word.strip_prefix("tr")) {
                ("monitor" | "addtid", _) => {}
                ("d16", _) => width.half = Some(Half::Low),
                ("hi", _) => width.half = Some(Half::High),
                (_, Some(bits)) => width.transposed = Some(bits.parse().unwrap_or(0)),
                // `ds_read_b64_tr_b16` ends in the width of its elements.
                _ if width.bytes != 0 => width.transposed = Some(Type::parse(word)?.width),
                _ => (width.bytes, width.is_signed) = size_named(word)?,
            }
        }
        // `global_load_tr_b128` moves eight elements.
        width.transposed = width
            .transposed
            .map(|bits| if bits == 0 { width.bytes } else { bits });
        (width.bytes != 0).then_some(width)
    }

    pub fn rows(self) -> u16 {
        self.bytes.div_ceil(4) as u16
    }
}

pub fn size_named(word: &str) -> Option<(u32, bool)> {
    let bytes = match word {
        "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
        "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
        "dword" | "b32" => 4,
        "dwordx2" | "b64" => 8,
        "dwordx3" | "b96" => 12,
        "dwordx4" | "b128" => 16,
        "dwordx8" | "b256" => 32,
        "dwordx16" | "b512" => 64,
        _ => return None,
    };
    Some((bytes, matches!(word, "sbyte" | "sshort" | "i8" | "i16")))
}

/// The function, the role and the bytes of an atomic.
pub fn atomic_of(words: &[&str]) -> Option<(Update, Role, u32)> {
    let (mut letters, mut width, mut stem) = ("u", 32, Vec::new());
    for &word in words {
        match (word, Type::parse(word)) {
            ("rtn" | "num", _) => {}
            ("x2", _) => width = 64,
            (_, Some(ty)) => (letters, width) = (word.trim_end_matches(char::is_numeric), ty.width),
            ("smin" | "smax" | "umin" | "umax" | "fmin" | "fmax" | "fcmpswap", _) => {
                letters = if word.starts_with('s') {
                    "i"
                } else {
                    &word[..1]
                };
                stem.push(&word[1..]);
            }
            _ => stem.push(word),
        }
    }
    let role = match stem.first()? {
        word if word.starts_with("cmp") => Role::CompareAndSwap,
        _ if letters.contains('f') => Role::Float,
        _ => Role::Integer,
    };
    let update = atomic::update(&stem.join("_"), &format!("{letters}{width}"))?;
    matches!(width, 16 | 32 | 64).then_some((update, role, width.max(32) / 8))
}

impl Builder<'_> {
    /// The micros from number `before` on run after the accesses.
    pub fn memory_action(&mut self, accesses: Vec<Access>, before: usize, scope: Scope) -> Action {
        let is_copy = matches!(
            &accesses[..],
            [
                Access {
                    motion: Motion::Load(_),
                    ..
                },
                Access {
                    motion: Motion::Store(_),
                    ..
                }
            ]
        );
        let after = self.micros.split_off(before).into();
        Action::Memory(Box::new(MemoryAction {
            accesses,
            after,
            scope,
            is_copy,
        }))
    }

    pub fn offset(&self, name: &'static str) -> i64 {
        // No encoding holds more, and sums of such offsets cannot overflow.
        i64::from(self.number(name).unwrap_or(0) as i32)
    }

    /// The row that the load fills. The micros that it adds put the data in its place afterwards.
    pub fn loaded(&mut self, operand: &Operand, width: Width) -> Option<RowId> {
        (width.bytes <= 16).then_some(())?;
        if let Some(bits) = width.transposed {
            return self.transposed(operand, width, bits);
        }
        let half = width.half.map(|half| {
            half_of(operand)
                .filter(|&own| own == Half::High)
                .unwrap_or(half)
        });
        if half.is_none() && !width.is_signed {
            return self.write_rows(operand, DESTINATION, width.rows(), None);
        }
        let data = self.temporary(1);
        let value = if width.is_signed {
            self.extract(data, 0, 8 * width.bytes, true)
        } else {
            data
        };
        match half {
            Some(half) => {
                self.write_field(operand, value, if half == Half::High { 16 } else { 0 }, 16)?
            }
            None => self.write(operand, value, 1)?,
        }
        Some(data)
    }

    fn transposed(&mut self, operand: &Operand, width: Width, bits: u32) -> Option<RowId> {
        let is_lds = self.instruction.mnemonic().starts_with("ds_");
        let source = lanes::transposition(self.context.family, is_lds, bits)?;
        (self.context.family == Family::Cdna4 || self.context.wave_size == 32).then_some(())?;
        let (data, to) = (
            self.temporary(width.rows()),
            self.write_rows(operand, DESTINATION, width.rows(), None)?,
        );
        let (count, lanes) = (8 * width.bytes / bits, self.context.wave_size as usize);
        self.custom(move |registers| {
            for lane in 0..lanes {
                let own = lane as u32 % count * bits;
                let element = |index: u32| {
                    registers.field(data, source(lane, index as usize) % 64, own, bits)
                };
                let all = (0..count).fold(0, |all, index| {
                    all | u128::from(element(index)) << (index * bits)
                });
                for dword in 0..width.rows() {
                    registers.row_mut(to + dword).0[lane] = (all >> (32 * dword)) as u32;
                }
            }
        });
        Some(data)
    }

    pub fn stored(&mut self, operand: &Operand, slot: usize, width: Width) -> Option<RowId> {
        let data = self
            .read_rows(operand, slot, width.rows())
            .filter(|_| width.bytes <= 16)?;
        let is_high = [width.half, half_of(operand)].contains(&Some(Half::High));
        if let Some(span) = self.facts.reads.last_mut().filter(|_| width.bytes <= 2) {
            span.half = Some(if is_high { Half::High } else { Half::Low });
        }
        Some(if is_high {
            self.extract(data, 16, 16, false)
        } else {
            data
        })
    }

    /// Each lane's place after M0.
    pub fn after_m0(&mut self, stride: u64) -> Option<RowId> {
        let m0 = self.broadcast(Uniform::register(scalar::M0), 1);
        let (base, stride) = (
            self.extract(m0, 0, 18, false),
            self.broadcast(Uniform::constant(stride), 1),
        );
        self.call("mad_u32", &[row::LANE_NUMBER, stride, base])
    }
}
