//! Time limits and signals leave no process behind.

use std::path::Path;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use super::{Project, SIM, WAVES, assert_cell, statuses};
use crate::support::{Runnable, program};

/// Ignores polite signals, and starts an orphan in a session of its own. Then it hangs.
const STUBBORN: &str = "\
trap '' TERM INT HUP
(setsid sleep 600 & echo $! >draft)
echo $$ >>draft
mv draft pids
exec sleep 600
";

fn assert_all_gone(project: &Project) {
    let pids = project.read("pids");
    assert_eq!(pids.lines().count(), 2);
    for pid in pids.lines() {
        assert!(!Path::new("/proc").join(pid).exists(), "{pid} lives on");
    }
}

#[test]
fn a_hang_has_no_verdict_and_stays_in_the_denominator() {
    let hang = "command = ['sh', 'app.sh']\nstatus = 0\ntime_limit = 5";
    let good = format!("{SIM}\nstatus = 0");
    let project = Project::new(WAVES, &[("hang", hang), ("good", &good)]);
    project.write("app.sh", STUBBORN);
    let run = project.run(&[]).exits(3);
    run.prints("1 of 2 applicable cells accepted; 1 no verdict.");
    assert_all_gone(&project);
    let cells = project.cells(&["--show"], 3);
    assert_cell(&cells[0], "no verdict", "time limit of 5 s");
}

#[test]
fn ctrl_c_ends_a_profiled_run_and_keeps_the_finished_cells() {
    let good = format!("{SIM}\nstatus = 0");
    let hang = "command = ['sh', 'app.sh']\nstatus = 0";
    let project = Project::new(WAVES, &[("good", &good), ("hang", hang)]);
    let only_profiled = "[ -n \"$ROCP_TOOL_LIBRARIES\" ] || exit 0";
    project.write("app.sh", format!("{only_profiled}\n{STUBBORN}"));
    let mut matrix = project.command(&[]).stderr(Stdio::null()).spawn().unwrap();
    while !project.path("pids").exists() {
        assert_eq!(matrix.try_wait().unwrap(), None);
        sleep(Duration::from_millis(20));
    }
    let kill = format!("kill -INT {}", matrix.id());
    program("sh").args(["-c", &kill]).run().succeeds();
    assert_eq!(matrix.wait().unwrap().code(), Some(130));
    assert_all_gone(&project);
    let cells = project.cells(&["--show"], 3);
    assert_eq!(statuses(&cells), ["accepted", "not run"]);
}
