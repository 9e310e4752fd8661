//! Counters as they were recorded, and the derived ones among them that can replace a formula.

use std::sync::Arc;

use super::query::ratio;
use crate::catalog::{Binary, Block, Catalog, Expr, Metric, MetricId, Row, Stat, Table, Unary};
use crate::recording::dispatch::{Derived, Recording, canonical_counter, is_hardware_counter};

/// The id under which raw counters are reported, clear of the catalog's blocks.
pub const RAW_COUNTER_BLOCK: u32 = 90;
/// A counter that ends so is no sum over its instances.
const OTHER_REDUCTIONS: [&str; 3] = ["_avr", "_min", "_max"];

/// A block that shows counters as they were measured.
pub fn raw_counter_block(counters: &[String]) -> Block {
    let title = String::from("Raw counters");
    let table = Table {
        id: 1,
        title: title.clone(),
        stats: vec![Stat::Avg, Stat::Min, Stat::Max],
        metrics: (0..)
            .zip(counters)
            .map(|(row, name)| metric(row, name))
            .collect(),
    };
    Block {
        id: RAW_COUNTER_BLOCK,
        title,
        aliases: Vec::new(),
        is_on_request: false,
        tables: vec![table],
    }
}

fn metric(row: u32, name: &str) -> Metric {
    let is_sum =
        is_hardware_counter(name) && !OTHER_REDUCTIONS.iter().any(|end| name.ends_with(end));
    let (unit, is_amount, description) = match Derived::named(name) {
        None if is_sum => (
            "events",
            true,
            format!("The hardware counter {name}, summed over its instances."),
        ),
        known => (
            known.map_or("", |(_, derived)| &derived.unit),
            known.is_some_and(|(_, derived)| derived.amount),
            format!("The derived counter {name}, as the recording tool computed it."),
        ),
    };
    let value = Expr::Counter(canonical_counter(name.trim_end_matches("_instances")).into());
    Metric {
        id: MetricId {
            block: RAW_COUNTER_BLOCK,
            table: 1,
            row: Row::Number(row),
        },
        key: format!("counter.{name}"),
        title: name.to_owned(),
        unit: if is_amount {
            format!("{unit} per <norm>")
        } else {
            unit.to_owned()
        },
        description,
        caveat: None,
        advice: None,
        formula: if is_amount {
            ratio(value, Expr::Norm)
        } else {
            value
        },
        peak: None,
        bounds: None,
        collectable: true,
    }
}

/// The formulas whose counters a recording lacks, each with what takes its place.
pub(super) fn stand_ins(recording: &Recording, catalog: &Catalog) -> Vec<(Expr, Expr)> {
    let is_among = |labels: &[String]| labels.iter().any(|label| catalog.is_called(label));
    let stand_in = |name: &String| {
        let (_, derived) =
            Derived::named(name).filter(|(_, derived)| !is_among(&derived.except))?;
        let formula = catalog
            .parse_formula_with(derived.stands_for.as_ref()?, &Default::default())
            .ok()?;
        let counter = Arc::new(Expr::Counter(name.as_str().into()));
        let mut value = Expr::Binary(
            Binary::Multiply,
            Arc::new(Expr::Number(derived.scale.unwrap_or(1.0))),
            counter,
        );
        // The mean of ratios gives short launches the weight of long ones.
        if !derived.amount || is_among(&derived.assumed_on) {
            value = Expr::Unary(Unary::Assumed, Arc::new(value));
        }
        (!formula.is_computable(&|name| recording.counters.contains(name)))
            .then_some((formula, value))
    };
    recording.counters.iter().filter_map(stand_in).collect()
}
