//! The workgroup's barrier, which every live wave must signal, and gfx1250's named ones, which count signals.

use super::wave::{Shared, State, Wave};
use crate::emulator::observer::Observer;
use crate::emulator::registers::scalar;
use crate::emulator::step::{Barrier, Halt};

const NAMED: usize = 16;

#[derive(Clone, Copy, Default)]
struct Counter {
    members: u32,
    signals: u32,
    completions: u32,
}

#[derive(Default)]
pub struct Barriers([Counter; 1 + NAMED]);

impl Barriers {
    pub fn of(waves: usize) -> Self {
        let mut barriers = Self::default();
        barriers.0[0].members = waves as u32;
        barriers
    }
}

#[derive(Default)]
pub struct Membership {
    /// The completions of the workgroup's barrier that the wave has signalled.
    signalled: u32,
    /// Those that it has waited for, and the same of its named barrier.
    passed: [u32; 2],
    joined: usize,
    pub skips_wait: bool,
}

impl<O: Observer> Shared<'_, O> {
    pub fn barrier(&mut self, wave: &mut Wave, barrier: Barrier) -> Result<(), Halt> {
        let m0 = wave.registers.word(scalar::M0);
        let (named, members) = (m0 as usize & 31, m0 >> 16 & 127);
        let chosen = |number: Option<u8>| {
            Some(number.map_or(named, usize::from))
                .filter(|&number| number <= NAMED)
                .ok_or(Halt::Unknown)
        };
        match barrier {
            Barrier::Meet => {
                self.signal(wave, 0)?;
                wave.state = State::AtBarrier(0);
            }
            // In M0, zero names no barrier.
            Barrier::Signal { number: None, .. } | Barrier::Init { number: None } if named == 0 => {
            }
            Barrier::Signal {
                number,
                tells_first,
            } => {
                let counter = &mut self.barriers.0[chosen(number)?];
                if number.is_none() && members != 0 {
                    counter.members = members;
                }
                if tells_first {
                    wave.registers
                        .set_word(scalar::SCC, (counter.signals == 0).into());
                }
                self.signal(wave, chosen(number)?)?;
            }
            Barrier::Wait { .. } if std::mem::take(&mut wave.membership.skips_wait) => {}
            Barrier::Wait { is_named: false } => wave.state = State::AtBarrier(0),
            Barrier::Wait { .. } if wave.membership.joined == 0 => {}
            Barrier::Wait { .. } => wave.state = State::AtBarrier(wave.membership.joined),
            Barrier::Init { number } => {
                let counter = &mut self.barriers.0[chosen(number)?];
                (counter.members, counter.signals) = (members, 0);
            }
            Barrier::Join { number } => {
                wave.membership.joined = chosen(number)?;
                wave.membership.passed[1] = self.barriers.0[wave.membership.joined].completions;
            }
        }
        Ok(())
    }

    fn signal(&mut self, wave: &mut Wave, number: usize) -> Result<(), Halt> {
        if number == 0 {
            if wave.membership.signalled > self.barriers.0[0].completions {
                return Err(Halt::Other(
                    "it signals the barrier a second time without a wait",
                ));
            }
            wave.membership.signalled += 1;
        }
        self.barriers.0[number].signals += 1;
        self.observer.signal(wave.index, wave.site, number);
        self.try_to_complete(number);
        Ok(())
    }

    /// A wave that has ended holds up no barrier.
    pub fn leave(&mut self, wave: &Wave) {
        let counter = &mut self.barriers.0[0];
        counter.members -= 1;
        counter.signals -= u32::from(wave.membership.signalled > counter.completions);
        self.observer.end(wave.index);
        self.try_to_complete(0);
    }

    fn try_to_complete(&mut self, number: usize) {
        let counter = &mut self.barriers.0[number];
        if counter.signals > 0 && counter.signals == counter.members {
            counter.signals = 0;
            counter.completions += 1;
            self.observer.complete(number);
        }
    }

    pub fn release(&mut self, waves: &mut [Wave]) {
        for wave in waves {
            let State::AtBarrier(number) = wave.state else {
                continue;
            };
            let passed = &mut wave.membership.passed[number.min(1)];
            if *passed < self.barriers.0[number].completions {
                *passed += 1;
                wave.state = State::Running;
                self.observer.pass(wave.index, number);
            }
        }
    }
}
