//! The reports of all kernels together.

use std::collections::BTreeSet;

use anyhow::bail;

use super::Outcome;
use crate::output::{Cell, Table};
use crate::race::{Coverage, Report, Verdict, spelled};

pub struct Summary {
    pub reports: Vec<Report>,
    /// Why each of the other kernels, or of the damaged members, was not checked.
    pub skipped: Vec<String>,
}

impl Summary {
    pub fn new(outcomes: Vec<Outcome>, strict: bool) -> anyhow::Result<Self> {
        let (mut reports, mut skipped, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for outcome in outcomes {
            match outcome {
                Ok(report) => reports.push(report),
                Err(reason) if seen.insert(reason.clone()) => skipped.push(reason),
                Err(_) => {}
            }
        }
        match (&reports[..], &skipped[..]) {
            ([], []) => bail!("there is no kernel to check"),
            ([], [only]) => bail!("{only}"),
            ([], [first, more @ ..]) => {
                bail!("{first}; {} more could not be checked either", more.len())
            }
            _ => {}
        }
        for report in reports
            .iter_mut()
            .filter(|report| strict && !report.warnings.is_empty())
        {
            report.verdict = Verdict::Race;
        }
        Ok(Self { reports, skipped })
    }

    /// The worst of all. What was skipped has no verdict, so it is not clean.
    pub fn verdict(&self) -> Verdict {
        let skipped = self.skipped.iter().map(|_| Verdict::Incomplete);
        self.reports
            .iter()
            .map(|report| report.verdict)
            .chain(skipped)
            .max()
            .unwrap_or(Verdict::Incomplete)
    }

    pub fn coverage(&self) -> Coverage {
        let mut sum = Coverage::default();
        for Coverage {
            lds_sites,
            barriers,
            steps,
        } in self.reports.iter().map(|report| report.coverage)
        {
            for (total, share) in [
                (&mut sum.lds_sites, lds_sites),
                (&mut sum.barriers, barriers),
            ] {
                total.executed += share.executed;
                total.present += share.present;
            }
            sum.steps += steps;
        }
        sum
    }

    pub fn table(&self) -> Table {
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
        ]);
        self.reports
            .iter()
            .for_each(|report| table.push(row(report)));
        table
    }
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
    ]
}
