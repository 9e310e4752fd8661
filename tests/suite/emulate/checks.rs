//! `check -- APP`, and captures.

use std::fs;

use super::{app, emulate, line_of};
use crate::support::{Runnable, rocpmc, scratch};

#[test]
fn a_race_that_only_the_real_data_lead_to_is_named_once_with_its_lines() {
    let Some(app) = app() else { return };
    emulate("", "check", app, "reverse")
        .run()
        .succeeds()
        .prints("PASSED");
    let run = emulate("", "check --capture 3 --format json", app, "reverse 12345").run();
    let report = run.exits(1).says("PASSED").json();
    let [race] = &report["races"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(race["first"]["line"], line_of("the racing write"));
    assert_eq!(race["second"]["line"], line_of("the racing read"));
    assert_eq!(
        (&report["kernels"][2]["repeats"], &report["program_status"]),
        (&1.into(), &0.into())
    );
}

#[test]
fn a_check_leaves_the_results_alone_and_raises_no_alarm() {
    let Some(app) = app() else { return };
    for scenario in ["streams", "memories", "graph", "scratch", "compiled"] {
        emulate("", "check", app, scenario)
            .run()
            .succeeds()
            .prints("PASSED");
    }
}

#[test]
fn a_race_can_be_suppressed_or_sent_to_code_scanning() {
    let (Some(app), folder) = (app(), scratch()) else {
        return;
    };
    let rule = format!(
        "# known\r\nRace: app.hip:{}\r\n",
        line_of("the racing read")
    );
    fs::write(folder.path().join("known"), rule).unwrap();
    let check = |flags| {
        emulate("", flags, app, "reverse 12345")
            .current_dir(&folder)
            .run()
    };
    check("check --suppressions known")
        .succeeds()
        .prints("suppressed: 1");
    fs::write(folder.path().join("bare"), "race:app\n").unwrap();
    check("check --suppressions bare")
        .exits(1)
        .says("matched nothing");
    let sarif = check("check --format sarif").exits(1).json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["region"]["startLine"], line_of("the racing read"));
    check("check --exclude-kernel reverse")
        .exits(3)
        .says("no launch was checked");
}

#[test]
fn a_capture_is_made_only_on_request_and_replays_with_no_runtime() {
    let (Some(app), folder) = (app(), scratch()) else {
        return;
    };
    let profile = |flags| {
        emulate("", flags, app, "reverse 12345")
            .current_dir(&folder)
            .run()
            .succeeds()
    };
    profile("profile -p plain");
    assert!(!folder.path().join("plain/captures").exists());
    profile("profile -p captured --capture");
    let run = rocpmc(["check", "captured"]).current_dir(&folder).run();
    run.exits(1)
        .prints(&format!("app.hip:{}", line_of("the racing write")));
}
