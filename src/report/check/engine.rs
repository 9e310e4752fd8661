//! What the text says of an engine that checks on the device.

use std::collections::BTreeSet;

use crate::base::table::grouped;
use crate::base::text::counted;
use crate::race::{Covered, Probing, Report, Summary};

/// Below a kernel's launch.
pub fn lines(probing: &Probing, report: &Report) -> Vec<String> {
    let name = probing.name.name();
    if let Some(refusal) = &probing.refusal {
        return vec![format!(
            "  Engine:   cpu in place of {name}, since {refusal}"
        )];
    }
    let all: u128 = report.launch.workgroups.map(u128::from).iter().product();
    let [watched, all, bytes] = [
        report.launch.checked_count as f64,
        all as f64,
        probing.report_bytes as f64,
    ]
    .map(|it| grouped(it, 0));
    let slowdown = probing.plain_steps.map(|plain| {
        let ratio = report.coverage.steps as f64 / plain.max(1) as f64;
        format!(", {ratio:.2} times the instructions on the emulator")
    });
    let share = |it: Covered, noun| format!("{} of {}", it.covered, counted(it.total, noun));
    vec![
        format!(
            "  Engine:   {name}, in {watched} of {all} workgroups ({bytes} bytes of report{})",
            slowdown.unwrap_or_default()
        ),
        format!(
            "  Coverage: {}, {}, {}, {}",
            share(probing.accesses, "LDS instruction"),
            share(probing.barriers, "barrier"),
            share(probing.atomics, "atomic"),
            share(probing.fences, "fence")
        ),
    ]
}

/// At the end of the report.
pub fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = BTreeSet::new();
    let refusals = Vec::from_iter(
        summary
            .reports
            .iter()
            .filter_map(|it| it.engine.as_ref()?.refusal.as_ref()),
    );
    for refusal in refusals.iter().filter(|_| summary.reports.len() > 1) {
        let count = refusals.iter().filter(|other| *other == refusal).count();
        notes.insert(format!(
            "The CPU engine has checked {count} of them, since {refusal}."
        ));
    }
    for report in &summary.reports {
        let Some(probing) = report.probes() else {
            continue;
        };
        let name = probing.name.name();
        notes.insert(match probing.proven {
            true => format!("{name} watches only LDS."),
            false => format!(
                "{name} watches only LDS, and has never run on hardware. `rocpmc matrix --self-test` tries it on a real {}.",
                report.arch
            ),
        });
    }
    notes.into_iter().collect()
}
