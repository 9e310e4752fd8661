//! `rocpmc profile`.

mod collection;
mod specs;

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::bail;
use clap::ValueEnum;
use clap::builder::PossibleValue;

pub(super) use self::collection::CollectionArgs;
pub(super) use self::specs::print_specs;
use super::Exit;
use super::blocks::ListArgs;
use crate::base::log;
use crate::base::table::Format;
use crate::profile::launcher::{self, Mode, Options, Outcome};

/// Run an application and collect the counters that the chosen report blocks need
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "rocpmc profile -n NAME [OPTIONS] -- APP [ARGS]...",
    after_help = EXAMPLES
)]
pub struct Args {
    #[command(flatten)]
    collection: CollectionArgs,
    /// Time a run first, then collect counters for its N heaviest kernels
    #[arg(long, value_name = "N", help_heading = collection::FILTERS)]
    top: Option<NonZeroUsize>,
    /// How the passes are spread over runs of the application [default: once, then ask at a terminal]
    #[arg(long, value_enum, help_heading = RUNS)]
    mode: Option<Mode>,
    /// In auto mode, run again until this share of the selected kernels' time is complete [default: 90]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, help_heading = RUNS)]
    coverage: Option<f64>,
    /// Run at most N times, besides the timing run of --top [default: once for each pass]
    #[arg(long, value_name = "N", help_heading = RUNS)]
    max_runs: Option<NonZeroU32>,
    /// After a signal to stop, kill what has not ended within this time [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = RUNS)]
    grace: Option<Duration>,
    #[command(flatten, next_help_heading = LISTS)]
    lists: ListArgs,
    /// Describe this machine's GPUs, and stop
    #[arg(short, long, help_heading = LISTS)]
    specs: bool,
    /// The form of a list [default: text]
    #[arg(long, value_enum, help_heading = LISTS)]
    format: Option<Format>,
    #[command(flatten)]
    peer: super::peer_flags::OfProfile,
    /// The application and its arguments, which reach it untouched
    #[arg(last = true, value_name = "APP", help_heading = "Arguments")]
    command: Vec<OsString>,
}

const RUNS: &str = "Runs";
const LISTS: &str = "Lists";
const EXAMPLES: &str = "\
Examples:
  rocpmc profile -n gemm -- ./app                          The whole report
  rocpmc profile -n gemm -b sol l2 -k gemm -- ./app        Two blocks, for one kernel
  rocpmc profile -n train --budget 3 -- python train.py    Count few launches, time the rest
  mpirun -n 4 rocpmc profile -n solver -- ./solver         Every rank, into one workload";

impl ValueEnum for Mode {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Auto, Self::Once, Self::Replay]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Auto => "As once, then again while heavy kernels lack passes",
            Self::Once => "One run; passes take turns over each kernel's launches",
            Self::Replay => "One run for each pass",
        }))
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let format = args.format.unwrap_or_default();
    if let Some(listed) = args.lists.run(args.collection.blocks(), format) {
        return listed;
    }
    if args.specs {
        return print_specs(format);
    }
    args.peer.answer()?;
    if args.command.is_empty() {
        bail!(
            "no application is named. Put it after `--`, as in `rocpmc profile -n gemm -- ./app`"
        );
    }
    let collection = args.collection.resolve()?;
    if std::env::var_os("ROCPROF").is_some() {
        log::warn(
            "ROCPROF has no effect: rocprofiler-sdk is the only back end; use --rocprofiler-sdk-library-path to choose a copy",
        );
    }
    if args.format.is_some() {
        log::warn("--format shapes only lists here; for a report, use `rocpmc analyze --format`");
    }
    if args.coverage.is_some() && args.mode.is_some_and(|mode| mode != Mode::Auto) {
        log::warn("--coverage has no effect: only --mode auto decides by it");
    }
    let asks_for_runs = args.top.is_some() || args.coverage.is_some() || args.max_runs.is_some();
    anyhow::ensure!(
        collection.sampling.is_none() || args.top.is_none(),
        "--top chooses kernels to count; to sample some, name them with -k"
    );
    anyhow::ensure!(
        !collection.is_emulated || args.top.is_none(),
        "--top chooses kernels by their time, and the emulated GPU has none. Name them with -k"
    );
    let options = Options {
        collection,
        command: args.command,
        mode: args.mode.or(asks_for_runs.then_some(Mode::Auto)),
        coverage: args.coverage.unwrap_or(Options::DEFAULT_COVERAGE),
        max_runs: args.max_runs.map(NonZeroU32::get),
        top: args.top.map(NonZeroUsize::get),
        grace: args.grace,
    };
    Ok(exit(launcher::profile(&options)?))
}

pub(super) fn exit(outcome: Outcome) -> Exit {
    match outcome {
        Outcome::Collected => Exit::Fine,
        Outcome::NothingCollected => Exit::NoVerdict,
        Outcome::Failed(status) => Exit::Application(status),
    }
}

/// Gives a share from 0 to 1.
fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix('%');
    match number.unwrap_or(text).trim().parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && number.is_none() => Err(format!(
            "this is a percentage: write {:.0}, or {share}% if you mean so little",
            share * 100.0
        )),
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err("give a percentage from 0 to 100".into()),
    }
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("give a number of seconds, such as 30".into())
}
