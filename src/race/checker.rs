//! Checks one kernel: settles on its launches, judges what they found, and seeds faults if asked.

use std::collections::BTreeSet;

use super::doubt::{Doubts, Standing};
use super::explain::Explainer;
use super::findings::{Findings, WarningKind, mark};
use super::guess::Guesser;
use super::instrument::Subject;
use super::report::{Gap, LaunchReport, Probing, Removal, Report, Seeded, Warning};
use super::runner::{Runner, Trial};
use super::search::{Attempt, Search, unreached};
use super::seeded::{FaultKind, Seeding, mend};
use super::{Error, Options};
use crate::base::log;
use crate::base::text::printable;
use crate::emulator::launch::{Dispatch, LaunchSpec};
use crate::emulator::program::Location;
use crate::emulator::step::Action;
use crate::isa::{CodeObject, Symbol};
use crate::recording::dispatch::probed::Engine;
use crate::recording::store::capture::Capture;

pub struct Checker<'a> {
    runner: Runner<'a>,
    symbol: &'a Symbol,
    guesser: Guesser<'a>,
    options: &'a Options,
}

impl<'a> Checker<'a> {
    pub fn new(
        object: &'a CodeObject,
        symbol: &'a Symbol,
        given: &'a LaunchSpec,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let kernel = symbol.kernel.as_ref().ok_or(Error::NoKernel)?;
        let args = given.arguments(kernel)?;
        let runner = Runner::new(object, symbol, kernel)?;
        let has = |wanted: fn(&Action) -> bool| !runner.program.sites_where(wanted).is_empty();
        let guesser = Guesser {
            kernel,
            family: object.target.family,
            given,
            args,
            chosen: &options.workgroups,
            may_use_lds: has(|action| action.is_lds_site() || action.is_flat()),
            has_calls: has(|action| matches!(action, Action::Jump { is_call: true })),
        };
        Ok(Self {
            runner,
            symbol,
            guesser,
            options,
        })
    }

    pub fn check_search(self) -> Result<Report, Error> {
        let attempts = Search::run(&self.runner, &self.guesser, self.options)?;
        self.check(attempts)
    }

    /// The CPU engine searches for what is left out of the launch, and takes a kernel that gets no probes.
    pub fn check_with_probes(self, engine: Engine) -> Result<Report, Error> {
        let (object, options, kernel) = (self.runner.object, self.options, self.guesser.kernel);
        let subject = Subject::new(object, self.symbol, engine, options.seeding)?;
        let (launch, searched) = match self.guesser.given.complete(kernel) {
            Ok(launch) if self.guesser.guessed().is_empty() => (launch, None),
            _ => {
                let attempts = Search::run(&self.runner, &self.guesser, options)?;
                let (report, shown) = self.judge(&attempts);
                (attempts[shown].launch().clone(), Some(report))
            }
        };
        let trial = Trial::whole(
            Dispatch::new(kernel, object.target.family, launch)?,
            None,
            options,
        );
        match subject.emulate(&trial, options.buffer_bytes) {
            Ok(mut report) => {
                searched
                    .into_iter()
                    .for_each(|searched| doubt_as(searched, &mut report));
                Ok(report)
            }
            Err(refusal) => Ok(Report {
                engine: Some(Probing::new(engine, &object.target.name, Some(refusal))),
                ..self.check_search()?
            }),
        }
    }

    /// Checks a real launch, in which nothing is guessed.
    pub fn check_capture(
        object: &CodeObject,
        symbol: &Symbol,
        capture: &Capture,
        options: &Options,
    ) -> Result<Report, Error> {
        let kernel = symbol.kernel.as_ref().ok_or(Error::NoKernel)?;
        let dispatch = Dispatch::captured(kernel, object.target.family, capture)?;
        dispatch.holds(&options.workgroups)?;
        let given = LaunchSpec {
            workgroup_size: Some(dispatch.launch.workgroup_size),
            workgroups: Some(dispatch.launch.workgroups),
            dynamic_lds: Some(dispatch.launch.dynamic_lds),
            args: Vec::new(),
        };
        let mut checker = Checker::new(object, symbol, &given, options)?;
        checker.guesser.args.clear();
        let chosen = Some(options.workgroups.clone()).filter(|chosen| !chosen.is_empty());
        let trial = Trial::whole(dispatch, chosen, options);
        let attempt = Attempt {
            findings: checker.runner.examine(&trial),
            trial,
            is_new: true,
        };
        checker.check(vec![attempt])
    }

    fn check(mut self, attempts: Vec<Attempt<'a>>) -> Result<Report, Error> {
        let Some(Seeding { kind, number }) = self.options.seeding else {
            return Ok(self.report(&attempts));
        };
        let (sites, plain) = (kind.sites(&self.runner.program), self.report(&attempts));
        let mut entries = self.entries(kind, &attempts);
        let present = sites.len();
        let mut report = plain.clone();
        // A program has many such kernels, and nobody has chosen them.
        let is_captured = attempts[0].trial.dispatch.capture.is_some();
        if present == 0 && number.is_none() && !is_captured {
            log::warn(format_args!(
                "{} has no {} to try",
                printable(&plain.kernel),
                kind.subject()
            ));
        }
        if number.is_some_and(|number| number > present) {
            return Err(Error::NoSuchSite {
                subject: kind.subject(),
                number: number.unwrap_or(0),
                present,
            });
        }
        // Only the order of the waves can change a result here, and only barriers set that.
        let first = &attempts[0];
        let results = |runner: &Runner| {
            let can_tell = kind == FaultKind::DropBarrier && !self.guesser.guesses_arguments();
            can_tell.then(|| runner.results(&first.trial, first.findings.steps))
        };
        let usual = results(&self.runner).filter(|all| all.iter().all(|it| *it == all[0]));
        for (entry, site) in entries.iter_mut().zip(sites) {
            if number.map_or(entry.executed, |number| number == entry.number) {
                let original = kind.seed(self.runner.program.action_mut(site));
                let faulty = self.report_again(&attempts);
                entry.without = Some(Removal {
                    changes_result: usual.is_some().then(|| results(&self.runner) != usual),
                    ..removal(entry.executed, &plain, &faulty)
                });
                mend(self.runner.program.action_mut(site), original);
                report = if number.is_some() { faulty } else { report };
            }
        }
        report.launch.seeded = number.map(|number| (kind, number));
        report.launch.dropped_barrier = number.filter(|_| kind == FaultKind::DropBarrier);
        *(if kind == FaultKind::DropBarrier {
            &mut report.barriers
        } else {
            &mut report.seeded
        }) = entries;
        Ok(report)
    }

    /// The report on those launches that have run something of their own.
    fn report_again(&self, attempts: &[Attempt<'a>]) -> Report {
        let is_telling = |(number, attempt): &(usize, &Attempt)| {
            *number == 0 || (attempt.is_new && attempt.findings.conflicts.is_empty())
        };
        let again = attempts
            .iter()
            .enumerate()
            .filter(is_telling)
            .map(|(_, attempt)| Attempt {
                trial: attempt.trial.clone(),
                findings: self.runner.examine(&attempt.trial),
                is_new: true,
            });
        self.report(&Vec::from_iter(again))
    }

    fn entries(&self, kind: FaultKind, attempts: &[Attempt]) -> Vec<Seeded> {
        let sites = kind.sites(&self.runner.program).into_iter().zip(1..);
        let entry = |(site, number)| Seeded {
            fault: kind,
            number,
            location: self.runner.program.locate(self.runner.object, site),
            executed: attempts
                .iter()
                .any(|attempt| attempt.findings.has(site, mark::FELL)),
            without: None,
        };
        sites.map(entry).collect()
    }

    fn report(&self, attempts: &[Attempt]) -> Report {
        self.judge(attempts).0
    }

    /// Also returns the number of the attempt that the report shows.
    fn judge(&self, attempts: &[Attempt]) -> (Report, usize) {
        let (runner, is_guess) = (&self.runner, self.guesser.guesses_arguments());
        let doubts = Doubts::new(attempts, &runner.program, &self.guesser);
        // The first attempt of a launch that was given is what the user asked for, sound or not.
        let counts = |number: usize| attempts[number].is_sound() || (number == 0 && !is_guess);
        let with = |number: usize, wanted: Standing| {
            let (attempt, doubts) = (&attempts[number], &doubts);
            attempt.findings.conflicts.iter().filter(move |(sites, _)| {
                counts(number) && doubts.standing(attempt, **sites) == wanted
            })
        };
        let uses_early = |number: usize| {
            attempts[number]
                .findings
                .oddities
                .keys()
                .any(|(kind, _)| *kind == WarningKind::EarlyUse)
        };
        let is_calm = |number: usize| attempts[number].findings.conflicts.is_empty();
        let rank = |&number: &usize| {
            (
                with(number, Standing::Firm).next().is_some(),
                uses_early(number),
                counts(number),
                counts(number) && attempts[number].findings.stops.is_empty() || !is_guess,
                is_calm(number) || !is_guess,
            )
        };
        let shown = (0..attempts.len()).rev().max_by_key(rank).unwrap_or(0);
        let mut covered = Findings::default();
        (0..attempts.len())
            .filter(|&number| counts(number) || number == shown)
            .for_each(|number| covered.add_marks(&attempts[number].findings.marks));
        let Attempt {
            trial, findings, ..
        } = &attempts[shown];
        let mut weighed = Findings {
            oddities: findings.oddities.clone(),
            conflicts: findings.conflicts.clone(),
            ..Findings::default()
        };
        runner.weigh_stale_reads(trial, &mut weighed);
        let explainer = |number: usize| Explainer {
            runner,
            trial: &attempts[number].trial,
            findings: &attempts[number].findings,
        };
        let (mut warnings, mut incomplete) = (
            explainer(shown).warnings(&weighed.oddities),
            explainer(shown).gaps(),
        );
        if is_guess {
            incomplete.extend(doubt_faults(&mut warnings));
            let mut named = BTreeSet::new();
            for (number, standing) in (0..attempts.len())
                .flat_map(|number| [(number, Standing::NeedsData), (number, Standing::Unsettled)])
            {
                let new = with(number, standing).filter(|(sites, _)| {
                    named.insert(**sites)
                        && with(shown, Standing::Firm).all(|(firm, _)| firm != *sites)
                });
                incomplete.extend(
                    new.map(|(_, conflict)| explainer(number).doubtful_race(conflict, standing)),
                );
            }
            if incomplete.iter().all(|gap| gap.kind != "instruction") {
                let stopped = (0..attempts.len())
                    .filter(|&number| counts(number))
                    .flat_map(|number| explainer(number).gaps());
                incomplete.extend(stopped.filter(|gap| gap.kind == "instruction").take(1));
            }
            let mut missed = unreached(runner, &covered);
            // A pointer may lead to LDS only under guesses that overrun it.
            missed[0].extend(runner.program.ids().filter(|&site| {
                covered.has(site, mark::ACCESSED)
                    && !covered.has(site, mark::IN_LDS)
                    && attempts
                        .iter()
                        .any(|attempt| attempt.findings.has(site, mark::IN_LDS))
            }));
            incomplete.extend(explainer(shown).unreached(missed, &covered, attempts.len()));
        }
        let in_grid = (0..attempts.len())
            .find_map(|number| Some((number, with(number, Standing::NeedsGrid).next()?.1)));
        incomplete.extend(in_grid.map(|(number, conflict)| {
            explainer(number).doubtful_race(conflict, Standing::NeedsGrid)
        }));
        let coverage = explainer(shown).coverage(&covered);
        if coverage.lds_sites.executed == 0
            && coverage.lds_sites.present > 0
            && incomplete.is_empty()
        {
            let message = "this launch ran none of the kernel's LDS accesses".into();
            warnings.push(Warning {
                kind: WarningKind::NoLdsAccess,
                fails: false,
                message,
                location: None,
                other: None,
            });
        }
        let races: Vec<_> = with(shown, Standing::Firm)
            .map(|(_, conflict)| explainer(shown).race(conflict))
            .collect();
        let launch = self.launch_report(&attempts[shown], attempts.len());
        let mut report = Report {
            races,
            warnings,
            incomplete,
            coverage,
            not_executed: explainer(shown).not_executed(&covered),
            bank_conflicts: explainer(shown).bank_conflicts(),
            barriers: self.entries(FaultKind::DropBarrier, attempts),
            ..Report::empty(runner.object, self.symbol, launch)
        };
        report.judge(false);
        (report, shown)
    }

    fn launch_report(&self, attempt: &Attempt, attempts: usize) -> LaunchReport {
        let started = attempt.findings.workgroups.clamp(1, u32::MAX.into()) as u32;
        LaunchReport {
            guessed: self.guesser.guessed(),
            attempts,
            ..LaunchReport::new(&attempt.trial, 0..started)
        }
    }
}

/// Gives an engine's report on a guessed launch the doubts that the search has about it.
fn doubt_as(searched: Report, report: &mut Report) {
    let pcs = |places: [Option<&Location>; 2]| {
        BTreeSet::from_iter(places.into_iter().flatten().map(|it| it.pc))
    };
    let doubted = searched
        .incomplete
        .iter()
        .filter(|gap| gap.kind == "doubtful_race");
    let doubted =
        Vec::from_iter(doubted.map(|gap| pcs([gap.location.as_ref(), gap.origin.as_ref()])));
    report.races.retain(|race| {
        !doubted.contains(&pcs([
            Some(&race.first.location),
            Some(&race.second.location),
        ]))
    });
    if searched.launch.guessed.contains(&"args") {
        let is_doubted = |warning: &mut Warning| {
            doubted
                .iter()
                .any(|it| !it.is_disjoint(&pcs([warning.location.as_ref(), None])))
        };
        let is_moot = |warning: &mut Warning| {
            warning.kind != WarningKind::ValueChanged || is_doubted(warning)
        };
        let mut moot = Vec::from_iter(report.warnings.extract_if(.., is_moot));
        report.incomplete.extend(doubt_faults(&mut moot));
        report.warnings.append(&mut moot);
    }
    let is_new = |gap: &Gap| {
        report
            .incomplete
            .iter()
            .all(|own| own.message != gap.message)
    };
    let new = Vec::from_iter(searched.incomplete.into_iter().filter(is_new));
    report.incomplete.extend(new);
    (report.launch.guessed, report.launch.attempts) =
        (searched.launch.guessed, searched.launch.attempts);
    report.judge(false);
}

/// An access out of bounds, or a read of stale LDS, may be the guess's fault.
fn doubt_faults(warnings: &mut Vec<Warning>) -> Vec<Gap> {
    let doubtful = warnings.extract_if(.., |warning| {
        warning.fails && warning.kind != WarningKind::EarlyUse
    });
    let gap = |warning: Warning| Gap {
        kind: "doubtful_fault",
        message: format!(
            "under the guessed arguments, {}; give real ones with --args",
            warning.message
        ),
        location: warning.location,
        origin: None,
    };
    doubtful.map(gap).collect()
}

fn removal(is_executed: bool, plain: &Report, faulty: &Report) -> Removal {
    let places = |race: &super::report::Race| {
        BTreeSet::from([race.first.location.pc, race.second.location.pc])
    };
    let is_old_race =
        |race: &super::report::Race| plain.races.iter().any(|old| places(old) == places(race));
    let is_old_fault = |warning: &Warning| {
        plain
            .warnings
            .iter()
            .any(|old| old.message == warning.message)
    };
    let new_races: Vec<_> = faulty
        .races
        .iter()
        .filter(|race| !is_old_race(race))
        .cloned()
        .collect();
    let new_faults: Vec<_> = faulty
        .warnings
        .iter()
        .filter(|warning| warning.fails && !is_old_fault(warning))
        .cloned()
        .collect();
    Removal {
        verdict: faulty.verdict,
        possibly_redundant: is_executed
            && new_races.is_empty()
            && new_faults.is_empty()
            && faulty.incomplete.is_empty(),
        changes_result: None,
        new_races,
        new_faults,
    }
}
