//! What a report says, and what the flags do.

use serde_json::{Value, json};

use super::{check, each, hazards, report, source};
use crate::suite::isa::llvm;
use crate::support::{Runnable, rocpmc, scratch, shared};

fn line_of(text: &str) -> usize {
    let source = std::fs::read_to_string(source("hazards.c")).unwrap();
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
fn a_race_names_both_accesses() {
    let Some(file) = hazards() else { return };
    let report = report(file, "read_too_early", "--args buf", "race");
    let [race] = &report["races"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    let (write, read) = (&race["first"], &race["second"]);
    assert_eq!(race["kind"], "read-after-write");
    assert_eq!([&write["access"], &read["access"]], ["write", "read"]);
    assert_eq!(
        [&write["line"], &read["line"]],
        [line_of("early write"), line_of("early read")]
    );
    let item = |side: &Value| 64 * side["wave"].as_u64().unwrap() + side["lane"].as_u64().unwrap();
    assert_eq!(
        (item(read), race["address"].as_u64()),
        (127 - item(write), Some(4 * item(write)))
    );
    assert_eq!(report["warnings"], json!([]));
    let text = check(file, "read_too_early", "--args buf").exits(1);
    text.prints("ds_write_b32")
        .prints(&format!("hazards.c:{}", line_of("early read")));
}

#[test]
fn a_race_around_a_loop_is_one_write_after_read() {
    let Some(file) = hazards() else { return };
    assert_eq!(
        each(
            &report(file, "write_too_early", "--args buf,5", "race")["races"],
            "kind"
        ),
        ["write-after-read"]
    );
    report(file, "write_too_early", "--args buf,1", "clean");
}

#[test]
fn equal_values_are_a_warning_unless_zeros_made_them_equal() {
    let Some(file) = hazards() else { return };
    let equal = report(file, "one_cell", "--args buf,0", "clean");
    assert_eq!(each(&equal["warnings"], "kind"), ["same_value"]);
    let different = report(file, "one_cell", "--args buf,1", "race");
    assert_eq!(each(&different["races"], "same_value"), [false]);
    let by_chance = report(file, "overlap", "--args buf", "race");
    assert_eq!(each(&by_chance["races"], "same_value"), [true]);
}

#[test]
fn a_transfer_writes_until_it_is_waited_for() {
    let Some(file) = hazards() else { return };
    report(file, "two_copies", "--args buf,buf,0", "clean");
    let report = report(file, "two_copies", "--args buf,buf,1", "race");
    assert_eq!(report["races"][0]["first"]["asynchronous"], true);
}

#[test]
fn a_warning_counts_if_it_is_a_fault_or_under_strict() {
    let Some(file) = hazards() else { return };
    let cases = [
        ("one_wave_leaves", "buf", "barrier_mismatch", "clean"),
        ("past_the_end", "buf,1", "out_of_bounds", "race"),
        ("never_written", "buf,127", "uninitialized_read", "race"),
    ];
    for (kernel, args, kind, verdict) in cases {
        let report = report(file, kernel, &format!("--args {args}"), verdict);
        let mut kinds = each(&report["warnings"], "kind");
        kinds.dedup();
        assert_eq!(kinds, [kind]);
        check(file, kernel, &format!("--args {args} --strict")).exits(1);
    }
    report(file, "past_the_end", "--args buf,0 --strict", "clean");
    report(file, "never_written", "--args buf,128 --strict", "clean");
}

#[test]
fn a_barrier_does_not_finish_a_write() {
    let Some(file) = hazards() else { return };
    let report = report(file, "bare_barrier", "--args buf", "race");
    assert_eq!(each(&report["races"], "missing"), ["wait"]);
}

#[test]
fn arguments_can_be_named() {
    let (Some(file), Some(())) = (shared("isa/corpus/opencl/tiles.gfx942.hsaco"), llvm()) else {
        return;
    };
    let flags = "--workgroup-size 16,16 --args buf:2.5,3=48";
    let launch = report(&file, "transpose_ok", flags, "clean")["kernels"][0]["launch"].take();
    assert_eq!(
        [&launch["args"][0], &launch["args"][2]],
        [&format!("buf:{}", 2.5f32.to_bits()), "48"]
    );
    check(&file, "transpose_ok", "--args absent=1")
        .exits(2)
        .says("absent");
}

#[test]
fn padding_removes_the_bank_conflicts_of_a_column() {
    let Some(file) = hazards() else { return };
    // 32 lanes are served together, and a pitch of 32 dwords puts them all in one bank.
    for (pitch, ways) in [(32, 32), (2, 2), (33, 1)] {
        let report = report(
            file,
            "column",
            &format!("--workgroup-size 64 --args buf,{pitch}"),
            "clean",
        );
        assert_eq!(each(&report["bank_conflicts"], "ways"), [ways; 2]);
        assert_eq!(
            each(&report["bank_conflicts"], "conflict_cycles"),
            [2 * (ways - 1); 2]
        );
    }
}

#[test]
fn dropping_barriers_tells_the_needed_from_the_spare() {
    let Some(file) = hazards() else { return };
    let all = report(
        file,
        "spare_barrier",
        "--args buf --drop-barrier each",
        "clean",
    );
    let removals = Value::from_iter(each(&all["barriers"], "without").into_iter().cloned());
    assert_eq!(each(&removals, "verdict"), ["race", "clean"]);
    assert_eq!(each(&removals, "possibly_redundant"), [false, true]);
    report(file, "spare_barrier", "--args buf --drop-barrier 1", "race");
    check(file, "spare_barrier", "--args buf --drop-barrier 2")
        .succeeds()
        .prints("possibly redundant");
    check(file, "spare_barrier", "--drop-barrier 3")
        .exits(2)
        .says("no barrier 3, but 2 barriers");
}

#[test]
fn all_workgroups_run_unless_some_are_chosen() {
    let Some(file) = hazards() else { return };
    report(file, "in_third_workgroup", "--workgroups 1,3", "race");
    report(
        file,
        "in_third_workgroup",
        "--workgroups 1,3 --workgroup 0,1",
        "clean",
    );
    let report = report(
        file,
        "in_third_workgroup",
        "--workgroup 0,1 --workgroup 0,2",
        "race",
    );
    assert_eq!(report["races"][0]["workgroup"], json!([0, 2, 0]));
    check(
        file,
        "in_third_workgroup",
        "--workgroups 1,2 --workgroup 0,2",
    )
    .exits(2)
    .says("has no workgroup 0,2,0");
}

#[test]
fn buffers_hold_what_the_arguments_say() {
    let Some(file) = hazards() else { return };
    let folder = scratch();
    let with_file = |name: &str, cells: Vec<u32>, verdict| {
        let path = folder.path().join(name);
        std::fs::write(
            &path,
            cells
                .iter()
                .flat_map(|cell| cell.to_le_bytes())
                .collect::<Vec<_>>(),
        )
        .unwrap();
        report(
            file,
            "scatter",
            &format!("--args buf,buf:@{}", path.display()),
            verdict,
        )
    };
    with_file("reversed", (0..128).rev().collect(), "clean");
    with_file("short", (0..127).collect(), "race");
    let twice = with_file("twice", (0..127).chain([5]).collect(), "race");
    assert_eq!(each(&twice["races"], "address"), [20]);
    for (fill, verdict) in [
        ("buf:iota", "clean"),
        ("buf", "race"),
        ("buf:random", "race"),
    ] {
        report(file, "scatter", &format!("--args buf,{fill}"), verdict);
    }
}

#[test]
fn a_guess_is_printed_as_flags_that_repeat_it() {
    let Some(file) = hazards() else { return };
    // 256 work-items would overrun the kernel's 128 cells.
    let guessed = rocpmc(["check", "-k", "plain_exchange"])
        .arg(file)
        .run()
        .succeeds();
    let flags = "--workgroup-size 128,1,1 --workgroups 1,1,1 --dynamic-lds 0 --args buf:iota";
    guessed
        .prints("clean in a guessed launch")
        .prints(&format!("Guessed:  {flags}\n"));
    assert_eq!(
        report(file, "plain_exchange", flags, "clean")["kernels"][0]["launch"]["guessed"],
        json!([])
    );
}

#[test]
fn a_launch_is_held_against_the_metadata() {
    let Some(file) = hazards() else { return };
    let cases = [
        ("--args 3,3", "argument 1 cannot be `3`: it is a pointer"),
        (
            "--args buf,buf",
            "argument 2 cannot be `buf`: it is a number of 32 bits",
        ),
        ("--args buf,4294967296", "a number of 32 bits"),
        ("--args buf,1,2", "it takes 2 arguments, but --args has 3"),
        ("--args buf:ones", "`buf:ones` is no argument"),
        ("--args buf:@missing", "cannot read missing"),
        ("--workgroup-size 64,64", "takes 1 to 1024 work-items"),
        ("--workgroup-size 0", "at least 1"),
        ("--workgroups 4000000000", "2^32 or more work-items"),
        ("--dynamic-lds 65536", "more than this processor's 65536"),
        ("--arch gfx90a", "gfx942"),
    ];
    for (flags, message) in cases {
        check(file, "one_cell", flags).exits(2).says(message);
    }
    check(file, "absent", "")
        .exits(2)
        .says("matches `absent`; it has bare_barrier, behind_a_hash");
}
