//! `supercollider`: beside an access, a wave reads its cell, sleeps, and reads it again.
//!
//! If the value has changed, another wave has written it, and nothing can order that write with the
//! access. The probe comes before a load and after a store, so writes of equal values pass.

use super::assembler::Source::{N, S, V};
use super::assembler::{s, test, v, v3};
use super::pen::{Pen, Probe, WAVE};
use super::survey::{LdsSite, Locator, Survey};
use super::table::{self, SLOT_BYTES};
use crate::emulator::step::{AccessKind, Scope, SiteId, Space};
use crate::race::findings::{Detail, Findings, Oddity, WarningKind, Weight};
use crate::recording::dispatch::probed::Room;

/// About 1,000 cycles, in which other waves get through a few accesses of their own.
const SLEEP: u32 = 16;

pub struct Collider {
    pub sites: Vec<SiteId>,
}

impl Collider {
    /// Atomics and flags are meant to change, and so is what a compare-and-swap loop reads first.
    pub fn new(survey: &Survey) -> Self {
        let is_plain = |site: SiteId, lds: &LdsSite| match lds.kind {
            _ if lds.is_copy || lds.scope > Scope::Plain => false,
            AccessKind::Read => {
                !survey.model.flow.polls[site as usize] && !survey.model.has_retries
            }
            AccessKind::Write => !survey
                .lds_sites()
                .any(|(site, _)| survey.model.flow.polls[site as usize]),
            AccessKind::Atomic => false,
        };
        Self {
            sites: survey
                .lds_sites()
                .filter(|&(site, lds)| is_plain(site, lds))
                .map(|it| it.0)
                .collect(),
        }
    }

    pub fn table_bytes(&self) -> u32 {
        self.sites.len() as u32 * SLOT_BYTES
    }

    fn watch(&self, pen: &mut Pen, site: SiteId, wanted: AccessKind, next: SiteId) {
        let lds = pen.survey.lds[site as usize]
            .as_ref()
            .filter(|lds| lds.kind == wanted);
        let (Ok(slot), Some(lds)) = (self.sites.binary_search(&site), lds) else {
            return;
        };
        let (access, first, second, mask) = (
            lds.parts[0].0,
            pen.own_vector(0),
            pen.own_vector(1),
            pen.mask,
        );
        pen.probe(next, |pen| {
            if matches!(lds.locator, Locator::Flat(_)) {
                pen.wait_for_lds();
            }
            let (mut addresses, own) = (pen.locate(lds.locator), pen.address);
            let offset = u16::try_from(access.offset).unwrap_or_else(|_| {
                pen.vector(
                    v::ADD,
                    own,
                    N(access.offset as u32),
                    std::mem::replace(&mut addresses, own),
                );
                0
            });
            pen.read_lds(first, access.bytes.min(4), addresses, offset);
            pen.sleep(SLEEP);
            pen.read_lds(second, access.bytes.min(4), addresses, offset);
            pen.wait_for_lds();
            pen.compare_lanes(v3::UNEQUAL, mask, V(first), V(second));
            table::report(pen, second + 1, addresses, offset.into(), |pen| {
                pen.copy(first, N(slot as u32 * SLOT_BYTES));
                first
            });
        });
    }

    pub fn note_changes(&self, room: &Room, head: &[u8], findings: &mut Findings) {
        for (slot, &site) in (0..).zip(&self.sites) {
            if let Some(entry) = table::entry(room, head, slot) {
                let detail = Detail::Access {
                    space: Space::Lds,
                    lane: entry.lane.into(),
                    address: entry.address.into(),
                };
                let oddity = Oddity {
                    workgroup: entry.place,
                    wave: entry.wave.into(),
                    detail,
                    weight: Weight::Fault,
                };
                findings.note(WarningKind::ValueChanged, site, oddity);
            }
        }
    }
}

impl Probe for Collider {
    fn registers(&self) -> (u8, u16) {
        (12, 8)
    }

    /// Waves in step would all store before any loads, so each starts a sleep after the one before.
    fn start(&self, pen: &mut Pen) {
        table::start(pen);
        let again = pen.words.len();
        pen.resume_probe();
        pen.sleep(SLEEP);
        pen.scalar(s::SUB, WAVE, S(WAVE), N(1));
        let branch = pen.branch(test::IF_FALSE);
        pen.aim(branch, again);
    }

    fn before(&self, pen: &mut Pen, site: SiteId) {
        self.watch(pen, site, AccessKind::Read, site);
    }

    fn after(&self, pen: &mut Pen, site: SiteId) {
        self.watch(pen, site, AccessKind::Write, site + 1);
    }

    fn last_word(&self, pen: &mut Pen) {
        let word = pen.temporary;
        pen.set(word, N(1));
    }
}
