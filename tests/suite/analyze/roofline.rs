//! Block 4.

use std::fs;

use super::{analyze, find, number, values};
use crate::support::{assert_close, recording, scratch};

#[test]
fn a_gemm_stands_where_its_size_puts_it_under_vendor_peaks() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    let rows = values(&torch, &["--roof-only", "-k", "micro_tk"]);
    // An 8192 x 8192 x 8192 product, and the data sheet's 1,307.4 TFLOP/s.
    let mean_ns: f64 = values(&torch, &["--list-stats", "-k", "micro_tk"])[0]["mean_ns"]
        .parse()
        .unwrap();
    let rate = 2.0 * 8192_f64.powi(3) / mean_ns;
    assert_close(number(&rows, "roofline.matrix_bf16", "avg"), rate, 1e-6);
    assert_close(
        number(&rows, "roofline.matrix_bf16", "peak"),
        1307.4e3,
        1e-3,
    );
    assert_close(
        number(&rows, "roofline.matrix_bf16_per_hbm_byte", "avg"),
        rate / number(&rows, "roofline.hbm", "avg"),
        1e-6,
    );
    assert!(find(&rows, "roofline.hbm", "peak")["metric"].contains("vendor peak"));
    analyze(&torch, &["--roof-only", "--kernel-names"])
        .succeeds()
        .prints("4 Roofline: Matrix BF16")
        .prints("(vendor peak)")
        .prints("0 micro_tk");
}

#[test]
fn measured_ceilings_come_from_the_workload_or_from_a_file() {
    let Some(mixbench) = recording("mixbench_MI200") else {
        return;
    };
    let rows = values(&mixbench, &["-b", "4", "-k", "0"]);
    assert_eq!(
        [
            number(&rows, "roofline.hbm", "peak"),
            number(&rows, "roofline.vector_fp32", "peak")
        ],
        [1406.8727, 21056.207]
    );
    assert!(find(&rows, "roofline.hbm", "peak")["metric"].contains("measured"));

    let scratch = scratch();
    let file = scratch.path().join("mine.csv");
    let flags = [
        "-b",
        "4",
        "-k",
        "0",
        "--roofline-csv",
        file.to_str().unwrap(),
    ];
    fs::write(&file, "\u{feff}device;hbmbw\r\n0;1000,5\r\n1;1001,5\r\n").unwrap();
    let rows = values(&mixbench, &flags);
    assert_eq!(number(&rows, "roofline.hbm", "peak"), 1001.0);
    assert!(find(&rows, "roofline.l2", "peak")["metric"].contains("vendor peak"));
    assert!(!analyze(&mixbench, &flags).stderr.contains("differ"));
    fs::write(&file, "device,HBMBw\n0,1400\n1,80\n").unwrap();
    let run = analyze(&mixbench, &flags).succeeds();
    run.says("differ, with HBMBw from 80 to 1400");
    fs::write(&file, "a,b\n1,2\n").unwrap();
    analyze(&mixbench, &flags).exits(2).says("holds no ceiling");
}

#[test]
fn levels_types_and_points_can_be_chosen() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    let rows = values(
        &torch,
        &[
            "--roof-only",
            "-m",
            "vL1D",
            "-R",
            "bf16",
            "--sort",
            "dispatches",
            "-k",
            "0",
        ],
    );
    let averages: Vec<&str> = rows
        .iter()
        .filter(|row| row["stat"] == "avg")
        .map(|row| &*row["key"])
        .collect();
    assert_eq!(
        averages,
        [
            "roofline.matrix_bf16",
            "roofline.l1",
            "roofline.matrix_bf16_per_l1_byte"
        ]
        .repeat(12)
    );
    analyze(&torch, &["--roof-only", "-R", "FP4"])
        .exits(2)
        .says("gfx942 has no roofline for FP4");
}
