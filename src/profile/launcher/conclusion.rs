//! How a launch went: its last lines and its outcome.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGABRT;

use super::append::expected_plan;
use super::census::Census;
use super::claim::record_failure;
use super::coverage::Coverage;
use super::job::Job;
use super::selector::{self, Selector};
use super::signals::{self, Signals};
use super::supervisor::{Ending, shell_status};
use super::{Collection, Mode, Options, Outcome, summary};
use crate::base::text::counted;
use crate::base::{log, secrets};
use crate::recording::dispatch::in_ranges;
use crate::recording::store;

/// For another rank to show some GPU work.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Conclusion<'a> {
    pub options: &'a Options,
    /// With the kernels that `--top` chose.
    pub collection: &'a Collection,
    pub job: &'a Job,
    /// Of the last run.
    pub ending: &'a Ending,
    pub runs: u32,
    /// Whether this launcher's descendants ran a kernel.
    pub saw_work: bool,
    pub captures: usize,
    pub census: &'a Census,
    pub coverage: &'a Coverage,
    /// The mode in which further runs would fill the gaps that matter, if none were asked for.
    pub filling_mode: Option<Mode>,
    pub has_spent_input: bool,
}

impl Conclusion<'_> {
    pub fn tell(&self, signals: &Signals) -> Outcome {
        let failure = self.failure();
        if let Some(status) = failure.filter(|_| self.saw_work) {
            record_failure(&self.collection.workload, self.job, status).unwrap_or_else(log::warn);
        }
        let mut suspects_machine = failure == Some(shell_status(128 + SIGABRT));
        let is_rank = self.job.rank.is_some();
        let mut outcome = Outcome::Collected;
        let has_summary = self.saw_work && self.job.speaks(&self.collection.filters.ranks);
        if has_summary {
            outcome = match self.collection.sampling {
                Some(_) => self.summarize_samples(),
                None if self.collection.is_emulated => self.summarize_emulated(),
                None => self.summarize(),
            };
        } else if self.captures > 0 && !self.saw_work {
            log::warn(
                "no launch was timed or counted, which takes rocprofiler-sdk; `rocpmc doctor` looks for it",
            );
        } else if !(self.saw_work || is_rank && (failure.is_some() || self.others_work(signals))) {
            summary::no_gpu_work(self.collection);
            suspects_machine |= self.ending.interrupted_by.is_none();
            outcome = Outcome::NothingCollected;
        }
        if self.collection.operators
            && failure.is_none()
            && self.job.speaks(&self.collection.filters.ranks)
        {
            self.check_operators();
        }
        if suspects_machine {
            summary::failed_checks();
        }
        if has_summary {
            let has_samples = self.collection.sampling.is_some() && outcome == Outcome::Collected;
            summary::next_step(
                if has_samples { "source" } else { "analyze" },
                &self.options.collection.workload,
            );
        }
        if self.collection.capture.is_some() && self.job.speaks(&self.collection.filters.ranks) {
            log::info(format_args!(
                "captured {}, with the data in their memory",
                counted(self.captures, "launch")
            ));
            if self.captures > 0 {
                summary::next_step("check", &self.options.collection.workload);
            }
        }
        failure.map_or(outcome, Outcome::Failed)
    }

    fn summarize_emulated(&self) -> Outcome {
        let launches = counted(self.census.total().launches, "launch");
        let kernels = counted(self.census.kernels(|_, _| true).len(), "kernel");
        log::info(format_args!(
            "{launches} of {kernels}, with exact counts and no times"
        ));
        if self
            .census
            .columns
            .values()
            .all(|columns| columns.is_empty())
            && self.job.rank.is_none()
        {
            summary::no_counters(&self.collection.filters, self.census, false);
            return Outcome::NothingCollected;
        }
        Outcome::Collected
    }

    fn summarize_samples(&self) -> Outcome {
        let mut processes = store::processes_on_this_machine(&self.collection.workload);
        processes.retain(|process| process.origin.job == self.job.id);
        let samples: u64 = processes.iter().map(|process| process.samples).sum();
        let could_sample = processes.iter().all(|process| process.notes.is_empty());
        // Other ranks may have had more to do.
        if samples > 0 || processes.is_empty() || self.job.rank.is_some() && could_sample {
            log::info(format_args!(
                "{} on this machine",
                counted(samples, "sample")
            ));
            return Outcome::Collected;
        } else if could_sample && self.ending.status.success() {
            log::error(
                "kernels were timed, but no sample fell into a selected one. Run them longer, or lower --sample-interval",
            );
        } else {
            log::error("kernels were timed, but not sampled");
        }
        Outcome::NothingCollected
    }

    fn check_operators(&self) {
        let processes = store::processes_on_this_machine(&self.collection.workload);
        let mut own = processes
            .iter()
            .filter(|process| process.origin.job == self.job.id)
            .peekable();
        // The ranks may all have run on other machines.
        if (own.peek().is_some() || !self.saw_work) && !own.any(|process| process.has_operators) {
            log::warn(
                "--operators named nothing: no process that launched a kernel used PyTorch or Triton. If one did, its Python must keep PYTHONPATH, and run without -I, -E or -S",
            );
        }
    }

    fn failure(&self) -> Option<u8> {
        if !self.ending.status.success() {
            return Some(self.ending.shell_status());
        }
        let signal = self.ending.interrupted_by?;
        log::warn(format_args!("stopped by {}", signals::name(signal)));
        // An application that shuts down cleanly on a signal has the last word on the status.
        (!self.ending.was_told_to_stop).then(|| shell_status(128 + signal))
    }

    /// A rank with no GPU work is no failure in a job that has some, and failing would make its
    /// starter kill the others.
    fn others_work(&self, signals: &Signals) -> bool {
        let is_chosen = |rank| in_ranges(&self.collection.filters.ranks, rank);
        if !self.job.rank.is_some_and(is_chosen) {
            return true;
        }
        let start = Instant::now();
        while !store::holds_job(&self.collection.workload, &self.job.id) {
            let signal = signals.wait(Duration::from_millis(100));
            if signal.is_some_and(|signal| signals.stops_us(signal))
                || start.elapsed() > self.options.grace.unwrap_or(PATIENCE)
            {
                return false;
            }
        }
        true
    }

    fn summarize(&self) -> Outcome {
        // The workload could not be read, and a warning has said so.
        if self.census.groups.is_empty() {
            return Outcome::Collected;
        }
        let scope = self
            .job
            .rank
            .map(|rank| format!(" on rank {rank}"))
            .unwrap_or_default();
        log::info(format_args!(
            "{} of {}{scope}; {} in {}",
            counted(self.census.total().launches, "launch"),
            counted(self.census.kernels(|_, _| true).len(), "kernel"),
            counted(self.coverage.passes, "pass"),
            counted(self.runs, "run"),
        ));
        if self.census.withheld_launches > 0 {
            log::warn(format_args!(
                "the counters of {} are withheld, because another process ran kernels on the same GPU at the time. Give each process its own GPU",
                counted(self.census.withheld_launches, "launch")
            ));
        }
        if self.coverage.groups.is_empty() {
            return self.explain_no_counters();
        }
        summary::matches(&self.collection.filters, self.census, self.coverage);
        summary::coverage(self.collection, self.census, self.coverage, &scope);
        if let Some((key, group)) = self.coverage.heaviest_gap(|_, _| true) {
            let gap = summary::gap(&key.kernel, group);
            log::info(format_args!("the largest gap: {gap}"));
        }
        self.filling_mode.inspect(|&mode| self.offer_to_fill(mode));
        Outcome::Collected
    }

    fn offer_to_fill(&self, mode: Mode) {
        let (mode, how) = match self.job.rank {
            Some(_) => (Mode::Once, "once more, under the same starter"),
            None if self.has_spent_input => (mode, "again, so give its input as `< FILE`"),
            None => (mode, "again"),
        };
        let command = self.options.shown_command();
        let has_secrets = command.iter().any(|word| word.contains(secrets::HIDDEN));
        log::info(format_args!(
            "this fills the gaps{}, and runs the application {how}:\n  rocpmc profile --append --mode {} {} -- {}",
            if has_secrets {
                " once you have put back what is hidden"
            } else {
                ""
            },
            mode.name(),
            selector::flags(&self.options.collection),
            summary::command_line(&command),
        ));
    }

    fn explain_no_counters(&self) -> Outcome {
        if self.census.withheld_launches > 0 {
            return Outcome::Collected;
        }
        let filters = &self.collection.filters;
        let selector = Selector::new(filters);
        let taken = self
            .census
            .groups
            .iter()
            .filter(|(key, _)| selector.takes(key));
        let archs: BTreeSet<&str> = taken.map(|(_, group)| group.arch.as_str()).collect();
        let needs_none = |arch: &&str| {
            expected_plan(self.collection, arch).is_some_and(|plan| plan.passes.is_empty())
        };
        if !archs.is_empty() && archs.iter().all(needs_none) {
            log::info("the selection needs no counters, so all launches were only timed");
            let flags = selector::describe(filters);
            if !flags.is_empty() {
                log::warn(format_args!(
                    "{flags} has no effect, as filters only choose the launches that get counters"
                ));
            }
            return Outcome::Collected;
        }
        if !archs.is_empty() && self.options.top.is_some() && self.runs == 1 {
            log::info("only the timing run was made");
        } else {
            summary::no_counters(filters, self.census, self.coverage.passes == 0);
        }
        match self.job.rank {
            // Other ranks may have matched, and must not be killed for this one.
            Some(_) => Outcome::Collected,
            None => Outcome::NothingCollected,
        }
    }
}
