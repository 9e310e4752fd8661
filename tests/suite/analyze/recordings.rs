//! What must hold for every real recording.

use std::collections::BTreeMap;
use std::fs;

use super::{analyze, find, number, values};
use crate::support::{Runnable, assert_close, csv_rows, recording, rocpmc, shared};

#[test]
fn minimum_average_and_maximum_are_in_order_and_wild_shares_are_flagged() {
    let Some(folder) = shared("rocprof-compute/expected") else {
        return;
    };
    let mut names: Vec<String> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.extend(
        [
            "zero_duration_MI300A",
            "format2022_roofline_MI200",
            "rocprofv3/torch_gemm_MI350",
        ]
        .map(String::from),
    );
    let mut checked = 0;
    for (name, normalization) in names.iter().flat_map(|name| {
        ["per_kernel", "per_wave", "per_cycle", "per_second"].map(|unit| (name, unit))
    }) {
        let by = if name.starts_with("torch") && normalization == "per_kernel" {
            "kernel"
        } else {
            "all"
        };
        let rows = values(
            &recording(name).unwrap(),
            &["-n", normalization, "--by", by],
        );
        let mut ranges = BTreeMap::<_, [Option<f64>; 3]>::new();
        for row in &rows {
            let Ok(value) = row["value"].parse::<f64>() else {
                assert!(row["flags"].starts_with("missing:"), "{name}: {row:?}");
                continue;
            };
            assert!(value.is_finite(), "{name}: {row:?}");
            let is_share = row["unit"] == "%" && !["peak", "std_dev"].contains(&&*row["stat"]);
            assert!(
                !is_share || (0.0..=100.0).contains(&value) || !row["flags"].is_empty(),
                "{name}: {row:?}"
            );
            if let Some(position) = ["min", "avg", "max"]
                .iter()
                .position(|stat| *stat == row["stat"])
            {
                ranges
                    .entry((&row["group"], &row["metric_id"], &row["key"]))
                    .or_default()[position] = Some(value);
            }
        }
        for (metric, range) in ranges {
            assert!(
                range.iter().flatten().is_sorted(),
                "{name} {normalization} {metric:?}: {range:?}"
            );
            checked += usize::from(range.iter().all(Option::is_some));
        }
    }
    assert!(checked > 10_000, "{checked}");
}

#[test]
fn top_kernels_agree_with_the_peer() {
    let Some(expected) = shared("rocprof-compute/expected/torch_gemm_MI325X/per_kernel.csv") else {
        return;
    };
    let ours = values(&recording("torch_gemm_MI325X").unwrap(), &["--list-stats"]);
    assert_eq!(ours.len(), 16);
    let columns = BTreeMap::from([
        ("Count", "count"),
        ("Sum(ns)", "sum_ns"),
        ("Mean(ns)", "mean_ns"),
        ("Median(ns)", "median_ns"),
        ("Pct", "pct"),
    ]);
    let mut compared = 0;
    for row in csv_rows(&fs::read_to_string(expected).unwrap()) {
        if let Some(rank) = row["metric_id"].strip_prefix("0.1.") {
            let got = &ours[rank.parse::<usize>().unwrap()][columns[&*row["column"]]];
            assert_close(got.parse().unwrap(), row["value"].parse().unwrap(), 1e-9);
            compared += 1;
        }
    }
    assert!(compared >= 50);
}

#[test]
fn the_default_average_is_the_ratio_of_sums() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    // The notes on rocprof-compute give 424 TFLOP/s this way, and 260 as a mean of launches.
    let rate = |aggregate| {
        number(
            &values(
                &torch,
                &["-b", "2", "--by", "all", "--aggregate", aggregate],
            ),
            "sol.mfma_flops_bf16",
            "avg",
        )
    };
    assert_close(rate("weighted"), 424e3, 0.005);
    assert_close(rate("mean"), 260e3, 0.005);
}

#[test]
fn a_kernel_with_ten_times_its_cycles_is_short() {
    let Some(vcopy) = recording("vcopy_MI300X") else {
        return;
    };
    let rows = values(&vcopy, &["-b", "2"]);
    assert!(find(&rows, "sol.valu_utilization", "avg")["flags"].contains("short"));
    assert!(!find(&rows, "sol.l2_hit_rate", "avg")["flags"].contains("short"));
    let summary = &values(&vcopy, &["--summary"])[0];
    assert_close(
        summary["effective_clock_mhz"].parse().unwrap(),
        329_563.0 / 14.867,
        0.001,
    );
    assert!(summary["flags"].contains("short"));
}

#[test]
fn zero_durations_are_named_and_counts_still_show() {
    let Some(path) = recording("zero_duration_MI300A") else {
        return;
    };
    let rows = analyze(&path, &["-b", "2", "7", "--format", "csv"])
        .succeeds()
        .says("duration is zero")
        .csv();
    assert_eq!(
        find(&rows, "sol.l2_bandwidth", "avg")["flags"],
        "missing:zero_duration"
    );
    assert_eq!(number(&rows, "launch.waves", "avg"), 16384.0);
}

#[test]
fn results_depend_on_neither_threads_nor_locale() {
    let scratch = crate::support::scratch();
    let workload = super::simulate(
        scratch.path(),
        "w",
        &["-b", "2", "7"],
        &["--dispatches", "3000", "--noise", "5"],
    );
    let report = |threads, locale| {
        let mut command = rocpmc(["analyze", "--format", "csv"]);
        command
            .arg(&workload)
            .env("RAYON_NUM_THREADS", threads)
            .env("LC_ALL", locale)
            .run()
            .succeeds()
            .stdout
    };
    let alone = report("1", "C");
    assert!(alone.contains("sol.l2_hit_rate"));
    assert!(alone == report("7", "de_DE.UTF-8"));
}
