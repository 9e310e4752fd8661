//! `rocpmc explain`.

use std::io::{self, Write};

use anyhow::bail;
use serde::Serialize;

use super::blocks::{ConfigArgs, check_selection};
use super::list_metrics::plain_unit;
use super::{Exit, terminal};
use crate::catalog::{Bounds, Catalog, Definitions, Metric, Selection};
use crate::output::{Cell, Format, Table, wrap, write_json};
use crate::text::printable;
use crate::{gpu, log};

const LABEL_WIDTH: usize = 10;

/// Say what a metric means, how it is computed, and what to do about a bad value
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc explain l2.hit_rate
  rocpmc explain 2.1.9 --arch gfx90a
  rocpmc explain 12.1                  Each metric of a table")]
pub struct Args {
    /// A metric's id or key; or a table, block or set, for all of its metrics
    #[arg(required = true, value_name = "ID_OR_KEY")]
    metrics: Vec<String>,
    /// Ids and formulas differ between architectures [default: this machine's GPU, or else gfx942]
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    config: ConfigArgs,
    /// How to print the explanation
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Serialize)]
struct Explanation<'a> {
    metric_id: String,
    key: &'a str,
    arch: &'a str,
    metric: &'a str,
    unit: String,
    description: &'a str,
    formula: &'a str,
    peak: Option<&'a str>,
    /// The variables and other metrics in the formula and the peak, as `name = formula`.
    terms: Vec<String>,
    counters: Vec<String>,
    range: Option<String>,
    caveat: Option<String>,
    advice: Option<&'a str>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let definitions = args.config.definitions()?;
    let selection = Selection::parse(&args.metrics, &definitions)?;
    selection.warnings().iter().for_each(log::warn);
    let catalog = match &args.arch {
        Some(arch) => definitions.catalog(arch)?,
        None => likeliest_catalog(&definitions, &selection)?,
    };
    check_selection(&selection, &catalog)?;
    let catalog = catalog.select(&selection);
    let explanations: Vec<_> = catalog
        .metrics()
        .map(|metric| explain(&catalog, metric))
        .collect();
    if explanations.is_empty() {
        bail!(
            "`{selection}` holds no metric on {0}; `rocpmc list-metrics {0}` lists them",
            catalog.arch
        );
    }
    terminal::print(|out| match args.format {
        Format::Text => write_text(&explanations, out),
        Format::Json => write_json(&explanations, out),
        Format::Csv => rows(&explanations).write(Format::Csv, out),
    })?;
    Ok(Exit::Fine)
}

/// That of this machine's GPU if it has all that was asked for; else the first one that does.
fn likeliest_catalog(definitions: &Definitions, selection: &Selection) -> anyhow::Result<Catalog> {
    let gpus = gpu::detect(&gpu::sysroot());
    let local = gpus
        .iter()
        .filter_map(|gpu| definitions.catalog(&gpu.arch).ok());
    let mut catalogs = local.chain(definitions.catalogs().flatten());
    match catalogs.find(|catalog| selection.unmatched(catalog).is_empty()) {
        Some(catalog) => Ok(catalog),
        None => bail!("no one architecture has all of `{selection}`; choose one with --arch"),
    }
}

fn explain<'a>(catalog: &'a Catalog, metric: &'a Metric) -> Explanation<'a> {
    let formula = catalog.written_formula(&metric.key).unwrap_or_default();
    let peak = catalog.written_peak(&metric.key);
    let terms = catalog.terms(&[formula, peak.unwrap_or_default()]);
    let lacking =
        (!metric.collectable).then(|| format!("It cannot be collected on {}.", catalog.arch));
    let caveats: Vec<String> = lacking.into_iter().chain(metric.caveat.clone()).collect();
    Explanation {
        metric_id: metric.id.to_string(),
        key: &metric.key,
        arch: &catalog.arch,
        metric: &metric.title,
        unit: plain_unit(metric),
        description: &metric.description,
        formula,
        peak,
        terms: terms
            .iter()
            .map(|(name, formula)| format!("{name} = {formula}"))
            .collect(),
        counters: metric.counters().iter().map(ToString::to_string).collect(),
        range: metric.bounds.map(range),
        caveat: (!caveats.is_empty()).then(|| caveats.join(" ")),
        advice: metric.advice.as_deref(),
    }
}

fn range(Bounds { min, max, clamp }: Bounds) -> String {
    let span = if max.is_finite() {
        format!("{min} to {max}")
    } else {
        format!("{min} or more")
    };
    let beyond = if clamp {
        "clamped and flagged"
    } else {
        "flagged"
    };
    format!("{span}; any other value is {beyond}")
}

fn write_text(explanations: &[Explanation<'_>], out: &mut dyn Write) -> io::Result<()> {
    for (position, it) in explanations.iter().enumerate() {
        let gap = if position > 0 { "\n\n" } else { "" };
        writeln!(
            out,
            "{gap}{}  {}  ({}, on {})\n",
            it.metric_id,
            printable(it.metric),
            it.key,
            it.arch
        )?;
        let mut field = |label: &str, text: &str| write_field(label, text, out);
        field("Meaning", it.description)?;
        field("Unit", &it.unit)?;
        field("Formula", it.formula)?;
        field("Peak", it.peak.unwrap_or_default())?;
        for (position, term) in it.terms.iter().enumerate() {
            field(if position == 0 { "Where" } else { "" }, term)?;
        }
        field("Counters", &it.counters.join(" "))?;
        field("Range", it.range.as_deref().unwrap_or_default())?;
        field("Caveat", it.caveat.as_deref().unwrap_or_default())?;
        field("Advice", it.advice.unwrap_or_default())?;
    }
    Ok(())
}

fn write_field(mut label: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines = wrap(&printable(&text), terminal::width() - LABEL_WIDTH);
    for line in lines.iter().filter(|line| !line.is_empty()) {
        writeln!(out, "{:<LABEL_WIDTH$}{line}", std::mem::take(&mut label))?;
    }
    Ok(())
}

fn rows(explanations: &[Explanation<'_>]) -> Table {
    let mut rows = Table::new([
        "metric_id",
        "key",
        "arch",
        "metric",
        "unit",
        "description",
        "formula",
        "peak",
        "terms",
        "counters",
        "range",
        "caveat",
        "advice",
    ]);
    for it in explanations {
        let (terms, counters) = (it.terms.join("; "), it.counters.join(" "));
        let always = [
            &it.metric_id,
            it.key,
            it.arch,
            it.metric,
            &it.unit,
            it.description,
            it.formula,
        ];
        let perhaps = [
            it.peak,
            Some(&terms),
            Some(&counters),
            it.range.as_deref(),
            it.caveat.as_deref(),
            it.advice,
        ];
        let cells = always.map(Some).into_iter().chain(perhaps).map(Cell::from);
        rows.push(cells.collect::<Vec<_>>());
    }
    rows
}
