//! What the text looks like, and that users' text stays text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{analyze, simulate, values};
use crate::support::{ROCPMC, Runnable, recording, rocpmc, scratch};

#[test]
fn the_report_opens_with_a_summary_and_fits_100_columns() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    let text = analyze(&torch, &[])
        .succeeds()
        .prints("The tables cover 3 of 16 kernels")
        .stdout;
    let too_wide: Vec<&str> = text
        .lines()
        .filter(|line| line.chars().count() > 100)
        .collect();
    assert_eq!(too_wide, [""; 0]);

    let summary = analyze(&torch, &["--summary"]).succeeds().stdout;
    let (answer, _) = summary.split_once("\nMore:").unwrap();
    assert!(
        text.starts_with(answer) && summary.lines().count() <= 45,
        "{summary}"
    );
    let heading: Vec<&str> = summary.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(
        heading,
        [
            "#", "kernel", "time", "%", "compute", "memory", "bound", "limiter", "top", "finding"
        ]
    );

    let listed = values(&torch, &["--summary"]);
    assert_eq!(listed.len(), 16);
    assert!(listed.iter().any(|row| row["kernel"].len() > 300));
}

#[test]
fn channels_are_summarized_unless_asked_for() {
    let Some(vcopy) = recording("vcopy_MI300X") else {
        return;
    };
    assert!(
        !analyze(&vcopy, &["-b", "18.3"])
            .succeeds()
            .prints("128")
            .stdout
            .contains("18.3.127")
    );
    analyze(&vcopy, &["-b", "18.3", "18.5", "--channels"])
        .succeeds()
        .prints("18.3.127")
        .prints("18.5.127");
    let one = values(&vcopy, &["-b", "18.3.5"]);
    assert!(!one.is_empty() && one.iter().all(|row| row["metric_id"] == "18.3.5"));
}

#[test]
fn the_memory_chart_is_a_diagram_with_the_counts_in_it() {
    let Some(vcopy) = recording("vcopy_MI200") else {
        return;
    };
    // 16,384 waves in workgroups of four.
    analyze(&vcopy, &["-b", "3"])
        .succeeds()
        .prints("┌ Vector L1 ")
        .prints("│ waves      16.4k │")
        .prints("│ workgroups 4.10k │");
    analyze(&vcopy, &["-b", "3.1.16"])
        .succeeds()
        .prints("16,384");
}

#[test]
fn a_hostile_name_stays_text_in_every_format() {
    let scratch = scratch();
    let workload = scratch.path().join("w");
    let name = OsStr::from_bytes(b"=cmd|\x1b[2J\"a\",\nb\xff");
    let mut profile = rocpmc(["profile", "-b", "7.1", "-p"]);
    profile
        .arg(&workload)
        .args(["--", ROCPMC, "sim", "--kernels", "stream_copy", "--name"])
        .arg(name)
        .run()
        .succeeds();

    let stored = "=cmd|\x1b[2J\"a\",\nb\u{fffd}";
    let text = analyze(&workload, &[])
        .succeeds()
        .prints(r"=cmd|\u{1b}[2J")
        .stdout;
    assert!(!text.contains('\x1b'));
    assert!(
        !analyze(&workload, &["-k", "none"])
            .exits(3)
            .stderr
            .contains('\x1b')
    );
    for (flags, column) in [
        (&[][..], "group"),
        (&["--summary"], "kernel"),
        (&["--list-stats"], "kernel"),
    ] {
        assert_eq!(values(&workload, flags)[0][column], format!("'{stored}"));
    }
    assert_eq!(
        analyze(&workload, &["--format", "json"]).succeeds().json()["groups"][0]["group"],
        stored
    );
}

#[test]
fn dead_radeon_counters_name_the_performance_level_and_give_no_diagnosis() {
    let scratch = scratch();
    let workload = simulate(
        scratch.path(),
        "w",
        &[],
        &[
            "--arch",
            "gfx1100",
            "--fault",
            "zero-counters",
            "--kernels",
            "transpose",
        ],
    );
    let run = analyze(&workload, &["--summary", "--format", "csv"])
        .succeeds()
        .says("is withheld")
        .says("profile_standard");
    assert_eq!(
        [&run.csv()[0]["bound"], &run.csv()[0]["findings"]],
        ["unknown", ""]
    );
}

#[test]
fn a_kernel_with_dead_counters_gets_no_diagnosis_beside_one_with_live_counters() {
    let scratch = scratch();
    let workload = scratch.path().join("w");
    let both =
        r#""$0" sim --kernels transpose; "$0" sim --kernels stream_copy --fault zero-counters"#;
    rocpmc(["profile", "-b", "triage", "-p"])
        .arg(&workload)
        .args(["--", "sh", "-c", both, ROCPMC])
        .run()
        .succeeds();
    let rows = analyze(&workload, &["--summary", "--format", "csv"])
        .succeeds()
        .says("in stream_copy(double const*, double*)), so what rests on them is withheld")
        .csv();
    let verdicts = Vec::from_iter(rows.iter().map(|row| (&*row["bound"], &*row["findings"])));
    assert_eq!(
        verdicts,
        [("memory", "lds_bank_conflicts"), ("unknown", "")]
    );
}
