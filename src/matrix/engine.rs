//! A cell of the ledger: one engine on one workload, first as it is and then with its fault.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use super::checked::{Probing, Race, Report};
use super::evidence::{Detection, Oracle, Share};
use super::oracle::{consult, consult_plain, run_outputs};
use super::plan::chooser;
use super::race::flags_of;
use super::runner::Finished;
use super::trial::{Trial, option};
use super::{Error, Evidence, Status};
use crate::base::installation::EMULATED_STEPS;
use crate::base::text::counted;
use crate::profile::capture::is_the_runtimes;
use crate::recording::dispatch::probed::{Engine, SUFFIX};

pub fn run(trial: &mut Trial<'_>) -> Result<(), Error> {
    let has_command = !trial.workload.command.is_empty();
    let report = if has_command {
        run_program(trial)?
    } else {
        run_code(trial)?
    };
    let Some(report) = report else {
        return Ok(());
    };
    let evidence = &mut trial.evidence;
    report.require_silence(evidence);
    report.require_given_launches(evidence);
    weigh_coverage(evidence, &report);
    match &trial.workload.fault {
        None => evidence.lower(
            Status::Partial,
            "no fault is seeded. Give the workload a `fault`",
        ),
        // Beside a race that is there anyway, finding the fault would show nothing.
        Some(_) if report.has_finding() => {}
        Some(fault) => {
            let (flag, number) = fault.flag();
            seed(trial, &option(flag, number.to_string()))?;
        }
    }
    Ok(())
}

fn run_program(trial: &mut Trial<'_>) -> Result<Option<Report>, Error> {
    let command = counting_steps(trial, "plain", trial.resolved(&trial.workload.command));
    let Some(plain) = trial.step("plain", command, None)? else {
        return Ok(None);
    };
    if !consult_plain(trial, &plain)? {
        return Ok(None);
    }
    let Some((report, mut checked)) = check(trial, "instrumented", engine_flag(trial))? else {
        return Ok(None);
    };
    (trial.evidence.seconds, trial.evidence.peak_memory_bytes) =
        (Some(checked.seconds), Some(checked.peak_memory_bytes));
    checked.status = report.program_status.unwrap_or(checked.status);
    let outputs = run_outputs(&trial.folder);
    trial.evidence.oracle_instrumented = consult(trial, "instrumented", &checked, &outputs)?;
    let mut is_in_instructions = false;
    let slowdown = match (steps(trial, "plain"), steps(trial, "instrumented")) {
        // The CPU engine leaves the program's instructions alone.
        _ if trial.profile.device_engine().is_none() && trial.evidence.emulated => None,
        (Some(plain), Some(probed)) => {
            is_in_instructions = true;
            Some(probed as f64 / plain as f64)
        }
        _ => Some(checked.seconds / plain.seconds),
    };
    let evidence = &mut trial.evidence;
    (evidence.runs, evidence.slowdown) = (Some(1), slowdown);
    evidence.slowdown_in_instructions = is_in_instructions;
    if let Some(total) = trial.workload.dispatches {
        let covered = report.kernels.len() as u64;
        evidence.coverage.dispatches = Some(Share { covered, total });
        if covered != total {
            evidence.lower(
                Status::Failed,
                format!("it has checked {}, not {total}", counted(covered, "launch")),
            );
        }
    }
    Ok(Some(report))
}

/// Without a command, the oracle is the same launch without probes.
fn run_code(trial: &mut Trial<'_>) -> Result<Option<Report>, Error> {
    let Some((report, _)) = check(trial, "check", engine_flag(trial))? else {
        return Ok(None);
    };
    let (evidence, probings) = (
        &mut trial.evidence,
        report.kernels.iter().flat_map(|it| &it.engine),
    );
    let plain: u64 = probings.clone().filter_map(|it| it.plain_steps).sum();
    if plain > 0 {
        let is_equal = probings.clone().all(|it| it.results_equal != Some(false));
        evidence.oracle_instrumented = Some(if is_equal {
            Oracle::Passed
        } else {
            Oracle::Failed
        });
        if !is_equal {
            evidence.lower(
                Status::Failed,
                "with probes, the launch leaves other bytes in memory",
            );
        }
        (evidence.runs, evidence.slowdown) =
            (Some(1), Some(report.coverage.steps as f64 / plain as f64));
        (evidence.emulated, evidence.slowdown_in_instructions) = (true, true);
    }
    Ok(Some(report))
}

fn engine_flag(trial: &Trial<'_>) -> Vec<OsString> {
    Vec::from_iter(
        trial
            .profile
            .engine
            .iter()
            .map(|name| option("engine", name)),
    )
}

/// Of every launch that the command makes, or else of the workload's code.
fn check(
    trial: &mut Trial<'_>,
    name: &str,
    mut flags: Vec<OsString>,
) -> Result<Option<(Report, Finished)>, Error> {
    let workload = trial.workload;
    if workload.command.is_empty() {
        flags.extend(workload.launch.iter().flat_map(flags_of));
        return trial.examine(name, "check", &flags);
    }
    let mut words = vec![
        trial.rocpmc.into(),
        "check".into(),
        option("format", "json"),
        option("capture", u64::MAX.to_string()),
    ];
    words.extend(
        workload
            .kernel
            .iter()
            .map(|it| option("kernel", it))
            .chain(flags),
    );
    words.extend(trial.one_run(&trial.resolved(&workload.command)));
    let words = counting_steps(trial, name, words);
    trial.read_json(name, "check", words)
}

fn counting_steps(trial: &Trial<'_>, name: &str, words: Vec<OsString>) -> Vec<OsString> {
    let mut setting = OsString::from(format!("{EMULATED_STEPS}="));
    setting.push(trial.folder.join(name).with_extension("steps"));
    [vec!["env".into(), setting], trial.on_its_gpu(words)].concat()
}

/// The instructions that the chosen kernels have executed. `None` on a real GPU.
fn steps(trial: &Trial<'_>, name: &str) -> Option<u64> {
    let text = fs::read_to_string(trial.folder.join(name).with_extension("steps")).ok()?;
    let is_chosen = chooser(&trial.workload.kernel);
    let launches = text.lines().filter_map(|line| line.split_once(' '));
    let chosen = launches.filter(|(_, symbol)| {
        !is_the_runtimes(symbol) && is_chosen(symbol.trim_end_matches(SUFFIX))
    });
    Some(chosen.flat_map(|(steps, _)| steps.parse::<u64>()).sum()).filter(|&all| all > 0)
}

/// A kernel counts once, however often it ran.
fn weigh_coverage(evidence: &mut Evidence, report: &Report) {
    let probings = report
        .kernels
        .iter()
        .filter_map(|it| Some((it, it.engine.as_ref()?)));
    if let Some(why) = report.refusal() {
        evidence.lower(Status::NoVerdict, why);
    }
    evidence.report_bytes = probings.clone().map(|(_, it)| it.report_bytes).max();
    let kernels = BTreeMap::from_iter(probings.map(|(it, probing)| (&it.symbol, probing)));
    let sum = |of: fn(&Probing) -> Share| {
        let shares = kernels.values().map(|it| of(it));
        shares.reduce(|a, b| Share {
            covered: a.covered + b.covered,
            total: a.total + b.total,
        })
    };
    let coverage = &mut evidence.coverage;
    (coverage.lds_sites, coverage.barriers) = (sum(|it| it.accesses), sum(|it| it.barriers));
    (coverage.atomics, coverage.fences) = (sum(|it| it.atomics), sum(|it| it.fences));
    if coverage.lds_sites.is_some_and(|sites| sites.covered == 0) {
        evidence.lower(
            Status::Partial,
            "it has no LDS access that the engine watches",
        );
    }
}

/// A miss is qualified only if the fault is real, and of a kind that the engine is known to miss.
fn seed(trial: &mut Trial<'_>, fault: &OsString) -> Result<(), Error> {
    let Some((faulty, _)) = check(
        trial,
        "fault",
        [engine_flag(trial), vec![fault.clone()]].concat(),
    )?
    else {
        return Ok(());
    };
    if let Some(why) = faulty.refusal() {
        trial
            .evidence
            .lower(Status::NoVerdict, format!("with the fault, {why}"));
        return Ok(());
    } else if faulty.has_finding() {
        trial.evidence.fault = Some(Detection::Detected);
        return Ok(());
    } else if let Some(gap) = faulty.gap_in_launch() {
        trial.evidence.lower(
            Status::NoVerdict,
            format!("with the fault, the check is incomplete: {gap}"),
        );
        return Ok(());
    }
    let Some((truth, _)) = check(trial, "fault-on-cpu", vec![fault.clone()])? else {
        return Ok(());
    };
    let (evidence, fault) = (&mut trial.evidence, fault.display());
    evidence.fault = Some(Detection::Missed);
    let in_lds = Vec::from_iter(truth.races.iter().filter(|race| race.space == "lds"));
    let lacks_barrier = |race: &&Race| race.missing == "barrier";
    let excuse = match trial.profile.device_engine() {
        _ if !truth.has_finding() => None,
        Some(_) if in_lds.is_empty() && !truth.races.is_empty() => {
            Some("the race is in global memory")
        }
        Some(Engine::InlineShadow | Engine::SuperCollider) if !in_lds.iter().any(lacks_barrier) => {
            Some("the engine does not follow waits")
        }
        Some(Engine::Sampled | Engine::SuperCollider) => {
            Some("the engine finds a race only by chance")
        }
        _ => None,
    };
    match excuse {
        Some(excuse) => {
            (evidence.fault, evidence.qualification) =
                (Some(Detection::QualifiedMiss), Some(excuse.into()))
        }
        None if truth.has_finding() => evidence.lower(
            Status::Failed,
            format!("the fault was missed: with {fault}, only the CPU engine has a finding"),
        ),
        None => evidence.lower(
            Status::Failed,
            format!("with {fault}, not even the CPU engine has a finding. Seed another fault"),
        ),
    }
    Ok(())
}
