//! `rocpmc explain`.

use std::io::{self, Write};

use anyhow::bail;
use serde::Serialize;

use super::blocks::{ConfigArgs, check_selection};
use super::list_metrics::plain_unit;
use super::{Exit, terminal};
use crate::analysis::RuleText;
use crate::analysis::roofline::Roofline;
use crate::catalog::{Bounds, Catalog, Definitions, Metric, Selection, suggest};
use crate::output::{Cell, Format, Table, wrap, write_json};
use crate::text::printable;
use crate::{gpu, log};

const LABEL_WIDTH: usize = 10;

/// Say what a metric or a finding means, how it is computed, and what to do about a bad value
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc explain l2.hit_rate
  rocpmc explain 2.1.9 --arch gfx90a
  rocpmc explain lds_bank_conflicts    When a finding is reported, and why
  rocpmc explain 12.1                  Each metric of a table")]
pub struct Args {
    /// A metric's id or key, or a finding's key; or a table, block or set, for all of its metrics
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

/// For a rule, `formula` is its condition and `description` the reason for its thresholds.
#[derive(Default, Serialize)]
struct Explanation<'a> {
    /// A rule has none.
    metric_id: Option<String>,
    key: &'a str,
    arch: &'a str,
    metric: &'a str,
    unit: String,
    description: &'a str,
    formula: String,
    peak: Option<String>,
    /// The variables and other metrics in the formula and the peak, as `name = formula`.
    terms: Vec<String>,
    counters: Vec<String>,
    range: Option<String>,
    caveat: Option<String>,
    advice: Option<&'a str>,
    gain_pct: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let definitions = args.config.definitions()?;
    let words = Words::sort(&args.metrics, &definitions)?;
    let catalog = match &args.arch {
        Some(arch) => definitions.catalog(arch)?,
        None => likeliest_catalog(&definitions, &words)?,
    };
    let roofline = words.roofline_metrics(&catalog)?;
    let mut selected = None;
    if let Some(selection) = &words.selection {
        selection.warnings().iter().for_each(log::warn);
        check_selection(selection, &catalog)?;
        selected = Some(catalog.select(selection));
    }
    let metrics = selected.iter().flat_map(Catalog::metrics).chain(&roofline);
    let rules = words
        .rules
        .iter()
        .filter_map(|key| RuleText::of(key, &catalog));
    let explanations: Vec<_> = metrics
        .map(|metric| explain(&catalog, metric))
        .chain(rules.map(|rule| explain_rule(&catalog, rule)))
        .collect();
    if explanations.is_empty() {
        bail!(
            "`{0}` holds no metric on {1}; `rocpmc list-metrics {1}` lists them",
            args.metrics.join(" "),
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

/// What was asked for, by where it is defined.
struct Words<'a> {
    rules: Vec<&'a str>,
    roofline: Vec<&'a str>,
    selection: Option<Selection>,
}

impl<'a> Words<'a> {
    fn sort(arguments: &'a [String], definitions: &Definitions) -> anyhow::Result<Self> {
        let words = arguments.iter().flat_map(|text| text.split([',', ' ']));
        let (rules, others): (Vec<&str>, Vec<&str>) = words
            .filter(|word| !word.is_empty())
            .partition(|word| RuleText::keys().any(|key| key == *word));
        let (roofline, others): (Vec<&str>, Vec<&str>) = others
            .into_iter()
            .partition(|word| Roofline::is_meant_by(word));
        let parse = || {
            Selection::parse(&others, definitions).map_err(|error| {
                let undotted = others
                    .iter()
                    .filter(|word| word.contains('_') && !word.contains('.'));
                let near: Vec<String> = undotted
                    .flat_map(|word| suggest::nearest(word, RuleText::keys()))
                    .collect();
                if near.is_empty() {
                    anyhow::anyhow!(error)
                } else {
                    anyhow::anyhow!("{error}. Findings with such a name: {}", near.join(", "))
                }
            })
        };
        let selection = (!others.is_empty()).then(parse).transpose()?;
        Ok(Self {
            rules,
            roofline,
            selection,
        })
    }

    fn roofline_metrics(&self, catalog: &Catalog) -> anyhow::Result<Vec<Metric>> {
        if self.roofline.is_empty() {
            return Ok(Vec::new());
        }
        let takes = |word: &str, metric: &Metric| {
            metric.key == word || format!("{}.", metric.id).starts_with(&format!("{word}."))
        };
        let mut metrics = Roofline::metrics_of(catalog);
        for word in &self.roofline {
            if !metrics.iter().any(|metric| takes(word, metric)) {
                let near = suggest::nearest(word, metrics.iter().map(|metric| &metric.key));
                bail!(
                    "the roofline of {} has no `{word}`{}. `rocpmc explain 4` lists what it has",
                    catalog.arch,
                    suggest::hint(&near)
                );
            }
        }
        metrics.retain(|metric| self.roofline.iter().any(|word| takes(word, metric)));
        Ok(metrics)
    }
}

/// That of this machine's GPU if it has all that was asked for; else the first one that does.
fn likeliest_catalog(definitions: &Definitions, words: &Words<'_>) -> anyhow::Result<Catalog> {
    let gpus = gpu::detect(&gpu::sysroot());
    let local = gpus
        .iter()
        .filter_map(|gpu| definitions.catalog(&gpu.arch).ok());
    let mut problem = None;
    for catalog in local.chain(definitions.catalogs().flatten()) {
        if words
            .selection
            .iter()
            .all(|selection| selection.unmatched(&catalog).is_empty())
        {
            match words.roofline_metrics(&catalog) {
                Ok(_) => return Ok(catalog),
                Err(error) => problem = problem.or(Some(error)),
            }
        }
    }
    Err(problem.unwrap_or_else(|| {
        anyhow::anyhow!("no one architecture has all of these; choose one with --arch")
    }))
}

fn explain_rule(catalog: &Catalog, rule: RuleText) -> Explanation<'_> {
    let terms = rule.terms.iter();
    Explanation {
        key: rule.key,
        arch: &catalog.arch,
        metric: rule.title,
        description: rule.reason,
        formula: rule.condition,
        terms: terms
            .map(|(name, formula)| format!("{name} = {formula}"))
            .collect(),
        caveat: (rule.counters.is_none()).then(|| {
            format!(
                "It is never reported on {}, which lacks an input.",
                catalog.arch
            )
        }),
        counters: rule.counters.unwrap_or_default(),
        advice: Some(rule.advice),
        gain_pct: rule.gain_pct,
        ..Explanation::default()
    }
}

fn explain<'a>(catalog: &'a Catalog, metric: &'a Metric) -> Explanation<'a> {
    let formula = catalog.written_formula(&metric.key);
    let peak = catalog.written_peak(&metric.key);
    let terms = catalog.terms(&[formula.unwrap_or_default(), peak.unwrap_or_default()]);
    // The roofline's metrics are put together at run time, so they have no written form.
    let (formula, peak) = match formula {
        Some(formula) => (formula.to_owned(), peak.map(str::to_owned)),
        None => (
            metric.formula.to_string(),
            metric.peak.as_ref().map(ToString::to_string),
        ),
    };
    let lacking =
        (!metric.collectable).then(|| format!("It cannot be collected on {}.", catalog.arch));
    let caveats: Vec<String> = lacking.into_iter().chain(metric.caveat.clone()).collect();
    Explanation {
        metric_id: Some(metric.id.to_string()),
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
        gain_pct: None,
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
            it.metric_id.as_deref().unwrap_or("Finding"),
            printable(it.metric),
            it.key,
            it.arch
        )?;
        let mut field = |label: &str, text: &str| write_field(label, text, out);
        let [meaning, formula] = match it.metric_id {
            Some(_) => ["Meaning", "Formula"],
            None => ["Reason", "Condition"],
        };
        field(meaning, it.description)?;
        field("Unit", &it.unit)?;
        field(formula, &it.formula)?;
        field("Peak", it.peak.as_deref().unwrap_or_default())?;
        field("Gain, %", it.gain_pct.as_deref().unwrap_or_default())?;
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
        "gain_pct",
    ]);
    for it in explanations {
        let (terms, counters) = (it.terms.join("; "), it.counters.join(" "));
        let always = [
            it.metric_id.as_deref().unwrap_or_default(),
            it.key,
            it.arch,
            it.metric,
            &it.unit,
            it.description,
            &it.formula,
        ];
        let perhaps = [
            it.peak.as_deref(),
            Some(&terms),
            Some(&counters),
            it.range.as_deref(),
            it.caveat.as_deref(),
            it.advice,
            it.gain_pct.as_deref(),
        ];
        let cells = always.map(Some).into_iter().chain(perhaps).map(Cell::from);
        rows.push(cells.collect::<Vec<_>>());
    }
    rows
}
