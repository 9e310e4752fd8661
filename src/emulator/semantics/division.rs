//! The instructions round a division's Newton steps, which keep those steps in range.
//!
//! The manuals' pseudocode for them does not give a correct quotient. The conditions here are those
//! that AMD's rocjitsu states to have checked on gfx1100 and gfx1201.

use super::formats::power_of_two;
use super::integer::mask;
use super::kernel::{Table, kernel, rows};
use super::rounding::dropped_by_fma;

macro_rules! of_any_width {
    ($module:ident, $float:ty, scale: $scale:literal, far: $far:literal, tiny: $tiny:literal) => {
        mod $module {
            const FRACTION: u32 = <$float>::MANTISSA_DIGITS - 1;
            const BIAS: i32 = <$float>::MAX_EXP - 1;

            #[inline(always)]
            pub fn exponent(value: $float) -> i32 {
                (value.abs().to_bits() >> FRACTION) as i32
            }

            /// Whether only one of the two is scaled, so that the quotient must be scaled back.
            #[inline(always)]
            pub fn is_lopsided(denominator: $float, numerator: $float) -> bool {
                let distance = exponent(numerator) - exponent(denominator);
                distance >= $far || distance <= -$far
            }

            /// `value` is one of the other two.
            #[inline(always)]
            pub fn scale(value: $float, denominator: $float, numerator: $float) -> $float {
                const UP: $float = (1u128 << ($scale - 1)) as $float * 2.0;
                let (below, above) = (exponent(denominator), exponent(numerator));
                let is_denominator = value.to_bits() == denominator.to_bits();
                let only_if = |holds: bool, factor: $float| if holds { factor } else { 1.0 };
                let factor = if denominator == 0.0 || numerator == 0.0 {
                    <$float>::NAN
                } else if above - below >= $far {
                    only_if(is_denominator, UP)
                } else if below >= 2 * BIAS - 1 {
                    only_if(is_denominator || below - above < $far, 1.0 / UP)
                } else if below - above >= $far {
                    only_if(!is_denominator, UP)
                } else {
                    only_if(below == 0 || above <= $tiny, UP)
                };
                value * factor
            }

            #[inline(always)]
            pub fn fix_up(quotient: $float, denominator: $float, numerator: $float) -> $float {
                let is_regular = |value: $float| value != 0.0 && value.is_finite();
                let vanishes = exponent(denominator) - exponent(numerator) > BIAS + FRACTION as i32;
                let plain = numerator / denominator;
                if !is_regular(denominator) || !is_regular(numerator) || vanishes {
                    plain
                } else if quotient.is_nan() {
                    <$float>::INFINITY.copysign(plain)
                } else {
                    quotient.copysign(plain)
                }
            }
        }
    };
}

of_any_width!(single, f32, scale: 64, far: 96, tiny: 24);
of_any_width!(double, f64, scale: 128, far: 768, tiny: 53);

#[rustfmt::skip]
pub const ROWS: Table = rows! {
    "div_scale f32" => |a: f32, b: f32, c: f32| -> f32 { single::scale(a, b, c) }
    "div_scale f64" => |a: f64, b: f64, c: f64| -> f64 { double::scale(a, b, c) }
    "div_scale+carry f32" => |_: f32, b: f32, c: f32| -> u32 { mask(single::is_lopsided(b, c)) }
    "div_scale+carry f64" => |_: f64, b: f64, c: f64| -> u32 { mask(double::is_lopsided(b, c)) }
    "div_fixup|div_fixup_legacy f16 f32" => |a: f32, b: f32, c: f32| -> f32 { single::fix_up(a, b, c) }
    "div_fixup f64" => |a: f64, b: f64, c: f64| -> f64 { double::fix_up(a, b, c) }
    // For the lanes of VCC. The others get a plain `fma`.
    "div_fmas f32" => rare |a: f32, b: f32, c: f32| -> f32 { scale_back_single(a, b, c) }
    "div_fmas f64" => rare |a: f64, b: f64, c: f64| -> f64 { scale_back_double(a, b, c) }
};

fn scale_back_single(a: f32, b: f32, c: f32) -> f32 {
    let power = if single::exponent(c) > 127 { 64 } else { -64 };
    let (a, b, c) = (a.into(), b.into(), c.into());
    let sum = f64::mul_add(a, b, c);
    let beside = towards(sum, dropped_by_fma(a, b, c));
    let odd = if sum.to_bits() % 2 == 0 { beside } else { sum };
    (odd * power_of_two(power)) as f32
}

fn scale_back_double(a: f64, b: f64, c: f64) -> f64 {
    let factor = power_of_two(if double::exponent(c) > 1023 {
        128
    } else {
        -128
    });
    let sum = a.mul_add(b, c);
    // A denormal result rounds a second time. At a tie, what the first rounding dropped decides.
    let is_tie = (sum - sum * factor / factor).abs() == power_of_two(128 - 1075);
    factor
        * if is_tie {
            towards(sum, dropped_by_fma(a, b, c))
        } else {
            sum
        }
}

fn towards(value: f64, direction: f64) -> f64 {
    if direction > 0.0 {
        value.next_up()
    } else if direction < 0.0 {
        value.next_down()
    } else {
        value
    }
}
