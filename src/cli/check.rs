//! `rocpmc check`.

use std::path::PathBuf;

use anyhow::bail;
use clap::ValueEnum;

use super::Exit;
use super::launch::{LaunchFlags, triple};
use crate::base::table::Format;
use crate::base::{log, terminal};
use crate::race::{self, FaultKind, Job, Options, Seeding, Summary, Verdict};
use crate::report;

/// Find races and wrong waits in compiled kernels, with no GPU
///
/// Runs a launch of each kernel on the CPU. It reports accesses to LDS and global memory that
/// nothing orders, registers that are used before their wait, and accesses out of bounds. What is
/// left out of the launch is searched for, and the guess is printed. The exit status is 0 for
/// clean, 1 for a race or fault and 3 if the check is incomplete.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Anything that `rocpmc isa` reads: a code object, assembly, a bundle, a program or a folder
    #[arg(required_unless_present = "path", conflicts_with = "path")]
    file: Option<PathBuf>,
    /// Check the kernels and shapes of a workload, from the code that it saved
    #[arg(short, long, value_name = "WORKLOAD")]
    path: Option<PathBuf>,
    /// A kernel's name, or a regular expression if no kernel has that name [default: all]
    #[arg(short, long)]
    kernel: Option<String>,
    /// Only code for this processor, such as gfx942
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    launch: LaunchFlags,
    /// The id of a workgroup to run; may be repeated [default: all]
    #[arg(long, value_name = "X,Y,Z", value_parser = |text: &str| triple(text, 0), help_heading = "Launch")]
    workgroup: Vec<[u32; 3]>,
    #[command(flatten)]
    faults: Faults,
    /// Count a warning as a race
    #[arg(long)]
    strict: bool,
    /// Give up after the waves of a workgroup have executed this many instructions
    #[arg(long, value_name = "N", default_value_t = 50_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 31))]
    max_steps: u64,
    /// csv has one row for each kernel
    #[arg(long, default_value = "text", value_parser = ["text", "csv", "json", "markdown"])]
    format: String,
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
  rocpmc check ./app --arch gfx942     Every kernel, with guessed launches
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
            most_bytes: args.launch.most_bytes(),
            seeding: args.faults.seeding(),
        },
        launch: args.launch.into(),
        kernel: args.kernel,
        arch: args.arch,
    };
    let outcomes = match (&args.file, &args.path) {
        (Some(file), _) => job.check_file(file)?,
        (None, Some(workload)) => race::check_workload(workload, &job)?,
        (None, None) => bail!("name a file, or a workload with -p"),
    };
    let summary = Summary::new(outcomes, args.strict)?;
    for reason in &summary.skipped {
        log::warn(format_args!("not checked: {reason}"));
    }
    terminal::print(|out| match Format::from_str(&args.format, false) {
        Ok(format) => report::check::write(&summary, format, out),
        Err(_) => report::check::write_markdown(&summary, out),
    })?;
    Ok(match summary.verdict() {
        Verdict::Clean => Exit::Fine,
        Verdict::Race => Exit::Finding,
        Verdict::Incomplete => Exit::NoVerdict,
    })
}
