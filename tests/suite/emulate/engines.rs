//! The engines in a running program, and as columns of a matrix.

use std::fs;

use super::{app, emulate, line_of};
use crate::support::{Runnable, rocpmc, scratch};

const ENGINES: [&str; 4] = ["record-replay", "sampled", "inline-shadow", "supercollider"];

#[test]
fn the_runtime_loads_each_engines_code_and_that_names_the_race() {
    let Some(app) = app() else { return };
    for (arch, (engine, silence)) in
        ["--arch gfx942", "--arch gfx1201"]
            .into_iter()
            .flat_map(|arch| {
                ENGINES
                    .into_iter()
                    .zip([0, 3, 0, 3])
                    .map(move |it| (arch, it))
            })
    {
        let check = |words| {
            emulate(
                arch,
                &format!("check --engine {engine} --capture 3"),
                app,
                words,
            )
            .run()
        };
        // The corpus has the clean launches of every processor.
        if (arch == "--arch gfx942") == (silence == 0) {
            check("reverse").exits(silence).prints("PASSED");
        }
        let run = check("reverse 12345")
            .exits(1)
            .prints("has never run on hardware")
            .prints(&format!("Engine:   {engine}, in 1 of 1"));
        run.prints(&format!("app.hip:{}", line_of("the racing read")));
    }
}

#[test]
fn probes_leave_the_results_of_other_scenarios_alone() {
    let Some(app) = app() else { return };
    for scenario in ["streams", "graph", "scratch", "compiled", "counted"] {
        let run = emulate(
            "",
            "check --engine inline-shadow --capture 99",
            app,
            scenario,
        )
        .run();
        let printed = run.succeeds().prints("PASSED").stdout;
        // Two queues may run one kernel at once there, and then a launch is captured.
        assert!(scenario == "streams" || !printed.contains("CPU engine"));
    }
}

#[test]
fn a_buffer_that_is_too_small_makes_the_check_incomplete() {
    let Some(app) = app() else { return };
    // Sixteen logs of 32 KiB go into 1 MiB once.
    let run = emulate(
        "",
        "check --engine record-replay --capture-limit 1",
        app,
        "counted",
    )
    .run();
    run.exits(3)
        .prints("PASSED")
        .prints("room for 1 of 4 workgroups");
}

#[test]
fn a_cell_has_its_oracle_fractions_fault_and_cost() {
    let (Some(app), folder) = (app(), scratch()) else {
        return;
    };
    let profiles = String::from_iter(
        ["record-replay", "supercollider"]
            .map(|it| format!("[[profile]]\nname = '{it}'\nengine = '{it}'\n")),
    );
    let row = |name: &str, rest: &str| {
        format!(
            "[[workload]]\nname = '{name}'\ncommand = [{app:?}, 'reverse']\nemulate = 'gfx942'\n{rest}\n"
        )
    };
    let rows = [
        row("whole", "output = 'PASSED'\nfault = { drop_barrier = 1 }"),
        row("wrong", "output = 'nothing'"),
    ];
    fs::write(folder.path().join("m.toml"), profiles + &rows.concat()).unwrap();
    let matrix = |flags: &str| {
        rocpmc(["matrix", "m.toml"])
            .args(flags.split(' '))
            .current_dir(&folder)
            .run()
    };
    let cells = matrix("--format csv").exits(1).csv();
    let column = |name: &str| Vec::from_iter(cells.iter().map(|cell| cell[name].as_str()));
    assert_eq!(
        column("status"),
        ["accepted", "accepted", "failed", "failed"]
    );
    assert_eq!(column("oracle_instrumented"), ["passed", "passed", "", ""]);
    assert_eq!(column("fault")[0], "detected");
    assert_eq!(
        (&column("barriers")[..2], &column("barriers_total")[..2]),
        (&["1", "0"][..], &["1", "1"][..])
    );
    assert!(cells[0]["slowdown"].parse::<f64>().unwrap() > 1.0);
    matrix("--show --detail")
        .prints("in executed instructions")
        .prints("peak report")
        .prints("(emu)");
}

#[test]
fn a_cell_in_which_the_engine_watches_nothing_is_not_accepted() {
    let (Some(app), folder) = (app(), scratch()) else {
        return;
    };
    let plan = format!(
        "profile = [{{ name = 'e', engine = 'sampled' }}]\n[[workload]]\nname = 'w'\ncommand = [{app:?}, 'plain']\n\
         emulate = 'gfx942'\noutput = 'PASSED'\n"
    );
    fs::write(folder.path().join("m.toml"), plan).unwrap();
    let run = rocpmc(["matrix", "m.toml"]).current_dir(&folder).run();
    run.prints("partial (emu)")
        .prints("no LDS access that the engine watches");
}
