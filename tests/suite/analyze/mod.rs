//! The analyzer: its arithmetic on made-up launches, and the command on real and simulated ones.

mod arithmetic;
pub mod estimates;
mod flags;
mod inputs;
mod labels;
mod layout;
mod recordings;
mod roofline;
mod sanity;
mod summary;
mod terms;

use std::path::{Path, PathBuf};

use crate::support::{CsvRow, ROCPMC, Run, Runnable, rocpmc};

pub fn analyze(path: &Path, flags: &[&str]) -> Run {
    rocpmc(["analyze"]).arg(path).args(flags).run()
}

/// The rows of `--format csv`.
pub fn values(path: &Path, flags: &[&str]) -> Vec<CsvRow> {
    analyze(path, &[flags, &["--format", "csv"]].concat())
        .succeeds()
        .csv()
}

#[track_caller]
pub fn find<'a>(rows: &'a [CsvRow], key: &str, stat: &str) -> &'a CsvRow {
    let found = rows
        .iter()
        .find(|row| row["key"] == key && row["stat"] == stat);
    found.unwrap_or_else(|| panic!("no {stat} of {key}"))
}

#[track_caller]
pub fn number(rows: &[CsvRow], key: &str, stat: &str) -> f64 {
    let row = find(rows, key, stat);
    row["value"].parse().unwrap_or_else(|_| panic!("{row:?}"))
}

/// Profiles the simulated application into `folder/name`.
pub fn simulate(folder: &Path, name: &str, profile_flags: &[&str], sim_flags: &[&str]) -> PathBuf {
    let workload = folder.join(name);
    rocpmc(["profile", "-p"])
        .arg(&workload)
        .args(profile_flags)
        .args(["--", ROCPMC, "sim"])
        .args(sim_flags)
        .run()
        .succeeds();
    workload
}
