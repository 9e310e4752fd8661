//! `rocpmc run`, and the emulator behind it.

mod compiled;
mod instructions;
mod launches;
mod witnesses;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Runnable, in_repository, installed, program, rocpmc, scratch};

fn source(name: &str) -> PathBuf {
    in_repository("tests/suite/emulator").join(name)
}

fn clang() -> Option<PathBuf> {
    crate::suite::isa::llvm()?;
    installed(&["ld.lld-22"])?;
    installed(&["clang-22"])
}

/// Builds a code object, with the flags that `flags` separates by spaces.
pub fn compile(file: &Path, arch: &str, flags: &str, output: &Path) -> Option<()> {
    program(clang()?)
        .args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-fvisibility=hidden",
            "-w",
            "-I",
        ])
        .arg(source("kernels"))
        .arg(format!("-mcpu={arch}"))
        .args(flags.split(' '))
        .arg(file)
        .arg("-o")
        .arg(output)
        .run()
        .succeeds();
    Some(())
}

fn run(file: &Path, flags: &str) -> Command {
    let mut command = rocpmc(["run"]);
    command.arg(file).args(flags.split_whitespace());
    command
}

/// What the launch leaves in its first argument.
#[track_caller]
fn results(command: &mut Command) -> Vec<u32> {
    let folder = scratch();
    let saved = folder.path().join("saved");
    command
        .arg(format!("--save=1={}", saved.display()))
        .run()
        .succeeds();
    let bytes = std::fs::read(saved).unwrap();
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}
