//! `rocpmc matrix`.

mod cells;
mod files;
mod kit;
mod processes;
mod resuming;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Runnable, rocpmc, scratch};

/// Three launches of a kernel with one wave.
const SIM: &str =
    r#"command = ["rocpmc", "sim", "--kernels", "advance_step", "--dispatches", "3"]"#;
const WAVES: &str = "[[profile]]\nname = 'waves'\nblocks = ['launch.waves']\n";

/// A matrix file in a folder of its own, which is never the working directory.
struct Project(tempfile::TempDir);

impl Project {
    /// Each workload is a name and the rest of its table.
    fn new(profiles: &str, workloads: &[(&str, &str)]) -> Self {
        let project = Self(scratch());
        let rows = workloads.iter();
        let rows = rows.map(|(name, rest)| format!("[[workload]]\nname = '{name}'\n{rest}\n"));
        project.write(
            "m.toml",
            rows.fold(profiles.to_owned(), |all, row| all + &row),
        );
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = rocpmc(["matrix"]);
        command.arg(self.path("m.toml")).args(flags);
        command.env("ROCPMC", crate::support::ROCPMC);
        command
    }

    fn run(&self, flags: &[&str]) -> Run {
        self.command(flags).run()
    }

    #[track_caller]
    fn cells(&self, flags: &[&str], status: i32) -> Vec<Value> {
        cells(
            self.run(&[flags, &["--format", "json"]].concat())
                .exits(status),
        )
    }
}

fn cells(run: Run) -> Vec<Value> {
    run.json()["cells"].as_array().unwrap().clone()
}

fn statuses(cells: &[Value]) -> Vec<&str> {
    Vec::from_iter(cells.iter().map(|cell| cell["status"].as_str().unwrap()))
}

#[track_caller]
fn assert_cell(cell: &Value, status: &str, reason: &str) {
    assert_eq!(cell["status"], status, "{cell:#}");
    assert!(cell["reasons"].to_string().contains(reason), "{cell:#}");
}

/// Such as `3/4`.
fn share(cell: &Value, what: &str) -> String {
    let share = &cell["coverage"][what];
    format!("{}/{}", share["covered"], share["total"])
}
