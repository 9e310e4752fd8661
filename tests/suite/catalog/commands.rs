//! `list-metrics`, `explain` and `plan`, as a user runs them.

use serde_json::json;

use super::gpus::write_sysfs;
use crate::support::{Run, Runnable, rocpmc, scratch};

/// On a machine without a GPU.
fn run(line: &str) -> Run {
    rocpmc(line.split(' '))
        .env("ROCPMC_SYSROOT", scratch().path())
        .run()
}

#[test]
fn metrics_are_listed_with_ids_keys_and_units() {
    let listed = run("list-metrics gfx942 --format csv").succeeds();
    assert!(
        listed
            .stdout
            .starts_with("metric_id,key,block,table,metric,unit\n")
    );
    listed.prints("\n17.1.2,l2.hit_rate,L2 Cache,L2 Speed-of-Light,Hit Rate,%\n");
    let text = run("list-metrics gfx950")
        .succeeds()
        .prints("17  L2 Cache  [l2]\n");
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 100));
}

#[test]
fn the_architecture_is_detected_or_asked_for() {
    run("list-metrics")
        .exits(2)
        .says("found no AMD GPU")
        .says("gfx90a");
    run("list-metrics gfx9")
        .exits(2)
        .says("gfx908, gfx90a, gfx940, gfx941, gfx942, gfx950");
    let root = scratch();
    write_sysfs(root.path());
    let detected = rocpmc(["list-metrics"])
        .env("ROCPMC_SYSROOT", root.path())
        .run();
    assert_eq!(
        detected.succeeds().stdout,
        run("list-metrics gfx90a:xnack-").stdout
    );
}

#[test]
fn explain_gives_meaning_formula_counters_unit_and_advice() {
    let by_key = run("explain l2.hit_rate").succeeds();
    assert_eq!(by_key.stdout, run("explain 17.1.2 --arch gfx942").stdout);
    by_key
        .prints("Meaning   Share of L2 requests")
        .prints("Unit      %")
        .prints("Formula   100 * l2_hits / (l2_hits + l2_misses)")
        .prints("Where     l2_hits = TCC_HIT")
        .prints("Counters  TCC_HIT TCC_MISS")
        .prints("Advice    A pure stream");
    let radeon = run("explain l2.hit_rate --arch gfx1100 --format json")
        .succeeds()
        .json();
    assert_eq!(radeon[0]["counters"], json!(["GL2C_HIT", "GL2C_MISS"]));
    assert_eq!(run("explain 12.1 --format csv").succeeds().csv().len(), 4);
}

#[test]
fn explain_finds_the_architecture_that_has_the_metric() {
    run("explain mfma.flops_f6f4")
        .succeeds()
        .prints("on gfx950");
    run("explain mfma.flops_f6f4 --arch gfx942")
        .exits(2)
        .says("gfx942 has no mfma.flops_f6f4");
    run("explain 3.1.25")
        .succeeds()
        .prints("cannot be collected on gfx942");
    run("explain l2.hitrate")
        .exits(2)
        .says("nearest: l2.hit_rate");
}

#[test]
fn a_plan_is_printed_in_each_format() {
    let plan = run("plan --arch gfx942 -b l2.hit_rate, 2.1.0 --format json")
        .succeeds()
        .json();
    assert_eq!(
        (&plan["arch"], &plan["stitched"]),
        (&json!("gfx942"), &json!(["2.1.0"]))
    );
    assert_eq!(plan["passes"].as_array().unwrap().len(), 2);
    run("plan --arch gfx942 -b 7.2.7 --format csv")
        .succeeds()
        .prints("0,SQ_LEVEL_WAVES_ACCUM,SQ,2,false");
    run("plan --arch gfx942 --set launch_stats")
        .succeeds()
        .prints("gfx942: 1 pass, 3 counters");
    run("plan --arch gfx942 -b 0")
        .succeeds()
        .prints("no counters to collect");
}

#[test]
fn counters_left_out_take_one_line() {
    let short = run("plan --arch gfx942 -b 10.1")
        .says("counters left out")
        .stderr;
    let long = run("plan --arch gfx942 -b 10.1 -V")
        .says(" TCC_HIT ")
        .stderr;
    assert!(short.len() < 100 && [short, long].iter().all(|said| said.lines().count() == 1));
    assert_eq!(run("plan --arch gfx942").succeeds().stderr, "");
}

#[test]
fn doubtful_selections_warn_and_bad_ones_fail() {
    run("plan --arch gfx942 -b SQ 17.1")
        .succeeds()
        .says("deprecated");
    run("plan --arch gfx942 -b 4")
        .succeeds()
        .says("--roof-only");
    run("plan --arch gfx942 -b 21")
        .succeeds()
        .says("PC sampling");
    run("plan --arch gfx942 -b 16.6 2")
        .succeeds()
        .says("gfx942 has no 16.6");
    run("plan --arch gfx942 -b 16.6")
        .exits(2)
        .says("gfx942 has no 16.6");
    run("plan --arch gfx942 -b 10.9")
        .exits(2)
        .says("nearest: 10.4");
    run("plan --arch gfx942 --set 2")
        .exits(2)
        .says("mem_thruput");
    run("plan --arch gfx942 --counters GL2C_HIT")
        .exits(2)
        .says("gfx942 has no counter GL2C_HIT");
    run("plan --arch gfx906").exits(2).says("old recordings");
}
