//! From the job to the kernel: ranges, operators, the timeline, traces and the Python module.

mod markers;
mod python;
mod pytorch;
mod stored;
mod timeline;
pub mod torch_trace;
mod trace;

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::{CsvRow, Run, Runnable, rocpmc};

fn run_on(path: &Path, words: &str) -> Run {
    rocpmc(words.split(' '))
        .arg("-p")
        .arg(path)
        .run()
        .succeeds()
}

/// The nodes of the tree, by path.
fn tree(path: &Path) -> BTreeMap<String, CsvRow> {
    let rows = run_on(path, "operators --format csv").csv();
    rows.into_iter()
        .map(|row| (row["path"].clone(), row))
        .collect()
}

/// `PATH=NS` for each node that launched kernels itself.
fn own_times(path: &Path) -> Vec<String> {
    let nodes = tree(path)
        .into_iter()
        .filter(|(_, row)| row["self_ns"] != "0");
    nodes
        .map(|(path, row)| format!("{path}={}", row["self_ns"]))
        .collect()
}

fn number(row: &CsvRow, column: &str) -> f64 {
    row[column]
        .parse()
        .unwrap_or_else(|_| panic!("{column} of {row:?}"))
}
