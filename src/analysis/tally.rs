//! What a scan keeps: sums and spreads per group. Tallies of consecutive chunks merge into one.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::cell::Cell;
use super::formula::EXACT_QUANTILES;
use super::spread::Spread;
use crate::recording::dispatch::{Registers, Shape, Site};

/// A group with more cells gives up telling shapes apart, so that memory stays bounded.
const MOST_CELLS: usize = 256;

/// One build of one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kernel {
    pub name: Arc<str>,
    pub code_hash: Arc<str>,
}

/// One process's use of one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessOnGpu {
    pub rank: u32,
    pub process: u32,
    pub agent: usize,
    pub gpu_id: u32,
}

/// The launches at one place, in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeline {
    pub launches: u64,
    pub busy_ns: f64,
    pub first_start_ns: i64,
    pub last_end_ns: i64,
    pub first_duration_ns: f64,
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub id: u64,
    /// Its id in another tool's files.
    pub recorded_id: Option<u64>,
    pub site: Site,
    pub duration_ns: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum GroupKey {
    All,
    Kernel(Kernel),
    Dispatch {
        rank: u32,
        process: u32,
        id: u64,
        kernel: Kernel,
    },
    Gpu {
        host: Arc<str>,
        gpu_id: u32,
    },
    Rank(u32),
    Range(Arc<str>),
    Operator(Arc<str>),
    /// A grid and a workgroup.
    Shape(Kernel, [u64; 3], [u32; 3]),
}

/// In place of a shape, for a launch that is part of an operator's call.
pub(super) const IN_CALL: u64 = 0;

/// What a comparison keeps of each launch, or of each call of an operator.
#[derive(Clone, Copy, Debug)]
pub struct LaunchTime {
    pub shape: u64,
    /// Of its rank and process.
    pub process: u32,
    /// For a call, the id of its range.
    pub dispatch_id: u64,
    pub duration_ns: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct CellKey {
    shape: Shape,
    registers: Registers,
    agent: usize,
    gpu_id: u32,
    kernel: Kernel,
}

#[derive(Default)]
pub(super) struct Tally {
    /// Also the kernels that the kernel filter leaves out, since they hold ranks and shares.
    pub kernels: HashMap<Kernel, Durations>,
    pub groups: HashMap<GroupKey, GroupTally>,
    pub dispatches: Vec<Dispatch>,
}

/// Launches, of which some may lack a duration.
#[derive(Clone)]
pub(super) struct Durations {
    pub launches: u64,
    pub time: Spread,
    /// Only on the emulated GPU, where they take the place of the time in every ranking.
    pub instructions: f64,
}

#[derive(Default)]
pub(super) struct GroupTally {
    pub durations: Durations,
    pub cells: HashMap<CellKey, Cell>,
    pools_shapes: bool,
    pub launch_times: Vec<LaunchTime>,
    pub timelines: HashMap<ProcessOnGpu, Timeline>,
    /// By formula, the values of single launches: one series, or one for each channel.
    pub series: HashMap<usize, Vec<Spread>>,
}

impl Kernel {
    pub fn of(site: &Site) -> Self {
        Self {
            name: site.kernel.clone(),
            code_hash: site.code_hash.clone(),
        }
    }
}

impl GroupKey {
    pub fn of_shape(site: &Site) -> Self {
        Self::Shape(Kernel::of(site), site.shape.grid, site.shape.workgroup)
    }
}

impl ProcessOnGpu {
    pub fn of(site: &Site) -> Self {
        Self {
            rank: site.rank,
            process: site.process,
            agent: site.agent,
            gpu_id: site.gpu_id,
        }
    }
}

impl CellKey {
    fn pooled(self) -> Self {
        Self {
            shape: Shape::default(),
            registers: Registers::default(),
            ..self
        }
    }

    fn of(site: &Site) -> Self {
        Self {
            shape: site.shape,
            registers: site.registers,
            agent: site.agent,
            gpu_id: site.gpu_id,
            kernel: Kernel::of(site),
        }
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Self {
            launches: 0,
            busy_ns: 0.0,
            first_start_ns: i64::MAX,
            last_end_ns: i64::MIN,
            first_duration_ns: 0.0,
        }
    }
}

impl Timeline {
    pub(super) fn add(&mut self, start_ns: i64, duration_ns: f64) {
        self.launches += 1;
        if !duration_ns.is_nan() {
            self.busy_ns += duration_ns;
            self.begin_by(start_ns, duration_ns);
            self.last_end_ns = self
                .last_end_ns
                .max(start_ns.saturating_add(duration_ns as i64));
        }
    }

    fn begin_by(&mut self, start_ns: i64, duration_ns: f64) {
        if (start_ns, duration_ns) < (self.first_start_ns, self.first_duration_ns) {
            (self.first_start_ns, self.first_duration_ns) = (start_ns, duration_ns);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.launches += other.launches;
        self.busy_ns += other.busy_ns;
        self.begin_by(other.first_start_ns, other.first_duration_ns);
        self.last_end_ns = self.last_end_ns.max(other.last_end_ns);
    }
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            launches: 0,
            time: Spread::new(Some(EXACT_QUANTILES)),
            instructions: 0.0,
        }
    }
}

impl Durations {
    pub fn extend(&mut self, durations_ns: &[f64]) {
        self.launches += durations_ns.len() as u64;
        self.time.extend(durations_ns);
    }

    fn merge(&mut self, other: Self) {
        self.launches += other.launches;
        self.time.merge(&other.time);
        self.instructions += other.instructions;
    }

    pub fn weight(&self) -> f64 {
        self.time.sum() + self.instructions
    }
}

impl Tally {
    pub fn merge(&mut self, later: Self, listed_dispatches: usize) {
        merge_maps(&mut self.kernels, later.kernels, Durations::merge);
        merge_maps(&mut self.groups, later.groups, GroupTally::merge);
        self.dispatches.extend(later.dispatches);
        if self.dispatches.len() / 2 >= listed_dispatches {
            self.keep_first_dispatches(listed_dispatches);
        }
    }

    pub fn keep_first_dispatches(&mut self, count: usize) {
        self.dispatches
            .sort_by_key(|dispatch| (dispatch.site.rank, dispatch.site.process, dispatch.id));
        self.dispatches.truncate(count);
    }
}

impl GroupTally {
    pub fn cell(&mut self, site: &Site) -> &mut Cell {
        let key = CellKey::of(site);
        if self.cells.len() >= MOST_CELLS && !self.cells.contains_key(&key) {
            self.pool_shapes();
        }
        let key = if self.pools_shapes { key.pooled() } else { key };
        self.cells.entry(key).or_insert_with(|| Cell::new(site))
    }

    fn pool_shapes(&mut self) {
        if std::mem::replace(&mut self.pools_shapes, true) {
            return;
        }
        let mut cells = Vec::from_iter(self.cells.drain());
        cells.sort_by(|a, b| a.0.cmp(&b.0));
        for (key, cell) in cells {
            merge_maps(&mut self.cells, [(key.pooled(), cell)], Cell::merge);
        }
    }

    fn merge(&mut self, mut later: Self) {
        if self.pools_shapes || later.pools_shapes {
            self.pool_shapes();
            later.pool_shapes();
        }
        self.durations.merge(later.durations);
        self.launch_times.extend(later.launch_times);
        merge_maps(&mut self.cells, later.cells, Cell::merge);
        if self.cells.len() > MOST_CELLS {
            self.pool_shapes();
        }
        merge_maps(&mut self.timelines, later.timelines, Timeline::merge);
        merge_maps(&mut self.series, later.series, |ours, theirs| {
            ours.iter_mut()
                .zip(&theirs)
                .for_each(|(ours, theirs)| ours.merge(theirs));
            ours.extend(theirs.into_iter().skip(ours.len()));
        });
    }
}

fn merge_maps<K: Eq + Hash, V>(
    ours: &mut HashMap<K, V>,
    theirs: impl IntoIterator<Item = (K, V)>,
    merge: impl Fn(&mut V, V),
) {
    for (key, value) in theirs {
        match ours.entry(key) {
            Entry::Occupied(entry) => merge(entry.into_mut(), value),
            Entry::Vacant(entry) => drop(entry.insert(value)),
        }
    }
}

/// Stays the same when a kernel is rebuilt, and in files that hold only the products of the sizes.
pub(super) fn shape_id(site: &Site, with_name: bool) -> u64 {
    let [_, grid, workgroup, ..] = super::formula::launch_fields(site);
    let name = with_name.then(|| site.kernel.replace(' ', ""));
    std::hash::BuildHasher::hash_one(
        &foldhash::quality::FixedState::default(),
        (grid.to_bits(), workgroup.to_bits(), name),
    )
}
