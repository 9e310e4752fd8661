//! Comparing two workloads, for `diff` and for `analyze` with two paths.

use std::path::Path;

use anyhow::bail;

use super::Exit;
use super::blocks::{BlockArgs, check_selection};
use super::destination::{Destination, ReportFormat};
use super::progress::with_progress;
use super::view::{ComputeArgs, kernel_lines, nothing_matched, resolve_blocks};
use crate::analysis::diff::{Comparison, Gate, Judgement, Side};
use crate::analysis::roofline::{BLOCK as ROOFLINE_BLOCK, Ceilings, Choice, Roofline};
use crate::analysis::{Analysis, Filter, GroupBy, KernelChoice, Query, Workload};
use crate::catalog::{Catalog, Definitions, Metric, Row, Selection};
use crate::log;
use crate::report::diff::DiffReport;

pub struct Request<'a> {
    pub paths: [&'a Path; 2],
    pub filters: [Filter; 2],
    pub pairing: Pairing,
    pub by: GroupBy,
    pub blocks: &'a BlockArgs,
    pub compute: &'a ComputeArgs,
    pub gates: &'a [Gate],
    pub listed_kernels: usize,
    pub destination: &'a Destination,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    /// Both sides have the same filter.
    ByName,
    /// Each side has its own, so one kernel is paired with one whatever its name.
    Selections,
    /// Each side's filter names one kernel.
    TwoKernels,
}

pub fn run(request: &Request<'_>) -> anyhow::Result<Exit> {
    let (definitions, given) = resolve_blocks(request.blocks, request.paths[1])?;
    let selection = with_gated_metrics(&given, request.gates, &definitions)?;
    let open = |side: usize| {
        request
            .compute
            .open(request.paths[side], &definitions, &request.filters[side])
    };
    let workloads = [open(0)?, open(1)?];
    if let Some(catalog) = &workloads[1].catalog {
        check_selection(&given, catalog)?;
    }
    let mut filters = request.filters.clone();
    let base = request.side(&workloads[0], &filters[0], &selection)?;
    if request.pairing == Pairing::ByName {
        filters[1].kernels = named_as_in(&base.analysis, &filters[1].kernels)?;
    }
    let sides = [base, request.side(&workloads[1], &filters[1], &selection)?];
    for (workload, name) in workloads.iter().zip(["base", "new"]) {
        for warning in workload.recording().warnings.to_vec() {
            log::warn(format_args!("{name}: {warning}"));
        }
    }
    if let Some(empty) = sides
        .iter()
        .position(|side| side.analysis.groups.is_empty())
    {
        return nothing_matched(&workloads[empty], &filters[empty]);
    }
    let comparison = Comparison::new(&sides[0], &sides[1], request.pairs_in_order(&sides)?);
    request.report(&comparison)
}

/// Ranks move when kernels change, so those of the base choose for both sides.
fn named_as_in(base: &Analysis, choices: &[KernelChoice]) -> anyhow::Result<Vec<KernelChoice>> {
    let named = |choice: &KernelChoice| {
        let kernel = base
            .chosen_kernels()
            .find(|(rank, _)| matches!(choice, KernelChoice::Rank(wanted) if wanted == rank));
        let Some((_, kernel)) = kernel else {
            return Ok(choice.clone());
        };
        // Demanglers differ in their spaces.
        let letters = kernel.kernel.name.chars().filter(|&c| c != ' ');
        let letters: String = letters
            .map(|c| regex_lite::escape(&c.to_string()) + " *")
            .collect();
        Ok(format!("^ *{letters}$").parse::<KernelChoice>()?)
    };
    choices.iter().map(named).collect()
}

/// The blocks that were asked for, and the metrics of the gates.
fn with_gated_metrics(
    given: &Selection,
    gates: &[Gate],
    definitions: &Definitions,
) -> anyhow::Result<Selection> {
    let mut selection = given.clone();
    for (gate, subject) in gates.iter().filter_map(|gate| Some((gate, gate.metric()?))) {
        let word = if Roofline::is_meant_by(subject) {
            ROOFLINE_BLOCK.to_string()
        } else {
            subject.to_owned()
        };
        let gated = Selection::parse(&[word], definitions)
            .map_err(|error| anyhow::anyhow!("--fail-if takes `time` or a metric: {error}"))?;
        let is_gated = |metric: &Metric| gate.is_on(metric) && metric.id.row != Row::EachChannel;
        let has_it = |catalog: Catalog| {
            catalog.metrics().any(is_gated) || Roofline::metrics_of(&catalog).iter().any(is_gated)
        };
        if !definitions.catalogs().flatten().any(has_it) {
            bail!(
                "--fail-if takes `time` or a metric with one value, which `{subject}` is not; `rocpmc diff BASE NEW --format csv` lists the keys"
            );
        }
        selection = selection.union(&gated);
    }
    Ok(selection)
}

impl Request<'_> {
    fn pairs_in_order(&self, sides: &[Side<'_>; 2]) -> anyhow::Result<bool> {
        let are_all =
            |count: fn(&Analysis) -> usize| sides.iter().all(|side| count(&side.analysis) == 1);
        if self.pairing == Pairing::TwoKernels {
            sides
                .iter()
                .try_for_each(|side| require_one_kernel(&side.analysis))?;
        }
        let is_one_each = are_all(|analysis| analysis.groups.len())
            || self.by == GroupBy::Dispatch
                && are_all(|analysis| analysis.chosen_kernels().count());
        Ok(self.pairing != Pairing::ByName && is_one_each)
    }

    fn report(&self, comparison: &Comparison<'_>) -> anyhow::Result<Exit> {
        let gates: Vec<_> = self
            .gates
            .iter()
            .map(|gate| gate.judge(comparison, self.gates.len()))
            .collect();
        let report = DiffReport {
            comparison,
            gates: &gates,
            listed_kernels: self.listed_kernels,
            lists_all_metrics: self.blocks.is_given(),
        };
        let to = self.destination;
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

    fn side<'a>(
        &self,
        workload: &'a Workload,
        filter: &Filter,
        selection: &Selection,
    ) -> anyhow::Result<Side<'a>> {
        let mut query = Query {
            blocks: workload.blocks(selection),
            filter: filter.clone(),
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

fn require_one_kernel(analysis: &Analysis) -> anyhow::Result<()> {
    match analysis.chosen_kernels().count() {
        1 => Ok(()),
        count => bail!(
            "a name that should choose one kernel matches {count}; give a longer name or a rank:{}",
            kernel_lines(analysis)
        ),
    }
}
