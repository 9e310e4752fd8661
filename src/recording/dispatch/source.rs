//! The interface between readers of files and the analyzer.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Batch, Ranges, Samples, canonical_counter};

/// A workload or another tool's recording, opened for reading. It never writes to its files.
pub trait Source: Send + Sync {
    fn recording(&self) -> &Recording;

    /// Cuts the launches into chunks, always the same ones in the same order. Handing out a chunk
    /// is cheap; decoding it is the work, and any thread may do that.
    fn scan<'a>(&'a self, request: &'a Request) -> Result<Chunks<'a>, ReadError>;

    /// The ranges of one process, in the run whose starts a scan with this request gives.
    fn ranges(&self, _request: &Request, _rank: u32, _process: u32) -> Ranges {
        Ranges::default()
    }

    /// Hands over all samples, some at a time.
    fn samples(&self, _take: &mut dyn FnMut(Samples)) -> Result<(), ReadError> {
        Ok(())
    }

    /// The same, for a caller that needs no dispatch ids. Rows may then be summed over launches.
    fn summed_samples(&self, take: &mut dyn FnMut(Samples)) -> Result<(), ReadError> {
        self.samples(take)
    }
}

pub type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk<'a>, ReadError>> + Send + 'a>;

pub struct Chunk<'a> {
    /// The share of the source that is done after this chunk, from 0 to 1.
    pub progress: f64,
    pub decode: Box<dyn FnOnce() -> Result<Vec<Batch>, ReadError> + Send + 'a>,
}

/// What a scan must read. A source may give more rows than the hints ask for, never more columns.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Canonical names. Those that the source lacks are ignored.
    pub counters: BTreeSet<String>,
    /// Canonical names of the counters that are wanted per L2 channel.
    pub channels: BTreeSet<String>,
    pub launch_numbers: bool,
    pub submissions: bool,
    /// The launches of one run, each with its own start and end: a run that was only timed, if there is one.
    pub one_run: bool,
    /// A hint: no dispatch id outside this inclusive range is wanted.
    pub dispatch_ids: Option<(u64, u64)>,
}

impl Request {
    pub fn everything(recording: &Recording) -> Self {
        Self {
            counters: recording.counters.clone(),
            channels: recording.channel_counters.clone(),
            launch_numbers: true,
            submissions: true,
            one_run: false,
            dispatch_ids: None,
        }
    }

    pub fn wants_counter(&self, name: &str) -> bool {
        self.counters.contains(canonical_counter(name).as_ref())
    }

    pub fn wants_channels(&self, name: &str) -> bool {
        self.channels.contains(canonical_counter(name).as_ref())
    }
}

/// What a source knows before its launches are read.
#[derive(Debug, Default)]
pub struct Recording {
    /// The folder or file that was opened.
    pub path: PathBuf,
    /// The files that it is read from, if it is another tool's.
    pub files: Vec<PathBuf>,
    /// Those beside them that hold data too.
    pub unread_files: Vec<PathBuf>,
    /// For people, such as `rocprof-compute, wide`.
    pub format: String,
    /// Whether `profile --append` can add to it.
    pub can_append: bool,
    pub name: Option<String>,
    /// The application and its arguments, or one shell line where only that was kept.
    pub command: Vec<String>,
    /// The `-b` items given at profile time. Empty means the whole report.
    pub selection: Vec<String>,
    /// The counters that `--counters` asked for at profile time.
    pub raw_counters: Vec<String>,
    pub agents: Vec<Agent>,
    /// For each `Site::gpu_id`, the number in another tool's files, where that differs.
    pub recorded_gpu_ids: BTreeMap<u32, u32>,
    /// `Agent::gpu_id` does not say which of the machine's GPUs it is.
    pub lacks_gpu_positions: bool,
    /// Canonical names of the counters that some launch has.
    pub counters: BTreeSet<String>,
    /// Canonical names of the counters that some launch has per L2 channel.
    pub channel_counters: BTreeSet<String>,
    /// Whether counters were read in the run that `Request::one_run` gives, which holds kernels back.
    pub is_serialized: bool,
    /// Whether `profile --operators` named any.
    pub has_operators: bool,
    pub has_samples: bool,
    /// Measured ceilings, in rocprof-compute's `roofline.csv` format.
    pub roofline_file: Option<PathBuf>,
    /// Saved code objects, by `Site::code_hash`.
    pub code_objects: BTreeMap<String, PathBuf>,
    /// Scans add to these, so read them afterwards.
    pub warnings: Warnings,
}

#[cfg(feature = "analyzer")]
impl Recording {
    /// Every reader ends with this, so that no report or export can show a key.
    pub fn hide_secrets(&mut self) {
        use crate::base::secrets::{hidden_in_command, hidden_in_text};
        self.command = hidden_in_command(&self.command);
        let lines = self.agents.iter_mut();
        for line in lines.filter_map(|agent| agent.fields.get_mut("command")) {
            *line = hidden_in_text(line);
        }
    }
}

/// One GPU, as it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Agent {
    pub host: String,
    pub gpu_id: u32,
    /// Such as `gfx942`.
    pub arch: String,
    /// Under the names of rocprof-compute's current `sysinfo.csv`: `gpu_model`, `cu_per_gpu`,
    /// `max_sclk` and so on. What is unknown is absent.
    pub fields: BTreeMap<String, String>,
}

impl Agent {
    /// Ends the name of an emulated GPU.
    pub const EMULATED: &str = " (emulated)";

    /// Whether the GPU calls itself simulated, in which case every report must say so.
    pub fn is_simulated(&self) -> bool {
        let model = self.fields.get("gpu_model");
        model.is_some_and(|model| model.to_lowercase().contains("simulated"))
    }

    /// Whether it is that of `rocpmc emulate`, which has exact counts and no times.
    pub fn is_emulated(&self) -> bool {
        let model = self.fields.get("gpu_model");
        model.is_some_and(|model| model.ends_with(Self::EMULATED))
    }
}

/// Messages for the user, each kept once, in an order that no thread's timing changes.
#[derive(Debug, Default)]
pub struct Warnings(Mutex<BTreeMap<String, bool>>);

impl Warnings {
    pub fn add(&self, message: impl Into<String>) {
        self.0.lock().entry(message.into()).or_default();
    }

    /// A warning that launches of the job are missing, so that no gate may pass.
    pub fn add_loss(&self, message: impl Into<String>) {
        self.0.lock().insert(message.into(), true);
    }

    pub fn losses(&self) -> Vec<String> {
        self.0
            .lock()
            .iter()
            .filter(|(_, is_loss)| **is_loss)
            .map(|(message, _)| message.clone())
            .collect()
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }
}

/// An input that cannot be read. The message names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub message: String,
}

impl ReadError {
    pub fn new(path: &Path, message: impl Display) -> Self {
        Self {
            path: path.to_owned(),
            message: message.to_string(),
        }
    }
}
