//! A comparison as one HTML page.

use std::io::{self, Write};

use maud::{Markup, html};

use super::{DiffReport, ONE_LAUNCH_NOTE, diagnosis_lines, short_label, side_line, unpaired_table};
use crate::analysis::diff::{Pair, Verdict};
use crate::catalog::Metric;
use crate::report::html::NAME_WIDTH;
use crate::report::html::charts::spread_chart;
use crate::report::html::document::{MOST_LISTED, alerts, with_sections, write_page};
use crate::report::html::markup::{Text, linked_table, metric_fold, note, table};

impl DiffReport<'_> {
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let (comparison, pairs) = (self.comparison, &self.comparison.pairs);
        let unpaired = [
            ("Gone: only in base", &comparison.gone),
            ("New: only in new", &comparison.added),
        ];
        let top = html! {
            @for cause in self.causes() { p { (Text(&cause)) } }
            @for (name, side) in self.sides() {
                p { (name) ": " (Text(&side_line(side))) }
                (alerts(&side.workload.recording().warnings.to_vec()))
            }
            @if !self.gates.is_empty() { pre.gates { (Text(&self.gate_lines().join("\n"))) } }
            h2 { @if self.is_emulated() { "Instructions" } @else { (self.time_title()) } }
            (linked_table(&self.time_table(MOST_LISTED, NAME_WIDTH), 0))
            @if pairs.iter().any(|pair| pair.time.verdict == Verdict::OneLaunch) { (note(ONE_LAUNCH_NOTE)) }
            @for (heading, groups) in unpaired {
                @if !groups.is_empty() {
                    h2 { (heading) }
                    (table(&unpaired_table(&groups[..groups.len().min(MOST_LISTED)], NAME_WIDTH)))
                }
            }
        };
        let section = |pair| (short_label(self, pair, NAME_WIDTH), self.section(pair));
        let content = with_sections(top, pairs.iter().map(section), pairs.len());
        let metrics = comparison.new.analysis.metrics().map(|(_, metric)| metric);
        write_page(&self.headline(), self.stand_in(), content, metrics, out)
    }

    fn section(&self, pair: &Pair<'_>) -> Markup {
        let metrics = self.comparison.metrics(pair);
        let leading = metrics.leading();
        html! {
            p.name { (Text(&pair.label())) }
            @for line in diagnosis_lines(pair) { p { (Text(&line)) } }
            @if !leading.is_empty() {
                h3 { @if metrics.explanations.is_empty() { "What moved most" } @else { "What explains the change in time" } }
                (table(&self.metric_table(&leading)))
            }
            h3 { "Launch times" }
            (spread_chart(&[("base", &pair.groups[0].time), ("new", &pair.groups[1].time)]))
            @for (block, of, _) in self.comparison.new.analysis.tables() {
                @let is_here = |metric: &Metric| (metric.id.block, metric.id.table) == (block.id, of.id);
                @let rows = Vec::from_iter(metrics.all.iter().filter(|it| is_here(it.metric) && it.is_known()).copied());
                @let has_changed = rows.iter().any(|it| it.change.verdict.is_change());
                (metric_fold(&format!("{}.{} {}", block.id, of.id, of.title), &self.metric_table(&rows), has_changed))
            }
        }
    }
}
