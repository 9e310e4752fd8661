//! Small recordings whose every figure is known.

use serde_json::json;

use crate::suite::import::fixture::{Folder, traced};
use crate::suite::operators::torch_trace::event;

pub const HOSTILE: &str =
    "</td></script></template><!--<img src=x onerror=\"document.title='pwned'\">&amp;";

/// A step of 1,000 us of GPU time: `mlp` has 960 in two operators, and `norm` has 40 in one.
pub fn model_trace() -> Folder {
    let range =
        |name, at_us, length_us| event("user_annotation", name, at_us, length_us, json!({}));
    let mut events = vec![
        range("step", 0.0, 100.0),
        range("mlp", 5.0, 40.0),
        range("norm", 50.0, 20.0),
    ];
    let calls = [
        ("aten::mm", 10.0, "gemm", 800.0),
        ("aten::relu", 30.0, "clamp", 160.0),
        ("aten::mul", 55.0, "scale", 40.0),
    ];
    for (id, (operator, at_us, kernel, length_us)) in (1..).zip(calls) {
        let link = json!({"device": 0, "stream": 0, "correlation": id});
        events.extend([
            event("cpu_op", operator, at_us, 9.0, json!({})),
            event(
                "cuda_runtime",
                "hipLaunchKernel",
                at_us + 1.0,
                1.0,
                link.clone(),
            ),
            event("kernel", kernel, 1000.0 * f64::from(id), length_us, link),
        ]);
    }
    Folder::empty().with(
        "step.pt.trace.json",
        json!({"traceEvents": events}).to_string(),
    )
}

/// Of 200 samples, 150 wait at the barrier in line 5, and 50 compute in line 12.
pub fn sampled_kernel() -> Folder {
    let mut lines = Vec::from_iter((1..=20).map(|line| format!("    step({line});")));
    (lines[4], lines[11]) = ("    __syncthreads();".into(), format!("    // {HOSTILE}"));
    let folder = traced([("reduce", 1, 1000, 2000)]).with("reduce.hip", lines.join("\n"));
    let file = folder.path().join("reduce.hip");
    let file = file.display();
    let waits = format!(
        "1,s_barrier,{file}:5,0,ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_BARRIER_WAIT\n"
    );
    let sums = format!("1,\"v_add_f32 v0, v0, v1\",{file}:12,1,\n");
    let header =
        "Dispatch_Id,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n";
    let samples = [header, &waits.repeat(150), &sums.repeat(50)].concat();
    folder.with("1_pc_sampling_stochastic.csv", samples)
}
