//! The micros round an instruction's own function: they fetch, widen, modify and place values.

use super::formats::{BF16, F16, brain_bits, half_bits, half_value};
use super::kernel::{Context, Kernel, kernel};
use super::rounding::Rounding;
use super::{Micro, Uniform};
use crate::emulator::registers::{CHUNK, Registers, RowId, ScalarId, mode, row};
use crate::emulator::vectors::vectorized;

pub const COPY: Kernel = kernel!(|a: u32| -> u32 { a });
pub const COPY_WIDE: Kernel = kernel!(|a: u64| -> u64 { a });
/// The second input in the lanes that the third holds, and otherwise the first.
pub const SELECT: Kernel = kernel!(|a: u32, b: u32, mask: u32| -> u32 { a & !mask | b & mask });

/// The immediate of the kernels that take or place a field.
pub fn field(shift: u32, width: u32) -> u64 {
    u64::from(32 - width) << 32 | u64::from(shift)
}

#[inline(always)]
fn shift_and_rest(context: Context) -> (u32, u32) {
    (
        context.immediate as u32 & 31,
        (context.immediate >> 32) as u32 & 31,
    )
}

pub const EXTRACT: Kernel = kernel!(|a: u32, context: Context| -> u32 {
    let (shift, rest) = shift_and_rest(context);
    a >> shift << rest >> rest
});
pub const EXTRACT_SIGNED: Kernel = kernel!(|a: i32, context: Context| -> i32 {
    let (shift, rest) = shift_and_rest(context);
    a >> shift << rest >> rest
});
/// The second input, with the first in the field.
pub const INSERT: Kernel = kernel!(|a: u32, old: u32, context: Context| -> u32 {
    let (shift, rest) = shift_and_rest(context);
    let mask = u32::MAX >> rest << shift;
    old & !mask | a << shift & mask
});

/// The immediate of the kernels that clear and flip bits of a value's highest dword.
pub fn signs(cleared: u32, flipped: u32) -> u64 {
    u64::from(cleared) << 32 | u64::from(flipped)
}

pub const SIGNS: Kernel = kernel!(|a: u32, context: Context| -> u32 {
    a & !(context.immediate >> 32) as u32 ^ context.immediate as u32
});
pub const SIGNS_WIDE: Kernel = kernel!(|a: u64, context: Context| -> u64 {
    a & !(context.immediate >> 32 << 32) ^ context.immediate << 32
});

/// The immediate of these two is the shift.
pub const WIDEN_HALF: Kernel = kernel!(|a: u32, context: Context| -> u32 {
    half_value(a >> (context.immediate & 16)).to_bits()
});
pub const WIDEN_BRAIN: Kernel =
    kernel!(|a: u32, context: Context| -> u32 { a >> (context.immediate & 16) << 16 });
pub const NARROW_HALF: Kernel = kernel!(|a: f32| -> u32 { half_bits(a) });
pub const NARROW_BRAIN: Kernel = kernel!(|a: f32| -> u32 { brain_bits(a) });
/// Rounds and saturates as MODE says. The immediate is 1 for a brain float.
pub const NARROW_BY_MODE: Kernel = kernel!(rare |a: f32, context: Context| -> u32 {
    let format = if context.immediate == 1 { BF16 } else { F16 };
    let saturates = context.mode >> mode::SATURATES_SMALL_FLOATS & 1 != 0 && a.is_finite();
    format.encode(a.into(), Rounding::of(context.mode >> mode::ROUNDING_OTHERS), saturates)
});

/// The immediate of the kernels that flush denormals unless a bit of MODE keeps them.
pub fn flushing(mode_bit: u32, least_normal: f32) -> u64 {
    u64::from(mode_bit) << 32 | u64::from(least_normal.to_bits())
}

#[inline(always)]
fn keeps(context: Context) -> bool {
    context.mode >> (context.immediate >> 32 & 31) & 1 != 0
}

pub const FLUSH: Kernel = kernel!(|a: u32, context: Context| -> u32 {
    let least = if keeps(context) {
        0
    } else {
        context.immediate as u32
    };
    if a << 1 >> 1 < least {
        a >> 31 << 31
    } else {
        a
    }
});
pub const FLUSH_WIDE: Kernel = kernel!(rare |a: f64, context: Context| -> f64 {
    if a.is_subnormal() && !keeps(context) { 0f64.copysign(a) } else { a }
});

vectorized! {
    fn broadcast_word(registers: &mut Registers, micro: &Micro) {
        let value = (micro.uniform(registers, 0) >> (micro.immediates[1] & 32)) as u32;
        registers.row_mut(micro.to).0 = [value; 64];
    }
}

/// Fills all lanes of a row with dword 0 or 1 of a value.
pub fn broadcast(to: RowId, from: Uniform, dword: u16) -> Micro {
    with_uniform(broadcast_word, to, from, 32 * u64::from(dword))
}

vectorized! {
    fn expand(registers: &mut Registers, micro: &Micro) {
        let lanes = micro.uniform(registers, 0) & registers.all_lanes();
        registers.row_mut(micro.to).set_to_mask(lanes);
    }
}

/// Makes a row of a lane mask.
pub fn expand_mask(to: RowId, from: Uniform) -> Micro {
    with_uniform(expand, to, from, 0)
}

fn with_uniform(run: fn(&mut Registers, &Micro), to: RowId, from: Uniform, shift: u64) -> Micro {
    Micro {
        immediates: [from.constant, shift],
        ..Micro::new(run, to, [from.register.into(), 0, 0], row::ALL_LANES)
    }
}

vectorized! {
    fn collect(registers: &mut Registers, micro: &Micro) {
        let (row, mask) = (registers.row(micro.from[0]), registers.row(micro.mask));
        let mut lanes = 0;
        for chunk in 0..registers.chunks {
            let (row, mask) = (row.chunk(chunk), mask.chunk(chunk));
            let mut bits = 0;
            for lane in 0..CHUNK {
                bits |= row[lane] & mask[lane] & 1 << lane;
            }
            lanes |= u64::from(bits) << (CHUNK * (chunk % 4));
        }
        registers.set_mask(micro.to as ScalarId, lanes);
    }
}

/// Makes a lane mask of a row. The lanes that `mask` lacks give 0.
pub fn collect_mask(to: ScalarId, from: RowId, mask: RowId) -> Micro {
    Micro::new(collect, to.into(), [from, 0, 0], mask)
}
