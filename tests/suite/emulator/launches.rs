//! Whole grids, and the flags of `run`.

use super::{compile, results, run, source};
use crate::support::{Runnable, scratch};

fn with_grid(arch: &str, test: impl Fn(&std::path::Path)) {
    let folder = scratch();
    let file = folder.path().join("grid.hsaco");
    if compile(&source("kernels/grid.c"), arch, "-O2", &file).is_some() {
        test(&file);
    }
}

#[test]
fn workgroups_that_wait_for_each_other_make_progress() {
    for (arch, threads) in [("gfx942", "1"), ("gfx1201", "3")] {
        with_grid(arch, |file| {
            let flags = "-k meet --workgroup-size 64 --workgroups 300 --args buf/1200,buf,buf,300";
            let got = results(run(file, flags).env("RAYON_NUM_THREADS", threads));
            assert_eq!(got, Vec::from_iter((0..300).rev().map(|group| 3 * group)));
        });
    }
}

#[test]
fn threads_lose_no_atomic() {
    with_grid("gfx942", |file| {
        let flags = "-k count --workgroup-size 64 --workgroups 2000 --args buf/16";
        let got = results(run(file, flags).env("RAYON_NUM_THREADS", "4"));
        assert_eq!(got, [16 * 1999 * 2000 / 2; 4]);
    });
}

#[test]
fn a_launch_that_cannot_run_says_why() {
    with_grid("gfx942", |file| {
        let onto_code = format!("-k count --args buf/16 --save 1={}", file.display());
        let cases = [
            ("--args buf", 2, "choose one with --kernel"),
            ("-k absent", 2, "the file has count, meet"),
            (
                "-k count --args buf --save 1=saved",
                2,
                "no buffer with an end",
            ),
            (&onto_code, 2, "grid.hsaco"),
            ("-k count --args buf/8", 3, "lane 2"),
            ("-k meet --args buf,buf,buf,2 --max-steps 500", 3, "500"),
        ];
        for (flags, status, message) in cases {
            let flags = format!("--workgroup-size 64 {flags}");
            run(file, &flags).run().exits(status).says(message);
        }
    });
}
