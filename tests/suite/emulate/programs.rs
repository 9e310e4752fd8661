//! What programs ask of a GPU.

use std::path::PathBuf;

use super::{app, emulate, line_of};
use crate::support::{Runnable, in_repository, installed, program, python_with, scratch};

#[test]
fn each_scenario_gets_the_results_that_the_host_works_out() {
    let Some(app) = app() else { return };
    for scenario in [
        "plain",
        "streams",
        "memories",
        "virtual",
        "graph",
        "scratch",
        "compiled",
        "cooperative",
        "fork",
    ] {
        emulate("", "", app, scenario)
            .run()
            .succeeds()
            .prints("PASSED");
    }
    emulate("--gpus 2", "", app, "peers")
        .run()
        .succeeds()
        .prints("PASSED");
    for scenario in ["plain", "scratch", "reverse"] {
        emulate("--arch gfx1201", "", app, scenario)
            .run()
            .succeeds()
            .prints("PASSED");
    }
}

#[test]
fn a_model_has_its_own_compute_units() {
    let Some(app) = app() else { return };
    emulate("--arch mi300x", "", app, "name")
        .run()
        .prints("gfx942")
        .prints("304 CUs");
    emulate("--arch MI999", "", app, "name")
        .run()
        .exits(2)
        .says("MI300X");
}

#[test]
fn a_kernel_can_print_and_assert() {
    let Some(app) = app() else { return };
    emulate("", "", app, "printf")
        .run()
        .succeeds()
        .prints("lane 3 says 42");
    let run = emulate("", "", app, "assert").run();
    assert!(!run.status.success());
    run.says("threadIdx.x < limit").says("insist");
}

#[test]
fn a_bad_address_stops_the_program_with_its_kernel_line_and_lane() {
    let Some(app) = app() else { return };
    let run = emulate("", "", app, "stray").run();
    assert!(!run.status.success() && !run.stdout.contains("PASSED"));
    run.says("lane 7")
        .says("stray(int*, long)")
        .says(&format!("app.hip:{}", line_of("the bad address")));
}

/// The folder of the libraries that `hipcc` links with.
fn runtime_libraries() -> Option<PathBuf> {
    let hipcc = installed(&["hipcc"]).zip(crate::suite::isa::llvm())?.0;
    Some(hipcc.canonicalize().ok()?.parent()?.with_file_name("lib"))
}

#[test]
fn a_triton_kernel_matches_numpy() {
    let Some((python, libraries)) = python_with("triton").zip(runtime_libraries()) else {
        return;
    };
    let (mut command, cache) = (emulate("", "", python, ""), scratch());
    command
        .arg(in_repository("tests/suite/emulate/triton_matmul.py"))
        .arg(&libraries)
        .env("LD_LIBRARY_PATH", &libraries);
    command
        .env("TRITON_CACHE_DIR", cache.path())
        .run()
        .succeeds()
        .prints("PASSED");
}

#[test]
fn an_iree_module_matches_numpy() {
    let Some((python, libraries)) = python_with("iree").zip(runtime_libraries()) else {
        return;
    };
    let (script, folder) = (in_repository("examples/ledger/transformer.py"), scratch());
    program(&python)
        .arg(&script)
        .args(["decode", "gfx942"])
        .current_dir(&folder)
        .run()
        .succeeds();
    let mut command = emulate("", "", python, "");
    command.arg(script).arg("decode").current_dir(&folder);
    command
        .env("LD_LIBRARY_PATH", libraries)
        .run()
        .succeeds()
        .prints("PASSED");
}
