//! `rocpmc analyze`.

mod look;
mod roofline;
mod sides;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use self::look::LookArgs;
use self::roofline::RooflineArgs;
use self::sides::Occurrences;
use super::blocks::{BlockArgs, ListArgs, check_selection};
use super::destination::{Destination, ReportFormat};
use super::inputs::Inputs;
use super::progress::with_progress;
use super::source;
use super::view::{ComputeArgs, FilterArgs, nothing_matched, resolve_blocks};
use super::{Exit, compare};
use crate::analysis::launches::LaunchList;
use crate::analysis::story::{MOST_LAUNCHES, Story};
use crate::analysis::timeline::JobTimeline;
use crate::analysis::{Filter, GroupBy, Inquiry, Query, Study, Workload};
use crate::base::log;
use crate::base::table::Table;
use crate::catalog::{Definitions, Selection};
use crate::cli::view::log_warnings;
use crate::report::{self, Labels, Report};

/// Report which kernel is slow, and why
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    // First, since clap takes the values out as it fills the fields below.
    #[command(flatten)]
    occurrences: Occurrences,
    /// A workload, or a folder or file of rocprof-compute, rocprofv3 or torch.profiler
    #[arg(value_name = "DIR", required_unless_present_any = ["paths", "list_metrics", "list_sets", "specs", "dependency", "list-blocks", "list-available-metrics"])]
    folders: Vec<PathBuf>,
    /// The same as DIR. Given twice, it compares the two as `diff` does
    #[arg(short, long = "path", value_name = "DIR", num_args = 1..)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    blocks: BlockArgs,
    /// Show these hardware counters as they were measured
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    counters: Vec<String>,
    /// What makes a group of launches
    #[arg(long, value_enum, default_value_t)]
    by: GroupBy,
    /// Only the first screen: what bounds each kernel, and the top findings
    #[arg(long, group = "part")]
    summary: bool,
    /// Only the list of all kernels
    #[arg(long, group = "part")]
    list_stats: bool,
    /// Only the GPU's facts; without DIR, those of this machine
    #[arg(short, long, group = "part")]
    specs: bool,
    /// Only the names of the hosts
    #[arg(long, group = "part")]
    list_nodes: bool,
    #[command(flatten)]
    lists: ListArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    code: super::view::CodeArgs,
    #[command(flatten)]
    roofline: RooflineArgs,
    #[command(flatten)]
    destination: Destination,
    /// Also write each table as a CSV file into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "part")]
    save_dfs: Option<PathBuf>,
    #[command(flatten)]
    look: LookArgs,
    #[command(flatten)]
    peer: super::peer_flags::OfAnalyze,

    /// From rocprof-compute
    #[arg(long, visible_alias = "verify-deps", hide = true)]
    dependency: bool,
    /// The command that made the workload and takes these flags, if the workload will not stay.
    #[arg(skip)]
    pub caller: Option<String>,
}

const EXAMPLES: &str = "\
Examples:
  rocpmc analyze workloads/gemm                      The verdicts, then the heaviest kernels' tables
  rocpmc analyze workloads/gemm -k transpose -b lds  One block of one kernel
  rocpmc analyze workloads/gemm -o gemm.html         A page to explore or to mail
  rocpmc analyze workloads/gemm --format csv         Every value of every kernel, unrounded";

pub fn run(args: Args) -> anyhow::Result<Exit> {
    args.peer.answer()?;
    if args.dependency {
        log::warn(
            "--dependency has nothing to list: analyze needs no other software; `rocpmc doctor` checks what profile needs",
        );
        return Ok(Exit::Fine);
    }
    if let Some(listed) = args
        .lists
        .run(&args.blocks, args.destination.table_format())
    {
        return listed;
    }
    let paths: Vec<&PathBuf> = args.folders.iter().chain(&args.paths).collect();
    match paths[..] {
        [] => super::profile::print_specs(args.destination.table_format()),
        [path] => args.report_on(path),
        [base, new] => args.compare([base, new]),
        _ => bail!(
            "{} workloads were given; analyze takes one, or two to compare",
            paths.len()
        ),
    }
}

fn warn_of_idle(flags: &[&str], output: &str) {
    if !flags.is_empty() {
        log::warn(format_args!("{}: no effect on {output}", flags.join(", ")));
    }
}

impl Args {
    fn compare(&self, paths: [&Path; 2]) -> anyhow::Result<Exit> {
        if self.list_stats
            || self.specs
            || self.list_nodes
            || self.save_dfs.is_some()
            || !self.counters.is_empty()
            || self.roofline.is_given()
        {
            bail!(
                "two workloads are compared as `rocpmc diff` does; the lists, --save-dfs, --counters and the roofline's flags take one"
            );
        }
        let mut idle = self.look.idle_flags(self.destination.format(), true);
        idle.extend(self.summary.then_some("--summary"));
        idle.extend(self.code.is_given().then_some("--code"));
        warn_of_idle(&idle, "a comparison of two workloads");
        let (filters, pairing) = self.occurrences.filters(&self.filter.filter());
        compare::run(&compare::Request {
            paths,
            filters,
            pairing,
            by: self.roofline.grouping().unwrap_or(self.by),
            blocks: &self.blocks,
            compute: &self.compute,
            gates: &[],
            min_share_pct: None,
            listed_kernels: self.look.list_rows(),
            destination: &self.destination,
        })
    }

    fn report_on(&self, path: &Path) -> anyhow::Result<Exit> {
        if self.save_dfs.is_none() {
            let idle = self.look.idle_flags(self.destination.format(), false);
            warn_of_idle(&idle, "a report in this format");
        }
        let (definitions, given) = resolve_blocks(&self.blocks, path)?;
        let filter = self.filter.filter();
        let mut workload = self.compute.open(path, &definitions, &filter)?;
        workload.code_paths = self.code.paths()?;
        let mut inputs = Inputs::default();
        inputs.add_recording(path, workload.recording());
        inputs.files.extend(self.roofline.ceilings_file());
        self.destination.spare(&inputs)?;
        if self.list_nodes {
            return self.list_hosts(&workload);
        }
        let recording = workload.recording();
        if given.has_sampling() && given.needs_only_times()
            || recording.has_samples && recording.agents.is_empty()
        {
            return source::report(
                &workload,
                &filter,
                Default::default(),
                source::LISTED,
                &self.destination,
            );
        } else if recording.has_samples && !workload.is_emulated() || given.has_sampling() {
            log::info("`rocpmc source` shows the samples by line");
        }
        if let Some(catalog) = &workload.catalog {
            check_selection(&given, catalog)?;
        }
        let inquiry = self.inquiry(given, filter, &definitions)?;
        let timeline = self.timeline(&workload, &inquiry);
        let study =
            with_progress(|progress| inquiry.answer(&workload, &definitions, Some(progress)))?;
        let Study {
            analysis,
            selection,
            ..
        } = &study;
        self.roofline.warn_if_idle(study.roofline.is_some());
        log_warnings(workload.recording());
        let query = &inquiry.query;
        if analysis.groups.is_empty() {
            return nothing_matched(&workload, &query.filter);
        }
        if !query.filter.is_open() {
            log::info(format_args!(
                "the filters match {}",
                report::extent(analysis)
            ));
            report::other_numbering(workload.recording(), &query.filter, analysis)
                .iter()
                .for_each(log::warn);
        }
        let shows_block =
            |id| !self.is_narrowed() || analysis.blocks.iter().any(|block| block.id == id);
        let options = report::Options {
            shows_dispatches: shows_block(0),
            shows_system: shows_block(1),
            has_all_findings: !self.is_narrowed(),
            names_points: self.roofline.names_points(),
            ..self.look.options(!query.filter.kernels.is_empty())
        };
        self.write(
            &Report {
                workload: &workload,
                analysis,
                diagnoses: &study.diagnoses,
                roofline: study.roofline.as_ref(),
                timeline: timeline.as_ref(),
                selection,
                options: &options,
                labels: Labels::of_analysis(analysis, options.name_depth),
            },
            &query.filter,
            &inputs,
        )?;
        Ok(Exit::Fine)
    }

    /// For the first screen, where the gaps can be the job's own.
    fn timeline(&self, workload: &Workload, inquiry: &Inquiry) -> Option<JobTimeline> {
        let is_text = matches!(
            self.destination.format(),
            ReportFormat::Text | ReportFormat::Markdown
        );
        let is_wanted = is_text && !inquiry.skips_diagnoses && inquiry.query.filter.is_open();
        if !is_wanted || workload.recording().is_serialized {
            return None;
        }
        let list = LaunchList::of_times(workload, MOST_LAUNCHES).ok()?;
        Some(JobTimeline::new(workload, &list, 1))
    }

    /// Whether this command line, rather than the profile, chose what to show.
    fn is_narrowed(&self) -> bool {
        self.blocks.is_given() || self.roofline.is_only() || !self.counters.is_empty()
    }

    fn inquiry(
        &self,
        given: Selection,
        filter: Filter,
        definitions: &Definitions,
    ) -> anyhow::Result<Inquiry> {
        let format = self.destination.format();
        let only_roofline = || Selection::parse(&["4"], definitions);
        let is_for_people =
            matches!(format, ReportFormat::Text | ReportFormat::Html) && self.save_dfs.is_none();
        let is_list = self.list_stats || self.specs;
        Ok(Inquiry {
            selection: match (self.blocks.is_given(), self.roofline.is_only()) {
                (true, true) => Some(given.union(&only_roofline()?)),
                (true, false) => Some(given),
                (false, true) => Some(only_roofline()?),
                (false, false) => None,
            },
            counters: self.counters.clone(),
            skips_tables: is_list || self.summary && !self.is_narrowed(),
            skips_diagnoses: !self.summary && (is_list || format == ReportFormat::Csv),
            diagnoses_all: false,
            detailed_groups: (format == ReportFormat::Text && is_for_people)
                .then(|| {
                    self.look
                        .options(!filter.kernels.is_empty())
                        .groups_with_metrics()
                })
                .flatten(),
            ceilings_file: self.roofline.ceilings_file(),
            roofline: self.roofline.choice(),
            query: Query {
                filter,
                by: self.roofline.grouping().unwrap_or(self.by),
                aggregate: self.compute.aggregate,
                normalization: self.compute.normalization,
                channel_averages_only: is_for_people
                    && !self.look.lists_channels()
                    && !self.is_narrowed(),
                listed_dispatches: self.look.list_rows(),
                ..Query::default()
            },
        })
    }

    fn write(&self, report: &Report<'_>, filter: &Filter, inputs: &Inputs) -> anyhow::Result<()> {
        let (format, to) = (self.destination.format(), &self.destination);
        if let Some(folder) = &self.save_dfs {
            report::write_tables_to_folder(report, folder, &|file| inputs.spare(file))
                .with_context(|| format!("cannot write the tables to {}", folder.display()))?;
        }
        let write_table = |table: Table| to.write(|out| table.write(to.table_format(), out));
        match format {
            ReportFormat::Html if self.list_stats || self.specs => bail!(
                "the HTML report holds those lists; ask for it without --list-stats or --specs"
            ),
            ReportFormat::Html => {
                let story = Story::new(report.workload, filter)?;
                to.write(|out| report::write_html(report, &story, out))
            }
            ReportFormat::Text if self.summary => to.write_page(|page| {
                report::write_summary(report, page)?;
                report::write_next_steps(report, self.caller.as_deref(), page)
            }),
            ReportFormat::Markdown if self.summary => {
                to.write_page(|page| report::write_summary(report, page))
            }
            ReportFormat::Markdown => bail!("Markdown is for the first screen; add --summary"),
            ReportFormat::Text if self.list_stats => {
                to.write_page(|page| report::write_kernel_list(report, page))
            }
            ReportFormat::Text if self.specs => {
                to.write_page(|page| report::write_system(report, page))
            }
            ReportFormat::Text => to.write_page(|page| report::write_text(report, page)),
            _ if self.list_stats => write_table(report::kernel_stats(report)),
            _ if self.specs => write_table(report::system_facts(report)),
            ReportFormat::Csv if self.summary => {
                to.write(|out| report::write_summary_csv(report, out))
            }
            ReportFormat::Json if self.summary => {
                to.write(|out| report::write_summary_json(report, out))
            }
            ReportFormat::Csv => to.write(|out| report::write_metrics_csv(report, out)),
            ReportFormat::Json => to.write(|out| report::write_json(report, out)),
        }?;
        if let Some(stand_in) = report.workload.stand_in()
            && (self.specs || matches!(format, ReportFormat::Csv | ReportFormat::Json))
        {
            log::info(stand_in.notice());
        }
        if !self.summary {
            let level = if self.is_narrowed() {
                log::warn
            } else {
                log::info
            };
            report::missing_counters_note(report).map(level);
            report::uncertain_note(report).map(level);
        }
        Ok(())
    }

    fn list_hosts(&self, workload: &Workload) -> anyhow::Result<Exit> {
        let hosts: BTreeSet<&str> = workload
            .recording()
            .agents
            .iter()
            .map(|agent| agent.host.as_str())
            .collect();
        let mut table = Table::new(["host"]);
        hosts.into_iter().for_each(|host| table.push([host.into()]));
        self.destination
            .write(|out| table.write(self.destination.table_format(), out))?;
        Ok(Exit::Fine)
    }
}
