//! What was not checked never ends in `clean`.

use serde_json::Value;

use super::{each, hazards, report};

#[track_caller]
fn first_gap(kernel: &str, flags: &str) -> Option<Value> {
    Some(report(hazards()?, kernel, flags, "incomplete")["incomplete"][0].take())
}

#[test]
fn an_address_may_come_from_a_matrix_product() {
    let Some(file) = hazards() else { return };
    report(file, "by_product", "--args buf,1", "clean");
    report(file, "by_product", "--args buf,0", "race");
}

#[test]
fn only_the_read_that_starts_a_swap_loop_may_meet_atomics() {
    let Some(file) = hazards() else { return };
    let atomic = report(file, "swap_until_done", "--args buf,0", "clean");
    assert_eq!(each(&atomic["warnings"], "kind"), ["swap_loop"]);
    report(file, "swap_until_done", "--args buf,1", "race");
    report(file, "swap_once", "--args buf", "race");
    report(file, "swap_elsewhere", "--args buf", "race");
}

#[test]
fn a_guess_does_not_avoid_lds_to_stay_in_bounds() {
    let Some(file) = hazards() else { return };
    report(file, "maybe_in_lds", "--dynamic-lds 0", "incomplete");
}

#[test]
fn code_that_cannot_be_decoded_is_named() {
    let Some(gap) = first_gap("undecodable", "--args buf") else {
        return;
    };
    assert!(
        gap["message"]
            .as_str()
            .unwrap()
            .contains("cannot be decoded")
    );
}

#[test]
fn steps_and_memory_have_limits() {
    let Some(file) = hazards() else { return };
    let endless = report(file, "endless", "--args buf --max-steps 3000", "incomplete");
    assert_eq!(each(&endless["incomplete"], "kind"), ["step_limit"]);
    assert_eq!(endless["coverage"]["steps"], 3000);
    assert_eq!(
        first_gap("memory_hog", "--args buf --max-memory 16").unwrap()["kind"],
        "memory_limit"
    );
}

#[test]
fn a_run_without_lds_accesses_is_no_all_clear() {
    let Some(file) = hazards() else { return };
    assert_eq!(
        first_gap("behind_a_hash", "").unwrap()["kind"],
        "no_lds_access"
    );
    let given = report(file, "only_if", "--args buf,1", "clean");
    assert_eq!(each(&given["warnings"], "kind"), ["no_lds_access"]);
    assert_eq!(given["not_executed"].as_array().unwrap().len(), 2);
    super::check(file, "only_if", "--args buf,1").prints("clean, but no LDS access ran");
}

#[test]
fn a_search_finds_the_key_that_the_code_compares_with() {
    let Some(file) = hazards() else { return };
    let found = report(file, "only_if", "", "clean");
    assert_eq!(found["coverage"]["lds_sites"]["executed"], 2);
}
