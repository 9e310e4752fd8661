//! The report's averages as one SQL statement over a workload's Parquet files.
//!
//! The statement follows [`crate::analysis`] step by step. It names each stage once, because Spark
//! computes a stage anew wherever it is named.

mod dialect;
mod formulas;
mod inputs;
mod rows;

pub use dialect::Dialect;

use self::formulas::Formulas;
use self::inputs::Inputs;
use self::rows::Rows;
use super::StandIn;
use crate::analysis::{Normalization, Workload};
use crate::catalog::Block;
use crate::recording::store::Partition;

/// From a row for each source of an input to a row for each input, with its mean in a kernel.
const MEANS: &str = include_str!("means.sql");

/// A statement that gives each kernel's `avg` of the metrics in `blocks`, where that is defined.
/// `None` if the files hold the inputs of no such metric.
pub fn statement(
    workload: &Workload,
    partitions: &[Partition],
    blocks: &[Block],
    normalization: Normalization,
    dialect: Dialect,
) -> Option<String> {
    let mut inputs = Inputs::new(partitions);
    let formulas = Formulas::new(workload, blocks, normalization, &mut inputs, dialect)?;
    let rows = Rows {
        workload,
        inputs: &inputs,
        dialect,
    };
    let stages = [
        rows.stages(),
        MEANS.trim_end().to_owned(),
        formulas.stages(),
    ];
    let source = match workload.stand_in() {
        Some(StandIn::Simulated) => " These values come from a simulated GPU.",
        Some(StandIn::Emulated) => " These values come from an emulated GPU.",
        None => "",
    };
    Some(format!(
        "-- The averages of `rocpmc analyze`, for {}.{source}\nWITH\n{}\n{}\n",
        dialect.name(),
        stages.join(",\n"),
        formulas.select()
    ))
}
