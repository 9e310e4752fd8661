//! Tallying the batches of one chunk.

use std::sync::Arc;

use foldhash::HashMap;

use super::Scan;
use crate::analysis::estimate::stratum_of;
use crate::analysis::formula::Formula;
use crate::analysis::program::{BLOCK_ROWS, Program, Registers};
use crate::analysis::spread::{Moments, Spread};
use crate::analysis::tally::{
    Dispatch, GroupKey, GroupTally, IN_CALL, Kernel, LaunchTime, ProcessOnGpu, Tally, shape_id,
};
use crate::analysis::{Detail, GroupBy};
use crate::recording::dispatch::{Batch, Site};

pub(super) const INSTRUCTIONS: &str = "SQ_INSTS";

/// One thread's share of a scan.
pub(super) struct Worker<'a> {
    scan: &'a Scan<'a>,
    registers: Registers,
    is_emulated: bool,
    /// The verdicts of the kernel filter, whose regular expressions are slow on long names.
    chosen: HashMap<Kernel, bool>,
}

impl<'a> Worker<'a> {
    pub fn new(scan: &'a Scan<'a>) -> Self {
        Self {
            scan,
            registers: Registers::default(),
            is_emulated: scan.workload.is_emulated(),
            chosen: HashMap::default(),
        }
    }

    pub fn tally(&mut self, batches: &[Batch]) -> Tally {
        let mut tally = Tally::default();
        for batch in batches {
            let rows = self.time_and_choose(batch, &mut tally);
            if !rows.is_empty() {
                self.list(batch, &rows, &mut tally);
                let (detailed, plain) = self.by_detail(batch, rows);
                for (is_detailed, rows) in [(true, detailed), (false, plain)] {
                    if !rows.is_empty() {
                        self.evaluate(batch, &rows, is_detailed, &mut tally);
                    }
                }
            }
        }
        tally
    }

    /// Times each kernel, and gives the rows that pass all filters, those of one site and stratum
    /// together.
    fn time_and_choose(&mut self, batch: &Batch, tally: &mut Tally) -> Vec<u32> {
        let Scan {
            workload, query, ..
        } = self.scan;
        let mut rows_by_site = vec![Vec::new(); batch.sites.len()];
        for row in (0..batch.len()).filter(|&row| query.filter.admits_row(batch, row)) {
            rows_by_site[batch.site[row] as usize].push(row as u32);
        }
        let mut chosen = Vec::with_capacity(batch.len());
        for (site, mut rows) in batch.sites.iter().zip(rows_by_site) {
            let agent = &workload.recording().agents[site.agent];
            if rows.is_empty()
                || !workload.covers(site.agent)
                || !query.filter.admits_place(site, agent)
            {
                continue;
            }
            let durations: Vec<f64> = rows
                .iter()
                .map(|&row| batch.duration_ns[row as usize])
                .collect();
            let own = tally.kernels.entry(Kernel::of(site)).or_default();
            own.extend(&durations);
            own.instructions += self.instructions(batch, &rows);
            if self.chooses(Kernel::of(site)) {
                rows.sort_by_key(|&row| stratum_at(batch, row));
                chosen.extend(rows);
            }
        }
        chosen
    }

    /// Zero unless the GPU was emulated.
    fn instructions(&self, batch: &Batch, rows: &[u32]) -> f64 {
        let pass = batch.layout.passes.first().filter(|_| self.is_emulated);
        let column = pass.and_then(|pass| {
            pass.counters
                .iter()
                .position(|name| &**name == INSTRUCTIONS)
        });
        column.map_or(0.0, |at| {
            rows.iter()
                .map(|&row| batch.passes[0].counters[at][row as usize])
                .sum()
        })
    }

    fn chooses(&mut self, kernel: Kernel) -> bool {
        let Scan { query, ranking, .. } = self.scan;
        let admits = |kernel: &Kernel| {
            query
                .filter
                .admits_kernel(&kernel.name, |rank| ranking.get(rank) == Some(kernel))
        };
        *self.chosen.entry(kernel).or_insert_with_key(admits)
    }

    fn list(&self, batch: &Batch, rows: &[u32], tally: &mut Tally) {
        let count = self.scan.query.listed_dispatches;
        let mut rows = rows.to_vec();
        if count < rows.len() {
            rows.select_nth_unstable_by_key(count, |&row| {
                let site = site_of(batch, row);
                (site.rank, site.process, batch.dispatch_id[row as usize])
            });
            rows.truncate(count);
        }
        tally
            .dispatches
            .extend(rows.into_iter().map(|row| Dispatch {
                id: batch.dispatch_id[row as usize],
                recorded_id: batch.recorded_id.get(row as usize).copied(),
                site: site_of(batch, row).clone(),
                duration_ns: batch.duration_ns[row as usize],
            }));
    }

    /// The rows whose groups get every metric, and the others.
    fn by_detail(&self, batch: &Batch, rows: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
        let Detail::Groups(keys) = &self.scan.query.detail else {
            return (rows, Vec::new());
        };
        let mut sides = [Vec::new(), Vec::new()];
        for rows in rows.chunk_by(|&a, &b| self.go_together(batch, a, b)) {
            sides[usize::from(!keys.contains(&self.group_of(batch, rows[0])))].extend(rows);
        }
        sides.into()
    }

    fn go_together(&self, batch: &Batch, a: u32, b: u32) -> bool {
        self.scan.query.by != GroupBy::Dispatch
            && batch.site[a as usize] == batch.site[b as usize]
            && stratum_at(batch, a) == stratum_at(batch, b)
    }

    fn evaluate(&mut self, batch: &Batch, rows: &[u32], is_detailed: bool, tally: &mut Tally) {
        let formulas = self.scan.formulas;
        let program = self.scan.program(&batch.layout, is_detailed);
        let site_values: Vec<f64> = (batch.sites.iter())
            .flat_map(|site| {
                program
                    .site_inputs
                    .iter()
                    .map(|input| formulas.site_value(input, site))
            })
            .collect();
        for block in rows.chunks(BLOCK_ROWS) {
            program.run(batch, block, &site_values, &mut self.registers);
            let mut start = 0;
            for rows in block.chunk_by(|&a, &b| self.go_together(batch, a, b)) {
                let group = tally
                    .groups
                    .entry(self.group_of(batch, rows[0]))
                    .or_default();
                self.add(&program, batch, rows, start, group);
                start += rows.len();
            }
        }
    }

    /// Adds launches of one site, whose results stand in the registers from position `start` on.
    fn add(
        &self,
        program: &Arc<Program>,
        batch: &Batch,
        rows: &[u32],
        start: usize,
        group: &mut GroupTally,
    ) {
        let values =
            |register, lane| &self.registers.lane(register, lane)[start..start + rows.len()];
        let site = site_of(batch, rows[0]);
        let durations = values(Program::register_of(&program.columns.all[0]), 0);
        group.durations.extend(durations);
        group.durations.instructions += self.instructions(batch, rows);
        let timeline = group.timelines.entry(ProcessOnGpu::of(site)).or_default();
        for (&row, &duration_ns) in rows.iter().zip(durations) {
            timeline.add(batch.start_ns[row as usize], duration_ns);
        }

        if self.scan.query.keeps_launch_times {
            let shape = shape_id(site, self.scan.query.by.mixes_kernels());
            let launch_time = |(&row, &duration_ns): (&u32, &f64)| {
                let call = batch
                    .submission
                    .get(row as usize)
                    .filter(|it| it.range_id != 0 && self.scan.query.by == GroupBy::Operator);
                LaunchTime {
                    shape: if call.is_some() { IN_CALL } else { shape },
                    process: site.rank << 8 ^ site.process,
                    dispatch_id: call.map_or(batch.dispatch_id[row as usize], |it| it.range_id),
                    duration_ns,
                }
            };
            let timed = rows.iter().zip(durations).filter(|(_, ns)| **ns > 0.0);
            group.launch_times.extend(timed.map(launch_time));
        }
        let sums = group
            .cell(site)
            .add(site, stratum_at(batch, rows[0]), durations, program);
        for column in &program.columns.all {
            for (lane, sum) in sums[column.slot..][..column.lanes].iter_mut().enumerate() {
                sum.add(Moments::of(
                    values(Program::register_of(column), lane),
                    durations,
                ));
            }
        }

        for &(formula, register) in &program.outputs {
            let series = group.series.entry(formula).or_default();
            let Formula {
                exact_quantiles,
                bounds,
                ..
            } = self.scan.formulas.all[formula];
            series.resize_with(series.len().max(register.lanes), || {
                Spread::new(exact_quantiles)
            });
            for (lane, spread) in series[..register.lanes].iter_mut().enumerate() {
                match bounds {
                    Some(bounds) if bounds.clamp => {
                        spread.extend_clamped(values(register, lane), bounds)
                    }
                    _ => spread.extend(values(register, lane)),
                }
            }
        }
    }

    fn group_of(&self, batch: &Batch, row: u32) -> GroupKey {
        let site = site_of(batch, row);
        match self.scan.query.by {
            GroupBy::Kernel => GroupKey::Kernel(Kernel::of(site)),
            GroupBy::All => GroupKey::All,
            GroupBy::Dispatch => {
                let id = batch.dispatch_id[row as usize];
                GroupKey::Dispatch {
                    rank: site.rank,
                    process: site.process,
                    id,
                    kernel: Kernel::of(site),
                }
            }
            GroupBy::Gpu => {
                let host = self.scan.workload.recording().agents[site.agent]
                    .host
                    .as_str()
                    .into();
                GroupKey::Gpu {
                    host,
                    gpu_id: site.gpu_id,
                }
            }
            GroupBy::Rank => GroupKey::Rank(site.rank),
            GroupBy::Range => GroupKey::Range(site.range.clone()),
            GroupBy::Operator => GroupKey::Operator(site.operator.clone()),
            GroupBy::Shape => GroupKey::of_shape(site),
        }
    }
}

fn site_of(batch: &Batch, row: u32) -> &Site {
    &batch.sites[batch.site[row as usize] as usize]
}

fn stratum_at(batch: &Batch, row: u32) -> i16 {
    stratum_of(batch.duration_ns[row as usize])
}
