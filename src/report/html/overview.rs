//! The summary, the list of all kernels, and the system.

use maud::{Markup, html};

use super::document::View;
use super::findings::Cards;
use super::markup::{Row, Text, alerts, note, row_filter, rows, table};
use super::pages::Pages;
use super::{Links, MOST_LISTED, NAME_WIDTH};
use crate::analysis::story::Story;
use crate::analysis::{Diagnosis, Group};
use crate::base::table::Table;
use crate::report::gaps::command_line;
use crate::report::summary::{
    DETAILED_FINDINGS, done_texts, load_legend, rate_cells, verdict_table,
};
use crate::report::timeline::pace_warning;
use crate::report::{Report, lists, plural_title};

/// What the figures leave for a name in a window of the usual size.
const LISTED_NAME_WIDTH: usize = 42;

type Listed<'a> = [(usize, &'a Group, &'a Diagnosis)];

pub(super) fn summary(cards: &Cards<'_>, story: &Story, links: &Links<'_>) -> View {
    let report = cards.report;
    let (groups, shown) = (
        &report.analysis.groups,
        report.heaviest(report.options.list_rows.min(MOST_LISTED)),
    );
    let findings = report.leading_findings(DETAILED_FINDINGS);
    let pace = story
        .timeline
        .as_ref()
        .filter(|it| !it.is_window)
        .and_then(pace_warning);
    let content = html! {
        (alerts(&report.workload.recording().warnings.to_vec()))
        @if let Some(warning) = pace { p.alert { (Text(&warning)) " " a href="#timeline" { "See the timeline." } } }
        (verdicts(report, &shown, links, None))
        @if groups.len() > shown.len() { p { a href="#kernels" { (groups.len() - shown.len()) " more" } } }
        @if !findings.is_empty() {
            h3 { "What to fix first" }
            .cards {
                @for (index, finding) in findings {
                    @let name = format!("#{} {}", report.number_of(index), report.name(&groups[index].label, NAME_WIDTH / 2));
                    (cards.card(index, finding, links.to_group(index).as_deref(), Some(&name)))
                }
            }
        }
        @for text in done_texts(report, &shown) { p { (Text(&text)) } }
    };
    View::new("summary", "Summary", content)
}

pub(super) fn kernels(
    report: &Report<'_>,
    listed: &Listed<'_>,
    links: &Links<'_>,
    pages: &Pages<'_>,
) -> View {
    let content = html! {
        (row_filter("Filter by name, limiter or finding"))
        (verdicts(report, listed, links, Some("sortable")))
        (pages.shortfall(listed.len(), report.analysis.groups.len()))
    };
    View::new("kernels", &plural_title(report.analysis.by), content)
}

/// The terminal's table of verdicts, with the times and rates for which a page has room.
fn verdicts(
    report: &Report<'_>,
    listed: &Listed<'_>,
    links: &Links<'_>,
    class: Option<&str>,
) -> Markup {
    /// The number, the name and the share of the time.
    const LEADING_COLUMNS: usize = 3;
    let mut table = verdict_table(report, listed, LISTED_NAME_WIDTH);
    if !report.workload.is_emulated() {
        let place = LEADING_COLUMNS..LEADING_COLUMNS;
        table.columns.splice(
            place.clone(),
            ["launches", "mean", "TFLOP/s", "GB/s"].map(String::from),
        );
        for (row, (_, group, diagnosis)) in table.rows.iter_mut().zip(listed) {
            let times = [
                group.launch_count.into(),
                report.duration(group.time.mean()),
            ];
            row.splice(
                place.clone(),
                times.into_iter().chain(rate_cells(diagnosis)),
            );
        }
        table.drop_empty_columns();
    }
    let extras = listed.iter().map(|&(index, group, _)| Row {
        share_pct: group.share_pct(),
        ..Row::linked(links.to_group(index))
    });
    html! {
        (rows(&table, class, report.analysis.by.name(), extras))
        (note(&load_legend(listed)))
        @if let Some((text, command)) = report.unknown_note(listed) {
            (note(&text))
            @if let Some(command) = command { pre { (Text(&command)) } }
        }
    }
}

pub(super) fn system(report: &Report<'_>) -> View {
    const MOST_GPUS: usize = 16;
    let (recording, agents) = (report.workload.recording(), report.agents());
    let facts = |agent: usize| {
        let mut table = Table::new(["fact", "value"]);
        for fact in lists::labelled_facts(report, agent) {
            table.push(fact.map(Into::into));
        }
        table
    };
    let content = html! {
        p { "Format: " (Text(&recording.format)) }
        @if let Some(command) = command_line(recording) { pre { (Text(&command)) } }
        @for &agent in agents.iter().take(MOST_GPUS) {
            h3 { (Text(&recording.agents[agent].host)) " GPU " (recording.agents[agent].gpu_id) }
            (table(&facts(agent), "fact"))
        }
        @if agents.len() > MOST_GPUS { (note("`rocpmc analyze --specs --format csv` lists the other GPUs.")) }
    };
    View::new("system", "System", content)
}
