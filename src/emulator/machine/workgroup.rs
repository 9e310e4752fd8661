//! Runs one workgroup: its waves take turns, and meet at barriers.

use super::barriers::Barriers;
use super::wave::{Shared, State, Wave};
use super::{Grid, Order, Schedule, Stop, start};
use crate::emulator::memory::{Port, Words};
use crate::emulator::observer::{Observer, Workgroup};
use crate::emulator::step::Halt;

/// A wave gives way after this many steps, so that one that spins on a flag sees it change.
const TURN: u32 = 2000;
const SHUFFLED_TURN: u32 = 48;
/// After this many fruitless looks at memory, other workgroups get their turn.
const PATIENCE: u32 = 8;

pub enum Progress {
    Ended,
    Waiting,
    /// It could go on, but lets others see what it has written.
    Paused,
    Stopped,
}

/// The room for a workgroup, which one after another uses.
pub struct Resident<'a, O> {
    pub shared: Shared<'a, O>,
    waves: Vec<Wave>,
    workgroup: Workgroup,
    schedule: Schedule<'a>,
    random: fastrand::Rng,
    pub steps: u64,
    pub stops: Vec<Stop>,
}

impl<'a, O: Observer> Resident<'a, O> {
    pub fn new(grid: &'a Grid<'a>, schedule: Schedule<'a>, observer: O) -> Self {
        Self {
            shared: Shared {
                grid,
                observer,
                global: Port::shared(grid.memory),
                ports: std::array::from_fn(|_| Port::shared(grid.memory)),
                lds: Words::zeros(grid.lds_bytes.div_ceil(4) as usize),
                stale_lds: schedule.stale_lds,
                barriers: Barriers::default(),
                waits: 0,
                pauses_at_writes: matches!(schedule.order, Order::Shuffled(_)),
                is_paused: false,
                gives_way_at_loads: schedule.order == Order::InStep,
                gives_way: false,
            },
            waves: Vec::new(),
            workgroup: Workgroup::default(),
            schedule,
            random: fastrand::Rng::with_seed(0),
            steps: 0,
            stops: Vec::new(),
        }
    }

    pub fn begin(&mut self, workgroup: Workgroup) {
        let shared = &mut self.shared;
        let waves = start::prepare(
            shared.grid,
            workgroup.id,
            &mut self.waves,
            &mut shared.global,
        );
        self.workgroup = Workgroup { waves, ..workgroup };
        shared.lds.fill_with(|| shared.stale_lds.into());
        shared.barriers = Barriers::of(waves);
        shared.observer.begin(self.workgroup);
        if let Order::Shuffled(seed) = self.schedule.order {
            self.random.seed(seed ^ workgroup.number << 8);
        }
    }

    pub fn run(&mut self) -> Progress {
        let count = self.workgroup.waves;
        self.shared.waits = 0;
        while self.waves[..count]
            .iter()
            .any(|wave| wave.state == State::Running)
        {
            if self.shared.waits >= PATIENCE {
                // It may be waiting for a wave that has halted.
                return match self.stops.is_empty() {
                    true => Progress::Waiting,
                    false => Progress::Stopped,
                };
            }
            for turn in 0..count {
                let (index, steps) = match self.schedule.order {
                    Order::Forward | Order::InStep => (turn, TURN),
                    Order::Backward => (count - 1 - turn, TURN),
                    Order::Shuffled(_) => (
                        self.random.usize(..count),
                        self.random.u32(1..SHUFFLED_TURN),
                    ),
                };
                if self.waves[index].state == State::Running && !self.take_turn(index, steps) {
                    return Progress::Stopped;
                }
                if std::mem::take(&mut self.shared.is_paused)
                    && self.shared.waits == 0
                    && self.random.u8(..4) != 0
                {
                    self.shared.release(&mut self.waves[..count]);
                    return Progress::Paused;
                }
            }
            self.shared.release(&mut self.waves[..count]);
        }
        let stuck = self.waves[..count]
            .iter()
            .position(|wave| matches!(wave.state, State::AtBarrier(_)));
        if let Some(index) = stuck.filter(|_| self.stops.is_empty()) {
            self.waves[index].site -= 1;
            self.stop(
                index,
                Halt::Other("it waits for a barrier that too few waves signal"),
            );
        }
        if self.stops.is_empty() {
            Progress::Ended
        } else {
            Progress::Stopped
        }
    }

    /// Returns whether the other waves may go on.
    fn take_turn(&mut self, index: usize, steps: u32) -> bool {
        let left = self.schedule.max_steps - self.steps;
        if let Some(halt) = self
            .shared
            .observer
            .gives_up()
            .or((left == 0).then_some(Halt::Steps(self.steps)))
        {
            self.stop(index, halt);
            return false;
        }
        let wave = &mut self.waves[index];
        self.steps += u64::from(self.shared.take_turn(wave, left.min(steps.into()) as u32));
        match wave.state {
            State::Halted(halt) => self.stop(index, halt),
            State::Ended => self.shared.leave(wave),
            _ => {}
        }
        true
    }

    fn stop(&mut self, wave: usize, halt: Halt) {
        self.stops.push(Stop {
            workgroup: self.workgroup.id,
            wave,
            site: self.waves[wave].site,
            halt,
        });
    }
}
