//! The report as one HTML file that works offline. It is complete without its script, which only
//! adds the picker, the search and the theme switch.

mod charts;
mod document;
mod markup;
mod roofline;

use std::io::{self, Write};

pub(super) use self::charts::spread_chart;
pub(super) use self::document::Document;
pub(super) use self::markup::Html;
use super::summary::{evidence_text, gain_text, load_legend, verdict_table};
use super::tables::{Legend, metric_table};
use super::text::{describe, title_line};
use super::{Report, channels, code, lists, memory_chart};
use crate::analysis::roofline::BLOCK as ROOFLINE_BLOCK;
use crate::analysis::{Finding, Group};
use crate::catalog::Row;
use crate::output::grouped;

pub(super) const NAME_WIDTH: usize = 54;
const LEADING_FINDINGS: usize = 3;

pub fn write_html(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut document = Document::new(&title_line(report), report.workload.is_simulated());
    document.warnings(&report.workload.recording().warnings.to_vec());
    let heaviest = report.heaviest(Document::MOST_LISTED);
    let html = &mut document.body;

    html.element("h2", "", "Summary");
    html.linked_table(&verdict_table(report, &heaviest, NAME_WIDTH), 1);
    html.element("p", "note", &load_legend(&heaviest));
    if let Some((note, command)) = report.unknown_note(&heaviest) {
        html.element("p", "note", &note);
        command.inspect(|command| html.element("pre", "", command));
    }
    let findings = report.leading_findings(LEADING_FINDINGS);
    if !findings.is_empty() {
        html.element("h2", "", "What to fix first");
        html.within("div", "cards", |html| {
            for (index, finding) in findings {
                finding_card(
                    html,
                    finding,
                    Some(&report.name(&report.analysis.groups[index].label, NAME_WIDTH / 2)),
                );
            }
        });
    }
    roofline::write(report, html);
    html.fold("System", false, |html| html.table(&system_table(report)));

    let mut legend = Legend::default();
    let sections = heaviest.iter().map(|&(index, group, _)| {
        (
            format!(
                "{}  {}",
                report.number_of(index),
                report.name(&group.label, NAME_WIDTH)
            ),
            section(report, index, group, &mut legend),
        )
    });
    document.add_sections(sections, report.analysis.groups.len());
    for (mark, meaning) in legend.entries() {
        document
            .body
            .element("p", "note", &format!("{mark}  {meaning}"));
    }
    document.write(report.analysis.metrics().map(|(_, metric)| metric), out)
}

fn system_table(report: &Report<'_>) -> crate::output::Table {
    let mut table = lists::system_facts(report);
    table.rows.truncate(Document::MOST_LISTED);
    table.drop_empty_columns();
    table
}

fn finding_card(html: &mut Html, finding: &Finding, kernel: Option<&str>) {
    html.within("article", "card", |html| {
        html.element(
            "p",
            "note",
            &kernel.map_or(finding.key.to_owned(), |kernel| {
                format!("{kernel}: {}", finding.key)
            }),
        );
        html.element("h4", "", finding.title);
        html.element("p", "", &evidence_text(finding));
        html.element("p", "advice", finding.advice);
        gain_text(finding).inspect(|gain| html.element("p", "gain", &format!("Gain: {gain}")));
    });
}

fn section(report: &Report<'_>, index: usize, group: &Group, legend: &mut Legend) -> Html {
    let mut html = Html::default();
    let diagnosis = &report.diagnoses[index];
    html.element("p", "name", &crate::output::shorten(&group.label, 2000));
    html.element("p", "", &describe(group));
    html.within("div", "cards", |html| {
        if !diagnosis.loads.is_empty() {
            html.within("div", "card", |html| {
                html.element("h4", "", "Load of each unit");
                diagnosis.loads.iter().for_each(|load| {
                    html.meter(load.unit, load.pct, &format!("{}%", grouped(load.pct, 0)))
                });
            });
        }
        html.within("div", "card", |html| {
            html.element("h4", "", "Launch times");
            spread_chart(html, &[("launches", &group.time)]);
        });
        diagnosis
            .findings
            .iter()
            .for_each(|finding| finding_card(html, finding, None));
    });
    if let Some(table) = code::mix_table(report, index) {
        html.fold(code::TITLE, true, |html| {
            html.table(&table);
            code::registers_note(report, index).inspect(|note| html.element("p", "note", note));
        });
    }
    for (block, table, metrics) in report.analysis.tables() {
        let rows = report.shown_rows(group, &metrics);
        let title = format!("{}.{} {}", block.id, table.id, table.title);
        if rows.is_empty() {
            continue;
        }
        if memory_chart::draws(report, block, table) {
            html.fold("Memory chart", true, |html| {
                charts::memory_chart(report, &rows, html)
            });
        }
        if rows[0].metric.id.row == Row::EachChannel {
            html.fold(&title, table.id <= 3, |html| {
                charts::heat_map(report, &rows, html);
                html.table(&channels::spread_table(report, &rows, legend));
            });
        } else {
            let rows: Vec<_> = rows
                .into_iter()
                .filter(|row| {
                    block.id != ROOFLINE_BLOCK
                        || row.stats.avg().get().is_some_and(|value| value > 0.0)
                })
                .collect();
            html.metric_table(
                &title,
                &metric_table(report, table, &rows, legend),
                block.id == 2 || report.analysis.blocks.len() <= 3,
            );
        }
    }
    html
}
