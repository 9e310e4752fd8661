//! Running a query, and what comes of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::formula::{Formulas, MetricIndex};
use super::operators::NO_RANGE;
use super::sanity::Times;
use super::scan::scan;
use super::tally::{Dispatch, Durations, GroupKey, GroupTally, Kernel};
use super::{
    Aggregate, Detail, Filter, Group, GroupBy, Normalization, Query, Spread, Workload, sanity,
};
use crate::base::table::shorten;
use crate::base::text::{counted, printable};
use crate::catalog::{Block, CatalogError, Metric, SelectionError, Table};
use crate::recording::dispatch::{PatternError, ReadError, Shape};

#[derive(Debug, thiserror::Error)]
pub enum AnalysisError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// What was asked for does not fit the workload.
    #[error("{0}")]
    Request(String),
    #[error("there is no kernel of rank {rank} among {}, ranked from 0; --list-stats shows them", counted(*kernels, "kernel"))]
    NoSuchRank { rank: usize, kernels: usize },
}

pub struct Analysis {
    pub by: GroupBy,
    pub aggregate: Aggregate,
    pub normalization: Normalization,
    pub blocks: Vec<Block>,
    /// Heaviest first, so that a kernel's rank is its position. Those that the kernel filter
    /// leaves out are here too.
    pub kernels: Vec<KernelTime>,
    /// The first dispatches that pass the filter.
    pub dispatches: Vec<Dispatch>,
    /// Kernels, shapes and ranges heaviest first; dispatches, GPUs and ranks by their numbers.
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug)]
pub struct KernelTime {
    pub kernel: Kernel,
    /// The name, with the code hash where several builds share it.
    pub label: String,
    pub launch_count: u64,
    /// The durations, in nanoseconds.
    pub time: Spread,
    pub time_pct: Option<f64>,
    /// Of all its launches, if the GPU was emulated.
    pub instructions: f64,
    /// Whether the kernel filter lets it through.
    pub is_chosen: bool,
}

impl Analysis {
    /// Each table, with its metrics and the indexes under which a [`Group`] knows them.
    pub fn tables(&self) -> impl Iterator<Item = (&Block, &Table, Vec<(MetricIndex, &Metric)>)> {
        let mut indexes = (0..).map(MetricIndex);
        let tables = self
            .blocks
            .iter()
            .flat_map(|block| block.tables.iter().map(move |table| (block, table)));
        tables.map(move |(block, table)| {
            let metrics = table
                .metrics
                .iter()
                .zip(&mut indexes)
                .map(|(metric, index)| (index, metric));
            (block, table, metrics.collect())
        })
    }

    pub fn metrics(&self) -> impl Iterator<Item = (MetricIndex, &Metric)> {
        self.tables().flat_map(|(_, _, metrics)| metrics)
    }

    /// The kernels that pass the filter, with their ranks.
    pub fn chosen_kernels(&self) -> impl Iterator<Item = (usize, &KernelTime)> + Clone {
        self.kernels
            .iter()
            .enumerate()
            .filter(|(_, kernel)| kernel.is_chosen)
    }

    /// The heaviest of the chosen kernels with their ranks, each on a new line.
    pub fn kernel_lines(&self) -> String {
        const LISTED_KERNELS: usize = 10;
        let kernels = self.chosen_kernels().take(LISTED_KERNELS);
        kernels
            .map(|(rank, kernel)| format!("\n  {rank}  {}", shorten(&printable(&kernel.label), 90)))
            .collect()
    }

    pub fn launch_count(&self) -> u64 {
        self.groups.iter().map(|group| group.launch_count).sum()
    }
}

/// Scans the workload, twice if the filter chooses kernels by rank. What there is to warn of is
/// added to the recording's warnings.
pub fn analyze(workload: &Workload, query: &Query<'_>) -> Result<Analysis, AnalysisError> {
    let ranking = ranking(workload, query)?;
    let formulas = Arc::new(Formulas::new(workload, query));
    let (mut tally, doubts) = scan(workload, query, &formulas, &ranking, Times::Checked)?;
    if doubts.conclude(workload) == Times::Withheld {
        (tally, _) = scan(workload, query, &formulas, &ranking, Times::Withheld)?;
    }
    sanity::withhold_dead_counters(workload, &mut tally.groups, || {
        let whole = Query {
            filter: Filter::default(),
            by: GroupBy::All,
            detail: Detail::All,
            ..query.clone()
        };
        let scanned = (!query.filter.is_open())
            .then(|| scan(workload, &whole, &formulas, &[], Times::Checked));
        Some(scanned?.ok()?.0)
    });
    let kernels = top_kernels(tally.kernels, &query.filter);
    let groups = groups(tally.groups, &kernels, &formulas, &query.detail);
    sanity::warn_of_gpus_and_times(workload, &groups);
    Ok(Analysis {
        by: query.by,
        aggregate: query.aggregate,
        normalization: query.normalization,
        blocks: query.blocks.clone(),
        kernels,
        dispatches: tally.dispatches,
        groups,
    })
}

pub(super) fn ranking(
    workload: &Workload,
    query: &Query<'_>,
) -> Result<Vec<Kernel>, AnalysisError> {
    let Some(rank) = query.filter.highest_rank() else {
        return Ok(Vec::new());
    };
    let filter = Filter {
        kernels: Vec::new(),
        ..query.filter.clone()
    };
    let timing = Query {
        filter,
        by: GroupBy::All,
        progress: query.progress,
        ..Query::default()
    };
    let kernels = analyze(workload, &timing)?.kernels;
    if rank >= kernels.len() && !kernels.is_empty() {
        return Err(AnalysisError::NoSuchRank {
            rank,
            kernels: kernels.len(),
        });
    }
    Ok(kernels.into_iter().map(|timed| timed.kernel).collect())
}

fn top_kernels(timed: HashMap<Kernel, Durations>, filter: &Filter) -> Vec<KernelTime> {
    let mut timed: Vec<_> = timed.into_iter().collect();
    timed.sort_by(|a, b| {
        b.1.weight()
            .total_cmp(&a.1.weight())
            .then_with(|| a.0.cmp(&b.0))
    });
    let total_ns: f64 = timed
        .iter()
        .map(|(_, durations)| durations.time.sum())
        .sum();
    let mut builds = HashMap::<Arc<str>, usize>::default();
    for (kernel, _) in &timed {
        *builds.entry(kernel.name.clone()).or_default() += 1;
    }
    let entry = |(rank, (kernel, durations)): (usize, (Kernel, Durations))| KernelTime {
        label: match builds[&kernel.name] {
            1 => kernel.name.to_string(),
            _ => format!("{} [{}]", kernel.name, kernel.code_hash),
        },
        launch_count: durations.launches,
        time_pct: percent(&durations.time, total_ns),
        time: durations.time,
        instructions: durations.instructions,
        is_chosen: filter.admits_kernel(&kernel.name, |wanted| wanted == rank),
        kernel,
    };
    timed.into_iter().enumerate().map(entry).collect()
}

fn percent(time: &Spread, total_ns: f64) -> Option<f64> {
    (total_ns > 0.0).then(|| time.sum() / total_ns * 100.0)
}

fn groups(
    tallies: HashMap<GroupKey, GroupTally>,
    kernels: &[KernelTime],
    formulas: &Arc<Formulas>,
    detail: &Detail,
) -> Vec<Group> {
    let ranks: HashMap<&Kernel, usize> = kernels
        .iter()
        .enumerate()
        .map(|(rank, timed)| (&timed.kernel, rank))
        .collect();
    let total_ns = kernels.iter().map(|timed| timed.time.sum()).sum();
    let all_instructions: f64 = kernels.iter().map(|timed| timed.instructions).sum();
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by(|(a, ours), (b, theirs)| match (a, b) {
        (GroupKey::Kernel(a), GroupKey::Kernel(b)) => ranks[a].cmp(&ranks[b]),
        (GroupKey::Range(_) | GroupKey::Operator(_) | GroupKey::Shape(..), _) => theirs
            .durations
            .weight()
            .total_cmp(&ours.durations.weight())
            .then_with(|| a.cmp(b)),
        _ => a.cmp(b),
    });
    let origins: BTreeSet<String> = tallies.iter().map(|(key, _)| origin(key)).collect();
    let group = |(key, tally): (GroupKey, GroupTally)| {
        let mut label = match &key {
            GroupKey::All => "all".to_owned(),
            GroupKey::Kernel(kernel) => kernels[ranks[kernel]].label.clone(),
            GroupKey::Dispatch { id, kernel, .. } => {
                format!("dispatch {id}: {}", kernels[ranks[kernel]].label)
            }
            GroupKey::Gpu { gpu_id, .. } => format!("gpu {gpu_id}"),
            GroupKey::Rank(rank) => format!("rank {rank}"),
            GroupKey::Range(path) | GroupKey::Operator(path) if path.is_empty() => {
                NO_RANGE.to_owned()
            }
            GroupKey::Range(path) | GroupKey::Operator(path) => path.to_string(),
            GroupKey::Shape(kernel, grid, workgroup) => {
                let [grid, workgroup] = Shape {
                    grid: *grid,
                    workgroup: *workgroup,
                    ..Shape::default()
                }
                .extents();
                format!(
                    "{} grid={grid} wg={workgroup}",
                    kernels[ranks[kernel]].label
                )
            }
        };
        if origins.len() > 1 {
            label = format!("{} {label}", origin(&key));
        }
        let is_detailed = match detail {
            Detail::All => true,
            Detail::Groups(keys) => keys.contains(&key),
        };
        let mut group = Group::new(key, label, tally, formulas, is_detailed);
        group.kernel_rank = group.kernel.as_ref().map(|kernel| ranks[kernel]);
        group.time_pct = percent(&group.time, total_ns);
        group.instructions_pct =
            (all_instructions > 0.0).then(|| 100.0 * group.instructions / all_instructions);
        group
    };
    tallies.into_iter().map(group).collect()
}

/// What counts the number in a key. A label names it where there are several.
fn origin(key: &GroupKey) -> String {
    match key {
        GroupKey::Dispatch {
            rank, process: 0, ..
        } => format!("rank {rank}"),
        GroupKey::Dispatch { rank, process, .. } => format!("rank {rank} process {process}"),
        GroupKey::Gpu { host, .. } => host.to_string(),
        _ => String::new(),
    }
}
