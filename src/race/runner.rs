//! Runs one launch as often as it takes to judge it: in other orders, with other data, on other stale LDS.

use std::sync::atomic::Ordering::Relaxed;

use super::findings::{Conflict, Conflicts, Detail, Findings, WarningKind, Weight};
use super::model::Model;
use super::watcher::{Watch, Watcher};
use super::{Error, Options};
use crate::emulator::argument::{Argument, Fill};
use crate::emulator::launch::Dispatch;
use crate::emulator::machine::{Order, Schedule};
use crate::emulator::program::Program;
use crate::emulator::step::AccessKind;
use crate::isa::{CodeObject, Kernel, Symbol};

const OTHER_ORDERS: [Order; 3] = [Order::Backward, Order::Shuffled(1), Order::Shuffled(2)];
/// A NaN or -1, and a large number of every type. Whatever uses stale LDS shows it with one of them.
const STALE_WORDS: [u32; 2] = [u32::MAX, 0x5a5a_5a5a];

pub struct Runner<'a> {
    pub object: &'a CodeObject,
    pub program: Program,
    pub model: Model,
}

/// A launch, and how much of it runs.
#[derive(Clone)]
pub struct Trial<'a> {
    pub dispatch: Dispatch<'a>,
    /// `None` for all workgroups.
    pub chosen: Option<Vec<[u32; 3]>>,
    pub max_steps: u64,
    pub enough_steps: u64,
    pub most_bytes: u64,
    pub threads: usize,
}

impl<'a> Trial<'a> {
    /// Of a launch that nobody has guessed.
    pub fn whole(dispatch: Dispatch<'a>, chosen: Option<Vec<[u32; 3]>>, options: &Options) -> Self {
        Self {
            enough_steps: dispatch.capture.map_or(u64::MAX, |_| options.launch_steps),
            dispatch,
            chosen,
            max_steps: options.max_steps,
            most_bytes: options.most_bytes,
            threads: rayon::current_num_threads(),
        }
    }

    pub fn workgroup(&self, number: u32) -> [u32; 3] {
        let [width, height, _] = self.dispatch.launch.workgroups;
        let in_grid = [
            number % width,
            number / width % height,
            number / width / height,
        ];
        self.chosen
            .as_ref()
            .map_or(in_grid, |chosen| chosen[number as usize])
    }

    pub fn schedule(&self, order: Order, threads: usize) -> Schedule<'_> {
        Schedule {
            threads,
            chosen: self.chosen.as_deref(),
            max_steps: self.max_steps,
            enough_steps: self.enough_steps,
            order,
            stale_lds: 0,
        }
    }
}

impl<'a> Runner<'a> {
    pub fn new(object: &'a CodeObject, symbol: &Symbol, kernel: &Kernel) -> Result<Self, Error> {
        let program = Program::new(object, symbol, kernel)?.ok_or(Error::NoKernel)?;
        Ok(Self {
            object,
            model: Model::new(&program, &kernel.descriptor),
            program,
        })
    }

    pub fn examine(&self, trial: &Trial) -> Findings {
        let mut findings = self.run(trial, Order::Forward);
        let has_company = trial.dispatch.waves() > 1 || findings.workgroups > 1;
        if findings.depends_on_order && has_company && findings.stops.is_empty() {
            OTHER_ORDERS
                .into_iter()
                .for_each(|order| findings.add_order(self.run(trial, order)));
        }
        self.excuse_swap_loops(&mut findings);
        self.excuse_equal_values(trial, &mut findings, &|varied| {
            self.run(varied, Order::Forward).conflicts
        });
        // A read that wins a race finds nothing written. That is the race, and no second fault.
        let raced: Vec<_> = findings
            .oddities
            .keys()
            .filter(|(kind, site)| {
                *kind == WarningKind::UninitializedRead && findings.races_at(*site)
            })
            .copied()
            .collect();
        findings.oddities.retain(|key, _| !raced.contains(key));
        findings
    }

    /// The result is the same in every run. Where threads would leave it to chance, one thread repeats it.
    fn run(&self, trial: &Trial, order: Order) -> Findings {
        let (mut is_parallel, mut keeps_all_records) =
            (trial.threads > 1 && !self.model.links_workgroups, false);
        loop {
            let memory = trial.dispatch.memory(self.object, trial.most_bytes);
            let watch = Watch {
                memory: Some(&memory),
                keeps_all_records,
                is_parallel,
                most_bytes: trial.most_bytes,
                ..Watch::of_lds(&self.program, &self.model, trial.dispatch.lds_bytes())
            };
            let schedule = trial.schedule(order, if is_parallel { trial.threads } else { 1 });
            let outcome = trial
                .dispatch
                .grid(&self.program, &memory)
                .run(schedule, || Watcher::new(&watch));
            let had_threads = is_parallel
                && (outcome.observers.len() > 1 || watch.workgroups_conflict.load(Relaxed));
            let mut findings = Findings {
                stops: outcome.stops,
                steps: outcome.steps,
                touched_bytes: memory.touched_bytes().min(trial.most_bytes)
                    + watch.shadow.bytes.load(Relaxed),
                workgroups: outcome.workgroups,
                ..Findings::default()
            };
            outcome
                .observers
                .into_iter()
                .for_each(|watcher| findings.add_workgroups(watcher.finish()));
            if memory.is_full() {
                findings.is_out_of_memory = true;
                findings
                    .oddities
                    .retain(|(kind, _), _| *kind != WarningKind::OutOfBounds);
                findings.conflicts.clear();
            }
            if findings.needs_all_records && !keeps_all_records {
                keeps_all_records = true;
            } else if had_threads
                && !findings.is_out_of_memory
                && (watch.workgroups_conflict.load(Relaxed) || !findings.stops.is_empty())
            {
                is_parallel = false;
            } else {
                return findings;
            }
        }
    }

    /// An atomic may meet a read that, every time, only gave a compare-and-swap loop its first try.
    pub fn excuse_swap_loops(&self, findings: &mut Findings) {
        let is_first_try = |conflict: &Conflict| {
            let usage = conflict
                .site_of(AccessKind::Read)
                .and_then(|read| findings.usages.get(&read));
            conflict.site_of(AccessKind::Atomic).is_some()
                && usage.is_some_and(|usage| usage.retried == usage.executions)
        };
        (findings.swap_loops, findings.conflicts) = std::mem::take(&mut findings.conflicts)
            .into_iter()
            .partition(|(_, conflict)| is_first_try(conflict));
    }

    /// Writes of equal values do no harm, and Triton makes them on purpose. But zeros, and integers
    /// that are read as floats, make many values equal. So they remain a race if other data tells them apart.
    pub fn excuse_equal_values(
        &self,
        trial: &Trial,
        findings: &mut Findings,
        run: &dyn Fn(&Trial) -> Conflicts,
    ) {
        let mut equal: Vec<_> = findings
            .conflicts
            .clone()
            .into_iter()
            .filter(|(_, conflict)| conflict.same_value)
            .collect();
        findings
            .conflicts
            .retain(|_, conflict| !conflict.same_value);
        for fill in [Fill::Iota(1), Fill::Floats] {
            let Some(varied) = self
                .refilled(trial, &fill, findings.steps)
                .filter(|_| !equal.is_empty())
            else {
                continue;
            };
            let other = run(&varied);
            findings
                .conflicts
                .extend(equal.extract_if(.., |(sites, _)| {
                    other
                        .get(sites)
                        .is_some_and(|conflict| !conflict.same_value)
                }));
        }
        let racing: Vec<_> = findings
            .conflicts
            .values()
            .filter(|conflict| conflict.is_overlap())
            .flat_map(|conflict| conflict.parties.map(|party| party.event.site))
            .collect();
        for (sites, conflict) in equal {
            match conflict.site_of(AccessKind::Write) {
                _ if conflict.is_overlap() => drop(findings.equal_writes.insert(sites, conflict)),
                Some(write) if racing.contains(&write) => drop(findings.conflicts.insert(
                    sites,
                    Conflict {
                        same_value: false,
                        ..conflict
                    },
                )),
                _ => {}
            }
        }
    }

    /// The launch with other data in its buffers. Counting numbers replace only zeros.
    fn refilled<'t>(&self, trial: &Trial<'t>, fill: &Fill, steps: u64) -> Option<Trial<'t>> {
        let mut launch = trial.dispatch.launch.clone();
        for part in launch.args.iter_mut().flat_map(Argument::parts_mut) {
            match part {
                Argument::Buffer(buffer) if buffer.fill == Fill::Constant(0) => {
                    buffer.fill = fill.clone()
                }
                Argument::Buffer(buffer)
                    if *fill == Fill::Floats && !matches!(buffer.fill, Fill::File(_)) =>
                {
                    buffer.fill = fill.clone()
                }
                _ => {}
            }
        }
        (launch != trial.dispatch.launch).then_some(())?;
        Some(Trial {
            dispatch: Dispatch::new(trial.dispatch.kernel, trial.dispatch.family, launch).ok()?,
            // The data may now be the count of a loop.
            max_steps: trial.max_steps.min(4 * steps + 10_000),
            ..trial.clone()
        })
    }

    /// A hash of what the launch leaves in memory, with the number of waves that stopped.
    fn result(&self, trial: &Trial, schedule: Schedule) -> (usize, u64) {
        let memory = trial.dispatch.memory(self.object, trial.most_bytes);
        let grid = trial.dispatch.grid(&self.program, &memory);
        (grid.run(schedule, || ()).stops.len(), memory.digest())
    }

    /// The same in each order of the waves. A wave may spin for ever after a fault, but seldom takes longer.
    pub fn results(&self, trial: &Trial, steps: u64) -> Vec<(usize, u64)> {
        let in_order = |order| Schedule {
            max_steps: trial.max_steps.min(4 * steps + 10_000),
            ..trial.schedule(order, 1)
        };
        let orders = [Order::Forward].into_iter().chain(OTHER_ORDERS);
        orders
            .map(|order| self.result(trial, in_order(order)))
            .collect()
    }

    /// A read of stale LDS is a fault if what it finds changes what the kernel leaves in memory.
    pub fn weigh_stale_reads(&self, trial: &Trial, findings: &mut Findings) {
        let is_stale = |oddity: &&mut super::findings::Oddity| {
            oddity.weight == Weight::Stale && matches!(oddity.detail, Detail::Access { .. })
        };
        let stale: Vec<_> = findings.oddities.values_mut().filter(is_stale).collect();
        let mut workgroups: Vec<_> = stale
            .iter()
            .map(|oddity| trial.workgroup(oddity.workgroup))
            .collect();
        workgroups.sort_unstable();
        workgroups.dedup();
        let chosen = if self.model.links_workgroups {
            trial.chosen.as_deref()
        } else {
            Some(&workgroups[..])
        };
        let result = |stale_lds| {
            let schedule = Schedule {
                chosen,
                stale_lds,
                ..trial.schedule(Order::Forward, 1)
            };
            self.result(trial, schedule)
        };
        if !stale.is_empty() {
            let usual = result(0);
            // In a race, stale data is the race's doing.
            let matters = findings.conflicts.is_empty()
                && STALE_WORDS.into_iter().any(|word| result(word) != usual);
            stale.into_iter().for_each(|oddity| {
                oddity.weight = if matters {
                    Weight::Fault
                } else {
                    Weight::Harmless
                }
            });
        }
    }
}
