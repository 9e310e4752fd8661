//! One row for each kernel.

use crate::base::table::{Cell, Table};
use crate::emulator::launch::spelled;
use crate::race::{Report, Summary};

pub fn table(summary: &Summary) -> Table {
    let mut table = Table::new([
        "kernel",
        "arch",
        "file",
        "verdict",
        "races",
        "warnings",
        "incomplete",
        "lds_sites_executed",
        "lds_sites",
        "barriers_executed",
        "barriers",
        "bank_conflict_cycles",
        "workgroup_size",
        "workgroups",
        "dynamic_lds",
        "args",
        "guessed",
        "engine",
    ]);
    summary
        .reports
        .iter()
        .for_each(|report| table.push(row(report)));
    table
}

fn row(report: &Report) -> Vec<Cell> {
    let Report {
        launch, coverage, ..
    } = report;
    let count = |count: usize| Cell::from(count as u64);
    let conflict_cycles: u64 = report
        .bank_conflicts
        .iter()
        .map(|site| site.conflict_cycles)
        .sum();
    vec![
        report.kernel.as_str().into(),
        report.arch.as_str().into(),
        report.file.as_str().into(),
        report.verdict.name().into(),
        count(report.races.len()),
        count(report.warnings.len()),
        report.incomplete.first().map_or("", |gap| gap.kind).into(),
        count(coverage.lds_sites.executed),
        count(coverage.lds_sites.present),
        count(coverage.barriers.executed),
        count(coverage.barriers.present),
        conflict_cycles.into(),
        spelled(launch.workgroup_size).into(),
        spelled(launch.workgroups).into(),
        u64::from(launch.dynamic_lds).into(),
        launch.args.join(",").into(),
        launch.guessed.join(" ").into(),
        report.probes().map_or("cpu", |it| it.name.name()).into(),
    ]
}
