//! Tells the races of a kernel from those of a guess.
//!
//! A wrong size or stride makes indexes overlap, and so does an index buffer with equal entries. A
//! missing barrier shows under any guess that runs its two accesses.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{Conflict, mark};
use super::guess::Guesser;
use super::ordering::Missing;
use super::search::Attempt;
use crate::emulator::argument::Argument;
use crate::emulator::launch::Launch;
use crate::emulator::program::Program;
use crate::emulator::step::{Action, SiteId, Space};

type Sites = (SiteId, SiteId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Firm,
    /// Another guess of the numbers runs the same accesses without it.
    Refuted,
    /// It needs certain contents of the buffers, which the kernel may rightly exclude.
    NeedsData,
    /// All guesses have it, but wrong strides would explain it.
    Unsettled,
    /// It is between workgroups, and nobody has said that there are several.
    NeedsGrid,
}

pub struct Doubts {
    standings: BTreeMap<Sites, Standing>,
    is_grid_guessed: bool,
}

/// Whether wrong numbers can cause it.
fn is_suspect(conflict: &Conflict) -> bool {
    let has_no_order = matches!(
        conflict.missing,
        Missing::Barrier | Missing::Synchronization
    );
    has_no_order && (conflict.is_overlap() || conflict.space == Space::Global)
}

fn without_contents(launch: &Launch) -> Launch {
    let mut launch = launch.clone();
    let parts = launch.args.iter_mut().flat_map(Argument::parts_mut);
    parts
        .filter(|part| matches!(part, Argument::Buffer(_)))
        .for_each(|part| *part = Argument::Open);
    launch
}

/// Whether no two launches with wholly other data have the race in one place. Then indexes from a
/// buffer may cause it.
fn rests_on_data(racing: &[&Attempt], sites: Sites) -> bool {
    let place = |attempt: &Attempt| {
        attempt
            .findings
            .conflicts
            .get(&sites)
            .map(|conflict| conflict.address)
    };
    let has_other_data = |a: &Attempt, b: &Attempt| {
        let (mut a, mut b) = (a.launch().clone(), b.launch().clone());
        let [a, b] =
            [&mut a, &mut b].map(|launch| launch.args.iter_mut().flat_map(Argument::parts_mut));
        a.zip(b)
            .all(|(a, b)| (a == b) != matches!(a, Argument::Buffer(_)))
    };
    !racing.iter().any(|a| {
        racing
            .iter()
            .any(|b| place(a).is_some() && place(a) == place(b) && has_other_data(a, b))
    })
}

impl Doubts {
    pub fn new(attempts: &[Attempt], program: &Program, guesser: &Guesser) -> Self {
        let sound = || attempts.iter().filter(|attempt| attempt.is_sound());
        let barriers = program.sites_where(Action::is_barrier);
        let suspects: BTreeSet<Sites> = sound()
            .flat_map(|attempt| &attempt.findings.conflicts)
            .filter(|(_, conflict)| is_suspect(conflict))
            .map(|(sites, _)| *sites)
            .collect();
        let standing = |sites: Sites| {
            let work = |attempt: &Attempt| {
                [sites.0, sites.1].map(|site| {
                    attempt
                        .findings
                        .usages
                        .get(&site)
                        .map_or(0, |usage| usage.executions)
                })
            };
            let (racing, calm): (Vec<_>, Vec<_>) = sound().partition(|attempt| {
                attempt.findings.conflicts.contains_key(&sites)
                    || attempt.findings.equal_writes.contains_key(&sites)
            });
            // The other must have had as much occasion to race, and no barrier more.
            let refutes = |other: &Attempt, own: &Attempt| {
                let (ran, own_ran) = (&other.findings, &own.findings);
                let is_as_wide = |site: SiteId| {
                    own_ran.marks[site as usize]
                        & !ran.marks[site as usize]
                        & (mark::REPEATED | mark::IN_TWO_WAVES | mark::IN_TWO_WORKGROUPS)
                        == 0
                };
                let has_as_much = work(other)
                    .into_iter()
                    .zip(work(own))
                    .all(|(other, own)| other >= own);
                ran.stops.is_empty()
                    && has_as_much
                    && is_as_wide(sites.0)
                    && is_as_wide(sites.1)
                    && barriers
                        .iter()
                        .all(|&site| own_ran.has(site, mark::FELL) || !ran.has(site, mark::FELL))
            };
            let pairs = || {
                racing
                    .iter()
                    .flat_map(|own| calm.iter().map(move |other| (*own, *other)))
                    .filter(|(own, other)| refutes(other, own))
            };
            let in_memory = racing
                .iter()
                .find_map(|attempt| attempt.findings.conflicts.get(&sites))
                .filter(|conflict| conflict.space == Space::Global);
            let is_alike = |own: &Attempt, other: &Attempt| {
                without_contents(own.launch()) == without_contents(other.launch())
            };
            // Under the likeliest numbers, only the data differs.
            if pairs().any(|(own, other)| {
                is_alike(own, other) && (is_alike(own, &attempts[0]) || other.is_new)
            }) {
                Standing::NeedsData
            } else if pairs().next().is_some() {
                Standing::Refuted
            } else if in_memory.is_some_and(|it| it.is_overlap() || it.is_between_workgroups()) {
                Standing::Unsettled
            } else if in_memory.is_some() && rests_on_data(&racing, sites) {
                Standing::NeedsData
            } else {
                Standing::Firm
            }
        };
        let suspects = suspects.into_iter().filter(|_| guesser.guesses_arguments());
        Self {
            standings: suspects.map(|sites| (sites, standing(sites))).collect(),
            is_grid_guessed: guesser.given.workgroups.is_none() && guesser.chosen.is_empty(),
        }
    }

    fn own(&self, sites: Sites, conflict: &Conflict) -> Standing {
        match self.standings.get(&sites) {
            _ if !is_suspect(conflict) => Standing::Firm,
            Some(Standing::Refuted) => Standing::Refuted,
            _ if self.is_grid_guessed && conflict.is_between_workgroups() => Standing::NeedsGrid,
            standing => standing.copied().unwrap_or(Standing::Firm),
        }
    }

    /// Where indexes overlap in a space, or workgroups meet, the other races there are no firmer than that.
    pub fn standing(&self, attempt: &Attempt, sites: Sites) -> Standing {
        let (conflicts, conflict) = (
            &attempt.findings.conflicts,
            &attempt.findings.conflicts[&sites],
        );
        let overlaps = conflicts
            .iter()
            .filter(|(_, other)| other.is_overlap() || other.missing == Missing::Synchronization)
            .filter(|(_, other)| other.space == conflict.space);
        let mut doubts = [self.own(sites, conflict)]
            .into_iter()
            .chain(overlaps.map(|(sites, other)| self.own(*sites, other)));
        let is_inherited = |standing: &Standing| {
            *standing != Standing::Firm
                && (*standing != Standing::NeedsGrid || conflict.is_between_workgroups())
        };
        doubts.find(is_inherited).unwrap_or(Standing::Firm)
    }
}
