//! Puts findings into the words and locations of the report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::doubt::Standing;
use super::findings::{
    Conflict, Detail, Findings, Oddity, Party, UNKNOWN_LANE, WarningKind, Weight, mark,
};
use super::ordering::Missing;
use super::report::{Accessor, BankConflict, Coverage, Gap, Hazard, Race, Share, Warning};
use super::runner::{Runner, Trial};
use crate::base::table::grouped;
use crate::base::text::{counted, shell_word};
use crate::emulator::launch::spelled;
use crate::emulator::machine::Stop;
use crate::emulator::program::Location;
use crate::emulator::step::{AccessKind, Action, Halt, SiteId, Space};

pub struct Explainer<'a> {
    pub runner: &'a Runner<'a>,
    pub trial: &'a Trial<'a>,
    pub findings: &'a Findings,
}

impl Explainer<'_> {
    fn locate(&self, site: SiteId) -> Location {
        self.runner.program.locate(self.runner.object, site)
    }

    pub fn race(&self, conflict: &Conflict) -> Race {
        let [mut first, mut second] = conflict.parties;
        if !self.is_in_program_order(conflict) {
            (first, second) = (second, first);
        }
        let buffer = self
            .trial
            .dispatch
            .describe(conflict.address)
            .filter(|_| conflict.space == Space::Global);
        Race {
            kind: match (first.event.kind, second.event.kind) {
                (AccessKind::Read, _) => Hazard::WriteAfterRead,
                (_, AccessKind::Read) => Hazard::ReadAfterWrite,
                _ => Hazard::WriteAfterWrite,
            },
            space: conflict.space,
            address: buffer
                .as_ref()
                .map_or(conflict.address as i64, |(_, offset, _)| *offset),
            buffer: buffer.map(|(name, ..)| name),
            workgroup: self.trial.workgroup(second.event.workgroup),
            first: self.accessor(&first),
            second: self.accessor(&second),
            missing: conflict.missing,
            same_value: conflict.same_value,
        }
    }

    /// Which wave happened to run first says nothing. What counts is the way from the last barrier:
    /// down the code, and then around a loop.
    fn is_in_program_order(&self, conflict: &Conflict) -> bool {
        let [a, b] = conflict.parties.map(|party| party.event);
        let functions = &self.runner.program.functions;
        let is_local = functions.iter().any(|function| {
            [a.site, b.site, conflict.since]
                .iter()
                .all(|site| function.contains(site))
        });
        match conflict.missing {
            Missing::Barrier if a.epoch != b.epoch => b.epoch.wrapping_sub(a.epoch) < 1 << 15,
            Missing::Barrier if is_local => {
                a.site.wrapping_sub(conflict.since) <= b.site.wrapping_sub(conflict.since)
            }
            Missing::Barrier => a.serial <= b.serial,
            Missing::Synchronization => a.site <= b.site,
            _ => true,
        }
    }

    fn accessor(&self, party: &Party) -> Accessor {
        Accessor {
            access: party.event.kind,
            workgroup: self.trial.workgroup(party.event.workgroup),
            wave: party.event.wave.into(),
            lane: (party.lane != UNKNOWN_LANE)
                .then(|| u32::from(party.lane) % self.trial.dispatch.wave_size()),
            asynchronous: party.event.is_copy,
            location: self.locate(party.event.site),
        }
    }

    fn wave(&self, wave: usize, workgroup: [u32; 3]) -> String {
        match workgroup {
            [0, 0, 0] => format!("wave {wave}"),
            other => format!("wave {wave} of workgroup {}", spelled(other)),
        }
    }

    /// Faults come first.
    pub fn warnings(&self, oddities: &BTreeMap<(WarningKind, SiteId), Oddity>) -> Vec<Warning> {
        let own = oddities.iter().map(|(&(kind, site), oddity)| Warning {
            kind,
            fails: oddity.weight == Weight::Fault,
            message: self.oddity(kind, site, oddity),
            location: Some(self.locate(site)),
            other: match oddity.detail {
                Detail::Load(load) => Some(self.locate(load)),
                _ => None,
            },
        });
        let equal = self
            .findings
            .equal_writes
            .values()
            .map(|conflict| self.equal_writes(conflict));
        let swaps = self
            .findings
            .swap_loops
            .values()
            .map(|conflict| self.swap_loop(conflict));
        let mut all: Vec<_> = own.chain(equal).chain(swaps).collect();
        all.sort_by_key(|warning| !warning.fails);
        all
    }

    fn harmless(kind: WarningKind, message: String, [own, other]: [Accessor; 2]) -> Warning {
        Warning {
            kind,
            fails: false,
            message,
            location: Some(own.location),
            other: Some(other.location),
        }
    }

    fn swap_loop(&self, conflict: &Conflict) -> Warning {
        let race = self.race(conflict);
        let (place, mut sides) = (race.place(), [race.first, race.second]);
        sides.sort_by_key(|side| side.access != AccessKind::Read);
        let message = format!(
            "{} reads {place} while another wave updates it with {}; it starts a compare-and-swap loop, which tries again if the value was stale",
            sides[0].location, sides[1].location
        );
        Self::harmless(WarningKind::SwapLoop, message, sides)
    }

    fn equal_writes(&self, conflict: &Conflict) -> Warning {
        let race = self.race(conflict);
        let writer = |side: &Accessor| {
            let lane = side.lane.map(|lane| format!("lane {lane} of "));
            lane.unwrap_or_default() + &self.wave(side.wave as usize, side.workgroup)
        };
        let second_site = match race.second.location.pc == race.first.location.pc {
            true => String::new(),
            false => format!(" with {}", race.second.location),
        };
        let message = format!(
            "racing writes store equal values: {} writes {} with {}, and so does {}{second_site}",
            writer(&race.first),
            race.place(),
            race.first.location,
            writer(&race.second)
        );
        Self::harmless(WarningKind::SameValue, message, [race.first, race.second])
    }

    pub fn both(race: &Race) -> String {
        match race.first.location.pc == race.second.location.pc {
            true => format!(
                "{} races with itself on {}",
                race.first.location,
                race.place()
            ),
            false => format!(
                "{} races with {} on {}",
                race.first.location,
                race.second.location,
                race.place()
            ),
        }
    }

    pub fn doubtful_race(&self, conflict: &Conflict, standing: Standing) -> Gap {
        let race = self.race(conflict);
        let args: Vec<_> = self
            .trial
            .dispatch
            .launch
            .args
            .iter()
            .map(ToString::to_string)
            .collect();
        let reason = match standing {
            Standing::NeedsData => {
                "it depends on the contents of the buffers, so it is a race unless the real ones avoid it"
            }
            Standing::NeedsGrid => "the grid was guessed, so give the real one with --workgroups",
            _ => "wrong sizes or strides would explain that, so give real ones",
        };
        Gap {
            kind: "doubtful_race",
            message: format!(
                "with --args {}, {}; {reason}",
                shell_word(&args.join(",")),
                Self::both(&race)
            ),
            location: Some(race.first.location),
            origin: Some(race.second.location),
        }
    }

    fn oddity(&self, kind: WarningKind, site: SiteId, oddity: &Oddity) -> String {
        let (here, wave) = (
            self.locate(site),
            self.wave(oddity.wave, self.trial.workgroup(oddity.workgroup)),
        );
        let effect = match oddity.weight {
            Weight::Fault => "the kernel's results change with what LDS held before",
            _ => "no result of this launch depends on it",
        };
        match oddity.detail {
            Detail::Load(load) => format!(
                "{here} uses a register before {} has written it, in {wave}; put a wait for that load between them",
                self.locate(load)
            ),
            Detail::EndedWave(other) => format!(
                "waves disagree on a barrier: {wave} is at {here}, and wave {other} ended without it"
            ),
            Detail::Access { lane, address, .. } if kind == WarningKind::ValueChanged => {
                format!(
                    "{here} races with a write of another wave: LDS byte {address} has changed beside it, in lane {lane} of {wave}; --engine record-replay names the write"
                )
            }
            Detail::Access { lane, address, .. } if kind == WarningKind::UninitializedRead => {
                format!(
                    "{here} reads LDS that nobody wrote: byte {address}, in lane {lane} of {wave}; {effect}"
                )
            }
            Detail::Access {
                space,
                lane,
                address,
            } => {
                format!(
                    "{here} is out of bounds: lane {lane} of {wave} accesses {}",
                    self.trial.dispatch.beyond(space, address)
                )
            }
        }
    }

    pub fn gaps(&self) -> Vec<Gap> {
        if self.findings.is_out_of_memory {
            let limit = self.trial.most_bytes >> 20;
            let message = format!(
                "the launch or its records take more than {limit} MiB of memory; {}, or raise --max-memory",
                self.how_to_shrink()
            );
            return vec![Gap {
                kind: "memory_limit",
                message,
                location: None,
                origin: None,
            }];
        }
        self.stops().into_iter().chain(self.cut_short()).collect()
    }

    /// Of several waves that stop at one site, the first is named.
    pub fn stops(&self) -> Vec<Gap> {
        let stops = self.findings.stops.iter().enumerate();
        let firsts = stops.filter(|(number, stop)| {
            self.findings.stops[..*number]
                .iter()
                .all(|earlier| earlier.site != stop.site)
        });
        firsts.map(|(_, stop)| self.gap(stop)).collect()
    }

    fn how_to_shrink(&self) -> &'static str {
        match self.trial.dispatch.capture {
            Some(_) => "give the program a smaller problem",
            None => "give a smaller problem in --args",
        }
    }

    fn cut_short(&self) -> Option<Gap> {
        let (trial, ran) = (self.trial, self.findings.workgroups);
        let in_grid: u128 = trial
            .dispatch
            .launch
            .workgroups
            .map(u128::from)
            .iter()
            .product();
        let all = trial
            .chosen
            .as_ref()
            .map_or(in_grid, |chosen| chosen.len() as u128);
        (self.findings.stops.is_empty() && u128::from(ran) < all).then(|| Gap {
            kind: "launch_limit",
            message: format!(
                "only {} of {} workgroups ran; give the program a smaller problem, or raise --launch-steps",
                grouped(ran as f64, 0),
                grouped(all as f64, 0)
            ),
            location: None,
            origin: None,
        })
    }

    fn gap(&self, stop: &Stop) -> Gap {
        let (here, wave) = (self.locate(stop.site), self.wave(stop.wave, stop.workgroup));
        let (kind, message) = match stop.halt {
            Halt::Steps(steps) => (
                "step_limit",
                format!(
                    "the limit of {} steps was reached, with {wave} at {here}; {}, or raise --max-steps",
                    grouped(steps as f64, 0),
                    self.how_to_shrink()
                ),
            ),
            halt => (
                if matches!(halt, Halt::Address { .. }) {
                    "unknown_address"
                } else {
                    "instruction"
                },
                format!(
                    "{wave} reached {here}: {}",
                    self.trial.dispatch.reason(halt, &here)
                ),
            ),
        };
        Gap {
            kind,
            message,
            location: Some(here),
            origin: None,
        }
    }

    pub fn unreached(
        &self,
        [sites, loops]: [Vec<SiteId>; 2],
        covered: &Findings,
        attempts: usize,
    ) -> Vec<Gap> {
        let none = format!("in {}, no believable guess", counted(attempts, "attempt"));
        let gap = |kind, sites: &[SiteId], what: &dyn Fn(&Location) -> String| {
            let location = self.locate(*sites.first()?);
            let more = if sites.len() > 1 {
                format!(", nor {} more", sites.len() - 1)
            } else {
                String::new()
            };
            let message = format!(
                "{none} {}{more}; give real arguments with --args",
                what(&location)
            );
            Some(Gap {
                kind,
                message,
                location: Some(location),
                origin: None,
            })
        };
        let lds = self.coverage(covered).lds_sites;
        let kind = if lds.executed == 0 && lds.present > 0 {
            "no_lds_access"
        } else {
            "not_reached"
        };
        let gaps = [
            gap(kind, &sites, &|site| format!("ran {site}")),
            gap("loop_not_repeated", &loops, &|site| {
                format!("repeated the loop from {site}")
            }),
        ];
        gaps.into_iter().flatten().collect()
    }

    /// A flat access counts once it has been seen to land in LDS.
    fn lds_sites(&self, covered: &Findings) -> impl Iterator<Item = SiteId> {
        let program = &self.runner.program;
        let is_named =
            |site: SiteId| site < program.end_of_named && program.action(site).is_lds_site();
        program
            .ids()
            .filter(move |&site| is_named(site) || covered.has(site, mark::IN_LDS))
    }

    pub fn coverage(&self, covered: &Findings) -> Coverage {
        let share = |sites: Vec<SiteId>, mark| Share {
            executed: sites
                .iter()
                .filter(|&&site| covered.has(site, mark))
                .count(),
            present: sites.len(),
        };
        Coverage {
            lds_sites: share(self.lds_sites(covered).collect(), mark::IN_LDS),
            barriers: share(
                self.runner.program.sites_where(Action::is_barrier),
                mark::FELL,
            ),
            steps: self.findings.steps,
        }
    }

    pub fn not_executed(&self, covered: &Findings) -> Vec<Location> {
        let missed = self
            .lds_sites(covered)
            .filter(|&site| !covered.has(site, mark::IN_LDS));
        missed.map(|site| self.locate(site)).collect()
    }

    pub fn bank_conflicts(&self) -> Vec<BankConflict> {
        let in_lds = self
            .findings
            .usages
            .iter()
            .filter(|(_, usage)| usage.cost.phases > 0);
        let each = in_lds.map(|(&site, usage)| BankConflict {
            location: self.locate(site),
            executions: usage.executions,
            ideal_cycles: usage.cost.phases,
            conflict_cycles: usage.cost.extra_cycles,
            ways: usage.cost.worst_ways,
        });
        let mut all: Vec<_> = each.collect();
        all.sort_by_key(|site| Reverse(site.conflict_cycles));
        all
    }
}
