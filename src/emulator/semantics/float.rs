//! Vector instructions on floats. Operands of 16 bits arrive widened, and results are narrowed.
//!
//! Where the hardware approximates, as for `v_rcp` and `v_exp`, the result here is the nearest one.

use std::f64::consts::{LN_2, TAU};

use super::formats::{F16, brain_bits, half_bits, half_value, power_of_two};
use super::integer::{halves, mask};
use super::kernel::{Bits, Context, Table, kernel, rows};
use super::outcome::is_among;
use super::rounding::Rounding;

/// What is the same for singles and doubles. `$rare` marks what doubles seldom do.
macro_rules! of_any_width {
    ($module:ident, $float:ty, $suffixes:literal $(, $rare:ident)?) => {
        pub mod $module {
            use super::*;

            /// A NaN loses, and -0 is less than 0.
            #[inline(always)]
            pub fn min(a: $float, b: $float) -> $float {
                if a < b || b.is_nan() || (a == b && a.is_sign_negative()) { a } else { b }
            }

            #[inline(always)]
            pub fn max(a: $float, b: $float) -> $float {
                if a > b || b.is_nan() || (a == b && a.is_sign_positive()) { a } else { b }
            }

            /// A NaN wins.
            #[inline(always)]
            pub fn minimum(a: $float, b: $float) -> $float {
                if a.is_nan() || b.is_nan() { <$float>::NAN } else { min(a, b) }
            }

            #[inline(always)]
            pub fn maximum(a: $float, b: $float) -> $float {
                -minimum(-a, -b)
            }

            #[rustfmt::skip]
            pub const ROWS: Table = rows! {
                concat!("add ", $suffixes) => |a: $float, b: $float| -> $float { a + b }
                concat!("mul ", $suffixes) => |a: $float, b: $float| -> $float { a * b }
                concat!("cmp ", $suffixes) => |a: $float, b: $float, x: Context| -> Bits { Bits(is_among(a, b, x.immediate)) }
                concat!("min ", $suffixes) => $($rare)? |a: $float, b: $float| -> $float { min(a, b) }
                concat!("max ", $suffixes) => $($rare)? |a: $float, b: $float| -> $float { max(a, b) }
                concat!("minimum ", $suffixes) => rare |a: $float, b: $float| -> $float { minimum(a, b) }
                concat!("maximum ", $suffixes) => rare |a: $float, b: $float| -> $float { maximum(a, b) }
                concat!("floor ", $suffixes) => $($rare)? |a: $float| -> $float { a.floor() }
                concat!("ceil ", $suffixes) => rare |a: $float| -> $float { a.ceil() }
                concat!("trunc ", $suffixes) => $($rare)? |a: $float| -> $float { a.trunc() }
                concat!("rndne ", $suffixes) => $($rare)? |a: $float| -> $float { a.round_ties_even() }
                concat!("saturate ", $suffixes) => rare |a: $float| -> $float { min(max(a, 0.0), 1.0) }
            };
        }
    };
}

of_any_width!(single, f32, "f16 bf16 f32");
of_any_width!(double, f64, "f64", rare);
use single::{max, maximum, min, minimum};

pub const SINGLE: Table = single::ROWS;
pub const DOUBLE: Table = double::ROWS;

#[rustfmt::skip]
pub const ROWS: Table = rows! {
    "sub f16 f32" => |a: f32, b: f32| -> f32 { a - b }
    "subrev f16 f32" => |a: f32, b: f32| -> f32 { b - a }
    "fma f32" => |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
    "fma f64" => |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
    "fma|fma_legacy f16 bf16" => |a: f32, b: f32, c: f32| -> f32 { to_odd(a as f64 * b as f64 + c as f64) }
    "mad f32" => |a: f32, b: f32, c: f32| -> f32 { normal(normal(normal(a) * normal(b)) + normal(c)) }
    "mad|mad_legacy f16" => rare |a: f32, b: f32, c: f32| -> f32 { half_value(half_bits(a * b)) + c }
    "mul_legacy|mul_dx9_zero f32" => rare |a: f32, b: f32| -> f32 { if a == 0.0 || b == 0.0 { 0.0 } else { a * b } }
    "mad_legacy f32" => rare |a: f32, b: f32, c: f32| -> f32 { if a == 0.0 || b == 0.0 { c } else { a * b + c } }
    "fma_legacy|fma_dx9_zero f32" => rare |a: f32, b: f32, c: f32| -> f32 { if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) } }
    "dot2 f32_f16 f16_f16" => |a: Bits, b: Bits, c: f32| -> f32 { dot(a, b, c, half_value) }
    "dot2 f32_bf16 bf16_bf16" => |a: Bits, b: Bits, c: f32| -> f32 { dot(a, b, c, |bits| f32::from_bits(bits << 16)) }

    "min3 f16 f32" => |a: f32, b: f32, c: f32| -> f32 { min(min(a, b), c) }
    "max3 f16 f32" => |a: f32, b: f32, c: f32| -> f32 { max(max(a, b), c) }
    "med3 f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { median(a, b, c) }
    "minmax f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { max(min(a, b), c) }
    "maxmin f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { min(max(a, b), c) }
    "minimum3 f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { minimum(minimum(a, b), c) }
    "maximum3 f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { maximum(maximum(a, b), c) }
    "minimummaximum f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { maximum(minimum(a, b), c) }
    "maximumminimum f16 f32" => rare |a: f32, b: f32, c: f32| -> f32 { minimum(maximum(a, b), c) }
    "cmp_class f16" => rare |a: u32, wanted: u32| -> Bits { is_of_class(a << 16, 26, wanted) }
    "cmp_class f32" => |a: u32, wanted: u32| -> Bits { is_of_class(a, 23, wanted) }
    "cmp_class f64" => rare |a: f64, wanted: u32| -> Bits { is_of_class((a.to_bits() >> 32) as u32 | (a.to_bits() as u32).min(1), 20, wanted) }

    // These flush denormal singles in every mode. No half is one.
    "rcp|rcp_iflag f16 bf16 f32" => |a: f32| -> f32 { normal(1.0 / normal(a)) }
    "rsq f16 bf16 f32" => |a: f32| -> f32 { (1.0 / (normal(a) as f64).sqrt()) as f32 }
    "sqrt f16 bf16 f32" => |a: f32| -> f32 { normal(a).sqrt() }
    "exp f16 bf16 f32" => |a: f32| -> f32 { normal(exp2(a)) }
    "log f16 bf16 f32" => rare |a: f32| -> f32 { f64::from(normal(a)).log2() as f32 }
    "sin f16 bf16 f32" => rare |a: f32| -> f32 { sine_of_turns(a.into()) }
    "cos f16 bf16 f32" => rare |a: f32| -> f32 { sine_of_turns(f64::from(a) % 1.0 + 0.25) }
    "tanh f16 bf16 f32" => rare |a: f32| -> f32 { f64::from(a).tanh() as f32 }
    "rcp f64" => |a: f64| -> f64 { 1.0 / a }
    "rsq f64" => rare |a: f64| -> f64 { 1.0 / a.sqrt() }
    "sqrt f64" => rare |a: f64| -> f64 { a.sqrt() }

    "fract f16" => rare |a: f32| -> f32 { minimum(a - a.floor(), 1.0 - 1.0 / 2048.0) }
    "fract f32" => rare |a: f32| -> f32 { minimum(a - a.floor(), 1f32.next_down()) }
    "fract f64" => rare |a: f64| -> f64 { double::minimum(a - a.floor(), 1f64.next_down()) }
    "ldexp f16 f32" => |a: f32, n: i32| -> f32 { (a as f64 * power_of_two(n.clamp(-400, 400))) as f32 }
    "ldexp f64" => rare |a: f64, n: i32| -> f64 { scaled(a, n) }
    "frexp_mant f16 f32" => rare |a: f32| -> f32 { split(a.into()).0 as f32 }
    "frexp_mant f64" => rare |a: f64| -> f64 { split(a).0 }
    "frexp_exp i16_f16 i32_f32" => rare |a: f32| -> i32 { split(a.into()).1 }
    "frexp_exp i32_f64" => rare |a: f64| -> i32 { split(a).1 }
    "trig_preop f64" => rare |a: f64, part: u32| -> f64 { part_of_two_over_pi(a, part) }
};

#[rustfmt::skip]
pub const CONVERSIONS: Table = rows! {
    "cvt f32_f16 f32_bf16 f16_f32" => |a: f32| -> f32 { a }
    "cvt f32_f64" => |a: f64| -> f32 { a as f32 }
    "cvt f64_f32" => |a: f32| -> f64 { a as f64 }
    "cvt f32_i32 f16_i16" => |a: i32| -> f32 { a as f32 }
    "cvt f32_u32 f16_u16" => |a: u32| -> f32 { a as f32 }
    "cvt f64_i32" => rare |a: i32| -> f64 { a.into() }
    "cvt f64_u32" => rare |a: u32| -> f64 { a.into() }
    "cvt i32_f32" => |a: f32| -> i32 { a as i32 }
    "cvt u32_f32" => |a: f32| -> u32 { a as u32 }
    "cvt i32_f64" => rare |a: f64| -> i32 { a as i32 }
    "cvt u32_f64" => rare |a: f64| -> u32 { a as u32 }
    "cvt i16_f16" => rare |a: f32| -> i32 { (a as i16).into() }
    "cvt u16_f16" => rare |a: f32| -> u32 { (a as u16).into() }
    "cvt_flr|cvt_floor i32_f32" => rare |a: f32| -> i32 { a.floor() as i32 }
    "cvt_rpi|cvt_nearest i32_f32" => rare |a: f32| -> i32 { (f64::from(a) + 0.5).floor() as i32 }
    "cvt_off_f32 i4" => rare |a: i32| -> f32 { (a << 28 >> 28) as f32 / 16.0 }
    "cvt_f32_ubyte0" => rare |a: u32| -> f32 { (a as u8).into() }
    "cvt_f32_ubyte1" => rare |a: u32| -> f32 { ((a >> 8) as u8).into() }
    "cvt_f32_ubyte2" => rare |a: u32| -> f32 { ((a >> 16) as u8).into() }
    "cvt_f32_ubyte3" => rare |a: u32| -> f32 { ((a >> 24) as u8).into() }
    "cvt_norm i16_f16" => rare |a: f32| -> u32 { signed_norm(a) }
    "cvt_norm u16_f16" => rare |a: f32| -> u32 { unsigned_norm(a) }
    "cvt_pk f16_f32" => |a: f32, b: f32| -> Bits { halves(half_bits(a), half_bits(b)) }
    "cvt_pk bf16_f32" => |a: f32, b: f32| -> Bits { halves(brain_bits(a), brain_bits(b)) }
    "cvt_pkrtz|cvt_pk_rtz f16_f32" => rare |a: f32, b: f32| -> Bits { halves(truncated_half(a), truncated_half(b)) }
    "cvt_pk i16_f32" => rare |a: f32, b: f32| -> Bits { halves(a as i16 as u32, b as i16 as u32) }
    "cvt_pk u16_f32" => rare |a: f32, b: f32| -> Bits { halves((a as u16).into(), (b as u16).into()) }
    "cvt_pknorm|cvt_pk_norm i16_f32 i16_f16" => rare |a: f32, b: f32| -> Bits { halves(signed_norm(a), signed_norm(b)) }
    "cvt_pknorm|cvt_pk_norm u16_f32 u16_f16" => rare |a: f32, b: f32| -> Bits { halves(unsigned_norm(a), unsigned_norm(b)) }
    "cvt_pk u8_f32" => rare |a: f32, byte: u32, c: Bits| -> Bits { Bits(c.0 & !(255 << (byte % 4 * 8)) | u32::from(a.round_ties_even() as u8) << (byte % 4 * 8)) }
};

#[inline(always)]
fn normal(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE {
        0f32.copysign(value)
    } else {
        value
    }
}

/// Keeps a trace of the dropped bits in the last place, so that narrowing further rounds only once.
#[inline(always)]
fn to_odd(value: f64) -> f32 {
    const DROPPED: u64 = (1 << 29) - 1;
    let bits = value.to_bits();
    f64::from_bits((bits | ((bits & DROPPED) + DROPPED)) & !DROPPED) as f32
}

#[inline(always)]
fn dot(a: Bits, b: Bits, c: f32, widen: impl Fn(u32) -> f32) -> f32 {
    let product = |shift: u32| widen(a.0 >> shift) as f64 * widen(b.0 >> shift) as f64;
    (product(0) + product(16) + c as f64) as f32
}

fn median(a: f32, b: f32, c: f32) -> f32 {
    match a.is_nan() || b.is_nan() || c.is_nan() {
        true => min(min(a, b), c),
        false => max(min(a, b), min(max(a, b), c)),
    }
}

/// `bits` are a float's highest, with `fraction` of them below the exponent.
#[inline(always)]
fn is_of_class(bits: u32, fraction: u32, wanted: u32) -> Bits {
    let (magnitude, infinity) = (bits & 0x7fff_ffff, 0x7fff_ffff >> fraction << fraction);
    let size = (magnitude > 0) as u32
        + (magnitude >= 1 << fraction) as u32
        + (magnitude >= infinity) as u32;
    let class = if magnitude > infinity {
        magnitude >> (fraction - 1) & 1
    } else if bits != magnitude {
        5 - size
    } else {
        6 + size
    };
    Bits(mask(wanted >> class & 1 != 0))
}

/// By a series, since the math library's function is not vectorized.
#[inline(always)]
fn exp2(power: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let power = (power as f64).clamp(-200.0, 200.0);
    let whole = power + ROUNDER;
    let x = (power - (whole - ROUNDER)) * LN_2;
    let (mut sum, mut term) = (1.0, 11.0);
    while term > 0.0 {
        sum = 1.0 + sum * x * (1.0 / term);
        term -= 1.0;
    }
    (sum * f64::from_bits(whole.to_bits().wrapping_add(1023) << 52)) as f32
}

fn sine_of_turns(turns: f64) -> f32 {
    let turns = turns % 1.0;
    if turns.abs() == 0.5 {
        0.0
    } else {
        (turns * TAU).sin() as f32
    }
}

/// A fraction from 0.5 to below 1, and its power of two.
fn split(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let raised = if value.is_subnormal() { 64 } else { 0 };
    let bits = (value * power_of_two(raised)).to_bits();
    let fraction = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    (fraction, (bits >> 52 & 0x7ff) as i32 - 1022 - raised)
}

/// Multiplies by a power of two, and rounds once.
fn scaled(value: f64, power: i32) -> f64 {
    let (fraction, own) = split(value);
    let power = power.saturating_add(own).clamp(-1100, 1100);
    fraction * power_of_two(power / 2) * power_of_two(power - power / 2)
}

fn truncated_half(value: f32) -> u32 {
    F16.encode(value.into(), Rounding::TowardZero, false)
}

fn signed_norm(value: f32) -> u32 {
    (f64::from(value.clamp(-1.0, 1.0)) * 32767.0).round_ties_even() as i32 as u32
}

fn unsigned_norm(value: f32) -> u32 {
    (f64::from(value.clamp(0.0, 1.0)) * 65535.0).round_ties_even() as u32
}

/// 53 bits of 2/π, from the place that the size of `angle` and the number of the part choose.
fn part_of_two_over_pi(angle: f64, part: u32) -> f64 {
    #[rustfmt::skip]
    const DIGITS: [u64; 19] = [
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
        0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
        0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
        0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
        0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
    ];
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as u32;
    let first = part % 32 * 53 + exponent.saturating_sub(1077);
    let word = |index: u32| u128::from(DIGITS.get(index as usize).copied().unwrap_or(0));
    let bits = (word(first / 64) << 64 | word(first / 64 + 1)) << (first % 64) >> (128 - 53);
    scaled(
        bits as f64,
        if exponent >= 1968 { 128 } else { 0 } - 53 - first as i32,
    )
}
