//! Each metric that rocprof-compute 3.3 gets wrong, against a value worked out here from the raw files.

use std::fs;
use std::path::{Path, PathBuf};

use super::{catalog, evaluate};
use crate::support::{CsvRow, Runnable, assert_close, csv_rows, recording, rocpmc, scratch};

const VCOPY_BYTES: f64 = 8_388_608.0;

/// One dispatch of a recording, with our report on it.
struct Dispatch {
    folder: PathBuf,
    number: usize,
    raw: CsvRow,
    report: Vec<CsvRow>,
}

impl Dispatch {
    fn of(name: &str, number: usize, blocks: &str) -> Option<Self> {
        let folder = recording(name)?;
        let mut analyze = rocpmc([
            "analyze",
            "--by",
            "all",
            "--format",
            "csv",
            "-b",
            blocks,
            "-d",
            &number.to_string(),
            "-p",
        ]);
        let report = analyze.arg(&folder).run().succeeds().csv();
        let raw = Self::row(&folder.join("pmc_perf.csv"), number);
        Some(Self {
            folder,
            number,
            raw,
            report,
        })
    }

    fn row(path: &Path, number: usize) -> CsvRow {
        csv_rows(&fs::read_to_string(path).unwrap()).swap_remove(number)
    }

    fn raw(&self, column: &str) -> f64 {
        self.raw[column].parse().unwrap()
    }

    /// From the file of the pass that accumulated `level`.
    fn beside(&self, level: &str, column: &str) -> f64 {
        Self::row(&self.folder.join(format!("{level}.csv")), self.number)[column]
            .parse()
            .unwrap()
    }

    fn duration_ns(&self) -> f64 {
        self.raw("End_Timestamp") - self.raw("Start_Timestamp")
    }

    fn cell(&self, id: &str, stat: &str) -> &CsvRow {
        let mut rows = self.report.iter();
        rows.find(|row| row["metric_id"] == id && row["stat"] == stat)
            .unwrap_or_else(|| panic!("no {id} {stat}"))
    }

    #[track_caller]
    fn has(&self, id: &str, stat: &str, expected: f64) {
        assert_close(
            self.cell(id, stat)["value"].parse().unwrap(),
            expected,
            1e-9,
        );
    }

    fn is_flagged(&self, id: &str, flag: &str) -> bool {
        self.cell(id, "avg")["flags"].contains(flag)
    }
}

/// A metric's formula on made-up inputs.
fn worked(arch: &str, id: &str, inputs: &dyn Fn(&str) -> Option<f64>) -> f64 {
    let metric = catalog(arch)
        .metrics()
        .find(|metric| metric.id.to_string() == id);
    evaluate(&metric.unwrap().formula, inputs)
}

#[test]
fn a_copy_reads_and_writes_its_bytes_on_every_gpu() {
    for gpu in ["MI100", "MI200", "MI300A", "MI300X", "MI350"] {
        let keys =
            "sol.fabric_read_bandwidth,sol.fabric_write_bandwidth,17.1.3,17.1.4,17.2.0,17.2.4";
        let Some(copy) = Dispatch::of(&format!("vcopy_{gpu}"), 0, keys) else {
            return;
        };
        let averages: Vec<&CsvRow> = copy
            .report
            .iter()
            .filter(|row| row["stat"] == "avg")
            .collect();
        assert_eq!(averages.len(), 6);
        for row in averages {
            assert_eq!(row["unit"], "GB/s");
            assert_close(
                row["value"].parse::<f64>().unwrap() * copy.duration_ns(),
                VCOPY_BYTES,
                0.02,
            );
            let lacks_sizes = gpu == "MI350" && row["key"].contains("read");
            assert_eq!(
                row["flags"].contains("assumed"),
                lacks_sizes,
                "{gpu} {row:?}"
            );
        }
    }
}

#[test]
fn whole_line_reads_count_on_every_mi300_and_later() {
    let counters = |name: &str| match name {
        "TCC_EA0_RDREQ" => Some(10.0),
        "TCC_EA0_RDREQ_32B" => Some(1.0),
        "TCC_EA0_RDREQ_64B" => Some(2.0),
        "TCC_BUBBLE" | "TCC_EA0_RDREQ_128B" => Some(7.0),
        "duration_ns" | "norm" => Some(1.0),
        _ => None,
    };
    for arch in ["gfx940", "gfx941", "gfx942", "gfx950"] {
        let value = |id| worked(arch, id, &counters);
        assert_eq!(
            ["17.1.3", "17.2.0", "17.6.1"].map(value),
            [1056.0, 1056.0, 2.0],
            "{arch}"
        );
    }
}

#[test]
fn mi100_has_three_cus_to_a_scalar_cache() {
    let Some(copy) = Dispatch::of("vcopy_MI100", 0, "2,13.1,14.1") else {
        return;
    };
    // 8 shader engines of 15 CUs, at 1502 MHz.
    let lookups_per_ns = 8.0 * 5.0 * 1.502;
    copy.has("2.1.27", "peak", 64.0 * lookups_per_ns);
    copy.has("2.1.29", "peak", 64.0 * lookups_per_ns);
    let pct = |requests: f64| 100.0 * requests / copy.duration_ns() / lookups_per_ns;
    copy.has("13.1.0", "avg", pct(65_536.0));
    copy.has("14.1.0", "avg", pct(65_536.0));
    copy.has("13.1.2", "avg", pct(copy.raw("SQC_TC_INST_REQ")) / 2.0);
    copy.has("14.1.2", "avg", pct(copy.raw("SQC_TC_DATA_READ_REQ")) / 2.0);
}

#[test]
fn mi200_has_one_l2_peak_and_one_hit_rate() {
    let Some(copy) = Dispatch::of("vcopy_MI200", 0, "2,17.1,18.1") else {
        return;
    };
    let peak = 32.0 * 128.0 * 1.7;
    let pct = 100.0 * 204_016.0 * 128.0 / 20_480.0 / peak;
    copy.has("2.1.21", "peak", peak);
    copy.has("2.1.21", "pct_of_peak", pct);
    copy.has("17.1.1", "avg", pct);
    copy.has("18.1.0", "avg", 100.0 * 72_935.0 / (72_935.0 + 131_081.0));
}

#[test]
fn the_maximum_of_buffer_atomics_is_not_their_minimum() {
    let Some(folder) = recording("vcopy_MI200") else {
        return;
    };
    let copy = scratch();
    fs::copy(folder.join("sysinfo.csv"), copy.path().join("sysinfo.csv")).unwrap();
    let mut rows = csv_rows(&fs::read_to_string(folder.join("pmc_perf.csv")).unwrap());
    let mut file = csv::Writer::from_path(copy.path().join("pmc_perf.csv")).unwrap();
    file.write_record(rows[0].keys()).unwrap();
    for (row, count) in rows.iter_mut().zip(["5", "9", "1"]) {
        row.insert("TA_BUFFER_ATOMIC_WAVEFRONTS_sum".into(), count.into());
        file.write_record(row.values()).unwrap();
    }
    file.flush().unwrap();
    let mut analyze = rocpmc(["analyze", "--format", "csv", "-b", "15.2.8", "-p"]);
    let report = analyze.arg(copy.path()).run().succeeds().csv();
    let values: Vec<f64> = report
        .iter()
        .map(|row| row["value"].parse().unwrap())
        .collect();
    assert_eq!(values, [5.0, 1.0, 9.0]);
}

#[test]
fn mi300a_has_the_bandwidth_of_128_channels() {
    let Some(copy) = Dispatch::of("vcopy_MI300A", 0, "2,17.1") else {
        return;
    };
    for (id, stat) in [("17.1.5", "avg"), ("2.1.23", "peak"), ("2.1.24", "peak")] {
        copy.has(id, stat, 5324.8);
    }
    assert!(copy.is_flagged("17.1.5", "assumed"));
}

#[test]
fn mi350_latencies_are_per_request() {
    let Some(copy) = Dispatch::of("vcopy_MI350", 0, "16.3,18.12") else {
        return;
    };
    copy.has(
        "16.3.17",
        "avg",
        copy.raw("TCP_TCP_LATENCY_sum") / copy.raw("TCP_TA_TCP_STATE_READ_sum"),
    );
    copy.has("18.12.0", "median", copy.raw("TCC_EA0_RDREQ[0]"));
}

#[test]
fn a_gemm_has_its_worked_values() {
    let Some(gemm) = Dispatch::of("torch_gemm_MI325X", 31, "2,3,11.1,17.2,18.1") else {
        return;
    };
    for (id, cache) in [("2.1.27", "DCACHE"), ("2.1.29", "ICACHE")] {
        let [hits, misses, duplicates] = ["HITS", "MISSES", "MISSES_DUPLICATE"]
            .map(|end| gemm.raw(&format!("SQC_{cache}_{end}")));
        gemm.has(id, "avg", 100.0 * hits / (hits + misses + duplicates));
    }
    gemm.has(
        "3.1.39",
        "avg",
        gemm.beside("SQ_IFETCH_LEVEL", "SQ_ACCUM_PREV_HIRES") / 128_532_480.0,
    );
    let busy_cu_cycles = 1_913_599_535.0;
    for id in ["2.1.8", "3.1.10"] {
        gemm.has(id, "avg", busy_cu_cycles / (52_401_691.0 / 8.0));
    }
    gemm.has(
        "3.1.0",
        "avg",
        gemm.beside("SQ_LEVEL_WAVES", "SQ_ACCUM_PREV_HIRES") / busy_cu_cycles,
    );
    gemm.has(
        "3.1.26",
        "avg",
        1600.0 * gemm.raw("TA_TOTAL_WAVEFRONTS_sum") / gemm.raw("TCP_TOTAL_ACCESSES_sum"),
    );
    for id in ["2.1.1", "11.1.1"] {
        gemm.has(id, "peak", 304.0 * 64.0 * 2.1);
    }
    let read_bytes = 128.0 * 24_059_196.0 + 64.0 * (26_766_933.0 - 24_059_196.0);
    gemm.has("17.2.3", "avg", 100.0 * 32.0 * 948.0 / read_bytes);
    gemm.has(
        "18.1.0",
        "avg",
        100.0 * 180_627_108.0 / (180_627_108.0 + 25_442_745.0),
    );
}

/// No recording has these counters.
#[test]
fn ten_requests_in_flight_for_400_cycles_in_all_take_40_each() {
    let counters = |name: &str| match name {
        "SQC_DCACHE_INFLIGHT_LEVEL_ACCUM"
        | "TCP_TCC_READ_REQ_LATENCY"
        | "TCP_TCC_WRITE_REQ_LATENCY" => Some(400.0),
        "SQC_DCACHE_REQ" => Some(10.0),
        "TCP_TCC_READ_REQ" | "TCP_TCC_WRITE_REQ" => Some(7.0),
        "TCP_TCC_ATOMIC_WITH_RET_REQ" | "TCP_TCC_ATOMIC_WITHOUT_RET_REQ" => Some(3.0),
        _ => None,
    };
    for id in ["3.1.33", "16.3.18", "16.3.19"] {
        assert_eq!(worked("gfx950", id, &counters), 40.0, "{id}");
    }
}

#[test]
fn traffic_that_is_all_uncached_is_100_percent() {
    // Ten requests of 64 bytes each way.
    let counters = |name: &str| match name {
        "TCC_EA0_RD_UNCACHED_32B" | "TCC_EA0_WR_UNCACHED_32B" => Some(20.0),
        "TCC_EA0_RDREQ" | "TCC_EA0_WRREQ" | "TCC_EA0_WRREQ_64B" => Some(10.0),
        _ => Some(0.0),
    };
    for key in ["fabric.uncached_read_share", "fabric.uncached_write_share"] {
        assert_eq!(
            evaluate(
                &catalog("gfx90a").metric_by_key(key).unwrap().formula,
                &counters
            ),
            100.0
        );
    }
}

#[test]
fn what_disagreeing_passes_make_impossible_is_clamped_and_flagged() {
    let Some(folder) = recording("torch_gemm_MI325X") else {
        return;
    };
    let mut analyze = rocpmc([
        "analyze",
        "--by",
        "all",
        "--format",
        "csv",
        "-b",
        "5,6,11,17",
        "-p",
    ]);
    let report = analyze.arg(folder).run().succeeds().csv();
    for (id, stat, bound) in [
        ("17.6.1", "min", 0.0),
        ("17.6.6", "min", 0.0),
        ("17.2.2", "min", 0.0),
        ("17.2.1", "max", 100.0),
        ("17.2.5", "max", 100.0),
        ("5.2.2", "max", 100.0),
        ("6.1.2", "max", 100.0),
        ("11.2.3", "max", 100.0),
    ] {
        let row = report
            .iter()
            .find(|row| row["metric_id"] == id && row["stat"] == stat)
            .unwrap();
        assert_eq!(row["value"].parse(), Ok(bound), "{row:?}");
        assert!(row["flags"].contains("clamped"), "{row:?}");
    }
}

#[test]
fn sysinfo_as_it_was_recorded_gives_the_values_of_the_repaired_one() {
    for name in ["torch_gemm_MI325X", "mixbench_MI200"] {
        let Some(folder) = recording(name) else {
            return;
        };
        let values = |sysinfo: &str| {
            let copy = scratch();
            fs::copy(
                folder.join("pmc_perf.csv"),
                copy.path().join("pmc_perf.csv"),
            )
            .unwrap();
            fs::copy(folder.join(sysinfo), copy.path().join("sysinfo.csv")).unwrap();
            let mut analyze = rocpmc([
                "analyze", "--by", "all", "--format", "csv", "-b", "2,6,17", "-p",
            ]);
            let report = analyze.arg(copy.path()).run().succeeds().csv();
            Vec::from_iter(
                report
                    .iter()
                    .map(|row| [&row["metric_id"], &row["value"]].map(String::clone)),
            )
        };
        let as_recorded = values("sysinfo.recorded.csv");
        assert!(
            as_recorded.len() > 200 && as_recorded == values("sysinfo.csv"),
            "{name}"
        );
    }
}
