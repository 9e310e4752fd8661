//! The probe of `record-replay` and `sampled`: each wave appends rows of lanes to a log of its own.
//!
//! The host knows the code, so a log says only which straight segments ran, and gives the registers
//! that their LDS accesses use. A segment's first row has its number and EXEC.

use std::ops::Range;

use super::assembler::Source::{N, S};
use super::assembler::{ATOMIC_ADD, Data, EXEC, Place, s, v, v3};
use super::pen::{PLACE, Pen, Probe, WAVE, given};
use super::survey::{Locator, Survey};
use crate::emulator::registers::row;
use crate::emulator::step::{Action, SiteId, Span};
use crate::recording::dispatch::probed::parameter;

/// What the offset of a store can reach back.
pub const LONGEST_SEGMENT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Register(Data),
    Addresses(Locator),
    /// A number that grows through the workgroup. Only tickets tell in which order flags were used.
    Ticket,
}

/// Where the host finds what a site has used, by rows of its segment.
#[derive(Default)]
pub struct Rows {
    pub addresses: Option<usize>,
    /// Dword after dword of each part.
    pub data: Vec<usize>,
    /// The tickets from before it raised a flag, and from after it read one.
    pub told: Option<usize>,
    pub learned: Option<usize>,
    /// Those that its probe writes before it.
    written: Vec<(usize, Content)>,
}

pub struct Segment {
    pub sites: Range<SiteId>,
    pub rows: usize,
}

pub struct Log {
    /// Those in which a wave accesses memory, waits or meets others.
    pub segments: Vec<Segment>,
    /// By site.
    pub rows: Vec<Rows>,
    pub row_bytes: usize,
}

impl Log {
    pub fn new(survey: &Survey, wave_size: u32) -> Self {
        let program = survey.program;
        let mut log = Self {
            segments: Vec::new(),
            rows: program.ids().map(|_| Rows::default()).collect(),
            row_bytes: 4 * wave_size as usize,
        };
        let mut is_first = vec![false; log.rows.len() + 1];
        survey
            .jump_targets
            .iter()
            .for_each(|&site| is_first[site as usize] = true);
        for site in survey.sites() {
            let target = program
                .site(site)
                .branch_target()
                .and_then(|address| program.at(address));
            let target = if let Action::Branch { target, .. } = *program.action(site) {
                Some(target)
            } else {
                target
            };
            target
                .into_iter()
                .for_each(|target| is_first[target as usize] = true);
            is_first[site as usize + 1] |= target.is_some()
                || matches!(
                    program.action(site),
                    Action::Jump { .. } | Action::End | Action::Halt(_)
                )
                || survey.writes(site, Span::scalars(EXEC, 2));
        }
        let (mut segment, mut known) = (
            Segment {
                sites: 0..0,
                rows: 1,
            },
            Vec::new(),
        );
        for site in survey.sites() {
            let mut rows = segment.rows;
            let mut own = rows_of(survey, site, &mut known, &mut rows);
            if is_first[site as usize]
                || site != segment.sites.end
                || rows * log.row_bytes > LONGEST_SEGMENT
            {
                log.keep(
                    survey,
                    std::mem::replace(
                        &mut segment,
                        Segment {
                            sites: site..site,
                            rows: 1,
                        },
                    ),
                );
                (rows, known) = (1, Vec::new());
                own = rows_of(survey, site, &mut known, &mut rows);
            }
            (segment.sites.end, segment.rows, log.rows[site as usize]) = (site + 1, rows, own);
            known.retain(|(data, _): &(Data, usize)| {
                let first = if data.is_accumulator {
                    row::FIRST_AGPR
                } else {
                    row::FIRST_VGPR
                };
                !survey.writes(site, Span::rows(first + data.number, 1, None))
            });
        }
        log.keep(survey, segment);
        log
    }

    fn keep(&mut self, survey: &Survey, segment: Segment) {
        let matters = |site: SiteId| {
            survey.model.sites[site as usize].is_counted
                || matches!(survey.program.action(site), Action::Barrier(_))
        };
        if segment.sites.clone().any(matters) {
            self.segments.push(segment);
        }
    }

    fn number_at(&self, site: SiteId) -> Option<usize> {
        let number = self.segments.partition_point(|it| it.sites.end <= site);
        self.segments
            .get(number)?
            .sites
            .contains(&site)
            .then_some(number)
    }

    /// The cursor stands at the segment's end.
    fn place(&self, pen: &Pen, segment: usize, row: usize) -> Place {
        Place(
            pen.own_scalar(CURSOR),
            pen.constant,
            -(((self.segments[segment].rows - row) * self.row_bytes) as i32),
        )
    }

    /// A full log stays at its end, where each segment overwrites the one before.
    fn begin_segment(&self, pen: &mut Pen, number: usize) {
        let (cursor, end, word, saved) = (
            pen.own_scalar(CURSOR),
            pen.own_scalar(END),
            pen.own_vector(0),
            pen.saved,
        );
        pen.scalar(
            s::ADD,
            cursor,
            S(cursor),
            N((self.segments[number].rows * self.row_bytes) as u32),
        );
        pen.scalar(s::MIN, cursor, S(cursor), S(end));
        pen.enable_all(saved);
        pen.vector3(v3::SELECT, word, [N(0), N(1), S(saved)]);
        pen.vector(v::OR, word, N(2 * number as u32), word);
        let place = self.place(pen, number, 0);
        pen.store(place, 1, word);
        pen.set_mask(EXEC, S(saved));
    }

    fn write_row(&self, pen: &mut Pen, segment: usize, (row, content): (usize, Content)) {
        let (place, zero, ticket, record) = (
            self.place(pen, segment, row),
            pen.own_vector(0),
            pen.own_vector(1),
            pen.record,
        );
        match content {
            Content::Register(data) => pen.store(place, 1, data),
            Content::Addresses(locator) => {
                let addresses = pen.locate(locator);
                pen.store(place, 1, addresses);
            }
            Content::Ticket => pen.with_lanes(N(1), |pen| {
                pen.copy(zero, N(0));
                pen.copy(ticket, N(1));
                pen.atomic(ATOMIC_ADD, ticket, Place(record, zero, 0), ticket);
                pen.wait_for_loads();
                pen.store(place, 1, ticket);
            }),
        }
    }
}

/// `known` has the registers that the segment has logged, and that are still as they were then.
fn rows_of(
    survey: &Survey,
    site: SiteId,
    known: &mut Vec<(Data, usize)>,
    next: &mut usize,
) -> Rows {
    let (mut written, (learns, tells)) = (Vec::new(), survey.flag_roles(site));
    let mut add = |content: Content| {
        if let Some(&(_, row)) = known
            .iter()
            .find(|(data, _)| Content::Register(*data) == content)
        {
            return row;
        } else if let Content::Register(data) = content {
            known.push((data, *next));
        }
        written.push((*next, content));
        *next += 1;
        *next - 1
    };
    let (lds, mut rows) = (survey.lds[site as usize].as_ref(), Rows::default());
    rows.addresses = lds.map(|lds| match lds.locator {
        Locator::Register(number) => add(Content::Register(number.into())),
        other => add(Content::Addresses(other)),
    });
    for &(access, data) in lds.iter().flat_map(|lds| &lds.parts) {
        let dwords = (0..access.bytes.div_ceil(4) as u16).filter_map(|dword| {
            data.map(|it| Data {
                number: it.number + dword,
                ..it
            })
        });
        rows.data
            .extend(dwords.map(|data| add(Content::Register(data))));
    }
    rows.told = tells.then(|| add(Content::Ticket));
    rows.learned = learns.then_some(*next);
    *next += usize::from(learns);
    Rows { written, ..rows }
}

const END: u8 = 0;
const CURSOR: u8 = 1;

impl Probe for Log {
    fn registers(&self) -> (u8, u16) {
        (12, 4)
    }

    fn start(&self, pen: &mut Pen) {
        let (cursor, end, offsets) = (pen.own_scalar(CURSOR), pen.own_scalar(END), pen.constant);
        pen.scalar(s::MUL, end, S(PLACE), given(parameter::WAVES));
        pen.scalar(s::ADD, end, S(end), S(WAVE));
        pen.point_into_buffer(
            cursor,
            parameter::FIRST_SLICE,
            end,
            given(parameter::SLICE_BYTES),
        );
        pen.scalar(s::ADD, end, S(cursor), given(parameter::SLICE_BYTES));
        pen.lane_number(offsets);
        pen.vector(v::LEFT, offsets, N(2), offsets);
    }

    fn before(&self, pen: &mut Pen, site: SiteId) {
        let Some(number) = self.number_at(site) else {
            return;
        };
        let (written, is_first) = (
            &self.rows[site as usize].written,
            self.segments[number].sites.start == site,
        );
        let write = |pen: &mut Pen| {
            written
                .iter()
                .for_each(|&row| self.write_row(pen, number, row))
        };
        if is_first
            || written
                .iter()
                .any(|row| matches!(row.1, Content::Addresses(Locator::AfterM0(_))))
        {
            pen.probe(site, |pen| {
                if is_first {
                    self.begin_segment(pen, number);
                }
                write(pen);
            });
        } else if !written.is_empty() {
            pen.begin_probe();
            write(pen);
        }
    }

    fn after(&self, pen: &mut Pen, site: SiteId) {
        if let Some((row, number)) = self.rows[site as usize].learned.zip(self.number_at(site)) {
            pen.begin_probe();
            pen.wait_for_loads();
            pen.wait_for_lds();
            pen.wait_for_scalars();
            self.write_row(pen, number, (row, Content::Ticket));
        }
    }

    fn last_word(&self, pen: &mut Pen) {
        let (cursor, end, word) = (pen.own_scalar(CURSOR), pen.own_scalar(END), pen.temporary);
        pen.scalar(s::SUB, word, S(end), S(cursor));
        pen.scalar(s::ADD, word, S(word), N(1));
    }
}
