//! Faults that kernel authors have reported, each beside its mended twin.

use serde_json::Value;

use super::each;
use crate::support::{ROCPMC, Runnable, installed, program, rocpmc, shared};

const ARGS: &str = "--args buf:iota,buf,4";
const STRICT: &str = "--args buf:iota,buf,4 --strict";
const TRITON: &str = "--args buf:iota,buf:iota,buf:iota,256,null,null";

#[track_caller]
fn check(file: &str, flags: &str, status: i32) -> Option<Value> {
    crate::suite::isa::llvm()?;
    let mut command = rocpmc(["check", "--format=json"]);
    command.arg(shared(&format!("cases/races/{file}"))?);
    Some(
        command
            .args(flags.split_whitespace())
            .run()
            .exits(status)
            .json(),
    )
}

/// What the first race lacks, or else the kind of the first warning.
fn cause(report: &Value) -> &str {
    let missing = report["races"][0]["missing"].as_str();
    missing.or(report["warnings"][0]["kind"].as_str()).unwrap()
}

macro_rules! twins {
    ($($name:ident $arch:literal, $flags:expr, $cause:literal;)*) => {$(
        #[test]
        fn $name() {
            let name = stringify!($name);
            let twin = |kind, status| check(&format!("{name}.{}.co", $arch), &format!("-k {name}_{kind} {}", $flags), status);
            if let Some(faulty) = twin("bad", 1) {
                assert_eq!(cause(&faulty), $cause);
                twin("ok", 0);
            }
        }
    )*};
}

twins! {
    read_in_flight "gfx942", ARGS, "wait";
    own_copy "gfx950", ARGS, "own_wait";
    early_use "gfx942", STRICT, "early_use";
    global_handover "gfx942", ARGS, "barrier";
    last_group "gfx942", "--args buf:iota,buf,2 --workgroups 2 --strict", "acquire";
    second_tile "gfx942", "", "barrier";
    equal_products "gfx942", ARGS, "barrier";
    staggered "gfx942", STRICT, "barrier_mismatch";
    parked_lanes "gfx1250", STRICT, "out_of_bounds";
    lds_flag "gfx942", ARGS, "barrier";
    product_branch "gfx942", ARGS, "barrier";
    count_in_buffer "gfx942", "", "barrier";
    high_registers "gfx1250", ARGS, "barrier";
    scalar_atomic "gfx942", ARGS, "barrier";
}

#[test]
fn tritons_missing_waits_are_found() {
    for (faulty, mended) in [
        ("pingpong-3.8.0", "pingpong-3.9.0"),
        ("tensor_copy_no_wait", "tensor_copy"),
    ] {
        let Some(report) = check(&format!("{faulty}.hsaco"), TRITON, 1) else {
            return;
        };
        assert!(cause(&report).ends_with("wait"), "{report}");
        check(&format!("{mended}.hsaco"), TRITON, 0);
    }
}

#[test]
fn equal_products_and_a_guessed_shape_raise_no_alarm() {
    let Some(report) = check("attention.hsaco", TRITON, 0) else {
        return;
    };
    assert!(each(&report["warnings"], "kind").contains(&&"same_value".into()));
    check("guessed_shape.gfx1100.co", "", 0);
}

#[test]
fn defaults_call_nothing_clean_that_is_not() {
    let needs = (
        shared("cases/defaults"),
        installed(&["python3"]),
        crate::suite::isa::llvm(),
    );
    let (Some(folder), Some(python), Some(())) = needs else {
        return;
    };
    for name in [
        "first_workgroup_only",
        "guess_never_collides",
        "out_of_bounds",
        "unreached_race",
    ] {
        let script = folder.join(format!("check_{name}.py"));
        program(&python)
            .arg("-B")
            .arg(script)
            .env("ROCPMC", ROCPMC)
            .run()
            .succeeds();
    }
}
