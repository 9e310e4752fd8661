//! Vector instructions on integers. Operands of 16 and 24 bits arrive extended to 32.

use super::kernel::{Bits, Context, Table, kernel, rows};
use super::outcome::is_among;

#[rustfmt::skip]
pub const ROWS: Table = rows! {
    "mov|accvgpr_read|accvgpr_write|accvgpr_mov b16 b32" => |a: u32| -> u32 { a }
    "mov b64" => |a: u64| -> u64 { a }
    "cvt u32_u16" => |a: u32| -> u32 { a }
    "cvt i32_i16" => |a: i32| -> i32 { a }

    "add u16 i16 u32 i32" => |a: u32, b: u32| -> u32 { a.wrapping_add(b) }
    "sub u16 i16 u32 i32" => |a: u32, b: u32| -> u32 { a.wrapping_sub(b) }
    "subrev u16 u32" => |a: u32, b: u32| -> u32 { b.wrapping_sub(a) }
    "add u64" => |a: u64, b: u64| -> u64 { a.wrapping_add(b) }
    "sub u64" => |a: u64, b: u64| -> u64 { a.wrapping_sub(b) }
    "add3 u32" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }
    // A carry is a mask: all ones, or -1.
    "addc u32" => |a: u32, b: u32, carry: u32| -> u32 { a.wrapping_add(b).wrapping_sub(carry) }
    "subb u32" => |a: u32, b: u32, carry: u32| -> u32 { a.wrapping_sub(b).wrapping_add(carry) }
    "addc+carry u32" => |a: u32, b: u32, carry: u32| -> u32 { mask(a > !b) | mask(a == !b) & carry }
    "subb+carry u32" => |a: u32, b: u32, carry: u32| -> u32 { mask(a < b) | mask(a == b) & carry }

    "mul_lo|mul u16 u32 u32_u24" => |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }
    "mul i32_i24" => |a: i32, b: i32| -> i32 { a.wrapping_mul(b) }
    "mul u64" => |a: u64, b: u64| -> u64 { a.wrapping_mul(b) }
    "mul_hi u32 u32_u24" => |a: u32, b: u32| -> u32 { ((a as u64 * b as u64) >> 32) as u32 }
    "mul_hi i32 i32_i24" => |a: i32, b: i32| -> i32 { ((a as i64 * b as i64) >> 32) as i32 }
    "mad|mad_legacy u16 u32 u32_u16 u32_u24" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) }
    "mad|mad_legacy i16 i32_i16 i32_i24" => |a: i32, b: i32, c: i32| -> i32 { a.wrapping_mul(b).wrapping_add(c) }
    "mad u64_u32" => |a: u32, b: u32, c: u64| -> u64 { (a as u64 * b as u64).wrapping_add(c) }
    "mad i64_i32" => |a: i32, b: i32, c: i64| -> i64 { (a as i64 * b as i64).wrapping_add(c) }
    "mad+carry u64_u32" => |a: u32, b: u32, c: u64| -> u32 { mask(a as u64 * b as u64 > !c) }
    // Bit 64 of the sum is its sign.
    "mad+carry i64_i32" => |a: i32, b: i32, c: i64| -> u32 { mask(c < -(a as i64 * b as i64)) }

    "not b16 b32" => |a: u32| -> u32 { !a }
    "and b16 b32" => |a: u32, b: u32| -> u32 { a & b }
    "or b16 b32" => |a: u32, b: u32| -> u32 { a | b }
    "xor b16 b32" => |a: u32, b: u32| -> u32 { a ^ b }
    "xnor b32" => |a: u32, b: u32| -> u32 { !(a ^ b) }
    "or3 b32" => |a: u32, b: u32, c: u32| -> u32 { a | b | c }
    "xor3 b32" => |a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }
    "and_or b32" => |a: u32, b: u32, c: u32| -> u32 { a & b | c }
    "xad u32" => |a: u32, b: u32, c: u32| -> u32 { (a ^ b).wrapping_add(c) }
    "bfi b32" => |a: u32, b: u32, c: u32| -> u32 { a & b | !a & c }
    "bitop3 b16 b32" => |a: u32, b: u32, c: u32, x: Context| -> u32 { truth_table(x.immediate as u32, a, b, c) }
    "bitop2 b32" => |a: u32, b: u32, x: Context| -> u32 { truth_table(x.immediate as u32, a, b, 0) }

    "lshlrev b32" => |n: u32, a: u32| -> u32 { a << (n & 31) }
    "lshrrev b32" => |n: u32, a: u32| -> u32 { a >> (n & 31) }
    "ashrrev i32" => |n: u32, a: i32| -> i32 { a >> (n & 31) }
    "lshlrev b16" => |n: u32, a: u32| -> u32 { a << (n & 15) }
    "lshrrev b16" => |n: u32, a: u32| -> u32 { a >> (n & 15) }
    "ashrrev i16" => |n: u32, a: i32| -> i32 { a >> (n & 15) }
    "lshlrev b64" => |n: u32, a: u64| -> u64 { a << (n & 63) }
    "lshrrev b64" => |n: u32, a: u64| -> u64 { a >> (n & 63) }
    "ashrrev i64" => |n: u32, a: i64| -> i64 { a >> (n & 63) }
    "lshl_add u32" => |a: u32, n: u32, c: u32| -> u32 { (a << (n & 31)).wrapping_add(c) }
    "lshl_add u64" => |a: u64, n: u32, c: u64| -> u64 { shifted_sum(a, n & 7, c) }
    "add_lshl u32" => |a: u32, b: u32, n: u32| -> u32 { a.wrapping_add(b) << (n & 31) }
    "lshl_or b32" => |a: u32, n: u32, c: u32| -> u32 { a << (n & 31) | c }
    "alignbit b32" => |a: u32, b: u32, n: u32| -> u32 { a << 1 << (!n & 31) | b >> (n & 31) }
    "alignbyte b32" => |a: u32, b: u32, n: u32| -> u32 { a << 1 << (!(n << 3) & 31) | b >> (n << 3 & 31) }
    "bfe u32" => |a: u32, at: u32, n: u32| -> u32 { a >> (at & 31) & low_bits(n) }
    "bfe i32" => |a: i32, at: u32, n: u32| -> i32 { sign_extended((a >> (at & 31)) as u32, n) }
    "bfm b32" => |n: u32, at: u32| -> u32 { low_bits(n) << (at & 31) }
    "perm b32" => |a: u32, b: u32, c: u32| -> u32 { each_byte(|at| permuted(a, b, c >> at & 255)) }

    "bfrev b32" => |a: u32| -> u32 { a.reverse_bits() }
    "bcnt u32_b32" => |a: u32, b: u32| -> u32 { a.count_ones().wrapping_add(b) }
    "ffbh|clz u32 i32_u32" => |a: u32| -> u32 { a.leading_zeros() | mask(a == 0) }
    "ffbl|ctz b32 i32_b32" => |a: u32| -> u32 { a.trailing_zeros() | mask(a == 0) }
    "ffbh|cls i32" => |a: i32| -> u32 { (a ^ a >> 31).leading_zeros() | mask(a == a >> 31) }
    "mbcnt_lo u32_b32" => |a: u32, b: u32, lane: u32| -> u32 { (a & (low_bits(lane) | mask(lane > 31))).count_ones().wrapping_add(b) }
    "mbcnt_hi u32_b32" => |a: u32, b: u32, lane: u32| -> u32 { (a & low_bits(lane) & mask(lane > 31)).count_ones().wrapping_add(b) }
    "prng b32" => rare |a: u32| -> u32 { next_random(a) }

    "cmp u16 u32" => |a: u32, b: u32, x: Context| -> Bits { Bits(is_among(a, b, x.immediate)) }
    "cmp i16 i32" => |a: i32, b: i32, x: Context| -> Bits { Bits(is_among(a, b, x.immediate)) }
    "cmp u64" => |a: u64, b: u64, x: Context| -> Bits { Bits(is_among(a, b, x.immediate)) }
    "cmp i64" => |a: i64, b: i64, x: Context| -> Bits { Bits(is_among(a, b, x.immediate)) }
    "min u16 u32" => |a: u32, b: u32| -> u32 { a.min(b) }
    "max u16 u32" => |a: u32, b: u32| -> u32 { a.max(b) }
    "min i16 i32" => |a: i32, b: i32| -> i32 { a.min(b) }
    "max i16 i32" => |a: i32, b: i32| -> i32 { a.max(b) }
    "min u64" => rare |a: u64, b: u64| -> u64 { a.min(b) }
    "max u64" => rare |a: u64, b: u64| -> u64 { a.max(b) }
    "min i64" => rare |a: i64, b: i64| -> i64 { a.min(b) }
    "max i64" => rare |a: i64, b: i64| -> i64 { a.max(b) }
    "min3 u16 u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.min(b).min(c) }
    "max3 u16 u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.max(b).max(c) }
    "med3 u16 u32" => rare |a: u32, b: u32, c: u32| -> u32 { c.clamp(a.min(b), a.max(b)) }
    "min3 i16 i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.min(b).min(c) }
    "max3 i16 i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.max(b).max(c) }
    "med3 i16 i32" => rare |a: i32, b: i32, c: i32| -> i32 { c.clamp(a.min(b), a.max(b)) }
    "minmax u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.min(b).max(c) }
    "maxmin u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.max(b).min(c) }
    "minmax i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.min(b).max(c) }
    "maxmin i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.max(b).min(c) }
    "add_min u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.saturating_add(b).min(c) }
    "add_max u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.saturating_add(b).max(c) }
    "add_min i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.saturating_add(b).min(c) }
    "add_max i32" => rare |a: i32, b: i32, c: i32| -> i32 { a.saturating_add(b).max(c) }
    "add_min u16" => rare |a: u32, b: u32, c: u32| -> u32 { (a + b).min(c) }
    "add_max u16" => rare |a: u32, b: u32, c: u32| -> u32 { (a + b).clamp(c, 0xffff) }
    "add_min i16" => rare |a: i32, b: i32, c: i32| -> i32 { to_short(a + b).min(c) }
    "add_max i16" => rare |a: i32, b: i32, c: i32| -> i32 { to_short(a + b).max(c) }

    "sad u8" => rare |a: Bits, b: Bits, c: Bits| -> Bits { Bits(differences(a, b, 8, false).wrapping_add(c.0)) }
    "sad_hi u8" => rare |a: Bits, b: Bits, c: Bits| -> Bits { Bits((differences(a, b, 8, false) << 16).wrapping_add(c.0)) }
    "msad u8" => rare |a: Bits, b: Bits, c: Bits| -> Bits { Bits(differences(a, b, 8, true).wrapping_add(c.0)) }
    "sad u16" => rare |a: Bits, b: Bits, c: Bits| -> Bits { Bits(differences(a, b, 16, false).wrapping_add(c.0)) }
    "sad u32" => rare |a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }
    "lerp u8" => rare |a: u32, b: u32, c: u32| -> u32 { each_byte(|at| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) / 2) }
    "cvt_pk u16_u32" => rare |a: u32, b: u32| -> Bits { halves(a.min(0xffff), b.min(0xffff)) }
    "cvt_pk i16_i32" => rare |a: i32, b: i32| -> Bits { halves(to_short(a) as u32, to_short(b) as u32) }
    "pack b32_f16" => |a: u32, b: u32| -> Bits { halves(a, b) }
    "sat_pk_u8 i16" => rare |a: Bits| -> u32 { bytes((a.0 as i16).into(), a.0 as i32 >> 16, 0, 255) }
    "ashr_pk_u8 i32" => rare |a: i32, b: i32, n: u32| -> u32 { bytes(a >> (n & 31), b >> (n & 31), 0, 255) }
    "ashr_pk_i8 i32" => rare |a: i32, b: i32, n: u32| -> u32 { bytes(a >> (n & 31), b >> (n & 31), -128, 127) }

    // Bits 0 and 1 of the immediate say which operands are signed.
    "dot2 i32_i16 u32_u16" => rare |a: Bits, b: Bits, c: u32, x: Context| -> u32 { c.wrapping_add(dot(a, b, 16, x) as u32) }
    "dot4 i32_i8 u32_u8 i32_iu8" => |a: Bits, b: Bits, c: u32, x: Context| -> u32 { c.wrapping_add(dot(a, b, 8, x) as u32) }
    "dot8 i32_i4 u32_u4 i32_iu4" => rare |a: Bits, b: Bits, c: u32, x: Context| -> u32 { c.wrapping_add(dot(a, b, 4, x) as u32) }
};

/// What `clamp` makes of them.
#[rustfmt::skip]
pub const CLAMPED: Table = rows! {
    "add+clamp u32" => rare |a: u32, b: u32| -> u32 { a.saturating_add(b) }
    "sub+clamp u32" => |a: u32, b: u32| -> u32 { a.saturating_sub(b) }
    "subrev+clamp u16 u32" => rare |a: u32, b: u32| -> u32 { b.saturating_sub(a) }
    "add+clamp i32" => rare |a: i32, b: i32| -> i32 { a.saturating_add(b) }
    "sub+clamp i32" => rare |a: i32, b: i32| -> i32 { a.saturating_sub(b) }
    "add+clamp u64" => rare |a: u64, b: u64| -> u64 { a.saturating_add(b) }
    "sub+clamp u64" => rare |a: u64, b: u64| -> u64 { a.saturating_sub(b) }
    "addc+clamp u32" => rare |a: u32, b: u32, carry: u32| -> u32 { a.saturating_add(b).saturating_add(carry & 1) }
    "subb+clamp u32" => rare |a: u32, b: u32, carry: u32| -> u32 { a.saturating_sub(b).saturating_sub(carry & 1) }
    "add+clamp u16" => rare |a: u32, b: u32| -> u32 { (a + b).min(0xffff) }
    "sub+clamp u16" => rare |a: u32, b: u32| -> u32 { a.saturating_sub(b) }
    "add+clamp i16" => rare |a: i32, b: i32| -> i32 { to_short(a + b) }
    "sub+clamp i16" => rare |a: i32, b: i32| -> i32 { to_short(a - b) }
    "mad+clamp u16" => rare |a: u32, b: u32, c: u32| -> u32 { (a * b + c).min(0xffff) }
    "mad+clamp i16" => rare |a: i32, b: i32, c: i32| -> i32 { to_short(a * b + c) }
    "mul+clamp u32_u24" => rare |a: u32, b: u32| -> u32 { a.saturating_mul(b) }
    "mul+clamp i32_i24" => rare |a: i32, b: i32| -> i32 { a.saturating_mul(b) }
    "mad+clamp u32_u16 u32_u24" => rare |a: u32, b: u32, c: u32| -> u32 { a.saturating_mul(b).saturating_add(c) }
    "mad+clamp i32_i16 i32_i24" => rare |a: i32, b: i32, c: i32| -> i32 { to_int(a as i64 * b as i64 + c as i64) }
    "dot2+clamp i32_i16" => rare |a: Bits, b: Bits, c: i32, x: Context| -> i32 { to_int(dot(a, b, 16, x) + c as i64) }
    "dot4+clamp i32_i8 i32_iu8" => rare |a: Bits, b: Bits, c: i32, x: Context| -> i32 { to_int(dot(a, b, 8, x) + c as i64) }
    "dot8+clamp i32_i4 i32_iu4" => rare |a: Bits, b: Bits, c: i32, x: Context| -> i32 { to_int(dot(a, b, 4, x) + c as i64) }
    "dot2+clamp u32_u16" => rare |a: Bits, b: Bits, c: u32, x: Context| -> u32 { (dot(a, b, 16, x) + c as i64).min(u32::MAX.into()) as u32 }
    "dot4+clamp u32_u8" => rare |a: Bits, b: Bits, c: u32, x: Context| -> u32 { c.saturating_add(dot(a, b, 8, x) as u32) }
    "dot8+clamp u32_u4" => rare |a: Bits, b: Bits, c: u32, x: Context| -> u32 { c.saturating_add(dot(a, b, 4, x) as u32) }
};

#[inline(always)]
pub fn mask(holds: bool) -> u32 {
    if holds { u32::MAX } else { 0 }
}

#[inline(always)]
fn low_bits(count: u32) -> u32 {
    (1 << (count & 31)) - 1
}

#[inline(always)]
fn sign_extended(value: u32, width: u32) -> i32 {
    let sign = 1 << (width & 31) >> 1;
    (value & low_bits(width) ^ sign).wrapping_sub(sign) as i32
}

fn to_short(value: i32) -> i32 {
    value.clamp(i16::MIN.into(), i16::MAX.into())
}

fn to_int(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
pub fn halves(low: u32, high: u32) -> Bits {
    Bits(low & 0xffff | high << 16)
}

fn bytes(low: i32, high: i32, least: i32, most: i32) -> u32 {
    (low.clamp(least, most) & 255 | (high.clamp(least, most) & 255) << 8) as u32
}

pub fn next_random(bits: u32) -> u32 {
    bits << 1 ^ mask(bits >> 31 != 0) & 197
}

#[inline(always)]
fn truth_table(table: u32, a: u32, b: u32, c: u32) -> u32 {
    let mut result = 0;
    for entry in 0..8 {
        let is = |input: u32, bit: u32| input ^ mask(entry & bit == 0);
        result |= mask(table >> entry & 1 != 0) & is(a, 4) & is(b, 2) & is(c, 1);
    }
    result
}

/// `byte` takes the shift of each byte.
#[inline(always)]
fn each_byte(byte: impl Fn(u32) -> u32) -> u32 {
    byte(0) | byte(8) << 8 | byte(16) << 16 | byte(24) << 24
}

#[inline(always)]
fn permuted(high: u32, low: u32, selector: u32) -> u32 {
    let byte = (if selector & 4 != 0 { high } else { low }) >> (8 * (selector & 3));
    let sign = (if selector & 2 != 0 { high } else { low }) >> (15 + 16 * (selector & 1));
    255 & if selector < 8 {
        byte
    } else if selector < 12 {
        mask(sign & 1 != 0)
    } else {
        mask(selector > 12)
    }
}

fn differences(a: Bits, b: Bits, width: u32, skips_zeros: bool) -> u32 {
    let pairs =
        (0..32 / width).map(|index| [a, b].map(|bits| bits.0 >> (width * index) & low_bits(width)));
    pairs
        .filter(|[_, b]| !skips_zeros || *b != 0)
        .map(|[a, b]| a.abs_diff(b))
        .sum()
}

#[inline(always)]
fn dot(a: Bits, b: Bits, width: u32, context: Context) -> i64 {
    let mut sum = 0;
    for index in 0..32 / width {
        let element = |bits: Bits, operand: u32| {
            let sign = (context.immediate as u32 >> operand & 1) << (width - 1);
            i64::from(
                (bits.0 >> (width * index) & low_bits(width) ^ sign).wrapping_sub(sign) as i32,
            )
        };
        sum += element(a, 0) * element(b, 1);
    }
    sum
}

/// Most addresses come from here. In halves, the lanes need no shuffle into 64 bits and back.
#[inline(always)]
fn shifted_sum(a: u64, shift: u32, c: u64) -> u64 {
    let low = ((a as u32) << shift).wrapping_add(c as u32);
    let high = ((a >> 32) as u32) << shift | a as u32 >> 1 >> (31 - shift);
    let high = high
        .wrapping_add((c >> 32) as u32)
        .wrapping_add((low < c as u32) as u32);
    u64::from(high) << 32 | u64::from(low)
}
