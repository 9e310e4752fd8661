//! What a launch is asked to do, and how it went.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::secrets;
use crate::catalog::Definitions;
use crate::profile::collector::{Filters, Sampling};
use crate::profile::plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As `Once`, then further runs that fill the gaps that matter.
    Auto,
    /// One run, in which passes rotate over the launches of each kernel and shape.
    Once,
    /// One run for each pass.
    Replay,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Once => "once",
            Self::Replay => "replay",
        }
    }
}

/// What to do about another job's data in the workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Refuse,
    Overwrite,
    Append,
}

/// What to collect, and where to.
#[derive(Clone, Default)]
pub struct Collection {
    pub workload: PathBuf,
    pub name: Option<String>,
    pub existing: Existing,
    pub request: plan::Request,
    /// The user's own blocks, and the folder from which they were read.
    pub definitions: Definitions,
    pub config_dir: Option<PathBuf>,
    pub filters: Filters,
    /// Whether to name PyTorch's modules and operators, and Triton's launches.
    pub operators: bool,
    pub sampling: Option<Sampling>,
    /// How many launches of each kernel and shape are captured, and the most bytes for each.
    pub capture: Option<(u64, u64)>,
    /// The GPU is that of `rocpmc emulate`, which counts by itself.
    pub is_emulated: bool,
    pub saves_code: bool,
    /// Where the code objects that ran are saved, if not in the workload.
    pub dump_dir: Option<PathBuf>,
    /// The copy of rocprofiler-sdk that the runtime should load.
    pub sdk_library: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Options {
    pub collection: Collection,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// With none there is one run, unless the user agrees to more at a terminal.
    pub mode: Option<Mode>,
    /// The share of the selected kernels' time at which `Mode::Auto` stops, from 0 to 1.
    pub coverage: f64,
    /// The timing run of `top` is not counted.
    pub max_runs: Option<u32>,
    /// Count only so many kernels, the heaviest of a timing run.
    pub top: Option<usize>,
    /// The time between a request to stop and SIGKILL. With none, nothing is ever killed.
    pub grace: Option<Duration>,
}

impl Options {
    pub const DEFAULT_COVERAGE: f64 = 0.9;

    /// The command as it may be stored and printed.
    pub(super) fn shown_command(&self) -> Vec<String> {
        let words = self.command.iter();
        let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
        secrets::hidden_in_command(&words)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Collected,
    /// No GPU work was seen, or no launch got the counters that were asked for.
    NothingCollected,
    /// The application's status, or 128 plus the signal that ended it.
    Failed(u8),
}
