//! Whole programs on AMD's runtime and the emulated GPU.

mod checks;
mod counts;
mod engines;
mod programs;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::support::{ROCPMC, Runnable, in_repository, installed, program, rocpmc};

const SOURCE: &str = include_str!("app.hip");

/// `app.hip`, built once for a CDNA and an RDNA GPU.
fn app() -> Option<&'static Path> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let (hipcc, ()) = installed(&["hipcc"]).zip(super::isa::llvm())?;
    Some(BUILT.get_or_init(|| {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-app");
        let flags = "-O2 -gline-tables-only --offload-arch=gfx942 --offload-arch=gfx1201 -lhiprtc";
        let source = in_repository("tests/suite/emulate/app.hip");
        program(hipcc)
            .arg(source)
            .args(flags.split(' '))
            .arg("-o")
            .arg(&file)
            .run()
            .succeeds();
        file
    }))
}

/// The line of `app.hip` that has this text.
fn line_of(text: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.contains(text)).unwrap()
}

/// `rocpmc emulate FLAGS -- PROGRAM WORDS`, with `rocpmc TOOL --` before the program if there is a tool.
fn emulate(flags: &str, tool: &str, program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = rocpmc(["emulate"]);
    command.args(flags.split_whitespace()).arg("--");
    if !tool.is_empty() {
        command.arg(ROCPMC).args(tool.split(' ')).arg("--");
    }
    command.arg(program).args(words.split_whitespace());
    command
}
