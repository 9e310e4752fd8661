//! `rocpmc check -- APP`: checks each captured launch while the program runs on.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, anyhow};

use crate::cli::progress::Tally;
use crate::profile::capture::{Request, is_the_runtimes, post};
use crate::profile::collector::Filter;
use crate::profile::launcher;
use crate::race::{self, Job, Outcome, Replayer};
use crate::recording::dispatch::kernel_display_name;
use crate::recording::store::capture;

const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub enum Ending {
    /// With the program's exit status.
    Checked(Vec<Outcome>, i32),
    /// By this signal.
    Interrupted(i32),
}

pub fn check(
    command: &[OsString],
    request: Request,
    job: Job,
    spares_stdout: bool,
) -> anyhow::Result<Ending> {
    let folder = tempfile::Builder::new().prefix("rocpmc-check-").tempdir();
    let folder = folder.context("no folder for the captures can be made; set TMPDIR")?;
    let request = Request {
        workload: std::path::absolute(folder.path())?,
        consumer: Some(std::process::id()),
        ..request
    };
    let has_ended = Arc::new(AtomicBool::new(false));
    let (workload, own) = (request.workload.clone(), has_ended.clone());
    if let Some(engine) = request.engine {
        let (workload, options, has_ended) =
            (workload.clone(), job.options.clone(), has_ended.clone());
        let filter = Filter::new(&request.filters)?;
        let is_wanted = move |symbol: &str| {
            !is_the_runtimes(symbol) && filter.selects_kernel(&kernel_display_name(symbol))
        };
        std::thread::spawn(move || {
            while !has_ended.load(SeqCst) {
                post::answer(&workload, |file| {
                    race::patch_file(file, engine, &options, &is_wanted)
                });
            }
        });
    }
    let checker = std::thread::spawn(move || check_as_they_come(&workload, &job, &own));
    let run = launcher::run_capturing(command, &request, spares_stdout, |stop_signal| {
        has_ended.store(true, SeqCst);
        loop {
            match stop_signal() {
                None if !checker.is_finished() => std::thread::sleep(LOOK_AGAIN),
                signal => break signal,
            }
        }
    })?;
    if let Some(signal) = run.interrupted_by {
        return Ok(Ending::Interrupted(signal));
    }
    let mut outcomes = checker
        .join()
        .map_err(|_| anyhow!("the check has an internal error; see above"))?;
    outcomes.extend(
        run.failure()
            .map(|how| Err(format!("any further launches, since the program {how}"))),
    );
    Ok(Ending::Checked(outcomes, run.status_number()))
}

fn check_as_they_come(workload: &Path, job: &Job, has_ended: &AtomicBool) -> Vec<Outcome> {
    // Without the folder the program captures no more, so it cannot wait for room after a panic here.
    struct Clearing<'a>(&'a Path);
    impl Drop for Clearing<'_> {
        fn drop(&mut self) {
            let _ = fs::remove_dir_all(self.0);
        }
    }
    let _clearing = Clearing(workload);
    let (mut replayer, tally, mut done) =
        (Replayer::new(job, true), Tally::new("checking launches"), 0);
    loop {
        let is_last = has_ended.load(SeqCst);
        let files = capture::stored_in(workload);
        let all = done + files.len();
        for (file, header) in replayer.in_order(files.clone()) {
            // Until then the terminal is the program's.
            if has_ended.load(SeqCst) {
                tally.show(done, all);
            }
            replayer.check(&file, &header);
            let _ = fs::remove_file(file);
            done += 1;
        }
        files.iter().for_each(|file| drop(fs::remove_file(file)));
        if is_last {
            return replayer.finish(workload);
        } else if files.is_empty() {
            std::thread::sleep(LOOK_AGAIN);
        }
    }
}
