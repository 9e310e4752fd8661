//! The earlier accesses to each line of memory that a later one may still race with.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::clocks::{NO_NODE, NodeId};
use super::footprint::Piece;
use crate::emulator::memory::Pages;
use crate::emulator::step::{AccessKind, Queue, Scope, SiteId};

/// One execution of an instruction by one wave.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub site: SiteId,
    /// Counts the wave's memory operations from 1.
    pub serial: u32,
    /// Its number among those that run.
    pub workgroup: u32,
    /// How many barriers the wave had passed.
    pub epoch: u16,
    pub wave: u8,
    pub kind: AccessKind,
    pub queue: Queue,
    /// Among whom it is atomic.
    pub scope: Scope,
    pub is_copy: bool,
    pub is_poll: bool,
}

impl Event {
    /// An access to LDS of which no more is known.
    pub fn plain(site: SiteId, workgroup: u32, wave: u8, kind: AccessKind) -> Self {
        Self {
            site,
            serial: 0,
            workgroup,
            epoch: 0,
            wave,
            kind,
            queue: Queue::Lds,
            scope: Scope::Plain,
            is_copy: false,
            is_poll: false,
        }
    }

    pub fn is_in_wave_of(&self, other: &Self) -> bool {
        self.wave == other.wave && self.workgroup == other.workgroup
    }
}

#[derive(Clone, Copy)]
pub struct Record {
    pub bytes: u64,
    /// By dword.
    pub lanes: [u8; 16],
    pub event: Event,
}

/// Most lines of global memory are touched once.
type Records = SmallVec<[Record; 1]>;

#[derive(Default)]
pub struct Line {
    /// By kind of access.
    pub records: [Records; 3],
    /// What each list covers.
    pub bytes: [u64; 3],
}

/// The kinds of access that can race with one of this kind.
#[inline(always)]
pub fn rivals(kind: AccessKind) -> &'static [usize] {
    const READ: usize = AccessKind::Read as usize;
    const WRITE: usize = AccessKind::Write as usize;
    const ATOMIC: usize = AccessKind::Atomic as usize;
    match kind {
        AccessKind::Read => &[WRITE, ATOMIC],
        AccessKind::Write => &[READ, WRITE, ATOMIC],
        AccessKind::Atomic => &[READ, WRITE],
    }
}

impl Line {
    #[inline(always)]
    pub fn has_rivals(&self, kind: AccessKind, bytes: u64) -> bool {
        let [read, written, updated] = self.bytes;
        bytes
            & match kind {
                AccessKind::Read => written | updated,
                AccessKind::Write => read | written | updated,
                AccessKind::Atomic => read | written,
            }
            != 0
    }

    /// Returns the bytes that the line has grown by.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, piece: &Piece) -> usize {
        let records = &mut self.records[event.kind as usize];
        let grown = if records.len() == records.capacity() {
            make_room(records)
        } else {
            0
        };
        records.push(Record {
            bytes: piece.bytes,
            lanes: piece.lanes,
            event: *event,
        });
        self.bytes[event.kind as usize] |= piece.bytes;
        grown
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.records.iter_mut().for_each(Records::clear);
        self.bytes = [0; 3];
    }

    pub fn retain(&mut self, keeps: impl Fn(&Event) -> bool) {
        for (records, bytes) in self.records.iter_mut().zip(&mut self.bytes) {
            records.retain(|record| keeps(&record.event));
            *bytes = records.iter().fold(0, |all, record| all | record.bytes);
        }
    }
}

/// What races with an access also races with a later one of the same instruction and wave, so that
/// one stands for both.
#[inline(never)]
fn make_room(records: &mut Records) -> usize {
    let capacity = records.capacity();
    if capacity >= 16 {
        let owner =
            |record: &Record| (record.event.workgroup, record.event.wave, record.event.site);
        records.sort_by_key(|record| (owner(record), std::cmp::Reverse(record.event.serial)));
        let (mut last, mut covered) = (None, 0);
        records.retain_mut(|record| {
            if last.replace(owner(record)) != Some(owner(record)) {
                covered = 0;
            }
            record.bytes &= !covered;
            covered |= record.bytes;
            record.bytes != 0
        });
    }
    records.reserve_exact(2 * records.len());
    (records.capacity() - capacity) * size_of::<Record>()
}

#[derive(Default)]
pub struct LdsLine {
    pub line: Line,
    /// The barrier after which old records were last dropped.
    pub swept: u64,
    pub written: u64,
}

#[derive(Default)]
pub struct GlobalLine {
    pub line: Line,
    /// By kind, the least scope of the accesses that were left out since other workgroups had made
    /// the same.
    pub left_out: [Option<Scope>; 3],
    /// For each dword, what reading it tells of other workgroups.
    published: Option<Box<[NodeId; 16]>>,
}

impl GlobalLine {
    /// Whether other workgroups have made such an access to all of these bytes.
    pub fn has_witness(&self, event: &Event, mut bytes: u64) -> bool {
        let mut others = self.line.records[event.kind as usize]
            .iter()
            .filter(|record| record.event.workgroup != event.workgroup);
        bytes & !self.line.bytes[event.kind as usize] == 0
            && others.any(|record| {
                bytes &= !record.bytes;
                bytes == 0
            })
    }

    pub fn published(&self, dword: usize) -> NodeId {
        self.published
            .as_ref()
            .map_or(NO_NODE, |nodes| nodes[dword])
    }

    pub fn publish(&mut self, dword: usize, node: NodeId) {
        self.published.get_or_insert_with(|| [NO_NODE; 16].into())[dword] = node;
    }
}

pub const PAGE_LINES: u64 = 32;
type Page = Mutex<[GlobalLine; PAGE_LINES as usize]>;

#[derive(Default)]
pub struct GlobalShadow {
    pages: Pages<Box<Page>>,
    pub bytes: AtomicU64,
}

impl GlobalShadow {
    #[inline(always)]
    pub fn page(&self, number: u64) -> &Page {
        self.pages.slot(number).get_or_init(|| {
            self.bytes.fetch_add(size_of::<Page>() as u64, Relaxed);
            Box::default()
        })
    }
}
