//! Runs rocpmc's commands in `sh` blocks. They name the reader's own files, which get stand-ins.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{blocks, pages, rocpmc_words};
use crate::support::{ROCPMC, Runnable, in_repository, rocpmc, scratch, shared};

const WORKLOADS: &[&str] = &[
    "workloads/gemm",
    "workloads/gemm_tuned",
    "workloads/before",
    "workloads/after",
    "workloads/solver",
    "workloads/train",
    "workloads/timed",
    "workloads/sampled",
    "workloads/vcopy/MI200",
    "workloads/app/MI300X_A1",
    "out/node7/4242_counter_collection.csv",
    "scratch/train",
    "scratch/train-compact",
];
const CODE_OBJECTS: &[(&str, &str)] = &[
    ("app", "gfx942"),
    ("libfoo.so", "gfx90a"),
    ("kernel.hsaco", "gfx942"),
    ("build/kernel.hsaco", "gfx942"),
    ("dumps/kernel.hsaco", "gfx942"),
    ("old-dumps/kernel.hsaco", "gfx942"),
    ("new-dumps/kernel.hsaco", "gfx942"),
];
const MATRIX: &str = r#"
profile = [{ name = "mix", blocks = ["10.1"] }]
workload = [{ name = "sim", command = ["rocpmc", "sim"], output = "simulated" }]
"#;

/// A workload with the model's kernels, their code, and the names that the examples choose.
fn record(folder: &Path) {
    let script = r#"for name in naive tiled gemm_v1 gemm_v2; do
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

/// Lays out what `words` read, and gives the words with paths that stay inside `folder`.
fn stage(words: &[String], folder: &Path, recorded: &Path) -> Vec<String> {
    let own = words.iter().skip(1).take_while(|word| *word != "--");
    let relative = |word: &String| word.trim_start_matches(['~', '/']).to_owned();
    let mut staged: Vec<String> = own.map(relative).collect();
    let blocks_page = fs::read_to_string(in_repository("docs/custom-blocks.md")).unwrap();
    fs::create_dir(folder.join("my-blocks")).unwrap();
    fs::write(
        folder.join("my-blocks/mine.toml"),
        &blocks(&blocks_page, "toml")[0],
    )
    .unwrap();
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
    fs::write(folder.join("team.toml"), MATRIX).unwrap();
    staged
}

#[test]
fn shell_examples_run() {
    let tiles =
        crate::suite::isa::llvm().and_then(|_| shared("isa/corpus/opencl/tiles.gfx942.hsaco"));
    let Some(tiles) = tiles else { return };
    let recorded = scratch();
    record(recorded.path());
    let texts = pages().into_iter().map(|(_, text)| text);
    let examples: Vec<String> = texts.flat_map(|text| blocks(&text, "sh")).collect();
    let commands = examples.iter().flat_map(|block| block.lines());
    let commands: Vec<Vec<String>> = commands.filter_map(rocpmc_words).collect();
    assert!(commands.len() >= 40);
    let mut faults = Vec::new();
    for words in commands {
        let folder = scratch();
        let staged = stage(&words, folder.path(), &recorded.path().join("w"));
        link(&tiles, &folder.path().join("tiles.hsaco"));
        let run = rocpmc(&staged).current_dir(&folder).run();
        // These may find a race or no GPU, or lack a verdict, without a fault in the example.
        let judges =
            words[1] == "check" || words[1] == "doctor" || words.contains(&"--show".into());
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
