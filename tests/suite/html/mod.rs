//! The HTML page, in a real browser.
//!
//! Each test makes a page, and names the scenarios to run on it from the scripts beside this file.
//! A scenario also fails on any message in the console, and on any request.

mod inputs;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use self::inputs::{HOSTILE, model_trace, sampled_kernel};
use crate::suite::analyze::{analyze, simulate};
use crate::suite::import::fixture::traced;
use crate::support::{
    Runnable, in_repository, installed, program, recording, rocpmc, scratch, shared,
};

/// Runs `rocpmc COMMAND PATHS -o PAGE`, and then the scenarios on that page. Gives its size.
#[track_caller]
fn browse(command: &[&str], paths: &[&Path], scenarios: &[&str], expected: Value) -> u64 {
    let folder = scratch();
    let page = folder.path().join("page.html");
    rocpmc(command)
        .args(paths)
        .arg("-o")
        .arg(&page)
        .run()
        .succeeds();
    let tools = [
        &["node"][..],
        &["playwright-core"],
        &["chromium", "chromium-browser", "google-chrome"],
    ];
    if let [Some(node), Some(playwright), Some(chromium)] = tools.map(installed) {
        let package = playwright
            .canonicalize()
            .unwrap()
            .with_file_name("index.js");
        program(node)
            .arg(in_repository("tests/suite/html/browser.cjs"))
            .args([&package, &chromium, &page])
            .arg(expected.to_string())
            .args(scenarios)
            .run()
            .succeeds()
            .prints(&format!("{} passed", scenarios.len()));
    }
    fs::metadata(page).unwrap().len()
}

#[test]
fn a_real_report_can_be_explored() {
    let Some(torch) = recording("torch_gemm_MI325X") else {
        return;
    };
    let scenarios = [
        "addressFollowsTheKernel",
        "backRestoresTheKernel",
        "backLeadsToTheSummary",
        "searchFindsNamesIdsAndWords",
        "kernelsSortAndFilter",
        "rooflineNamesItsPoints",
        "systemHasUnits",
        "wordsHaveTooltips",
        "keyboardReachesAFindingsMetric",
        "everyViewFitsAPhone",
        "darkModeStays",
        "strangeAddressesDoNoHarm",
        "worksInANotebook",
        "summaryNeedsNoScript",
    ];
    browse(&["analyze"], &[&torch], &scenarios, Value::Null);
}

#[test]
fn all_kernels_of_mixbench_have_their_details_in_three_megabytes() {
    let Some(mixbench) = recording("mixbench_MI200") else {
        return;
    };
    // Each kernel's waves, from the recording's own file.
    let rows =
        crate::support::csv_rows(&fs::read_to_string(mixbench.join("pmc_perf.csv")).unwrap());
    let waves = Vec::from_iter(
        rows.iter()
            .map(|row| row["SQ_WAVES"].parse::<f64>().unwrap()),
    );
    assert_eq!(waves.len(), 167);
    let scenarios = [
        "everyKernelHasItsDetails",
        "rooflineHidesNothing",
        "everyViewFitsAPhone",
    ];
    let size = browse(&["analyze"], &[&mixbench], &scenarios, json!(waves));
    assert!(size < 3_000_000, "{size}");
}

#[test]
fn findings_lead_to_their_own_kernels_metrics_and_names_stay_text() {
    let folder = scratch();
    let kernels = [
        "--kernels",
        "stream_copy,histogram,strided_read,transpose",
        "--name",
        HOSTILE,
    ];
    let workload = simulate(folder.path(), "w", &[], &kernels);
    let scenarios = [
        "thirdCardLeadsToItsMetric",
        "kernelHasItsPictures",
        "namesStayText",
        "everyViewSaysSimulated",
    ];
    browse(&["analyze"], &[&workload], &scenarios, json!(HOSTILE));
}

#[test]
fn the_timeline_shows_a_gap_and_zooms_to_it() {
    let folder = traced([
        ("first", 1, 1000, 2000),
        (HOSTILE, 1, 8000, 11000),
        ("beside", 2, 9000, 10000),
    ]);
    browse(
        &["analyze"],
        &[folder.path()],
        &["timelineShowsAndZooms", "namesStayText"],
        json!(HOSTILE),
    );
}

#[test]
fn a_long_timeline_is_joined_and_loses_no_time() {
    // 60,000 launches of 3 us, one every 10 us, with a pause of 400 ms halfway.
    let start = |n: u64| 1000 + 10 * n + if n >= 30_000 { 400_000 } else { 0 };
    let folder = traced((0..60_000).map(|n| ("k", 1, start(n), start(n) + 3)));
    let size = browse(
        &["analyze"],
        &[folder.path()],
        &["longTimelineIsExact"],
        Value::Null,
    );
    assert!(size < 500_000, "{size}");
}

#[test]
fn the_operator_tree_folds_and_leads_to_kernels() {
    let scenarios = ["treeFoldsAndFilters", "everyViewFitsAPhone"];
    browse(
        &["analyze"],
        &[model_trace().path()],
        &scenarios,
        Value::Null,
    );
}

#[test]
fn the_source_stands_beside_its_samples() {
    let scenarios = ["sourceBesideSamples", "everyViewFitsAPhone"];
    browse(
        &["analyze", "--specs-correction=gpu_arch:gfx942"],
        &[sampled_kernel().path()],
        &scenarios,
        json!(HOSTILE),
    );
}

#[test]
fn samples_without_launches_make_a_page_too() {
    let Some(samples) = shared("recordings/pc_stochastic_lines") else {
        return;
    };
    browse(&["analyze"], &[&samples], &["samplesAlone"], Value::Null);
}

#[test]
fn a_diff_gives_the_overall_change_first() {
    let folder = scratch();
    let sim = [
        "--kernels",
        "stream_copy,triad_f64,transpose",
        "--name",
        HOSTILE,
    ];
    let before = simulate(folder.path(), "before", &[], &sim);
    let after = simulate(
        folder.path(),
        "after",
        &[],
        &[&sim[..], &["--slowdown", "30"]].concat(),
    );
    let scenarios = [
        "diffAnswersFirst",
        "namesStayText",
        "everyViewFitsAPhone",
        "everyViewSaysSimulated",
    ];
    browse(&["diff"], &[&before, &after], &scenarios, json!(HOSTILE));
}

#[test]
fn a_page_of_very_many_kernels_says_which_have_details() {
    let names = Vec::from_iter((0..1200).map(|n| format!("kernel_{n}")));
    let folder = traced(
        (1..)
            .zip(&names)
            .map(|(n, name)| (&**name, 1, 10 * n, 10 * n + 5)),
    );
    analyze(folder.path(), &["--format", "html"])
        .succeeds()
        .prints("The first 1000 of 1200 are listed.")
        .prints("The first 1000 have details; -k chooses others.");
}
