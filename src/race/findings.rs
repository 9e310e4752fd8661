//! What the workgroups of one launch did, by instruction. The report puts it into words.

use std::collections::{BTreeMap, BTreeSet};

use super::banks::Cost;
use super::detector::Conflicts;
use super::value::SiteId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    /// An LDS write was not waited for before its wave signalled a barrier.
    UnwaitedWrite,
    /// Waves met at different barriers, or one had ended.
    BarrierMismatch,
    OutOfBounds,
    UninitializedRead,
    /// Waves write one byte with no barrier between them, but store equal values.
    SameValue,
    /// A read meets atomics with no barrier between them, but starts a compare-and-swap loop.
    SwapLoop,
    /// The kernel has LDS accesses, but the launch ran none.
    NoLdsAccess,
}

#[derive(Clone, Copy, Debug)]
pub enum Detail {
    Access {
        lane: usize,
        address: u32,
    },
    Barrier(SiteId),
    /// Another wave, and its barrier if it has not ended.
    OtherWave {
        wave: usize,
        at: Option<SiteId>,
    },
}

/// Why a part of the run is not checked. A site names the origin of the unknown value.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Address(SiteId),
    Lanes(SiteId),
    Branch(SiteId),
    Target(SiteId),
    Instruction(&'static str),
    Steps(u64),
    Memory,
}

/// The first time that something happened at a site.
#[derive(Clone, Copy, Debug)]
pub struct First<T> {
    pub workgroup: [u32; 3],
    pub wave: usize,
    pub what: T,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub executions: u64,
    pub cost: Cost,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// The workgroup that is running.
    pub workgroup: [u32; 3],
    pub conflicts: Conflicts,
    /// Conflicts that were found harmless, since the writes store equal values.
    pub equal_writes: Conflicts,
    /// How often a read was followed by a compare-and-swap that expected its values.
    pub confirmed_reads: BTreeMap<(SiteId, SiteId), u64>,
    /// Conflicts that were found harmless, since the read only starts a compare-and-swap loop.
    pub swap_loops: Conflicts,
    pub warnings: BTreeMap<(WarningKind, SiteId), First<Detail>>,
    /// In the order in which they happened, since one often causes the next.
    pub gaps: Vec<(SiteId, First<Cause>)>,
    /// The sites at which some lane accessed LDS.
    pub lds_sites: BTreeMap<SiteId, Usage>,
    pub barriers: BTreeSet<SiteId>,
    pub steps: u64,
}

impl Findings {
    pub fn warn(&mut self, kind: WarningKind, site: SiteId, wave: usize, what: Detail) {
        let workgroup = self.workgroup;
        self.warnings.entry((kind, site)).or_insert(First {
            workgroup,
            wave,
            what,
        });
    }

    pub fn gap(&mut self, site: SiteId, wave: usize, what: Cause) {
        if self.gaps.iter().all(|(known, _)| *known != site) {
            self.gaps.push((
                site,
                First {
                    workgroup: self.workgroup,
                    wave,
                    what,
                },
            ));
        }
    }

    pub fn has_warning(&self, wanted: WarningKind) -> bool {
        self.warnings.keys().any(|(kind, _)| *kind == wanted)
    }
}
