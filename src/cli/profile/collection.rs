//! The flags that `profile` and `env` share: what to collect, and where to.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use anyhow::{bail, ensure};
use clap::builder::PossibleValue;

use crate::base::installation::emulated_machine;
use crate::catalog::Selection;
use crate::cli::blocks::{BlockArgs, CollectArgs};
use crate::profile::capture;
use crate::profile::collector::{Filters, Method, Sampling};
use crate::profile::launcher::{Collection, Existing};
use crate::profile::plan::Request;
use crate::recording::dispatch::{NamePattern, parse_range};

pub const FILTERS: &str = "Filters (a launch gets counters if it passes all; the others are timed)";

const PLACEHOLDERS: [&str; 4] = ["%hostname%", "%gpumodel%", "%rank%", "%env{"];

#[derive(Debug, clap::Args)]
pub struct CollectionArgs {
    /// Write to workloads/NAME
    #[arg(short, long)]
    name: Option<String>,
    /// Write to this folder instead
    #[arg(short, long, visible_alias = "output-directory", value_name = "DIR")]
    path: Option<PathBuf>,
    /// Add to an existing workload, collecting only what it lacks
    #[arg(long, conflicts_with = "overwrite")]
    append: bool,
    /// Replace an existing workload. Files that rocpmc did not write are kept
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    collect: CollectArgs,
    /// Also name PyTorch's modules and operators, and Triton's launches, with no change to the script
    #[arg(long, aliases = ["torch-trace", "triton-trace", "ml-api-trace"])]
    operators: bool,
    /// Select the counters of the roofline, as --set roofline does
    #[arg(long, visible_alias = "roofline", conflicts_with = "no_roof")]
    roof_only: bool,
    /// From rocprof-compute. No roofline benchmark is run in any case
    #[arg(long, hide = true)]
    no_roof: bool,
    /// Sample the program counter instead of counting, for `rocpmc source` [default: stochastic, where the GPU has it]
    #[arg(long, value_name = "METHOD", value_enum, ignore_case = true, aliases = ["pc-sampling-method"])]
    sample: Option<Option<Method>>,
    /// From rocprof-compute
    #[arg(long, hide = true)]
    pc_sampling: bool,
    /// Between samples: microseconds for host-trap [default: 512], cycles for stochastic [default: 1048576]
    #[arg(long, value_name = "N", alias = "pc-sampling-interval")]
    sample_interval: Option<NonZeroU64>,
    /// Save the arguments and memory of the first N launches of each kernel and shape, for `rocpmc check` [default: 1]
    #[arg(long, value_name = "N", conflicts_with_all = ["no_code", "range", "device", "start_paused"])]
    capture: Option<Option<NonZeroU64>>,
    /// The most memory to save for one launch [default: 256]
    #[arg(long, value_name = "MIB", requires = "capture", value_parser = clap::value_parser!(u32).range(1..))]
    capture_limit: Option<u32>,
    /// Do not save the code objects that ran
    #[arg(long, conflicts_with = "exec_dump_dir")]
    no_code: bool,
    /// Save the code objects that ran in this folder, rather than in the workload
    #[arg(long, visible_alias = "exec_dump_dir", value_name = "DIR")]
    exec_dump_dir: Option<PathBuf>,
    /// The copy of librocprofiler-sdk.so that the runtime should load
    #[arg(long, value_name = "FILE")]
    rocprofiler_sdk_library_path: Option<PathBuf>,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = FILTERS)]
struct FilterArgs {
    /// Kernels whose demangled name holds one of these regular expressions
    #[arg(short, long, value_name = "REGEX", num_args = 1.., value_parser = parse_kernel)]
    kernel: Vec<String>,
    /// Leave out the kernels that match
    #[arg(long, value_name = "REGEX", num_args = 1.., value_parser = parse_pattern)]
    exclude_kernel: Vec<String>,
    /// Dispatches, counted over all kernels of a process from 0, such as 4 or 5:9
    #[arg(short, long, value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_dispatch)]
    dispatch: Vec<RangeInclusive<u64>>,
    /// Launches, counted for each kernel from 1, such as 2 or 10:20
    #[arg(long, visible_alias = "kernel-iteration-range", value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_range)]
    launch: Vec<RangeInclusive<u64>>,
    /// Launches inside a ROCTx range whose path, such as step/forward, matches
    #[arg(long, value_name = "REGEX", num_args = 1.., value_parser = parse_pattern)]
    range: Vec<String>,
    /// GPUs, by their position in the machine from 0
    #[arg(long, value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_range)]
    device: Vec<RangeInclusive<u64>>,
    /// The ranks that collect; the others run undisturbed
    #[arg(long, value_name = "N", num_args = 1.., value_delimiter = ',', value_parser = parse_range)]
    ranks: Vec<RangeInclusive<u64>>,
    /// Count at most N launches of each kernel and shape in each pass
    #[arg(long, value_name = "N")]
    budget: Option<NonZeroU64>,
    /// Kernels that wait for other kernels, besides the known collectives. Counting pauses for them
    #[arg(long, value_name = "REGEX", num_args = 1.., value_parser = parse_pattern)]
    collective: Vec<String>,
    /// Kernels that are named like collectives, but wait for no other kernel
    #[arg(long, value_name = "REGEX", num_args = 1.., value_parser = parse_pattern)]
    not_collective: Vec<String>,
    /// Record nothing until the application calls roctxProfilerResume
    #[arg(long)]
    start_paused: bool,
}

impl clap::ValueEnum for Method {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::HostTrap, Self::Stochastic]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::HostTrap => PossibleValue::new("host-trap").alias("host_trap"),
            Self::Stochastic => PossibleValue::new("stochastic"),
        })
    }
}

impl CollectionArgs {
    pub fn blocks(&self) -> &BlockArgs {
        &self.collect.blocks
    }

    /// Checks all that can be checked before an application starts.
    pub fn resolve(self) -> anyhow::Result<Collection> {
        let extra_words = self.roof_only.then_some("roofline");
        let (definitions, mut request) = self.collect.resolve(extra_words.as_slice())?;
        let sampling = self.sampling(&request)?;
        if sampling.is_some() {
            request.selection = Selection::parse(&["0"], &definitions)?;
        }
        let is_emulated = emulated_machine().is_some();
        let needing_hardware = [
            ("--sample", sampling.is_some()),
            ("--operators", self.operators),
            ("--range", !self.filters.range.is_empty()),
            ("--start-paused", self.filters.start_paused),
            ("--append", self.append),
        ];
        if let Some((flag, _)) = needing_hardware.iter().find(|it| it.1 && is_emulated) {
            bail!(
                "{flag} needs a real GPU. The emulated one counts every instruction in one run, so leave it out"
            );
        }
        let most_bytes = u64::from(self.capture_limit.unwrap_or(capture::Request::USUAL_MIB)) << 20;
        if self.no_roof {
            crate::base::log::info("--no-roof is not needed: rocpmc runs no roofline benchmark");
        }
        if let Some(file) = &self.rocprofiler_sdk_library_path {
            ensure!(
                file.is_file(),
                "--rocprofiler-sdk-library-path {} is no file. Leave the flag out to use the SDK that the application loads",
                file.display()
            );
        }
        Ok(Collection {
            workload: self.workload()?,
            name: self.name,
            existing: match (self.append, self.overwrite) {
                (true, _) => Existing::Append,
                (_, true) => Existing::Overwrite,
                _ => Existing::Refuse,
            },
            request,
            definitions,
            config_dir: self.collect.blocks.config.config_dir,
            filters: self.filters.resolve()?,
            operators: self.operators,
            sampling,
            capture: self
                .capture
                .map(|count| (count.map_or(1, NonZeroU64::get), most_bytes)),
            is_emulated,
            saves_code: !self.no_code,
            dump_dir: self.exec_dump_dir,
            sdk_library: self.rocprofiler_sdk_library_path,
        })
    }

    fn sampling(&self, request: &Request) -> anyhow::Result<Option<Sampling>> {
        const OWN_RUN: &str = "sampling needs a run of its own, since counting beside it can hang a GPU. Count first, then add the samples with `--append --sample`";
        let selection = &request.selection;
        let counts = !request.counters.is_empty() || !selection.needs_only_times();
        let is_asked = self.sample.is_some() || self.pc_sampling;
        ensure!(!(is_asked && counts), OWN_RUN);
        if counts && selection.has_sampling() {
            crate::base::log::warn(format_args!("block 21 is left out: {OWN_RUN}"));
        }
        let (method, interval) = (
            self.sample.flatten(),
            self.sample_interval.map(NonZeroU64::get),
        );
        ensure!(
            interval.is_none() || method.is_some(),
            "the unit of --sample-interval depends on the method, so name it: --sample host-trap, or --sample stochastic"
        );
        Ok((is_asked || selection.has_sampling() && !counts)
            .then_some(Sampling { method, interval }))
    }

    fn workload(&self) -> anyhow::Result<PathBuf> {
        let name = match (&self.path, &self.name) {
            (Some(path), _)
                if PLACEHOLDERS
                    .iter()
                    .any(|it| path.to_string_lossy().contains(it)) =>
            {
                bail!(
                    "{} has a placeholder of rocprof-compute. All hosts, ranks and GPUs share one workload here; use a plain folder",
                    path.display()
                )
            }
            (Some(path), _) => return Ok(path.clone()),
            (None, Some(name)) => name,
            (None, None) => {
                bail!("the workload needs a name. Give -n NAME for workloads/NAME, or -p DIR")
            }
        };
        let mut parts = Path::new(name).components();
        ensure!(
            !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_))),
            "-n `{name}` names no folder inside workloads/. Give a plain name, or any folder with -p"
        );
        Ok(Path::new("workloads").join(name))
    }
}

impl FilterArgs {
    fn resolve(self) -> anyhow::Result<Filters> {
        ensure!(
            self.launch.iter().all(|range| *range.end() > 0),
            "--launch counts each kernel's launches from 1, so there is no launch 0. It is -d that counts from 0"
        );
        Ok(Filters {
            kernels: self.kernel,
            excluded_kernels: self.exclude_kernel,
            exact_kernels: None,
            collectives: self.collective,
            not_collectives: self.not_collective,
            dispatches: self.dispatch,
            launches: self.launch,
            devices: self.device,
            budget: self.budget.map(NonZeroU64::get),
            ranges: self.range,
            ranks: self.ranks,
            start_paused: self.start_paused,
        })
    }
}

fn parse_pattern(text: &str) -> anyhow::Result<String> {
    text.parse::<NamePattern>()?;
    Ok(text.to_owned())
}

fn parse_kernel(text: &str) -> anyhow::Result<String> {
    ensure!(
        text.parse::<u64>().is_err(),
        "a number is a rank in the top kernels, which only `analyze` knows. Use --top N for the N heaviest kernels, or '({text})' for names that hold these digits"
    );
    parse_pattern(text)
}

/// From 3.10 on, rocprof-compute's `-d` names the output folder.
fn parse_dispatch(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    ensure!(
        text.chars()
            .all(|c| c.is_ascii_digit() || ":- ".contains(c)),
        "-d takes dispatch numbers, such as 4 or 5:9. For the output folder, use -p or --output-directory"
    );
    parse_range(text).map_err(anyhow::Error::msg)
}
