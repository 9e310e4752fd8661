//! Scalar instructions on integers. A third input is SCC, and the result's type says what becomes of it.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::kernel::{Compute, Context, Lane};
use super::{Micro, Uniform, by_name};
use crate::emulator::registers::{Registers, ScalarId, ones, scalar};

pub struct Function {
    run: fn(&mut Registers, &Micro),
    inputs: &'static [Compute],
    /// The registers of its result.
    pub writes: u16,
    pub sets_scc: bool,
}

impl Function {
    /// By its mnemonic without `s_`.
    pub fn named(name: &str) -> Option<&'static Self> {
        static NAMED: LazyLock<HashMap<String, &Function>> = LazyLock::new(|| by_name(&[ROWS]));
        NAMED.get(name).copied()
    }

    pub fn operands(&self) -> &'static [Compute] {
        &self.inputs[..self.inputs.len().min(2)]
    }

    pub fn reads_scc(&self) -> bool {
        self.inputs.len() == 3
    }

    pub fn micro(&self, to: ScalarId, [a, b]: [Uniform; 2]) -> Micro {
        Micro {
            immediates: [a.constant, b.constant],
            ..Micro::new(
                self.run,
                to.into(),
                [a.register.into(), b.register.into(), 0],
                0,
            )
        }
    }
}

trait Output {
    const WRITES: u16;
    const SETS_SCC: bool = true;
    fn store(self, registers: &mut Registers, to: ScalarId);
}

/// Leaves SCC alone.
impl<T: Lane> Output for T {
    const WRITES: u16 = 1 + T::IS_WIDE as u16;
    const SETS_SCC: bool = false;

    #[inline(always)]
    fn store(self, registers: &mut Registers, to: ScalarId) {
        match T::IS_WIDE {
            true => registers.set_pair(to, self.bits()),
            false => registers.set_word(to, self.bits() as u32),
        }
    }
}

/// SCC tells whether the result is not zero.
struct Tested<T>(T);

impl<T: Lane> Output for Tested<T> {
    const WRITES: u16 = <T as Output>::WRITES;

    #[inline(always)]
    fn store(self, registers: &mut Registers, to: ScalarId) {
        (self.0, self.0.bits() != 0).store(registers, to);
    }
}

impl<T: Lane> Output for (T, bool) {
    const WRITES: u16 = <T as Output>::WRITES;

    #[inline(always)]
    fn store(self, registers: &mut Registers, to: ScalarId) {
        self.0.store(registers, to);
        self.1.store(registers, to);
    }
}

impl Output for bool {
    const WRITES: u16 = 0;

    #[inline(always)]
    fn store(self, registers: &mut Registers, _: ScalarId) {
        registers.set_word(scalar::SCC, self as u32);
    }
}

#[inline(always)]
fn input<T: Lane>(registers: &Registers, micro: &Micro, index: &mut usize) -> T {
    let bits = match *index {
        0 | 1 => micro.uniform(registers, *index),
        _ => registers.word(scalar::SCC).into(),
    };
    *index += 1;
    T::join(
        bits as u32,
        (bits >> 32) as u32,
        Context {
            immediate: 0,
            mode: 0,
        },
    )
}

macro_rules! functions {
    ($($name:literal => |$($input:ident: $ty:ty),*| -> $result:ty $body:block)*) => {
        &[$(($name, Function {
            run: |registers, micro| {
                let mut index = 0;
                $(let $input: $ty = input(registers, micro, &mut index);)*
                <$result as Output>::store($body, registers, micro.to as ScalarId);
            },
            inputs: &[$(<$ty as Lane>::COMPUTE),*],
            writes: <$result as Output>::WRITES,
            sets_scc: <$result as Output>::SETS_SCC,
        })),*]
    };
}

#[rustfmt::skip]
const ROWS: &[(&str, Function)] = functions! {
    "mov b32" => |a: u32| -> u32 { a }
    "mov b64" => |a: u64| -> u64 { a }
    "cselect b32" => |a: u32, b: u32, scc: u32| -> u32 { if scc != 0 { a } else { b } }
    "cselect b64" => |a: u64, b: u64, scc: u32| -> u64 { if scc != 0 { a } else { b } }

    "add u32" => |a: u32, b: u32| -> (u32, bool) { a.overflowing_add(b) }
    "sub u32" => |a: u32, b: u32| -> (u32, bool) { a.overflowing_sub(b) }
    "add i32" => |a: i32, b: i32| -> (i32, bool) { a.overflowing_add(b) }
    "sub i32" => |a: i32, b: i32| -> (i32, bool) { a.overflowing_sub(b) }
    "addc|add_ci u32" => |a: u32, b: u32, scc: u32| -> (u32, bool) { with_carry(a as u64 + b as u64 + scc as u64) }
    "subb|sub_ci u32" => |a: u32, b: u32, scc: u32| -> (u32, bool) { with_carry((a as u64).wrapping_sub(b as u64 + scc as u64)) }
    "add u64" => |a: u64, b: u64| -> u64 { a.wrapping_add(b) }
    "sub u64" => |a: u64, b: u64| -> u64 { a.wrapping_sub(b) }
    "lshl1_add u32" => |a: u32, b: u32| -> (u32, bool) { with_carry(2 * a as u64 + b as u64) }
    "lshl2_add u32" => |a: u32, b: u32| -> (u32, bool) { with_carry(4 * a as u64 + b as u64) }
    "lshl3_add u32" => |a: u32, b: u32| -> (u32, bool) { with_carry(8 * a as u64 + b as u64) }
    "lshl4_add u32" => |a: u32, b: u32| -> (u32, bool) { with_carry(16 * a as u64 + b as u64) }
    "mul i32" => |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }
    "mul u64" => |a: u64, b: u64| -> u64 { a.wrapping_mul(b) }
    "mul_hi u32" => |a: u32, b: u32| -> u32 { ((a as u64 * b as u64) >> 32) as u32 }
    "mul_hi i32" => |a: i32, b: i32| -> i32 { ((a as i64 * b as i64) >> 32) as i32 }
    "abs i32" => |a: i32| -> Tested<i32> { Tested(a.wrapping_abs()) }
    "absdiff i32" => |a: i32, b: i32| -> Tested<i32> { Tested(a.wrapping_sub(b).wrapping_abs()) }
    "min u32" => |a: u32, b: u32| -> (u32, bool) { (a.min(b), a < b) }
    "min i32" => |a: i32, b: i32| -> (i32, bool) { (a.min(b), a < b) }
    "max u32" => |a: u32, b: u32| -> (u32, bool) { (a.max(b), a >= b) }
    "max i32" => |a: i32, b: i32| -> (i32, bool) { (a.max(b), a >= b) }

    "not b32" => |a: u32| -> Tested<u32> { Tested(!a) }
    "not b64" => |a: u64| -> Tested<u64> { Tested(!a) }
    "and b32" => |a: u32, b: u32| -> Tested<u32> { Tested(a & b) }
    "and b64" => |a: u64, b: u64| -> Tested<u64> { Tested(a & b) }
    "or b32" => |a: u32, b: u32| -> Tested<u32> { Tested(a | b) }
    "or b64" => |a: u64, b: u64| -> Tested<u64> { Tested(a | b) }
    "xor b32" => |a: u32, b: u32| -> Tested<u32> { Tested(a ^ b) }
    "xor b64" => |a: u64, b: u64| -> Tested<u64> { Tested(a ^ b) }
    "nand b32" => |a: u32, b: u32| -> Tested<u32> { Tested(!(a & b)) }
    "nand b64" => |a: u64, b: u64| -> Tested<u64> { Tested(!(a & b)) }
    "nor b32" => |a: u32, b: u32| -> Tested<u32> { Tested(!(a | b)) }
    "nor b64" => |a: u64, b: u64| -> Tested<u64> { Tested(!(a | b)) }
    "xnor b32" => |a: u32, b: u32| -> Tested<u32> { Tested(!(a ^ b)) }
    "xnor b64" => |a: u64, b: u64| -> Tested<u64> { Tested(!(a ^ b)) }
    "andn1|and_not0 b32" => |a: u32, b: u32| -> Tested<u32> { Tested(!a & b) }
    "andn1|and_not0 b64" => |a: u64, b: u64| -> Tested<u64> { Tested(!a & b) }
    "andn2|and_not1 b32" => |a: u32, b: u32| -> Tested<u32> { Tested(a & !b) }
    "andn2|and_not1 b64" => |a: u64, b: u64| -> Tested<u64> { Tested(a & !b) }
    "orn1|or_not0 b32" => |a: u32, b: u32| -> Tested<u32> { Tested(!a | b) }
    "orn1|or_not0 b64" => |a: u64, b: u64| -> Tested<u64> { Tested(!a | b) }
    "orn2|or_not1 b32" => |a: u32, b: u32| -> Tested<u32> { Tested(a | !b) }
    "orn2|or_not1 b64" => |a: u64, b: u64| -> Tested<u64> { Tested(a | !b) }

    "lshl b32" => |a: u32, n: u32| -> Tested<u32> { Tested(a << (n & 31)) }
    "lshl b64" => |a: u64, n: u32| -> Tested<u64> { Tested(a << (n & 63)) }
    "lshr b32" => |a: u32, n: u32| -> Tested<u32> { Tested(a >> (n & 31)) }
    "lshr b64" => |a: u64, n: u32| -> Tested<u64> { Tested(a >> (n & 63)) }
    "ashr i32" => |a: i32, n: u32| -> Tested<i32> { Tested(a >> (n & 31)) }
    "ashr i64" => |a: i64, n: u32| -> Tested<i64> { Tested(a >> (n & 63)) }
    "bfm b32" => |n: u32, at: u32| -> u32 { (ones(n & 31) as u32) << (at & 31) }
    "bfm b64" => |n: u32, at: u32| -> u64 { ones(n & 63) << (at & 63) }
    "bfe u32" => |a: u32, b: u32| -> Tested<u32> { Tested(a >> (b & 31) & ones(b >> 16 & 127) as u32) }
    "bfe u64" => |a: u64, b: u32| -> Tested<u64> { Tested(a >> (b & 63) & ones(b >> 16 & 127)) }
    "bfe i32" => |a: i32, b: u32| -> Tested<i32> { Tested(sign_extended((a >> (b & 31)).into(), b >> 16 & 127) as i32) }
    "bfe i64" => |a: i64, b: u32| -> Tested<i64> { Tested(sign_extended(a >> (b & 63), b >> 16 & 127)) }
    "sext i32_i8" => |a: u32| -> i32 { (a as i8).into() }
    "sext i32_i16" => |a: u32| -> i32 { (a as i16).into() }
    "pack_ll b32_b16" => |a: u32, b: u32| -> u32 { a & 0xffff | b << 16 }
    "pack_lh b32_b16" => |a: u32, b: u32| -> u32 { a & 0xffff | b & 0xffff_0000 }
    "pack_hl b32_b16" => |a: u32, b: u32| -> u32 { a >> 16 | b << 16 }
    "pack_hh b32_b16" => |a: u32, b: u32| -> u32 { a >> 16 | b & 0xffff_0000 }
    "bitset0 b32" => |n: u32, old: u32| -> u32 { old & !(1 << (n & 31)) }
    "bitset1 b32" => |n: u32, old: u32| -> u32 { old | 1 << (n & 31) }
    "bitset0 b64" => |n: u32, old: u64| -> u64 { old & !(1 << (n & 63)) }
    "bitset1 b64" => |n: u32, old: u64| -> u64 { old | 1 << (n & 63) }

    "brev b32" => |a: u32| -> u32 { a.reverse_bits() }
    "brev b64" => |a: u64| -> u64 { a.reverse_bits() }
    "bcnt0 i32_b32" => |a: u32| -> Tested<u32> { Tested(a.count_zeros()) }
    "bcnt0 i32_b64" => |a: u64| -> Tested<u32> { Tested(a.count_zeros()) }
    "bcnt1 i32_b32" => |a: u32| -> Tested<u32> { Tested(a.count_ones()) }
    "bcnt1 i32_b64" => |a: u64| -> Tested<u32> { Tested(a.count_ones()) }
    "ff0 i32_b32" => |a: u32| -> u32 { found(a.trailing_ones(), 32) }
    "ff0 i32_b64" => |a: u64| -> u32 { found(a.trailing_ones(), 64) }
    "ff1|ctz i32_b32" => |a: u32| -> u32 { found(a.trailing_zeros(), 32) }
    "ff1|ctz i32_b64" => |a: u64| -> u32 { found(a.trailing_zeros(), 64) }
    "flbit|clz i32_b32 i32_u32" => |a: u32| -> u32 { found(a.leading_zeros(), 32) }
    "flbit|clz i32_b64 i32_u64" => |a: u64| -> u32 { found(a.leading_zeros(), 64) }
    "flbit|cls i32" => |a: i32| -> u32 { found((a ^ a >> 31).leading_zeros(), 32) }
    "flbit|cls i32_i64" => |a: i64| -> u32 { found((a ^ a >> 63).leading_zeros(), 64) }
    "quadmask b32" => |a: u32| -> Tested<u32> { Tested(quads(a.into()) as u32) }
    "quadmask b64" => |a: u64| -> Tested<u64> { Tested(quads(a)) }
    "wqm b32" => |a: u32| -> Tested<u32> { Tested(repeated(quads(a.into()), 4) as u32) }
    "wqm b64" => |a: u64| -> Tested<u64> { Tested(repeated(quads(a), 4)) }
    "bitreplicate b64_b32" => |a: u32| -> u64 { repeated(a.into(), 2) }

    "cmp_eq i32 u32" => |a: u32, b: u32| -> bool { a == b }
    "cmp_lg i32 u32" => |a: u32, b: u32| -> bool { a != b }
    "cmp_eq u64" => |a: u64, b: u64| -> bool { a == b }
    "cmp_lg u64" => |a: u64, b: u64| -> bool { a != b }
    "cmp_lt u32" => |a: u32, b: u32| -> bool { a < b }
    "cmp_le u32" => |a: u32, b: u32| -> bool { a <= b }
    "cmp_gt u32" => |a: u32, b: u32| -> bool { a > b }
    "cmp_ge u32" => |a: u32, b: u32| -> bool { a >= b }
    "cmp_lt i32" => |a: i32, b: i32| -> bool { a < b }
    "cmp_le i32" => |a: i32, b: i32| -> bool { a <= b }
    "cmp_gt i32" => |a: i32, b: i32| -> bool { a > b }
    "cmp_ge i32" => |a: i32, b: i32| -> bool { a >= b }
    "bitcmp0 b32" => |a: u32, n: u32| -> bool { a >> (n & 31) & 1 == 0 }
    "bitcmp1 b32" => |a: u32, n: u32| -> bool { a >> (n & 31) & 1 == 1 }
    "bitcmp0 b64" => |a: u64, n: u32| -> bool { a >> (n & 63) & 1 == 0 }
    "bitcmp1 b64" => |a: u64, n: u32| -> bool { a >> (n & 63) & 1 == 1 }
};

fn with_carry(sum: u64) -> (u32, bool) {
    (sum as u32, sum >> 32 != 0)
}

fn sign_extended(value: i64, width: u32) -> i64 {
    let rest = 64 - width.min(64);
    if width == 0 { 0 } else { value << rest >> rest }
}

fn found(place: u32, width: u32) -> u32 {
    if place == width { u32::MAX } else { place }
}

/// A bit for each four, which tells whether any of them is set.
fn quads(bits: u64) -> u64 {
    (0..16)
        .map(|quad| u64::from(bits >> (4 * quad) & 15 != 0) << quad)
        .sum()
}

fn repeated(bits: u64, times: u32) -> u64 {
    (0..64)
        .map(|place| (bits >> (place / times) & 1) << place)
        .sum()
}
