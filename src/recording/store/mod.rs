//! The disk format, described in `docs/format.md`.
//!
//! A process appends to a journal and seals it, segment by segment, into Parquet. No file is
//! shared between processes, so nothing needs a lock. One rule makes a kill harmless at any
//! moment: while a segment's journal exists, it stands for the segment, and whatever else carries
//! the segment's name is ignored. Removing the journal is the last step of a seal.

pub mod capture;
mod encode;
mod files;
mod journal;
mod labelled;
mod liveness;
mod names;
mod owner;
mod records;
mod schema;
mod seal;
mod writer;

#[cfg(feature = "analyzer")]
mod config;
#[cfg(feature = "analyzer")]
mod export;
#[cfg(feature = "analyzer")]
mod inventory;
#[cfg(feature = "analyzer")]
mod read;
#[cfg(feature = "analyzer")]
pub mod replacing;

pub use files::WriteError;
pub use liveness::{machine, start_ticks};
pub use names::CONFIG_FILE;
pub use owner::{belongs_to_other_job, discard_replaced};
pub use records::{CounterColumn, Kernel, Origin, PassColumns, Unfinished};
pub use writer::{AgentId, KernelId, PassId, Row, Writer};

#[cfg(feature = "analyzer")]
pub use config::Config;
#[cfg(feature = "analyzer")]
pub use export::export;
#[cfg(test)]
pub use inventory::files_of_other_jobs;
#[cfg(feature = "analyzer")]
pub use inventory::{
    Process, State, captures_of, holds_job, holds_other_job, is_workload, open_journals, processes,
    processes_on_this_machine, seal_journals,
};
#[cfg(feature = "analyzer")]
pub use read::{Partition, Workload, open};
#[cfg(feature = "analyzer")]
pub use schema::{StoredPass, agent_key};

/// The version of the format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;
