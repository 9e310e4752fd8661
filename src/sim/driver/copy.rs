//! The packets of a copy engine.

use std::sync::atomic::Ordering::SeqCst;

use super::memory::{Unmapped, View};
use super::queue::{Failure, Queue, pair};
use super::ticks;

const NOTHING: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const FILL: u32 = 11;
const TIMESTAMP: u32 = 13;
const FLUSH: u32 = 17;
/// The kinds of copy.
const LINEAR: u32 = 0;
const BOX: u32 = 4;
/// The only atomic that the runtime asks for.
const ADD: u32 = 47;

/// It fits the host's cache.
const PIECE_BYTES: u64 = 1 << 16;

/// `place` counts bytes. Returns that of the next packet.
pub fn take_packet(queue: &Queue, place: u64) -> Result<u64, Failure> {
    let view = View::of(queue.driver);
    let words: [u32; 13] = queue.words(&view, place)?;
    let (header, target) = (words[0], pair(&words, 1));
    let count = match (header & 0xff, header >> 8 & 0xff) {
        (NOTHING, _) => 1 + (header >> 16 & 0x3fff),
        (COPY, LINEAR) => {
            let bytes = u64::from(words[1] & 0x3fff_ffff) + 1;
            copy(&view, pair(&words, 5), pair(&words, 3), bytes).map(|()| 7)?
        }
        (COPY, BOX) => {
            let is_wide = queue.driver.gpus[queue.gpu].agent.arch.starts_with("gfx12");
            copy_box(&view, &words, is_wide).map(|()| 13)?
        }
        (FILL, _) => {
            let pattern = words[3]
                .to_le_bytes()
                .repeat((words[4] & 0x3f_ffff) as usize / 4 + 1);
            view.write(target, &pattern).map(|()| 5)?
        }
        (FENCE, _) => view
            .word(target)
            .map(|word| word.store(words[3], SeqCst))
            .map(|()| 4)?,
        (TRAP, _) => {
            queue.driver.events.raise(words[1] & 0xfff_ffff);
            2
        }
        // Without its highest bit, it flushes a cache.
        (POLL, _) if header >> 31 == 0 => 6,
        (POLL, _) => {
            queue.wait_until(|view| Ok(view.word(target)?.load(SeqCst) & words[4] == words[3]))?;
            6
        }
        (ATOMIC, _) if header >> 25 == ADD => {
            view.pair(target)?.fetch_add(pair(&words, 3), SeqCst);
            8
        }
        (TIMESTAMP, _) => view.write(target, &ticks().to_le_bytes()).map(|()| 3)?,
        (FLUSH, _) => 5,
        _ => return Err(Failure::Unknown("copy packet", header)),
    };
    let next = place + 4 * u64::from(count);
    view.pair(queue.read_index)?.store(next, SeqCst);
    Ok(next)
}

fn copy(view: &View, to: u64, from: u64, bytes: u64) -> Result<(), Unmapped> {
    let mut piece = vec![0; bytes.min(PIECE_BYTES) as usize];
    for done in (0..bytes).step_by(PIECE_BYTES as usize) {
        let piece = &mut piece[..(bytes - done).min(PIECE_BYTES) as usize];
        view.read(from + done, piece)?;
        view.write(to + done, piece)?;
    }
    Ok(())
}

/// Sizes and pitches count elements, less one. From gfx12 on, their fields are wider.
fn copy_box(view: &View, words: &[u32; 13], is_wide: bool) -> Result<(), Unmapped> {
    let (plane, depth, pitch_at) = if is_wide { (16, 14, 16) } else { (14, 11, 13) };
    let field =
        |word: usize, low: u32, bits: u32| u64::from(words[word] >> low) & ((1 << bits) - 1);
    let element = words[0] >> 29;
    let row_of = |first: usize, y: u64, z: u64| {
        let pitch = field(first + 3, pitch_at, 32) + 1;
        let slice = field(first + 4, 0, if is_wide { 32 } else { 28 }) + 1;
        let (y, z) = (
            y + field(first + 2, 16, plane),
            z + field(first + 3, 0, depth),
        );
        pair(words, first) + ((field(first + 2, 0, plane) + y * pitch + z * slice) << element)
    };
    let bytes = (field(11, 0, plane) + 1) << element;
    for z in 0..=field(12, 0, depth) {
        for y in 0..=field(11, 16, plane) {
            copy(view, row_of(6, y, z), row_of(1, y, z), bytes)?;
        }
    }
    Ok(())
}
