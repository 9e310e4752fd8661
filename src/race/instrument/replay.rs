//! Shows the logs of a workgroup to the CPU engine's watcher, in an order in which its waves could have run.

use super::log::{LONGEST_SEGMENT, Log};
use super::pen::NOWHERE;
use super::survey::{LdsSite, Survey};
use crate::emulator::observer::{Observer, Places, Touch, Workgroup};
use crate::emulator::registers::{Lanes, Row};
use crate::emulator::step::{AccessKind, Action, Barrier, Motion, SiteId, Space};
use crate::race::watcher::Watcher;

/// In place of a byte of LDS. Copies do not show their data, so they count as equal to each other.
const UNKNOWN: u16 = 0x100;
const COPIED: u16 = 0x101;

pub struct WaveLog<'a> {
    pub bytes: &'a [u8],
    pub is_full: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Before,
    /// It has drawn the ticket that comes before its site.
    Told,
    After,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Ticket(u32),
    /// For the barrier to complete once more than it has passed.
    Waiting,
    Ended,
    /// Its log has run out before its end.
    Lost,
}

struct Wave<'a> {
    rest: &'a [u8],
    is_full: bool,
    /// The current segment's rows, its lanes, and the sites that are left of it.
    rows: &'a [u8],
    exec: u64,
    sites: std::ops::Range<SiteId>,
    stage: Stage,
    state: State,
    signalled: u32,
    passed: u32,
}

pub struct Replay<'a, 'w> {
    pub survey: &'a Survey<'a>,
    pub log: &'a Log,
    pub watcher: Watcher<'w>,
    /// What the logged stores have left, by byte.
    pub lds: Vec<u16>,
}

impl Replay<'_, '_> {
    /// Returns whether all waves came to their ends.
    pub fn workgroup(&mut self, workgroup: Workgroup, logs: &[WaveLog]) -> bool {
        let mut waves = Vec::from_iter(logs.iter().map(|log| Wave {
            rest: &log.bytes[..log.bytes.len().saturating_sub(if log.is_full {
                LONGEST_SEGMENT
            } else {
                0
            })],
            is_full: log.is_full,
            rows: &[],
            exec: 0,
            sites: 0..0,
            stage: Stage::Before,
            state: State::Running,
            signalled: 0,
            passed: 0,
        }));
        self.lds.fill(UNKNOWN);
        self.watcher.begin(Workgroup {
            waves: waves.len(),
            ..workgroup
        });
        let mut completed = 0;
        loop {
            let live = || waves.iter().filter(|wave| wave.state != State::Ended);
            if live().next().is_some() && live().all(|wave| wave.signalled > completed) {
                completed += 1;
                self.watcher.complete(0);
            }
            for (index, wave) in waves.iter_mut().enumerate() {
                if wave.state == State::Waiting && wave.passed < completed {
                    (wave.state, wave.passed) = (State::Running, wave.passed + 1);
                    self.watcher.pass(index, 0);
                }
            }
            // A wave whose log is lost may have held any ticket.
            let is_whole = waves.iter().all(|wave| wave.state != State::Lost);
            let turns = waves
                .iter()
                .enumerate()
                .filter_map(|(index, wave)| match wave.state {
                    State::Running => Some((None, index)),
                    State::Ticket(ticket) if is_whole => Some((Some(ticket), index)),
                    _ => None,
                });
            let Some((_, index)) = turns.min() else {
                return waves.iter().all(|wave| wave.state == State::Ended);
            };
            waves[index].state = self.run(index, &mut waves[index]);
        }
    }

    fn word(&self, rows: &[u8], row: usize, lane: usize) -> u32 {
        u32::from_le_bytes(rows[row * self.log.row_bytes..].as_chunks().0[lane])
    }

    /// `None` if the log has no further whole segment.
    fn next_segment(&self, wave: &mut Wave) -> Option<()> {
        let first = wave.rest.get(..self.log.row_bytes)?;
        let segment = self.log.segments.get(self.word(first, 0, 0) as usize / 2)?;
        (wave.rows, wave.rest) = wave
            .rest
            .split_at_checked(segment.rows * self.log.row_bytes)?;
        let lanes = (0..self.log.row_bytes / 4)
            .map(|lane| u64::from(self.word(first, 0, lane) & 1) << lane);
        (wave.exec, wave.sites) = (lanes.sum(), segment.sites.clone());
        Some(())
    }

    /// Until the wave must let others catch up.
    fn run(&mut self, index: usize, wave: &mut Wave) -> State {
        let survey = self.survey;
        loop {
            if wave.sites.is_empty() && self.next_segment(wave).is_none() {
                if wave.is_full || !wave.rest.is_empty() {
                    return State::Lost;
                }
                self.watcher.end(index);
                return State::Ended;
            }
            let (site, is_active) = (wave.sites.start, wave.exec != 0);
            let (rows, lds) = (&self.log.rows[site as usize], &survey.lds[site as usize]);
            let mut state = None;
            if let (Stage::Before, Some(row)) = (wave.stage, rows.told.filter(|_| is_active)) {
                wave.stage = Stage::Told;
                return State::Ticket(self.word(wave.rows, row, 0));
            } else if wave.stage == Stage::After {
                self.watcher.read_any_flag(index);
            } else {
                if wave.stage == Stage::Told {
                    self.watcher.raise_any_flag(
                        index,
                        site,
                        if lds.is_some() {
                            Space::Lds
                        } else {
                            Space::Global
                        },
                    );
                }
                lds.iter()
                    .filter(|_| is_active)
                    .for_each(|lds| self.access(index, wave, site, lds));
                if let Action::Barrier(barrier) = survey.program.action(site) {
                    if !matches!(barrier, Barrier::Wait { .. }) {
                        wave.signalled += 1;
                        self.watcher.signal(index, site, 0);
                    }
                    state = Some(if matches!(barrier, Barrier::Signal { .. }) {
                        State::Running
                    } else {
                        State::Waiting
                    });
                }
                self.watcher.executed(index, site, wave.exec);
                if let Some(row) = rows.learned {
                    wave.stage = Stage::After;
                    return State::Ticket(self.word(wave.rows, row, 0));
                }
            }
            (wave.sites.start, wave.stage) = (site + 1, Stage::Before);
            if let Some(state) = state {
                return state;
            }
        }
    }

    fn access(&mut self, index: usize, wave: &Wave, site: SiteId, lds: &LdsSite) {
        let (rows, mut first_data) = (&self.log.rows[site as usize], 0);
        for &(access, data) in &lds.parts {
            let mut places = Places {
                space: Space::Lds,
                base: 0,
                offsets: Row::ZERO,
                lanes: 0,
                bytes: access.bytes,
            };
            let mut changing = 0;
            for lane in Lanes(wave.exec) {
                let address = rows.addresses.map(|row| self.word(wave.rows, row, lane));
                let Some(address) = address.filter(|&address| address != NOWHERE) else {
                    continue;
                };
                places.offsets.0[lane] = address.wrapping_add(access.offset as u32);
                places.lanes |= 1 << lane;
                for byte in (0..access.bytes as usize).filter(|_| lds.kind != AccessKind::Read) {
                    let word = data.map(|_| {
                        self.word(wave.rows, rows.data[first_data + byte / 4], lane) >> lds.shift
                    });
                    let other = if lds.is_copy { COPIED } else { UNKNOWN };
                    let new = word.map_or(other, |word| word.to_le_bytes()[byte % 4].into());
                    let old = self
                        .lds
                        .get_mut(places.offsets.0[lane] as usize + byte)
                        .map(|old| std::mem::replace(old, new));
                    changing |= u64::from(old != Some(new) || new == UNKNOWN) << lane;
                }
            }
            first_data += access.bytes.div_ceil(4) as usize;
            if places.lanes != 0 {
                self.watcher.access(Touch {
                    wave: index,
                    site,
                    places: &places,
                    kind: lds.kind,
                    scope: lds.scope,
                    is_copy: lds.is_copy,
                    role: match access.motion {
                        Motion::Atomic { role, result, .. } => Some((role, result.is_some())),
                        _ => None,
                    },
                    changing_lanes: &mut || changing,
                });
            }
        }
    }
}
