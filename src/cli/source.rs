//! `rocpmc source`.

use clap::builder::PossibleValue;

use super::Exit;
use super::destination::{Destination, ReportFormat};
use super::job::JobArgs;
use super::progress::while_busy;
use super::view::{CodeArgs, log_warnings};
use crate::analysis::hot_lines::HotLines;
use crate::analysis::{Filter, Workload};
use crate::base::log;
use crate::recording::import;
use crate::report::source::{self, By};
use crate::report::{work, write_samples_html};

pub const LISTED: usize = 10;

/// Show the samples and stalls, or the emulated counts, of each source line or instruction
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc profile -n gemm --sample -- ./app
  rocpmc source workloads/gemm                       The hottest lines of each kernel
  rocpmc source workloads/gemm -k gemm --by instruction
  rocpmc source workloads/gemm --code ./app          Lines from a rebuild with -gline-tables-only")]
pub struct Args {
    /// What a row stands for
    #[arg(long, value_enum, default_value_t)]
    by: By,
    /// How many kernels the text lists, and how many rows of each
    #[arg(long, value_name = "N", default_value_t = LISTED)]
    max_stat_num: usize,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    job: JobArgs,
}

impl clap::ValueEnum for By {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Line, Self::Instruction]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(["line", "instruction"][*self as usize]))
    }
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let (mut workload, filter) = args.job.open()?;
    workload.code_paths = args.code.paths()?;
    report(
        &workload,
        &filter,
        args.by,
        args.max_stat_num,
        &args.job.destination,
    )
}

pub fn report(
    workload: &Workload,
    filter: &Filter,
    by: By,
    listed: usize,
    to: &Destination,
) -> anyhow::Result<Exit> {
    let lines = while_busy("reading", || HotLines::new(workload, filter));
    log_warnings(workload.recording());
    let lines = lines?;
    if lines.samples == 0 {
        let recording = workload.recording();
        let others = import::sample_tables_at(&recording.path);
        if let Some(other) = others.first().filter(|_| !recording.has_samples) {
            anyhow::bail!(
                "the samples in {} are of another run than the launches. Give that file",
                other.display()
            );
        }
        log::error(match recording.has_samples && !filter.is_open() {
            true => "the filters match no sample",
            false => {
                "this holds no samples. Record them with `rocpmc profile --sample`; `rocpmc isa --listing` shows the lines without"
            }
        });
        return Ok(Exit::NoVerdict);
    }
    match to.format() {
        ReportFormat::Csv | ReportFormat::Json => {
            to.write(|out| source::table(workload, &lines, by).write(to.table_format(), out))?
        }
        ReportFormat::Html => to.write(|out| write_samples_html(workload, &lines, out))?,
        _ if workload.is_emulated() => {
            to.write_page(|page| work::write_lines(workload, &lines, by, listed, page))?
        }
        _ => to.write_page(|page| source::write_text(workload, &lines, by, listed, page))?,
    }
    source::lacking_lines(&lines)
        .into_iter()
        .for_each(log::warn);
    Ok(Exit::Fine)
}
