//! An observer that counts, for each instruction, what follows exactly from the execution.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::banks::Rule;
use super::observer::{Observer, Places, Touch, Workgroup};
use super::program::Program;
use super::registers::Lanes;
use super::step::{AccessKind, Action, Halt, SiteId, Space};
use crate::isa::Family;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// By a wave.
    pub executions: u64,
    /// The active lanes of all executions.
    pub lanes: u64,
    /// What vector accesses to global memory ask for, by [`AccessKind`].
    pub bytes: [u64; 3],
    /// The distinct cache lines of each such access, and those beyond what its bytes would fill.
    pub lines: u64,
    pub extra_lines: u64,
    pub lds_bytes: u64,
    /// With those lost to bank conflicts.
    pub lds_cycles: u64,
    pub conflict_cycles: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.executions += other.executions;
        self.lanes += other.lanes;
        self.bytes = [0, 1, 2].map(|kind| self.bytes[kind] + other.bytes[kind]);
        self.lines += other.lines;
        self.extra_lines += other.extra_lines;
        self.lds_bytes += other.lds_bytes;
        self.lds_cycles += other.lds_cycles;
        self.conflict_cycles += other.conflict_cycles;
    }
}

pub struct Counter<'a> {
    program: &'a Program,
    /// Ends the launch.
    is_given_up: &'a AtomicBool,
    pub waves: u64,
    /// By site.
    pub tallies: Vec<Tally>,
}

/// Of the vector cache next to a compute unit.
fn line_bytes(family: Family) -> u64 {
    if family <= Family::Cdna2 { 64 } else { 128 }
}

impl<'a> Counter<'a> {
    pub fn new(program: &'a Program, is_given_up: &'a AtomicBool) -> Self {
        Self {
            program,
            is_given_up,
            waves: 0,
            tallies: vec![Tally::default(); program.ids().len()],
        }
    }

    pub fn add(mut self, other: Self) -> Self {
        self.waves += other.waves;
        self.tallies
            .iter_mut()
            .zip(&other.tallies)
            .for_each(|(own, other)| own.add(other));
        self
    }
}

fn distinct_lines(places: &Places, line: u64) -> u64 {
    let (mut lines, mut count) = ([0; 128], 0usize);
    for lane in Lanes(places.lanes) {
        let first = places.address(lane);
        for number in [first, first.wrapping_add(u64::from(places.bytes) - 1)].map(|it| it / line) {
            if count == 0 || lines[count - 1] != number {
                lines[count] = number;
                count += 1;
            }
        }
    }
    lines[..count].sort_unstable();
    lines[..count].chunk_by(u64::eq).count() as u64
}

impl Observer for Counter<'_> {
    fn begin(&mut self, workgroup: Workgroup) {
        self.waves += workgroup.waves as u64;
    }

    fn access(&mut self, touch: Touch) {
        let (places, family) = (touch.places, self.program.family);
        let tally = &mut self.tallies[touch.site as usize];
        let bytes = u64::from(places.lanes.count_ones() * places.bytes);
        if places.space == Space::Lds {
            let rule = Rule::of(family, places.bytes, touch.kind == AccessKind::Read);
            let cost = rule.cost(&places.offsets.0, places.lanes, places.bytes);
            tally.lds_bytes += bytes;
            tally.lds_cycles += cost.phases + cost.extra_cycles;
            tally.conflict_cycles += cost.extra_cycles;
        } else if !matches!(self.program.action(touch.site), Action::ScalarLoad(_)) {
            let lines = distinct_lines(places, line_bytes(family));
            tally.bytes[touch.kind as usize] += bytes;
            tally.lines += lines;
            tally.extra_lines += lines.saturating_sub(bytes.div_ceil(line_bytes(family)));
        }
    }

    #[inline(always)]
    fn executed(&mut self, _wave: usize, site: SiteId, exec: u64) {
        let tally = &mut self.tallies[site as usize];
        tally.executions += 1;
        tally.lanes += u64::from(exec.count_ones());
    }

    fn gives_up(&mut self) -> Option<Halt> {
        self.is_given_up.load(Relaxed).then_some(Halt::GIVEN_UP)
    }
}
