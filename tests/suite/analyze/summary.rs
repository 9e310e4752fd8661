//! The summary's rates, and the commands that it ends with.

use super::{analyze, simulate, values};
use crate::support::{
    Runnable, assert_close, csv_rows, program, recording, rocpmc, scratch, with_rocpmc_on_path,
};

#[test]
fn a_product_of_known_size_shows_its_tflops() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    let mean_ns: f64 = values(&torch, &["--list-stats"])[0]["mean_ns"]
        .parse()
        .unwrap();
    let tflops = 2.0 * 8192_f64.powi(3) / mean_ns / 1e3;
    assert_close(
        values(&torch, &["--summary"])[0]["tflops"].parse().unwrap(),
        tflops,
        1e-3,
    );
    analyze(&torch, &["--summary"])
        .succeeds()
        .prints("TFLOP/s")
        .prints(&format!(" {tflops:.1}"));
}

#[test]
fn the_bandwidth_is_that_of_the_requests_behind_l2() {
    let Some(vcopy) = recording("vcopy_MI200") else {
        return;
    };
    // Requests behind L2 have 32 or 64 bytes.
    let launches = csv_rows(&std::fs::read_to_string(vcopy.join("pmc_perf.csv")).unwrap());
    let sum = |name: &str| -> f64 {
        launches
            .iter()
            .map(|it| it[name].parse::<f64>().unwrap())
            .sum()
    };
    let read = 64.0 * sum("TCC_EA_RDREQ_sum") - 32.0 * sum("TCC_EA_RDREQ_32B_sum");
    let written = 32.0 * (sum("TCC_EA_WRREQ_sum") + sum("TCC_EA_WRREQ_64B_sum"));
    let gbps = (read + written) / (sum("End_Timestamp") - sum("Start_Timestamp"));
    let row = &values(&vcopy, &["--summary"])[0];
    assert_close(row["gbps"].parse().unwrap(), gbps, 1e-3);
    analyze(&vcopy, &["--summary"])
        .succeeds()
        .prints("GB/s")
        .prints(&format!(" {gbps:.0}\n"));
}

#[test]
fn a_rate_whose_counters_are_missing_is_left_out() {
    let folder = scratch();
    let workload = simulate(
        folder.path(),
        "w",
        &["-b", "12"],
        &["--kernels", "gemm_mfma"],
    );
    let row = &values(&workload, &["--summary"])[0];
    assert_eq!([&row["tflops"], &row["gbps"]], ["", ""]);
    assert!(
        !analyze(&workload, &["--summary"])
            .stdout
            .contains("TFLOP/s")
    );
}

#[test]
fn the_commands_at_its_end_run_as_written() {
    let folder = scratch();
    let workload = simulate(
        folder.path(),
        "it's",
        &["-b", "triage", "12"],
        &["--kernels", "stream_copy,transpose"],
    );
    let summaries = [
        analyze(&workload, &["--summary"]),
        rocpmc(["demo", "--arch", "gfx90a"]).run(),
    ];
    for (summary, arch) in summaries.into_iter().zip(["gfx942", "gfx90a"]) {
        let text = summary.succeeds().stdout;
        let printed = Vec::from_iter(text.split_once("\nMore:\n").unwrap().1.lines().map(|line| {
            let mut shell = program("sh");
            with_rocpmc_on_path(&mut shell)
                .args(["-c", line])
                .current_dir(folder.path());
            shell.run().succeeds().stdout
        }));
        assert!(
            printed[0].contains(": transpose(") && printed[0].contains(arch),
            "{}",
            printed[0]
        );
        let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
        assert!(page.starts_with("<!DOCTYPE html>") && page.contains(&format!("({arch})")));
        assert!(
            printed[2].starts_with("Finding  LDS bank conflicts"),
            "{}",
            printed[2]
        );
    }
}
