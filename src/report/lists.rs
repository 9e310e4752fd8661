//! Blocks 0 and 1: the top kernels, the first dispatches and the GPUs.

use std::collections::BTreeSet;

use super::Report;
use super::units::percent;
use crate::analysis::{Analysis, Filter, Flag, Flags, ProcessOnGpu};
use crate::base::table::{Cell, Table, shorten};
use crate::recording::dispatch::Recording;

/// What the other columns of a list leave for a kernel's name.
const KERNEL_LIST_FIGURES: usize = 56;
const DISPATCH_LIST_FIGURES: usize = 58;

/// Every chosen kernel, unrounded, for CSV and JSON.
pub fn kernel_stats(report: &Report<'_>) -> Table {
    let mut table = Table::new([
        "rank",
        "kernel",
        "count",
        "sum_ns",
        "mean_ns",
        "median_ns",
        "pct",
        "code_hash",
        "flags",
    ]);
    for (rank, timed) in report.analysis.chosen_kernels() {
        table.push([
            rank.into(),
            timed.label.as_str().into(),
            timed.launch_count.into(),
            timed.time.sum().into(),
            timed.time.mean().into(),
            timed.time.median().into(),
            timed.time_pct.into(),
            (*timed.kernel.code_hash).into(),
            Flags::default()
                .with_if(Flag::Approximate, timed.time.is_approximate())
                .to_string()
                .into(),
        ]);
    }
    super::with_source(report.workload, table)
}

pub(super) fn top_kernels(report: &Report<'_>, rows: usize, width: usize) -> Table {
    let mut table = Table::new([
        "#", "kernel", "launches", "total", "mean", "median", "time %",
    ]);
    for (rank, timed) in report.analysis.chosen_kernels().take(rows) {
        let median = match report.duration(timed.time.median()) {
            Cell::Figure(median) if timed.time.is_approximate() => {
                Cell::Figure(format!("~{median}"))
            }
            exact => exact,
        };
        table.push([
            rank.into(),
            report
                .name(&timed.label, width - KERNEL_LIST_FIGURES)
                .into(),
            timed.launch_count.into(),
            report.duration(Some(timed.time.sum())),
            report.duration(timed.time.mean()),
            median,
            percent(timed.time_pct),
        ]);
    }
    table
}

pub(super) fn first_dispatches(report: &Report<'_>, width: usize) -> Table {
    let dispatches = &report.analysis.dispatches;
    let has_ranks = dispatches.iter().any(|dispatch| dispatch.site.rank > 0);
    let has_other_ids = dispatches
        .iter()
        .any(|it| it.recorded_id.is_some_and(|id| id != it.id));
    let figures = DISPATCH_LIST_FIGURES + if has_other_ids { 13 } else { 0 };
    let mut table = Table::new([
        "dispatch",
        "id in files",
        "rank",
        "kernel",
        "gpu",
        "grid",
        "workgroup",
        "duration",
        "range",
    ]);
    for dispatch in dispatches {
        let site = &dispatch.site;
        let [grid, workgroup] = site.shape.extents();
        table.push([
            dispatch.id.into(),
            dispatch.recorded_id.filter(|_| has_other_ids).into(),
            has_ranks.then_some(site.rank).into(),
            report
                .name(&site.kernel, width.saturating_sub(figures))
                .into(),
            site.gpu_id.into(),
            Cell::Figure(grid),
            Cell::Figure(workgroup),
            report.duration(Some(dispatch.duration_ns)),
            (!site.range.is_empty()).then_some(&*site.range).into(),
        ]);
    }
    table.drop_empty_columns();
    table
}

/// The listed dispatches, unrounded, for CSV and JSON.
pub(super) fn dispatch_stats(report: &Report<'_>) -> Table {
    let mut table = Table::new([
        "dispatch_id",
        "rank",
        "kernel",
        "gpu_id",
        "grid",
        "workgroup",
        "duration_ns",
        "range",
        "recorded_id",
    ]);
    for dispatch in &report.analysis.dispatches {
        let site = &dispatch.site;
        let [grid, workgroup] = site.shape.extents();
        table.push([
            dispatch.id.into(),
            site.rank.into(),
            (*site.kernel).into(),
            site.gpu_id.into(),
            grid.into(),
            workgroup.into(),
            dispatch.duration_ns.into(),
            (*site.range).into(),
            dispatch.recorded_id.into(),
        ]);
    }
    super::with_source(report.workload, table)
}

/// A row for each fact of each GPU that ran a chosen launch.
pub fn system_facts(report: &Report<'_>) -> Table {
    let mut table = Table::new(["host", "gpu_id", "field", "value", "flags"]);
    for agent in report.agents() {
        let recorded = &report.workload.recording().agents[agent];
        for row in report.workload.gpus[agent].system_info() {
            let flags = Flags::default()
                .with_if(Flag::Assumed, row.assumed)
                .to_string();
            table.push([
                recorded.host.as_str().into(),
                recorded.gpu_id.into(),
                row.field.into(),
                row.value.into(),
                flags.into(),
            ]);
        }
    }
    table
}

/// One GPU's facts for people: a label, which gives the unit, and a value.
pub(super) fn labelled_facts(
    report: &Report<'_>,
    agent: usize,
) -> impl Iterator<Item = [String; 2]> + use<> {
    let facts = report.workload.gpus[agent].system_info().into_iter();
    facts.filter(|fact| fact.field != "command").map(|fact| {
        let doubt = if fact.assumed { " (assumed)" } else { "" };
        [fact.label, format!("{}{doubt}", fact.value)]
    })
}

impl Report<'_> {
    /// The agents that ran a chosen launch.
    pub(super) fn agents(&self) -> BTreeSet<usize> {
        let places = self
            .analysis
            .groups
            .iter()
            .flat_map(|group| group.timelines.keys());
        places.map(|place| place.agent).collect()
    }
}

/// For a user whose filters matched nothing.
pub fn what_ran(all: &Analysis) -> String {
    let lines = all.kernel_lines();
    let places = all.groups.iter().flat_map(|group| group.timelines.keys());
    let listed = |number: fn(&ProcessOnGpu) -> u32| {
        let numbers: BTreeSet<u32> = places.clone().map(number).collect();
        shorten(
            &numbers
                .iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join(" "),
            30,
        )
        .into_owned()
    };
    format!(
        "{} (GPU ids: {}; ranks: {}); the heaviest are:{lines}",
        super::extent(all),
        listed(|place| place.gpu_id),
        listed(|place| place.rank),
    )
}

/// How the numbers that a filter was given read in another tool's files, where that differs.
pub fn other_numbering(recording: &Recording, filter: &Filter, analysis: &Analysis) -> Vec<String> {
    let first = analysis
        .dispatches
        .first()
        .filter(|_| !filter.dispatches.is_empty());
    let of_dispatches = first.and_then(|dispatch| {
        let (id, recorded) = (dispatch.id, dispatch.recorded_id.filter(|&it| it != dispatch.id)?);
        Some(format!("-d counts dispatches from 0: dispatch {id} has the id {recorded} in the recording's files"))
    });
    let pairs = recording
        .recorded_gpu_ids
        .iter()
        .filter(|_| !filter.gpu_ids.is_empty());
    let pairs = Vec::from_iter(pairs.map(|(ours, theirs)| format!("{ours} is GPU {theirs}")));
    let of_gpus = (!pairs.is_empty()).then(|| {
        format!(
            "--gpu-id counts from 0: {} in the recording's files",
            pairs.join(", ")
        )
    });
    of_dispatches.into_iter().chain(of_gpus).collect()
}
