//! How many operations an instruction stands for. A multiply-add is two.

use super::{Class, Instruction, Value};

const SINGLE: [&str; 11] = [
    "add", "sub", "subrev", "mul", "rcp", "rsq", "sqrt", "exp", "log", "sin", "cos",
];
const FUSED: [&str; 9] = [
    "fma", "fmac", "fmaak", "fmamk", "fmas", "mad", "mac", "madak", "madmk",
];
const FLOATS: [&str; 6] = ["f16", "bf16", "f32", "f64", "mixlo", "mixhi"];

impl Instruction {
    /// The floating-point operations of a VALU instruction, for each active lane.
    pub fn flops_per_lane(&self) -> u64 {
        let halves = self
            .text()
            .split("::")
            .filter_map(|half| half.split_whitespace().next());
        halves
            .filter(|_| self.class() == Class::Valu)
            .map(flops_of)
            .sum()
    }

    /// The operations of a matrix instruction, and whether they are on floats. A sparse one counts its zeros too.
    pub fn matrix_operations(&self) -> Option<(u64, bool)> {
        matches!(self.class(), Class::Mfma | Class::Wmma).then_some(())?;
        let mut words = self
            .mnemonic()
            .split('_')
            .skip(2)
            .skip_while(|word| word.starts_with("scale"));
        let (result, shape) = (words.next()?, words.next()?);
        let mut sizes = shape
            .split(|c: char| !c.is_ascii_digit())
            .map(str::parse::<u64>);
        let [rows, columns, depth] = [(); 3].map(|()| sizes.next().and_then(Result::ok));
        let outputs = match self.operands().first()?.value {
            // It may hold several blocks, which older mnemonics do not count.
            Value::Register(to) if self.class() == Class::Mfma => {
                64 * u64::from(to.count) / if result == "f64" { 2 } else { 1 }
            }
            _ => rows? * columns?,
        };
        Some((2 * outputs * depth?, result != "i32"))
    }
}

fn flops_of(mnemonic: &str) -> u64 {
    let has = |names: &[&str]| mnemonic.split('_').any(|word| names.contains(&word));
    let each = match () {
        () if !has(&FLOATS) || has(&["cvt", "cmp", "cmpx"]) => 0,
        () if has(&["dot2", "dot2c", "dot2acc"]) => 4,
        () if has(&["dot4"]) => 8,
        () if has(&FUSED) => 2,
        () => has(&SINGLE).into(),
    };
    each * if has(&["pk"]) { 2 } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiply_add_is_two_operations_and_a_packed_one_four() {
        for (text, flops) in [
            ("v_add_f32_e32 v0, v1, v2", 1),
            ("v_fmac_f64_e32 v[0:1], v[2:3], v[4:5]", 2),
            ("v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1]", 4),
            ("v_dual_mul_f32 v0, v1, v2 :: v_dual_fmac_f32 v3, v4, v5", 3),
            ("v_mad_u64_u32 v[0:1], vcc, v2, v3, 0", 0),
            ("v_max_f32_e32 v0, v1, v2", 0),
        ] {
            assert_eq!(Instruction::printed(text).flops_per_lane(), flops, "{text}");
        }
    }

    #[test]
    fn a_matrix_instruction_counts_each_of_its_blocks() {
        for (text, operations, is_float) in [
            (
                "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]",
                2 * 32 * 32 * 8,
                true,
            ),
            (
                "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]",
                2 * 4 * 4 * 16,
                true,
            ),
            (
                "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[10:11], v[0:7]",
                2 * 16 * 16 * 4,
                true,
            ),
            (
                "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:9], v[10:11], v[0:7]",
                2 * 16 * 16 * 16,
                false,
            ),
        ] {
            assert_eq!(
                Instruction::printed(text).matrix_operations(),
                Some((operations, is_float)),
                "{text}"
            );
        }
    }
}
