//! `rocpmc demo`: `profile` of `sim`, then `analyze`, each given its flags as a user would.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;

use super::blocks::refuse_if_absent;
use super::{Cli, Command, Exit};
use crate::base::log::{self, Verbosity};
use crate::base::text::shell_word;
use crate::catalog::{Definitions, Selection};
use crate::sim::program::Device;

const DEFAULT_ARCH: &str = "gfx942";

const EXAMPLES: &str = "\
Examples:
  rocpmc demo                               The summary for a simulated MI300X
  rocpmc demo -k transpose                  All about one kernel
  rocpmc demo -o report.html                A page to explore
  rocpmc demo --arch gfx90a -b lds          One block, for a simulated MI210
  rocpmc demo -p before                     Keep the workload, to analyze it again
  rocpmc demo --fixed -p after              Then try `rocpmc diff before after`";

/// Profile the simulated GPU and show the report; needs no GPU and no ROCm
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The simulated GPU's architecture
    #[arg(long, value_name = "ARCH", default_value = DEFAULT_ARCH)]
    arch: String,
    /// Collect and show only these report blocks, tables or metrics
    #[arg(short = 'b', long = "block", value_name = "ID", num_args = 1..)]
    blocks: Vec<String>,
    /// Keep the workload in this folder [default: a temporary one]
    #[arg(short, long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Replace a workload that is already there
    #[arg(long, requires = "path")]
    overwrite: bool,
    /// Run the tuned versions of the slow kernels
    #[arg(long)]
    fixed: bool,
    /// The form of the report [default: what the ending of -o names, else text]
    #[arg(long, value_parser = ["text", "csv", "json", "html"])]
    format: Option<String>,
    /// Flags of `rocpmc analyze`, after all others. With none, and no -b, only the summary is shown
    #[arg(
        value_name = "FLAG",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    flags: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let trial = ["rocpmc", "analyze", "--path=demo"].map(OsString::from);
    if let Err(error) = Cli::try_parse_from(trial.iter().chain(&args.flags)) {
        let error = error.to_string();
        let cause = error.lines().next().unwrap_or_default();
        anyhow::bail!(
            "{}. Give the flags of `demo` first, and those of `analyze` after them",
            cause.trim_start_matches("error: ")
        );
    }
    let device = Device::of(&args.arch)?;
    let definitions = Definitions::default();
    let selection = Selection::parse(&args.blocks, &definitions)?;
    refuse_if_absent(&selection, &definitions.catalog(device.arch)?)?;
    log::info(format_args!(
        "profiling `rocpmc sim` on a simulated {} ({})",
        device.model, device.arch
    ));
    if let Some(workload) = &args.path {
        return show(&args, workload, args.profile(workload)?);
    }
    let folder = tempfile::tempdir().context(
        "no temporary folder can be made. Set TMPDIR, or name a folder for the workload with -p",
    )?;
    let workload = folder.path().join("demo");
    // The launcher would recommend a folder that is about to go.
    let muted = log::shows(Verbosity::Normal) && !log::shows(Verbosity::Verbose);
    if muted {
        log::set_verbosity(Verbosity::Quiet);
    }
    let profiled = args.profile(&workload);
    if muted {
        log::set_verbosity(Verbosity::Normal);
    }
    show(&args, &workload, profiled?)
}

fn show(args: &Args, workload: &Path, profiled: Exit) -> anyhow::Result<Exit> {
    if profiled != Exit::Fine {
        return Ok(profiled);
    }
    let mut words = vec!["analyze".into(), option("--path=", workload)];
    words.extend(args.format.iter().map(|format| option("--format=", format)));
    let is_text = args.format.as_ref().is_none_or(|format| format == "text");
    let is_short = args.flags.is_empty() && args.blocks.is_empty() && is_text;
    words.extend(
        args.flags
            .iter()
            .cloned()
            .chain(is_short.then(|| "--summary".into())),
    );
    let mut analyze = parsed(words)?;
    if let Command::Analyze(analyze) = &mut analyze {
        analyze.caller = args.path.is_none().then(|| args.command_line());
    }
    let exit = super::run(analyze)?;
    log::info(if args.path.is_some() {
        "next: profile your own program with `rocpmc profile -n NAME -- ./app`"
    } else {
        "next: `rocpmc demo -p before`, `rocpmc demo --fixed -p after`, `rocpmc diff before after`"
    });
    Ok(exit)
}

impl Args {
    fn profile(&self, workload: &Path) -> anyhow::Result<Exit> {
        let program = env::current_exe().context("this program's own file cannot be found")?;
        let mut words = vec!["profile".into(), option("--path=", workload)];
        words.extend(self.blocks.iter().map(|block| option("--block=", block)));
        // The report is headed by the name, or else by the folder, which would be a random one.
        words.extend(self.path.is_none().then(|| "--name=demo".into()));
        words.extend(self.overwrite.then(|| "--overwrite".into()));
        // Quiet, the application leaves stdout to the report.
        words.extend(["--".into(), program.into(), "sim".into(), "--quiet".into()]);
        words.push(option("--arch=", &self.arch));
        words.extend(self.fixed.then(|| "--fixed".into()));
        super::run(parsed(words)?)
    }

    /// What runs the same demo again.
    fn command_line(&self) -> String {
        let mut line = String::from("rocpmc demo");
        if self.arch != DEFAULT_ARCH {
            line += &format!(" --arch {}", shell_word(&self.arch));
        }
        line + if self.fixed { " --fixed" } else { "" }
    }
}

/// As one word, so that a value which starts with a dash stays a value.
fn option(name: &str, value: impl Into<OsString>) -> OsString {
    let mut word = OsString::from(name);
    word.push(value.into());
    word
}

fn parsed(words: Vec<OsString>) -> anyhow::Result<Command> {
    Ok(Cli::try_parse_from(["rocpmc".into()].into_iter().chain(words))?.command)
}
