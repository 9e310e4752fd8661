//! The whole report on real recordings, against rocprof-compute's values for them.

use std::collections::BTreeSet;
use std::fs;

use super::{catalog, shared_rows};
use crate::support::{ROCPMC, Runnable, csv_rows, in_repository, installed, program, shared};

const DIFFERENCES: &str = "tests/peer-differences.csv";

#[test]
fn every_value_agrees_unless_a_reason_is_on_record() {
    let (Some(python), Some(script)) =
        (installed(&["python3"]), shared("checks/compare_report.py"))
    else {
        return;
    };
    let mut compare = program(python);
    compare
        .arg(script)
        .args([ROCPMC, "--excuse"])
        .arg(in_repository(DIFFERENCES));
    compare.run().succeeds();
}

#[test]
fn each_difference_names_a_metric_that_no_known_fault_covers() {
    let Some(faults) = shared_rows("rocprof-compute/faults.csv") else {
        return;
    };
    let changed = faults.iter().filter(|row| row["effect"] == "value");
    let mut covered: BTreeSet<_> = changed
        .map(|row| (row["arch"].clone(), row["metric_id"].clone()))
        .collect();
    for row in csv_rows(&fs::read_to_string(in_repository(DIFFERENCES)).unwrap()) {
        let mut metrics = catalog(&row["arch"]).metrics();
        assert!(
            metrics.any(|metric| metric.id.to_string() == row["metric_id"]),
            "{row:?}"
        );
        assert!(
            covered.insert((row["arch"].clone(), row["metric_id"].clone())),
            "{row:?}"
        );
    }
}
