//! The traces of `torch.profiler`, with the fields that ROCm's builds write.

use serde_json::{Value, json};

use super::{number, own_times, run_on, tree};
use crate::suite::import::any_bytes::survives_damage;
use crate::suite::import::fixture::{Folder, assert_holds, gzip};
use crate::support::{Runnable, assert_close, rocpmc};

pub fn event(category: &str, name: &str, at_us: f64, length_us: f64, arguments: Value) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, "ts": 3_743_411_000_000.0 + at_us, "dur": length_us, "args": arguments})
}

/// Each step has a product of two kernels, and an all-reduce. One launch is from before the trace.
fn trace(product_us: f64) -> Value {
    let kernel = |name, at_us, length_us, id: u32| {
        event(
            "kernel",
            name,
            at_us,
            length_us,
            json!({"device": 2, "stream": 0, "correlation": id}),
        )
    };
    let mut events = vec![kernel("gemm", 0.0, 20.0, 1)];
    for step in 1..=20 {
        let (at, id) = (f64::from(step) * 1000.0, step * 10);
        let inputs = json!({"Input Dims": [[1000, 2000], [2000, 4000]], "Input type": ["c10::BFloat16", "c10::BFloat16"]});
        let call = |at_us, id: u32, groups: u32| {
            event(
                "cuda_runtime",
                "hipLaunchKernel",
                at_us,
                1.0,
                json!({"correlation": id, "grid": [groups, 1, 1], "block": [256, 1, 1]}),
            )
        };
        events.extend([
            event(
                "user_annotation",
                &format!("ProfilerStep#{step}"),
                at,
                50.0,
                json!({}),
            ),
            event("cpu_op", "aten::mm", at + 1.0, 9.0, inputs),
            call(at + 2.0, id, 8),
            call(at + 4.0, id + 1, 1),
            call(at + 20.0, id + 2, 16),
            kernel("gemm", at + 100.0, product_us - 5.0, id),
            kernel("epilogue", at + 300.0, 5.0, id + 1),
            kernel("ncclDevKernel_Generic", at + 400.0, 500.0, id + 2),
        ]);
    }
    let device = json!({"name": "AMD Instinct MI300X", "computeMajor": 9, "computeMinor": 4, "warpSize": 64, "numSms": 304});
    json!({"deviceProperties": [device], "traceEvents": events})
}

fn saved(product_us: f64) -> Folder {
    Folder::empty().with("step.pt.trace.json.gz", gzip(trace(product_us).to_string()))
}

#[test]
fn launches_lie_in_the_operators_round_their_calls() {
    let folder = saved(100.0);
    assert_eq!(
        own_times(folder.path()),
        [
            "(no range)=20000",
            "ProfilerStep=10000000",
            "ProfilerStep/aten::mm=2000000"
        ]
    );
    let product = &tree(folder.path())["ProfilerStep/aten::mm"];
    assert_eq!((&*product["calls"], &*product["launches"]), ("20", "40"));
    // 16e9 operations in 100 us. AMD gives 1,307.4 TFLOP/s as the peak for BF16.
    assert_close(number(product, "tflops"), 160.0, 1e-9);
    assert_close(number(product, "peak_pct"), 100.0 * 160.0 / 1307.4, 1e-3);
}

#[test]
fn an_operator_has_the_findings_of_its_main_kernel() {
    let rows = run_on(
        saved(100.0).path(),
        "analyze --by operator --summary --format csv",
    )
    .csv();
    let product = rows
        .iter()
        .find(|row| row["kernel"] == "aten::mm bf16[1000,2000] bf16[2000,4000]")
        .unwrap();
    assert_eq!(product["findings"], "small_grid");
    assert_close(number(product, "tflops"), 160.0, 1e-9);
}

#[test]
fn neither_a_collective_nor_an_unknown_grid_is_called_small() {
    let folder = saved(100.0);
    let small = |by: &str| {
        let rows = run_on(
            folder.path(),
            &format!("analyze --by {by} --summary --format csv"),
        )
        .csv();
        Vec::from_iter(
            rows.iter()
                .filter(|row| row["findings"].contains("small_grid"))
                .map(|row| row["kernel"].clone()),
        )
    };
    assert_eq!(small("kernel"), [""; 0]);
    assert_eq!(small("shape"), ["gemm grid=2048 wg=256"]);
}

#[test]
fn diff_compares_operators_and_shapes() {
    let (base, new) = (saved(100.0), saved(150.0));
    for (by, name, change_pct) in [
        ("operator", "aten::mm bf16[1000,2000] bf16[2000,4000]", 50.0),
        ("shape", "gemm grid=2048 wg=256", 5000.0 / 95.0),
    ] {
        let mut diff = rocpmc(["diff", "--format", "csv", "--by", by]);
        let mut rows = diff.args([base.path(), new.path()]).run().succeeds().csv();
        rows.retain(|row| row["key"] == "time" && row["verdict"] == "changed");
        assert_eq!((rows.len(), &*rows[0]["new_kernel"]), (1, name));
        assert_close(number(&rows[0], "change_pct"), change_pct, 1e-3);
    }
}

#[test]
fn an_operator_that_fuses_its_launches_is_judged_by_its_calls() {
    let mut fused = trace(85.0);
    fused["traceEvents"]
        .as_array_mut()
        .unwrap()
        .retain(|it| it["name"] != "epilogue");
    let (base, new) = (
        saved(100.0),
        Folder::empty().with("t.json", fused.to_string().replace("gemm", "fused")),
    );
    let mut diff = rocpmc([
        "diff",
        "--by",
        "operator",
        "--fail-if",
        "time > 5%",
        "--format",
        "csv",
    ]);
    let rows = diff.args([base.path(), new.path()]).run().succeeds().csv();
    assert_eq!(rows[0]["metric"], "Time per call");
    assert_eq!(
        ["base", "new"].map(|it| number(&rows[0], it).round()),
        [100_000.0, 80_000.0]
    );
}

#[test]
fn a_trace_of_the_cpu_alone_is_refused() {
    let text =
        json!({"traceEvents": [event("cpu_op", "aten::mm", 0.0, 1.0, json!({}))]}).to_string();
    assert_holds(
        &Folder::empty().with("t.json", text).refusal(),
        "ProfilerActivity.CUDA",
    );
}

#[test]
fn a_trace_that_is_cut_before_its_kernels_says_so() {
    let text = r#"{"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 1, "dur": 1}, {"ph"#;
    assert_holds(&Folder::empty().with("t.json", text).refusal(), "cut off");
}

#[test]
fn it_survives_damage() {
    let mut small = trace(100.0);
    small["traceEvents"].as_array_mut().unwrap().truncate(9);
    survives_damage(Folder::empty().with("t.json", small.to_string()), 300);
}
