//! What a wave that nobody watches does in one go: a run of arithmetic, or of plain accesses to LDS.

use std::ops::Range;

use super::registers::RowId;
use super::semantics::Micro;
use super::step::{Action, Address, Motion, Step};

/// It starts at a site, and covers this many steps.
pub struct Stretch {
    pub steps: u32,
    pub work: Work,
}

pub enum Work {
    Micros(Range<u32>),
    /// For a wave that has all lanes on. If one fails, the steps can be taken one by one.
    Moves(Box<[WholeMove]>),
}

/// Loads or stores at several distances from one row of addresses.
pub struct WholeMove {
    pub addresses: RowId,
    pub offset: u32,
    pub bytes: u32,
    pub is_store: bool,
    /// The distance from `offset`, and the first row of the data.
    pub parts: Vec<(u32, RowId)>,
    /// From `offset` to the end of the farthest part.
    pub reach: u32,
}

/// One stretch for each step, and the micros that they refer to.
pub fn of(steps: &[Step]) -> (Vec<Stretch>, Vec<Micro>) {
    let (mut stretches, mut micros) = (Vec::new(), Vec::new());
    let is_quiet = |step: &Step| matches!(step.action, Action::Continue | Action::Wait(_));
    while let rest @ [_, ..] = &steps[stretches.len()..] {
        let quiet = &rest[..rest.iter().take_while(|step| is_quiet(step)).count()];
        let end = (micros.len() + quiet.iter().map(|step| step.micros.len()).sum::<usize>()) as u32;
        for (index, step) in quiet.iter().enumerate() {
            stretches.push(Stretch {
                steps: (quiet.len() - index) as u32,
                work: Work::Micros(micros.len() as u32..end),
            });
            micros.extend(step.micros.iter().cloned());
        }
        if quiet.is_empty() {
            let first = moves(rest);
            let inside =
                (1..first.steps).map(|index| moves(&rest[index as usize..=index as usize]));
            stretches.extend([first].into_iter().chain(inside));
        }
    }
    (stretches, micros)
}

fn moves(steps: &[Step]) -> Stretch {
    let (mut accesses, mut taken) = (Vec::<WholeMove>::new(), 0);
    for own in steps.iter().map_while(single_moves) {
        let mut pairs = own
            .iter()
            .flat_map(|new| accesses.iter().chain(&own).map(move |old| (new, old)));
        let clashes = pairs.any(|(new, old)| !std::ptr::eq(new, old) && new.clashes(old))
            || accesses
                .iter()
                .chain(&own)
                .any(|one| one.is_store || one.fills(one.addresses..one.addresses + 1));
        if taken > 0 && (clashes || taken == 64) {
            break;
        }
        accesses.extend(own);
        taken += 1;
    }
    let mut moves = Vec::<WholeMove>::new();
    if accesses.iter().all(|one| !one.is_store) {
        accesses.sort_by_key(|one| one.offset);
    }
    for one in accesses {
        let is_alike = |all: &&mut WholeMove| {
            (all.addresses, all.bytes) == (one.addresses, one.bytes) && all.offset <= one.offset
        };
        match moves.iter_mut().find(is_alike) {
            Some(all) => {
                all.parts.push((one.offset - all.offset, one.parts[0].1));
                all.reach = all.reach.max(one.offset - all.offset + one.bytes);
            }
            None => moves.push(one),
        }
    }
    Stretch {
        steps: taken,
        work: Work::Moves(moves.into()),
    }
}

/// One for each of the step's accesses, if these are all that it does.
fn single_moves(step: &Step) -> Option<Vec<WholeMove>> {
    let Action::Memory(memory) = &step.action else {
        return None;
    };
    (step.micros.is_empty() && memory.after.is_empty()).then_some(())?;
    let each =
        memory.accesses.iter().map(
            |access| match (access.address, access.motion, access.lanes) {
                (Address::Lds(addresses), Motion::Load(data) | Motion::Store(data), None) => {
                    Some(WholeMove {
                        addresses,
                        offset: u16::try_from(access.offset).ok()?.into(),
                        bytes: access.bytes,
                        is_store: matches!(access.motion, Motion::Store(_)),
                        parts: vec![(0, data)],
                        reach: access.bytes,
                    })
                }
                _ => None,
            },
        );
    each.collect()
}

impl WholeMove {
    fn data(&self) -> Range<RowId> {
        self.parts[0].1..self.parts[0].1 + self.bytes.div_ceil(4) as RowId
    }

    fn fills(&self, rows: Range<RowId>) -> bool {
        rows.start < self.data().end && self.data().start < rows.end
    }

    /// Whether the order of two loads matters.
    fn clashes(&self, other: &Self) -> bool {
        self.fills(other.data())
            || self.fills(other.addresses..other.addresses + 1)
            || other.fills(self.addresses..self.addresses + 1)
    }
}
