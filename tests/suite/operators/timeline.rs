//! Busy and idle time.

use std::fs;

use serde_json::json;

use super::run_on;
use crate::suite::import::fixture::traced;
use crate::suite::launch::rig::{ONE_PASS, Rig};
use crate::support::{Runnable, csv_rows, recording};

#[test]
fn a_real_idle_gpu_is_the_first_thing_said() {
    let Some(path) = recording("rocprofv3/kernel_trace_MI325X") else {
        return;
    };
    let files = fs::read_dir(&path)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let file = files
        .into_iter()
        .find(|file| file.to_string_lossy().ends_with("kernel_trace.csv"));
    let rows = csv_rows(&fs::read_to_string(file.unwrap()).unwrap());
    let mut times =
        Vec::from_iter(rows.iter().map(|row| {
            ["Start_Timestamp", "End_Timestamp"].map(|it| row[it].parse::<i64>().unwrap())
        }));
    times.sort();
    let (mut now, mut gaps) = (times[0][0], Vec::new());
    for [start, end] in &times {
        gaps.push((start - now).max(0));
        now = now.max(*end);
    }
    let gpu = &run_on(&path, "timeline --format json").json()["gpus"][0];
    assert_eq!(gpu["span_ns"], now - times[0][0]);
    assert_eq!(gpu["busy_ns"], now - times[0][0] - gaps.iter().sum::<i64>());
    assert_eq!(gpu["gaps"][0]["duration_ns"], *gaps.iter().max().unwrap());
    for command in ["analyze", "timeline"] {
        let lead = Vec::from_iter(run_on(&path, command).stdout.lines().take(6)).join(" ");
        assert!(
            lead.contains("idle 85%") && lead.contains("gap is 401."),
            "{lead}"
        );
    }
}

#[test]
fn kernels_that_overlap_count_once() {
    let folder = traced([
        ("a", 1, 1000, 1400),
        ("ncclDevKernel", 2, 1300, 1600),
        ("b", 1, 1450, 1500),
        ("c", 1, 1800, 2000),
    ]);
    let gpu = &run_on(folder.path(), "timeline --format json").json()["gpus"][0];
    let times = [
        "span_ns",
        "busy_ns",
        "collective_ns",
        "exposed_collective_ns",
    ]
    .map(|it| &gpu[it]);
    assert_eq!(times, [1_000_000, 800_000, 300_000, 150_000]);
    let gap = &gpu["gaps"][0];
    assert_eq!(
        json!([
            gap["start_ns"],
            gap["duration_ns"],
            gap["before"],
            gap["after"]
        ]),
        json!([1_600_000, 200_000, "ncclDevKernel", "c"])
    );
    assert_eq!(gpu["verdict"], "busy");
    let rows = run_on(folder.path(), "timeline --list-launches").csv();
    assert_eq!(
        ["queue", "start_ns", "end_ns"].map(|it| &rows[1][it]),
        ["2", "1300000", "1600000"]
    );
}

#[test]
fn many_short_gaps_mean_bound_by_launches_and_a_long_launch_stands_out() {
    let folder = traced((1..=200).map(|n| ("k", 1, 80 * n, 80 * n + if n == 77 { 70 } else { 5 })));
    run_on(folder.path(), "analyze").prints("Bound by launches.");
    let gpu = &run_on(folder.path(), "timeline --format json").json()["gpus"][0];
    assert_eq!(gpu["outliers"].as_array().unwrap().len(), 1);
    assert_eq!(
        ["start_ns", "duration_ns", "median_ns"]
            .map(|it| gpu["outliers"][0][it].as_f64().unwrap().round() / 1e3)
            .map(f64::round),
        [6160.0, 70.0, 5.0]
    );
}

#[test]
fn the_gaps_of_a_counted_run_are_not_blamed_on_the_job() {
    let rig = Rig::new();
    rig.profile_sim(ONE_PASS, "--dispatches 20")
        .run()
        .succeeds();
    let gpu = &run_on(&rig.path("w"), "timeline --format json")
        .says("counted run")
        .json()["gpus"][0];
    assert_eq!(
        json!([gpu["verdict"], gpu["doubt"]]),
        json!([null, "counted"])
    );
    run_on(&rig.path("w"), "timeline").prints("rocpmc profile -n NAME -b 0 -- ");
    assert!(!rig.analyze("").stdout.contains("is idle"));
}
