//! What a metric or a rule means, and how it is computed.

use std::io::{self, Write};

use serde::Serialize;

use super::metric_list::plain_unit;
use crate::analysis::RuleText;
use crate::analysis::glossary::Term;
use crate::base::table::{Cell, Format, Table, wrap, write_json};
use crate::base::terminal;
use crate::base::text::printable;
use crate::catalog::{Bounds, Catalog, Metric};

const LABEL_WIDTH: usize = 10;

/// For a rule, `formula` is its condition and `description` the reason for its thresholds.
#[derive(Default, Serialize)]
pub struct Explanation<'a> {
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

pub fn write(
    explanations: &[Explanation<'_>],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Text => write_text(explanations, out),
        Format::Json => write_json(&explanations, out),
        Format::Csv => rows(explanations).write(format, out),
    }
}

pub fn explain_term(term: &Term) -> Explanation<'_> {
    Explanation {
        key: &term.word,
        description: &term.meaning,
        ..Explanation::default()
    }
}

pub fn explain_rule(catalog: &Catalog, rule: RuleText) -> Explanation<'_> {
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

pub fn explain<'a>(catalog: &'a Catalog, metric: &'a Metric) -> Explanation<'a> {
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
        // A word means the same on every GPU.
        if it.arch.is_empty() {
            writeln!(out, "{gap}{}\n", it.key)?;
            write_field("Meaning", it.description, out)?;
            continue;
        }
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
