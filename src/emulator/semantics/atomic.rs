//! What atomic instructions store, in LDS and in memory alike.

use super::float::{double, single};
use super::formats::{brain_bits, half_bits, half_value};
use super::integer::halves;

/// Takes the old value, and the first and second data operand. Bits beyond their width are zero.
pub type Update = fn(u64, u64, u64) -> u64;

/// `ty` is a type as mnemonics spell it.
pub fn update(name: &str, ty: &str) -> Option<Update> {
    Some(match (name, ty) {
        ("add", "f32") => |old, a, _| singles(old, a, |x, y| x + y),
        ("min", "f32") => |old, a, _| singles(old, a, single::min),
        ("max", "f32") => |old, a, _| singles(old, a, single::max),
        ("add", "f64") => |old, a, _| doubles(old, a, |x, y| x + y),
        ("min", "f64") => |old, a, _| doubles(old, a, double::min),
        ("max", "f64") => |old, a, _| doubles(old, a, double::max),
        ("pk_add", "f16") => {
            |old, a, _| pairs(old, a, |x, y| half_bits(half_value(x) + half_value(y)))
        }
        ("pk_add", "bf16") => |old, a, _| {
            pairs(old, a, |x, y| {
                brain_bits(f32::from_bits(x << 16) + f32::from_bits(y << 16))
            })
        },
        ("cmpswap" | "cmpstore", "f32") => |old, new, expected| {
            if as_single(old) == as_single(expected) {
                new
            } else {
                old
            }
        },
        ("cmpst", "f32") => |old, expected, new| {
            if as_single(old) == as_single(expected) {
                new
            } else {
                old
            }
        },
        ("cmpswap" | "cmpstore", "f64") => |old, new, expected| {
            if f64::from_bits(old) == f64::from_bits(expected) {
                new
            } else {
                old
            }
        },
        ("cmpst", "f64") => |old, expected, new| {
            if f64::from_bits(old) == f64::from_bits(expected) {
                new
            } else {
                old
            }
        },
        _ if ty.contains('f') => return None,
        ("min", "i32") => |old, a, _| (old as i32).min(a as i32) as u64,
        ("max", "i32") => |old, a, _| (old as i32).max(a as i32) as u64,
        ("min", "i64") => |old, a, _| (old as i64).min(a as i64) as u64,
        ("max", "i64") => |old, a, _| (old as i64).max(a as i64) as u64,
        ("min", _) => |old, a, _| old.min(a),
        ("max", _) => |old, a, _| old.max(a),
        ("add", _) => |old, a, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _| old.wrapping_sub(a),
        ("rsub", _) => |old, a, _| a.wrapping_sub(old),
        ("csub" | "sub_clamp", _) => |old, a, _| old.saturating_sub(a),
        ("cond_sub", _) => |old, a, _| old.checked_sub(a).unwrap_or(old),
        ("wrap", _) => |old, a, b| old.checked_sub(a).unwrap_or(old + b),
        ("inc", _) => |old, a, _| if old >= a { 0 } else { old + 1 },
        ("dec", _) => |old, a, _| if old == 0 || old > a { a } else { old - 1 },
        ("and", _) => |old, a, _| old & a,
        ("or", _) => |old, a, _| old | a,
        ("xor", _) => |old, a, _| old ^ a,
        ("mskor", _) => |old, mask, a| old & !mask | a,
        ("swap" | "wrxchg" | "storexchg", _) => |_, a, _| a,
        ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
        ("cmpst", _) => |old, expected, new| if old == expected { new } else { old },
        _ => return None,
    })
}

fn as_single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn singles(a: u64, b: u64, apply: fn(f32, f32) -> f32) -> u64 {
    apply(as_single(a), as_single(b)).to_bits().into()
}

fn doubles(a: u64, b: u64, apply: fn(f64, f64) -> f64) -> u64 {
    apply(f64::from_bits(a), f64::from_bits(b)).to_bits()
}

fn pairs(a: u64, b: u64, apply: fn(u32, u32) -> u32) -> u64 {
    let (a, b) = (a as u32, b as u32);
    halves(apply(a, b), apply(a >> 16, b >> 16)).0.into()
}
