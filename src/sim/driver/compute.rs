//! The packets of a compute queue: launches and barriers. They run one after another.

use std::sync::atomic::Ordering::SeqCst;

use super::memory::{Unmapped, View};
use super::queue::{Failure, Queue, pair};
use super::ticks;
use crate::recording::dispatch::DispatchPacket;

const PACKET_BYTES: u64 = 64;

const VENDOR: u32 = 0;
const INVALID: u32 = 1;
const DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const BARRIER_OR: u32 = 5;
/// The formats of the vendor's packets.
const COMMANDS: u32 = 1;
const BARRIER_VALUE: u32 = 2;

/// Offsets into the runtime's description of a queue.
const READ_INDEX: u64 = 128;
const PROPERTIES: u64 = 180;
const WANTS_TIMES: u32 = 8;

/// Offsets into a signal.
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT: u64 = 24;
const START: u64 = 32;
const END: u64 = 40;

/// Returns the next index.
pub fn take_packet(queue: &Queue, index: u64) -> Result<u64, Failure> {
    let address = queue.ring + index * PACKET_BYTES % queue.ring_bytes;
    let description = queue.read_index - READ_INDEX;
    queue.wait_until(|view| Ok(view.word(address)?.load(SeqCst) & 0xff != INVALID))?;
    let words: [u32; 16] = queue.words(&View::of(queue.driver), index * PACKET_BYTES)?;
    let start = ticks();
    match (words[0] & 0xff, words[0] >> 16 & 0xff) {
        (DISPATCH, _) => {
            let packet = DispatchPacket::from_words(&words);
            (queue.driver.kernels).launch(queue, &packet, address, description)?;
        }
        (kind @ (BARRIER_AND | BARRIER_OR), _) => {
            wait_for_signals(queue, &words, kind == BARRIER_AND)?;
        }
        (VENDOR, BARRIER_VALUE) => queue.wait_until(|view| has_value(view, &words))?,
        // The runtime flushes caches with these, and there are none.
        (VENDOR, COMMANDS) => {}
        _ => return Err(Failure::Unknown("packet header", words[0])),
    }
    let view = View::of(queue.driver);
    view.word(address)?.store(INVALID, SeqCst);
    view.pair(queue.read_index)?.store(index + 1, SeqCst);
    if let signal @ 1.. = pair(&words, 14) {
        if view.word(description + PROPERTIES)?.load(SeqCst) & WANTS_TIMES != 0 {
            view.pair(signal + START)?.store(start, SeqCst);
            view.pair(signal + END)?.store(ticks(), SeqCst);
        }
        // Once its value has changed, the signal may be gone.
        let has_event = view.pair(signal + MAILBOX)?.load(SeqCst) != 0;
        let event = view.word(signal + EVENT)?.load(SeqCst);
        view.pair(signal + VALUE)?.fetch_sub(1, SeqCst);
        if has_event {
            queue.driver.events.raise(event);
        }
    }
    Ok(index + 1)
}

/// A signal counts once it has been seen at zero.
fn wait_for_signals(queue: &Queue, words: &[u32; 16], wants_all: bool) -> Result<(), Failure> {
    let listed = (1..6).map(|number| pair(words, 2 * number));
    let signals = Vec::from_iter(listed.filter(|&signal| signal != 0));
    signals
        .chunks(if wants_all { 1 } else { 5 })
        .try_for_each(|choices| {
            queue.wait_until(|view| {
                choices.iter().try_fold(false, |any, signal| {
                    Ok(any || view.pair(signal + VALUE)?.load(SeqCst) == 0)
                })
            })
        })
}

fn has_value(view: &View, words: &[u32; 16]) -> Result<bool, Unmapped> {
    let [signal, wanted, mask] = [2, 4, 6].map(|low| pair(words, low));
    if signal == 0 {
        return Ok(true);
    }
    let value = (view.pair(signal + VALUE)?.load(SeqCst) & mask) as i64;
    let order = value.cmp(&(wanted as i64));
    Ok([order.is_eq(), order.is_ne(), order.is_lt(), order.is_ge()][words[8] as usize % 4])
}
