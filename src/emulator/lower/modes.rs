//! State that changes what instructions mean. It is worked out beforehand, so that the usual
//! kernel pays nothing for it.

use crate::emulator::registers::{mode, ones};
use crate::isa::{Family, Instruction, Site, Value};

/// The bits of MODE that may ever differ from rounding to nearest with all denormals kept.
#[derive(Clone, Copy, Debug)]
pub struct Modes(u32);

const PLAIN: u32 = 15 << mode::DENORMALS_32;

impl Modes {
    pub fn of<'a>(initial: u32, sites: impl Iterator<Item = &'a Site>) -> Self {
        let changes = sites.filter_map(|site| mode_change(site));
        let changed = changes.map(|((first, width), value)| {
            (ones(width) << first) as u32 & value.map_or(u32::MAX, |value| value << first ^ PLAIN)
        });
        Self(changed.fold(initial ^ PLAIN, |all, bits| all | bits))
    }

    /// Whether the field of two bits may be unusual.
    pub(super) fn may_change(self, field: u32) -> bool {
        self.0 >> field & 3 != 0
    }

    pub(super) fn may_saturate(self) -> bool {
        self.0 >> mode::SATURATES_SMALL_FLOATS & 1 != 0
    }
}

/// The first bit and the width of the field of MODE that it writes, and the value if that is constant.
pub(super) fn mode_change(instruction: &Instruction) -> Option<((u32, u32), Option<u32>)> {
    let field = match instruction.mnemonic() {
        "s_round_mode" => (mode::ROUNDING_32, 4),
        "s_denorm_mode" => (mode::DENORMALS_32, 4),
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            let (name, field) = hardware_register(&instruction.operands().first()?.value)?;
            (name == "MODE").then_some(field)?
        }
        _ => return None,
    };
    let value = match instruction.operands().last()?.value {
        Value::Int(number) => Some(number as u32),
        _ => None,
    };
    Some((field, value))
}

/// The name, first bit and width in `hwreg(HW_REG_MODE, 4, 2)`.
pub(super) fn hardware_register(operand: &Value) -> Option<(&str, (u32, u32))> {
    let by_number = |number| if number == 1 { "MODE" } else { "" };
    match operand {
        &Value::Int(bits) => Some((
            by_number(bits & 63),
            (bits as u32 >> 6 & 31, (bits as u32 >> 11 & 31) + 1),
        )),
        Value::Other(text) => {
            let mut parts = text
                .strip_prefix("hwreg(")?
                .strip_suffix(')')?
                .split(',')
                .map(str::trim);
            let name = parts
                .next()?
                .trim_start_matches("HW_REG_")
                .trim_start_matches("WAVE_");
            let mut number = |default| parts.next().map_or(Some(default), |part| part.parse().ok());
            let (first, width): (u32, u32) = (number(0)?, number(32)?);
            (first < 32 && width <= 32)
                .then(|| (name.parse().map_or(name, by_number), (first, width)))
        }
        _ => None,
    }
}

/// What is added to the numbers of vector registers. `None` where paths with different values meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// From `s_set_vgpr_msb`: two bits for each source, and then for the destination.
    pub high_bits: Option<u8>,
    /// From `s_set_gpr_idx_on`: one bit likewise, for the operands that M0 moves.
    pub indexed: Option<u8>,
}

impl Setting {
    const AT_CALLS: Self = Self {
        high_bits: Some(0),
        indexed: Some(0),
    };

    fn after(self, instruction: &Instruction, family: Family) -> Self {
        let last = || instruction.operands().last().map(|operand| &operand.value);
        let bits = || match last()? {
            Value::Int(bits) => Some(*bits as u8),
            Value::Other(text) => {
                let named = ["SRC0", "SRC1", "SRC2", "DST"].into_iter().enumerate();
                Some(
                    named
                        .map(|(bit, name)| u8::from(text.contains(name)) << bit)
                        .sum(),
                )
            }
            _ => None,
        };
        match instruction.mnemonic() {
            "s_set_vgpr_msb" => Self {
                high_bits: bits(),
                ..self
            },
            // Whatever field it names, it also sets these bits from its bits 12 to 19, the destination's first.
            "s_setreg_imm32_b32" if family == Family::Gfx1250 => match mode_change(instruction) {
                Some((_, value)) => Self {
                    high_bits: value.map(|value| ((value >> 12) as u8).rotate_right(2)),
                    ..self
                },
                None => self,
            },
            "s_set_gpr_idx_on" => Self {
                indexed: bits(),
                ..self
            },
            "s_set_gpr_idx_off" => Self {
                indexed: Some(0),
                ..self
            },
            _ => self,
        }
    }

    fn meeting(self, other: Self) -> Self {
        Self {
            high_bits: self.high_bits.filter(|_| self.high_bits == other.high_bits),
            indexed: self.indexed.filter(|_| self.indexed == other.indexed),
        }
    }
}

/// The setting before each instruction of a function.
pub fn settings(sites: &[Site], family: Family) -> Vec<Setting> {
    let mut known: Vec<Option<Setting>> = vec![None; sites.len()];
    // What only a computed jump reaches starts as a function does.
    for start in 0..sites.len() {
        let mut open = Vec::from_iter(known[start].is_none().then_some((start, Setting::AT_CALLS)));
        let is_first = start == 0;
        while let Some((index, setting)) = open.pop() {
            let Some(site) = sites.get(index) else {
                continue;
            };
            let setting = known[index].map_or(setting, |old| old.meeting(setting));
            if known[index] == Some(setting) || (!is_first && known[index].is_some()) {
                continue;
            }
            known[index] = Some(setting);
            let after = setting.after(site, family);
            let target = site.branch_target().and_then(|target| {
                sites
                    .binary_search_by_key(&target, |site| site.address)
                    .ok()
            });
            open.extend(target.map(|target| (target, after)));
            if !matches!(
                site.mnemonic(),
                "s_branch" | "s_endpgm" | "s_setpc_b64" | "s_set_pc_i64"
            ) {
                open.push((index + 1, after));
            }
        }
    }
    known.into_iter().flatten().collect()
}
