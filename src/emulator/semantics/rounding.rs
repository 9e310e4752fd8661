//! Arithmetic in the rounding modes other than to nearest, which few kernels choose.
//!
//! The host rounds to nearest. The sign of what that dropped tells whether to step to a neighbour.

use super::formats::F32;
use super::kernel::{Context, Table, kernel, rows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
    /// With these random bits below the last place.
    Stochastic(u32),
}

impl Rounding {
    /// From the lowest two bits, as MODE holds them.
    pub fn of(bits: u32) -> Self {
        [Self::Nearest, Self::Up, Self::Down, Self::TowardZero][bits as usize % 4]
    }

    /// The immediate tells which field of MODE counts.
    fn chosen(context: Context) -> Self {
        Self::of(context.mode >> context.immediate)
    }

    /// Whether a magnitude that lies `fraction` of a last place above a value leaves that value.
    pub fn goes_away(self, fraction: f64, is_odd: bool, is_negative: bool) -> bool {
        match self {
            Self::Nearest => fraction > 0.5 || (fraction == 0.5 && is_odd),
            Self::Up => fraction > 0.0 && !is_negative,
            Self::Down => fraction > 0.0 && is_negative,
            Self::TowardZero => false,
            Self::Stochastic(bits) => fraction + f64::from(bits) / 2f64.powi(32) >= 1.0,
        }
    }

    /// `dropped` is the exact result minus `nearest`.
    fn double(self, nearest: f64, dropped: f64) -> f64 {
        match self {
            Self::Up if dropped > 0.0 => nearest.next_up(),
            Self::Down if dropped < 0.0 => nearest.next_down(),
            Self::TowardZero if nearest > 0.0 => Self::Down.double(nearest, dropped),
            Self::TowardZero if nearest < 0.0 => Self::Up.double(nearest, dropped),
            _ => nearest,
        }
    }

    fn single(self, value: f64) -> f32 {
        F32.decode(F32.encode(value, self, false))
    }

    fn fused(self, a: f64, b: f64, c: f64) -> f64 {
        let nearest = a.mul_add(b, c);
        match self {
            _ if !(a.is_finite() && b.is_finite() && c.is_finite()) => nearest,
            _ if nearest.is_infinite() => self.double(nearest, -nearest),
            // Terms that cancel give -0 in this mode alone.
            Self::Down if nearest == 0.0 && a * b == -c => -(-a).mul_add(b, -c),
            _ => self.double(nearest, dropped_by_fma(a, b, c)),
        }
    }

    fn fused_single(self, a: f32, b: f32, c: f32) -> f32 {
        match self {
            Self::Nearest => a.mul_add(b, c),
            _ => self.single(self.fused(a.into(), b.into(), c.into())),
        }
    }
}

/// A sum, and what its rounding dropped.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The exact `a * b + c` minus its nearest double, by Boldo and Muller's method.
pub fn dropped_by_fma(a: f64, b: f64, c: f64) -> f64 {
    let product = a * b;
    let (low, lower) = two_sum(c, a.mul_add(b, -product));
    let (high, middle) = two_sum(product, low);
    (high - a.mul_add(b, c)) + middle + lower
}

/// The addend that changes no product, not even a zero.
fn neutral(product: f64) -> f64 {
    0f64.copysign(product)
}

#[rustfmt::skip]
pub const ROWS: Table = rows! {
    "add+directed f16 f32" => rare |a: f32, b: f32, x: Context| -> f32 { Rounding::chosen(x).fused_single(a, 1.0, b) }
    "sub+directed f16 f32" => rare |a: f32, b: f32, x: Context| -> f32 { Rounding::chosen(x).fused_single(a, 1.0, -b) }
    "subrev+directed f16 f32" => rare |a: f32, b: f32, x: Context| -> f32 { Rounding::chosen(x).fused_single(-a, 1.0, b) }
    "mul+directed f16 f32" => rare |a: f32, b: f32, x: Context| -> f32 { Rounding::chosen(x).single(f64::from(a) * f64::from(b)) }
    "fma+directed f32" => rare |a: f32, b: f32, c: f32, x: Context| -> f32 { Rounding::chosen(x).fused_single(a, b, c) }
    "add+directed f64" => rare |a: f64, b: f64, x: Context| -> f64 { Rounding::chosen(x).fused(a, 1.0, b) }
    "mul+directed f64" => rare |a: f64, b: f64, x: Context| -> f64 { Rounding::chosen(x).fused(a, b, neutral(a * b)) }
    "fma+directed f64" => rare |a: f64, b: f64, c: f64, x: Context| -> f64 { Rounding::chosen(x).fused(a, b, c) }
    "cvt+directed f32_f64" => rare |a: f64, x: Context| -> f32 { Rounding::chosen(x).single(a) }
    "cvt+directed f32_i32" => rare |a: i32, x: Context| -> f32 { Rounding::chosen(x).single(a.into()) }
    "cvt+directed f32_u32" => rare |a: u32, x: Context| -> f32 { Rounding::chosen(x).single(a.into()) }
};
