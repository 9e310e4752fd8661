//! Runs the workgroups of a launch on several threads.
//!
//! A thread runs a workgroup to its end, unless that waits for a change in memory. Then it starts
//! others and comes back, so workgroups that wait for each other make progress.

mod access;
mod barriers;
mod buffer;
mod start;
mod tensor;
mod wave;
mod workgroup;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use self::workgroup::{Progress, Resident};
use super::memory::Memory;
use super::observer::{Observer, Workgroup};
use super::program::Program;
use super::step::{Halt, SiteId};
use crate::isa::Kernel;

/// More workgroups than any GPU holds at once are needed by no kernel that works on one.
const MOST_RESIDENT: usize = 16384;
/// Workgroups may count on all earlier ones having started, so only this many change places.
const REORDERED: u64 = 64;
/// In a shuffled order at least this many workgroups take turns, so that they contend for locks.
const SHUFFLED_COMPANY: usize = 4;

/// A launch as the hardware gets it.
pub struct Grid<'a> {
    pub program: &'a Program,
    pub kernel: &'a Kernel,
    pub memory: &'a dyn Memory,
    pub workgroup_size: [u32; 3],
    /// In work-items. The last workgroup on an axis may be smaller than the others.
    pub size: [u32; 3],
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    pub code_base: u64,
    pub packet: u64,
    pub queue: u64,
    pub arguments: u64,
}

#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub threads: usize,
    /// The workgroups that run, or `None` for all.
    pub chosen: Option<&'a [[u32; 3]]>,
    /// For the waves of one workgroup together.
    pub max_steps: u64,
    /// For all workgroups together. After that, only those start that a running one waits for.
    pub enough_steps: u64,
    pub order: Order,
    /// What each dword of LDS holds at first, and what a read just beyond it gives.
    pub stale_lds: u32,
}

/// How waves and workgroups take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Forward,
    /// Forward, but no wave runs ahead through a load from global memory. Libraries have races that
    /// a GPU never loses, since such a load takes longer than anything else.
    InStep,
    Backward,
    /// Short turns of random waves and of several workgroups, from this seed.
    Shuffled(u64),
}

/// Where a wave could not go on.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub workgroup: [u32; 3],
    pub wave: usize,
    pub site: SiteId,
    pub halt: Halt,
}

pub struct Outcome<O> {
    pub observers: Vec<O>,
    /// After a stop, no further workgroup starts.
    pub stops: Vec<Stop>,
    pub steps: u64,
    /// How many have ended.
    pub workgroups: u64,
}

impl Grid<'_> {
    pub fn workgroups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.size[axis].div_ceil(self.workgroup_size[axis]))
    }

    /// `observer` makes one for each workgroup that is resident at the same time.
    pub fn run<O: Observer>(
        &self,
        schedule: Schedule,
        observer: impl Fn() -> O + Sync,
    ) -> Outcome<O> {
        let all = self
            .workgroups()
            .into_iter()
            .fold(1u64, |all, count| all.saturating_mul(count.into()));
        let dispatcher = Dispatcher {
            grid: self,
            schedule,
            count: schedule.chosen.map_or(all, |chosen| chosen.len() as u64),
            next: AtomicU64::new(0),
            steps: AtomicU64::new(0),
            is_stopped: AtomicBool::new(false),
        };
        std::thread::scope(|scope| {
            let others = (1..dispatcher.count.min(schedule.threads as u64))
                .map(|_| scope.spawn(|| dispatcher.work(&observer)));
            let others: Vec<_> = others.collect();
            let mut outcome = dispatcher.work(&observer);
            for thread in others {
                let other = thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                outcome.observers.extend(other.observers);
                outcome.stops.extend(other.stops);
                outcome.steps += other.steps;
                outcome.workgroups += other.workgroups;
            }
            outcome
        })
    }
}

struct Dispatcher<'a> {
    grid: &'a Grid<'a>,
    schedule: Schedule<'a>,
    count: u64,
    next: AtomicU64,
    /// Of the workgroups that have ended.
    steps: AtomicU64,
    is_stopped: AtomicBool,
}

impl<'a> Dispatcher<'a> {
    fn has_more(&self) -> bool {
        self.next.load(Relaxed) < self.count
    }

    fn next_workgroup(&self) -> Option<Workgroup> {
        let mut number =
            Some(self.next.fetch_add(1, Relaxed)).filter(|&number| number < self.count)?;
        if self.schedule.order == Order::Backward {
            let first = number / REORDERED * REORDERED;
            number = (first + REORDERED).min(self.count) - 1 - (number - first);
        }
        let [width, height, _] = self.grid.workgroups().map(u64::from);
        let id = match self.schedule.chosen {
            Some(chosen) => chosen[number as usize],
            None => [
                number % width,
                number / width % height,
                number / width / height,
            ]
            .map(|id| id as u32),
        };
        Some(Workgroup {
            id,
            number,
            waves: 0,
        })
    }

    fn work<O: Observer>(&self, observer: &impl Fn() -> O) -> Outcome<O> {
        let mut outcome = Outcome {
            observers: Vec::new(),
            stops: Vec::new(),
            steps: 0,
            workgroups: 0,
        };
        let (mut running, mut idle) = (VecDeque::new(), Vec::<Box<Resident<O>>>::new());
        // Those in a row that could do nothing but wait.
        let mut stalled = 0;
        let company = if matches!(self.schedule.order, Order::Shuffled(_)) {
            SHUFFLED_COMPANY
        } else {
            1
        };
        while !self.is_stopped.load(Relaxed) {
            let has_had_enough = self.steps.load(Relaxed) >= self.schedule.enough_steps;
            if has_had_enough && running.is_empty() {
                break;
            }
            if stalled >= running.len()
                || running.len() < company && self.has_more() && !has_had_enough
            {
                let wanted = running
                    .len()
                    .max(company)
                    .min(MOST_RESIDENT - running.len());
                let mut started = Vec::new();
                for workgroup in std::iter::from_fn(|| self.next_workgroup()).take(wanted) {
                    let mut resident = idle.pop().unwrap_or_else(|| {
                        Resident::new(self.grid, self.schedule, observer()).into()
                    });
                    resident.begin(workgroup);
                    started.push(resident);
                }
                if started.is_empty() {
                    std::thread::yield_now();
                }
                started
                    .into_iter()
                    .rev()
                    .for_each(|resident| running.push_front(resident));
                stalled = 0;
            }
            let Some(mut resident) = running.pop_front() else {
                break;
            };
            match resident.run() {
                progress @ (Progress::Waiting | Progress::Paused) => {
                    stalled += usize::from(matches!(progress, Progress::Waiting));
                    running.push_back(resident);
                    continue;
                }
                Progress::Ended => outcome.workgroups += 1,
                Progress::Stopped => self.is_stopped.store(true, Relaxed),
            }
            stalled = 0;
            if self.schedule.enough_steps < u64::MAX {
                self.steps.fetch_add(resident.steps, Relaxed);
            }
            outcome.steps += std::mem::take(&mut resident.steps);
            outcome.stops.append(&mut resident.stops);
            idle.push(resident);
        }
        for resident in idle.into_iter().chain(running) {
            outcome.steps += resident.steps;
            outcome.stops.extend(resident.stops);
            outcome.observers.push(resident.shared.observer);
        }
        outcome
    }
}
