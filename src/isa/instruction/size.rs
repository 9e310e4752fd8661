//! The size of an instruction where no disassembler tells it: in text, and for unknown bytes.

use super::class::starts_with_any;
use super::{Class, Family, Instruction, Operand, Register, RegisterFile, Value};

/// Scalar instructions whose constant is part of the first word.
const SHORT_IMMEDIATE: &str = "s_movk s_cmovk s_cmpk s_addk s_mulk s_getreg s_setreg_b32";
const ALWAYS_LITERAL: &str = "s_setreg_imm32 s_fmaak s_fmamk v_madak v_madmk v_fmaak v_fmamk";
/// VALU instructions of one word that LLVM prints without `_e32`.
const SHORT_VALU: &str = "v_nop v_readfirstlane v_swap v_accvgpr_mov v_pipeflush v_permlane64 \
    v_illegal v_clrexcp v_madak v_madmk v_fmaak v_fmamk v_pk_fmac_f16 v_interp_mov v_dot2acc";
/// Halves that only the long form of a `v_dual` pair has.
const LONG_DUAL: &str = "v_dual_bitop2 v_dual_fma_ v_dual_lshrrev v_dual_ashrrev v_dual_sub_nc \
    v_dual_max_i32 v_dual_min_i32";
/// Halves that the short form has only in second place.
const SECOND_DUAL: &str = "v_dual_add_nc v_dual_lshlrev v_dual_and";

/// Goes by the encoding that the suffix names, as compilers write it.
pub(super) fn written_size(instruction: &Instruction, family: Family) -> u32 {
    let mnemonic = instruction.mnemonic();
    let literal = literal_size(instruction, family);
    match instruction.class() {
        Class::Smem => 8,
        Class::CacheFence if mnemonic.starts_with("s_") => 8,
        Class::Salu if !starts_with_any(mnemonic, SHORT_IMMEDIATE) => 4 + literal,
        Class::Branch if mnemonic.starts_with("s_add_pc") => 4 + literal,
        _ if mnemonic.starts_with("s_") || mnemonic.starts_with("lds_") => 4,
        Class::Mfma | Class::Wmma if mnemonic.get(6..12) == Some("_scale") => 16,
        Class::Valu | Class::Mfma | Class::Wmma => match instruction.opcode.suffix {
            "_e32" => 4 + literal,
            "_e64_dpp" => 12,
            "_dpp" | "_sdwa" => 8,
            "" if starts_with_any(mnemonic, SHORT_VALU) => 4 + literal,
            "" if family == Family::Gfx1250 && is_long_pair(instruction) => 12,
            _ => 8 + literal,
        },
        _ if mnemonic.starts_with("ds_") => 8,
        _ if family >= Family::Rdna4 => 12,
        _ => 8,
    }
}

fn literal_size(instruction: &Instruction, family: Family) -> u32 {
    let size = |operand: &Operand| match &operand.value {
        Value::Int(-16..=64) => 0,
        Value::Int(value) if family == Family::Gfx1250 && is_wide(*value) => 8,
        Value::Int(_) => 4,
        Value::Float(value) if [0.0, 0.5, 1.0, 2.0, 4.0].contains(&value.abs()) => 0,
        Value::Float(value) if (value - 0.159_154_94).abs() < 1e-7 => 0,
        Value::Float(_) => 4,
        Value::Other(text) if text.contains("@rel64") || text.contains("@abs64") => 8,
        Value::Other(text) if text.contains("@gotpcrel") && !text.contains("@gotpcrel32") => 8,
        Value::Other(text) if text.contains(['@', '.']) && !text.starts_with("attr") => 4,
        _ => 0,
    };
    let second = instruction
        .second()
        .map_or(0, |second| literal_size(second, family));
    let forced = if instruction.text().contains("lit64(") {
        8
    } else {
        let mnemonic = instruction.mnemonic().replacen("dual_", "", 1);
        4 * u32::from(
            starts_with_any(&mnemonic, ALWAYS_LITERAL) || instruction.text().contains("lit("),
        )
    };
    instruction
        .operands()
        .iter()
        .map(size)
        .fold(second.max(forced), u32::max)
}

fn is_wide(value: i64) -> bool {
    i32::try_from(value).is_err() && u32::try_from(value).is_err()
}

/// The short form has few opcodes, no modifiers, and rules on which registers may meet.
fn is_long_pair(first: &Instruction) -> bool {
    let Some(second) = first.second() else {
        return false;
    };
    let vgpr = |half: &Instruction, index: usize| match half.operands().get(index)?.value {
        Value::Register(Register {
            file: RegisterFile::Vgpr,
            first,
            ..
        }) => Some(first),
        _ => None,
    };
    let needs_long_form = |half: &Instruction| {
        let names_its_mask = half.mnemonic().contains("cndmask") && half.operands().len() > 3;
        starts_with_any(half.mnemonic(), LONG_DUAL)
            || half.mnemonic().ends_with("f64")
            || half.operands().iter().any(|operand| operand.neg)
            || names_its_mask
    };
    let parities = [first, second].map(|half| vgpr(half, 0).map(|number| number % 2));
    needs_long_form(first)
        || needs_long_form(second)
        || starts_with_any(first.mnemonic(), SECOND_DUAL)
        || parities[0] == parities[1]
}

/// The size of the encoding that `word` opens, so that the operands of an instruction that LLVM
/// does not know are not counted as another instruction.
pub fn undecoded_size(word: u32, family: Family) -> usize {
    let encoding = word >> 26;
    let is_gfx9 = family <= Family::Cdna4;
    match encoding {
        0x31 | 0x34 | 0x39 | 0x3b if family >= Family::Rdna4 => 12,
        0x30 | 0x31 | 0x34 | 0x36..=0x38 | 0x3a | 0x3c if is_gfx9 => 8,
        0x32 if family >= Family::Rdna3 => 8,
        0x33 | 0x35..=0x38 | 0x3a | 0x3c..=0x3e if !is_gfx9 => 8,
        // VOP1, VOP2 and VOPC, with an SDWA or DPP word or a literal.
        0..=0x1f if matches!(word & 0x1ff, 0xf9 | 0xfa | 0xff) => 8,
        _ => 4,
    }
}
