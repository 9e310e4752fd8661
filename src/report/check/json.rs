//! The JSON report. It has one shape for one kernel and for many: flat lists, whose entries name
//! their kernel.

use serde::Serialize;

use crate::emulator::program::Location;
use crate::race::Summary;
use crate::race::{
    BankConflict, Coverage, Gap, LaunchReport, Probing, Race, Report, Seeded, Verdict, Warning,
};

#[derive(Serialize)]
pub struct Document<'a> {
    verdict: Verdict,
    races: Vec<Entry<'a, Race>>,
    warnings: Vec<Entry<'a, Warning>>,
    incomplete: Vec<Entry<'a, Gap>>,
    coverage: Coverage,
    not_executed: Vec<Entry<'a, Location>>,
    bank_conflicts: Vec<Entry<'a, BankConflict>>,
    barriers: Vec<Entry<'a, Seeded>>,
    seeded: Vec<Entry<'a, Seeded>>,
    kernels: Vec<Kernel<'a>>,
    skipped: &'a [String],
    suppressed: usize,
    program_status: Option<i32>,
}

#[derive(Serialize)]
struct Entry<'a, T> {
    kernel: &'a str,
    /// Its place in `kernels`, since one name can stand for several processors or shapes.
    kernel_index: usize,
    #[serde(flatten)]
    entry: &'a T,
}

#[derive(Serialize)]
struct Kernel<'a> {
    kernel: &'a str,
    symbol: &'a str,
    arch: &'a str,
    file: &'a str,
    verdict: Verdict,
    launch: &'a LaunchReport,
    coverage: Coverage,
    repeats: usize,
    engine: Option<&'a Probing>,
}

impl<'a> Document<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        let reports = &summary.reports;
        let kernels = reports.iter().map(|report| Kernel {
            kernel: &report.kernel,
            symbol: &report.symbol,
            arch: &report.arch,
            file: &report.file,
            verdict: report.verdict,
            launch: &report.launch,
            coverage: report.coverage,
            repeats: report.repeats,
            engine: report.engine.as_ref(),
        });
        Self {
            verdict: summary.verdict(),
            races: entries(reports, |report| &report.races),
            warnings: entries(reports, |report| &report.warnings),
            incomplete: entries(reports, |report| &report.incomplete),
            coverage: summary.coverage(),
            not_executed: entries(reports, |report| &report.not_executed),
            bank_conflicts: entries(reports, |report| &report.bank_conflicts),
            barriers: entries(reports, |report| &report.barriers),
            seeded: entries(reports, |report| &report.seeded),
            kernels: kernels.collect(),
            skipped: &summary.skipped,
            suppressed: summary.suppressed,
            program_status: summary.program_status,
        }
    }
}

fn entries<T>(reports: &[Report], list: fn(&Report) -> &[T]) -> Vec<Entry<'_, T>> {
    let each = reports
        .iter()
        .enumerate()
        .flat_map(|(kernel_index, report)| {
            list(report).iter().map(move |entry| Entry {
                kernel: &report.kernel,
                kernel_index,
                entry,
            })
        });
    each.collect()
}
