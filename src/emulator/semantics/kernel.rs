//! Makes a function over whole rows from one that computes a single lane.

use super::Micro;
use crate::emulator::registers::{CHUNK, Chunk, Registers, Row, scalar};

/// How a lane's function takes or gives a value. Narrower operands are widened to these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    /// The whole register, whatever the mnemonic's types are.
    Bits,
    /// No operand.
    Context,
}

impl Compute {
    pub fn rows(self) -> u16 {
        1 + u16::from(matches!(self, Self::U64 | Self::I64 | Self::F64))
    }
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub run: fn(&mut Registers, &Micro),
    pub inputs: &'static [Compute],
    pub output: Compute,
}

impl Kernel {
    pub fn operands(&self) -> &'static [Compute] {
        self.inputs
            .strip_suffix(&[Compute::Context])
            .unwrap_or(self.inputs)
    }
}

#[derive(Clone, Copy)]
pub struct Bits(pub u32);

/// The last input of a function that needs the micro's immediate or the wave's MODE.
#[derive(Clone, Copy)]
pub struct Context {
    pub immediate: u64,
    pub mode: u32,
}

pub trait Lane: Copy {
    const COMPUTE: Compute;
    const IS_WIDE: bool = matches!(Self::COMPUTE, Compute::U64 | Compute::I64 | Compute::F64);

    fn join(low: u32, high: u32, context: Context) -> Self;
    fn bits(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty, $compute:ident, |$bits:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Lane for $ty {
            const COMPUTE: Compute = Compute::$compute;

            #[inline(always)]
            fn join(low: u32, high: u32, _: Context) -> Self {
                let $bits = low as u64 | (high as u64) << 32;
                $from
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                let $value = self;
                $into
            }
        }
    )*};
}

// Hosts and their vector levels pass on different NaNs, so every NaN result is the same one.
lanes! {
    u32, U32, |bits| bits as u32, |value| value as u64;
    i32, I32, |bits| bits as i32, |value| value as u32 as u64;
    u64, U64, |bits| bits, |value| value;
    i64, I64, |bits| bits as i64, |value| value as u64;
    Bits, Bits, |bits| Bits(bits as u32), |value| value.0 as u64;
    f32, F32, |bits| f32::from_bits(bits as u32),
        |value| (if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }) as u64;
    f64, F64, |bits| f64::from_bits(bits),
        |value| if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() };
}

impl Lane for Context {
    const COMPUTE: Compute = Compute::Context;

    #[inline(always)]
    fn join(_: u32, _: u32, context: Context) -> Self {
        context
    }

    fn bits(self) -> u64 {
        self.immediate
    }
}

/// The low and high chunk of each input.
type Chunks<'a> = [[&'a Chunk; 2]; 4];

pub trait Inputs {
    fn chunks<'a>(rows: &'a [Row], micro: &Micro, chunk: usize) -> Chunks<'a>;
    fn lane(chunks: &Chunks, lane: usize, context: Context) -> Self;
}

macro_rules! inputs {
    ($(($($input:ident $index:literal),*))*) => {$(
        impl<$($input: Lane),*> Inputs for ($($input,)*) {
            #[inline(always)]
            fn chunks<'a>(rows: &'a [Row], micro: &Micro, chunk: usize) -> Chunks<'a> {
                let mut chunks = [[&[0; CHUNK]; 2]; 4];
                $(if !matches!($input::COMPUTE, Compute::Context) {
                    let first = micro.from[$index % 3] as usize;
                    chunks[$index][0] = rows[first].chunk(chunk);
                    if $input::IS_WIDE {
                        chunks[$index][1] = rows[first + 1].chunk(chunk);
                    }
                })*
                chunks
            }

            #[inline(always)]
            fn lane(chunks: &Chunks, lane: usize, context: Context) -> Self {
                ($($input::join(chunks[$index][0][lane], chunks[$index][1][lane], context),)*)
            }
        }
    )*};
}

inputs!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// With `SKIPS`, only the lanes that are written are computed, one by one.
#[inline(always)]
pub fn map<I: Inputs, O: Lane, const SKIPS: bool>(
    registers: &mut Registers,
    micro: &Micro,
    function: impl Fn(I) -> O,
) {
    let context = Context {
        immediate: micro.immediates[0],
        mode: registers.word(scalar::MODE),
    };
    let (rows, to) = (&mut registers.rows[..], micro.to as usize);
    // Ranges would make builds without optimization several times slower.
    let mut chunk = 0;
    while chunk < registers.chunks {
        let (inputs, mask) = (
            I::chunks(rows, micro, chunk),
            *rows[micro.mask as usize].chunk(chunk),
        );
        let mut low = *rows[to].chunk(chunk);
        let mut high = *rows[to + O::IS_WIDE as usize].chunk(chunk);
        let mut lane = 0;
        while lane < CHUNK {
            if !SKIPS || mask[lane] != 0 {
                let bits = function(I::lane(&inputs, lane, context)).bits();
                low[lane] = low[lane] & !mask[lane] | bits as u32 & mask[lane];
                high[lane] = high[lane] & !mask[lane] | (bits >> 32) as u32 & mask[lane];
            }
            lane += 1;
        }
        *rows[to].chunk_mut(chunk) = low;
        if O::IS_WIDE {
            *rows[to + 1].chunk_mut(chunk) = high;
        }
        chunk += 1;
    }
}

/// A [`Kernel`] from a lane's function. One that is `rare`, or that calls into the math library,
/// is compiled once and not vectorized.
macro_rules! kernel {
    (rare |$($name:tt: $ty:ty),*| -> $result:ty $body:block) => {{
        #[inline(never)]
        fn lane(($($name,)*): ($($ty,)*)) -> $result $body
        kernel!(@ |registers, micro| $crate::emulator::semantics::kernel::map::<_, _, true>(registers, micro, lane), $result, $($ty),*)
    }};
    (|$($name:tt: $ty:ty),*| -> $result:ty $body:block) => {{
        #[inline(always)]
        fn lane(($($name,)*): ($($ty,)*)) -> $result $body
        $crate::emulator::vectors::vectorized! {
            fn run(registers: &mut $crate::emulator::registers::Registers, micro: &$crate::emulator::semantics::Micro) {
                #[allow(clippy::redundant_closure, reason = "only a closure can be inlined always")]
                $crate::emulator::semantics::kernel::map::<_, _, false>(registers, micro, #[inline(always)] |inputs| lane(inputs));
            }
        }
        kernel!(@ run, $result, $($ty),*)
    }};
    (@ $run:expr, $result:ty, $($ty:ty),*) => {
        $crate::emulator::semantics::kernel::Kernel {
            run: $run,
            inputs: &[$(<$ty as $crate::emulator::semantics::kernel::Lane>::COMPUTE),*],
            output: <$result as $crate::emulator::semantics::kernel::Lane>::COMPUTE,
        }
    };
}
pub(super) use kernel;

/// A table of named kernels.
macro_rules! rows {
    ($($name:expr => $($rare:ident)? |$($input:tt: $ty:ty),*| -> $result:ty $body:block)*) => {
        &[$(($name, kernel!($($rare)? |$($input: $ty),*| -> $result $body))),*]
    };
}
pub(super) use rows;

pub type Table = &'static [(&'static str, Kernel)];
