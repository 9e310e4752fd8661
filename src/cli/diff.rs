//! `rocpmc diff`: what changed between two builds.

use std::path::PathBuf;

use super::{Exit, isa};
use crate::output::Format;

const EXAMPLES: &str = "\
Examples:
  rocpmc diff old-dumps/ new-dumps/
  rocpmc diff old/libfoo.so new/libfoo.so --fail-if 'vgpr_spill_count > 0' --fail-if 'instructions > +5%'";

/// Show what changed between two builds
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The machine code before the change: a folder of dumps, a library or a code object
    base: PathBuf,
    /// The same after the change
    new: PathBuf,
    /// Exit with 1 if this holds for any kernel. A limit with a sign or % is about the change
    #[arg(long, value_name = "CONDITION")]
    fail_if: Vec<String>,
    /// Only kernels whose demangled name matches this regular expression; may be repeated
    #[arg(short, long = "kernel", value_name = "REGEX")]
    kernels: Vec<String>,
    /// Only code for this processor
    #[arg(long)]
    arch: Option<String>,
    /// The form of the output
    #[arg(long, default_value = "text")]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    isa::diff(
        &args.base,
        &args.new,
        &args.fail_if,
        &args.kernels,
        args.arch.as_deref(),
        args.format,
    )
}
