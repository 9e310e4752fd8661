//! What a launch is asked to do, and how it went.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::catalog::Definitions;
use crate::plan;
use crate::tool::Filters;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// As `Once`, then further runs that fill the gaps that matter.
    #[default]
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
    /// Where the code objects that ran are saved.
    pub dump_dir: Option<PathBuf>,
    /// The copy of rocprofiler-sdk that the runtime should load.
    pub sdk_library: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Options {
    pub collection: Collection,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub mode: Mode,
    /// The share of the selected kernels' time at which `Mode::Auto` stops, from 0 to 1.
    pub coverage: f64,
    /// The timing run of `top` is not counted.
    pub max_runs: Option<u32>,
    /// Count only so many kernels, the heaviest of a timing run.
    pub top: Option<usize>,
    /// The time between a request to stop and SIGKILL.
    pub grace: Duration,
}

impl Options {
    pub const DEFAULT_COVERAGE: f64 = 0.9;
    pub const DEFAULT_GRACE: Duration = Duration::from_secs(5);

    /// The whole report, as `profile` collects it with no flags.
    pub fn new(workload: PathBuf, command: Vec<OsString>) -> Self {
        Self {
            collection: Collection {
                workload,
                ..Collection::default()
            },
            command,
            mode: Mode::default(),
            coverage: Self::DEFAULT_COVERAGE,
            max_runs: None,
            top: None,
            grace: Self::DEFAULT_GRACE,
        }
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
