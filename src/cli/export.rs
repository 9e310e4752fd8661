//! `rocpmc export`.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use crate::log::{self, Verbosity};
use crate::text::{counted, shell_word};
use crate::{import, store};

/// Convert any readable input to Parquet, or print the metrics as SQL
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A workload, or a recording of rocprof-compute or rocprofv3
    #[arg(short, long, value_name = "DIR")]
    path: PathBuf,
    /// The folder for the new workload, which has one row per launch, in few files
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace the workload that OUT holds
    #[arg(long)]
    overwrite: bool,
}

const EXAMPLES: &str = "\
Examples:
  rocpmc export -p workloads/old/MI300X -o old    rocprof-compute's CSV files as Parquet";

pub fn run(args: Args) -> anyhow::Result<Exit> {
    convert(&args.path, &args.output, args.overwrite)
}

fn convert(input: &Path, out: &Path, overwrite: bool) -> anyhow::Result<Exit> {
    const STEPS: u64 = 1000;
    let source = import::open(input)?;
    let bar = match log::shows(Verbosity::Normal) {
        true => ProgressBar::new(STEPS),
        false => ProgressBar::hidden(),
    };
    bar.set_style(ProgressStyle::with_template(
        "exporting {wide_bar} {percent}%",
    )?);
    let progress = |done: f64| bar.set_position((done * STEPS as f64) as u64);
    let exported = store::export(source.as_ref(), out, overwrite, &progress);
    bar.finish_and_clear();
    source
        .recording()
        .warnings
        .to_vec()
        .iter()
        .for_each(log::warn);
    let exported = exported?;
    log::info(format_args!(
        "wrote {} in {}; `rocpmc analyze {}` shows the report",
        counted(exported.launches, "launch"),
        counted(exported.files, "Parquet file"),
        shell_word(&out.to_string_lossy())
    ));
    Ok(Exit::Fine)
}
