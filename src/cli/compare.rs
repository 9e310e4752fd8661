//! Comparing two workloads, for `diff` and for `analyze` with two paths.

use std::path::Path;

use super::Exit;
use super::blocks::BlockArgs;
use super::destination::{Destination, ReportFormat};
use super::progress::with_progress;
use super::view::{ComputeArgs, nothing_matched};
use crate::analysis::diff::{Comparison, Gate, Judgement, Side};
use crate::analysis::roofline::{Ceilings, Choice, Roofline};
use crate::analysis::{Filter, GroupBy, Query, Workload};
use crate::catalog::{Definitions, Selection};
use crate::log;
use crate::report::diff::DiffReport;

pub struct Request<'a> {
    pub paths: [&'a Path; 2],
    pub filters: [Filter; 2],
    /// The filters name what is to be compared, so one kernel is paired with one whatever its name.
    pub pairs_in_order: bool,
    pub by: GroupBy,
    pub blocks: &'a BlockArgs,
    pub compute: &'a ComputeArgs,
    pub gates: &'a [Gate],
    pub listed_kernels: usize,
    pub destination: &'a Destination,
}

pub fn run(request: &Request<'_>) -> anyhow::Result<Exit> {
    let (definitions, selection) = request.selection()?;
    let open = |side: usize| {
        request
            .compute
            .open(request.paths[side], &definitions, &request.filters[side])
    };
    let workloads = [open(0)?, open(1)?];
    let sides = [
        request.side(&workloads[0], 0, &selection)?,
        request.side(&workloads[1], 1, &selection)?,
    ];
    for (side, name) in sides.iter().zip(["base", "new"]) {
        side.workload
            .recording()
            .warnings
            .to_vec()
            .iter()
            .for_each(|warning| log::warn(format_args!("{name}: {warning}")));
    }
    if let Some(empty) = sides
        .iter()
        .position(|side| side.analysis.groups.is_empty())
    {
        return nothing_matched(&workloads[empty], &request.filters[empty]);
    }
    let is_one_each = sides.iter().all(|side| side.analysis.groups.len() == 1);
    let comparison = Comparison::new(&sides[0], &sides[1], request.pairs_in_order && is_one_each);
    let gates: Vec<_> = request
        .gates
        .iter()
        .map(|gate| gate.judge(&comparison, request.gates.len()))
        .collect();
    let report = DiffReport {
        comparison: &comparison,
        gates: &gates,
        listed_kernels: request.listed_kernels,
        lists_all_metrics: request.blocks.is_given(),
    };
    let to = request.destination;
    match to.format() {
        ReportFormat::Text => to.write_page(|page| report.write_text(page)),
        ReportFormat::Csv => to.write(|out| report.write_csv(out)),
        ReportFormat::Json => to.write(|out| report.write_json(out)),
        ReportFormat::Html => to.write(|out| report.write_html(out)),
    }?;
    if to.format() != ReportFormat::Text || to.is_file() {
        report.gate_lines().iter().for_each(log::info);
    }
    let any = |judgement| gates.iter().any(|gate| gate.judgement == judgement);
    Ok(match (any(Judgement::Failed), any(Judgement::Undecided)) {
        (true, _) => Exit::Finding,
        (_, true) => Exit::NoVerdict,
        _ => Exit::Fine,
    })
}

impl Request<'_> {
    /// The blocks that were asked for, and the metrics of the gates.
    fn selection(&self) -> anyhow::Result<(Definitions, Selection)> {
        let (definitions, mut selection) = self.blocks.resolve()?;
        let gated = self.gates.iter().filter_map(Gate::metric);
        let gated: Vec<&str> = gated
            .map(|key| {
                if key.starts_with("roofline.") {
                    "4"
                } else {
                    key
                }
            })
            .collect();
        let gated_selection = Selection::parse(&gated, &definitions)
            .map_err(|error| anyhow::anyhow!("--fail-if takes `time` or a metric: {error}"))?;
        if !gated.is_empty() {
            selection = selection.union(&gated_selection);
        }
        Ok((definitions, selection))
    }

    fn side<'a>(
        &self,
        workload: &'a Workload,
        side: usize,
        selection: &Selection,
    ) -> anyhow::Result<Side<'a>> {
        let mut query = Query {
            blocks: workload.blocks(selection),
            filter: self.filters[side].clone(),
            by: self.by,
            aggregate: self.compute.aggregate,
            normalization: self.compute.normalization,
            ..Query::default()
        };
        if let Some(catalog) = &workload.catalog {
            Roofline::new(catalog, &Ceilings::default(), &Choice::default()).add_to(&mut query);
        }
        Ok(with_progress(|progress| {
            Side::new(
                workload,
                Query {
                    progress: Some(progress),
                    ..query
                },
            )
        })?)
    }
}
