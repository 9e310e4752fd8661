//! The observer of a check: it follows each wave's waits and barriers, and counts what ran.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::clocks::Graph;
use super::detector::Detector;
use super::findings::{Detail, Findings, Oddity, Usage, WarningKind, Weight, mark};
use super::footprint::Footprints;
use super::model::Model;
use super::shadow::{Event, GlobalShadow};
use crate::emulator::banks::Rule;
use crate::emulator::memory::{KERNEL_ARGUMENTS, Sparse, buffer_at};
use crate::emulator::observer::{Observer, Touch, Workgroup};
use crate::emulator::program::Program;
use crate::emulator::step::{AccessKind, Action, Halt, Queue, Scope, SiteId, Space};
use crate::isa::Family;

const NO_READS: [[(SiteId, u64); 4]; 32] = [[(0, u64::MAX); 4]; 32];
/// A dword that no memory has.
const ANY_FLAG: u64 = u64::MAX;

/// What the watchers of one run share.
pub struct Watch<'a> {
    pub program: &'a Program,
    pub model: &'a Model,
    /// `None` where only LDS is watched.
    pub memory: Option<&'a Sparse<'a>>,
    pub lds_bytes: u32,
    /// Otherwise an access that other workgroups have made too leaves no record.
    pub keeps_all_records: bool,
    /// Then a conflict between workgroups ends the run, since its details would be chance.
    pub is_parallel: bool,
    pub most_bytes: u64,
    pub shadow: GlobalShadow,
    pub graph: Mutex<Graph>,
    pub workgroups_conflict: AtomicBool,
}

impl<'a> Watch<'a> {
    pub fn of_lds(program: &'a Program, model: &'a Model, lds_bytes: u32) -> Self {
        Self {
            program,
            model,
            memory: None,
            lds_bytes,
            keeps_all_records: false,
            is_parallel: false,
            most_bytes: u64::MAX,
            shadow: Default::default(),
            graph: Default::default(),
            workgroups_conflict: false.into(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    usage: Usage,
    /// The last workgroup that ran the site, from 1, and its waves that did.
    workgroup: u32,
    waves: u32,
}

pub struct Watcher<'a> {
    watch: &'a Watch<'a>,
    detector: Detector<'a>,
    footprints: Footprints,
    workgroup: Workgroup,
    marks: Vec<u8>,
    tallies: Vec<Tally>,
    /// For each wave, its last instruction.
    previous: [SiteId; 32],
    /// The lanes of the current instruction that landed in LDS, and those in global memory.
    landed: [u64; 2],
    /// For each wave, its last plain reads: the site, and the address of the first lane.
    reads: [[(SiteId, u64); 4]; 32],
    ended: Option<usize>,
}

impl<'a> Watcher<'a> {
    pub fn new(watch: &'a Watch<'a>) -> Self {
        let sites = watch.program.ids().len();
        Self {
            watch,
            detector: Detector::new(watch),
            footprints: Footprints::default(),
            workgroup: Workgroup::default(),
            marks: vec![0; sites],
            tallies: vec![Tally::default(); sites],
            previous: [0; 32],
            landed: [0; 2],
            reads: NO_READS,
            ended: None,
        }
    }

    pub fn finish(self) -> Findings {
        let used = (0..)
            .zip(self.tallies)
            .filter(|(_, tally)| tally.usage.executions > 0);
        Findings {
            marks: self.marks,
            usages: used.map(|(site, tally)| (site, tally.usage)).collect(),
            ..self.detector.findings
        }
    }

    /// A log shows neither global addresses nor when a read happened, so all its flags count as one.
    pub fn raise_any_flag(&mut self, wave: usize, site: SiteId, space: Space) {
        let ordering = &mut self.detector.ordering;
        let event = Event {
            serial: ordering.waves[wave].counters.issued + 1,
            ..Event::plain(site, 0, wave as u8, AccessKind::Atomic)
        };
        ordering.raise_flags(&event, space, true, std::iter::once(ANY_FLAG));
    }

    pub fn read_any_flag(&mut self, wave: usize) {
        let event = Event::plain(0, 0, wave as u8, AccessKind::Atomic);
        for space in [Space::Lds, Space::Global] {
            self.detector
                .ordering
                .read_flags(&event, space, std::iter::once(ANY_FLAG));
        }
    }

    fn note(
        &mut self,
        kind: WarningKind,
        site: SiteId,
        wave: usize,
        detail: Detail,
        weight: Weight,
    ) {
        let oddity = Oddity {
            workgroup: self.workgroup.number as u32,
            wave,
            detail,
            weight,
        };
        self.detector.findings.note(kind, site, oddity);
    }

    #[inline(never)]
    fn check_registers(&mut self, wave: usize, site: SiteId, exec: u64) {
        let program = self.watch.program;
        if let Some(load) = self.detector.ordering.waves[wave].counters.awaited_by(
            program,
            program.facts(site),
            exec,
        ) {
            // The first use is where the wait belongs.
            let mut known = self.detector.findings.oddities.values();
            if !known.any(|oddity| matches!(oddity.detail, Detail::Load(other) if other == load)) {
                self.note(
                    WarningKind::EarlyUse,
                    site,
                    wave,
                    Detail::Load(load),
                    Weight::Fault,
                );
            }
        }
    }

    #[inline(always)]
    fn count(&mut self, wave: usize, site: SiteId, exec: u64) {
        let (program, family) = (self.watch.program, self.watch.model.family);
        let (facts, action) = (program.facts(site), program.action(site));
        let counters = &mut self.detector.ordering.waves[wave].counters;
        if let Some(queue) = facts.queue {
            counters.issued += 1;
            let [in_lds, in_memory] = std::mem::take(&mut self.landed);
            if action.is_flat() {
                // It counts for both. Before RDNA, the counter that it does not need may drop at once.
                let both = family >= Family::Rdna1 || exec == 0;
                for (queue, lanes) in [(Queue::Lds, in_lds), (queue, exec & !in_lds)] {
                    if lanes != 0 || both {
                        counters.push(
                            family,
                            queue,
                            site,
                            facts.writes.first().filter(|_| lanes != 0),
                            lanes,
                        );
                    }
                }
            } else {
                counters.push(family, queue, site, facts.writes.first(), exec);
            }
            if exec != 0 || in_lds | in_memory != 0 {
                self.tally(wave, site, in_lds != 0);
            }
        }
        match action {
            Action::Wait(limits) => self.detector.ordering.waves[wave].counters.wait(limits),
            Action::Fence(fence) => self.detector.ordering.fence(wave, *fence, facts.queue),
            _ => {}
        }
    }

    #[inline(always)]
    fn tally(&mut self, wave: usize, site: SiteId, is_in_lds: bool) {
        let (tally, workgroup) = (
            &mut self.tallies[site as usize],
            self.workgroup.number as u32 + 1,
        );
        let mut marks = mark::ACCESSED | if is_in_lds { mark::IN_LDS } else { 0 };
        if tally.workgroup != workgroup {
            marks |= if tally.workgroup != 0 {
                mark::IN_TWO_WORKGROUPS
            } else {
                0
            };
            (tally.workgroup, tally.waves) = (workgroup, 0);
        }
        marks |= if tally.waves >> wave & 1 != 0 {
            mark::REPEATED
        } else {
            0
        };
        marks |= if tally.waves & !(1 << wave) != 0 {
            mark::IN_TWO_WAVES
        } else {
            0
        };
        tally.waves |= 1 << wave;
        tally.usage.executions += 1;
        self.marks[site as usize] |= marks;
    }

    /// Compilers build the atomics that the hardware lacks from a plain read and a loop that swaps
    /// until it finds what it expected. A stale value only costs that loop a turn.
    fn match_retry(&mut self, event: &Event, address: u64) {
        let reads = &mut self.reads[usize::from(event.wave)];
        if event.kind == AccessKind::Read {
            reads.rotate_right(1);
            reads[0] = (event.site, address);
        } else if self.watch.model.flow.retries[event.site as usize]
            && let Some(read) = reads.iter_mut().find(|read| read.1 == address)
        {
            self.tallies[std::mem::replace(read, NO_READS[0][0]).0 as usize]
                .usage
                .retried += 1;
        }
    }
}

impl Observer for Watcher<'_> {
    fn begin(&mut self, workgroup: Workgroup) {
        self.workgroup = workgroup;
        self.detector.begin(workgroup.waves);
        // No instruction follows the step after the kernel.
        self.previous = [self.watch.program.functions[0].end; 32];
        self.ended = None;
        if self.watch.model.has_retries {
            self.reads = NO_READS;
        }
    }

    #[inline(always)]
    fn access(&mut self, mut touch: Touch) {
        let (places, site, model) = (touch.places, touch.site, self.watch.model);
        let is_lds = places.space == Space::Lds;
        self.landed[usize::from(!is_lds)] |= places.lanes;
        let first = places.address(places.lanes.trailing_zeros() as usize);
        let argument = first.wrapping_sub(KERNEL_ARGUMENTS - 0x200);
        if !is_lds && touch.kind == AccessKind::Read && argument < 1 << 21 {
            if self.workgroup.number < 2 && touch.wave == 0 && first >= KERNEL_ARGUMENTS {
                let dwords = (first - KERNEL_ARGUMENTS) / 4..;
                self.detector
                    .findings
                    .loaded_arguments
                    .extend(dwords.take(places.bytes.div_ceil(4) as usize));
            }
            return;
        }
        let (order, is_poll) = (
            &self.detector.ordering.waves[touch.wave],
            model.flow.polls[site as usize],
        );
        let queue = self
            .watch
            .program
            .facts(site)
            .queue
            .filter(|_| !is_lds || touch.is_copy);
        let is_atomic = is_poll || touch.kind == AccessKind::Atomic;
        let event = Event {
            site,
            serial: order.counters.issued + 1,
            workgroup: self.workgroup.number as u32,
            epoch: order.epoch,
            wave: touch.wave as u8,
            kind: touch.kind,
            queue: queue.unwrap_or(Queue::Lds),
            scope: match touch.scope {
                _ if is_lds && touch.is_copy => Scope::Plain,
                Scope::Plain if is_atomic => Scope::Workgroup,
                scope => scope,
            },
            is_copy: touch.is_copy,
            is_poll,
        };
        let (line, footprint) = self.footprints.of(places);
        if is_lds {
            let reads = touch.kind == AccessKind::Read;
            let cost = footprint.costs[usize::from(reads)].get_or_insert_with(|| {
                Rule::of(model.family, places.bytes, reads).cost(
                    &places.offsets.0,
                    places.lanes,
                    places.bytes,
                )
            });
            self.tallies[site as usize].usage.cost.add(*cost);
            self.detector
                .in_lds(&event, line, &footprint.pieces, &mut touch);
        } else {
            let is_first_time = self.marks[site as usize] & mark::ACCESSED == 0;
            if is_first_time && let Some((buffer, 0..0x8000_0000)) = buffer_at(first) {
                self.detector.findings.used_buffers.insert(buffer);
            }
            self.detector
                .in_memory(&event, line, &footprint.pieces, &mut touch);
        }
        if model.has_retries {
            self.match_retry(&event, first);
        }
    }

    /// What only a runtime would provide, or a capture lacks, is no fault of the kernel.
    fn forgives(
        &mut self,
        wave: usize,
        site: SiteId,
        space: Space,
        lane: usize,
        address: u64,
    ) -> bool {
        let is_fault =
            space != Space::Global || !self.watch.memory.is_some_and(|it| it.is_unknown(address));
        if is_fault {
            self.note(
                WarningKind::OutOfBounds,
                site,
                wave,
                Detail::Access {
                    space,
                    lane,
                    address,
                },
                Weight::Fault,
            );
        }
        is_fault
    }

    #[inline(always)]
    fn executed(&mut self, wave: usize, site: SiteId, exec: u64) {
        let previous = std::mem::replace(&mut self.previous[wave % 32], site);
        self.marks[previous as usize] |= if previous + 1 == site {
            mark::FELL
        } else {
            mark::JUMPED
        };
        let rule = &self.watch.model.sites[site as usize];
        if self.detector.ordering.waves[wave]
            .counters
            .may_await(&rule.registers)
        {
            self.check_registers(wave, site, exec);
        }
        if rule.is_counted {
            self.count(wave, site, exec);
        }
    }

    fn signal(&mut self, wave: usize, site: SiteId, barrier: usize) {
        self.detector.ordering.waves[wave].since = site;
        self.detector.ordering.signal(wave, barrier);
    }

    fn complete(&mut self, barrier: usize) {
        let waves = &self.detector.ordering.waves;
        if let (0, Some(ended)) = (barrier, self.ended)
            && let Some(wave) = waves
                .iter()
                .position(|wave| wave.is_waiting)
                .filter(|_| !waves[ended].is_waiting)
        {
            self.note(
                WarningKind::BarrierMismatch,
                waves[wave].since,
                wave,
                Detail::EndedWave(ended),
                Weight::Harmless,
            );
        }
        self.detector.complete(barrier);
    }

    fn pass(&mut self, wave: usize, barrier: usize) {
        self.detector.pass(wave, barrier);
    }

    fn end(&mut self, wave: usize) {
        self.ended.get_or_insert(wave);
        self.detector.ordering.end(wave);
    }

    fn gives_up(&mut self) -> Option<Halt> {
        let watch = self.watch;
        let graph = if watch.model.links_workgroups {
            watch.graph.lock().bytes()
        } else {
            0
        };
        self.detector.findings.is_out_of_memory |= watch.shadow.bytes.load(Relaxed) + graph as u64
            > watch.most_bytes
            || watch.memory.is_some_and(Sparse::is_full);
        let is_unsure = watch.is_parallel && watch.workgroups_conflict.load(Relaxed);
        (self.detector.findings.is_out_of_memory || is_unsure).then_some(Halt::GIVEN_UP)
    }
}
