//! The reports of all kernels together.

use std::collections::BTreeSet;

use super::job::{JobError, Outcome};
use super::{Coverage, Report, Suppressions, Verdict};
use crate::emulator::program::Location;

pub struct Summary {
    pub reports: Vec<Report>,
    /// Why each of the other kernels, or of the damaged members, was not checked.
    pub skipped: Vec<String>,
    pub suppressed: usize,
    /// If a program has run.
    pub program_status: Option<i32>,
}

impl Summary {
    pub fn new(
        outcomes: Vec<Outcome>,
        strict: bool,
        suppressions: &mut Suppressions,
    ) -> Result<Self, JobError> {
        let (mut reports, mut skipped, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for outcome in outcomes {
            match outcome {
                Ok(report) => reports.push(report),
                Err(reason) if seen.insert(reason.clone()) => skipped.push(reason),
                Err(_) => {}
            }
        }
        if reports.is_empty() {
            return Err(JobError::Nothing(match &skipped[..] {
                [] => "there is no kernel to check".into(),
                [only] => only.clone(),
                [first, more @ ..] => {
                    format!("{first}; {} more could not be checked either", more.len())
                }
            }));
        }
        let (mut suppressed, mut told) = (0, BTreeSet::new());
        for report in &mut reports {
            suppressed += suppressions.apply(report);
            report.judge(strict);
            if report.launch.captured.is_some() {
                drop_repeats(report, &mut told);
            }
        }
        Ok(Self {
            reports,
            skipped,
            suppressed,
            program_status: None,
        })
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
}

/// A program runs the same lines in many shapes and instances of a template. The verdict stays.
fn drop_repeats(report: &mut Report, told: &mut BTreeSet<String>) {
    let (before, kernel) = (report.entries(), report.symbol.clone());
    let place = |location: Option<&Location>| match location {
        Some(Location {
            file: Some(file),
            line: Some(line),
            ..
        }) => format!("{file}:{line}"),
        other => format!("{kernel} {:?}", other.map(|it| it.pc)),
    };
    let mut is_new = |kind: String, places: [Option<&Location>; 2]| {
        let mut places = places.map(place);
        places.sort();
        told.insert(format!("{kind} {places:?}"))
    };
    report.races.retain(|it| {
        is_new(
            "race".into(),
            [Some(&it.first.location), Some(&it.second.location)],
        )
    });
    report.warnings.retain(|it| {
        is_new(
            format!("{:?} {}", it.kind, it.fails),
            [it.location.as_ref(), it.other.as_ref()],
        )
    });
    report
        .incomplete
        .retain(|it| is_new(it.kind.into(), [it.location.as_ref(), it.origin.as_ref()]));
    report.repeats = before - report.entries();
}
