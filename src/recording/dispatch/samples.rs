//! Samples of the program counter.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// By the SDK's number, why a wave did not issue: its name in other tools' files, and what it means.
pub const STALL_REASONS: [(&str, &str); 10] = [
    ("NONE", "no reason"),
    ("NO_INSTRUCTION_AVAILABLE", "instruction fetch"),
    ("ALU_DEPENDENCY", "an earlier result"),
    ("WAITCNT", "memory"),
    ("INTERNAL_INSTRUCTION", "an internal step"),
    ("BARRIER_WAIT", "a barrier"),
    ("ARBITER_NOT_WIN", "another wave's turn"),
    ("ARBITER_WIN_EX_STALL", "a full pipeline"),
    ("OTHER_WAIT", "another wait"),
    ("SLEEP_WAIT", "sleep"),
];
/// In the place of a reason, for a wave that was not stalled.
pub const ISSUED: &str = "ISSUED";

/// What the emulated GPU counts for each instruction, in the place of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Executions,
    /// In all executions of a vector instruction.
    Lanes,
    IdleLanes,
    Flops,
    Bytes,
    CacheLines,
    ExtraCacheLines,
    #[allow(dead_code, reason = "reports only pass it on by its name")]
    LdsCycles,
    ConflictCycles,
}

impl Measure {
    /// In the order of the variants.
    pub const NAMES: [&str; 9] = [
        "executions",
        "active_lanes",
        "idle_lanes",
        "flops",
        "bytes",
        "cache_lines",
        "extra_cache_lines",
        "lds_cycles",
        "conflict_cycles",
    ];
}

/// Some samples of one process.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    pub rank: u32,
    pub process: u32,
    /// Successive parts may share them.
    pub labels: Arc<Vec<SampleLabel>>,
    pub rows: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Indexes `Samples::labels`.
    pub label: u32,
    /// Counts the process's dispatches from 0.
    pub dispatch_id: Option<u64>,
    /// The instruction's address in its code object.
    pub offset: Option<u64>,
    pub count: u64,
}

/// What many samples share. A text is empty if it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampleLabel {
    pub kernel: Arc<str>,
    pub code_hash: Arc<str>,
    /// These two come only from other tools, whose files hold no code. The source is `file:line`.
    pub instruction: Arc<str>,
    pub source: Arc<str>,
    /// One of [`STALL_REASONS`], or [`ISSUED`]. A host trap gives none.
    pub stall_reason: Arc<str>,
    /// One of [`Measure::NAMES`], if the count is none of samples.
    #[serde(default)]
    pub measure: Arc<str>,
}
