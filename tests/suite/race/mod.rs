//! `rocpmc check`.

mod cases;
mod corpus;
mod engines;
mod reports;
mod scopes;
mod soundness;
mod workload;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::Value;

use super::emulator::compile;
use crate::support::{Run, Runnable, in_repository, need, rocpmc};

fn source(name: &str) -> PathBuf {
    in_repository("tests/suite/race/kernels").join(name)
}

/// `kernels/hazards.c`, built once.
fn hazards() -> Option<&'static Path> {
    static BUILT: OnceLock<Option<PathBuf>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hazards.hsaco");
        compile(
            &source("hazards.c"),
            "gfx942",
            "-O2 -gline-tables-only",
            &file,
        )
        .map(|()| file)
    });
    need("clang-22", built.as_deref())
}

/// Checks one kernel with two waves, and with the flags that `flags` separates by spaces.
fn check(file: &Path, kernel: &str, flags: &str) -> Run {
    let size = (!flags.contains("--workgroup-size")).then_some("--workgroup-size=128");
    rocpmc(["check", "--kernel", kernel])
        .arg(file)
        .args(size)
        .args(flags.split_whitespace())
        .run()
}

/// The JSON report, after its verdict and the exit status were held against `verdict`.
#[track_caller]
fn report(file: &Path, kernel: &str, flags: &str, verdict: &str) -> Value {
    let status = match verdict {
        "clean" => 0,
        "race" => 1,
        _ => 3,
    };
    let report = check(file, kernel, &format!("{flags} --format json"))
        .exits(status)
        .json();
    assert_eq!(report["verdict"], verdict);
    report
}

/// One field of each entry of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry[field])
        .collect()
}
