//! A wave, and the loop that runs its instructions.

use std::sync::atomic::{AtomicU32, Ordering, fence};

use super::Grid;
use super::barriers::{Barriers, Membership};
use crate::emulator::memory::{Port, Words, move_whole};
use crate::emulator::observer::Observer;
use crate::emulator::registers::{Registers, scalar};
use crate::emulator::step::{Action, Halt, SiteId};
use crate::emulator::stretch::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier(usize),
    Ended,
    Halted(Halt),
}

pub struct Wave {
    pub index: usize,
    pub state: State,
    /// The next instruction, or that at which it halted.
    pub site: SiteId,
    pub registers: Registers,
    /// Lane after lane.
    pub scratch: Vec<AtomicU32>,
    pub membership: Membership,
    /// Hashes of what its last loads past the caches have read, and where.
    pub polls: [u64; 4],
    /// Whether its last load was from global memory. Only then can a sleep be for another workgroup.
    pub looks_outward: bool,
}

pub const PORTS: usize = 16;

/// What the waves of a workgroup share.
pub struct Shared<'a, O> {
    pub grid: &'a Grid<'a>,
    pub observer: O,
    pub global: Port<'a>,
    /// By site, since an instruction tends to stay in the window that its port remembers.
    pub ports: [Port<'a>; PORTS],
    pub lds: Words,
    pub stale_lds: u32,
    pub barriers: Barriers,
    /// How often a wave has slept, or has found memory unchanged.
    pub waits: u32,
    /// Whether a write to global memory ends the turn, and whether one has.
    pub pauses_at_writes: bool,
    pub is_paused: bool,
    /// Whether a load from global memory lets the next wave run, and whether one or a sleep does so now.
    pub gives_way_at_loads: bool,
    pub gives_way: bool,
}

impl<O: Observer> Shared<'_, O> {
    /// Returns the number of steps, which is at most `most`.
    pub fn take_turn(&mut self, wave: &mut Wave, most: u32) -> u32 {
        let steps = &self.grid.program.steps[..];
        let (mut site, mut taken) = (wave.site, 0);
        while taken < most {
            if !O::SEES_STEPS {
                let steps = self.take_stretch(&mut wave.registers, site, most - taken);
                (site, taken) = (site + steps, taken + steps);
                if steps > 0 {
                    continue;
                }
            }
            let (step, exec) = (&steps[site as usize], wave.registers.exec());
            taken += 1;
            for micro in &step.micros {
                micro.run(&mut wave.registers);
            }
            let (next, goes_on) = match &step.action {
                Action::Continue | Action::Wait(_) => (site + 1, true),
                Action::Branch { condition, target } => {
                    let is_taken = (wave.registers.pair(condition.register) & condition.bits != 0)
                        == condition.wanted;
                    (if is_taken { *target } else { site + 1 }, true)
                }
                action => {
                    (wave.site, self.gives_way) = (site, false);
                    match self.act(wave, action) {
                        Ok(next) => (
                            next,
                            wave.state == State::Running && !self.gives_way && !self.is_paused,
                        ),
                        Err(halt) => {
                            wave.state = State::Halted(halt);
                            return taken;
                        }
                    }
                }
            };
            self.observer.executed(wave.index, site, exec);
            site = next;
            if !goes_on {
                break;
            }
        }
        wave.site = site;
        taken
    }

    /// Returns the number of steps, or 0 if the next must be taken by itself.
    #[inline(always)]
    fn take_stretch(&self, registers: &mut Registers, site: SiteId, most: u32) -> u32 {
        let program = self.grid.program;
        let stretch = &program.stretches[site as usize];
        let is_taken = match &stretch.work {
            _ if stretch.steps == 0 || stretch.steps > most => false,
            Work::Micros(range) => {
                for micro in &program.micros[range.start as usize..range.end as usize] {
                    micro.run(registers);
                }
                true
            }
            Work::Moves(moves) => {
                registers.exec() == registers.all_lanes()
                    && move_whole(&self.lds, self.grid.lds_bytes, registers, moves)
            }
        };
        if is_taken { stretch.steps } else { 0 }
    }

    /// Returns the next site.
    #[inline(always)]
    fn act(&mut self, wave: &mut Wave, action: &Action) -> Result<SiteId, Halt> {
        match action {
            Action::Continue | Action::Wait(_) | Action::Branch { .. } => {}
            Action::Memory(memory) => self.memory(wave, memory)?,
            Action::ScalarLoad(load) => self.scalar_load(wave, load)?,
            Action::Tensor(tensor) => self.tensor(wave, tensor)?,
            Action::Barrier(barrier) => self.barrier(wave, *barrier)?,
            Action::DroppedBarrier { skips_wait } => wave.membership.skips_wait = *skips_wait,
            Action::Fence(_) => fence(Ordering::SeqCst),
            Action::Sleep => {
                self.waits += u32::from(wave.looks_outward);
                self.gives_way = true;
            }
            Action::Interrupt => self.grid.memory.interrupt(wave.registers.word(scalar::M0)),
            Action::End => wave.state = State::Ended,
            Action::Halt(halt) => return Err(*halt),
            Action::Jump { .. } => {
                let address = wave
                    .registers
                    .pair(scalar::TEMPORARY)
                    .wrapping_sub(self.grid.code_base);
                let nowhere =
                    Halt::Other("it jumps to an address where this file has no code that it names");
                return self.grid.program.at(address).ok_or(nowhere);
            }
        }
        Ok(wave.site + 1)
    }
}
