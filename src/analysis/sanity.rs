//! Signs that a recording as a whole cannot be trusted.

use std::collections::{BTreeMap, BTreeSet};

use super::{Group, Workload};
use crate::gpu;

/// Every wave that does anything runs some of these.
const INSTRUCTION_COUNTERS: [&str; 3] = ["SQ_INSTS", "SQ_INSTS_VALU", "SQ_INSTS_SALU"];

/// Adds to the recording's warnings, and tells whether the counters are dead.
pub(super) fn check(workload: &Workload, groups: &[Group]) -> bool {
    let warnings = &workload.recording().warnings;
    let agents: BTreeSet<usize> = groups
        .iter()
        .flat_map(Group::launches)
        .map(|launches| launches.site.agent)
        .collect();
    agents
        .iter()
        .flat_map(|&agent| &workload.gpus[agent].warnings)
        .for_each(|warning| warnings.add(warning));

    if !groups.is_empty() && groups.iter().all(|group| group.time.sum() == 0.0) {
        warnings.add(
            "every duration is zero or absent, so times, rates and shares of time are missing; counts still show",
        );
    }
    let symptom = dead_counters(groups);
    if let Some(symptom) = symptom {
        let advice = agents
            .iter()
            .find_map(|&agent| gpu::zero_counter_advice(&workload.recording().agents[agent]));
        let advice = advice.unwrap_or_else(|| {
            "Check that no other profiler was running, and run `rocpmc doctor`".to_owned()
        });
        warnings.add(format!(
            "{symptom}, so no diagnosis is drawn from them. {advice}"
        ));
    }
    symptom.is_some()
}

fn dead_counters(groups: &[Group]) -> Option<&'static str> {
    let mut has_counted = BTreeMap::<&str, bool>::new();
    for part in groups
        .iter()
        .flat_map(|group| &group.cells)
        .flat_map(|cell| &cell.parts)
    {
        for (name, column) in part
            .program
            .columns
            .totals()
            .filter(|(_, column)| part.sums[column.slot].count > 0)
        {
            *has_counted.entry(name).or_default() |= part.sums[column.slot].sum != 0.0;
        }
    }
    let counted = |name: &str| has_counted.get(name).copied();
    // A narrow selection can be all zeros with good reason, but not one of these.
    let is_always_counted = ["SQ_WAVES", "GRBM_GUI_ACTIVE"]
        .iter()
        .any(|name| counted(name).is_some());
    let has_total = counted("SQ_INSTS").is_some()
        || INSTRUCTION_COUNTERS[1..]
            .iter()
            .all(|name| counted(name).is_some());
    let no_instructions = has_counted
        .iter()
        .all(|(name, counted)| !(name.starts_with("SQ_INSTS") && *counted));
    if is_always_counted && !has_counted.values().any(|&counted| counted) {
        Some("all counters read zero")
    } else if has_total && no_instructions && counted("SQ_WAVES") != Some(false) {
        Some("waves ran, but the instruction counters all read zero")
    } else {
        None
    }
}
