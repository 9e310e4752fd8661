//! The scenarios of `rocpmc sim`, as a tool sees them.

use std::os::unix::process::ExitStatusExt;

use super::probe::{lines, probed, sums};
use crate::support::{Runnable, assert_close, csv_rows, recording, rocpmc};

fn totals(flags: &str, counter: &str) -> Vec<u64> {
    sums(&probed(flags, counter).run().succeeds(), counter)
}

#[test]
fn it_runs_without_a_tool() {
    let run = rocpmc(["sim", "--status", "7"]).run().exits(7);
    assert_eq!(
        run.stdout,
        "simulated 360 dispatches of 9 kernels on gfx942\n"
    );
    assert_eq!(run.stderr, "");
}

#[test]
fn bad_flags_name_the_choices() {
    let refused = |flags: &[&str]| rocpmc(["sim"]).args(flags).run().exits(2);
    refused(&["--arch", "gfx7"]).says("gfx90a");
    refused(&["--kernels", "copy"]).says("stream_copy");
    refused(&["--range", "step"]).says("NAME=A:B");
    refused(&["--noise", "nan"]).says("a number");
    refused(&["--replay", "x", "--arch", "gfx942"]).says("cannot be used with");
    refused(&["--replay", "/absent"]).says("/absent");
}

#[test]
fn only_a_normal_exit_finalizes_but_all_records_arrive() {
    std::thread::scope(|scope| {
        for (how, code, signal) in [
            ("return", Some(3), None),
            ("_exit", Some(3), None),
            ("abort", None, Some(libc::SIGABRT)),
            ("sigterm", None, Some(libc::SIGTERM)),
            ("sigkill", None, Some(libc::SIGKILL)),
        ] {
            scope.spawn(move || {
                let flags = format!("--dispatches 10 --status 3 --exit {how}");
                let run = probed(&flags, "SQ_WAVES").run();
                assert_eq!((run.status.code(), run.status.signal()), (code, signal));
                assert_eq!(lines(&run, "records").len(), 10);
                assert_eq!(run.stdout.contains("finalize"), how == "return");
            });
        }
    });
}

#[test]
fn orders_hold_the_same_launches() {
    let waves = |order| {
        let flags = format!("--kernels advance_step,fma_chain --dispatches 5 --order {order}");
        totals(&flags, "SQ_WAVES")
    };
    assert_eq!(waves("rounds"), [1, 16_384, 1, 16_384, 1]);
    assert_eq!(waves("reversed"), [16_384, 1, 16_384, 1, 1]);
    assert_eq!(waves("grouped"), [1, 1, 1, 16_384, 16_384]);
    assert_eq!(waves("shuffled").iter().sum::<u64>(), 3 + 2 * 16_384);
}

#[test]
fn launches_can_differ_in_work_or_in_shape() {
    let step = "--kernels advance_step --dispatches 4";
    assert_eq!(
        totals(&format!("{step} --period 2"), "SQ_INSTS_VMEM"),
        [2, 6, 2, 6]
    );
    assert_eq!(totals(&format!("{step} --period 2"), "SQ_WAVES"), [1; 4]);
    assert_eq!(
        totals(&format!("{step} --unique-shapes"), "SQ_WAVES"),
        [1, 2, 3, 4]
    );
}

#[test]
fn noise_is_seeded_and_leaves_counts_alone() {
    let flags = |more| format!("--kernels stream_copy --dispatches 100 {more}");
    let cycles = |more| totals(&flags(more), "GRBM_COUNT");
    let (calm, noisy) = (cycles("--noise 0")[0] as f64, cycles("--noise 5"));
    let squares = noisy.iter().map(|&n| (n as f64 / calm - 1.0).powi(2));
    assert_close((squares.sum::<f64>() / 100.0).sqrt(), 0.05, 0.25);
    assert_eq!(noisy, cycles("--noise 5"));
    assert_ne!(noisy, cycles("--noise 5 --seed 1"));
    assert_eq!(totals(&flags("--noise 5"), "SQ_INSTS_VMEM"), [1 << 20; 100]);
    assert_close(
        cycles("--noise 0 --slowdown 10")[0] as f64,
        1.1 * calm,
        1e-6,
    );
    let mut third_rank = probed(&flags("--noise 0 --imbalance 10"), "GRBM_COUNT");
    let slowed = sums(&third_rank.env("RANK", "2").run(), "GRBM_COUNT");
    assert_close(slowed[0] as f64, 1.2 * calm, 1e-6);
}

#[test]
fn the_heavy_kernel_outweighs_the_rest_and_the_stuck_one_has_no_record() {
    let flags = "--kernels stream_copy --dispatches 20 --extra heavy stuck --exit _exit";
    let run = probed(flags, "GRBM_COUNT").run().succeeds();
    let cycles = sums(&run, "GRBM_COUNT");
    assert_eq!((lines(&run, "dispatch").len(), cycles.len()), (22, 21));
    assert!(cycles[1] * 4 > cycles.iter().sum::<u64>() * 3);
}

#[test]
fn workers_and_threads_launch_everything() {
    let run = probed("--workers 2 --threads 3 --dispatches 45", "GRBM_COUNT").run();
    let run = run.succeeds();
    assert_eq!(lines(&run, "configure").len(), 2);
    assert_eq!(lines(&run, "records").len(), 90);
}

#[test]
fn a_file_uri_leads_to_the_code_object() {
    let run = probed("--code-objects file --dispatches 0", "").run();
    let uri = lines(&run, "load")[0].strip_prefix("file://").unwrap();
    let code = include_bytes!("../../../src/sim/code/model-gfx942.hsaco");
    let path = uri.strip_suffix(&format!("#offset=4096&size={}", code.len()));
    let file = std::fs::read(path.unwrap().replace("%20", " ")).unwrap();
    assert_eq!(&file[4096..], code);
}

#[test]
fn replay_serves_the_recorded_totals_and_offers_nothing_else() {
    let Some(folder) = recording("only_TCC_MI200") else {
        return;
    };
    let mut command = probed("--replay", "TCC_HIT TA_TA_BUSY");
    let run = command.arg(&folder).run().succeeds();
    let rows = csv_rows(&std::fs::read_to_string(folder.join("pmc_perf.csv")).unwrap());
    let recorded = rows
        .iter()
        .map(|row| row["TCC_HIT_sum"].parse::<f64>().unwrap() as u64);
    assert_eq!(sums(&run, "TCC_HIT"), recorded.collect::<Vec<_>>());
    run.prints("absent TA_TA_BUSY")
        .prints("gpu gfx90a/Simulated MI2");
}
