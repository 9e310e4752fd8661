//! The runs of one launch, as its mode orders them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use super::census::Census;
use super::claim::{self, Claimant};
use super::conclusion::Conclusion;
use super::coverage::Coverage;
use super::injection::may_reach_other_nodes;
use super::job::Job;
use super::program::{self, Input};
use super::reruns::{self, Verdict};
use super::selector::Selector;
use super::setup::Setup;
use super::signals::{Signals, survive_size_limit};
use super::supervisor::{Application, Ending, shell_status};
use super::takeover::Takeover;
use super::{Error, Injection, Mode, Options, Outcome, ask, casualties, summary};
use crate::base::installation::sysroot;
use crate::base::log;
use crate::base::text::counted;
use crate::catalog::gpu;
use crate::profile::collector::Schedule;
use crate::recording::store::{self, Process, State};

/// Runs the application as often as the mode needs, and reports on stderr.
///
/// This catches signals and collects every child of the process, so nothing else may start
/// children meanwhile.
pub fn profile(options: &Options) -> Result<Outcome, Error> {
    let job = Job::detect();
    let mode = mode_within(&job, options)?;
    let program = options.command.first().cloned().unwrap_or_default();
    program::check_startable(&program)?;
    let job = job.in_turn_at(&options.collection.workload)?;
    survive_size_limit();
    let (setup, takeover) = Setup::new(&Claimant {
        collection: &options.collection,
        job: &job,
        command: options.shown_command(),
        mode,
    })?;
    let signals = Signals::catch().map_err(Error::system("signals cannot be caught"))?;
    let mut session = Session {
        options,
        mode,
        setup,
        takeover,
        job,
        signals,
        input: Input::inherited(&options.command),
        runs: 0,
        ending: None,
        processes: Vec::new(),
        census: Census::default(),
        coverage: Coverage::default(),
        told_archs: BTreeSet::new(),
        filling_mode: None,
    };
    if session.setup.claim.is_satisfied && !session.job.is_shared {
        session.takeover.keep();
        log::info("the workload already has every selected counter, so the application is not run");
        summary::next_step("analyze", &options.collection.workload);
        return Ok(Outcome::Collected);
    }
    if let Some(signal) = session.signals.pending_stop() {
        return Ok(Outcome::Failed(shell_status(128 + signal)));
    }
    let collected = session.collect();
    session.tidy_up();
    collected?;
    Ok(session.conclude())
}

fn mode_within(job: &Job, options: &Options) -> Result<Mode, Error> {
    let Some(rank) = job.rank else {
        return Ok(options.mode.unwrap_or(Mode::Once));
    };
    let flag = match (options.mode, options.top) {
        (Some(Mode::Replay), _) => "--mode replay".to_owned(),
        (_, Some(top)) => format!("--top {top}"),
        _ => return Ok(Mode::Once),
    };
    Err(Error::RerunOfRank { flag, rank })
}

struct Session<'a> {
    options: &'a Options,
    mode: Mode,
    setup: Setup,
    takeover: Takeover,
    job: Job,
    signals: Signals,
    input: Input,
    runs: u32,
    /// Of the latest run.
    ending: Option<Ending>,
    /// Of the whole job; for one rank, of its machine.
    processes: Vec<Process>,
    census: Census,
    coverage: Coverage,
    told_archs: BTreeSet<String>,
    filling_mode: Option<Mode>,
}

impl Session<'_> {
    fn collect(&mut self) -> Result<(), Error> {
        if self.options.collection.is_emulated {
            return self.run(Schedule::Rotate, "counting on the emulated GPU");
        }
        self.tell_plans(
            gpu::detect(&sysroot())
                .into_iter()
                .map(|gpu| gpu.arch)
                .collect(),
        );
        if let Some(top) = self.options.top {
            self.run(
                Schedule::TimingOnly,
                &format!("timing only, for --top {top}"),
            )?;
            if !self.may_run_again() || !self.choose_heaviest(top) || self.lacks_input() {
                return Ok(());
            }
        }
        match self.mode {
            Mode::Replay => self.replay(),
            Mode::Once | Mode::Auto => self.rotate(),
        }
    }

    /// Returns whether there is any kernel to choose.
    fn choose_heaviest(&mut self, top: usize) -> bool {
        let selector = Selector::new(&self.options.collection.filters);
        let kernels = self.census.kernels(|key, _| selector.takes(key));
        let names = kernels.iter().take(top).map(|(name, _)| name.to_string());
        self.setup.collection.filters.exact_kernels =
            (!kernels.is_empty()).then(|| names.collect());
        !kernels.is_empty()
    }

    fn replay(&mut self) -> Result<(), Error> {
        self.run(Schedule::Pass(0), "pass 1")?;
        let passes = self.coverage.passes;
        for index in 1..passes {
            if self.coverage.groups.is_empty()
                || !self.may_run_again()
                || self.is_at_limit(index)
                || self.lacks_input()
            {
                break;
            }
            self.run(
                Schedule::Pass(index),
                &format!("pass {} of {passes}", index + 1),
            )?;
            let last = self.setup.claim.first_pass + index;
            if !self.census.columns.contains_key(&last) && self.may_run_again() {
                log::warn("no further runs: the last one launched none of the selected kernels");
                break;
            }
        }
        Ok(())
    }

    fn rotate(&mut self) -> Result<(), Error> {
        let first = if self.setup.claim.appends() && !self.job.is_shared {
            self.survey()?;
            Schedule::FillGaps(self.coverage.gaps())
        } else {
            Schedule::Rotate
        };
        self.run(first, "collecting")?;
        if self.mode == Mode::Once && self.may_run_again() {
            self.offer_further_runs();
        }
        let mut before = None;
        for done in 1.. {
            if self.mode != Mode::Auto || !self.may_run_again() {
                break;
            }
            let Some(cause) = self.cause_of_rerun(before.as_ref()) else {
                break;
            };
            if done >= self.coverage.passes || self.is_at_limit(done) || self.lacks_input() {
                break;
            }
            let gaps = self.coverage.gaps();
            before = Some(std::mem::take(&mut self.coverage));
            self.run(Schedule::FillGaps(gaps), &cause)?;
        }
        Ok(())
    }

    fn offer_further_runs(&mut self) {
        let heaviest = match reruns::judge(None, &self.coverage, self.options.coverage) {
            Verdict::RunAgain(heaviest) => heaviest,
            Verdict::OneOffShapes if self.job.rank.is_none() => {
                log::info(
                    "the shapes of the heaviest kernels do not repeat, so further runs help only if each launches the same ones",
                );
                return self.filling_mode = Some(Mode::Replay);
            }
            _ => return,
        };
        let question = format!(
            "{}. Run the application up to {} to fill the gaps, with all its side effects?",
            summary::gap(&heaviest.kernel, &self.coverage.groups[&heaviest]),
            counted(self.coverage.passes - 1, "more time"),
        );
        let is_open = self.options.mode.is_none() && !self.job.is_shared;
        if is_open && ask::agrees(&question, &self.signals) {
            self.mode = Mode::Auto;
        } else {
            self.filling_mode = Some(Mode::Auto);
        }
    }

    fn cause_of_rerun(&self, before: Option<&Coverage>) -> Option<String> {
        let stop = match reruns::judge(before, &self.coverage, self.options.coverage) {
            Verdict::RunAgain(key) => {
                return Some(format!(
                    "running again because only {} of the selected time is complete; {}",
                    summary::percent(self.coverage.complete_share()),
                    summary::gap(&key.kernel, &self.coverage.groups[&key]),
                ));
            }
            Verdict::Enough => return None,
            Verdict::FilledNothing => {
                "the last one filled no gap, as kernels or shapes do not repeat from run to run"
            }
            Verdict::ShapesDoNotRepeat => {
                "they would fill little, as kernels or shapes do not repeat from run to run"
            }
            Verdict::OneOffShapes => {
                "the shapes of the heaviest kernels do not repeat. If every run launches the same ones, --mode replay fills them"
            }
        };
        log::warn(format_args!(
            "no further runs: {stop}. Fewer blocks (-b) fit in fewer passes"
        ));
        None
    }

    fn is_at_limit(&self, done: u32) -> bool {
        let is_at_limit = self.options.max_runs.is_some_and(|most| done >= most);
        if is_at_limit {
            log::info(format_args!("no further runs: --max-runs is {done}"));
        }
        is_at_limit
    }

    /// A run without its input could replace a good result with an empty one.
    fn lacks_input(&self) -> bool {
        let is_spent = self.input.is_spent();
        if is_spent {
            log::warn(
                "no further runs: standard input is a pipe, or an argument names one, and that cannot be read twice. To repeat it, give it as `< FILE`",
            );
        }
        is_spent
    }

    fn may_run_again(&mut self) -> bool {
        // Records that could not be stored would be lost again.
        let is_in_vain = self
            .own_processes()
            .any(|process| process.state == State::Running || process.lost > 0);
        self.ending.as_mut().is_some_and(|ending| {
            ending.interrupted_by = ending
                .interrupted_by
                .or_else(|| self.signals.pending_stop());
            ending.status.success() && ending.interrupted_by.is_none() && !is_in_vain
        })
    }

    fn run(&mut self, schedule: Schedule, purpose: &str) -> Result<(), Error> {
        let run = self.setup.claim.first_run + self.runs;
        self.runs += 1;
        if self.speaks() {
            log::info(format_args!("run {}: {purpose}", self.runs));
        }
        if self.runs > 1 {
            self.input.rewind();
        }
        let ending = self.execute(run, schedule);
        // Short settings never made this file.
        let _ = fs::remove_file(self.setup.settings_file());
        let ending = ending?;
        self.close(run, &ending);
        self.ending = Some(ending);
        // The application's status matters more than a workload that cannot be read.
        self.survey().unwrap_or_else(log::warn);
        let archs = self.census.groups.values().map(|group| group.arch.clone());
        self.tell_plans(archs.collect());
        Ok(())
    }

    fn execute(&mut self, run: u32, schedule: Schedule) -> Result<Ending, Error> {
        let (words, setup) = (&self.options.command, &self.setup);
        let is_spread = may_reach_other_nodes(words);
        let variables = setup.variables(run, schedule, Injection::ToolList, is_spread)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(variables);
        self.signals.hand_down_to(&mut command);
        let application = Application::start(&mut command, self.options.grace)
            .map_err(|error| program::start_failure(&words[0], &error))?;
        self.takeover.keep();
        let collecting = || store::open_journals(&setup.collection.workload, &setup.launcher);
        Ok(application.wait(&self.signals, collecting))
    }

    /// Seals what the run's processes left open, and reports on them.
    fn close(&mut self, run: u32, ending: &Ending) {
        let folder = &self.setup.collection.workload;
        self.takeover.restore_config().unwrap_or_else(log::warn);
        for error in store::seal_journals(folder, &self.setup.launcher) {
            log::warn(format_args!(
                "{error}. The journal is kept, and `analyze` reads it"
            ));
        }
        self.processes = match self.job.rank {
            Some(_) => store::processes_on_this_machine(folder),
            None => store::processes(folder),
        };
        self.processes
            .retain(|process| process.origin.job == self.job.id);
        let own: Vec<&Process> = self
            .own_processes()
            .filter(|p| p.origin.run == run)
            .collect();
        casualties::report(ending, &own);
        let last_pass = own
            .iter()
            .map(|process| process.highest_pass)
            .max()
            .unwrap_or(0);
        claim::record_progress(folder, &self.job, run, last_pass).unwrap_or_else(log::warn);
        let notes = self.own_processes().flat_map(|process| &process.notes);
        self.setup.told = notes.cloned().collect();
        if self.has_stored() {
            self.takeover.settle(true);
        }
    }

    fn tidy_up(&self) {
        // A process that lives on may still start others, or store its first launch.
        if !self
            .ending
            .as_ref()
            .is_some_and(|ending| ending.has_survivors)
        {
            self.setup.guard.remove();
            self.takeover.settle(self.has_stored());
        }
    }

    fn has_stored(&self) -> bool {
        self.has_rows() || self.captures() > 0
    }

    fn has_rows(&self) -> bool {
        self.own_processes().any(|process| process.rows > 0)
    }

    fn captures(&self) -> usize {
        store::captures_of(&self.setup.collection.workload, &self.job.id)
    }

    fn survey(&mut self) -> Result<(), Error> {
        // If every rank read the whole workload, a large job would spend its time on that.
        if !self.speaks() {
            return Ok(());
        }
        let Setup {
            collection, claim, ..
        } = &self.setup;
        self.census = Census::take(&collection.workload)?;
        if self.job.rank.is_some() {
            let ranks: BTreeSet<u32> = self.own_processes().map(|p| p.origin.rank).collect();
            self.census
                .groups
                .retain(|key, _| ranks.contains(&key.rank));
        }
        self.coverage = Coverage::of(&self.census, &self.processes, collection, claim);
        Ok(())
    }

    fn tell_plans(&mut self, archs: BTreeSet<String>) {
        for arch in archs {
            if self.speaks()
                && !self.options.collection.is_emulated
                && self.told_archs.insert(arch.clone())
            {
                summary::plan(&self.setup.collection, &arch);
            }
        }
    }

    fn own_processes(&self) -> impl Iterator<Item = &Process> {
        let processes = self.processes.iter();
        processes.filter(|process| process.origin.launcher == self.setup.launcher)
    }

    fn speaks(&self) -> bool {
        self.job.speaks(&self.setup.collection.filters.ranks)
    }

    fn conclude(&self) -> Outcome {
        let conclusion = self.ending.as_ref().map(|ending| Conclusion {
            options: self.options,
            collection: &self.setup.collection,
            job: &self.job,
            ending,
            runs: self.runs,
            saw_work: self.has_rows(),
            captures: self.captures(),
            census: &self.census,
            coverage: &self.coverage,
            filling_mode: self.filling_mode,
            has_spent_input: self.input.is_spent(),
        });
        conclusion.map_or(Outcome::NothingCollected, |conclusion| {
            conclusion.tell(&self.signals)
        })
    }
}
