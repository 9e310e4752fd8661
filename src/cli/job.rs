//! `rocpmc operators` and `rocpmc timeline`: where the time of a whole job goes.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::ArgGroup;

use super::Exit;
use super::destination::{Destination, ReportFormat};
use super::diff::parse_share;
use super::inputs::Inputs;
use super::progress::while_busy;
use super::view::{FilterArgs, log_warnings, nothing_matched};
use crate::analysis::launches::LaunchList;
use crate::analysis::operators::OperatorTree;
use crate::analysis::timeline::JobTimeline;
use crate::analysis::{Filter, Workload};
use crate::base::log;
use crate::catalog::Definitions;
use crate::catalog::gpu::Corrections;
use crate::recording::import;
use crate::report::{operators, timeline};

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("input").args(["path", "dir"]).required(true))]
pub struct JobArgs {
    /// A workload, or a recording of rocprof-compute, rocprofv3 or torch.profiler
    dir: Option<PathBuf>,
    /// The same as DIR
    #[arg(short, long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Override GPU facts, as in gpu_arch:gfx942,max_sclk:2100
    #[arg(long, value_name = "FIELD:VALUE,...")]
    specs_correction: Option<Corrections>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    pub destination: Destination,
}

/// Show GPU time by range, module and operator, as a tree
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc profile -n train --operators -- python train.py
  rocpmc operators workloads/train                   Which layer is slow
  rocpmc operators workloads/train --range mlp       One part of the model
  rocpmc operators trace.pt.trace.json               A trace of torch.profiler")]
pub struct OperatorsArgs {
    /// The text leaves out what has a smaller share of the time. 0 also keeps numbered layers apart
    #[arg(long, value_name = "PCT", value_parser = parse_share, default_value = "1")]
    min_share: f64,
    #[command(flatten)]
    job: JobArgs,
}

/// Show each GPU's busy and idle time, the longest gaps, and launches that stand out
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rocpmc profile -n train -b 0 -- python train.py    Only time the job, so that its gaps are its own
  rocpmc timeline workloads/train
  rocpmc timeline workloads/train -d 5000:9000       From one dispatch to another

Filters choose the span, from their first launch to their last. Every launch in it counts.")]
pub struct TimelineArgs {
    /// How many gaps and launches are listed
    #[arg(long, value_name = "N", default_value_t = 10)]
    max_stat_num: usize,
    /// Instead, every launch with its queue, range, start and end, as CSV
    #[arg(long)]
    list_launches: bool,
    #[command(flatten)]
    job: JobArgs,
}

impl JobArgs {
    pub fn open(&self) -> anyhow::Result<(Workload, Filter)> {
        if self.destination.format() == ReportFormat::Html {
            bail!(
                "this has no HTML form of its own. `rocpmc analyze DIR -o report.html` holds the timeline, the operators and the source"
            );
        }
        let (path, filter) = (
            self.dir.clone().or(self.path.clone()).unwrap_or_default(),
            self.filter.filter(),
        );
        let corrections = self.specs_correction.clone().unwrap_or_default();
        let workload = Workload::new(
            import::open(&path)?,
            &Definitions::default(),
            &corrections,
            &filter,
        )?;
        let mut inputs = Inputs::default();
        inputs.add_recording(&path, workload.recording());
        self.destination.spare(&inputs)?;
        Ok((workload, filter))
    }
}

pub fn operators(args: &OperatorsArgs) -> anyhow::Result<Exit> {
    let ((workload, filter), to) = (args.job.open()?, &args.job.destination);
    ensure!(
        !workload.is_emulated(),
        "the emulated GPU records neither ranges nor times; `rocpmc analyze` shows its counts"
    );
    let tree = while_busy("reading", || OperatorTree::new(&workload, &filter));
    log_warnings(workload.recording());
    let tree = tree?;
    if tree.launches == 0 {
        return nothing_matched(&workload, &filter);
    }
    match to.format() {
        ReportFormat::Csv | ReportFormat::Json => {
            to.write(|out| operators::table(&workload, &tree).write(to.table_format(), out))
        }
        _ if args.min_share == 0.0 => {
            to.write_page(|page| operators::write_text(&workload, &tree, 0.0, page))
        }
        _ => to.write_page(|page| {
            operators::write_text(&workload, &tree.folded(), args.min_share, page)
        }),
    }?;
    if !tree.has_ranges() {
        log::warn(
            "no launch lies in a range. Profile with `rocpmc profile --operators`, or with ROCTx ranges in the application",
        );
    }
    Ok(Exit::Fine)
}

pub fn timeline(args: &TimelineArgs) -> anyhow::Result<Exit> {
    let ((workload, filter), to) = (args.job.open()?, &args.job.destination);
    if args.list_launches && !matches!(to.format(), ReportFormat::Text | ReportFormat::Csv) {
        bail!("--list-launches writes CSV; leave out --format");
    }
    let list = LaunchList::read(&workload, &filter);
    log_warnings(workload.recording());
    let list = list?;
    if !list.rows.iter().any(|row| list.identity(row).is_chosen) {
        return nothing_matched(&workload, &filter);
    } else if args.list_launches {
        return to
            .write(|out| timeline::write_launches(&workload, &list, out))
            .map(|()| Exit::Fine);
    }
    let job = while_busy("reading", || {
        JobTimeline::new(&workload, &list, args.max_stat_num)
    });
    if job.gpus.is_empty() {
        log::error("none of these launches has a start and an end, so there is no timeline");
        return Ok(Exit::NoVerdict);
    }
    match to.format() {
        ReportFormat::Csv => {
            to.write(|out| timeline::table(&workload, &job).write(to.table_format(), out))
        }
        ReportFormat::Json => to.write(|out| timeline::write_json(&workload, &job, out)),
        _ => {
            return to
                .write_page(|page| timeline::write_text(&workload, &job, args.max_stat_num, page))
                .map(|()| Exit::Fine);
        }
    }?;
    if let Some(note) = timeline::doubt_note(&job) {
        log::warn(note);
    }
    Ok(Exit::Fine)
}
