//! Renderings of a comparison.

mod answer;
mod data;
mod html;
mod text;
mod work;

use super::Labels;
use super::units::{compact, duration, figure};
use crate::analysis::diff::{
    Change, Comparison, Estimate, GateOutcome, MetricChange, Pair, Side, Verdict,
};
use crate::analysis::{Bound, Flag, Group, GroupBy, Missing, StandIn};
use crate::base::table::{Cell, Table, grouped};
use crate::catalog::Metric;

pub struct DiffReport<'a> {
    pub comparison: &'a Comparison<'a>,
    pub gates: &'a [GateOutcome<'a>],
    /// How many kernels the text lists.
    pub listed_kernels: usize,
    /// Whether the text has every selected metric, rather than those that explain the time.
    pub lists_all_metrics: bool,
    pub labels: Labels<'a>,
}

/// For the groups of the new side, and those of the base that have other names.
pub fn labels_of<'a>(comparison: &Comparison<'a>) -> Labels<'a> {
    let renamed = comparison.pairs.iter().filter(|pair| is_renamed(pair));
    let others = renamed
        .map(|pair| pair.groups[0])
        .chain(comparison.gone.iter().copied());
    Labels::of_analysis(&comparison.new.analysis, None).with_groups(others.map(|it| &*it.label))
}

impl DiffReport<'_> {
    fn sides(&self) -> [(&'static str, &Side<'_>); 2] {
        [("base", self.comparison.base), ("new", self.comparison.new)]
    }

    fn unpaired(&self) -> [(&'static str, &[&Group]); 2] {
        [
            ("Gone: only in base", &self.comparison.gone),
            ("New: only in new", &self.comparison.added),
        ]
    }

    fn stand_in(&self) -> Option<StandIn> {
        self.sides()
            .iter()
            .find_map(|(_, side)| side.workload.stand_in())
    }

    /// Then instructions are compared in the place of times.
    fn is_emulated(&self) -> bool {
        self.sides()
            .iter()
            .all(|(_, side)| side.workload.is_emulated())
    }

    /// What a time is that of.
    fn timed_unit(&self) -> &'static str {
        match self.comparison.new.analysis.by {
            GroupBy::Operator => "call",
            _ => "launch",
        }
    }

    fn time_title(&self) -> String {
        format!("Time per {}", self.timed_unit())
    }

    fn time_table(&self, rows: usize, name_width: usize) -> Table {
        if self.is_emulated() {
            return self.work_table(rows, name_width);
        }
        let mut table = Table::new([
            self.comparison.new.analysis.by.name(),
            if self.timed_unit() == "call" {
                "calls"
            } else {
                "launches"
            },
            "base",
            "new",
            "change",
            "noise",
            "verdict",
        ]);
        for pair in self.comparison.pairs.iter().take(rows) {
            let [base, new] = pair.groups.map(Group::compared_count);
            let time =
                |side: &Estimate| Cell::Figure(side.value.get().map_or("-".into(), duration));
            table.push([
                short_label(self, pair, name_width).into(),
                Cell::Figure(if base == new {
                    new.to_string()
                } else {
                    format!("{base} -> {new}")
                }),
                time(&pair.time.base),
                time(&pair.time.new),
                Cell::Figure(signed_pct(&pair.time)),
                Cell::Figure(noise_pct(&pair.time)),
                time_word(&pair.time).into(),
            ]);
        }
        table
    }

    fn metric_table(&self, rows: &[MetricChange<'_>]) -> Table {
        let mut table = Table::new([
            "id", "metric", "base", "new", "change", "unit", "effect", "notes",
        ]);
        for MetricChange {
            metric,
            change,
            effect_ns,
        } in rows
        {
            let doubts = [Flag::Unstable, Flag::Short]
                .into_iter()
                .filter(|&flag| change.flags().has(flag))
                .map(Flag::name);
            let verdict = matches!(change.verdict, Verdict::Noise | Verdict::Missing)
                .then_some(change.verdict.name());
            let notes: Vec<&str> = verdict.into_iter().chain(doubts).collect();
            table.push([
                metric.id.to_string().into(),
                metric.title.as_str().into(),
                Cell::Figure(number(&change.base)),
                Cell::Figure(number(&change.new)),
                Cell::Figure(signed_pct(change)),
                compact(&self.unit(metric)).into(),
                effect_ns.map_or(Cell::Empty, |ns| Cell::Figure(signed_duration(ns))),
                (!notes.is_empty()).then(|| notes.join(" ")).into(),
            ]);
        }
        table.drop_empty_columns();
        table
    }

    fn unit(&self, metric: &Metric) -> String {
        self.comparison
            .new
            .analysis
            .normalization
            .unit(&metric.unit)
    }
}

fn is_renamed(pair: &Pair<'_>) -> bool {
    let [base, new] = pair.groups.map(|group| {
        let name = group.kernel.as_ref().map(|kernel| &*kernel.name);
        name.unwrap_or(&group.label).replace(' ', "")
    });
    base != new
}

fn short_label(report: &DiffReport<'_>, pair: &Pair<'_>, width: usize) -> String {
    if !is_renamed(pair) {
        return report.labels.get(&pair.groups[1].label, width);
    }
    let both = pair
        .groups
        .map(|it| report.labels.get(&it.label, width / 2 - 2));
    both.join(" -> ")
}

/// How the verdict and the findings of a kernel moved.
fn diagnosis_lines(pair: &Pair<'_>) -> Vec<String> {
    let [base, new] = pair.diagnoses;
    let [before, after] = pair
        .diagnoses
        .map(|diagnosis| match diagnosis.limiter_names() {
            Some(limiter) => format!("{} ({limiter})", diagnosis.bound.name()),
            None => diagnosis.bound.name().to_owned(),
        });
    let are_known = base.bound != Bound::Unknown && new.bound != Bound::Unknown;
    let mut lines = Vec::from_iter(
        (are_known && before != after).then(|| format!("Bound: {before} -> {after}")),
    );
    // A kernel that no longer keeps a unit at its limit has not been mended.
    let gone = match time_word(&pair.time) {
        "slower" => "No longer reported, though it is slower",
        _ => "Findings gone",
    };
    let kinds = [
        ("No longer at a unit's limit", base, new, true),
        (gone, base, new, false),
        ("Now at a unit's limit", new, base, true),
        ("Findings new", new, base, false),
    ];
    for (label, ours, theirs, is_done) in kinds {
        let findings = ours.findings.iter().filter(|it| it.is_done == is_done);
        let only = Vec::from_iter(
            findings
                .map(|it| it.key)
                .filter(|key| theirs.rules_out(key)),
        );
        lines.extend((!only.is_empty()).then(|| format!("{label}: {}", only.join(", "))));
    }
    lines
}

fn side_line(side: &Side<'_>) -> String {
    let on = side
        .workload
        .arch
        .as_ref()
        .filter(|arch| !arch.is_empty())
        .map_or_else(String::new, |arch| format!(" on {arch}"));
    let total_ns: f64 = side
        .analysis
        .groups
        .iter()
        .map(|group| group.time.sum())
        .sum();
    format!(
        "{}{on}, {}, {}",
        side.workload.recording().path.display(),
        super::extent(&side.analysis),
        if total_ns > 0.0 {
            duration(total_ns)
        } else {
            "no times".into()
        }
    )
}

fn unpaired_table(report: &DiffReport<'_>, groups: &[&Group], name_width: usize) -> Table {
    let mut table = Table::new(["name", "launches", "total"]);
    for group in groups {
        table.push([
            report.labels.get(&group.label, name_width).into(),
            group.launch_count.into(),
            Cell::Figure(match group.instructions_pct {
                Some(_) => format!("{} instructions", grouped(group.instructions, 0)),
                None => duration(group.time.sum()),
            }),
        ]);
    }
    table
}

fn time_word(time: &Change) -> &'static str {
    match time.difference() {
        Some(difference) if time.verdict == Verdict::Changed && difference < 0.0 => "faster",
        Some(_) if time.verdict == Verdict::Changed => "slower",
        None if time.new.value.number == Err(Missing::OtherShapes) => Missing::OtherShapes.name(),
        _ => time.verdict.name(),
    }
}

fn number(side: &Estimate) -> String {
    side.value.get().map_or("-".into(), figure)
}

fn signed_pct(change: &Change) -> String {
    match change.pct() {
        None => "-".into(),
        Some(pct) if pct.is_infinite() => "from 0".into(),
        Some(pct) => format!("{}{}%", if pct >= 0.05 { "+" } else { "" }, grouped(pct, 1)),
    }
}

fn signed_duration(ns: f64) -> String {
    format!("{}{}", if ns < 0.0 { "-" } else { "+" }, duration(ns.abs()))
}

fn noise_pct(change: &Change) -> String {
    change
        .noise_pct()
        .filter(|pct| pct.is_finite())
        .map_or("?".into(), |pct| {
            if pct < 100.0 {
                format!("±{}%", grouped(pct, 1))
            } else {
                ">100%".into()
            }
        })
}

const ONE_LAUNCH_NOTE: &str = "?: one launch on a side, so a change cannot be told from noise.";
