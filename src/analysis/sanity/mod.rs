//! Holds counters, times and registers against what a GPU can do, and withholds what cannot be true.
//!
//! `recording::import::doubt` has judged what needs neither counter values nor facts about the GPU.

mod dead_counters;
mod launches;

use std::collections::BTreeSet;

pub(super) use self::dead_counters::withhold_dead_counters;
pub(super) use self::launches::{Doubts, Times};
use super::{Group, Workload};

pub(super) fn warn_of_gpus_and_times(workload: &Workload, groups: &[Group]) {
    let warnings = &workload.recording().warnings;
    let launches = groups.iter().flat_map(Group::launches);
    for agent in BTreeSet::from_iter(launches.map(|launches| launches.site.agent)) {
        workload.gpus[agent]
            .warnings
            .iter()
            .for_each(|warning| warnings.add(warning));
    }
    if !groups.is_empty()
        && !workload.is_emulated()
        && groups.iter().all(|group| group.time.sum() == 0.0)
    {
        warnings.add(
            "every duration is zero or absent, so times, rates and shares of time are missing; counts still show",
        );
    }
}
