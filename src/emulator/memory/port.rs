//! Moves data between rows and memory. Every pointer comes from a [`Window`], and is held against its bounds.
//!
//! Threads share global memory as a GPU's workgroups do, with plain loads and stores. A kernel that
//! races may read stale data, but no host address depends on such data unchecked. A GPU's atomic
//! loads and stores are plain instructions too, so a lane moves 8 or 16 aligned bytes in one step,
//! and a wave reads one address once.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::Memory;
use super::spread::{Spread, by_spread, steps_by};
use super::untorn::{self, Data};
use crate::emulator::observer::Places;
use crate::emulator::registers::{CHUNK, Lanes, Registers, Row};
use crate::emulator::stretch::WholeMove;
use crate::emulator::vectors::vectorized;

/// The emulated addresses from `start` on, and the host's memory behind them.
#[derive(Clone, Copy)]
pub struct Window<'m> {
    start: u64,
    bytes: u64,
    host: *mut u8,
    memory: PhantomData<&'m [AtomicU32]>,
}

impl<'m> Window<'m> {
    pub fn new(start: u64, bytes: u64, words: &'m [AtomicU32]) -> Self {
        Self {
            start,
            bytes: bytes.min(size_of_val(words) as u64),
            host: words.as_ptr().cast::<u8>().cast_mut(),
            memory: PhantomData,
        }
    }

    /// Without the addresses before `start`.
    pub fn from(self, start: u64) -> Self {
        let skipped = start.saturating_sub(self.start).min(self.bytes);
        Self {
            start: self.start + skipped,
            bytes: self.bytes - skipped,
            host: self.host.wrapping_add(skipped as usize),
            ..self
        }
    }

    /// Without the addresses from `end` on.
    pub fn until(self, end: u64) -> Self {
        Self {
            bytes: self.bytes.min(end.saturating_sub(self.start)),
            ..self
        }
    }

    #[inline(always)]
    fn find(&self, address: u64, bytes: u64) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        if offset < self.bytes && bytes <= self.bytes - offset {
            Some(self.host.wrapping_add(offset as usize))
        } else {
            None
        }
    }
}

pub struct Port<'m> {
    recent: Window<'m>,
    /// `None` if the window is all that there is, and no other thread sees it.
    memory: Option<&'m dyn Memory>,
}

macro_rules! by_width {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $function::<1, LEVEL>($($argument),*),
            2 => $function::<2, LEVEL>($($argument),*),
            4 => $function::<4, LEVEL>($($argument),*),
            8 => $function::<8, LEVEL>($($argument),*),
            12 => $function::<12, LEVEL>($($argument),*),
            _ => $function::<16, LEVEL>($($argument),*),
        }
    };
}

vectorized! {
    fn load_lanes(port: &mut Port, places: &Places, rows: &mut [Row]) -> u64 {
        by_width!(places.bytes, load(port, places, rows))
    }
}

vectorized! {
    fn store_lanes(port: &mut Port, places: &Places, rows: &[Row]) -> u64 {
        by_width!(places.bytes, store(port, places, rows))
    }
}

impl<'m> Port<'m> {
    pub fn shared(memory: &'m dyn Memory) -> Self {
        Self {
            recent: Window::new(0, 0, &[]),
            memory: Some(memory),
        }
    }

    #[inline(always)]
    pub fn private(window: Window<'m>) -> Self {
        Self {
            recent: window,
            memory: None,
        }
    }

    /// The host's address of these bytes, if they lie in one window.
    #[inline(always)]
    fn find(&mut self, address: u64, bytes: u64) -> Option<*mut u8> {
        if let Some(host) = self.recent.find(address, bytes) {
            return Some(host);
        }
        self.recent = self.memory?.window(address)?;
        self.recent.find(address, bytes)
    }

    /// Where an offset of zero leads on the host, if the bytes of all lanes lie in one window.
    #[inline(always)]
    fn origin<const BYTES: usize>(&mut self, base: u64, spread: &Spread<BYTES>) -> Option<*mut u8> {
        let (least, most) = spread.bounds();
        let bytes = u64::from(most - least) + BYTES as u64;
        let host = self.find(base.wrapping_add(least.into()), bytes)?;
        Some(host.wrapping_sub(least as usize))
    }

    /// Whether another thread could see half of a [`Spread`]'s move, which goes dword by dword.
    #[inline(always)]
    fn could_tear(&self, bytes: usize) -> bool {
        self.memory.is_some() && matches!(bytes, 8 | 16)
    }

    /// Returns whether all of the bytes are there. It reads up to the first that is not.
    pub fn read(&mut self, address: u64, out: &mut [u8]) -> bool {
        if let Some(host) = self.find(address, out.len() as u64) {
            // SAFETY: `find` has checked this many bytes, which no reference covers but a window's.
            unsafe { host.copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
            return true;
        }
        if self.find(address, 1).is_none() {
            return false;
        }
        let (front, back) = out.split_at_mut(out.len() / 2);
        !front.is_empty()
            && self.read(address, front) & self.read(address.wrapping_add(front.len() as u64), back)
    }

    pub fn write(&mut self, address: u64, data: &[u8]) -> bool {
        if let Some(host) = self.find(address, data.len() as u64) {
            // SAFETY: as in `read`. A window's words are atomic, so they may be written.
            unsafe { host.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
            return true;
        }
        if self.find(address, 1).is_none() {
            return false;
        }
        let (front, back) = data.split_at(data.len() / 2);
        !front.is_empty()
            && self.write(address, front)
                & self.write(address.wrapping_add(front.len() as u64), back)
    }

    /// Fills the lanes of the first rows. Returns the lanes that found no memory, which get zero.
    #[inline(always)]
    pub fn load(&mut self, places: &Places, rows: &mut [Row]) -> u64 {
        load_lanes(self, places, rows)
    }

    /// Of several lanes with one address, the highest wins. Returns the lanes that found no memory.
    #[inline(always)]
    pub fn store(&mut self, places: &Places, rows: &[Row]) -> u64 {
        store_lanes(self, places, rows)
    }

    /// Replaces 4 or 8 bytes in one step, and returns the old ones. The address must be aligned.
    #[inline(always)]
    pub fn update(&mut self, address: u64, bytes: u32, new: impl Fn(u64) -> u64) -> Option<u64> {
        let host = self
            .find(address, bytes.into())
            .filter(|_| address.is_multiple_of(bytes.into()))?;
        let (narrow, wide) = (host.cast::<u32>(), host.cast::<u64>());
        // SAFETY: `find` has checked the bytes, and an atomic is made only of an aligned pointer.
        unsafe {
            match (bytes, self.memory) {
                (4, Some(_)) if narrow.is_aligned() => AtomicU32::from_ptr(narrow)
                    .fetch_update(SeqCst, SeqCst, |old| Some(new(old.into()) as u32))
                    .ok()
                    .map(u64::from),
                (8, Some(_)) if wide.is_aligned() => AtomicU64::from_ptr(wide)
                    .fetch_update(SeqCst, SeqCst, |old| Some(new(old)))
                    .ok(),
                (4, None) => {
                    let old = narrow.read_unaligned().into();
                    narrow.write_unaligned(new(old) as u32);
                    Some(old)
                }
                (8, None) => {
                    let old = wide.read_unaligned();
                    wide.write_unaligned(new(old));
                    Some(old)
                }
                _ => None,
            }
        }
    }
}

#[inline(always)]
fn load<const BYTES: usize, const LEVEL: u8>(
    port: &mut Port,
    places: &Places,
    rows: &mut [Row],
) -> u64 {
    let rows = &mut rows[..BYTES.div_ceil(4)];
    let mut rest = places.lanes;
    let first = places.address(rest.trailing_zeros() as usize);
    let is_shared = port.memory.is_some() && rest != 0;
    if is_shared && Lanes(rest).all(|lane| places.address(lane) == first) {
        let (data, is_there) = load_one::<BYTES>(port, first);
        for (row, dword) in rows.iter_mut().zip(data) {
            Lanes(rest).for_each(|lane| row.0[lane] = dword);
        }
        return if is_there { 0 } else { rest };
    }
    for chunk in 0..4 {
        let all = 0xffff << (CHUNK * chunk);
        if rest & all != all || port.could_tear(BYTES) {
            continue;
        }
        by_spread!(places.offsets.chunk(chunk), |spread| {
            if let Some(origin) = port.origin(places.base, &spread) {
                // SAFETY: `origin` has checked the bytes of all lanes.
                unsafe { spread.load(origin, rows, chunk) };
                rest &= !all;
            }
        });
    }
    let mut missed = 0;
    for lane in Lanes(rest) {
        let (data, is_there) = load_one::<BYTES>(port, places.address(lane));
        missed |= u64::from(!is_there) << lane;
        for (index, row) in rows.iter_mut().enumerate() {
            row.0[lane] = data[index];
        }
    }
    missed
}

#[inline(always)]
fn load_one<const BYTES: usize>(port: &mut Port, address: u64) -> (Data, bool) {
    if let Some(host) = port.find(address, BYTES as u64) {
        // SAFETY: `find` has checked the bytes.
        return (unsafe { untorn::read::<BYTES>(host) }, true);
    }
    let mut spare = [[0; 4]; 4];
    let is_there = port.read(address, &mut spare.as_flattened_mut()[..BYTES]);
    (spare.map(u32::from_le_bytes), is_there)
}

#[inline(always)]
fn store<const BYTES: usize, const LEVEL: u8>(
    port: &mut Port,
    places: &Places,
    rows: &[Row],
) -> u64 {
    let rows = &rows[..BYTES.div_ceil(4)];
    let mut missed = 0;
    for chunk in 0..4 {
        let all = 0xffff << (CHUNK * chunk);
        if places.lanes & all == all && !port.could_tear(BYTES) {
            by_spread!(places.offsets.chunk(chunk), |spread| {
                if let Some(origin) = port.origin(places.base, &spread) {
                    // SAFETY: `origin` has checked the bytes of all lanes.
                    unsafe { spread.store(origin, rows, chunk) };
                    continue;
                }
            });
        }
        for lane in Lanes(places.lanes & all) {
            let (address, mut data) = (places.address(lane), [0; 4]);
            for (index, row) in rows.iter().enumerate() {
                data[index] = row.0[lane];
            }
            if let Some(host) = port.find(address, BYTES as u64) {
                // SAFETY: `find` has checked the bytes.
                unsafe { untorn::write::<BYTES>(host, data) };
            } else {
                let bytes = data.map(u32::to_le_bytes);
                missed |= u64::from(!port.write(address, &bytes.as_flattened()[..BYTES])) << lane;
            }
        }
    }
    missed
}

vectorized! {
    /// Returns false at the first move that leaves `lds`. Its addresses are then as they were.
    pub fn move_whole(lds: &[AtomicU32], bytes: u32, registers: &mut Registers, moves: &[WholeMove]) -> bool {
        let lds = Window::new(0, bytes.into(), lds);
        for plan in moves {
            if !by_width!(plan.bytes, move_in(lds, registers, plan)) {
                return false;
            }
        }
        true
    }
}

#[inline(always)]
fn move_in<const BYTES: usize, const LEVEL: u8>(
    lds: Window,
    registers: &mut Registers,
    plan: &WholeMove,
) -> bool {
    let is_moved = match registers.chunks {
        _ if plan.is_store => false,
        4 => load_alike::<BYTES, LEVEL, 4>(lds, registers, plan),
        _ => load_alike::<BYTES, LEVEL, 2>(lds, registers, plan),
    };
    if is_moved {
        return true;
    }
    let mut offsets = *registers.row(plan.addresses);
    for offset in &mut offsets.0 {
        *offset = offset.wrapping_add(plan.offset);
    }
    // Otherwise the compiler takes the row apart into 64 numbers.
    let offsets = std::hint::black_box(&offsets);
    for chunk in 0..registers.chunks {
        by_spread!(offsets.chunk(chunk), |spread| {
            if u64::from(spread.bounds().1) + u64::from(plan.reach) > lds.bytes {
                registers.row_mut(plan.addresses).0 =
                    offsets.0.map(|offset| offset.wrapping_sub(plan.offset));
                return false;
            }
            for &(distance, first) in &plan.parts {
                let origin = lds.host.wrapping_add(distance as usize);
                let rows = &mut registers.rows[first.into()..][..BYTES.div_ceil(4)];
                // SAFETY: for each lane the window holds all up to the end of the farthest part.
                unsafe {
                    match plan.is_store {
                        true => spread.store(origin, rows, chunk),
                        false => spread.load(origin, rows, chunk),
                    }
                }
            }
        });
    }
    true
}

/// The way for loads whose chunks all have one simple spread. Returns whether it was taken.
#[inline(always)]
fn load_alike<const BYTES: usize, const LEVEL: u8, const CHUNKS: usize>(
    lds: Window,
    registers: &mut Registers,
    plan: &WholeMove,
) -> bool {
    let (row, mut firsts) = (registers.row(plan.addresses), [0; CHUNKS]);
    for (chunk, first) in firsts.iter_mut().enumerate() {
        *first = row.chunk(chunk)[0].wrapping_add(plan.offset);
    }
    macro_rules! load_if {
        ($spread:ident, $step:expr) => {
            let room = lds.bytes.checked_sub(u64::from(plan.reach) + ((CHUNK - 1) * $step) as u64);
            let mut is_alike = true;
            for chunk in 0..CHUNKS {
                is_alike = is_alike && steps_by::<LEVEL>(row.chunk(chunk), $step as u32) && Some(firsts[chunk].into()) <= room;
            }
            if is_alike {
                for &(distance, first) in &plan.parts {
                    let origin = lds.host.wrapping_add(distance as usize);
                    let rows = &mut registers.rows[first.into()..][..BYTES.div_ceil(4)];
                    for chunk in 0..CHUNKS {
                        // SAFETY: for each lane the window holds all up to the end of the farthest part.
                        unsafe { Spread::<BYTES>::$spread(firsts[chunk]).load(origin, rows, chunk) };
                    }
                }
                return true;
            }
        };
    }
    load_if!(Same, 0);
    load_if!(SideBySide, BYTES);
    false
}
