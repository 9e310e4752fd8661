//! Turns what the probes of one launch have left into findings, and those into a report.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

use super::log::Log;
use super::replay::{Replay, WaveLog};
use super::survey::Survey;
use super::{Probes, Refusal, Subject, proof};
use crate::base::table::grouped;
use crate::base::text::counted;
use crate::emulator::observer::Workgroup;
use crate::emulator::step::{AccessKind, Action, SiteId};
use crate::race::explain::Explainer;
use crate::race::findings::{Conflict, Findings, WarningKind, Weight, keep};
use crate::race::report::{Coverage, Covered, Gap, LaunchReport, Probing, Report, Share};
use crate::race::runner::Trial;
use crate::race::watcher::{Watch, Watcher};
use crate::recording::dispatch::probed::{Engine, Room};

impl Probing {
    pub fn new(name: Engine, arch: &str, refusal: Option<Refusal>) -> Self {
        Self {
            name,
            proven: proof(name, arch).is_some_and(|file| file.exists()),
            refusal: refusal.map(|it| it.to_string()),
            accesses: Covered::default(),
            barriers: Covered::default(),
            atomics: Covered::default(),
            fences: Covered::default(),
            report_bytes: 0,
            plain_steps: None,
            results_equal: None,
        }
    }
}

/// What was read back of a buffer. The first part is its head.
pub struct Harvest<'a> {
    pub room: Room,
    pub ranges: &'a [Range<u64>],
    pub parts: &'a [Vec<u8>],
}

#[derive(Default)]
pub struct Reading {
    pub findings: Findings,
    /// The conflicts that a flag may order.
    doubtful: Vec<Conflict>,
    /// The numbers of the workgroups that the probes have watched.
    watched: Vec<u32>,
    /// Of those, how many had a wave that did not reach an end with probes, and how many ran out of room.
    unended: usize,
    cut_short: usize,
    bytes: u64,
}

impl Subject<'_> {
    pub(super) fn read(&self, trial: &Trial, harvest: &Harvest) -> Reading {
        let (room, head, survey) = (
            &harvest.room,
            harvest.parts.first().map_or(&[][..], Vec::as_slice),
            self.survey(),
        );
        let mut reading = Reading::default();
        let mut ended = Vec::new();
        for place in (0..room.places)
            .filter(|&place| u64::from(room.workgroup_at(place)) < room.all_workgroups())
        {
            let words = Vec::from_iter(
                (0..room.waves).filter_map(|wave| Some((wave, room.last_word(head, place, wave)?))),
            );
            reading.watched.push(room.workgroup_at(place));
            match words.len() as u32
                == trial
                    .dispatch
                    .waves_of(trial.workgroup(room.workgroup_at(place)))
            {
                true => ended.push((place, words)),
                false => reading.unended += 1,
            }
        }
        let findings = &mut reading.findings;
        reading.bytes = room.zeroed_bytes()
            + harvest
                .parts
                .iter()
                .skip(1)
                .map(|part| part.len() as u64)
                .sum::<u64>();
        match self.probes(&survey).0 {
            Probes::Log(log) => {
                (*findings, reading.cut_short) = self.replay(trial, &survey, &log, harvest, &ended)
            }
            Probes::Collider(collider) => collider.note_changes(room, head, findings),
            Probes::Shadow(shadow) => {
                reading.cut_short = ended
                    .iter()
                    .filter(|(_, words)| words.iter().any(|word| word.1 != 0))
                    .count();
                let retries = |conflict: &Conflict| {
                    conflict
                        .site_of(AccessKind::Atomic)
                        .is_some_and(|site| survey.model.flow.retries[site as usize])
                };
                for (conflict, is_in_doubt) in
                    shadow.conflicts(&survey, room, head, trial.dispatch.lds_bytes())
                {
                    match conflict.site_of(AccessKind::Read) {
                        Some(_) if retries(&conflict) => keep(&mut findings.swap_loops, conflict),
                        // The read may start a loop, and meet another atomic on the same cell.
                        Some(_)
                            if survey.model.has_retries
                                && conflict.site_of(AccessKind::Atomic).is_some() =>
                        {
                            reading.doubtful.push(conflict)
                        }
                        _ if is_in_doubt && !conflict.same_value => reading.doubtful.push(conflict),
                        _ => keep(&mut findings.conflicts, conflict),
                    }
                }
                let mut told = BTreeSet::from_iter(findings.conflicts.keys().copied());
                reading
                    .doubtful
                    .retain(|conflict| told.insert(conflict.sites()));
            }
        }
        reading
    }

    /// Also returns how many workgroups' logs end too early.
    fn replay(
        &self,
        trial: &Trial,
        survey: &Survey,
        log: &Log,
        harvest: &Harvest,
        ended: &[(u32, Vec<(u32, u32)>)],
    ) -> (Findings, usize) {
        let (room, lds_bytes) = (&harvest.room, trial.dispatch.lds_bytes());
        let watch = Watch::of_lds(&self.runner.program, &self.runner.model, lds_bytes);
        let replay_some = |some: &[(u32, Vec<(u32, u32)>)]| {
            let mut replay = Replay {
                survey,
                log,
                watcher: Watcher::new(&watch),
                lds: vec![0; lds_bytes as usize],
            };
            let is_whole = |(place, words): &&(u32, Vec<(u32, u32)>)| {
                let logs = words.iter().map(|&(wave, free)| {
                    let start = room.slice_at(*place, wave);
                    let found =
                        harvest.ranges[1..].binary_search_by_key(&start, |range| range.start);
                    WaveLog {
                        bytes: found.map_or(&[][..], |at| &harvest.parts[1 + at]),
                        is_full: free == 0 || found.is_err(),
                    }
                });
                let number = room.workgroup_at(*place);
                replay.workgroup(
                    Workgroup {
                        id: trial.workgroup(number),
                        number: number.into(),
                        waves: 0,
                    },
                    &Vec::from_iter(logs),
                )
            };
            let whole = some.iter().filter(is_whole).count();
            (replay.watcher.finish(), some.len() - whole)
        };
        let each: Vec<_> = ended
            .par_chunks(ended.len().div_ceil(trial.threads).max(1))
            .map(replay_some)
            .collect();
        let (mut all, mut cut_short) = (Findings::default(), 0);
        for (findings, own) in each {
            all.add_workgroups(findings);
            cut_short += own;
        }
        // Only another run could tell whether stale LDS matters.
        all.oddities.retain(|(kind, _), oddity| {
            oddity.weight != Weight::Stale && *kind != WarningKind::UninitializedRead
        });
        self.runner.excuse_swap_loops(&mut all);
        (all, cut_short)
    }

    /// Of a launch that ran in a program.
    pub fn report_on(&self, trial: &Trial, harvest: &Harvest) -> Report {
        let mut reading = self.read(trial, harvest);
        self.runner
            .excuse_equal_values(trial, &mut reading.findings, &|_| Default::default());
        self.report(trial, &harvest.room, &reading)
    }

    pub(super) fn report(&self, trial: &Trial, room: &Room, reading: &Reading) -> Report {
        let (runner, findings, survey) = (&self.runner, &reading.findings, self.survey());
        let explainer = Explainer {
            runner,
            trial,
            findings,
        };
        let probing = Probing {
            report_bytes: reading.bytes,
            ..self.probing(&survey)
        };
        let as_share = |it: Covered| Share {
            executed: it.covered,
            present: it.total,
        };
        let launch = LaunchReport {
            seeded: self.seeded,
            dropped_barrier: self
                .seeded
                .filter(|it| it.0 == super::FaultKind::DropBarrier)
                .map(|it| it.1),
            ..LaunchReport::new(trial, reading.watched.iter().copied())
        };
        let mut report = Report {
            races: findings
                .conflicts
                .values()
                .map(|conflict| explainer.race(conflict))
                .collect(),
            warnings: explainer.warnings(&findings.oddities),
            incomplete: self.gaps(&explainer, &survey, room, reading),
            coverage: Coverage {
                lds_sites: as_share(probing.accesses),
                barriers: as_share(probing.barriers),
                steps: findings.steps,
            },
            engine: Some(probing),
            ..Report::empty(runner.object, self.symbol, launch)
        };
        report.judge(false);
        report
    }

    fn probing(&self, survey: &Survey) -> Probing {
        let (program, probes) = (survey.program, self.probes(survey).0);
        let share = |wanted: fn(&Action) -> bool, is_covered: &dyn Fn(SiteId) -> bool| {
            let sites = Vec::from_iter(survey.sites().filter(|&site| wanted(program.action(site))));
            Covered {
                covered: sites.iter().filter(|&&site| is_covered(site)).count(),
                total: sites.len(),
            }
        };
        let is_followed = |site: SiteId| match &probes {
            Probes::Collider(collider) => collider.sites.contains(&site),
            _ => !survey.uncovered.contains(&site),
        };
        Probing {
            accesses: share(
                |action| action.is_lds_site() || action.is_flat(),
                &is_followed,
            ),
            barriers: share(Action::is_barrier, &is_followed),
            atomics: share(
                |action| {
                    action
                        .accesses()
                        .iter()
                        .any(|it| it.motion.kind() == AccessKind::Atomic)
                },
                &is_followed,
            ),
            fences: share(|action| matches!(action, Action::Fence(_)), &|_| {
                self.engine.logs()
            }),
            ..Probing::new(self.engine, &self.runner.object.target.name, None)
        }
    }

    fn gaps(
        &self,
        explainer: &Explainer,
        survey: &Survey,
        room: &Room,
        reading: &Reading,
    ) -> Vec<Gap> {
        let locate = |site| self.runner.program.locate(self.runner.object, site);
        let mut gaps = explainer.stops();
        let mut add = |kind, message: String, sites: &[SiteId]| {
            let [location, origin] = [0, 1].map(|at| sites.get(at).map(|&site| locate(site)));
            gaps.push(Gap {
                kind,
                message,
                location,
                origin,
            });
        };
        for &site in &survey.uncovered {
            add(
                "uncovered_site",
                format!("no probe can follow {}; use --engine cpu", locate(site)),
                &[site],
            );
        }
        for conflict in &reading.doubtful {
            let sites = conflict.parties.map(|party| party.event.site);
            let both = Explainer::both(&explainer.race(conflict));
            add(
                "doubtful_race",
                format!(
                    "{both}, unless an atomic or a flag orders them; --engine record-replay can tell"
                ),
                &sites,
            );
        }
        let has_lds = room.terms.cell_bytes > 0;
        if has_lds && room.places < room.wanted() {
            let [some, all] = [room.places, room.wanted()].map(|count| grouped(count.into(), 0));
            add(
                "buffer_full",
                format!(
                    "the buffer has room for {some} of {all} workgroups; raise --capture-limit"
                ),
                &[],
            );
        }
        if reading.cut_short > 0 {
            let some = counted(reading.cut_short, "workgroup");
            let message = match self.engine.logs() {
                true => format!(
                    "the logs of {some} have filled their room; raise --capture-limit, or use --engine inline-shadow"
                ),
                false => format!(
                    "{some} passed more barriers than a tag can count; use --engine record-replay"
                ),
            };
            add("buffer_full", message, &[]);
        }
        if reading.unended > 0 && reading.findings.stops.is_empty() {
            add(
                "left_probes",
                format!(
                    "in {}, a wave has jumped into code without probes; use --engine cpu",
                    counted(reading.unended, "workgroup")
                ),
                &[],
            );
        }
        match self.engine {
            Engine::Sampled if has_lds => add("by_chance", "sampled watches one workgroup in eight, so its silence proves nothing".into(), &[]),
            Engine::SuperCollider if has_lds => add("by_chance", "supercollider sees only writes that fall into its sleep, so its silence proves nothing".into(), &[]),
            _ => {}
        }
        gaps
    }
}
