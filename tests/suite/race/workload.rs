//! `check -p`, on workloads of the simulated application.

use std::path::Path;

use crate::support::{ROCPMC, Runnable, rocpmc, scratch};

fn profile(folder: &Path, flags: &[&str]) {
    let mut command = rocpmc(["profile", "-b", "0", "-p", "workload"]);
    command
        .args(flags)
        .args(["--", ROCPMC, "sim", "--dispatches", "6"]);
    command.args(["--kernels", "transpose,reduce_sum,stream_copy"]);
    command.current_dir(folder).run().succeeds();
}

#[test]
fn each_profiled_kernel_is_checked_once_in_its_shape() {
    let Some(()) = crate::suite::isa::llvm() else {
        return;
    };
    let folder = scratch();
    profile(folder.path(), &["--exec-dump-dir", "dumps"]);
    let check = |flags: &[&str]| {
        let mut command = rocpmc([
            "check",
            "--format",
            "csv",
            "--workgroup=0",
            "--max-steps=50000",
            "-p",
        ]);
        command
            .arg(folder.path().join("workload"))
            .args(flags)
            .run()
    };
    assert_eq!(check(&[]).succeeds().csv().len(), 3);
    let rows = check(&["-k", "transpose"]).succeeds().csv();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    let fields = ["workgroup_size", "workgroups", "dynamic_lds", "guessed"].map(|name| &row[name]);
    assert_eq!(fields, ["64,4,1", "256,256,1", "0", "args"]);
    // The simulator's own model gives 260,046,848 cycles for all 65,536 workgroups.
    assert_eq!(
        row["bank_conflict_cycles"],
        (260_046_848 / 65_536).to_string()
    );
    std::fs::remove_dir_all(folder.path().join("dumps")).unwrap();
    assert_ne!(check(&[]).status.code(), Some(0));
}

#[test]
fn a_workload_without_code_objects_names_the_flag_that_saves_them() {
    let folder = scratch();
    profile(folder.path(), &["--no-code"]);
    let run = rocpmc(["check", "-p", "workload"])
        .current_dir(folder.path())
        .run();
    run.exits(2).says("--no-code");
}
