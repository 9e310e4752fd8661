//! `rocpmc check`.

mod program;

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::ValueEnum;

use self::program::Ending;
use super::Exit;
use super::destination::Destination;
use super::inputs::Inputs;
use super::launch::{LaunchFlags, triple};
use super::progress::{Tally, while_busy};
use crate::base::installation::sysroot;
use crate::base::log;
use crate::base::table::Format;
use crate::catalog::gpu;
use crate::emulator::launch::LaunchSpec;
use crate::profile::capture::Request;
use crate::profile::collector::{Filter, Filters};
use crate::race::{
    self, FaultKind, Job, Options, Outcome, Seeding, Summary, Suppressions, Verdict,
};
use crate::recording::dispatch::parse_range;
use crate::recording::dispatch::probed::Engine;
use crate::report;

const PROGRAM: &str = "With a program";

/// Find races and wrong waits in a program or in compiled kernels
///
/// Runs launches on the CPU. It reports accesses to LDS and global memory that nothing orders,
/// registers that are used before their wait, and accesses out of bounds. With a program or its
/// captures, the launches are the real ones. With a file of code, what is left out of the launch is
/// searched for. The exit status is 0 for clean, 1 for a race or fault and 3 if the check is
/// incomplete.
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "rocpmc check [OPTIONS] -- APP [ARGS]...\n       rocpmc check [OPTIONS] FILE",
    after_help = EXAMPLES
)]
pub struct Args {
    /// A workload with captures, or anything that `rocpmc isa` reads: a code object, assembly, a program or a folder
    #[arg(required_unless_present_any = ["path", "command"], conflicts_with_all = ["path", "command"])]
    file: Option<PathBuf>,
    /// Check a workload's captures, or else its kernels and shapes, from the code that it saved
    #[arg(short, long, value_name = "WORKLOAD", conflicts_with = "command")]
    path: Option<PathBuf>,
    /// A kernel's name, or a regular expression if no kernel has that name [default: all]
    #[arg(short, long)]
    kernel: Option<String>,
    /// Only code for this processor, such as gfx942
    #[arg(long)]
    arch: Option<String>,
    /// The id of a workgroup to run; may be repeated [default: all]
    #[arg(long, value_name = "X,Y,Z", value_parser = |text: &str| triple(text, 0), help_heading = "Launch")]
    workgroup: Vec<[u32; 3]>,
    /// cpu replays launches on the emulator. The others put probes into the code, and watch only LDS
    #[arg(long, default_value = "cpu", value_parser = Engine::NAMES, ignore_case = true)]
    engine: String,
    /// The most memory to copy for one launch, or to give to its probes
    #[arg(long, value_name = "MIB", default_value_t = Request::USUAL_MIB, value_parser = clap::value_parser!(u32).range(1..))]
    capture_limit: u32,
    /// Count a warning as a race
    #[arg(long)]
    strict: bool,
    /// A file with a line such as race:gemm.hip:40 for each report to leave out
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
    /// Give up after the waves of a workgroup have executed this many instructions
    #[arg(long, value_name = "N", default_value_t = 50_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 31))]
    max_steps: u64,
    /// Start no further workgroup of a captured launch after this many instructions
    #[arg(long, value_name = "N", default_value = "200000000")]
    launch_steps: NonZeroU64,
    /// csv has one row for each kernel [default: what the ending of -o names, else text]
    #[arg(long, value_parser = FORMATS)]
    format: Option<String>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    faults: Faults,
    #[command(flatten)]
    choice: Choice,
    /// The application and its arguments, which reach it untouched
    #[arg(last = true, value_name = "APP")]
    command: Vec<OsString>,
}

const FORMATS: [&str; 5] = ["text", "csv", "json", "markdown", "sarif"];

/// Which launches of a program are checked.
#[derive(Debug, clap::Args)]
#[group(requires = "command")]
struct Choice {
    /// Check the first N launches of each kernel and shape [default: 1]
    #[arg(long, value_name = "N", help_heading = PROGRAM)]
    capture: Option<NonZeroU64>,
    /// Leave out the kernels that match
    #[arg(long, value_name = "REGEX", num_args = 1.., help_heading = PROGRAM)]
    exclude_kernel: Vec<String>,
    /// Dispatches, counted over all kernels of a process from 0, such as 4 or 5:9
    #[arg(short, long, value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_range, help_heading = PROGRAM)]
    dispatch: Vec<RangeInclusive<u64>>,
    /// Launches, counted for each kernel from 1, such as 2 or 10:20
    #[arg(long = "launch", value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_range, help_heading = PROGRAM)]
    launches: Vec<RangeInclusive<u64>>,
}

impl Choice {
    fn request(self, job: &Job) -> anyhow::Result<Request> {
        let kernel = job.kernel.as_deref();
        // A whole name, with its brackets, is seldom the expression that it looks like.
        let literal = kernel.map(regex_lite::escape);
        let pattern = kernel.filter(|it| {
            it.parse::<crate::recording::dispatch::NamePattern>()
                .is_ok()
        });
        let filters = Filters {
            kernels: literal
                .into_iter()
                .chain(pattern.map(str::to_owned))
                .collect(),
            excluded_kernels: self.exclude_kernel,
            dispatches: self.dispatch,
            launches: self.launches,
            budget: Some(self.capture.map_or(1, NonZeroU64::get)),
            ..Filters::default()
        };
        Filter::new(&filters)?;
        Ok(Request {
            filters,
            most_bytes: job.options.buffer_bytes,
            engine: job.options.engine,
            ..Request::default()
        })
    }
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
struct Faults {
    /// Leave out barrier N, counted from 1, or try that for each barrier in turn
    #[arg(long, value_name = "N|each", value_parser = site, help_heading = "Seeded faults")]
    drop_barrier: Option<Site>,
    /// Leave out a wait
    #[arg(long, value_name = "N|each", value_parser = site, help_heading = "Seeded faults")]
    drop_wait: Option<Site>,
    /// Let a wait leave one more operation unfinished
    #[arg(long, value_name = "N|each", value_parser = site, help_heading = "Seeded faults")]
    weaken_wait: Option<Site>,
    /// Give an access or a fence the workgroup's scope in place of the device's
    #[arg(long, value_name = "N|each", value_parser = site, help_heading = "Seeded faults")]
    narrow_scope: Option<Site>,
    /// Leave out a write-back or an invalidation of the caches
    #[arg(long, value_name = "N|each", value_parser = site, help_heading = "Seeded faults")]
    drop_fence: Option<Site>,
}

/// `None` for each in turn.
#[derive(Clone, Copy, Debug)]
struct Site(Option<usize>);

impl Faults {
    fn seeding(&self) -> Option<Seeding> {
        let flags = [
            (FaultKind::DropBarrier, self.drop_barrier),
            (FaultKind::DropWait, self.drop_wait),
            (FaultKind::WeakenWait, self.weaken_wait),
            (FaultKind::NarrowScope, self.narrow_scope),
            (FaultKind::DropFence, self.drop_fence),
        ];
        flags.into_iter().find_map(|(kind, site)| {
            Some(Seeding {
                kind,
                number: site?.0,
            })
        })
    }
}

const EXAMPLES: &str = "\
Examples:
  rocpmc check -- ./app                Each kernel and shape that the program launches
  rocpmc emulate -- rocpmc check -- ./app    The same with no GPU
  rocpmc check --engine record-replay -- ./app    All workgroups, on the GPU itself
  rocpmc check ./app --arch gfx942     Every kernel in the file, with guessed launches
  rocpmc check gemm.hsaco -k gemm --workgroup-size 256 --args buf,buf:random,buf,512
  rocpmc check gemm.hsaco -k gemm --drop-barrier each
  rocpmc check -p workloads/gemm       The kernels and shapes that were profiled";

fn site(text: &str) -> Result<Site, String> {
    match (text, text.parse()) {
        ("each", _) => Ok(Site(None)),
        (_, Ok(number @ 1..)) => Ok(Site(Some(number))),
        _ => Err("give `each`, or a number, counted from 1".into()),
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut workgroups = args.workgroup;
    workgroups.sort_by_key(|&[x, y, z]| [z, y, x]);
    workgroups.dedup();
    let job = Job {
        options: Options {
            workgroups,
            max_steps: args.max_steps,
            launch_steps: args.launch_steps.get(),
            most_bytes: args.launch.most_bytes(),
            seeding: args.faults.seeding(),
            engine: Engine::named(&args.engine.to_ascii_lowercase()),
            buffer_bytes: u64::from(args.capture_limit) << 20,
        },
        launch: args.launch.into(),
        kernel: args.kernel,
        arch: args.arch,
    };
    fits_engine(&job.options)?;
    let mut suppressions = args
        .suppressions
        .as_deref()
        .map(Suppressions::read)
        .transpose()?
        .unwrap_or_default();
    let destination = args
        .output
        .as_deref()
        .map_or_else(Destination::default, Destination::file);
    let mut inputs = Inputs::default();
    inputs
        .files
        .extend(args.file.iter().chain(&args.suppressions).cloned());
    inputs.files.extend(args.command.iter().map(PathBuf::from));
    destination.spare(&inputs)?;
    let ending = args
        .output
        .as_ref()
        .and_then(|file| file.extension()?.to_str());
    let ending = ending.map(|it| it.to_ascii_lowercase().replace("md", "markdown"));
    let format = args
        .format
        .or(ending.filter(|it| FORMATS.contains(&it.as_str())));
    let format = format.as_deref().unwrap_or("text");
    let captures = args
        .file
        .iter()
        .chain(&args.path)
        .find(|it| race::holds_captures(it));
    ensure!(
        job.launch == LaunchSpec::default() || captures.is_none() && args.command.is_empty(),
        "a program's launches have their own shapes and arguments, so leave out the flags that give them"
    );
    let mut program_status = None;
    let outcomes = match (captures, &args.file, &args.path) {
        (Some(captures), ..) => {
            let tally = Tally::new("checking launches");
            race::check_captures(captures, &job, &|done, all| tally.show(done, all))?
        }
        (_, Some(file), _) => while_busy("checking", || job.check_file(file))?,
        (_, _, Some(workload)) => while_busy("checking", || race::check_workload(workload, &job))?,
        _ if args.command.is_empty() => {
            bail!("name a file, a workload with -p, or a program after --")
        }
        _ => {
            if args.choice.capture.is_none() {
                log::info(
                    "checking the first launch of each kernel and shape; --capture N takes more",
                );
            }
            let request = args.choice.request(&job)?;
            let spares_stdout = format != "text" && args.output.is_none();
            match program::check(&args.command, request, job, spares_stdout)? {
                Ending::Interrupted(signal) => return Ok(Exit::Application(128 + signal as u8)),
                Ending::Checked(outcomes, _) if outcomes.iter().all(Result::is_err) => {
                    return Ok(nothing_checked(&outcomes));
                }
                Ending::Checked(outcomes, status) => {
                    program_status = Some(status);
                    outcomes
                }
            }
        }
    };
    let summary = Summary {
        program_status,
        ..Summary::new(outcomes, args.strict, &mut suppressions)?
    };
    warn_of_unchecked(&summary.skipped);
    for line in suppressions.unused() {
        log::warn(format_args!("the suppression `{line}` matched nothing"));
    }
    destination.write(|out| match (format, Format::from_str(format, false)) {
        (_, Ok(format)) => report::check::write(&summary, format, out),
        ("sarif", _) => report::check::sarif::write(&summary, &std::env::current_dir()?, out),
        _ => report::check::write_markdown(&summary, out),
    })?;
    Ok(match summary.verdict() {
        Verdict::Clean => Exit::Fine,
        Verdict::Race => Exit::Finding,
        Verdict::Incomplete => Exit::NoVerdict,
    })
}

fn fits_engine(options: &Options) -> anyhow::Result<()> {
    let unfit = match options.seeding {
        _ if options.engine.is_none() => return Ok(()),
        _ if !options.workgroups.is_empty() => "--workgroup",
        Some(Seeding { number: None, .. }) => "`each`",
        Some(Seeding {
            kind: FaultKind::WeakenWait,
            ..
        }) => "--weaken-wait",
        _ => return Ok(()),
    };
    bail!("only the CPU engine takes {unfit}; leave out either that or --engine")
}

fn warn_of_unchecked<'a>(reasons: impl IntoIterator<Item = &'a String>) {
    for reason in reasons {
        log::warn(format_args!("not checked: {reason}"));
    }
}

fn nothing_checked(outcomes: &[Outcome]) -> Exit {
    warn_of_unchecked(outcomes.iter().filter_map(|it| it.as_ref().err()));
    let cause = match outcomes {
        [] => ": the program ran no kernel, or the filters left out all",
        _ => "",
    };
    let remedy = match gpu::detect(&sysroot()).is_empty() {
        true => ". This machine has no AMD GPU, so put `rocpmc emulate --` before this command",
        false => "",
    };
    log::error(format_args!("no launch was checked{cause}{remedy}"));
    Exit::NoVerdict
}
