//! A comparison as one HTML page.

use std::io::{self, Write};

use super::{
    DiffReport, ONE_LAUNCH_NOTE, diagnosis_lines, leading_metrics, short_label, side_line,
    unpaired_table,
};
use crate::analysis::diff::{Pair, Verdict};
use crate::catalog::Metric;
use crate::report::html::{Document, Html, NAME_WIDTH, spread_chart};

impl DiffReport<'_> {
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let comparison = self.comparison;
        let mut document = Document::new(&self.headline(), self.is_simulated());
        for (name, side) in self.sides() {
            document
                .body
                .element("p", "", &format!("{name}: {}", side_line(side)));
            document.warnings(&side.workload.recording().warnings.to_vec());
        }
        if !self.gates.is_empty() {
            document
                .body
                .element("pre", "gates", &self.gate_lines().join("\n"));
        }
        document.body.element("h2", "", "Time per launch");
        document
            .body
            .linked_table(&self.time_table(Document::MOST_LISTED, NAME_WIDTH), 0);
        if comparison
            .pairs
            .iter()
            .any(|pair| pair.time.verdict == Verdict::OneLaunch)
        {
            document.body.element("p", "note", ONE_LAUNCH_NOTE);
        }
        for (heading, groups) in [
            ("Gone: only in base", &comparison.gone),
            ("New: only in new", &comparison.added),
        ] {
            if !groups.is_empty() {
                document.body.element("h2", "", heading);
                document.body.table(&unpaired_table(
                    &groups[..groups.len().min(Document::MOST_LISTED)],
                    NAME_WIDTH,
                ));
            }
        }
        let sections = comparison
            .pairs
            .iter()
            .map(|pair| (short_label(pair, NAME_WIDTH), self.section(pair)));
        document.add_sections(sections, comparison.pairs.len());
        document.write(
            comparison.new.analysis.metrics().map(|(_, metric)| metric),
            out,
        )
    }

    fn section(&self, pair: &Pair<'_>) -> Html {
        let mut html = Html::default();
        html.element("p", "name", &pair.label());
        diagnosis_lines(pair)
            .iter()
            .for_each(|line| html.element("p", "", line));
        let leading = leading_metrics(pair);
        if !leading.is_empty() {
            html.element(
                "h3",
                "",
                if pair.explanations.is_empty() {
                    "What moved most"
                } else {
                    "What explains the change in time"
                },
            );
            html.table(&self.metric_table(leading.into_iter()));
        }
        html.element("h3", "", "Launch times");
        spread_chart(
            &mut html,
            &[
                ("base", &pair.groups[0].time),
                ("new", &pair.groups[1].time),
            ],
        );
        for (block, table, _) in self.comparison.new.analysis.tables() {
            let is_here =
                |metric: &Metric| (metric.id.block, metric.id.table) == (block.id, table.id);
            let rows = pair.metrics.iter().filter(|(metric, change)| {
                is_here(metric)
                    && (change.base.value.number.is_ok() || change.new.value.number.is_ok())
            });
            let has_changed = rows.clone().any(|(_, change)| change.verdict.is_change());
            html.metric_table(
                &format!("{}.{} {}", block.id, table.id, table.title),
                &self.metric_table(rows),
                has_changed,
            );
        }
        html
    }
}
