//! The bytes that a wave's access touches, by lines of 64.
//!
//! Kernels repeat few patterns, shifted by whole lines. So each is worked out once, and then looked up.

use crate::emulator::banks::Cost;
use crate::emulator::observer::Places;
use crate::emulator::registers::{Lanes, Row, ones};
use crate::emulator::vectors::vectorized;

pub const LINE: u64 = 64;
const REMEMBERED: usize = 1024;

/// A part of one line, in which each dword has at most one lane.
#[derive(Clone, Copy)]
pub struct Piece {
    /// From the line of the first lane.
    pub line: i64,
    pub bytes: u64,
    /// By dword.
    pub lanes: [u8; 16],
}

impl Piece {
    /// The first of `bytes`, and the lane that touches it.
    pub fn first_of(&self, bytes: u64) -> (u64, u8) {
        let byte = bytes.trailing_zeros() % 64;
        (byte.into(), self.lanes[byte as usize / 4])
    }
}

pub struct Footprint {
    /// From the line of the first lane. Zero in the lanes that are off.
    pub offsets: Row,
    pub lanes: u64,
    pub bytes: u32,
    pub pieces: Vec<Piece>,
    /// In LDS, for a write and for a read.
    pub costs: [Option<Cost>; 2],
}

#[derive(Default)]
pub struct Footprints {
    slots: Vec<Option<Box<Footprint>>>,
}

vectorized! {
    /// Finds the slot of the pattern, and tells whether that holds it.
    fn look_up(slots: &[Option<Box<Footprint>>], places: &Places, origin: u32, offsets: &mut Row) -> (usize, bool) {
        offsets.set_to_mask(places.lanes);
        let mut hash = (places.lanes ^ places.lanes >> 29) as u32 ^ places.bytes;
        for lane in 0..64 {
            offsets.0[lane] &= places.offsets.0[lane].wrapping_sub(origin);
            hash = hash.wrapping_add(offsets.0[lane].wrapping_mul(lane as u32 * 0x0002_9e36 + 1));
        }
        let slot = (hash.wrapping_mul(0x9e37_79b1) >> 16) as usize % REMEMBERED;
        let Some(known) = &slots[slot] else { return (slot, false) };
        let mut differences = 0;
        for lane in 0..64 {
            differences |= known.offsets.0[lane] ^ offsets.0[lane];
        }
        (slot, differences == 0 && known.lanes == places.lanes && known.bytes == places.bytes)
    }
}

impl Footprints {
    /// With the number of the first lane's line.
    #[inline(always)]
    pub fn of(&mut self, places: &Places) -> (u64, &mut Footprint) {
        if self.slots.is_empty() {
            self.slots.resize_with(REMEMBERED, || None);
        }
        let lane = places.lanes.trailing_zeros() as usize;
        let (address, mut offsets) = (places.address(lane), Row::ZERO);
        let origin = places.offsets.0[lane % 64].wrapping_sub((address % LINE) as u32);
        let (slot, is_known) = look_up(&self.slots, places, origin, &mut offsets);
        let footprint = self.slots[slot].get_or_insert_with(|| {
            Box::new(Footprint {
                offsets,
                lanes: 0,
                bytes: 0,
                pieces: Vec::new(),
                costs: [None; 2],
            })
        });
        if !is_known {
            (footprint.offsets, footprint.lanes, footprint.bytes) =
                (offsets, places.lanes, places.bytes);
            footprint.costs = [None; 2];
            footprint.cut();
        }
        (address / LINE, footprint)
    }
}

impl Footprint {
    fn cut(&mut self) {
        self.pieces.clear();
        // By a hash of the line and of the bytes within a dword, the piece that took such bytes last.
        let mut recent = [(u16::MAX, 0); 128];
        for lane in Lanes(self.lanes) {
            let start = i64::from(self.offsets.0[lane] as i32);
            let (mut next, end) = (start, start + i64::from(self.bytes));
            while next < end {
                let length = (end - next).min(4 - next.rem_euclid(4));
                let (line, byte) = (next >> 6, next as usize % 64);
                let shape = (ones(length as u32) << (byte % 4)) as u8;
                let (index, known) = &mut recent
                    [(line as usize ^ line as usize >> 7 ^ usize::from(shape) << 3) % 128];
                if *known != shape
                    || self
                        .pieces
                        .get(usize::from(*index))
                        .is_none_or(|piece| piece.line != line)
                {
                    (*index, *known) = (self.pieces.len() as u16, shape);
                    self.pieces.push(Piece {
                        line,
                        bytes: 0,
                        lanes: [0; 16],
                    });
                }
                let piece = &mut self.pieces[usize::from(*index)];
                piece.bytes |= ones(length as u32) << byte;
                piece.lanes[byte / 4] = lane as u8;
                next += length;
            }
        }
    }
}
