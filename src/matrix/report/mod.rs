//! A matrix as text, Markdown, CSV, JSON or JUnit. Every form has each cell's own status.

mod junit;
mod markdown;
mod text;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

pub use self::junit::write_junit;
pub use self::markdown::write_markdown;
pub use self::text::write_text;
use super::evidence::{Detection, Oracle, Share};
use super::{Evidence, Matrix, Status};
use crate::base::table::{self, Cell, CsvRows, grouped};
use crate::base::text::counted;

const SIMULATED: &str =
    "SIMULATED: cells marked (sim) ran on rocpmc's simulated GPU and say nothing about hardware.";
const EMULATED: &str =
    "EMULATED: cells marked (emu) ran on rocpmc's emulated GPU and say nothing about hardware.";

impl Matrix {
    pub fn count(&self, is_counted: impl Fn(Status) -> bool) -> usize {
        let counted = self.cells.iter().filter(|cell| is_counted(cell.status));
        counted.count()
    }

    fn is_simulated(&self) -> bool {
        self.cells.iter().any(|cell| cell.simulated)
    }

    fn is_emulated(&self) -> bool {
        self.cells.iter().any(|cell| cell.emulated)
    }

    fn notices(&self) -> impl Iterator<Item = &'static str> {
        (self.is_simulated().then_some(SIMULATED).into_iter())
            .chain(self.is_emulated().then_some(EMULATED))
    }

    fn rows(&self) -> impl Iterator<Item = (&String, &[Evidence])> {
        let rows = self.cells.chunks(self.profiles.len());
        self.workloads.iter().zip(rows)
    }

    fn counts(&self) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        for cell in &self.cells {
            *counts.entry(cell.status).or_default() += 1;
        }
        counts
    }

    /// `3 of 5 applicable cells accepted; 1 failed, 1 no verdict, 1 not applicable.`
    fn summary(&self) -> String {
        let mut counts = self.counts();
        let accepted = counts.remove(&Status::Accepted).unwrap_or(0);
        let applicable = self.count(|status| status != Status::NotApplicable);
        let applicable = counted(applicable, "applicable cell");
        let others = counts.iter().rev();
        let others = Vec::from_iter(others.map(|(it, count)| format!("{count} {}", it.name())));
        let joint = if others.is_empty() { "" } else { "; " };
        let others = others.join(", ");
        format!("{accepted} of {applicable} accepted{joint}{others}.")
    }
}

impl Evidence {
    fn label(&self) -> String {
        let mark = match self.status {
            Status::NotApplicable => "",
            _ if self.simulated => " (sim)",
            _ if self.emulated => " (emu)",
            _ => "",
        };
        format!("{}{mark}", self.status.name())
    }

    fn oracles(&self) -> [Option<&'static str>; 2] {
        [self.oracle_plain, self.oracle_instrumented].map(|oracle| {
            Some(match oracle? {
                Oracle::Passed => "passed",
                Oracle::Failed => "failed",
                Oracle::Undeclared => "undeclared",
            })
        })
    }

    fn detection(&self) -> Option<&'static str> {
        Some(match self.fault? {
            Detection::Detected => "detected",
            Detection::Missed => "missed",
            Detection::QualifiedMiss => "qualified miss",
        })
    }

    fn shares(&self) -> [(&'static str, Option<Share>); 6] {
        let coverage = &self.coverage;
        [
            ("dispatches", coverage.dispatches),
            ("metrics", coverage.metrics),
            ("instructions", coverage.instructions),
            ("LDS sites", coverage.lds_sites),
            ("barriers", coverage.barriers),
            ("known values", coverage.known_values),
        ]
    }

    fn ordering_shares(&self) -> [(&'static str, Option<Share>); 2] {
        [
            ("atomics", self.coverage.atomics),
            ("fences", self.coverage.fences),
        ]
    }

    /// All that it recorded, on one line.
    fn findings(&self) -> String {
        let size = |bytes: u64, unit: f64| grouped(bytes as f64 / unit, 1);
        let [plain, instrumented] = self.oracles();
        let shares = self.shares().into_iter().chain(self.ordering_shares());
        let shares = shares.map(|(name, share)| Some(format!("{name} {}", share?)));
        let oracles = [
            plain.map(|it| format!("plain oracle {it}")),
            instrumented.map(|it| format!("instrumented oracle {it}")),
        ];
        let slowdown = self.slowdown.zip(self.runs);
        let (peak, written) = (self.peak_memory_bytes, self.bytes_written);
        let rest = [
            match &self.qualification {
                Some(why) => Some(format!("qualified miss of the fault ({why})")),
                None => self.detection().map(|it| format!("fault {it}")),
            },
            slowdown.map(|(it, runs)| match self.slowdown_in_instructions {
                true => format!("slowdown {it:.2}x in executed instructions"),
                false => format!("slowdown {it:.2}x in {}", counted(runs, "run")),
            }),
            self.report_bytes
                .map(|it| format!("peak report {} KiB", size(it, 1024.0))),
            peak.map(|it| format!("peak memory {} MiB", size(it, 1024.0 * 1024.0))),
            written.map(|it| format!("wrote {} KiB", size(it, 1024.0))),
        ];
        Vec::from_iter(oracles.into_iter().chain(shares).chain(rest).flatten()).join(", ")
    }
}

pub fn write_json(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        simulated: bool,
        emulated: bool,
        summary: BTreeMap<Status, usize>,
        #[serde(flatten)]
        matrix: &'a Matrix,
    }
    let document = Document {
        simulated: matrix.is_simulated(),
        emulated: matrix.is_emulated(),
        summary: matrix.counts(),
        matrix,
    };
    table::write_json(&document, out)
}

pub fn write_csv(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let columns = csv_row(&Evidence::default()).into_iter();
    let mut csv = CsvRows::new(&Vec::from_iter(columns.map(|(name, _)| name)), out)?;
    for cell in &matrix.cells {
        let values = csv_row(cell).into_iter().map(|(_, value)| value);
        csv.write(&Vec::from_iter(values))?;
    }
    csv.finish()
}

/// A share takes two columns, since a spreadsheet reads `1/1` as a date.
fn csv_row(cell: &Evidence) -> Vec<(String, Cell)> {
    let named = |(name, value): (&str, Cell)| (name.to_owned(), value);
    let [plain, instrumented] = cell.oracles();
    let first: [(&str, Cell); 6] = [
        ("workload", cell.workload.as_str().into()),
        ("profile", cell.profile.as_str().into()),
        ("status", cell.status.name().into()),
        ("simulated", cell.simulated.to_string().into()),
        ("oracle_plain", plain.into()),
        ("oracle_instrumented", instrumented.into()),
    ];
    let mut row = Vec::from(first.map(named));
    let both = |(name, share): (&str, Option<Share>)| {
        let name = name.to_lowercase().replace(' ', "_");
        let total = (format!("{name}_total"), share.map(|it| it.total).into());
        [(name, share.map(|it| it.covered).into()), total]
    };
    row.extend(cell.shares().into_iter().flat_map(both));
    let last: [(&str, Cell); 8] = [
        ("fault", cell.detection().into()),
        ("runs", cell.runs.into()),
        ("slowdown", cell.slowdown.into()),
        ("peak_memory_bytes", cell.peak_memory_bytes.into()),
        ("bytes_written", cell.bytes_written.into()),
        ("folder", cell.folder.clone().into()),
        ("reasons", cell.reasons.join("; ").into()),
        ("emulated", cell.emulated.to_string().into()),
    ];
    row.extend(last.map(named));
    row.extend(cell.ordering_shares().into_iter().flat_map(both));
    let unit = if cell.slowdown_in_instructions {
        "instructions"
    } else {
        "time"
    };
    let of_engine: [(&str, Cell); 3] = [
        ("slowdown_in", cell.slowdown.map(|_| unit).into()),
        ("report_bytes", cell.report_bytes.into()),
        ("qualification", cell.qualification.clone().into()),
    ];
    row.extend(of_engine.map(named));
    row
}
