//! Plans: within the hardware's slots, complete, and short.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::{ARCHITECTURES, Counters, Metric};
use crate::profile::plan::{Pass, Plan, PlanError, Request, plan};
use crate::recording::dispatch::canonical_counter;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{INSTINCT, catalog, seeded, selection, shared_rows};

fn request(words: &str, counters: &str) -> Request {
    Request {
        selection: selection(words),
        counters: counters.split_whitespace().map(String::from).collect(),
        ..Request::default()
    }
}

fn planned(arch: &str, request: &Request) -> Plan {
    let plan = plan(catalog(arch), request, &|_| true).unwrap();
    plan.passes.iter().for_each(|pass| assert_safe(arch, pass));
    plan
}

fn columns(pass: &Pass) -> BTreeSet<String> {
    let names = pass
        .counters
        .iter()
        .flat_map(|c| [&c.name].into_iter().chain(&c.copies));
    names
        .map(|name| canonical_counter(name).into_owned())
        .collect()
}

fn all_columns(plan: &Plan) -> BTreeSet<String> {
    plan.passes.iter().flat_map(columns).collect()
}

fn listed(plan: &Plan) -> String {
    Vec::from_iter(all_columns(plan)).join(" ")
}

fn slots_of(block: &str) -> usize {
    match block {
        "SQ" => 8,
        "SPI" => 6,
        "TCC" | "TCP" | "TCA" | "GL2C" => 4,
        _ => 2,
    }
}

/// The passes that these counters need at least.
fn lower_bound(arch: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    let mut used: BTreeMap<&str, usize> = BTreeMap::new();
    for name in names {
        let counter = Counters::of(arch).unwrap().get(name.as_ref()).unwrap();
        *used.entry(&counter.block).or_default() += if counter.name.ends_with("_ACCUM") {
            2
        } else {
            1
        };
    }
    used.iter()
        .map(|(block, used)| used.div_ceil(slots_of(block)))
        .max()
        .unwrap_or(0)
}

/// Too many counters, or two names for one event, would abort the application.
fn assert_safe(arch: &str, pass: &Pass) {
    assert_eq!(
        lower_bound(arch, pass.counters.iter().map(|c| &c.name)),
        1,
        "{pass:?}"
    );
    let counters = pass
        .counters
        .iter()
        .map(|c| Counters::of(arch).unwrap().get(&c.name).unwrap());
    let events: BTreeSet<_> = counters
        .map(|c| (&c.block, c.event, c.name.ends_with("_ACCUM")))
        .collect();
    assert_eq!(events.len(), pass.counters.len(), "{pass:?}");
}

fn has_one_pass(plan: &Plan, metric: &Metric) -> bool {
    let exists = |name: &str| Counters::of(&plan.arch).unwrap().get(name).is_some();
    let inputs = Vec::from_iter(metric.formula.inputs(&exists).into_keys());
    let mut passes = plan.passes.iter().map(columns);
    inputs.is_empty() || passes.any(|held| inputs.iter().all(|name| held.contains(&**name)))
}

#[test]
fn no_plan_is_longer_than_rocprof_computes() {
    for row in shared_rows("rocprof-compute/passes.csv").unwrap_or_default() {
        let words = row["selection"].replace("all", "").replace('+', " ");
        let passes = planned(&row["arch"], &request(&words, "")).passes.len();
        assert!(
            passes <= row["runs_rocprofv3"].parse().unwrap(),
            "{passes} for {row:?}"
        );
    }
}

#[test]
fn the_whole_report_takes_the_fewest_passes() {
    for (arch, passes) in INSTINCT.into_iter().zip([10, 12, 12, 12, 12, 15]) {
        let plan = planned(arch, &Request::default());
        assert_eq!(plan.passes.len(), passes, "{arch}");
        assert_eq!(plan, planned(arch, &Request::default()));
        assert_eq!(plan.left_out, [""; 0]);
        for held in plan.passes.iter().map(columns) {
            assert!(held.contains("GRBM_GUI_ACTIVE"));
            assert_eq!(held.contains("TCC_HIT"), held.contains("TCC_MISS"));
        }
    }
}

#[test]
fn on_gfx942_only_formulas_too_large_for_any_pass_are_stitched() {
    let plan = planned("gfx942", &Request::default());
    for metric in catalog("gfx942")
        .metrics()
        .filter(|metric| metric.collectable)
    {
        let fits = lower_bound("gfx942", metric.counters()) <= 1;
        assert_eq!(has_one_pass(&plan, metric), fits, "{}", metric.key);
        assert_eq!(plan.stitched.contains(&metric.id), !fits, "{}", metric.key);
    }
    assert_eq!(
        plan.passes
            .iter()
            .filter(|pass| columns(pass).contains("SQ_WAVES"))
            .count(),
        1
    );
}

#[test]
fn a_table_takes_only_its_own_counters_and_the_two_divisors() {
    let plan = planned("gfx942", &request("10.1", ""));
    let expected = "GRBM_GUI_ACTIVE SQ_INSTS_BRANCH SQ_INSTS_LDS SQ_INSTS_MFMA SQ_INSTS_SALU \
                    SQ_INSTS_SMEM SQ_INSTS_VALU SQ_INSTS_VMEM SQ_WAVES";
    assert_eq!((plan.passes.len(), listed(&plan).as_str()), (1, expected));
    let whole = all_columns(&planned("gfx942", &Request::default()));
    assert_eq!(plan.left_out.len(), whole.len() - 9);
}

#[test]
fn timing_needs_no_pass() {
    for words in ["0", "1", "4", "21", "7.1.0 kernel.time"] {
        assert_eq!(planned("gfx942", &request(words, "")).passes, [], "{words}");
    }
}

#[test]
fn triage_takes_at_most_four_passes_on_gfx942() {
    assert!((1..=4).contains(&planned("gfx942", &request("triage", "")).passes.len()));
}

#[test]
fn triage_can_tell_whether_an_mi100_used_its_matrix_cores() {
    assert!(all_columns(&planned("gfx908", &request("triage", ""))).contains("SQ_INSTS_MFMA"));
}

#[test]
fn a_metric_without_counters_on_this_gpu_is_no_reason_to_run() {
    let plan = planned("gfx942", &request("3.1.25", ""));
    assert_eq!(
        (plan.passes, plan.unavailable),
        (vec![], vec!["TCP_TCP_LATENCY".to_owned()])
    );
}

#[test]
fn counters_that_this_sdk_lacks_are_avoided() {
    let offered = |name: &str| !name.ends_with("_128B") && !name.starts_with("ROCPMC_");
    let plan = plan(
        catalog("gfx950"),
        &request("fabric.read_bandwidth wave.occupancy", ""),
        &offered,
    )
    .unwrap();
    assert_eq!(
        listed(&plan),
        "GRBM_GUI_ACTIVE SQ_WAVES TCC_EA0_RDREQ TCC_EA0_RDREQ_32B"
    );
    assert_eq!(plan.unavailable, ["SQ_LEVEL_WAVES_ACCUM"]);
}

#[test]
fn too_many_raw_counters_are_split() {
    let accumulators = "SQ_LEVEL_WAVES_ACCUM SQ_IFETCH_LEVEL_ACCUM SQ_INST_LEVEL_LDS_ACCUM SQ_INST_LEVEL_SMEM_ACCUM";
    for (counters, passes) in [
        (accumulators.to_owned(), 1),
        (format!("{accumulators} SQ_INSTS"), 2),
        (
            "TCC_HIT TCC_REQ TCC_READ TCC_WRITE TCC_MISS_sum".to_owned(),
            2,
        ),
    ] {
        let plan = planned("gfx942", &request("", &counters));
        assert_eq!(plan.passes.len(), passes, "{counters}");
        assert!(
            plan.passes
                .iter()
                .map(columns)
                .all(|held| held.contains("TCC_HIT") == held.contains("TCC_MISS"))
        );
    }
}

#[test]
fn two_names_of_one_event_are_requested_once() {
    let twins = "TCP_UTCL1_STALL_LFIFO_NOT_RES TCP_UTCL1_STALL_LFIFO_NO_RES";
    let plan = planned("gfx950", &request("", twins));
    assert_eq!(listed(&plan), format!("GRBM_GUI_ACTIVE SQ_WAVES {twins}"));
    assert_eq!(plan.passes[0].counters.len(), 3);
}

#[test]
fn counters_go_by_the_name_that_the_sdk_knows() {
    let plan = planned(
        "gfx90a",
        &request("fabric.reads_32b wave.occupancy", "TCC_HIT[3]"),
    );
    let names: Vec<_> = plan.passes[0]
        .counters
        .iter()
        .map(|c| (c.sdk_name.as_str(), c.keep_instances))
        .collect();
    let expected = [
        ("GRBM_GUI_ACTIVE", false),
        ("ROCPMC_SQ_LEVEL_WAVES_ACCUM", false),
        ("SQ_WAVES", false),
        ("TCC_EA_RDREQ_32B", false),
        ("TCC_HIT", true),
    ];
    assert_eq!(names, expected);
}

#[test]
fn raw_counters_are_checked() {
    let error = request("", "TCC_HITS").validate().unwrap_err().to_string();
    assert!(error.contains("nearest: TCC_HIT"), "{error}");
    let bare = request("", "SQ_ACCUM_PREV_HIRES").validate();
    assert!(matches!(bare, Err(PlanError::BareAccumulator(_))));
}

#[test]
fn appending_collects_only_what_is_new() {
    let after = |words: &str, collected: &str| {
        let collected = collected.split(' ').map(String::from).collect();
        planned(
            "gfx942",
            &Request {
                collected,
                ..request(words, "")
            },
        )
    };
    assert_eq!(after("l2.hit_rate", "TCC_HIT TCC_MISS").passes, []);
    assert_eq!(
        after("18.3", "TCC_REQ_instances SQ_WAVES GRBM_GUI_ACTIVE").passes,
        []
    );
    assert!(listed(&after("18.3", "TCC_REQ SQ_WAVES GRBM_GUI_ACTIVE")).contains("TCC_REQ"));
    let rest = after("cu.ipc", "SQ_INSTS");
    assert_eq!(listed(&rest), "GRBM_GUI_ACTIVE SQ_BUSY_CU_CYCLES SQ_WAVES");
    assert_eq!(rest.stitched.len(), 1);
}

#[test]
fn a_hardware_block_brings_all_its_counters_of_the_report() {
    let whole = all_columns(&planned("gfx942", &Request::default()));
    let of_block =
        |names: &BTreeSet<String>| names.iter().filter(|name| name.starts_with("TCP_")).count();
    let chosen = all_columns(&planned("gfx942", &request("TCP", "")));
    assert_eq!(
        (of_block(&chosen), chosen.len()),
        (of_block(&whole), of_block(&whole) + 2)
    );
}

#[test]
fn same_pass_keeps_every_formula_that_fits() {
    let request = Request {
        same_pass: true,
        ..Request::default()
    };
    let plan = planned("gfx950", &request);
    for metric in catalog("gfx950")
        .metrics()
        .filter(|it| !it.key.starts_with("work."))
    {
        let fits = lower_bound("gfx950", metric.counters()) <= 1;
        assert_eq!(has_one_pass(&plan, metric), fits, "{}", metric.key);
    }
    assert!(plan.passes.len() < 20);
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn any_plan_is_safe_complete_and_shortest(
        arch in select(&ARCHITECTURES[..]),
        picks in prop::collection::vec(any::<Index>(), 1..80),
        same_pass in prop::bool::weighted(0.25),
    ) {
        let all: Vec<&Metric> = catalog(arch).metrics().filter(|metric| metric.collectable).collect();
        let chosen: Vec<&Metric> = picks.iter().map(|pick| *pick.get(&all)).collect();
        // Stored words are not validated again, which spares this test the other architectures.
        let words = chosen.iter().map(|metric| metric.key.as_str()).collect();
        let selection = serde_json::from_value(words).unwrap();
        let plan = planned(arch, &Request { selection, same_pass, ..Request::default() });

        let exists = |name: &str| Counters::of(arch).unwrap().get(name).is_some();
        let mut needed: BTreeSet<String> = chosen.iter().flat_map(|m| m.formula.inputs(&exists).into_keys()).map(|name| name.to_string()).collect();
        let divisors = ["SQ_WAVES", "GRBM_GUI_ACTIVE"].map(String::from);
        if chosen.iter().any(|metric| metric.is_normalized()) {
            needed.extend(divisors.clone());
        }
        let held = all_columns(&plan);
        prop_assert!(needed.is_subset(&held));
        prop_assert!(held.difference(&needed).all(|extra| divisors.contains(extra)));
        prop_assert!(same_pass || plan.passes.len() == lower_bound(arch, &needed));
        for metric in chosen.iter().filter(|metric| !metric.is_per_channel()) {
            prop_assert_eq!(plan.stitched.contains(&metric.id), !has_one_pass(&plan, metric));
            prop_assert!(!same_pass || has_one_pass(&plan, metric) || lower_bound(arch, metric.counters()) > 1);
        }
        for (name, _) in chosen.iter().flat_map(|m| m.formula.inputs(&|_| true)).filter(|input| input.1) {
            let mut copies = plan.passes.iter().flat_map(|pass| &pass.counters).filter(|c| canonical_counter(&c.name) == *name);
            prop_assert!(copies.all(|counter| counter.keep_instances));
        }
    }
}
