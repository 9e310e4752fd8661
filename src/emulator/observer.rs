//! What the emulator shows of a run. It draws no conclusion itself.

use super::registers::Row;
use super::step::{AccessKind, Halt, Role, Scope, SiteId, Space};

/// Watches one workgroup at a time, and may be given another when that has ended.
#[allow(unused_variables)]
pub trait Observer: Send {
    /// Otherwise [`Self::access`] and [`Self::executed`] may be left out.
    const SEES_STEPS: bool = true;

    fn begin(&mut self, workgroup: Workgroup) {}

    /// Comes before the access, and before its instruction's [`Self::executed`]. Scratch is not shown.
    #[inline(always)]
    fn access(&mut self, touch: Touch) {}

    /// A lane has found no memory. Returns whether the wave goes on, in which case a load gives zero.
    fn forgives(
        &mut self,
        wave: usize,
        site: SiteId,
        space: Space,
        lane: usize,
        address: u64,
    ) -> bool {
        false
    }

    /// `exec` is that before the instruction.
    #[inline(always)]
    fn executed(&mut self, wave: usize, site: SiteId, exec: u64) {}

    /// Barrier 0 is the workgroup's.
    fn signal(&mut self, wave: usize, site: SiteId, barrier: usize) {}
    fn complete(&mut self, barrier: usize) {}
    fn pass(&mut self, wave: usize, barrier: usize) {}
    fn end(&mut self, wave: usize) {}

    /// Asked between turns. With a reason, the launch ends.
    fn gives_up(&mut self) -> Option<Halt> {
        None
    }
}

impl Observer for () {
    const SEES_STEPS: bool = false;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Workgroup {
    pub id: [u32; 3],
    /// Its place among those that run.
    pub number: u64,
    pub waves: usize,
}

/// Where the lanes of a wave access one space.
pub struct Places {
    pub space: Space,
    /// A lane's address is this plus its offset.
    pub base: u64,
    pub offsets: Row,
    pub lanes: u64,
    /// For each lane.
    pub bytes: u32,
}

impl Places {
    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.base.wrapping_add(self.offsets.0[lane % 64].into())
    }
}

pub struct Touch<'a> {
    pub wave: usize,
    pub site: SiteId,
    pub places: &'a Places,
    pub kind: AccessKind,
    pub scope: Scope,
    /// One side of a copy between memory and LDS.
    pub is_copy: bool,
    /// Of an atomic, with whether it returns the old value.
    pub role: Option<(Role, bool)>,
    /// Of a store, the lanes whose data differs from what memory holds.
    pub changing_lanes: &'a mut dyn FnMut() -> u64,
}
