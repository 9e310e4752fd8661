//! Moves one lane's data with one instruction of the host, if they are aligned.
//!
//! Rust has no atomic of 16 bytes. Processors with AVX move an aligned vector in one step, and the
//! compiler does not split a volatile move.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m128i as Wide;
use std::mem::transmute;
#[cfg(not(target_arch = "x86_64"))]
use std::primitive::u128 as Wide;

pub type Data = [u32; 4];

/// # Safety
/// `BYTES` from `host` on are readable, and they are at most 16.
#[inline(always)]
pub unsafe fn read<const BYTES: usize>(host: *const u8) -> Data {
    let is_aligned = host as usize & (BYTES - 1) == 0;
    // SAFETY: by the terms above, and each cast is between integers of one size.
    unsafe {
        match BYTES {
            4 if is_aligned => [host.cast::<u32>().read_volatile(), 0, 0, 0],
            8 if is_aligned => transmute::<[u64; 2], Data>([host.cast::<u64>().read_volatile(), 0]),
            16 if is_aligned => transmute::<Wide, Data>(host.cast::<Wide>().read_volatile()),
            _ => {
                let mut data = [0; 4];
                host.copy_to_nonoverlapping(data.as_mut_ptr().cast(), BYTES);
                data
            }
        }
    }
}

/// # Safety
/// As for [`read`], and the bytes are writable.
#[inline(always)]
pub unsafe fn write<const BYTES: usize>(host: *mut u8, data: Data) {
    let is_aligned = host as usize & (BYTES - 1) == 0;
    // SAFETY: by the terms above, and each cast is between integers of one size.
    unsafe {
        match BYTES {
            4 if is_aligned => host.cast::<u32>().write_volatile(data[0]),
            8 if is_aligned => host
                .cast::<u64>()
                .write_volatile(transmute::<Data, [u64; 2]>(data)[0]),
            16 if is_aligned => host
                .cast::<Wide>()
                .write_volatile(transmute::<Data, Wide>(data)),
            _ => host.copy_from_nonoverlapping(data.as_ptr().cast(), BYTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use crate::emulator::memory::{Memory, Port, Window, Words};
    use crate::emulator::observer::Places;
    use crate::emulator::registers::Row;
    use crate::emulator::step::Space;

    impl Memory for Words {
        fn window(&self, _: u64) -> Option<Window<'_>> {
            Some(Window::new(0, u64::MAX, self))
        }
    }

    /// Shows `inspect` what one wave loads, while another stores one number after another.
    fn beside_stores(bytes: u32, stride: u32, inspect: impl Fn(&[Row])) {
        let memory = Words::zeros(256);
        let places = Places {
            space: Space::Global,
            base: 0,
            offsets: Row(std::array::from_fn(|lane| lane as u32 * stride)),
            lanes: u64::MAX,
            bytes,
        };
        thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for number in 0..20_000 {
                    Port::shared(&memory).store(&places, &[Row([number; 64]); 4]);
                }
            });
            let mut rows = [Row::ZERO; 4];
            while !writer.is_finished() {
                Port::shared(&memory).load(&places, &mut rows);
                inspect(&rows[..bytes as usize / 4]);
            }
        });
    }

    #[test]
    fn a_lane_never_sees_half_of_another_threads_store() {
        for bytes in [8, 16] {
            beside_stores(bytes, bytes, |rows| {
                assert!(rows.iter().all(|row| *row == rows[0]))
            });
        }
    }

    #[test]
    fn the_lanes_that_load_one_address_get_one_value() {
        beside_stores(4, 0, |rows| assert_eq!(rows[0].0, [rows[0].0[0]; 64]));
    }
}
