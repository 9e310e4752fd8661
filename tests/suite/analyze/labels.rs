//! No two rows have one label.

use std::collections::BTreeSet;

use serde_json::json;

use super::analyze;
use crate::suite::import::fixture::{Folder, traced};
use crate::suite::operators::torch_trace::event;
use crate::support::{Runnable, recording, rocpmc};

const FUNCTORS: [&str; 3] = ["AbsFunctor", "AddFunctor", "MulFunctor"];

/// So long that only the middle of the template's arguments tells it from its namesakes.
fn namesakes() -> [String; 3] {
    FUNCTORS.map(|functor| {
        format!("void at::native::vectorized_elementwise_kernel<4, at::native::Wrapper<at::native::{functor}<float>, std::array<char*, 2ul> >, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)")
    })
}

#[track_caller]
fn assert_names_each(text: &str, functors: &[&str]) {
    for functor in functors {
        assert!(text.contains(functor), "no {functor} in:\n{text}");
    }
}

#[test]
fn the_timeline_tells_namesakes_apart() {
    let names = namesakes();
    let folder = traced(
        (1..)
            .zip(&names)
            .map(|(n, name)| (&**name, 1, 1000 * n, 1000 * n + 10)),
    );
    let run = rocpmc(["timeline"]).arg(folder.path()).run().succeeds();
    assert_names_each(run.stdout.split_once("Longest gaps").unwrap().1, &FUNCTORS);
}

#[test]
fn the_operator_tree_tells_namesakes_apart() {
    let events = (1..)
        .zip(namesakes())
        .flat_map(|(id, name): (u32, String)| {
            let (at, link) = (
                f64::from(id) * 100.0,
                json!({"device": 0, "stream": 0, "correlation": id}),
            );
            [
                event(
                    "cpu_op",
                    &format!("aten::op{}", "x".repeat(id as usize)),
                    at,
                    9.0,
                    json!({}),
                ),
                event(
                    "cuda_runtime",
                    "hipLaunchKernel",
                    at + 1.0,
                    1.0,
                    link.clone(),
                ),
                event("kernel", &name, at + 20.0, 10.0, link),
            ]
        });
    let trace = json!({"traceEvents": Vec::from_iter(events)}).to_string();
    let folder = Folder::empty().with("a.pt.trace.json", trace);
    let run = rocpmc(["operators"]).arg(folder.path()).run().succeeds();
    assert_names_each(&run.stdout, &FUNCTORS);
}

#[test]
fn a_diff_tells_apart_the_namesakes_that_went() {
    let names = namesakes();
    let base = traced(
        (1..)
            .zip(&names)
            .map(|(n, name)| (&**name, 1, 1000 * n, 1000 * n + 10)),
    );
    let new = traced([(&*names[2], 1, 1000, 1010)]);
    let run = rocpmc(["diff"])
        .args([base.path(), new.path()])
        .run()
        .succeeds();
    let (paired, gone) = run.stdout.split_once("Gone: only in base").unwrap();
    assert_names_each(paired, &FUNCTORS[2..]);
    assert_names_each(gone, &FUNCTORS[..2]);
}

#[test]
fn labels_differ_however_launches_are_grouped_or_names_are_cut() {
    let Some(mixbench) = recording("mixbench_MI200") else {
        return;
    };
    for flag in ["--by=shape", "--by=dispatch", "--kernel-verbose=1"] {
        let text = analyze(&mixbench, &["--summary", "--max-stat-num=all", flag])
            .succeeds()
            .stdout;
        let rows = text.lines().skip(4).take(167);
        let labels = BTreeSet::from_iter(rows.map(|row| row.trim().split("  ").nth(1).unwrap()));
        assert_eq!(labels.len(), 167, "{text}");
    }
}
