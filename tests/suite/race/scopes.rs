//! Order between workgroups, and the faults that can be seeded.

use std::path::Path;

use serde_json::Value;

use super::{check, compile, each, hazards, report, source};
use crate::support::scratch;

const TWO: &str = "--workgroups 2 --args buf,buf,buf --max-steps 20000";

fn with_messages(arch: &str, test: impl Fn(&Path)) {
    let folder = scratch();
    let file = folder.path().join("messages.hsaco");
    if compile(&source("messages.c"), arch, "-O2 -gline-tables-only", &file).is_some() {
        test(&file);
    }
}

/// The verdict that each site's fault gives.
fn verdicts(report: &Value) -> Vec<&str> {
    let tried = each(&report["seeded"], "without").into_iter();
    tried
        .map(|without| without["verdict"].as_str().unwrap())
        .collect()
}

#[test]
fn a_hand_over_needs_release_and_acquire_for_the_device() {
    for arch in [
        "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250",
    ] {
        with_messages(arch, |file| {
            report(file, "in_order", &format!("{TWO} --strict"), "clean");
            report(file, "system_wide", TWO, "clean");
            report(file, "too_narrow", TWO, "race");
            let stale = report(file, "no_acquire", TWO, "race");
            assert_eq!(each(&stale["races"], "missing"), ["acquire"], "{arch}");
            // The others' caches write through, so the barrier's wait is all that a release needs.
            if ["gfx942", "gfx950", "gfx1250"].contains(&arch) {
                let unwritten = report(file, "no_release", TWO, "race");
                assert_eq!(each(&unwritten["races"], "missing"), ["release"], "{arch}");
            }
        });
    }
}

#[test]
fn locks_and_counters_order_their_own_writes_and_are_contended() {
    let four = "--workgroups 4 --args buf,buf";
    for arch in ["gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        with_messages(arch, |file| {
            report(file, "locked", four, "clean");
            report(file, "cleared", four, "clean");
            report(file, "byte_flags", four, "clean");
            report(file, "contended", four, "race");
            // Only from gfx12 on does the instruction have a scope.
            report(
                file,
                "narrow_atomic",
                four,
                if arch == "gfx1201" { "race" } else { "clean" },
            );
        });
    }
}

#[test]
fn a_race_names_its_buffer_and_both_workgroups() {
    with_messages("gfx942", |file| {
        report(file, "same_cells", "--workgroups 9 --args buf", "clean");
        let found = report(file, "same_cells", "--workgroups 10 --args buf", "race");
        let race = &found["races"][0];
        assert_eq!(
            [&race["space"], &race["missing"]],
            ["global", "synchronization"]
        );
        assert!(race["buffer"].as_str().unwrap().contains('1'));
        let groups =
            [&race["first"], &race["second"]].map(|side| side["workgroup"][0].as_u64().unwrap());
        assert!(groups.contains(&9) && groups[0] != groups[1]);
    });
}

#[test]
fn other_orders_are_tried_where_an_atomic_decides() {
    with_messages("gfx942", |file| {
        report(file, "by_ticket", "--args buf", "race");
    });
}

#[test]
fn each_fence_and_scope_of_a_hand_over_is_needed() {
    with_messages("gfx942", |file| {
        let seeded = |flag: &str| report(file, "in_order", &format!("{TWO} {flag} each"), "clean");
        // The write-back and the invalidation, and then these with the flag's store and load.
        assert_eq!(verdicts(&seeded("--drop-fence")), ["race"; 2]);
        assert_eq!(verdicts(&seeded("--narrow-scope")), ["race"; 4]);
        check(file, "in_order", &format!("{TWO} --drop-fence 3"))
            .exits(2)
            .says("no fence 3");
    });
}

#[test]
fn a_wait_can_be_dropped_or_weakened() {
    let Some(file) = hazards() else { return };
    // For the arguments, for the write before the barrier, and for the read.
    for flag in ["--drop-wait", "--weaken-wait"] {
        let all = report(
            file,
            "plain_exchange",
            &format!("--args buf {flag} each"),
            "clean",
        );
        let verdicts = verdicts(&all);
        assert!(
            verdicts.len() >= 2 && verdicts.iter().all(|&verdict| verdict == "race"),
            "{all}"
        );
        let last = report(
            file,
            "plain_exchange",
            &format!("--args buf {flag} {}", verdicts.len()),
            "race",
        );
        assert_eq!(each(&last["warnings"], "kind"), ["early_use"]);
    }
}
