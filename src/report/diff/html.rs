//! A comparison as one HTML page.

use std::io::{self, Write};

use maud::{Markup, html};

use super::{
    DiffReport, ONE_LAUNCH_NOTE, diagnosis_lines, short_label, side_line, signed_pct, time_word,
    unpaired_table,
};
use crate::analysis::diff::{Metrics, Pair, Verdict};
use crate::catalog::Metric;
use crate::report::html::charts::spread_chart;
use crate::report::html::document::{Document, View};
use crate::report::html::markup::{Row, Text, alerts, at, note, row_filter, rows, table};
use crate::report::html::pages::{self, Fold, Page, Pages};
use crate::report::html::{MOST_LISTED, NAME_WIDTH};
use crate::report::plural_title;
use crate::report::units::duration;

impl DiffReport<'_> {
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let pairs = &self.comparison.pairs;
        let mut pages = Pages::new(&self.comparison.new.analysis);
        for (number, pair) in pairs.iter().enumerate().take(MOST_LISTED) {
            if pages.is_full() {
                break;
            }
            pages.add(self.page(number, pair));
        }
        let document = Document {
            title: self.headline(),
            stand_in: self.stand_in(),
            views: vec![self.summary(&pages), self.list(&pages)],
            findings: pairs
                .iter()
                .flat_map(|pair| pair.diagnoses)
                .flat_map(|it| &it.findings)
                .collect(),
            pages,
        };
        document.write(out)
    }

    fn summary(&self, pages: &Pages<'_>) -> View {
        let (comparison, listed) = (self.comparison, self.listed_kernels.min(MOST_LISTED));
        let totals = [comparison.total.base, comparison.total.new].map(|it| it.value.get());
        let longest = totals.into_iter().flatten().fold(0.0, f64::max);
        let others = comparison.pairs.len().saturating_sub(listed)
            + comparison.gone.len()
            + comparison.added.len();
        let content = html! {
            @for (number, ((name, _), total)) in self.sides().into_iter().zip(totals).enumerate() {
                @if let Some(total_ns) = total {
                    p class={ "load series" (number) } style={ "--share:" ((100.0 * total_ns / longest).round()) "%" } {
                        span { (name) } span { (duration(total_ns)) }
                    }
                }
            }
            @for cause in self.causes() { p { (Text(&cause)) } }
            @if !self.gates.is_empty() { pre.alert { (Text(&self.gate_lines().join("\n"))) } }
            (self.times(listed, None, pages))
            @if others > 0 { p { a href="#kernels" { (others) " more" } } }
            @for (name, side) in self.sides() {
                p.note { (name) ": " (Text(&side_line(side))) }
                (alerts(&side.workload.recording().warnings.to_vec()))
            }
        };
        View::new("summary", "Summary", content)
    }

    fn list(&self, pages: &Pages<'_>) -> View {
        let (comparison, count) = (self.comparison, self.comparison.pairs.len());
        let content = html! {
            (row_filter("Filter by name or verdict"))
            (self.times(MOST_LISTED, Some("sortable"), pages))
            (pages.shortfall(count.min(MOST_LISTED), count))
            @for (heading, groups) in self.unpaired().into_iter().filter(|it| !it.1.is_empty()) {
                @let (listed, more) = groups.split_at(groups.len().min(MOST_LISTED));
                h3 { (heading) }
                (table(&unpaired_table(self, listed, NAME_WIDTH), "name"))
                @if !more.is_empty() { (note(&format!("{} more; --format csv lists all.", more.len()))) }
            }
        };
        View::new(
            "kernels",
            &plural_title(comparison.new.analysis.by),
            content,
        )
    }

    fn times(&self, count: usize, class: Option<&str>, pages: &Pages<'_>) -> Markup {
        let mut pairs = self.comparison.pairs.iter().take(count);
        let links = (0..pages.count()).map(|number| Row::linked(Some(pages::address(number))));
        html! {
            @if pairs.len() > 0 {
                h3 { @if self.is_emulated() { "Instructions" } @else { (self.time_title()) } }
                (rows(&self.time_table(count, NAME_WIDTH), class, self.comparison.new.analysis.by.name(), links))
            }
            @if pairs.any(|pair| pair.time.verdict == Verdict::OneLaunch) { (note(ONE_LAUNCH_NOTE)) }
        }
    }

    fn page(&self, number: usize, pair: &Pair<'_>) -> Page {
        let metrics = self.comparison.metrics(pair);
        let folds = self
            .comparison
            .new
            .analysis
            .tables()
            .filter_map(|(block, of, _)| {
                let is_here =
                    |metric: &Metric| (metric.id.block, metric.id.table) == (block.id, of.id);
                let rows = metrics
                    .all
                    .iter()
                    .filter(|it| is_here(it.metric) && it.is_known());
                let rows = Vec::from_iter(rows.copied());
                let changes = match rows
                    .iter()
                    .filter(|it| it.change.verdict.is_change())
                    .count()
                {
                    0 => String::new(),
                    count => format!(" ({count} changed)"),
                };
                (!rows.is_empty()).then(|| Fold {
                    title: format!("{}.{} {}{changes}", block.id, of.id, of.title),
                    is_open: self.lists_all_metrics && !changes.is_empty(),
                    table: self.metric_table(&rows),
                    picture: None,
                })
            });
        Page {
            number,
            label: short_label(self, pair, NAME_WIDTH),
            full_name: pair.label(),
            top: self.top(&pages::address(number), pair, &metrics),
            folds: folds.collect(),
            notes: Vec::new(),
        }
    }

    fn top(&self, address: &str, pair: &Pair<'_>, metrics: &Metrics<'_>) -> Markup {
        let leading = metrics.leading();
        let links = leading
            .iter()
            .map(|it| Row::linked(Some(at(address, &it.metric.id.to_string()))));
        let times = pair.time.base.value.get().zip(pair.time.new.value.get());
        html! {
            @if let Some((base, new)) = times {
                p {
                    (self.time_title()) ": " (duration(base)) " → " (duration(new)) " (" (signed_pct(&pair.time)) "), "
                    b.word { (time_word(&pair.time)) } "."
                }
            }
            @for line in diagnosis_lines(pair) { p { (Text(&line)) } }
            @if !leading.is_empty() {
                h3 { @if metrics.explanations.is_empty() { "What moved most" } @else { "What explains the change in time" } }
                (rows(&self.metric_table(&leading), None, "metric", links))
            }
            @if !self.is_emulated() {
                .cards { .card {
                    h4 { "Launch times" }
                    (spread_chart(&[("base", &pair.groups[0].time), ("new", &pair.groups[1].time)]))
                } }
            }
        }
    }
}
