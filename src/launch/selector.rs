//! The filters, as far as they can be judged from a kernel's name and where it ran.

use std::ops::RangeInclusive;

use super::census::GroupKey;
use crate::dispatch::{NamePattern, in_ranges};
use crate::tool::Filters;

pub struct Selector<'a> {
    filters: &'a Filters,
    kernels: Vec<NamePattern>,
    excluded: Vec<NamePattern>,
}

impl<'a> Selector<'a> {
    pub fn new(filters: &'a Filters) -> Self {
        let compile = |patterns: &[String]| patterns.iter().flat_map(|p| p.parse()).collect();
        Self {
            filters,
            kernels: compile(&filters.kernels),
            excluded: compile(&filters.excluded_kernels),
        }
    }

    pub fn takes(&self, group: &GroupKey) -> bool {
        let name = group.kernel.as_ref();
        let matches =
            |patterns: &[NamePattern]| patterns.iter().any(|pattern| pattern.matches(name));
        let exact = self.filters.exact_kernels.as_ref();
        (self.kernels.is_empty() || matches(&self.kernels))
            && !matches(&self.excluded)
            && exact.is_none_or(|names| names.contains(name))
            && in_ranges(&self.filters.devices, group.gpu_id)
            && in_ranges(&self.filters.ranks, group.rank)
    }
}

/// Whether the filters tell one launch of a group from another.
pub fn picks_launches(filters: &Filters) -> bool {
    !(filters.dispatches.is_empty() && filters.launches.is_empty() && filters.ranges.is_empty())
}

/// The filters as flags, for messages and the workload's record. Empty if there are none.
pub fn describe(filters: &Filters) -> String {
    let words = |patterns: &[String]| -> Vec<String> {
        let quoted = patterns
            .iter()
            .map(|pattern| crate::text::shell_word(pattern));
        quoted.map(String::from).collect()
    };
    let numbers = |ranges: &[RangeInclusive<u64>]| -> Vec<String> {
        let shown = ranges.iter().map(|range| match range.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, u64::MAX) => format!("{first}:"),
            (first, last) => format!("{first}:{last}"),
        });
        shown.collect()
    };
    let top = filters
        .exact_kernels
        .iter()
        .map(|names| names.len().to_string());
    let flags = [
        ("-k", words(&filters.kernels)),
        ("--exclude-kernel", words(&filters.excluded_kernels)),
        ("--top", top.collect()),
        ("-d", numbers(&filters.dispatches)),
        ("--launch", numbers(&filters.launches)),
        ("--range", words(&filters.ranges)),
        ("--device", numbers(&filters.devices)),
        ("--ranks", numbers(&filters.ranks)),
    ];
    let given = flags.iter().filter(|(_, values)| !values.is_empty());
    let given: Vec<String> = given
        .map(|(flag, v)| format!("{flag} {}", v.join(" ")))
        .collect();
    given.join(" ")
}
