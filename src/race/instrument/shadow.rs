//! `inline-shadow`: each access leaves its tag in a shadow of its cells, and looks for a rival in the others.
//!
//! From the top, a tag has the number of barriers passed, the wave, the site and a digest of the data.
//! Two tags conflict if they agree in the barriers and differ in the wave. An access stores its own
//! tag before it loads the others, so two at once cannot miss each other.
//!
//! Writes have one shadow. Reads and atomics may share a cell, so each has two, for two colours of waves.

use super::assembler::Source::{N, S, V};
use super::assembler::{Data, Place, SWAP, s, v, v3};
use super::pen::{PLACE, Pen, Probe, WAVE, given};
use super::survey::{LdsSite, Survey};
use super::table::{self, SLOT_BYTES};
use crate::emulator::step::{Access, AccessKind, Action, Barrier, Scope, SiteId, Space};
use crate::race::findings::{Conflict, Party, UNKNOWN_LANE};
use crate::race::ordering::Missing;
use crate::race::shadow::Event;
use crate::recording::dispatch::probed::{Room, SPREADER, parameter};

pub const MOST_SITES: usize = 2048;
const DIGEST_BITS: u32 = 4;
/// Bit N is the colour of wave N. Partners in a reduction differ in one bit of N, and so in their colour.
const COLOURS: u32 = 0x9669_6996;
/// The places of the wave's own shadows, from that of the writes. Those of the other colour are negative.
const OF_WRITES: i32 = 0;
const OF_READS: i32 = 1;
const OF_ATOMICS: i32 = 2;
/// Of a site: a write with an equal digest, one with another, and any other rival. Then the same, of a wave in doubt.
const SLOTS: u32 = 8;
const OTHER_DATA: u32 = 1;
const OTHER_KIND: u32 = 2;
const IN_DOUBT: u32 = 4;

const LDS_END: u8 = 0;
const WRITES: u8 = 3;
const READS: u8 = 5;
/// On gfx12 a write counts for the next stretch from the signal on, and a read from the wait on.
const WRITE_TAG: u8 = 7;
const READ_TAG: u8 = 8;
/// Not zero once a flag may order this wave's accesses. Bit 1 tells that since the last signal, and
/// the sign that the count of barriers has run over.
const DOUBT: u8 = 9;
const LESS_ONE_WAVE: u8 = 10;

const INDEX: u16 = 0;
const LEAST: u16 = 1;
const TAGS: u16 = 2;
const OLD: u16 = 6;

pub struct Shadow {
    /// Those with a probe. A read that waits for a flag has none.
    sites: Vec<SiteId>,
    pub cell_bytes: u32,
    /// The lowest bit of the wave.
    wave_bit: u32,
    has_atomics: bool,
}

fn kind_of(lds: &LdsSite) -> AccessKind {
    match lds.kind {
        AccessKind::Write if lds.scope > Scope::Plain && !lds.is_copy => AccessKind::Atomic,
        kind => kind,
    }
}

impl Shadow {
    pub fn new(survey: &Survey) -> Self {
        let waits = |site: SiteId, lds: &LdsSite| {
            survey.model.flow.polls[site as usize]
                || lds.kind == AccessKind::Read && survey.flag_roles(site).0
        };
        let sites = Vec::from_iter(
            survey
                .lds_sites()
                .filter(|&(site, lds)| !waits(site, lds))
                .map(|it| it.0),
        );
        let widths = survey.lds_sites().map(|(_, lds)| lds.parts[0].0.bytes);
        Self {
            cell_bytes: widths.fold(4, u32::min),
            wave_bit: DIGEST_BITS + sites.len().next_power_of_two().ilog2(),
            has_atomics: survey
                .lds_sites()
                .any(|(_, lds)| kind_of(lds) == AccessKind::Atomic),
            sites,
        }
    }

    pub fn shadows(&self) -> u32 {
        if self.has_atomics { 5 } else { 3 }
    }

    pub fn table_bytes(&self) -> u32 {
        self.sites.len() as u32 * SLOTS * SLOT_BYTES
    }

    fn access(&self, pen: &mut Pen, number: u32, lds: &LdsSite) {
        let (kind, addresses, tag) = (kind_of(lds), pen.locate(lds.locator), pen.temporary);
        let [tags, old, index] = [TAGS, OLD, INDEX].map(|it| pen.own_vector(it));
        let is_late = kind == AccessKind::Read && pen.is_gfx12();
        let own_tag = pen.own_scalar(if is_late { READ_TAG } else { WRITE_TAG });
        let (own, rivals): (_, &[i32]) = match kind {
            AccessKind::Read => (OF_READS, &[OF_WRITES, OF_ATOMICS, -OF_ATOMICS]),
            AccessKind::Write => (OF_WRITES, &[OF_READS, -OF_READS, OF_ATOMICS, -OF_ATOMICS]),
            AccessKind::Atomic => (OF_ATOMICS, &[OF_WRITES, OF_READS, -OF_READS]),
        };
        let rivals = rivals
            .iter()
            .filter(|it| self.has_atomics || it.abs() != OF_ATOMICS);
        let cells = lds.parts[0].0.bytes / self.cell_bytes;
        let chunks = || {
            (0..cells)
                .step_by(4)
                .map(|first| (first, (cells - first).min(4)))
        };
        let place = |shadow, cell: u32| Place(shadow, index, 4 * cell as i32);
        for (part, &(access, data)) in lds.parts.iter().enumerate() {
            if part == 0 || own == OF_WRITES {
                pen.scalar(s::OR, tag, S(own_tag), N(number << DIGEST_BITS));
                let copies = if own == OF_WRITES { 1 } else { cells.min(4) };
                (0..copies as u16).for_each(|cell| pen.copy(tags + cell, S(tag)));
            }
            self.find_cell(pen, addresses, access);
            let shadow = point_to(pen, own);
            if own == OF_WRITES {
                for (first, count) in chunks() {
                    for cell in first..first + count {
                        let stored = data.map_or(tags, |data| self.tag_write(pen, lds, data, cell));
                        pen.atomic(SWAP, old + cell as u16 % 4, place(shadow, cell), stored);
                    }
                    compare(pen, count, first == 0, data.is_some());
                }
                self.judge(pen, number * SLOTS, addresses, access);
            } else {
                chunks().for_each(|(first, count)| pen.store(place(shadow, first), count, tags));
            }
            for (turn, &rival) in rivals.clone().enumerate() {
                let shadow = point_to(pen, rival);
                for (first, count) in chunks() {
                    pen.load(old, count, place(shadow, first));
                    compare(pen, count, turn == 0 && first == 0, false);
                }
            }
            self.judge(pen, number * SLOTS + OTHER_KIND, addresses, access);
        }
    }

    /// Whatever misses LDS goes to the spare cells after it.
    fn find_cell(&self, pen: &mut Pen, mut addresses: u16, access: &Access) {
        let (index, end) = (pen.own_vector(INDEX), pen.own_scalar(LDS_END));
        if access.offset != 0 {
            pen.vector(
                v::ADD,
                index,
                N(access.offset as u32),
                std::mem::replace(&mut addresses, index),
            );
        }
        pen.vector(v::MIN, index, S(end), addresses);
        if self.cell_bytes > 1 {
            pen.vector(v::AND, index, N(self.cell_bytes.wrapping_neg()), index);
        }
        if self.cell_bytes < 4 {
            pen.vector(v::LEFT, index, N(2 / self.cell_bytes), index);
        }
    }

    /// Returns the register with the tag that a write leaves in one of its cells.
    fn tag_write(&self, pen: &mut Pen, lds: &LdsSite, data: Data, cell: u32) -> u16 {
        let (tags, tag, [spreader, upper]) = (
            pen.own_vector(TAGS),
            pen.temporary,
            [pen.mask, pen.mask + 1],
        );
        let (own, byte) = (tags + cell as u16 % 4, cell * self.cell_bytes);
        if cell == 0 {
            pen.set(spreader, N(SPREADER));
            pen.scalar(s::RIGHT, upper, S(tag), N(DIGEST_BITS));
        }
        let mut value = data.number + byte as u16 / 4;
        if data.is_accumulator {
            pen.read_accumulator(own, std::mem::replace(&mut value, own));
        }
        if self.cell_bytes < 4 {
            pen.vector3(
                v3::FIELD,
                own,
                [
                    V(std::mem::replace(&mut value, own)),
                    N(lds.shift + byte % 4 * 8),
                    N(8 * self.cell_bytes),
                ],
            );
        }
        pen.vector3(v3::MUL, own, [V(value), S(spreader)]);
        pen.vector3(v3::ALIGN, own, [S(upper), V(own), N(32 - DIGEST_BITS)]);
        own
    }

    fn judge(&self, pen: &mut Pen, slot: u32, addresses: u16, access: &Access) {
        let (words, least, doubt) = (
            pen.own_vector(OLD),
            pen.own_vector(LEAST),
            pen.own_scalar(DOUBT),
        );
        let (mask, limit, temporary) = (pen.mask, pen.constant, pen.temporary);
        pen.compare_lanes(v3::LESS, mask, V(least), V(limit));
        table::report(pen, words, addresses, access.offset, |pen| {
            pen.copy(words, V(least));
            pen.vector(
                v::AND,
                least,
                N(if slot % SLOTS == OTHER_KIND {
                    0
                } else {
                    (1 << DIGEST_BITS) - 1
                }),
                least,
            );
            pen.vector(v::MIN, least, N(OTHER_DATA), least);
            pen.scalar(s::MIN, temporary, S(doubt), N(1));
            pen.scalar(s::MUL, temporary, S(temporary), N(IN_DOUBT));
            pen.scalar(s::ADD, temporary, S(temporary), N(slot));
            pen.vector(v::ADD, least, S(temporary), least);
            pen.vector(v::LEFT, least, N(SLOT_BYTES.ilog2()), least);
            least
        });
    }

    fn count_barrier(&self, pen: &mut Pen, barrier: Barrier) {
        let (tag, doubt, temporary) = (
            pen.own_scalar(WRITE_TAG),
            pen.own_scalar(DOUBT),
            pen.temporary,
        );
        if !matches!(barrier, Barrier::Wait { .. }) {
            pen.scalar(s::ADD, tag, S(tag), N(32 << self.wave_bit));
            pen.scalar(s::SIGNED_RIGHT, temporary, S(tag), N(31));
            pen.scalar(s::OR, doubt, S(doubt), S(temporary));
        }
        match barrier {
            Barrier::Meet => pen.scalar(s::SIGNED_RIGHT, doubt, S(doubt), N(2)),
            Barrier::Signal { .. } => pen.scalar(s::AND, doubt, S(doubt), N(!2)),
            _ => {
                pen.scalar(s::SIGNED_RIGHT, doubt, S(doubt), N(1));
                let read_tag = pen.own_scalar(READ_TAG);
                pen.set(read_tag, S(tag));
            }
        }
    }

    /// The conflicts in the table, each with whether a flag may order it.
    pub fn conflicts(
        &self,
        survey: &Survey,
        room: &Room,
        head: &[u8],
        lds_bytes: u32,
    ) -> Vec<(Conflict, bool)> {
        let conflict = |slot: u32| {
            let entry = table::entry(room, head, slot).filter(|entry| entry.address < lds_bytes)?;
            let difference = entry.detail.wrapping_add(1 << self.wave_bit);
            let number = slot / SLOTS;
            let other = (difference % (1 << self.wave_bit)) >> DIGEST_BITS ^ number;
            let party = |number: u32, wave: u8, lane: u8| {
                let site = *self.sites.get(number as usize)?;
                let lds = survey.lds[site as usize].as_ref()?;
                let event = Event {
                    is_copy: lds.is_copy,
                    ..Event::plain(site, room.workgroup_at(entry.place), wave, kind_of(lds))
                };
                Some(Party { event, lane })
            };
            let parties = [
                party(
                    other,
                    entry.wave ^ (difference >> self.wave_bit) as u8,
                    UNKNOWN_LANE,
                )?,
                party(number, entry.wave, entry.lane)?,
            ];
            let mut conflict = Conflict {
                parties,
                space: Space::Lds,
                address: entry.address.into(),
                missing: Missing::Barrier,
                since: last_barrier(survey, parties.map(|party| party.event.site)),
                same_value: false,
            };
            conflict.same_value = slot.is_multiple_of(IN_DOUBT) && conflict.is_overlap();
            Some((conflict, slot % SLOTS >= IN_DOUBT))
        };
        let mut all = Vec::from_iter((0..self.sites.len() as u32 * SLOTS).filter_map(conflict));
        // Where waves write equal values, a reader meets the others' writes beside its own.
        let writes_equal = |site: SiteId| {
            let overlaps = all.iter().map(|it| &it.0).filter(|it| {
                it.is_overlap() && it.parties.iter().any(|party| party.event.site == site)
            });
            overlaps.map(|it| it.same_value).min() == Some(true)
        };
        let equal = Vec::from_iter(
            self.sites
                .iter()
                .copied()
                .filter(|&site| writes_equal(site)),
        );
        for (conflict, _) in all
            .iter_mut()
            .filter(|it| it.0.site_of(AccessKind::Read).is_some())
        {
            conflict.same_value = conflict
                .site_of(AccessKind::Write)
                .is_some_and(|site| equal.contains(&site));
        }
        all
    }
}

/// Returns the pair of registers with the address of one of the shadows.
fn point_to(pen: &mut Pen, shadow: i32) -> u8 {
    let (writes, reads, pair) = (pen.own_scalar(WRITES), pen.own_scalar(READS), pen.saved);
    match shadow {
        OF_WRITES => return writes,
        OF_READS => return reads,
        _ => {}
    }
    pen.scalar(s::SUB, pair, S(reads), S(writes));
    pen.scalar(s::MUL, pair, S(pair), N(shadow as u32));
    pen.scalar(s::ADD, pair, S(pair), S(writes));
    pen.set(pair + 1, S(writes + 1));
    pair
}

/// Keeps the least of the differences between the loaded tags and the own ones, less one wave.
fn compare(pen: &mut Pen, count: u32, is_first: bool, has_own_tags: bool) {
    let [tags, old, least] = [TAGS, OLD, LEAST].map(|it| pen.own_vector(it));
    let less = pen.own_scalar(LESS_ONE_WAVE);
    pen.wait_for_loads();
    for cell in 0..count as u16 {
        let sources = [
            V(old + cell),
            V(tags + if has_own_tags { cell } else { 0 }),
            S(less),
        ];
        pen.vector3(
            v3::XOR_ADD,
            if is_first && count == 1 {
                least
            } else {
                old + cell
            },
            sources,
        );
    }
    let last = old + count as u16 - 1;
    let (mut so_far, start) = if is_first {
        (old, old + 1)
    } else {
        (least, old)
    };
    for next in (start..=last).step_by(2) {
        pen.vector3(
            v3::MIN,
            least,
            [
                V(std::mem::replace(&mut so_far, least)),
                V(next),
                V(last.min(next + 1)),
            ],
        );
    }
}

/// It tells which of two accesses the report names first. Only in a loop can that be the lower one.
fn last_barrier(survey: &Survey, sites: [SiteId; 2]) -> SiteId {
    let (program, upper, lower) = (
        survey.program,
        sites[0].min(sites[1]),
        sites[0].max(sites[1]),
    );
    let repeats_both =
        |site| matches!(*program.action(site), Action::Branch { target, .. } if target <= upper);
    let is_in_loop = (lower..program.end_of_named).any(repeats_both);
    let between = (upper..lower).rfind(|&site| program.action(site).is_barrier());
    between.filter(|_| is_in_loop).unwrap_or(upper)
}

impl Probe for Shadow {
    fn registers(&self) -> (u8, u16) {
        (20, 12)
    }

    fn start(&self, pen: &mut Pen) {
        let [end, writes, reads, tag, read_tag, doubt, less] = [
            LDS_END,
            WRITES,
            READS,
            WRITE_TAG,
            READ_TAG,
            DOUBT,
            LESS_ONE_WAVE,
        ]
        .map(|it| pen.own_scalar(it));
        table::start(pen);
        pen.scalar(s::MUL, end, S(PLACE), N(self.shadows()));
        pen.scalar(s::ADD, end, S(end), N(self.shadows() / 2));
        pen.point_into_buffer(
            writes,
            parameter::FIRST_SLICE,
            end,
            given(parameter::SLICE_BYTES),
        );
        pen.scalar(s::RIGHT, reads, N(COLOURS), S(WAVE));
        pen.scalar(s::AND, reads, S(reads), N(1));
        pen.scalar(s::SELECT, reads, N(1), N(u32::MAX));
        pen.scalar(s::MUL, reads, S(reads), given(parameter::SLICE_BYTES));
        pen.scalar(s::ADD, reads, S(reads), S(writes));
        pen.set(reads + 1, S(writes + 1));
        pen.set(end, given(parameter::LDS_END));
        // The count of barriers starts at one, so that an empty shadow conflicts with nothing.
        pen.scalar(s::OR, tag, S(WAVE), N(32));
        pen.scalar(s::LEFT, tag, S(tag), N(self.wave_bit));
        pen.set(read_tag, S(tag));
        pen.set(doubt, N(0));
        pen.set(less, N((1u32 << self.wave_bit).wrapping_neg()));
        let limit = pen.constant;
        pen.copy(limit, N(31 << self.wave_bit));
    }

    fn before(&self, pen: &mut Pen, site: SiteId) {
        if let (Ok(number), Some(lds)) = (
            self.sites.binary_search(&site),
            &pen.survey.lds[site as usize],
        ) {
            pen.probe(site, |pen| self.access(pen, number as u32, lds));
        }
    }

    fn after(&self, pen: &mut Pen, site: SiteId) {
        let doubt = pen.own_scalar(DOUBT);
        if let Action::Barrier(barrier) = *pen.survey.program.action(site) {
            pen.probe(site + 1, |pen| self.count_barrier(pen, barrier));
        } else if pen.survey.flag_roles(site).0 {
            pen.probe(site + 1, |pen| pen.scalar(s::OR, doubt, S(doubt), N(3)));
        }
    }

    fn last_word(&self, pen: &mut Pen) {
        let (word, doubt) = (pen.temporary, pen.own_scalar(DOUBT));
        pen.scalar(s::RIGHT, word, S(doubt), N(31));
        pen.scalar(s::ADD, word, S(word), N(1));
    }
}
