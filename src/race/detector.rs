//! Holds each access against the earlier ones to the same bytes.
//!
//! Waves run in an order that respects barriers and flags, so only earlier accesses can come before
//! a new one. Any other that it meets is a race, whichever of the two ran first.

use std::sync::atomic::Ordering::Relaxed;

use super::clocks::{Clock, ISSUED, NO_NODE, NodeId};
use super::findings::{Conflict, Detail, Findings, Oddity, Party, WarningKind, Weight, keep};
use super::footprint::{LINE, Piece};
use super::ordering::Ordering;
use super::shadow::{Event, GlobalLine, LdsLine, Line, PAGE_LINES, Record, rivals};
use super::watcher::Watch;
use crate::emulator::memory::buffer_at;
use crate::emulator::observer::Touch;
use crate::emulator::registers::{Lanes, ones};
use crate::emulator::step::{AccessKind, QUEUES, Role, Scope, Space};

/// An access that spreads over more lines than this carries data, and raises no flag for its workgroup.
const MOST_FLAG_PIECES: usize = 2;
/// No index leads this far from LDS by a slip.
const FAR_FROM_LDS: u32 = 1 << 20;

pub struct Detector<'a> {
    watch: &'a Watch<'a>,
    pub ordering: Ordering<'a>,
    pub findings: Findings,
    lds: Vec<LdsLine>,
    /// What every live wave knows. Records before it can race with nothing that is to come.
    horizon: Clock,
    /// Counts the horizons, and tells the last that left no record behind.
    sweeps: u64,
    cleared: u64,
    /// The next horizon, and how many waves have yet to pass its barrier.
    upcoming: (Clock, usize),
    /// By wave, its last access to LDS.
    last_in_lds: [u32; 32],
    /// Of the current access, if that was asked.
    changing_lanes: Option<u64>,
}

fn dwords(line: u64, piece: &Piece) -> impl Iterator<Item = u64> {
    let first = line.wrapping_add_signed(piece.line).wrapping_mul(LINE / 4);
    (0..16)
        .filter(|dword| piece.bytes >> (4 * dword) & 15 != 0)
        .map(move |dword| first + dword)
}

impl<'a> Detector<'a> {
    pub fn new(watch: &'a Watch<'a>) -> Self {
        Self {
            watch,
            ordering: Ordering::new(watch.model, &watch.graph),
            findings: Findings::default(),
            lds: Vec::new(),
            horizon: Clock::default(),
            sweeps: 0,
            cleared: 0,
            upcoming: Default::default(),
            last_in_lds: [0; 32],
            changing_lanes: None,
        }
    }

    pub fn begin(&mut self, waves: usize) {
        self.ordering.begin(waves);
        self.lds.iter_mut().for_each(|line| line.written = 0);
        self.sweeps += 1;
        (self.cleared, self.last_in_lds) = (self.sweeps, [0; 32]);
    }

    pub fn complete(&mut self, barrier: usize) {
        let waiting = self
            .ordering
            .waves
            .iter()
            .filter(|wave| wave.is_waiting)
            .count();
        let clock = self.ordering.complete(barrier);
        if barrier == 0 {
            self.upcoming = (clock, waiting);
        }
    }

    pub fn pass(&mut self, wave: usize, barrier: usize) {
        self.ordering.pass(wave, barrier);
        if barrier != 0 || self.upcoming.1 == 0 {
            return;
        }
        self.upcoming.1 -= 1;
        if self.upcoming.1 == 0 {
            self.horizon = std::mem::take(&mut self.upcoming.0);
            self.sweeps += 1;
            let is_over = |(stamps, &last): (&super::clocks::Stamps, &u32)| {
                // Only a copy makes the other queues count.
                let queues = if self.watch.model.has_copies {
                    QUEUES
                } else {
                    1
                };
                stamps[ISSUED] >= last && stamps[..queues].iter().all(|&finished| finished >= last)
            };
            if self.horizon.iter().zip(&self.last_in_lds).all(is_over) {
                self.cleared = self.sweeps;
            }
        }
    }

    #[inline(always)]
    pub fn in_lds(&mut self, event: &Event, first: u64, pieces: &[Piece], touch: &mut Touch) {
        self.changing_lanes = None;
        self.last_in_lds[usize::from(event.wave) % 32] = event.serial;
        let (mut lds, size) = (
            std::mem::take(&mut self.lds),
            u64::from(self.watch.lds_bytes),
        );
        for piece in pieces {
            // Addresses wrap round at 4 GiB.
            let number = first.wrapping_add_signed(piece.line) % (1 << 26);
            let mut piece = piece;
            let clipped;
            if (number + 1) * LINE > size {
                let within = ones(size.saturating_sub(number * LINE) as u32);
                self.beyond_lds(event, number, piece, piece.bytes & !within, touch);
                clipped = Piece {
                    bytes: piece.bytes & within,
                    ..*piece
                };
                piece = &clipped;
                if piece.bytes == 0 {
                    continue;
                }
            }
            if number as usize >= lds.len() {
                lds.resize_with(number as usize + 1, LdsLine::default);
            }
            let own = &mut lds[number as usize];
            if own.swept != self.sweeps {
                match own.swept < self.cleared {
                    true => own.line.clear(),
                    false => own.line.retain(|old| {
                        old.serial > self.horizon[usize::from(old.wave)][old.queue as usize]
                    }),
                }
                own.swept = self.sweeps;
            }
            if own.line.has_rivals(event.kind, piece.bytes) {
                self.meet(&own.line, event, number, piece, touch);
            }
            if event.kind != AccessKind::Write && piece.bytes & !own.written != 0 {
                self.note(
                    WarningKind::UninitializedRead,
                    event,
                    Space::Lds,
                    number,
                    piece.first_of(piece.bytes & !own.written),
                    Weight::Stale,
                );
            }
            if event.kind != AccessKind::Read {
                own.written |= piece.bytes;
            }
            own.line.add(event, piece);
        }
        self.lds = lds;
        if self.watch.model.has_flags[0] {
            self.follow_flags(event, first, pieces, touch);
        }
    }

    fn note(
        &mut self,
        kind: WarningKind,
        event: &Event,
        space: Space,
        line: u64,
        (byte, lane): (u64, u8),
        weight: Weight,
    ) {
        let detail = Detail::Access {
            space,
            lane: lane.into(),
            address: line.wrapping_mul(LINE) + byte,
        };
        self.findings.note(
            kind,
            event.site,
            Oddity {
                workgroup: event.workgroup,
                wave: event.wave.into(),
                detail,
                weight,
            },
        );
    }

    /// Code parks idle lanes at an address beyond any LDS, where the hardware drops their access.
    #[inline(never)]
    fn beyond_lds(&mut self, event: &Event, line: u64, piece: &Piece, bytes: u64, touch: &Touch) {
        if bytes == 0 {
            return;
        }
        let (place, offsets) = (piece.first_of(bytes), &touch.places.offsets.0);
        let address = offsets[usize::from(place.1)];
        let is_far =
            |address: u32| address >= FAR_FROM_LDS && address <= FAR_FROM_LDS.wrapping_neg();
        let is_one_place = Lanes(touch.places.lanes)
            .all(|lane| !is_far(offsets[lane]) || offsets[lane] == address);
        let is_all_ones = touch.places.bytes > 1
            && address % 2 == 1
            && self
                .watch
                .program
                .action(event.site)
                .accesses()
                .iter()
                .any(|access| address.wrapping_sub(access.offset as u32) == u32::MAX);
        // A marker such as 1 << 30, with the instruction's offset on top.
        let is_round = address.wrapping_add(1 << 16) % FAR_FROM_LDS < 1 << 17;
        if is_all_ones
            || address.abs_diff(1 << 31) < FAR_FROM_LDS
            || (is_far(address) && is_one_place && is_round)
        {
            return;
        }
        let is_near = address < self.watch.model.family.core().lds_bytes();
        let weight = if event.kind == AccessKind::Read && is_near {
            Weight::Stale
        } else {
            Weight::Fault
        };
        self.note(
            WarningKind::OutOfBounds,
            event,
            Space::Lds,
            line,
            place,
            weight,
        );
    }

    pub fn in_memory(&mut self, event: &Event, first: u64, pieces: &[Piece], touch: &mut Touch) {
        self.changing_lanes = None;
        let watch = self.watch;
        let (learns, tells) = self.roles(event, touch);
        let is_far = watch.model.links_workgroups;
        let learns = is_far && learns && event.scope == Scope::Device;
        let scope = if event.kind == AccessKind::Write {
            watch.model.store_scope(event, Space::Global)
        } else {
            event.scope
        };
        let release = if is_far && tells && scope == Scope::Device {
            self.ordering.release(event)
        } else {
            NO_NODE
        };
        let (mut seen, mut grown) = (Vec::new(), 0);
        let rivalry = watch.model.rivalry(event, Space::Global);
        let number = |piece: &Piece| first.wrapping_add_signed(piece.line);
        for pieces in pieces.chunk_by(|a, b| number(a) / PAGE_LINES == number(b) / PAGE_LINES) {
            if buffer_at(number(&pieces[0]).wrapping_mul(LINE))
                .is_some_and(|(_, offset)| offset < 0)
            {
                let place = pieces[0].first_of(pieces[0].bytes);
                self.note(
                    WarningKind::OutOfBounds,
                    event,
                    Space::Global,
                    number(&pieces[0]),
                    place,
                    Weight::Harmless,
                );
            }
            let mut page = watch.shadow.page(number(&pieces[0]) / PAGE_LINES).lock();
            for piece in pieces {
                let own = &mut page[(number(piece) % PAGE_LINES) as usize];
                if own.line.has_rivals(rivalry, piece.bytes)
                    && !self.meet(&own.line, event, number(piece), piece, touch)
                {
                    let could_race = |&kind: &usize| {
                        own.line.bytes[kind] & piece.bytes != 0
                            && own.left_out[kind].is_some_and(|least| {
                                least.min(scope) < Scope::Device
                                    || (event.scope < Scope::Device
                                        && kind != AccessKind::Read as usize)
                            })
                    };
                    self.findings.needs_all_records |= rivals(rivalry).iter().any(could_race);
                }
                if !watch.keeps_all_records && own.has_witness(event, piece.bytes) {
                    let least = &mut own.left_out[event.kind as usize];
                    if least.is_none_or(|least| event.scope < least) {
                        *least = Some(event.scope);
                    }
                } else {
                    grown += own.line.add(event, piece);
                }
                if learns || release != NO_NODE {
                    self.exchange(own, event, piece, learns.then_some(&mut seen), release);
                }
            }
        }
        if grown > 0 {
            watch.shadow.bytes.fetch_add(grown as u64, Relaxed);
        }
        seen.dedup();
        seen.into_iter()
            .for_each(|node| self.ordering.see(event, node));
        if watch.model.has_flags[1] {
            self.follow_flags(event, first, pieces, touch);
        }
    }

    /// Takes what the dwords tell of other workgroups, and leaves this one's release there.
    fn exchange(
        &self,
        line: &mut GlobalLine,
        event: &Event,
        piece: &Piece,
        mut seen: Option<&mut Vec<NodeId>>,
        release: NodeId,
    ) {
        let mut last = (NO_NODE, release);
        for dword in dwords(0, &Piece { line: 0, ..*piece }) {
            let old = line.published(dword as usize);
            seen.iter_mut()
                .for_each(|seen| seen.extend(Some(old).filter(|&old| old != NO_NODE)));
            if release != NO_NODE {
                // A store to a part of the dword leaves the flags in its other bytes.
                let adds =
                    event.kind == AccessKind::Atomic || !piece.bytes >> (4 * dword) & 15 != 0;
                if adds && last.0 != old {
                    last = (old, self.watch.graph.lock().join(old, release));
                }
                line.publish(dword as usize, if adds { last.1 } else { release });
            }
        }
    }

    /// Whether the access may be the reading of a flag, and whether the raising of one.
    fn roles(&self, event: &Event, touch: &Touch) -> (bool, bool) {
        match (event.kind, touch.role) {
            (_, Some((Role::Float, _))) => (false, false),
            (_, Some((_, returns))) => (returns, true),
            (AccessKind::Read, _) => (event.scope > Scope::Plain && !event.is_copy, false),
            _ => (
                false,
                touch.places.bytes <= 8
                    && self.watch.model.store_scope(event, touch.places.space) > Scope::Plain,
            ),
        }
    }

    fn follow_flags(&mut self, event: &Event, first: u64, pieces: &[Piece], touch: &Touch) {
        let (learns, tells) = self.roles(event, touch);
        self.findings.depends_on_order |= learns;
        let all = || pieces.iter().flat_map(|piece| dwords(first, piece));
        if tells && pieces.len() <= MOST_FLAG_PIECES {
            let adds = event.kind == AccessKind::Atomic || touch.places.bytes < 4;
            self.ordering
                .raise_flags(event, touch.places.space, adds, all());
        }
        if learns && pieces.len() <= MOST_FLAG_PIECES {
            self.ordering.read_flags(event, touch.places.space, all());
        }
    }

    /// Returns whether the access races with one of the line's records.
    #[inline(never)]
    fn meet(
        &mut self,
        line: &Line,
        event: &Event,
        number: u64,
        piece: &Piece,
        touch: &mut Touch,
    ) -> bool {
        let (space, mut races) = (touch.places.space, false);
        for &kind in rivals(self.watch.model.rivalry(event, space))
            .iter()
            .filter(|&&kind| line.bytes[kind] & piece.bytes != 0)
        {
            for old in line.records[kind]
                .iter()
                .filter(|old| old.bytes & piece.bytes != 0)
            {
                let Some(missing) = self.ordering.missing(&old.event, event, space) else {
                    continue;
                };
                races = true;
                let sites = (
                    old.event.site.min(event.site),
                    old.event.site.max(event.site),
                );
                if old.event.workgroup != event.workgroup && self.watch.is_parallel {
                    self.watch.workgroups_conflict.store(true, Relaxed);
                }
                if self
                    .findings
                    .conflicts
                    .get(&sites)
                    .is_some_and(|known| !known.same_value)
                {
                    continue;
                }
                let differing = self.differing_bytes(line, old, event, piece, touch);
                let (byte, lane) = piece.first_of(if differing != 0 {
                    differing
                } else {
                    old.bytes & piece.bytes
                });
                keep(
                    &mut self.findings.conflicts,
                    Conflict {
                        parties: [
                            Party {
                                event: old.event,
                                lane: old.lanes[byte as usize / 4],
                            },
                            Party {
                                event: *event,
                                lane,
                            },
                        ],
                        space,
                        address: number.wrapping_mul(LINE) + byte,
                        missing,
                        since: self.ordering.waves[usize::from(event.wave)].since,
                        same_value: differing == 0,
                    },
                );
            }
        }
        races
    }

    /// The shared bytes on which the outcome depends on the order of the two.
    fn differing_bytes(
        &mut self,
        line: &Line,
        old: &Record,
        new: &Event,
        piece: &Piece,
        touch: &mut Touch,
    ) -> u64 {
        let shared = old.bytes & piece.bytes;
        let (reader, writer) = match (old.event.kind, new.kind) {
            (AccessKind::Write, AccessKind::Write) => (None, new),
            (AccessKind::Read, AccessKind::Write) => (Some(&old.event), new),
            (AccessKind::Write, AccessKind::Read) => (Some(new), &old.event),
            _ => return shared,
        };
        // A reader that has stored the bytes itself meets the same value, if the two writes agree.
        let is_own = |reader: &Event, own: &Event| {
            let is_beside = own.epoch == writer.epoch || own.workgroup != writer.workgroup;
            own.is_in_wave_of(reader)
                && !own.is_in_wave_of(writer)
                && own.serial < reader.serial
                && is_beside
        };
        let stored = |reader| {
            line.records[AccessKind::Write as usize]
                .iter()
                .filter(|own| is_own(reader, &own.event))
                .fold(0, |all, own| all | own.bytes)
        };
        let mut differing = reader.map_or(0, |reader| shared & !stored(reader));
        if new.kind == AccessKind::Write && differing == 0 {
            let changing = *self
                .changing_lanes
                .get_or_insert_with(&mut *touch.changing_lanes);
            let changed = (0..16).filter(|&dword| changing >> piece.lanes[dword] & 1 != 0);
            differing = shared & changed.fold(0, |all, dword| all | 15 << (4 * dword));
        }
        differing
    }
}
