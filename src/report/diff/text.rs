//! A comparison for a terminal or a pull request.

use std::io;

use super::{
    DiffReport, ONE_LAUNCH_NOTE, diagnosis_lines, short_label, side_line, time_word, unpaired_table,
};
use crate::analysis::diff::{Metrics, Pair, Verdict};
use crate::base::text::counted;
use crate::report::page::{ALERT, PLAIN, Page, STRONG};

/// What the other columns of the table of times leave for a name.
const FIGURE_COLUMNS: usize = 66;

impl DiffReport<'_> {
    pub fn write_text(&self, page: &mut Page<'_>) -> io::Result<()> {
        let comparison = self.comparison;
        page.paragraph(STRONG, "", &self.headline())?;
        page.notice(self.stand_in())?;
        self.causes()
            .iter()
            .try_for_each(|cause| page.paragraph(PLAIN, "", cause))?;
        if !self.gates.is_empty() {
            page.gap()?;
        }
        for line in self.gate_lines() {
            match line.strip_prefix("  ") {
                Some(detail) => page.paragraph(PLAIN, "  ", detail)?,
                None => page.line(
                    if line.ends_with("passed") {
                        PLAIN
                    } else {
                        ALERT
                    },
                    &line,
                )?,
            }
        }
        page.gap()?;
        for (name, side) in self.sides() {
            page.paragraph(
                PLAIN,
                &format!("{:<6}", format!("{name}:")),
                &side_line(side),
            )?;
        }
        self.write_times(page)?;
        for pair in comparison.pairs.iter().take(self.listed_kernels) {
            let metrics = comparison.metrics(pair);
            if self.lists_all_metrics
                || pair.time.verdict == Verdict::Changed
                || metrics
                    .changed()
                    .any(|it| it.change.verdict == Verdict::Changed || it.effect_ns.is_some())
            {
                self.write_pair(pair, &metrics, page)?;
            }
        }
        for (heading, groups) in self.unpaired() {
            if !groups.is_empty() {
                page.heading(heading)?;
                let (listed, more) = groups.split_at(groups.len().min(self.listed_kernels));
                page.table(unpaired_table(self, listed, page.width - 25))?;
                if !more.is_empty() {
                    page.note(&format!("{} more; --format csv lists all.", more.len()))?;
                }
            }
        }
        Ok(())
    }

    fn write_times(&self, page: &mut Page<'_>) -> io::Result<()> {
        let pairs = &self.comparison.pairs;
        if pairs.is_empty() {
            return page.note("No kernel has the same name on both sides; --base-kernel and --new-kernel pair two by hand.");
        }
        page.gap()?;
        page.named_table(page.width - FIGURE_COLUMNS, |width| {
            self.time_table(self.listed_kernels, width)
        })?;
        let mut note = match self.is_emulated() {
            true => "The figures are the instructions of all launches.".to_owned(),
            false => format!(
                "Times are per warm {}, shape by shape. noise: the change that chance explains.",
                self.timed_unit()
            ),
        };
        if pairs
            .iter()
            .take(self.listed_kernels)
            .any(|pair| pair.time.noise.is_none() && pair.time.verdict != Verdict::Missing)
        {
            note = format!("{note} {ONE_LAUNCH_NOTE}");
        }
        if pairs.len() > self.listed_kernels {
            note = format!(
                "{note} {} more; --format csv lists all.",
                pairs.len() - self.listed_kernels
            );
        }
        page.note(&note)
    }

    fn write_pair(
        &self,
        pair: &Pair<'_>,
        metrics: &Metrics<'_>,
        page: &mut Page<'_>,
    ) -> io::Result<()> {
        let how = match time_word(&pair.time) {
            word @ ("faster" | "slower") => word,
            _ if self.is_emulated() => "each launch",
            "missing" => "no time to compare",
            "other_shapes" => "in other shapes",
            "one_launch" => "too few launches to compare times",
            "noise" => "time within noise",
            _ => "no change in time",
        };
        page.heading(&format!(
            "{}: {how}",
            short_label(self, pair, page.width - 20)
        ))?;
        let listed = if self.lists_all_metrics {
            metrics.ranked()
        } else {
            metrics.leading()
        };
        if !listed.is_empty() {
            page.table(self.metric_table(&listed))?;
        }
        diagnosis_lines(pair)
            .iter()
            .try_for_each(|line| page.paragraph(PLAIN, "", line))?;
        let others = metrics.changed().count().saturating_sub(listed.len());
        match (
            self.lists_all_metrics,
            others,
            metrics.explanations.is_empty() && pair.time.verdict == Verdict::Changed,
        ) {
            (true, ..) | (_, 0, false) => Ok(()),
            (_, 0, true) => page.note("No counter accounts for the change in time."),
            (_, others, unexplained) => page.note(&format!(
                "{}{} changed; -b lists the metrics of a block.",
                if unexplained {
                    "No counter accounts for the change in time. "
                } else {
                    ""
                },
                counted(others, "other metric"),
            )),
        }
    }
}
