//! Runs `rocpmc sim` under `probe.c`, a tool that shares no code with ours.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Run, Runnable, in_repository, program, rocpmc};

pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libprobe.so");
    let draft = library.with_extension(std::process::id().to_string());
    let mut compile = program("cc");
    compile.args(["-shared", "-fPIC", "-o"]).arg(&draft);
    compile.arg(in_repository("tests/suite/sim/probe.c"));
    compile.arg("-ldl").run().succeeds();
    fs::rename(draft, &library).unwrap();
    library
});

/// `flags` and `counters` are separated by spaces.
pub fn probed(flags: &str, counters: &str) -> Command {
    let mut command = rocpmc(["sim"].into_iter().chain(flags.split_whitespace()));
    command.env("ROCP_TOOL_LIBRARIES", &*LIBRARY);
    command.env("PROBE_COUNTERS", counters);
    command
}

/// The rest of each line that starts with this word.
pub fn lines<'a>(run: &'a Run, word: &str) -> Vec<&'a str> {
    let rest = |line: &'a str| line.strip_prefix(word)?.strip_prefix(' ');
    run.stdout.lines().filter_map(rest).collect()
}

/// A counter's total in each dispatch, in order of dispatch.
pub fn sums(run: &Run, counter: &str) -> Vec<u64> {
    let number = |rest: &str| rest.split(' ').next().unwrap().parse::<u64>().unwrap();
    let ids = lines(run, "records").into_iter().map(number);
    let totals = lines(run, &format!("sum {counter}")).into_iter();
    let mut pairs: Vec<_> = ids.zip(totals.map(number)).collect();
    pairs.sort();
    pairs.into_iter().map(|(_, total)| total).collect()
}
