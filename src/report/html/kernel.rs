//! The page of one kernel, or of another group.

use maud::{Markup, html};

use super::findings::Cards;
use super::markup::{Text, at, fold, note, table};
use super::pages::{self, Fold, Page};
use super::{NAME_WIDTH, charts};
use crate::analysis::roofline::BLOCK as ROOFLINE_BLOCK;
use crate::analysis::{Bound, Diagnosis};
use crate::base::table::grouped;
use crate::catalog::{Block, Row, Table};
use crate::report::data::MetricRow;
use crate::report::summary::rate_cells;
use crate::report::tables::{Legend, metric_table};
use crate::report::text::describe;
use crate::report::{Report, channels, code, memory_chart};

/// The speed of light and the memory chart.
const OVERVIEW_BLOCKS: [u32; 2] = [2, memory_chart::BLOCK];

pub(super) fn page(cards: &Cards<'_>, index: usize) -> Page {
    let report = cards.report;
    let (group, number) = (&report.analysis.groups[index], report.number_of(index));
    let mut legend = Legend::default();
    let folds = report
        .analysis
        .tables()
        .filter_map(|(block, table, metrics)| {
            let rows = report.shown_rows(group, &metrics);
            metric_fold(report, block, table, rows, &mut legend)
        });
    let folds = folds.collect();
    let notes = legend.entries().into_iter();
    Page {
        number,
        label: format!("#{number} {}", report.name(&group.label, NAME_WIDTH)),
        full_name: group.label.clone(),
        top: top(cards, index),
        folds,
        notes: notes
            .map(|(mark, meaning)| format!("{mark}  {meaning}"))
            .collect(),
    }
}

fn top(cards: &Cards<'_>, index: usize) -> Markup {
    let report = cards.report;
    let (group, diagnosis) = (&report.analysis.groups[index], &report.diagnoses[index]);
    let address = pages::address(report.number_of(index));
    html! {
        p {
            (Text(&describe(group))) " " (verdict(diagnosis))
            @if let Some(kernel) = cards.sampled(index) { " " a href=(at("#source", &kernel.to_string())) { "Its source" } }
        }
        .cards {
            @for finding in &diagnosis.findings { (cards.card(index, finding, Some(&address), None)) }
            @if !diagnosis.loads.is_empty() { .card { h4 { "Load of each unit" } (loads(diagnosis)) } }
            @if !report.workload.is_emulated() {
                .card { h4 { "Launch times" } (charts::spread_chart(&[("launches", &group.time)])) }
            }
        }
        @if let Some(mix) = code::mix_table(report, index) {
            (fold(code::TITLE, "mix", false, html! {
                (table(&mix, "class"))
                @if let Some(text) = code::registers_note(report, index) { (note(&text)) }
            }))
        }
    }
}

/// Such as `Bound: memory (HBM). It reaches 1.20 TFLOP/s and 4,200 GB/s.`
fn verdict(diagnosis: &Diagnosis) -> Markup {
    let rates = rate_cells(diagnosis).into_iter().zip(["TFLOP/s", "GB/s"]);
    let rates = Vec::from_iter(rates.filter(|(cell, _)| cell.is_numeric()));
    html! {
        @if diagnosis.bound != Bound::Unknown {
            "Bound: " span.word { (diagnosis.bound.name()) }
            @if let Some(limiter) = diagnosis.limiter_names() { " (" span.word { (limiter) } ")" }
            ". "
        }
        @for (number, (rate, unit)) in rates.iter().enumerate() {
            (if number == 0 { "It reaches " } else { " and " }) (rate.for_terminal(2)) " " span.word { (unit) }
        }
        @if !rates.is_empty() { "." }
    }
}

fn loads(diagnosis: &Diagnosis) -> Markup {
    html! {
        @for load in &diagnosis.loads {
            @let pct = grouped(load.pct, 0);
            p.load style={ "--share:" (load.pct.round()) "%" } { span.word { (load.unit) } span { (pct) "%" } }
        }
    }
}

fn metric_fold(
    report: &Report<'_>,
    block: &Block,
    of: &Table,
    mut rows: Vec<MetricRow<'_>>,
    legend: &mut Legend,
) -> Option<Fold> {
    if block.id == ROOFLINE_BLOCK {
        rows.retain(|row| row.stats.avg().get().is_some_and(|value| value > 0.0));
    }
    let (table, picture) = if rows.first()?.metric.id.row == Row::EachChannel {
        (
            channels::spread_table(report, &rows, legend),
            charts::heat_map(report, &rows),
        )
    } else {
        let chart =
            memory_chart::draws(report, block, of).then(|| charts::memory_chart(report, &rows));
        (metric_table(report, of, &rows, legend), chart)
    };
    Some(Fold {
        title: format!("{}.{} {}", block.id, of.id, of.title),
        is_open: OVERVIEW_BLOCKS.contains(&block.id) || report.analysis.blocks.len() <= 3,
        table,
        picture,
    })
}
