//! Whether each run of a workload's command gave the right result.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::evidence::Oracle;
use super::runner::Finished;
use super::trial::Trial;
use super::{Error, Status};

fn run_output(folder: &Path, run: usize) -> PathBuf {
    folder.join(format!("run-{run}.stdout"))
}

/// The outputs that [`become_run`] has left in a cell's folder.
pub fn run_outputs(folder: &Path) -> Vec<PathBuf> {
    let outputs = (1..).map(|run| run_output(folder, run));
    outputs.take_while(|output| output.exists()).collect()
}

/// Replaces this process with a command, whose stdout is a new file in a cell's folder. The
/// profiler may run a command many times, and the oracle must see each run by itself.
pub fn become_run(folder: &Path, program: &OsString, arguments: &[OsString]) -> io::Error {
    match File::create_new(run_output(folder, run_outputs(folder).len() + 1)) {
        Ok(output) => Command::new(program).args(arguments).stdout(output).exec(),
        Err(error) => error,
    }
}

/// Returns whether the cell can go on.
pub fn consult_plain(trial: &mut Trial<'_>, plain: &Finished) -> Result<bool, Error> {
    trial.evidence.baseline_seconds = Some(plain.seconds);
    trial.evidence.baseline_peak_memory_bytes = Some(plain.peak_memory_bytes);
    let verdict = consult(trial, "plain", plain, std::slice::from_ref(&plain.stdout))?;
    trial.evidence.oracle_plain = verdict;
    if verdict == Some(Oracle::Undeclared) {
        trial.evidence.lower(
            Status::Partial,
            "nothing checks the result. Give the workload a `status`, an `output` or a `checker`",
        );
    }
    Ok(matches!(verdict, Some(Oracle::Passed | Oracle::Undeclared)))
}

/// `None` if the checker did not come to its end. `stage` is `plain` or `instrumented`.
pub fn consult(
    trial: &mut Trial<'_>,
    stage: &str,
    finished: &Finished,
    outputs: &[PathBuf],
) -> Result<Option<Oracle>, Error> {
    let workload = trial.workload;
    let wanted = workload.status.unwrap_or(0);
    if finished.status != i32::from(wanted) {
        let account = finished.account();
        let reason = format!("the {stage} run should end with status {wanted}, but {account}");
        return Ok(refuted(trial, reason));
    }
    // The profiler starts another run only after one that ended with 0.
    if wanted != 0 && outputs.len() > 1 {
        let reason = format!("{stage} run 1 should end with status {wanted}, but ended with 0");
        return Ok(refuted(trial, reason));
    }
    for (index, output) in outputs.iter().enumerate() {
        let run = match outputs.len() {
            1 => format!("the {stage} run"),
            runs => format!("{stage} run {} of {runs}", index + 1),
        };
        if let Some(text) = &workload.output {
            let printed = fs::read(output).map_err(Error::at(output))?;
            if memchr::memmem::find(&printed, text.as_bytes()).is_none() {
                return Ok(refuted(trial, format!("{run} did not print {text:?}")));
            }
        }
        if !workload.checker.is_empty() {
            let name = format!("checker-{stage}-{}", index + 1);
            let words = trial.resolved(&workload.checker);
            match trial.step(&name, words, Some(output))? {
                Some(checker) if checker.status == 0 => {}
                Some(checker) => {
                    let reason = format!("for {run}, the checker {}", checker.account());
                    return Ok(refuted(trial, reason));
                }
                None => return Ok(None),
            }
        }
    }
    Ok(Some(match workload.has_oracle() {
        true => Oracle::Passed,
        false => Oracle::Undeclared,
    }))
}

fn refuted(trial: &mut Trial<'_>, reason: String) -> Option<Oracle> {
    trial.evidence.lower(Status::Failed, reason);
    Some(Oracle::Failed)
}
