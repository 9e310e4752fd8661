//! Commands and flags. Only this module knows clap, and only it picks the exit status.

mod analyze;
mod blocks;
mod check;
mod compare;
mod demo;
mod destination;
mod diff;
mod doctor;
mod emulate;
mod env;
mod explain;
mod export;
mod inputs;
mod isa;
mod job;
mod launch;
mod list_metrics;
mod manual;
mod matrix;
mod pager;
mod peer_flags;
mod plan;
mod profile;
mod progress;
mod run;
mod sim;
mod source;
mod view;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};

use crate::base::log::{self, Verbosity};
use crate::isa::llvm;

/// Tells which kernel is slow on an AMD GPU, why, and whether a change helped
#[derive(Debug, Parser)]
#[command(
    name = "rocpmc",
    version,
    disable_version_flag = true,
    propagate_version = true
)]
#[command(max_term_width = 100, arg_required_else_help = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the version
    #[arg(short = 'v', long, global = true, action = ArgAction::Version, display_order = 900)]
    version: Option<bool>,
    /// Say more about what is going on
    #[arg(short = 'V', long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, display_order = 900)]
    quiet: bool,
}

const EXAMPLES: &str = "\
Examples:
  rocpmc demo                          A report from the simulated GPU; needs no ROCm
  rocpmc profile -n gemm -- ./app      Collect counters into workloads/gemm
  rocpmc analyze workloads/gemm        Which kernel is slow, and why";

#[derive(Debug, Subcommand)]
enum Command {
    Profile(Box<profile::Args>),
    Analyze(Box<analyze::Args>),
    Operators(Box<job::OperatorsArgs>),
    Timeline(Box<job::TimelineArgs>),
    Source(Box<source::Args>),
    Diff(Box<diff::Args>),
    Demo(Box<demo::Args>),
    Explain(Box<explain::Args>),
    ListMetrics(Box<list_metrics::Args>),
    Plan(Box<plan::Args>),
    Export(Box<export::Args>),
    Env(Box<env::Args>),
    Doctor(Box<doctor::Args>),
    Isa(Box<isa::Args>),
    Check(Box<check::Args>),
    Run(Box<run::Args>),
    Emulate(emulate::Args),
    Matrix(Box<matrix::Args>),
    Sim(Box<sim::Args>),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
    #[command(name = llvm::HELPER_COMMAND, hide = true)]
    LlvmHelper {
        #[arg(long)]
        detach: bool,
        library: PathBuf,
    },
}

/// How a command ended. An error of any kind is bad input, status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine,
    /// A race, a regression or a failed cell.
    Finding,
    /// No verdict, or nothing collected.
    NoVerdict,
    /// The application's own status.
    Application(u8),
}

const BAD_INPUT: u8 = 2;

/// Runs the program on this process's arguments.
pub fn main() -> ExitCode {
    let cli = parse();
    llvm::PROGRAM.get_or_init(|| "/proc/self/exe".into());
    log::set_verbosity(match (cli.verbose, cli.quiet) {
        (0, true) => Verbosity::Quiet,
        (0, false) => Verbosity::Normal,
        _ => Verbosity::Verbose,
    });
    ExitCode::from(match run(cli.command) {
        Ok(Exit::Fine) => 0,
        Ok(Exit::Finding) => 1,
        Ok(Exit::NoVerdict) => 3,
        Ok(Exit::Application(status)) => status,
        Err(error) if reader_left(&error) => 0,
        Err(error) => {
            log::error(format_args!("{error:#}"));
            BAD_INPUT
        }
    })
}

/// In `analyze -b 2 DIR`, the list after `-b` swallows the folder. If the words make no sense as
/// they stand and the last is a path, it is taken for one.
fn parse() -> Cli {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    Cli::try_parse_from(&words).unwrap_or_else(|error| {
        if error.use_stderr() && words.last().is_some_and(|last| Path::new(last).exists()) {
            words.insert(words.len() - 1, "--".into());
        }
        Cli::try_parse_from(&words).unwrap_or_else(|_| error.exit())
    })
}

fn run(command: Command) -> anyhow::Result<Exit> {
    if matches!(
        command,
        Command::Analyze(_)
            | Command::Diff(_)
            | Command::Export(_)
            | Command::Operators(_)
            | Command::Timeline(_)
            | Command::Source(_)
    ) {
        crate::base::os::allocator::keep_freed_memory();
    }
    match command {
        Command::Profile(args) => profile::run(*args),
        Command::Analyze(args) => analyze::run(*args),
        Command::Operators(args) => job::operators(&args),
        Command::Timeline(args) => job::timeline(&args),
        Command::Source(args) => source::run(&args),
        Command::Diff(args) => diff::run(*args),
        Command::Demo(args) => demo::run(*args),
        Command::Explain(args) => explain::run(*args),
        Command::ListMetrics(args) => list_metrics::run(*args),
        Command::Plan(args) => plan::run(*args),
        Command::Export(args) => export::run(*args),
        Command::Env(args) => env::run(*args),
        Command::Doctor(args) => doctor::run(*args),
        Command::Isa(args) => isa::run(*args),
        Command::Check(args) => check::run(*args),
        Command::Run(args) => run::run(*args),
        Command::Emulate(args) => emulate::run(args),
        Command::Matrix(args) => matrix::run(*args),
        Command::Sim(args) => sim::run(*args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man_page(&args),
        Command::LlvmHelper { detach, library } => {
            if detach {
                crate::base::os::fork::detach()?;
            }
            Ok(llvm::serve(&library).map(|()| Exit::Fine)?)
        }
    }
}

/// `rocpmc analyze | head` is no failure.
fn reader_left(error: &anyhow::Error) -> bool {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
