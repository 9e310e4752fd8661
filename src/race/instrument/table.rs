//! The table in which `inline-shadow` and `supercollider` leave what they find.
//!
//! Each site has a few slots, and a later finding overwrites an earlier one. So it cannot fill up.

use super::assembler::Source::{N, S, V};
use super::assembler::{Place, s, test, v};
use super::pen::{Pen, given};
use crate::recording::dispatch::probed::{Room, parameter};

pub const SLOT_BYTES: u32 = 16;
/// Among the engine's own scalar registers, the pair that points to the table.
const TABLE: u8 = 1;

pub struct Entry {
    pub detail: u32,
    pub address: u32,
    pub place: u32,
    pub wave: u8,
    pub lane: u8,
}

pub fn start(pen: &mut Pen) {
    let table = pen.own_scalar(TABLE);
    pen.set_pair(table, given(parameter::BUFFER));
}

/// If the mask has any lanes, they fill a slot from four registers, starting at `words`. `choose`
/// puts a detail into the first, and the slot's offset into the register that it returns.
pub fn report(
    pen: &mut Pen,
    words: u16,
    addresses: u16,
    offset: i64,
    choose: impl FnOnce(&mut Pen) -> u16,
) {
    let (mask, temporary, record, wave, table) = (
        pen.mask,
        pen.temporary,
        pen.record,
        pen.wave,
        pen.own_scalar(TABLE),
    );
    pen.has_any_lane(mask);
    let is_calm = pen.branch(test::IF_FALSE);
    pen.with_lanes(S(mask), |pen| {
        let slot = choose(pen);
        pen.vector(v::ADD, words + 1, N(offset as u32), addresses);
        pen.scalar(s::SUB, temporary, S(record), S(table));
        pen.copy(words + 2, S(temporary));
        pen.lane_number(words + 3);
        pen.scalar(s::LEFT, temporary, S(wave), N(6));
        pen.vector(v::OR, words + 3, S(temporary), words + 3);
        pen.store(Place(table, slot, 0), 4, words);
        // A wide store reads its registers a little later.
        pen.copy(slot, V(slot));
    });
    pen.land(is_calm);
    pen.resume_probe();
}

pub fn entry(room: &Room, head: &[u8], slot: u32) -> Option<Entry> {
    let words: &[[u8; 4]; 4] = head
        .get((slot * SLOT_BYTES) as usize..)?
        .as_chunks()
        .0
        .first_chunk()?;
    let [detail, address, record, who] = words.map(u32::from_le_bytes);
    Some(Entry {
        detail,
        address,
        place: record.checked_sub(room.terms.table_bytes)? / room.record_bytes() as u32,
        wave: (who >> 8).checked_sub(1)? as u8,
        lane: who as u8,
    })
}
