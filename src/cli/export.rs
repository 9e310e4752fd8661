//! `rocpmc export`.

use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::builder::PossibleValue;
use clap::{ArgGroup, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use super::blocks::{BlockArgs, check_selection};
use super::destination::{Destination, ReportFormat};
use super::inputs::Inputs;
use crate::analysis::launches::LaunchList;
use crate::analysis::sql::{self, Dialect};
use crate::analysis::{
    Filter, GroupBy, Inquiry, Normalization, Query, Workload, raw_counter_block,
};
use crate::base::log::{self, Verbosity};
use crate::base::terminal;
use crate::base::text::{counted, shell_word};
use crate::catalog::gpu::Corrections;
use crate::catalog::{Block, Definitions, Selection};
use crate::cli::view::{log_warnings, nothing_matched};
use crate::recording::{import, store};
use crate::report::trace::Trace;

/// Convert any readable input to Parquet or to a trace for Perfetto, or print the metrics as SQL
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("input").args(["path", "dir"]).required(true))]
#[command(group = ArgGroup::new("result").args(["output", "sql", "trace"]).required(true))]
pub struct Args {
    /// The same as --path
    dir: Option<PathBuf>,
    /// A workload, or a recording of rocprof-compute, rocprofv3 or torch.profiler
    #[arg(short, long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// The folder for the new workload, which has one row per launch, in few files
    #[arg(short, long, value_name = "OUT")]
    #[arg(conflicts_with_all = ["block", "set", "config_dir", "normalization", "specs_correction"])]
    output: Option<PathBuf>,
    /// Write a trace that ui.perfetto.dev opens: Chrome's JSON if FILE ends in .json, else Perfetto's own format
    #[arg(long, value_name = "FILE", conflicts_with_all = ["block", "set", "config_dir", "normalization"])]
    trace: Option<PathBuf>,
    /// Replace the workload that OUT holds
    #[arg(long, conflicts_with_all = ["sql", "trace"])]
    overwrite: bool,
    /// Print a statement that gives each kernel's averages from the workload's files
    #[arg(long, value_name = "ENGINE", ignore_case = true)]
    sql: Option<Dialect>,
    #[command(flatten, next_help_heading = "With --sql")]
    blocks: BlockArgs,
    /// What count metrics are divided by
    #[arg(
        short,
        long = "normal-unit",
        value_enum,
        default_value_t,
        value_name = "UNIT"
    )]
    normalization: Normalization,
    /// Override GPU facts, as in max_sclk:2100,num_xcd:8
    #[arg(long, value_name = "FIELD:VALUE,...")]
    specs_correction: Option<Corrections>,
}

const EXAMPLES: &str = "\
Examples:
  rocpmc export -p workloads/old/MI300X -o old          rocprof-compute's CSV files as Parquet
  rocpmc export -p workloads/job -o job                 Many small files as a few large ones
  rocpmc export job --trace job.pftrace                 Launches and ranges, for Perfetto
  rocpmc export -p job --sql duckdb -b 2 | duckdb       Speed-of-Light, computed by DuckDB";

impl ValueEnum for Dialect {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::DuckDb, Self::Spark]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match (
        args.path.as_ref().or(args.dir.as_ref()),
        &args.output,
        args.sql,
    ) {
        (Some(input), Some(out), _) => convert(input, out, args.overwrite),
        (Some(input), None, Some(dialect)) => args.print_sql(input, dialect),
        (input, ..) => match input.zip(args.trace.as_ref()) {
            Some((input, file)) => args.write_trace(input, file),
            None => bail!("give an input with -p, and -o, --trace or --sql"),
        },
    }
}

impl Args {
    fn write_trace(&self, input: &Path, file: &Path) -> anyhow::Result<Exit> {
        let (definitions, filter) = (Definitions::default(), Filter::default());
        let workload = Workload::new(
            import::open(input)?,
            &definitions,
            &self.specs_correction.clone().unwrap_or_default(),
            &filter,
        )?;
        if workload.is_emulated() {
            bail!(
                "the emulated GPU records no times, so there is no trace; `rocpmc analyze` shows its counts"
            );
        }
        let (destination, mut inputs) = (Destination::file(file), Inputs::default());
        inputs.add_recording(input, workload.recording());
        destination.spare(&inputs)?;
        let query = Query {
            by: GroupBy::Shape,
            ..Query::default()
        };
        let study = Inquiry {
            skips_tables: true,
            query,
            ..Inquiry::default()
        }
        .answer(&workload, &definitions, None)?;
        let launches = LaunchList::read(&workload, &filter);
        log_warnings(workload.recording());
        let trace = Trace {
            workload: &workload,
            launches: &launches?,
            study: &study,
        };
        if trace.launches.rows.is_empty() {
            return nothing_matched(&workload, &filter);
        }
        destination.write(|out| match destination.format() {
            ReportFormat::Json => trace.write_json(out),
            _ => trace.write_protobuf(out),
        })?;
        Ok(Exit::Fine)
    }

    fn print_sql(&self, input: &Path, dialect: Dialect) -> anyhow::Result<Exit> {
        let (definitions, selection) = self.blocks.resolve()?;
        let stored = open_parquet(input)?;
        let partitions = stored.partitions()?;
        let corrections = self.specs_correction.clone().unwrap_or_default();
        let workload = Workload::new(
            Box::new(stored),
            &definitions,
            &corrections,
            &Filter::default(),
        )?;
        let blocks = self.chosen_blocks(&workload, selection, &definitions)?;
        log_warnings(workload.recording());
        let Some(statement) =
            sql::statement(&workload, &partitions, &blocks, self.normalization, dialect)
        else {
            log::error(format_args!(
                "{} has the counters of no selected metric that SQL covers, which blocks 0, 1 and 4 are not; `rocpmc analyze` with the same -b shows these, and tells how to collect the others",
                input.display()
            ));
            return Ok(Exit::NoVerdict);
        };
        terminal::print(|out| out.write_all(statement.as_bytes()))?;
        Ok(Exit::Fine)
    }

    /// Those of `-b`, or else what was selected at profile time.
    fn chosen_blocks(
        &self,
        workload: &Workload,
        given: Selection,
        definitions: &Definitions,
    ) -> anyhow::Result<Vec<Block>> {
        if self.blocks.is_given() {
            workload
                .catalog
                .iter()
                .try_for_each(|catalog| check_selection(&given, catalog))?;
            return Ok(workload.blocks(&given));
        }
        let recording = workload.recording();
        let mut blocks =
            workload.blocks(&Selection::parse(&recording.selection, definitions).unwrap_or(given));
        blocks.push(raw_counter_block(&recording.raw_counters));
        Ok(blocks)
    }
}

fn open_parquet(input: &Path) -> anyhow::Result<store::Workload> {
    if store::is_workload(input) {
        return Ok(store::open(input)?);
    }
    let found = import::open(input)?.recording().path.clone();
    if !store::is_workload(&found) {
        let input = input.to_string_lossy();
        bail!(
            "SQL reads only our Parquet files; convert this input with `rocpmc export -p {} -o OUT`, and ask for the SQL of OUT",
            shell_word(&input)
        );
    }
    Ok(store::open(&found)?)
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
    log_warnings(source.recording());
    let exported = exported?;
    if !store::capture::stored_in(input).is_empty() {
        log::warn(
            "the captures hold the program's data, and are not exported; copy the folder `captures` to pass them on",
        );
    }
    log::info(format_args!(
        "wrote {} in {}; `rocpmc analyze {}` shows the report",
        counted(exported.launches, "launch"),
        counted(exported.files, "Parquet file"),
        shell_word(&out.to_string_lossy())
    ));
    Ok(Exit::Fine)
}
