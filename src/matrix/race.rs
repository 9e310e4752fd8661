//! A cell that checks a workload's code for races, and then with its declared fault.

use std::ffi::OsString;

use serde::Deserialize;

use super::evidence::{Detection, Share};
use super::plan::LaunchTable;
use super::trial::{Trial, option};
use super::{Error, Evidence, Status};
use crate::base::text::counted;

/// The parts of `rocpmc check --format json` that a cell rests on.
#[derive(Deserialize)]
struct Report {
    races: Vec<Race>,
    warnings: Vec<Remark>,
    incomplete: Vec<Remark>,
    skipped: Vec<String>,
    coverage: Coverage,
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Race {
    kernel: String,
    kind: String,
}

#[derive(Deserialize)]
struct Remark {
    #[serde(default)]
    fails: bool,
    message: String,
}

#[derive(Deserialize)]
struct Coverage {
    lds_sites: Sites,
    barriers: Sites,
}

#[derive(Clone, Copy, Deserialize)]
struct Sites {
    executed: u64,
    present: u64,
}

#[derive(Deserialize)]
struct Kernel {
    launch: Guesses,
}

#[derive(Deserialize)]
struct Guesses {
    guessed: Vec<String>,
}

impl Report {
    fn fault(&self) -> Option<&Remark> {
        self.warnings.iter().find(|warning| warning.fails)
    }

    fn has_finding(&self) -> bool {
        !self.races.is_empty() || self.fault().is_some()
    }

    /// The first reason why it is incomplete.
    fn gap(&self) -> Option<&String> {
        let gap = self.incomplete.first().map(|gap| &gap.message);
        gap.or(self.skipped.first())
    }
}

pub fn run(trial: &mut Trial<'_>) -> Result<(), Error> {
    let workload = trial.workload;
    let mut flags = workload.launch.as_ref().map_or_else(Vec::new, flags_of);
    let Some((report, finished)) = trial.examine::<Report>("check", "check", &flags)? else {
        return Ok(());
    };
    trial.record_cost(&finished, &finished.stdout);
    let evidence = &mut trial.evidence;
    let is_clean = !report.has_finding() && report.gap().is_none();
    let is_declared = workload.launch.is_some() || workload.fault.is_some();
    if is_clean && report.coverage.lds_sites.present == 0 && !is_declared {
        evidence.lower(
            Status::NotApplicable,
            "it has no LDS access, and no launch is given",
        );
        return Ok(());
    }
    weigh(evidence, &report);
    // Beside a race that is there anyway, finding the fault would show nothing.
    let Some(fault) = workload.fault.as_ref().filter(|_| !report.has_finding()) else {
        return Ok(());
    };
    if report.kernels.len() > 1 {
        let kernels = report.kernels.len();
        let reason = format!("a fault needs one kernel, not {kernels}. Give `kernel` and `arch`");
        evidence.lower(Status::Failed, reason);
        return Ok(());
    }
    let (flag, number) = fault.flag();
    flags.push(option(flag, number.to_string()));
    if let Some((faulty, _)) = trial.examine::<Report>("fault", "check", &flags)? {
        weigh_fault(&mut trial.evidence, &faulty, &format!("--{flag} {number}"));
    }
    Ok(())
}

fn flags_of(launch: &LaunchTable) -> Vec<OsString> {
    let extents = [
        ("workgroup-size", &launch.workgroup_size),
        ("workgroups", &launch.workgroups),
    ];
    let given = extents.into_iter().filter(|(_, sizes)| !sizes.is_empty());
    let spelled = |sizes: &[u32]| Vec::from_iter(sizes.iter().map(u32::to_string)).join(",");
    let mut flags = Vec::from_iter(given.map(|(name, sizes)| option(name, spelled(sizes))));
    let dynamic_lds = launch.dynamic_lds.map(|bytes| bytes.to_string());
    flags.extend(dynamic_lds.map(|bytes| option("dynamic-lds", bytes)));
    flags.extend(launch.args.iter().map(|word| option("args", word)));
    flags
}

fn weigh(evidence: &mut Evidence, report: &Report) {
    if let Some(Race { kernel, kind }) = report.races.first() {
        let races = counted(report.races.len(), "race");
        let reason = format!("it has {races}, such as a {kind} in {kernel}");
        evidence.lower(Status::Failed, reason);
    }
    if let Some(fault) = report.fault() {
        evidence.lower(Status::Failed, format!("it has a fault: {}", fault.message));
    }
    if let Some(gap) = report.gap() {
        evidence.lower(Status::NoVerdict, format!("the check is incomplete: {gap}"));
    }
    let sites = &report.coverage;
    evidence.coverage.lds_sites = Some(covered(evidence, sites.lds_sites, "LDS site"));
    evidence.coverage.barriers = Some(covered(evidence, sites.barriers, "barrier"));
    if let Some(warning) = report.warnings.first() {
        let warnings = counted(report.warnings.len(), "warning");
        let reason = format!("it has {warnings}, such as: {}", warning.message);
        evidence.lower(Status::Partial, reason);
    }
    let mut guesses = report.kernels.iter().map(|kernel| &kernel.launch.guessed);
    if let Some(guessed) = guesses.find(|guessed| !guessed.is_empty()) {
        let reason = format!("the launch was guessed. Give its {}", guessed.join(", "));
        evidence.lower(Status::Partial, reason);
    }
}

fn covered(evidence: &mut Evidence, sites: Sites, what: &str) -> Share {
    if sites.executed < sites.present {
        let missed = counted(sites.present - sites.executed, what);
        evidence.lower(
            Status::Partial,
            format!("the launch never reaches {missed}"),
        );
    }
    Share {
        covered: sites.executed,
        total: sites.present,
    }
}

fn weigh_fault(evidence: &mut Evidence, faulty: &Report, seeded: &str) {
    if faulty.has_finding() {
        evidence.fault = Some(Detection::Detected);
    } else if let Some(gap) = faulty.gap() {
        let reason = format!("with {seeded}, the check is incomplete: {gap}");
        evidence.lower(Status::NoVerdict, reason);
    } else {
        evidence.fault = Some(Detection::Missed);
        let reason = format!("the fault was missed: with {seeded}, no race was found");
        evidence.lower(Status::Failed, reason);
    }
}
