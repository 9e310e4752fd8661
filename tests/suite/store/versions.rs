//! Workloads of earlier releases must open in every later one. Never make them anew.
//!
//! `format-1` is six launches of `rocpmc sim`: two runs of `profile --mode replay -b 10.1`, then
//! one of `--append --counters TCC_HIT_instances` that was killed along with its launcher.

use super::fixture::{files, read};
use crate::support::{Runnable, in_repository, rocpmc};

#[test]
fn format_version_1_opens_with_its_leftover_journal() {
    let workload = in_repository("tests/workloads/format-1");
    let (launches, warnings) = read(&workload);
    assert!(warnings.contains("the run was cut short") && !warnings.contains("skipped"));
    assert_eq!(launches.len(), 6);
    assert!(launches.iter().all(|l| l.pass_numbers() == [1, 2, 3]));
    // DuckDB gave the first sum; the others were read from the journal's bytes.
    let valu = launches.iter().filter_map(|l| l.value(1, "SQ_INSTS_VALU"));
    assert_eq!(valu.sum::<f64>(), 87_293_952.0);
    assert_eq!(launches[0].value(3, "TCC_HIT"), Some(2_097_152.0));
    assert_eq!(launches[1].value(3, "TCC_HIT[0]"), Some(131_072.0));

    let report = rocpmc(["analyze", "--format", "csv"]).arg(&workload).run();
    let rows = report.succeeds().csv();
    let mut vmem = rows.iter().filter(|row| {
        row["group"].starts_with("stream_copy")
            && row["key"] == "instr.vmem"
            && row["stat"] == "avg"
    });
    // One load and one store in each of 33,554,432 / 64 waves.
    assert_eq!(vmem.next().unwrap()["value"].parse(), Ok(1_048_576.0));
    assert_eq!(files(&workload, "journal").len(), 1);
}
