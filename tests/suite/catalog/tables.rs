//! The built-in blocks and counter tables, against rocprof-compute's ids and the SDK's counters.

use std::collections::BTreeSet;

use crate::catalog::{ARCHITECTURES, CounterKind, Counters, CustomCounter, Stat, sets};

use super::{INSTINCT, catalog, selection, shared_rows};

#[test]
fn ids_titles_and_columns_are_those_of_rocprof_compute() {
    for arch in INSTINCT {
        let Some(peer) = shared_rows(&format!("rocprof-compute/metric-ids/{arch}.csv")) else {
            return;
        };
        let mut ours = Vec::new();
        for table in catalog(arch).tables() {
            for same_id in table.metrics.chunk_by(|a, b| a.id == b.id) {
                let columns: Vec<String> = match same_id {
                    [_] => table
                        .stats
                        .iter()
                        .map(|stat| stat.name().replace('_', " "))
                        .collect(),
                    several => several
                        .iter()
                        .map(|metric| metric.title.to_lowercase())
                        .collect(),
                };
                let metric = &same_id[0];
                let title = if metric.is_per_channel() {
                    "Channel N"
                } else {
                    &metric.title
                };
                ours.push((metric.id.to_string(), title, columns.join("|")));
            }
        }
        // Block 20 is that of the emulated GPU.
        ours.retain(|(id, ..)| !id.starts_with("20."));
        assert_eq!(ours.len(), peer.len(), "{arch}");
        for (ours, row) in ours.into_iter().zip(&peer) {
            let columns = row["columns"]
                .to_lowercase()
                .replace("value", "avg")
                .replace('™', "");
            let columns = columns.replace("xfer|", "").replace("coherency|", "");
            assert_eq!(
                ours,
                (row["id"].clone(), row["metric"].as_str(), columns),
                "{arch}"
            );
        }
    }
}

#[test]
fn every_metric_has_a_key_of_its_own_a_unit_and_a_description() {
    for catalog in ARCHITECTURES.map(catalog) {
        let mut keys = BTreeSet::new();
        for metric in catalog.metrics() {
            let key = &metric.key;
            assert!(keys.insert(key), "{key}");
            assert!(
                metric.description.ends_with('.') && !metric.unit.is_empty(),
                "{key}"
            );
            assert_eq!(
                metric.unit.ends_with(" per <norm>"),
                metric.is_normalized(),
                "{key}"
            );
            assert!(metric.unit != "%" || metric.bounds.is_some(), "{key}");
            let is_rate = metric.formula.to_string().ends_with("/ duration_ns");
            assert!(
                !is_rate || ["GB/s", "GFLOP/s", "GIOP/s"].contains(&metric.unit.as_str()),
                "{key}"
            );
        }
    }
}

#[test]
fn a_key_follows_its_metric_when_the_id_shifts() {
    let id = |arch| {
        catalog(arch)
            .metric_by_key("sol.l2_hit_rate")
            .unwrap()
            .id
            .to_string()
    };
    assert_eq!(
        ["gfx90a", "gfx942", "gfx950"].map(id),
        ["2.1.20", "2.1.21", "2.1.22"]
    );
}

#[test]
fn misleading_metrics_carry_a_caveat() {
    for (key, word) in [
        ("sol.valu_flops", "packed"),
        ("ops.f32", "packed"),
        ("kernel.cycles", "microseconds"),
        ("vl1d.coalescing", "25%"),
        ("sol.vl1d_hit_rate", "no reuse"),
        ("sol.vl1d_bandwidth", "four times"),
    ] {
        let caveat = catalog("gfx942")
            .metric_by_key(key)
            .unwrap()
            .caveat
            .as_ref();
        assert!(caveat.unwrap().contains(word), "{key}");
    }
}

#[test]
fn radeon_has_a_reduced_report_that_can_all_be_collected() {
    for catalog in ["gfx1030", "gfx1100", "gfx1201"].map(catalog) {
        assert!(catalog.metrics().all(|metric| metric.collectable));
        for key in [
            "l2.hit_rate",
            "fabric.read_bandwidth",
            "instr.valu",
            "wave.occupancy",
            "lds.conflicts_per_access",
        ] {
            assert!(catalog.metric_by_key(key).is_some(), "{key}");
        }
        assert!(catalog.metric_by_key("mfma.utilization").is_none() && !catalog.has_block(18));
        assert!(
            catalog
                .tables()
                .any(|table| table.stats.contains(&Stat::PctOfPeak))
        );
    }
}

#[test]
fn every_word_of_a_set_selects_something_on_gfx942() {
    for set in sets() {
        let unmatched = selection(&set.select.join(" ")).unmatched(catalog("gfx942"));
        assert_eq!(unmatched, [""; 0], "{}", set.name);
    }
}

#[test]
fn stock_counters_and_slots_are_those_of_the_sdk() {
    let Some(limits) = shared_rows("sdk/block-limits.csv") else {
        return;
    };
    for arch in limits
        .iter()
        .map(|row| &row["arch"])
        .collect::<BTreeSet<_>>()
    {
        let counters = Counters::of(arch).unwrap();
        let sdk = shared_rows(&format!("sdk/counters-{arch}.csv")).unwrap();
        let basic = || sdk.iter().filter(|row| row["kind"] == "basic");
        let stock = counters
            .all()
            .iter()
            .filter(|c| c.kind == CounterKind::Stock);
        assert_eq!(
            BTreeSet::from_iter(stock.map(|c| (&c.name, &c.block, c.event.to_string()))),
            BTreeSet::from_iter(basic().map(|row| (
                &row["name"],
                &row["block"],
                row["event"].clone()
            ))),
        );
        for row in basic() {
            let ours = &counters.block(&row["block"]).unwrap().dimensions;
            let mut theirs = row["dimensions"]
                .split(' ')
                .filter_map(|extent| extent.split('=').next());
            assert!(
                theirs.all(|name| ours.iter().any(|known| known == name)),
                "{row:?}"
            );
        }
    }
    for row in &limits {
        let block = Counters::of(&row["arch"])
            .unwrap()
            .block(&row["block"])
            .unwrap();
        assert_eq!(block.slots.to_string(), row["slots"], "{row:?}");
    }
}

#[test]
fn counters_that_the_sdk_lacks_have_the_right_events() {
    for row in shared_rows("sdk/missing-counters.csv").unwrap_or_default() {
        if !row["event"].is_empty() {
            let counter = Counters::of(&row["arch"])
                .unwrap()
                .get(&row["name"])
                .unwrap();
            assert_eq!(counter.event.to_string(), row["event"], "{row:?}");
            assert_eq!(
                counter.kind == CounterKind::Custom,
                row["same_event_as_stock"].is_empty()
            );
        }
    }
}

#[test]
fn an_accumulator_sums_a_private_alias_of_its_level() {
    let definitions = Counters::of("gfx942").unwrap().custom_definitions();
    assert!(definitions.contains(&CustomCounter::Basic {
        name: "ROCPMC_SQ_IFETCH_LEVEL_SOURCE".into(),
        block: "SQ".into(),
        event: 121,
    }));
    assert!(definitions.contains(&CustomCounter::Derived {
        name: "ROCPMC_SQ_IFETCH_LEVEL_ACCUM".into(),
        expression: "accumulate(ROCPMC_SQ_IFETCH_LEVEL_SOURCE, HIGH_RES)".into(),
    }));
    assert!(Counters::of("gfx906").is_none());
}
