//! `--self-test`, on the simulated GPU and with a mock of hipcc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{assert_cell, cells, share, statuses};
use crate::suite::isa::llvm;
use crate::support::{ROCPMC, Runnable, rocpmc, scratch};

/// Its programs are scripts: the simulator for an example, and fixed figures for the ceilings.
const HIPCC: &str = r#"#!/bin/sh
echo "$*" >>"$ROCPMC_SYSROOT/calls"
for out; do case $out in *.hip) source=$out;; esac; done
grep -q __global__ "$source" && [ -f example.h ] || exit 1
if [ "$out" = ceilings ]; then
    body='printf "device,HBMBw\n0,1400\n" >"$1"'
else
    body='"$ROCPMC" sim --arch gfx90a --kernels '${source%.hip}' && echo PASSED'
fi
printf '#!/bin/sh\n%s\n' "$body" >"$out"
chmod +x "$out"
"#;

fn self_test(root: &Path, flags: &[&str]) -> Command {
    let mut command = rocpmc(["matrix", "--self-test", "--evidence", "evidence"]);
    command.args(flags).current_dir(root);
    command.env("ROCPMC_SYSROOT", root).env("ROCPMC", ROCPMC);
    command
}

fn with_gpu_and_hipcc(root: &Path, hipcc: &str) -> Command {
    let node = root.join("sys/class/kfd/kfd/topology/nodes/1");
    fs::create_dir_all(&node).unwrap();
    fs::write(node.join("properties"), "gfx_target_version 90010\n").unwrap();
    fs::write(root.join("hipcc"), hipcc).unwrap();
    fs::set_permissions(root.join("hipcc"), fs::Permissions::from_mode(0o755)).unwrap();
    let flags = "--workload strided_read --profile replay --format json";
    let mut command = self_test(root, &Vec::from_iter(flags.split(' ')));
    let path = format!("{}:{}", root.display(), std::env::var("PATH").unwrap());
    command.env("PATH", path);
    command
}

#[test]
fn every_applicable_cell_is_accepted_on_the_simulated_gpu() {
    let root = scratch();
    let has_llvm = llvm().is_some();
    let without_hipcc = |flags| {
        let mut command = self_test(root.path(), flags);
        command.env("PATH", "").env("ROCM_PATH", root.path()).run()
    };
    let run = without_hipcc(&[]);
    assert!(
        run.stdout
            .lines()
            .take(16)
            .all(|it| it.chars().count() <= 100)
    );
    let run = run
        .prints("SIMULATED")
        .prints("this machine has no AMD GPU");
    let show = without_hipcc(&["--show", "--format", "json"]);
    let cells = cells(show);
    assert_eq!(cells.len(), 10 * 4);
    for row in cells.chunks(4) {
        assert!(row.iter().all(|cell| cell["simulated"] == true));
        for cell in &row[..2] {
            assert_cell(cell, "accepted", "[]");
            assert_eq!(share(cell, "dispatches"), "40/40");
            assert!(cell["known"].as_array().unwrap().len() >= 2);
        }
    }
    if has_llvm {
        let summary = "34 of 34 applicable cells accepted; 6 not applicable.";
        run.succeeds().prints(summary);
        let detected = cells.iter().filter(|cell| cell["fault"] == "detected");
        assert_eq!(detected.count(), 4);
    }
}

#[test]
fn with_a_gpu_and_hipcc_the_real_programs_are_built_and_run() {
    let folder = scratch();
    let root = folder.path();
    let mut command = with_gpu_and_hipcc(root, HIPCC);
    let run = command.run().exits(3).prints("Measured ceilings");
    let cells = cells(run);
    let done = cells.iter().filter(|cell| cell["status"] != "not run");
    let done = Vec::from_iter(done.cloned());
    assert_eq!(statuses(&done), ["accepted"]);
    // This GPU fetches 64 bytes for each of 2^23 records.
    assert_eq!(done[0]["known"][1]["expected"], 536_870_912.0);
    assert_eq!(done[0]["hashes"]["machine"], "gfx90a");
    let roofline = fs::read_to_string(root.join("evidence/rocpmc-kit/roofline.csv"));
    assert_eq!(roofline.unwrap(), "device,HBMBw\n0,1400\n");
    command.arg("--resume").run().exits(3).says("kept 1 cell");
    let calls = fs::read_to_string(root.join("calls")).unwrap();
    assert_eq!(calls.lines().count(), 2, "the chosen one, and the ceilings");
    command
        .args(["--workload", "transpose_fixed"])
        .run()
        .says("compiling transpose_fixed");
    let calls = fs::read_to_string(root.join("calls")).unwrap();
    assert!(calls.contains("--offload-arch=gfx90a -DFIXED transpose.hip -o transpose_fixed\n"));
    fs::create_dir_all(root.join("rocm/.info")).unwrap();
    fs::write(root.join("rocm/.info/version"), "9.9.9\n").unwrap();
    let mut upgraded = self_test(root, &["--show"]);
    upgraded.env("ROCM_PATH", root.join("rocm"));
    upgraded.run().exits(3).prints("the GPUs or ROCm changed");
}

#[test]
fn a_compiler_that_fails_is_an_error() {
    let root = scratch();
    let broken = "#!/bin/sh\necho 'no device library' >&2\nexit 1\n";
    let run = with_gpu_and_hipcc(root.path(), broken).run().exits(2);
    run.says("hipcc cannot build strided_read")
        .says("no device library");
}

#[test]
fn a_gpu_that_could_not_be_tested_gives_no_verdict() {
    let root = scratch();
    let mut command = with_gpu_and_hipcc(root.path(), HIPCC);
    let elsewhere = root.path().join("nowhere");
    command.env("PATH", &elsewhere).env("ROCM_PATH", &elsewhere);
    command.run().exits(3).prints("hipcc is not on PATH");
}
