//! The report as one HTML file that works offline. It is complete without its script, which only
//! adds the picker, the search and the theme switch.

pub(super) mod charts;
pub(super) mod document;
pub(super) mod markup;
mod roofline;

use std::io::{self, Write};

use maud::{Markup, html};

use self::document::{MOST_LISTED, alerts, with_sections, write_page};
use self::markup::{Text, fold, linked_table, metric_fold, note, prose, table};
use super::data::MetricRow;
use super::summary::{evidence_text, gain_text, load_legend, verdict_table};
use super::tables::{Legend, metric_table};
use super::text::{describe, title_line};
use super::{Report, channels, code, lists, memory_chart};
use crate::analysis::roofline::BLOCK as ROOFLINE_BLOCK;
use crate::analysis::{Finding, Group};
use crate::base::table::{grouped, shorten};
use crate::catalog::{Block, Row, Table};

pub(super) const NAME_WIDTH: usize = 54;
const LEADING_FINDINGS: usize = 3;

pub fn write_html(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (heaviest, groups) = (report.heaviest(MOST_LISTED), &report.analysis.groups);
    let findings = report.leading_findings(LEADING_FINDINGS);
    let mut system = lists::labelled_facts(report);
    system.rows.truncate(MOST_LISTED);
    system.drop_empty_columns();
    let top = html! {
        (alerts(&report.workload.recording().warnings.to_vec()))
        h2 { "Summary" }
        @if let Some(warning) = report.timeline.and_then(super::timeline::pace_warning) { p { strong { (Text(&warning)) } } }
        (linked_table(&verdict_table(report, &heaviest, NAME_WIDTH), 1))
        (note(&load_legend(&heaviest)))
        @if let Some((text, command)) = report.unknown_note(&heaviest) {
            (note(&text))
            @if let Some(command) = command { pre { (Text(&command)) } }
        }
        @for text in super::summary::done_texts(report, &heaviest) { p { (Text(&text)) } }
        @if !findings.is_empty() {
            h2 { "What to fix first" }
            .cards {
                @for (index, finding) in findings {
                    @let name = format!("{} (#{})", report.name(&groups[index].label, NAME_WIDTH / 2), report.number_of(index));
                    @let place = heaviest.iter().position(|&(own, ..)| own == index).unwrap_or(usize::MAX);
                    (finding_card(finding, Some(&name), place))
                }
            }
        }
        (roofline::pictures(report))
        (fold("System", false, table(&system)))
    };
    let mut legend = Legend::default();
    let sections = heaviest
        .iter()
        .enumerate()
        .map(|(place, &(index, group, _))| {
            let name = report.name(&group.label, NAME_WIDTH);
            let name = format!("{}  {name}", report.number_of(index));
            (name, section(report, [place, index], group, &mut legend))
        });
    let content = html! {
        (with_sections(top, sections, groups.len()))
        @for (mark, meaning) in legend.entries() { (note(&format!("{mark}  {meaning}"))) }
    };
    let metrics = report.analysis.metrics().map(|(_, metric)| metric);
    write_page(
        &title_line(report),
        report.workload.stand_in(),
        content,
        metrics,
        out,
    )
}

/// `place` is the number of the kernel's section.
fn finding_card(finding: &Finding, kernel: Option<&str>, place: usize) -> Markup {
    html! {
        article.card {
            p.note { @if let Some(kernel) = kernel { a href={ "#section-" (place) } { (Text(kernel)) } ": " } (finding.key) }
            h4 { (finding.title) }
            p { (Text(&evidence_text(finding))) }
            p.note {
                @for (id, key) in finding.evidence.iter().filter_map(|it| it.metric.as_ref()) {
                    a href={ "#section-" (place) "/" (id) } { "[" (id) "]" } " " (key) " "
                }
            }
            @for line in super::summary::line_texts(finding) { p { code { (Text(&line)) } } }
            p.advice { (prose(finding.advice)) }
            @if let Some(gain) = gain_text(finding) { p.gain { "Gain: " (gain) } }
        }
    }
}

fn section(
    report: &Report<'_>,
    [place, index]: [usize; 2],
    group: &Group,
    legend: &mut Legend,
) -> Markup {
    let diagnosis = &report.diagnoses[index];
    html! {
        p.name { (Text(&shorten(&group.label, 2000))) }
        p { (Text(&describe(group))) }
        .cards {
            @if !diagnosis.loads.is_empty() {
                .card {
                    h4 { "Load of each unit" }
                    @for load in &diagnosis.loads {
                        label.meter {
                            span { (load.unit) }
                            meter max="100" value=(format!("{:.1}", load.pct)) {}
                            span { (grouped(load.pct, 0)) "%" }
                        }
                    }
                }
            }
            .card { h4 { "Launch times" } (charts::spread_chart(&[("launches", &group.time)])) }
            @for finding in &diagnosis.findings { (finding_card(finding, None, place)) }
        }
        @if let Some(mix) = code::mix_table(report, index) {
            (fold(code::TITLE, true, html! {
                (table(&mix))
                @if let Some(text) = code::registers_note(report, index) { (note(&text)) }
            }))
        }
        @for (block, table, metrics) in report.analysis.tables() {
            @let rows = report.shown_rows(group, &metrics);
            @if !rows.is_empty() { (metrics_of(report, block, table, rows, legend)) }
        }
    }
}

fn metrics_of(
    report: &Report<'_>,
    block: &Block,
    of: &Table,
    mut rows: Vec<MetricRow<'_>>,
    legend: &mut Legend,
) -> Markup {
    let title = format!("{}.{} {}", block.id, of.id, of.title);
    let is_by_channel = rows[0].metric.id.row == Row::EachChannel;
    if block.id == ROOFLINE_BLOCK {
        rows.retain(|row| row.stats.avg().get().is_some_and(|value| value > 0.0));
    }
    let is_open = block.id == 2 || report.analysis.blocks.len() <= 3;
    html! {
        @if memory_chart::draws(report, block, of) {
            (fold("Memory chart", true, charts::memory_chart(report, &rows)))
        }
        @if is_by_channel {
            (fold(&title, of.id <= 3, html! {
                (charts::heat_map(report, &rows))
                (table(&channels::spread_table(report, &rows, legend)))
            }))
        } @else {
            (metric_fold(&title, &metric_table(report, of, &rows, legend), is_open))
        }
    }
}
