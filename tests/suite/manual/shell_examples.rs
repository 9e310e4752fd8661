//! Runs rocpmc's commands in `sh` blocks. They name the reader's own files, which get stand-ins.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{can_run_hip_programs, pages, readers_folder, rocpmc_words, run_as_written};
use crate::support::{ROCPMC, Runnable, in_repository, rocpmc, scratch, shared};

const WORKLOADS: &[&str] = &[
    "workloads/gemm",
    "workloads/before",
    "workloads/after",
    "workloads/solver",
    "workloads/train",
    "workloads/timed",
    "workloads/sampled",
    "workloads/app/MI300X_A1",
    "scratch/train",
    "scratch/train-compact",
];
const CODE_OBJECTS: &[(&str, &str)] = &[
    ("app", "gfx942"),
    ("libfoo.so", "gfx90a"),
    ("old-dumps/kernel.hsaco", "gfx942"),
    ("new-dumps/kernel.hsaco", "gfx942"),
];

/// A workload with the model's kernels, their code, and the names that the examples choose.
fn record(folder: &Path) {
    let script = r#"for name in naive tiled; do
        "$0" sim --kernels stream_copy --name $name; done; "$0" sim"#;
    rocpmc(["profile", "-p", "w", "--exec-dump-dir", "code"])
        .args(["--", "sh", "-c", script, ROCPMC])
        .current_dir(folder)
        .run()
        .succeeds();
    rocpmc(["profile", "-p", "w", "--append", "--sample"])
        .args(["--", "sh", "-c", script, ROCPMC])
        .current_dir(folder)
        .run()
        .succeeds();
}

fn link(original: &Path, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(original, path).unwrap();
}

/// Lays out what `words` read, and gives the words to run.
fn stage(words: &[String], folder: &Path, recorded: &Path) -> Vec<String> {
    let own = words.iter().skip(1).take_while(|word| *word != "--");
    let mut staged: Vec<String> = own.cloned().collect();
    if staged[0] == "profile" {
        staged.extend(["--", ROCPMC, "sim"].map(String::from));
        return staged;
    }
    if staged[0] == "check" {
        // A whole search takes minutes without optimization.
        staged.push("--max-steps=5000".into());
    }
    let is_output = |path: &str| staged.windows(2).any(|pair| pair == ["-o", path]);
    for path in WORKLOADS.iter().filter(|path| !is_output(path)) {
        link(recorded, &folder.join(path));
    }
    for (path, arch) in CODE_OBJECTS {
        let code = in_repository(&format!("src/sim/code/model-{arch}.hsaco"));
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::copy(code, folder.join(path)).unwrap();
    }
    staged
}

/// Each line of an `sh` block that runs rocpmc, with its words.
fn examples() -> Vec<(String, Vec<String>)> {
    let blocks = pages().into_iter();
    let text = String::from_iter(blocks.flat_map(|(_, text)| super::blocks(&text, "sh")));
    let with_words = |line: &str| Some((line.to_owned(), rocpmc_words(line)?));
    text.lines().filter_map(with_words).collect()
}

fn needs_hip_program(words: &[String]) -> bool {
    let takes_launches = |word: &String| word == "--" || word == "workloads/captured";
    ["check", "emulate"].contains(&&*words[1]) && words.iter().any(takes_launches)
}

#[test]
fn shell_examples_with_a_hip_program_run() {
    if !can_run_hip_programs() {
        return;
    }
    let folder = readers_folder();
    let run = |line: &str| run_as_written(line, folder.path());
    run("hipcc -O2 --offload-arch=gfx942 -DBARRIER examples/tile.hip -o app").succeeds();
    run("rocpmc emulate -- rocpmc profile -n captured --capture -- ./app").succeeds();
    let mut examples = examples();
    examples.retain(|(_, words)| needs_hip_program(words));
    assert!(examples.len() >= 3);
    for (line, words) in examples {
        match &*words[1] {
            "emulate" => run(&line).succeeds(),
            _ if line.contains(" -- ") => run(&format!("rocpmc emulate -- {line}")).succeeds(),
            _ => run(&line).succeeds(),
        };
    }
}

#[test]
fn shell_examples_run() {
    let tiles =
        crate::suite::isa::llvm().and_then(|_| shared("isa/corpus/opencl/tiles.gfx942.hsaco"));
    let Some(tiles) = tiles else { return };
    let recorded = scratch();
    record(recorded.path());
    let mut commands = Vec::from_iter(examples().into_iter().map(|(_, words)| words));
    // The self-test takes long, and has tests of its own.
    commands.retain(|words| !needs_hip_program(words) && words[1..] != ["matrix", "--self-test"]);
    assert!(commands.len() >= 25);
    let mut faults = Vec::new();
    for words in commands {
        let folder = scratch();
        let staged = stage(&words, folder.path(), &recorded.path().join("w"));
        link(&tiles, &folder.path().join("tiles.hsaco"));
        let run = rocpmc(&staged).current_dir(&folder).run();
        // These may find a race or no GPU, or lack a verdict, without a fault in the example.
        let judges = words[1] == "check" || words[1] == "doctor";
        match run.status.code() {
            Some(0) => {}
            Some(1 | 3) if judges => {}
            _ => faults.push(format!(
                "{}: {}\n{}",
                words.join(" "),
                run.status,
                run.stderr
            )),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
