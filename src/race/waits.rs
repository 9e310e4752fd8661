//! A wave's unfinished memory operations, as the hardware's counters track them.
//!
//! The emulator finishes each operation at once. Here it counts as finished only when a wait, or a
//! full counter, proves that it is.

use std::collections::VecDeque;

use crate::emulator::program::Program;
use crate::emulator::step::{Facts, Limits, QUEUES, Queue, SiteId, Span};
use crate::isa::Family;

const WORDS: usize = (Span::END as usize).div_ceil(64).next_power_of_two();

/// A few registers, as masks in the words of a set of all.
#[derive(Clone, Copy, Default)]
pub struct Few {
    masks: [u64; 5],
    words: [u8; 5],
    is_overfull: bool,
}

impl Few {
    pub fn of<'a>(spans: impl Iterator<Item = &'a Span>) -> Self {
        let mut few = Self::default();
        for number in spans.flat_map(|span| span.numbers()) {
            let word = (number / 64) as u8;
            match (0..few.masks.len()).find(|&slot| few.masks[slot] == 0 || few.words[slot] == word)
            {
                Some(slot) => {
                    (few.words[slot], few.masks[slot]) =
                        (word, few.masks[slot] | 1 << (number % 64))
                }
                None => few.is_overfull = true,
            }
        }
        few
    }
}

#[derive(Clone, Copy)]
struct Operation {
    serial: u32,
    site: SiteId,
    /// Those whose registers it will write.
    lanes: u64,
    /// These registers lie within two words.
    word: u8,
    masks: [u64; 2],
}

#[derive(Default)]
pub struct Counters {
    queues: [VecDeque<Operation>; QUEUES],
    awaited: [u64; WORDS],
    /// Whether two operations may write one register.
    is_doubled: bool,
    /// How many operations the wave has issued.
    pub issued: u32,
}

impl Counters {
    pub fn clear(&mut self) {
        self.queues.iter_mut().for_each(VecDeque::clear);
        (self.awaited, self.is_doubled, self.issued) = ([0; WORDS], false, 0);
    }

    #[inline(always)]
    pub fn may_await(&self, few: &Few) -> bool {
        let hit = |slot: usize| self.awaited[few.words[slot] as usize % WORDS] & few.masks[slot];
        hit(0) | hit(1) | hit(2) | hit(3) | hit(4) != 0 || few.is_overfull
    }

    /// An unfinished operation that will write a register of this instruction.
    pub fn awaited_by(&self, program: &Program, facts: &Facts, exec: u64) -> Option<SiteId> {
        let each = self
            .queues
            .iter()
            .enumerate()
            .flat_map(|(queue, operations)| {
                operations.iter().map(move |operation| (queue, operation))
            });
        let mut clashing = each.filter(|&(queue, operation)| {
            // A later load of the same queue writes after it.
            let follows = facts.queue.is_some_and(|own| {
                own != Queue::Scalar
                    && (own as usize == queue
                        || queue == Queue::Lds as usize && program.action(operation.site).is_flat())
            });
            let used = facts
                .reads
                .iter()
                .chain(facts.writes.iter().filter(|_| !follows));
            let is_written = |span: &Span| {
                program
                    .facts(operation.site)
                    .writes
                    .iter()
                    .any(|written| written.overlaps(*span))
            };
            operation.masks != [0; 2]
                && used.into_iter().any(|span| {
                    is_written(span) && (span.first < Span::VECTORS || operation.lanes & exec != 0)
                })
        });
        clashing.next().map(|(_, operation)| operation.site)
    }

    /// Adds the operation that was issued last to a queue.
    #[inline(always)]
    pub fn push(
        &mut self,
        family: Family,
        queue: Queue,
        site: SiteId,
        written: Option<&Span>,
        lanes: u64,
    ) {
        let (first, count) = written.map_or((0, 0), |span| (span.first, span.count));
        let bits = ((1u128 << count.min(64)) - 1) << (first % 64);
        let operation = Operation {
            serial: self.issued,
            site,
            lanes,
            word: (first / 64) as u8,
            masks: [bits as u64, (bits >> 64) as u64],
        };
        // A full counter holds the wave up until its oldest operation has finished.
        let most = if queue == Queue::Lds && family < Family::Rdna1 {
            15
        } else {
            63
        };
        if self.queues[queue as usize].len() >= most {
            self.finish(queue as usize, most - 1);
        }
        self.mark(&operation);
        self.queues[queue as usize].push_back(operation);
    }

    #[inline(always)]
    fn mark(&mut self, operation: &Operation) {
        for (word, mask) in (operation.word as usize..).zip(operation.masks) {
            self.is_doubled |= self.awaited[word % WORDS] & mask != 0;
            self.awaited[word % WORDS] |= mask;
        }
    }

    #[inline(always)]
    pub fn wait(&mut self, limits: &Limits) {
        for (queue, &limit) in limits.iter().enumerate() {
            // Scalar loads finish in any order, so only a wait for all tells of any one.
            if self.queues[queue].len() > limit as usize
                && (limit == 0 || queue != Queue::Scalar as usize)
            {
                self.finish(queue, limit.into());
            }
        }
    }

    fn finish(&mut self, queue: usize, left: usize) {
        while self.queues[queue].len() > left
            && let Some(operation) = self.queues[queue].pop_front()
        {
            for (word, mask) in (operation.word as usize..).zip(operation.masks) {
                self.awaited[word % WORDS] &= !mask;
            }
        }
        if std::mem::take(&mut self.is_doubled) {
            self.awaited = [0; WORDS];
            let queues = std::mem::take(&mut self.queues);
            queues
                .iter()
                .flatten()
                .for_each(|operation| self.mark(operation));
            self.queues = queues;
        }
    }

    /// All operations of the queue up to this one have finished.
    #[inline(always)]
    pub fn finished(&self, queue: usize) -> u32 {
        self.queues[queue]
            .front()
            .map_or(self.issued, |oldest| oldest.serial - 1)
    }
}
