//! A comparison for programs.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::{DiffReport, time_word};
use crate::analysis::diff::{Change, Estimate, MetricChange, Pair};
use crate::analysis::{Group, Value};
use crate::base::table::{self, Cell, CsvRows, Object};

const COLUMNS: [&str; 17] = [
    "metric_id",
    "key",
    "metric",
    "unit",
    "base",
    "new",
    "change",
    "change_pct",
    "noise_pct",
    "verdict",
    "base_flags",
    "new_flags",
    "effect_ns",
    "base_low",
    "base_high",
    "new_low",
    "new_high",
];

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    head: serde_json::Value,
    kernels: Kernels<'a>,
}

/// Written one at a time.
struct Kernels<'a>(&'a DiffReport<'a>);

impl Serialize for Kernels<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.0
                .comparison
                .pairs
                .iter()
                .map(|pair| self.0.pair_entry(pair)),
        )
    }
}

impl DiffReport<'_> {
    /// `of_metric` is `None` for the time.
    fn cells(
        &self,
        of_metric: Option<&MetricChange<'_>>,
        change: &Change,
    ) -> [Cell; COLUMNS.len()] {
        let metric = of_metric.map(|it| it.metric);
        let end =
            |side: &Estimate, end: usize| Cell::from(side.value.interval.map(|ends| ends[end]));
        [
            metric.map(|metric| metric.id.to_string()).into(),
            metric.map_or("time", |metric| &metric.key).into(),
            metric
                .map_or_else(|| self.time_title(), |metric| metric.title.clone())
                .into(),
            metric
                .map_or("ns".into(), |metric| self.unit(metric))
                .into(),
            change.base.value.get().into(),
            change.new.value.get().into(),
            change.difference().into(),
            change.pct().into(),
            change.noise_pct().into(),
            change.verdict.name().into(),
            Value::flag_text(&change.base.value).into(),
            Value::flag_text(&change.new.value).into(),
            of_metric.and_then(|it| it.effect_ns).into(),
            end(&change.base, 0),
            end(&change.base, 1),
            end(&change.new, 0),
            end(&change.new, 1),
        ]
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let source = self.stand_in().map(|it| it.name());
        let columns: Vec<&str> = ["base_kernel", "new_kernel"]
            .into_iter()
            .chain(COLUMNS)
            .chain(source.map(|_| "source"))
            .collect();
        let mut csv = CsvRows::new(&columns, out)?;
        let mut write = |groups: [Option<&Group>; 2], cells: [Cell; COLUMNS.len()]| {
            let names = groups.map(|group| Cell::from(group.map(|group| group.label.as_str())));
            csv.write(
                &names
                    .into_iter()
                    .chain(cells)
                    .chain(source.map(Cell::from))
                    .collect::<Vec<_>>(),
            )
        };
        for pair in &self.comparison.pairs {
            write(pair.groups.map(Some), self.cells(None, &pair.time))?;
            self.comparison
                .metrics(pair)
                .all
                .iter()
                .try_for_each(|it| {
                    write(pair.groups.map(Some), self.cells(Some(it), &it.change))
                })?;
        }
        let gone = self
            .comparison
            .gone
            .iter()
            .map(|&group| ([Some(group), None], "gone"));
        for (groups, verdict) in gone.chain(
            self.comparison
                .added
                .iter()
                .map(|&group| ([None, Some(group)], "new")),
        ) {
            let [base, new] = groups.map(|group| {
                Cell::from(
                    group.and_then(|group| Some(group.time.mean()? * group.launches_per_call())),
                )
            });
            let mut cells = [const { Cell::Empty }; COLUMNS.len()];
            cells[1..6].clone_from_slice(&[
                "time".into(),
                self.time_title().into(),
                "ns".into(),
                base,
                new,
            ]);
            cells[9] = verdict.into();
            write(groups, cells)?;
        }
        csv.finish()
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let comparison = self.comparison;
        let [base, new] = self.sides().map(|(_, side)| {
            let recording = side.workload.recording();
            json!({
                "path": recording.path.to_string_lossy(),
                "arch": side.workload.arch,
                "simulated": side.workload.is_simulated(),
                "emulated": side.workload.is_emulated(),
                "warnings": recording.warnings.to_vec(),
            })
        });
        let unpaired = |groups: &[&Group]| -> Vec<_> {
            groups.iter().map(|group| json!({"kernel": group.label, "launches": group.launch_count, "sum_ns": group.time.sum()})).collect()
        };
        let gates = self.gates.iter().map(|outcome| {
            json!({
                "condition": outcome.gate.to_string(),
                "verdict": outcome.judgement().name(),
                "failed": outcome.failures.iter().map(|failure| &failure.kernel).collect::<Vec<_>>(),
                "undecided": outcome.undecided.iter().map(|(kernel, _)| kernel).collect::<Vec<_>>(),
                "doubts": outcome.doubts,
                "left_out": outcome.left_out,
                "decided_by_threshold_alone": outcome.without_noise,
            })
        });
        let total = &comparison.total;
        let head = json!({
            "base": base,
            "new": new,
            "changed": !comparison.is_unchanged(),
            "gates": gates.collect::<Vec<_>>(),
            "gone": unpaired(&comparison.gone),
            "added": unpaired(&comparison.added),
            "answer": self.headline(),
            "total": {
                "base_ns": total.base.value.get(),
                "new_ns": total.new.value.get(),
                "change_pct": total.pct(),
                "noise_pct": total.noise_pct(),
                "verdict": time_word(total),
            },
        });
        table::write_json(
            &Document {
                head,
                kernels: Kernels(self),
            },
            out,
        )
    }

    fn pair_entry(&self, pair: &Pair<'_>) -> serde_json::Value {
        let metrics = self.comparison.metrics(pair);
        let entry = |metric, change| json!(Object(&COLUMNS, &self.cells(metric, change)));
        let [base, new] = [0, 1].map(|side| {
            json!({
                "kernel": pair.groups[side].label,
                "launches": pair.groups[side].launch_count,
                "bound": pair.diagnoses[side].bound.name(),
                "findings": pair.diagnoses[side].findings.iter().map(|finding| finding.key).collect::<Vec<_>>(),
            })
        });
        json!({
            "base": base,
            "new": new,
            "verdict": time_word(&pair.time),
            "time": entry(None, &pair.time),
            "explained_by": metrics.explanations.iter().map(|it| &it.metric.key).collect::<Vec<_>>(),
            "metrics": metrics.all.iter().map(|it| entry(Some(it), &it.change)).collect::<Vec<_>>(),
        })
    }
}
