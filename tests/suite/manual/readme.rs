//! What the README and the tutorial show outside their `console` blocks.

use std::fs;

use super::{blocks, readers_folder, run_as_written, squeezed};
use crate::support::{Runnable, in_repository, recording, rocpmc, shared};

/// `scripts/check-install.sh` runs the first on the packaged crate, and the second is running.
const RUN_ELSEWHERE: [&str; 2] = ["cargo install --locked --path .", "cargo test"];

fn page(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

#[test]
fn each_command_runs_as_written_or_says_that_it_needs_a_gpu() {
    for text in ["README.md", "docs/tutorial.md"].map(page) {
        let (folder, mut blocks) = (readers_folder(), blocks(&text, "sh"));
        blocks.retain(|block| !block.starts_with("# Needs a GPU"));
        let lines = blocks.iter().flat_map(|block| block.lines());
        for line in lines.filter(|line| !RUN_ELSEWHERE.contains(line)) {
            run_as_written(line, folder.path()).succeeds();
        }
    }
}

#[test]
fn the_excerpts_are_those_of_real_recordings() {
    let (Some(model), Some(gemms), Some(samples)) = (
        shared("recordings/torch_operators_MI300X"),
        recording("torch_gemm_MI325X"),
        shared("recordings/pc_stochastic_lines"),
    ) else {
        return;
    };
    let runs = [
        rocpmc(["operators"]).arg(model).run(),
        rocpmc(["analyze", "--summary"]).arg(gemms).run(),
        rocpmc(["source"]).arg(samples).run(),
    ];
    let excerpts = blocks(&page("README.md"), "text");
    assert_eq!(excerpts.len(), runs.len());
    for (excerpt, run) in excerpts.iter().zip(runs) {
        let printed = squeezed(&run.stdout);
        for line in squeezed(excerpt) {
            assert!(printed.contains(&line), "{line}\n{}", run.stdout);
        }
    }
}
