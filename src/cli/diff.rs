//! `rocpmc diff`: what changed between two profiles, or between two builds' machine code.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::blocks::BlockArgs;
use super::destination::{Destination, ReportFormat};
use super::view::{ComputeArgs, FilterArgs};
use super::{Exit, compare, isa};
use crate::analysis::diff::Gate;
use crate::analysis::{Filter, GroupBy, KernelChoice};
use crate::import;

const EXAMPLES: &str = "\
Examples:
  rocpmc diff workloads/before workloads/after
  rocpmc diff workloads/before workloads/after --fail-if 'time > 5%'
  rocpmc diff workloads/gemm -k naive tiled                  Two kernels of one workload
  rocpmc diff old-dumps/ new-dumps/ --fail-if 'vgpr_spill_count > 0'";

/// Show what changed, and whether it is more than noise
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Before the change: any input of `analyze`, or machine code as `isa` reads it
    base: PathBuf,
    /// After the change. Without it, -k names two kernels of BASE
    new: Option<PathBuf>,
    /// Exit with 1 if this holds for any kernel, as in 'time > 5%' or 'l2.hit_rate < -2%'. A limit
    /// with % or a sign is on the change, which must also exceed the noise; others are on the value
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<String>,
    /// The kernel of BASE to compare, whatever the other is called
    #[arg(
        long,
        value_name = "RANK|REGEX",
        requires = "new_kernel",
        conflicts_with = "kernels"
    )]
    base_kernel: Option<KernelChoice>,
    /// The kernel to compare it with
    #[arg(long, value_name = "RANK|REGEX", requires = "base_kernel")]
    new_kernel: Option<KernelChoice>,
    #[command(flatten)]
    blocks: BlockArgs,
    /// What is paired
    #[arg(long, value_enum, default_value_t)]
    by: GroupBy,
    /// How many kernels the text lists
    #[arg(long, value_name = "N", default_value_t = 20)]
    max_stat_num: usize,
    /// Only machine code for this processor
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let new = args.new.as_deref().unwrap_or(&args.base);
    match [&*args.base, new].map(is_machine_code) {
        [false, false] => args.compare_profiles(new),
        [true, true] => args.compare_code(new),
        _ if !args.base.exists() => bail!("{} does not exist", args.base.display()),
        _ if !new.exists() => bail!("{} does not exist", new.display()),
        _ => bail!("only one side holds machine code; compare two profiles, or two builds"),
    }
}

/// A workload may hold saved code objects too.
fn is_machine_code(path: &Path) -> bool {
    crate::isa::holds_machine_code(path) && import::open(path).is_err()
}

impl Args {
    fn compare_profiles(&self, new: &Path) -> anyhow::Result<Exit> {
        if self.arch.is_some() {
            bail!("--arch chooses among machine code; for profiles use --gpu-id");
        }
        let gates: Vec<Gate> = self
            .fail_if
            .iter()
            .map(|text| text.parse())
            .collect::<Result<_, _>>()?;
        let shared = self.filter.filter();
        let named = match (
            &self.base_kernel,
            &self.new_kernel,
            &self.new,
            &shared.kernels[..],
        ) {
            (Some(base), Some(new), ..) | (_, _, None, [base, new]) => Some([base, new]),
            (_, _, None, _) => bail!(
                "name a second workload, or two kernels of this one: `rocpmc diff DIR -k 0 1`"
            ),
            _ => None,
        };
        let filter = |side: usize| Filter {
            kernels: named
                .map_or_else(|| shared.kernels.clone(), |named| vec![named[side].clone()]),
            ..shared.clone()
        };
        compare::run(&compare::Request {
            paths: [&self.base, new],
            filters: [0, 1].map(filter),
            pairs_in_order: named.is_some(),
            by: self.by,
            blocks: &self.blocks,
            compute: &self.compute,
            gates: &gates,
            listed_kernels: self.max_stat_num,
            destination: &self.destination,
        })
    }

    fn compare_code(&self, new: &Path) -> anyhow::Result<Exit> {
        let mut filter = self.filter.filter();
        let kernels = std::mem::take(&mut filter.kernels);
        let is_for_profiles = !filter.is_open()
            || self.blocks.is_given()
            || self.base_kernel.is_some()
            || self.by != GroupBy::Kernel;
        if is_for_profiles
            || self.new.is_none()
            || self.destination.is_file()
            || self.destination.format() == ReportFormat::Html
        {
            bail!(
                "for machine code, diff takes BASE NEW, -k, --arch, --fail-if and --format text|csv|json, and writes to stdout"
            );
        }
        let pattern = |choice: &KernelChoice| match choice {
            KernelChoice::Rank(digits) => digits.to_string(),
            KernelChoice::Name(pattern) => pattern.as_str().to_owned(),
        };
        let kernels: Vec<String> = kernels.iter().map(pattern).collect();
        isa::diff(
            &self.base,
            new,
            &self.fail_if,
            &kernels,
            self.arch.as_deref(),
            self.destination.table_format(),
        )
    }
}
