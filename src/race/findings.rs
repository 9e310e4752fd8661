//! What the workgroups of one launch did, by instruction. The report puts it into words.

use std::collections::{BTreeMap, BTreeSet};

use super::ordering::Missing;
use super::shadow::Event;
use crate::emulator::banks::Cost;
use crate::emulator::machine::Stop;
use crate::emulator::step::{AccessKind, SiteId, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    /// A register is used before the wait for its load.
    EarlyUse,
    /// A wave has ended without a barrier that others wait for.
    BarrierMismatch,
    OutOfBounds,
    UninitializedRead,
    /// Waves write one byte with nothing between them, but store equal values.
    SameValue,
    /// A read meets atomics with nothing between them, but starts a compare-and-swap loop.
    SwapLoop,
    /// The kernel has LDS accesses, but the launch ran none.
    NoLdsAccess,
    /// `supercollider` has seen another wave write a cell beside an access.
    ValueChanged,
}

/// The first time that something happened at a site.
#[derive(Clone, Copy, Debug)]
pub struct Oddity {
    pub workgroup: u32,
    pub wave: usize,
    pub detail: Detail,
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Harmless,
    /// It read LDS that holds what another workgroup left. Whether that matters is not known yet.
    Stale,
    Fault,
}

#[derive(Clone, Copy, Debug)]
pub enum Detail {
    Access {
        space: Space,
        lane: usize,
        address: u64,
    },
    Load(SiteId),
    EndedWave(usize),
}

/// A shadow has no room for the lane of the earlier access.
pub const UNKNOWN_LANE: u8 = u8::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Party {
    pub event: Event,
    pub lane: u8,
}

/// The first race that was seen between two sites.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// In the order in which they ran.
    pub parties: [Party; 2],
    pub space: Space,
    pub address: u64,
    pub missing: Missing,
    /// The last barrier of the second party.
    pub since: SiteId,
    /// Every time, the write stored what was there, or what the reader had stored itself.
    pub same_value: bool,
}

impl Conflict {
    /// The lower comes first.
    pub fn sites(&self) -> (SiteId, SiteId) {
        let [a, b] = self.parties.map(|party| party.event.site);
        (a.min(b), a.max(b))
    }

    pub fn site_of(&self, kind: AccessKind) -> Option<SiteId> {
        self.parties
            .iter()
            .find(|party| party.event.kind == kind)
            .map(|party| party.event.site)
    }

    /// Two writes to one byte point to wrong indexes more than to a missing barrier.
    pub fn is_overlap(&self) -> bool {
        self.parties
            .iter()
            .all(|party| party.event.kind == AccessKind::Write)
    }

    pub fn is_between_workgroups(&self) -> bool {
        self.parties[0].event.workgroup != self.parties[1].event.workgroup
    }
}

pub type Conflicts = BTreeMap<(SiteId, SiteId), Conflict>;

/// Of two between the same sites, one with different values is kept, and otherwise the earlier.
pub fn keep(conflicts: &mut Conflicts, new: Conflict) {
    let rank = |conflict: &Conflict| (conflict.same_value, conflict.parties[1].event.workgroup);
    let known = conflicts.entry(new.sites()).or_insert_with(|| new.clone());
    if rank(&new) < rank(known) {
        *known = new;
    }
}

/// How a site ran.
pub mod mark {
    pub const FELL: u8 = 1;
    pub const JUMPED: u8 = 2;
    /// With at least one lane.
    pub const ACCESSED: u8 = 4;
    pub const IN_LDS: u8 = 8;
    /// More than once in one wave.
    pub const REPEATED: u8 = 16;
    pub const IN_TWO_WAVES: u8 = 32;
    pub const IN_TWO_WORKGROUPS: u8 = 64;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub executions: u64,
    /// The executions whose addresses a compare-and-swap loop went on with.
    pub retried: u64,
    pub cost: Cost,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub conflicts: Conflicts,
    /// Conflicts that were found harmless, since the writes store equal values.
    pub equal_writes: Conflicts,
    /// Conflicts that were found harmless, since the read only starts a compare-and-swap loop.
    pub swap_loops: Conflicts,
    pub oddities: BTreeMap<(WarningKind, SiteId), Oddity>,
    pub stops: Vec<Stop>,
    /// With the records, and in all orders that were tried.
    pub touched_bytes: u64,
    /// By site.
    pub marks: Vec<u8>,
    pub usages: BTreeMap<SiteId, Usage>,
    /// The dwords of the kernel's arguments that were loaded, and the buffers that were accessed.
    pub loaded_arguments: BTreeSet<u64>,
    pub used_buffers: BTreeSet<usize>,
    /// A wave has learned something from an atomic or a flag, so another order may go another way.
    pub depends_on_order: bool,
    /// An access may have raced with one whose record was left out.
    pub needs_all_records: bool,
    pub is_out_of_memory: bool,
    pub steps: u64,
    pub workgroups: u64,
}

impl Findings {
    pub fn has(&self, site: SiteId, mark: u8) -> bool {
        self.marks
            .get(site as usize)
            .is_some_and(|marks| marks & mark != 0)
    }

    pub fn note(&mut self, kind: WarningKind, site: SiteId, new: Oddity) {
        let known = self.oddities.entry((kind, site)).or_insert(new);
        if (new.weight, known.workgroup) > (known.weight, new.workgroup) {
            *known = new;
        }
    }

    pub fn races_at(&self, site: SiteId) -> bool {
        self.conflicts.keys().any(|&(a, b)| a == site || b == site)
    }

    pub fn add_marks(&mut self, marks: &[u8]) {
        self.marks.resize(marks.len().max(self.marks.len()), 0);
        self.marks
            .iter_mut()
            .zip(marks)
            .for_each(|(own, other)| *own |= other);
    }

    /// Adds what another order of the same launch has found.
    pub fn add_order(&mut self, other: Self) {
        self.add_marks(&other.marks);
        self.touched_bytes += other.touched_bytes;
        other
            .conflicts
            .into_values()
            .for_each(|conflict| keep(&mut self.conflicts, conflict));
        other
            .oddities
            .into_iter()
            .for_each(|((kind, site), oddity)| self.note(kind, site, oddity));
        if self.stops.is_empty() {
            self.stops = other.stops;
        }
        self.is_out_of_memory |= other.is_out_of_memory;
    }

    /// Adds what other workgroups of the same run have found.
    pub fn add_workgroups(&mut self, mut other: Self) {
        for (site, usage) in std::mem::take(&mut other.usages) {
            let own = self.usages.entry(site).or_default();
            own.executions += usage.executions;
            own.retried += usage.retried;
            own.cost.add(usage.cost);
        }
        for (own, other) in self.marks.iter_mut().zip(&other.marks) {
            *own |= if *own & other & mark::ACCESSED != 0 {
                mark::IN_TWO_WORKGROUPS
            } else {
                0
            };
        }
        self.loaded_arguments.append(&mut other.loaded_arguments);
        self.used_buffers.append(&mut other.used_buffers);
        self.depends_on_order |= other.depends_on_order;
        self.needs_all_records |= other.needs_all_records;
        self.add_order(other);
    }
}
