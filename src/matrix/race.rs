//! A cell that checks a workload's code for races, and then with its declared fault.

use std::ffi::OsString;

use super::checked::{Report, Sites};
use super::evidence::{Detection, Share};
use super::plan::LaunchTable;
use super::trial::{Trial, option};
use super::{Error, Evidence, Status};
use crate::base::text::counted;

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

pub fn flags_of(launch: &LaunchTable) -> Vec<OsString> {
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
    report.require_silence(evidence);
    let sites = &report.coverage;
    evidence.coverage.lds_sites = Some(covered(evidence, sites.lds_sites, "LDS site"));
    evidence.coverage.barriers = Some(covered(evidence, sites.barriers, "barrier"));
    if let Some(warning) = report.warnings.first() {
        let warnings = counted(report.warnings.len(), "warning");
        let reason = format!("it has {warnings}, such as: {}", warning.message);
        evidence.lower(Status::Partial, reason);
    }
    report.require_given_launches(evidence);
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
