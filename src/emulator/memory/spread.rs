//! Loads and stores the 16 lanes of a chunk at once, in the way that suits how their addresses lie.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

use crate::emulator::registers::{CHUNK, Chunk, Row};
#[cfg(target_arch = "x86_64")]
use crate::emulator::vectors::{AVX2, AVX512};

/// The offsets of lanes that move `BYTES` each.
pub enum Spread<'a, const BYTES: usize> {
    Same(u32),
    /// From this offset on, which is less than 2^31.
    SideBySide(u32),
    Scattered(&'a Chunk),
}

/// Compiles the block once for each spread. `BYTES` and `LEVEL` are those of the caller.
macro_rules! by_spread {
    ($offsets:expr, |$spread:ident| $block:block) => {{
        use $crate::emulator::memory::spread::steps_by;
        let offsets = $offsets;
        if steps_by::<LEVEL>(offsets, 0) {
            let $spread = Spread::<BYTES>::Same(offsets[0]);
            $block
        } else if steps_by::<LEVEL>(offsets, BYTES as u32) && offsets[0] < 1 << 31 {
            let $spread = Spread::<BYTES>::SideBySide(offsets[0]);
            $block
        } else {
            let $spread = Spread::<BYTES>::Scattered(std::hint::black_box(offsets));
            $block
        }
    }};
}
pub(super) use by_spread;

/// Whether each lane holds `step` more than that before it. Compilers make slow code of this loop.
/// `LEVEL` comes from `vectorized!`.
#[inline(always)]
pub fn steps_by<const LEVEL: u8>(offsets: &Chunk, step: u32) -> bool {
    let (mut ramp, mut lane) = ([0; CHUNK], 0);
    while lane < CHUNK {
        ramp[lane] = lane as u32 * step;
        lane += 1;
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the level has these instructions, and each cast is between integers of one size.
    unsafe {
        use std::mem::transmute;
        if LEVEL == AVX512 {
            let [own, ramp] = transmute::<[Chunk; 2], [x86::__m512i; 2]>([*offsets, ramp]);
            let expected = x86::_mm512_add_epi32(x86::_mm512_set1_epi32(offsets[0] as i32), ramp);
            return x86::_mm512_cmpneq_epi32_mask(own, expected) == 0;
        }
        if LEVEL == AVX2 {
            let [a, b, c, d] = transmute::<[Chunk; 2], [x86::__m256i; 4]>([*offsets, ramp]);
            let first = x86::_mm256_set1_epi32(offsets[0] as i32);
            let low = x86::_mm256_xor_si256(x86::_mm256_sub_epi32(a, c), first);
            let high = x86::_mm256_xor_si256(x86::_mm256_sub_epi32(b, d), first);
            let astray = x86::_mm256_or_si256(low, high);
            return x86::_mm256_testz_si256(astray, astray) != 0;
        }
    }
    let mut astray = 0;
    for lane in 0..CHUNK {
        astray |= offsets[lane].wrapping_sub(ramp[lane]) ^ offsets[0];
    }
    astray == 0
}

impl<const BYTES: usize> Spread<'_, BYTES> {
    /// The least offset and the greatest.
    #[inline(always)]
    pub fn bounds(&self) -> (u32, u32) {
        match *self {
            Self::Same(first) => (first, first),
            Self::SideBySide(first) => (first, first + ((CHUNK - 1) * BYTES) as u32),
            Self::Scattered(offsets) => {
                let (mut least, mut most) = (u32::MAX, 0);
                for &offset in offsets {
                    (least, most) = (least.min(offset), most.max(offset));
                }
                (least, most)
            }
        }
    }

    /// # Safety
    /// `BYTES` are readable at each offset from `origin`, and `rows` are no more than hold them.
    #[inline(always)]
    pub unsafe fn load(&self, origin: *const u8, rows: &mut [Row], chunk: usize) {
        macro_rules! fill {
            ($start:expr, |$lane:ident| $offset:expr) => {
                for (index, row) in rows.iter_mut().enumerate() {
                    let (start, mut values) = (origin.wrapping_add($start as usize), [0; CHUNK]);
                    for ($lane, value) in values.iter_mut().enumerate() {
                        // SAFETY: by the terms above.
                        *value = unsafe { dword::<BYTES>(start.wrapping_add($offset), index) };
                    }
                    *row.chunk_mut(chunk) = values;
                }
            };
        }
        match *self {
            Self::Same(first) => fill!(first, |_lane| 0),
            Self::SideBySide(first) => fill!(first, |lane| lane * BYTES),
            Self::Scattered(offsets) => fill!(0, |lane| offsets[lane] as usize),
        }
    }

    /// Of several lanes with one address, the highest wins.
    ///
    /// # Safety
    /// As for [`Self::load`], and the bytes are writable.
    #[inline(always)]
    pub unsafe fn store(&self, origin: *mut u8, rows: &[Row], chunk: usize) {
        // SAFETY: by the terms above.
        let set = |offset: usize, index: usize, value: u32| unsafe {
            set_dword::<BYTES>(origin.wrapping_add(offset), index, value)
        };
        match *self {
            Self::Same(first) => {
                for (index, row) in rows.iter().enumerate() {
                    set(first as usize, index, row.chunk(chunk)[CHUNK - 1]);
                }
            }
            Self::SideBySide(first) => {
                for (index, row) in rows.iter().enumerate() {
                    for (lane, value) in { *row.chunk(chunk) }.into_iter().enumerate() {
                        set(first as usize + lane * BYTES, index, value);
                    }
                }
            }
            Self::Scattered(offsets) => {
                for (lane, &offset) in offsets.iter().enumerate() {
                    for (index, row) in rows.iter().enumerate() {
                        set(offset as usize, index, row.chunk(chunk)[lane]);
                    }
                }
            }
        }
    }
}

/// Dword `index` of a lane's data.
///
/// # Safety
/// `BYTES` from `host` on are readable, and `index` lies within them.
#[inline(always)]
unsafe fn dword<const BYTES: usize>(host: *const u8, index: usize) -> u32 {
    // SAFETY: by the terms above.
    unsafe {
        match BYTES {
            1 => host.read().into(),
            2 => host.cast::<u16>().read_unaligned().into(),
            _ => host.cast::<u32>().add(index).read_unaligned(),
        }
    }
}

/// # Safety
/// As for [`dword`], and the bytes are writable.
#[inline(always)]
unsafe fn set_dword<const BYTES: usize>(host: *mut u8, index: usize, value: u32) {
    // SAFETY: by the terms above.
    unsafe {
        match BYTES {
            1 => host.write(value as u8),
            2 => host.cast::<u16>().write_unaligned(value as u16),
            _ => host.cast::<u32>().add(index).write_unaligned(value),
        }
    }
}
