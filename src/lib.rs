//! The analyzer of rocpmc, a GPU kernel profiler for AMD ROCm. Depend on it with
//! `default-features = false, features = ["analyzer"]`.
//!
//! [`Profile::open`] opens a recording, [`Profile::analyze`] gives its kernels with their metrics,
//! verdicts and findings, and [`diff`] compares two.
//!
//! ```
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/format-1");
//! use rocpmc::{Profile, Query};
//!
//! let report = Profile::open(path)?.analyze(&Query::default().metrics(["instr.valu"]))?;
//! for kernel in report.kernels() {
//!     println!("{kernel}: {:.0} VALU instructions", kernel.metric("instr.valu")?);
//! }
//! # assert_eq!(report.kernels().count(), 2);
//! # Ok::<(), rocpmc::Error>(())
//! ```

#![warn(missing_docs)]
// The program uses all of it, and the smaller builds each a part.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// A module imports only from those that follow it.
#[cfg(feature = "analyzer")]
mod facade;

#[cfg(feature = "cli")]
pub(crate) mod cli;

#[cfg(feature = "cli")]
pub(crate) mod matrix;

#[cfg(feature = "cli")]
pub(crate) mod report;

#[cfg(any(feature = "cli", feature = "simulated-sdk", feature = "emulated-gpu"))]
pub(crate) mod sim;

#[cfg(feature = "cli")]
pub(crate) mod race;

#[cfg(any(feature = "cli", feature = "tool-library", feature = "emulated-gpu"))]
pub(crate) mod profile;

#[cfg(feature = "analyzer")]
pub(crate) mod analysis;

#[cfg(any(feature = "cli", feature = "emulated-gpu"))]
pub(crate) mod emulator;

#[cfg(feature = "code-objects")]
pub(crate) mod isa;

#[cfg(feature = "collector")]
pub(crate) mod catalog;

#[cfg(feature = "collector")]
pub(crate) mod recording;

#[cfg(feature = "collector")]
pub(crate) mod base;

#[cfg(any(feature = "cli", feature = "tool-library", feature = "emulated-gpu"))]
#[path = "../sys/mod.rs"]
pub(crate) mod sys;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_program;
#[cfg(feature = "analyzer")]
pub use facade::{
    Change, Diff, Error, Finding, Kernel, KernelDiff, Profile, Query, Report, Value, Verdict, diff,
};
