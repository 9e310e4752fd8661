//! Floats of 32 bits and fewer.

use super::rounding::Rounding;
use crate::emulator::registers::ones;
use crate::isa::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub width: u32,
    mantissa: u32,
    bias: i32,
    specials: Specials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// All ones are NaN.
    NoInfinity,
    /// What would be -0 is NaN.
    UnsignedZero,
    None,
}

const fn format(width: u32, mantissa: u32, bias: i32, specials: Specials) -> Format {
    Format {
        width,
        mantissa,
        bias,
        specials,
    }
}

pub const F32: Format = format(32, 23, 127, Specials::Ieee);
pub const F16: Format = format(16, 10, 15, Specials::Ieee);
pub const BF16: Format = format(16, 7, 127, Specials::Ieee);

impl Format {
    /// By its word in a mnemonic. MI300 has 8-bit formats of its own.
    pub fn named(word: &str, family: Family) -> Option<Self> {
        Some(match (word, family) {
            ("f32", _) => F32,
            ("f16", _) => F16,
            ("bf16", _) => BF16,
            ("fp8", Family::Cdna3) => format(8, 3, 8, Specials::UnsignedZero),
            ("bf8", Family::Cdna3) => format(8, 2, 16, Specials::UnsignedZero),
            ("fp8", _) => format(8, 3, 7, Specials::NoInfinity),
            ("bf8", _) => format(8, 2, 15, Specials::Ieee),
            ("fp6", _) => format(6, 3, 1, Specials::None),
            ("bf6", _) => format(6, 2, 3, Specials::None),
            ("fp4", _) => format(4, 1, 1, Specials::None),
            _ => return None,
        })
    }

    fn sign(self) -> u32 {
        1 << (self.width - 1)
    }

    /// The code of the largest finite value.
    fn largest(self) -> u32 {
        self.sign()
            - match self.specials {
                Specials::Ieee => (1 << self.mantissa) + 1,
                Specials::NoInfinity => 2,
                Specials::UnsignedZero | Specials::None => 1,
            }
    }

    fn nan(self) -> u32 {
        match self.specials {
            Specials::Ieee => self.largest() + 1 + (1 << self.mantissa >> 1),
            Specials::UnsignedZero => self.sign(),
            Specials::NoInfinity | Specials::None => self.sign() - 1,
        }
    }

    pub fn decode(self, bits: u32) -> f32 {
        let (code, is_negative) = (bits & (self.sign() - 1), bits & self.sign() != 0);
        let (exponent, fraction) = (code >> self.mantissa, code & ones(self.mantissa) as u32);
        let magnitude = match self.specials {
            Specials::UnsignedZero if is_negative && code == 0 => f64::NAN,
            Specials::Ieee if code == self.largest() + 1 => f64::INFINITY,
            _ if code > self.largest() => f64::NAN,
            _ => {
                let whole = fraction | u32::from(exponent > 0) << self.mantissa;
                f64::from(whole)
                    * power_of_two(exponent.max(1) as i32 - self.bias - self.mantissa as i32)
            }
        };
        (if is_negative { -magnitude } else { magnitude }) as f32
    }

    pub fn nearest(self, value: f64) -> u32 {
        self.encode(value, Rounding::Nearest, false)
    }

    pub fn encode(self, value: f64, rounding: Rounding, saturates: bool) -> u32 {
        if value.is_nan() {
            return self.nan();
        }
        let is_negative = value.is_sign_negative();
        let magnitude = value.abs().min(1e100);
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(1 - self.bias);
        let units = magnitude * power_of_two(self.mantissa as i32 - exponent);
        let whole = units as u64;
        let away = rounding.goes_away(units - whole as f64, whole % 2 == 1, is_negative);
        let code = (((exponent + self.bias - 1) as u64) << self.mantissa) + whole + u64::from(away);
        let stays_finite =
            value.is_finite() && !rounding.goes_away(0.99999999999, true, is_negative);
        let code = match self.specials {
            _ if code <= self.largest().into() => code as u32,
            _ if saturates || stays_finite => self.largest(),
            Specials::Ieee => self.largest() + 1,
            _ => self.nan(),
        };
        let has_sign = is_negative && (code != 0 || self.specials != Specials::UnsignedZero);
        code | if has_sign { self.sign() } else { 0 }
    }
}

/// The exponent is that of a normal double.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// An 8-bit exponent, as block formats scale by.
pub fn block_scale(byte: u32) -> f32 {
    if byte == 255 {
        f32::NAN
    } else {
        power_of_two(byte as i32 - 127) as f32
    }
}

/// What [`F16`] decodes from the low half, in a form that compilers vectorize.
#[inline(always)]
pub fn half_value(bits: u32) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    let shifted = (bits & 0x7fff) << 13;
    let magnitude = if shifted >= 31 << 23 {
        shifted + 2 * REBIAS
    } else if shifted >= 1 << 23 {
        shifted + REBIAS
    } else {
        ((shifted >> 13) as i32 as f32 / (1 << 24) as f32).to_bits()
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// What [`F16`] encodes to nearest, likewise.
#[inline(always)]
pub fn half_bits(value: f32) -> u32 {
    let magnitude = value.abs();
    let code = if magnitude < 1.0 / (1 << 14) as f32 {
        // The last place of 0.5 is that of a denormal half, so the addition rounds.
        (magnitude + 0.5).to_bits() & 0x7ff
    } else {
        let rounded = without_low_bits(magnitude.to_bits(), 13).wrapping_sub((127 - 15) << 10);
        if rounded < 0x7c00 { rounded } else { 0x7c00 }
    };
    if value.is_nan() {
        0x7e00
    } else {
        code | value.to_bits() >> 16 & 0x8000
    }
}

#[inline(always)]
pub fn brain_bits(value: f32) -> u32 {
    if value.is_nan() {
        0x7fc0
    } else {
        without_low_bits(value.to_bits(), 16)
    }
}

/// Rounds to nearest even.
#[inline(always)]
fn without_low_bits(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_conversions_equal_the_general_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in 0..1 << 16 {
            let (fast, general) = (half_value(bits), F16.decode(bits));
            assert!(fast.to_bits() == general.to_bits() || (fast.is_nan() && general.is_nan()));
            for noise in [0, 0x1000, 0x8000, random.u32(..1 << 16)] {
                let value = f32::from_bits(bits << 16 | noise);
                let nearest =
                    |format: Format| format.encode(value.into(), Rounding::Nearest, false);
                assert_eq!(
                    [half_bits(value), brain_bits(value)],
                    [F16, BF16].map(nearest),
                    "{value}"
                );
            }
        }
    }

    /// The limits are those of the OCP specifications, and of AMD's FNUZ types.
    #[test]
    fn small_formats_have_their_published_ranges() {
        for (word, family, least, largest) in [
            ("fp8", Family::Cdna4, 2f32.powi(-9), 448.0),
            ("bf8", Family::Cdna4, 2f32.powi(-16), 57344.0),
            ("fp8", Family::Cdna3, 2f32.powi(-10), 240.0),
            ("bf8", Family::Cdna3, 2f32.powi(-17), 57344.0),
            ("fp6", Family::Cdna4, 0.125, 7.5),
            ("bf6", Family::Cdna4, 0.0625, 28.0),
            ("fp4", Family::Cdna4, 0.5, 6.0),
        ] {
            let format = Format::named(word, family).unwrap();
            let saturated = format.encode(1e9, Rounding::Nearest, true);
            assert_eq!(
                [1, saturated].map(|code| format.decode(code)),
                [least, largest]
            );
            for code in (0..1 << format.width).filter(|&code| !format.decode(code).is_nan()) {
                assert_eq!(
                    format.encode(format.decode(code).into(), Rounding::Nearest, false),
                    code
                );
            }
        }
    }
}
