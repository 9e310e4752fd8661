//! A cell that takes the static inventory of a workload's code.

use serde::Deserialize;

use super::evidence::Share;
use super::plan::chooser;
use super::trial::{Trial, option};
use super::{Error, Status};

/// A row of `rocpmc isa --format json`.
#[derive(Deserialize)]
struct Symbol {
    symbol: String,
    name: String,
    kind: String,
    arch: String,
    instructions: u64,
    unknown: u64,
}

type Row = serde_json::Value;

pub fn run(trial: &mut Trial<'_>) -> Result<(), Error> {
    // With a condition, the status also tells whether some code was skipped.
    let flags = [option("fail-if", "unknown > 0")];
    let Some((rows, finished)) = trial.examine::<Vec<Row>>("inventory", "isa", &flags)? else {
        return Ok(());
    };
    trial.record_cost(&finished, &finished.stdout);
    let symbols = rows.iter();
    let symbols: Vec<(Symbol, &Row)> = symbols
        .filter_map(|row| Some((Symbol::deserialize(row).ok()?, row)))
        .collect();
    let total: u64 = symbols.iter().map(|(it, _)| it.instructions).sum();
    let unknown: u64 = symbols.iter().map(|(it, _)| it.unknown).sum();
    let covered = total - unknown;
    trial.evidence.coverage.instructions = Some(Share { covered, total });
    if finished.status != 0 {
        let reason = format!("not all code was decoded: {}", finished.last_words());
        trial.evidence.lower(Status::Partial, reason);
    }
    compare(trial, &symbols);
    if trial.evidence.coverage.known_values.is_none() {
        let reason = "nothing checks the counts. Give the workload a known `inventory` value";
        trial.evidence.lower(Status::Partial, reason);
    }
    Ok(())
}

fn compare(trial: &mut Trial<'_>, symbols: &[(Symbol, &Row)]) {
    let workload = trial.workload;
    for (known, column) in workload.known_to(trial.profile) {
        let on_arch = symbols.iter().filter(|(it, _)| known.applies_on(&it.arch));
        if on_arch.clone().next().is_none() {
            continue;
        }
        let chooses = chooser(&known.kernel);
        let kernels = on_arch.filter(|(it, _)| it.kind == "kernel" && chooses(&it.symbol));
        let values = kernels.map(|(kernel, row)| {
            let absent = || "the code object does not record it".to_owned();
            (
                kernel.name.as_str(),
                row[column].as_f64().ok_or_else(absent),
            )
        });
        trial.evidence.compare(known, column, values.collect());
    }
}
