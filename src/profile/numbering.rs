//! Numbers a process's launches, and holds them against the filters.

use foldhash::HashMap;

use crate::profile::collector::{Filter, Filters};
use crate::recording::dispatch::{Shape, in_ranges};

#[derive(Default)]
pub struct Numbering {
    dispatches: u64,
    /// By name, with whether the filters take it.
    kernels: HashMap<String, (u64, bool)>,
    /// How often each has run, and how often it was selected.
    shapes: HashMap<Kind, [u64; 2]>,
}

/// Launches that are alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kind {
    pub kernel: String,
    pub code_hash: String,
    pub shape: Shape,
    pub gpu: u32,
}

/// The numbers of `docs/format.md`.
pub struct Numbers {
    pub dispatch_id: u64,
    pub launch: u64,
    pub occurrence: u64,
    pub is_selected: bool,
}

impl Numbering {
    pub fn next(&mut self, kind: Kind, filters: &Filters, names: &Filter) -> Numbers {
        let dispatch_id = self.dispatches;
        self.dispatches += 1;
        let entry = self.kernels.entry(kind.kernel.clone());
        let (launch, is_named) = entry.or_insert_with_key(|name| (0, names.selects_kernel(name)));
        *launch += 1;
        let is_on_device = in_ranges(&filters.devices, kind.gpu);
        let [occurrences, selected] = self.shapes.entry(kind).or_default();
        let is_selected = *is_named
            && is_on_device
            && in_ranges(&filters.dispatches, dispatch_id)
            && in_ranges(&filters.launches, *launch)
            && filters.budget.is_none_or(|most| *selected < most);
        *occurrences += 1;
        *selected += u64::from(is_selected);
        Numbers {
            dispatch_id,
            launch: *launch,
            occurrence: *occurrences - 1,
            is_selected,
        }
    }
}
