//! `profile` on the emulated GPU.

use super::{app, emulate, line_of};
use crate::support::{Runnable, rocpmc, scratch};

const COUNTERS: [&str; 9] = [
    "SQ_INSTS",
    "SQ_INSTS_VALU",
    "SQ_INSTS_SALU",
    "SQ_INSTS_SMEM",
    "SQ_INSTS_VMEM",
    "SQ_INSTS_BRANCH",
    "SQ_INSTS_LDS",
    "SQ_LDS_BANK_CONFLICT",
    "SQ_LDS_IDX_ACTIVE",
];

#[test]
fn counts_equal_those_that_an_mi300x_has_recorded() {
    let (Some(app), folder) = (app(), scratch()) else {
        return;
    };
    let mut profile = emulate("", "profile -p conflicts", app, "counted");
    profile
        .current_dir(&folder)
        .run()
        .succeeds()
        .prints("PASSED");
    let ask = |words: &str| rocpmc(words.split(' ')).current_dir(&folder).run();
    let rows = ask(&format!(
        "analyze conflicts --format csv --counters SQ_WAVES {}",
        COUNTERS.join(" ")
    ))
    .succeeds()
    .csv();
    let per_wave = |kernel: &str| {
        let count = |name: &str| {
            let row = rows
                .iter()
                .find(|it| it["group"].contains(kernel) && it["metric"] == name);
            row.unwrap()["value"].parse::<f64>().unwrap() as u64
        };
        COUNTERS.map(|name| count(name) / count("SQ_WAVES"))
    };
    // As in the recordings vcopy_MI300X and pairs_MI300X/conflicts.
    assert_eq!(per_wave("vcopy"), [20, 6, 3, 4, 2, 1, 0, 0, 0]);
    assert_eq!(per_wave("transpose"), [45, 24, 7, 2, 2, 2, 2, 62, 66]);
    ask("source conflicts")
        .succeeds()
        .prints(&format!("app.hip:{}", line_of("the conflict")));
    ask("analyze conflicts --summary")
        .succeeds()
        .prints("EMULATED")
        .prints("lds_bank_conflicts");
}

#[test]
fn the_self_test_runs_a_real_program_and_checks_all_its_counts() {
    let (Some(_), folder) = (app(), scratch()) else {
        return;
    };
    let flags = "--self-test --evidence evidence --workload advance_step --format csv";
    // The other cells are not run.
    let cells = rocpmc(["matrix", "--profile", "executed work"])
        .args(flags.split(' '))
        .current_dir(&folder)
        .run()
        .exits(3)
        .csv();
    let run = cells.iter().filter(|it| !it["status"].starts_with("not "));
    let run = Vec::from_iter(run.map(|it| [&it["status"], &it["emulated"]]));
    assert_eq!(run, [["accepted", "true"]]);
}
