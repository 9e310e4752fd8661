//! Comparing two workloads, for `diff` and for `analyze` with two paths.

use std::path::Path;

use super::Exit;
use super::blocks::{BlockArgs, check_selection};
use super::destination::{Destination, ReportFormat};
use super::inputs::Inputs;
use super::progress::with_progress;
use super::view::{ComputeArgs, nothing_matched, resolve_blocks};
use crate::analysis::diff::{
    Comparison, Gate, Judgement, Matchup, Pairing, judge, with_gated_metrics,
};
use crate::analysis::{Filter, GroupBy, Query};
use crate::base::log;
use crate::catalog::Selection;
use crate::report::diff::{self, DiffReport};

pub struct Request<'a> {
    pub paths: [&'a Path; 2],
    pub filters: [Filter; 2],
    pub pairing: Pairing,
    pub by: GroupBy,
    pub blocks: &'a BlockArgs,
    pub compute: &'a ComputeArgs,
    pub gates: &'a [Gate],
    pub min_share_pct: Option<f64>,
    pub listed_kernels: usize,
    pub destination: &'a Destination,
}

pub fn run(request: &Request<'_>) -> anyhow::Result<Exit> {
    let (definitions, given) = resolve_blocks(request.blocks, request.paths[1])?;
    let mut selection = with_gated_metrics(&given, request.gates, &definitions)?;
    let open = |side: usize| {
        request
            .compute
            .open(request.paths[side], &definitions, &request.filters[side])
    };
    let workloads = [open(0)?, open(1)?];
    let is_on_work = |gate: &Gate| {
        gate.metric()
            .is_some_and(|key| key.starts_with("work.") || key.starts_with("20."))
    };
    if given.is_everything() && (workloads[1].is_emulated() || request.gates.iter().any(is_on_work))
    {
        selection = with_gated_metrics(&Selection::of_emulated_gpu(), request.gates, &definitions)?;
    }
    let mut inputs = Inputs::default();
    for (path, workload) in request.paths.iter().zip(&workloads) {
        inputs.add_recording(path, workload.recording());
    }
    request.destination.spare(&inputs)?;
    if let Some(catalog) = &workloads[1].catalog {
        check_selection(&given, catalog)?;
    }
    let matchup = Matchup {
        filters: request.filters.clone(),
        pairing: request.pairing,
        selection,
        detailed_pairs: matches!(
            request.destination.format(),
            ReportFormat::Text | ReportFormat::Markdown
        )
        .then_some(request.listed_kernels),
        query: Query {
            metrics_of_all: request
                .gates
                .iter()
                .filter_map(Gate::metric)
                .map(str::to_owned)
                .collect(),
            by: request.by,
            aggregate: request.compute.aggregate,
            normalization: request.compute.normalization,
            ..Query::default()
        },
    };
    let sides = with_progress(|progress| matchup.sides(workloads.each_ref(), Some(progress)))?;
    for (workload, name) in workloads.iter().zip(["base", "new"]) {
        for warning in workload.recording().warnings.to_vec() {
            log::warn(format_args!("{name}: {warning}"));
        }
    }
    if let Some(empty) = sides
        .iter()
        .position(|side| side.analysis.groups.is_empty())
    {
        return nothing_matched(&workloads[empty], &request.filters[empty]);
    }
    request.report(&matchup.compare(&sides)?)
}

impl Request<'_> {
    fn report(&self, comparison: &Comparison<'_>) -> anyhow::Result<Exit> {
        let gates = judge(self.gates, comparison, self.min_share_pct);
        let report = DiffReport {
            comparison,
            gates: &gates,
            listed_kernels: self.listed_kernels,
            lists_all_metrics: self.blocks.is_given(),
            labels: diff::labels_of(comparison),
        };
        let to = self.destination;
        match to.format() {
            ReportFormat::Text | ReportFormat::Markdown => {
                to.write_page(|page| report.write_text(page))
            }
            ReportFormat::Csv => to.write(|out| report.write_csv(out)),
            ReportFormat::Json => to.write(|out| report.write_json(out)),
            ReportFormat::Html => to.write(|out| report.write_html(out)),
        }?;
        if to.format() != ReportFormat::Text || to.is_file() {
            report.gate_lines().iter().for_each(log::info);
        }
        let any = |judgement| gates.iter().any(|gate| gate.judgement() == judgement);
        Ok(match (any(Judgement::Failed), any(Judgement::Undecided)) {
            (true, _) => Exit::Finding,
            (_, true) => Exit::NoVerdict,
            _ => Exit::Fine,
        })
    }
}
