//! A cell that collects counters: a plain run, a profiled one, and what that recorded.

use std::ffi::OsString;
use std::path::Path;

use super::evidence::Share;
use super::oracle::{consult, consult_plain, run_outputs};
use super::plan::{Known, chooser};
use super::trial::{Trial, option};
use super::written::Snapshot;
use super::{Error, Evidence, Status};
use crate::analysis::{
    self, Analysis, AnalysisError, ExtraIndex, Filter, Flag, Group, Missing, Query, Value,
};
use crate::base::text::counted;
use crate::catalog::Definitions;
use crate::catalog::gpu::Corrections;
use crate::recording::{import, store};

pub fn run(trial: &mut Trial<'_>) -> Result<(), Error> {
    let (row, directory) = (trial.workload, trial.directory);
    let files = || Snapshot::take(row, directory);
    let at_first = files();
    let command = trial.resolved(&trial.workload.command);
    let Some(plain) = trial.step("plain", trial.on_its_gpu(command.clone()), None)? else {
        return Ok(());
    };
    let by_plain_run = files().since(&at_first);
    if !consult_plain(trial, &plain)? {
        return Ok(());
    }
    let recording = trial.folder.join("workload");
    let words = trial.on_its_gpu(profile_command(trial, &recording, &command));
    by_plain_run.let_the_clock_tick();
    let Some(profiled) = trial.step("instrumented", words, None)? else {
        return Ok(());
    };
    let outputs = run_outputs(&trial.folder);
    trial.record_cost(&profiled, &recording);
    trial.evidence.runs = Some(outputs.len());
    trial.evidence.slowdown = Some(profiled.seconds / plain.seconds);
    let processes = store::processes(&recording);
    if processes.iter().all(|process| process.rows == 0) {
        let account = profiled.account();
        let reason = format!("no dispatch was recorded, and `rocpmc profile` {account}");
        trial.evidence.lower(Status::Failed, reason);
        return Ok(());
    }
    if let Some(path) = by_plain_run.untouched_in(&files()) {
        let name = path.strip_prefix(directory).unwrap_or(path).display();
        let reason = format!("only the plain run wrote {name}, so the checker sees that one again");
        trial.evidence.lower(Status::Partial, reason);
    }
    trial.evidence.oracle_instrumented = consult(trial, "instrumented", &profiled, &outputs)?;
    let unrecorded = processes.iter();
    let unrecorded = unrecorded.map(|process| process.lost + process.unfinished.len() as u64);
    if let Err(error) = weigh(trial, &recording, unrecorded.sum()) {
        let reason = format!("the recording cannot be analyzed: {error}");
        trial.evidence.lower(Status::Failed, reason);
    }
    Ok(())
}

fn profile_command(trial: &Trial<'_>, recording: &Path, command: &[OsString]) -> Vec<OsString> {
    let profile = trial.profile;
    let mut words = vec![trial.rocpmc.into(), "profile".into()];
    words.push(option("path", recording));
    words.extend(profile.blocks.words().iter().map(|it| option("block", it)));
    words.push(option("mode", profile.mode.as_deref().unwrap_or("auto")));
    words.extend(trial.one_run(command));
    words
}

/// A known value, its formula, and where the analysis has that or why it cannot.
type Question<'a> = (&'a Known, &'a str, Result<ExtraIndex, String>);

fn weigh(trial: &mut Trial<'_>, recording: &Path, unrecorded: u64) -> Result<(), AnalysisError> {
    let (row, evidence) = (trial.workload, &mut trial.evidence);
    let workload = analysis::Workload::new(
        import::open(recording)?,
        &Definitions::default(),
        &Corrections::default(),
        &Filter::default(),
    )?;
    evidence.simulated |= workload.is_simulated();
    let mut query = Query {
        blocks: workload.blocks(&trial.profile.blocks),
        channel_averages_only: true,
        ..Query::default()
    };
    let known = row.known_to(trial.profile);
    let questions = ask(&known, &workload, &mut query);
    if questions.is_empty() && !known.is_empty() {
        let arch = workload.arch.as_deref().unwrap_or("this GPU");
        let reason = format!("none of its known values is for {arch}");
        evidence.lower(Status::NoVerdict, reason);
    }
    let analysis = analysis::analyze(&workload, &query)?;
    let groups = chosen(&row.kernel, &analysis.groups);
    if let Some(group) = groups.iter().find(|group| group.counters_are_dead) {
        let reason = format!("{} ran, yet its counters read zero", group.label);
        evidence.lower(Status::Failed, reason);
    }
    if groups.is_empty() {
        evidence.lower(Status::Failed, "no kernel that ran matches `kernel`");
        return Ok(());
    }
    count_dispatches(evidence, &groups, row.dispatches, unrecorded);
    count_metrics(evidence, &analysis, &groups);
    answer(evidence, questions, &groups);
    for warning in workload.recording().warnings.to_vec() {
        evidence.lower(Status::Partial, warning);
    }
    Ok(())
}

fn chosen<'a>(
    pattern: &Option<String>,
    groups: impl IntoIterator<Item = &'a Group>,
) -> Vec<&'a Group> {
    let chooses = chooser(pattern);
    let is_chosen = |group: &&Group| group.kernel.as_ref().is_some_and(|it| chooses(&it.name));
    groups.into_iter().filter(is_chosen).collect()
}

fn ask<'a>(
    known: &[(&'a Known, &'a str)],
    workload: &analysis::Workload,
    query: &mut Query<'_>,
) -> Vec<Question<'a>> {
    let arch = workload.arch.as_deref().unwrap_or_default();
    let applicable = known.iter().copied().filter(|(it, _)| it.applies_on(arch));
    let questions = applicable.map(|(known, text)| {
        let formula = match &workload.catalog {
            Some(catalog) => catalog.parse_formula(text).map_err(|error| error.message),
            None => Err(format!("there are no metrics for {arch}")),
        };
        (known, text, formula.map(|it| query.add_extra(&it)))
    });
    questions.collect()
}

fn answer(evidence: &mut Evidence, questions: Vec<Question<'_>>, groups: &[&Group]) {
    for (known, text, index) in questions {
        let value_of = |group: &Group| -> Result<f64, String> {
            let value = group.extra(index.clone()?);
            match gap_in(value) {
                Some(gap) => Err(gap.to_owned()),
                None => value.number.map_err(|reason| reason.meaning().to_owned()),
            }
        };
        let kernels = chosen(&known.kernel, groups.iter().copied()).into_iter();
        let values = kernels.map(|group| (group.label.as_str(), value_of(group)));
        evidence.compare(known, text, values.collect());
    }
}

fn count_dispatches(
    evidence: &mut Evidence,
    groups: &[&Group],
    declared: Option<u64>,
    unrecorded: u64,
) {
    let covered: u64 = groups.iter().map(|group| group.launch_count).sum();
    let total = declared.unwrap_or(covered + unrecorded);
    evidence.coverage.dispatches = Some(Share { covered, total });
    if declared.is_some_and(|declared| declared != covered) {
        let reason = format!("it recorded {}, not {total}", counted(covered, "dispatch"));
        evidence.lower(Status::Failed, reason);
    }
    if unrecorded > 0 {
        let reason = format!("{} lost or unfinished", counted(unrecorded, "dispatch"));
        evidence.lower(Status::Partial, reason);
    }
}

/// A metric counts if every kernel has it. Those that no run on this GPU can give are left out.
fn count_metrics(evidence: &mut Evidence, analysis: &Analysis, groups: &[&Group]) {
    let (mut share, mut first_gap) = (Share::default(), None);
    for (index, metric) in analysis.metrics().filter(|(_, metric)| metric.collectable) {
        let gap = groups.iter().find_map(|group| {
            let lanes = group.metric(index);
            let why = lanes.iter().find_map(|stats| gap_in(stats.avg()))?;
            Some(format!("{} of {}: {why}", metric.key, group.label))
        });
        share.total += 1;
        share.covered += u64::from(gap.is_none());
        first_gap = first_gap.or(gap);
    }
    evidence.coverage.metrics = Some(share);
    if let Some(gap) = first_gap {
        let lacking = counted(share.total - share.covered, "metric");
        evidence.lower(
            Status::Partial,
            format!("it lacks {lacking}, such as {gap}"),
        );
    } else if share.total == 0 {
        evidence.lower(Status::Partial, "the profile selects no metric of this GPU");
    }
}

fn gap_in(value: Value) -> Option<&'static str> {
    match value.number {
        Ok(_) if value.flags.has(Flag::Partial) => Some(Flag::Partial.meaning()),
        // A kernel without LDS has no conflicts per access, however well it was measured.
        Ok(_) | Err(Missing::ZeroDivisor) => None,
        Err(reason) => Some(reason.meaning()),
    }
}
