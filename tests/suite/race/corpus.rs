//! The labelled launches of the reference corpus, and files of every kind from it.

use super::each;
use crate::support::{ROCPMC, Runnable, installed, program, rocpmc, shared};

#[test]
fn every_labelled_launch_gets_its_verdict() {
    let needs = (
        shared("checks/compare_races.py"),
        installed(&["python3"]),
        crate::suite::isa::llvm(),
    );
    let (Some(script), Some(python), Some(())) = needs else {
        return;
    };
    let run = program(python).arg(script).arg(ROCPMC).run().succeeds();
    run.prints(" 0 false alarms, 0 incomplete; 0 errors");
}

#[test]
fn without_a_kernel_all_are_checked() {
    let Some(file) = shared("isa/corpus/asm/matrix.gfx950.s") else {
        return;
    };
    let rows = rocpmc(["check", "--format", "csv"])
        .arg(&file)
        .args(["--args", "_,_,_", "--max-steps=20000"])
        .run()
        .exits(1)
        .csv();
    for row in &rows {
        let racy = row["kernel"].contains("_race_");
        assert_eq!(
            row["verdict"],
            if racy { "race" } else { "clean" },
            "{row:?}"
        );
    }
    // The seventh takes only two arguments.
    assert_eq!(rows.len(), 6);
    let run = rocpmc([
        "check",
        "-k",
        "_ok$|late",
        "--args",
        "buf,buf,_",
        "--max-steps=20000",
    ])
    .arg(&file)
    .run();
    run.exits(3)
        .says("direct_race_late_wait (gfx950): it takes 2 arguments")
        .prints("2 clean, 1 not checked");
}

#[test]
fn triton_launches_come_from_their_json() {
    let (Some(cache), Some(())) = (shared("isa/corpus/triton/cache"), crate::suite::isa::llvm())
    else {
        return;
    };
    let run = rocpmc(["check", "-k", "layernorm", "--format", "json"])
        .arg(cache)
        .run();
    let report = run.succeeds().json();
    for launch in each(&report["kernels"], "launch") {
        assert_eq!(
            (&launch["workgroup_size"][0], &launch["dynamic_lds"]),
            (&512.into(), &32.into())
        );
    }
    assert!(report["coverage"]["lds_sites"]["executed"].as_u64() > Some(0));
}

#[test]
fn a_split_barrier_is_dropped_with_its_wait() {
    let Some(file) = shared("isa/corpus/asm/wave.gfx1201.s") else {
        return;
    };
    let report = super::report(
        &file,
        "split_ok",
        "--workgroup-size 256 --drop-barrier each",
        "clean",
    );
    let [removal] = each(&report["barriers"], "without")[..] else {
        panic!("{report}")
    };
    assert_eq!(removal["verdict"], "race");
}

#[test]
fn a_flat_access_counts_once_it_lands_in_lds() {
    let Some(file) = shared("isa/corpus/asm/wave.gfx1201.s") else {
        return;
    };
    let sites = |in_lds| {
        let flags = format!("--workgroup-size 256 --args buf,buf,{in_lds}");
        super::report(&file, "flat_ok", &flags, "clean")["coverage"]["lds_sites"]["executed"]
            .clone()
    };
    assert_eq!([sites(0), sites(1)], [0, 3]);
}
