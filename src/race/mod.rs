//! The race check: runs a launch on the emulator, and finds accesses that nothing orders, registers
//! that are used before their wait, and accesses out of bounds.
//!
//! `watcher` observes a run. It keeps each wave's `waits`, and `detector` holds each access against
//! the `shadow` of earlier ones, by the `ordering` that the memory `model` gives. `search` looks for
//! launches where the user gave none, and `doubt` tells their faults from the kernel's. `instrument` has
//! the engines that check on the device.

mod captured;
mod checker;
mod clocks;
mod detector;
mod doubt;
mod explain;
mod findings;
mod flow;
mod footprint;
mod guess;
mod instrument;
mod job;
mod model;
mod ordering;
mod report;
mod runner;
mod search;
mod seeded;
mod shadow;
mod summary;
mod suppression;
mod waits;
mod watcher;
mod workload;

pub use self::captured::{Replayer, check_captures, holds_captures};
use self::checker::Checker;
pub use self::findings::WarningKind;
pub use self::instrument::{can_probe, patch_file, proof};
pub use self::job::{Job, Outcome, is_named, some_of};
pub use self::ordering::Missing;
pub use self::report::{
    Accessor, BankConflict, Coverage, Covered, Gap, Hazard, LaunchReport, Probing, Race, Report,
    Seeded, Verdict, Warning,
};
pub use self::seeded::{FaultKind, Seeding};
pub use self::summary::Summary;
pub use self::suppression::Suppressions;
pub use self::workload::check_workload;
use crate::base::text::counted;
use crate::emulator::LaunchError;
use crate::emulator::launch::LaunchSpec;
use crate::isa::{self, CodeObject, Symbol};
use crate::recording::dispatch::probed::Engine;

#[derive(Clone, Debug)]
pub struct Options {
    /// The ids of the workgroups to run. Without any, all run.
    pub workgroups: Vec<[u32; 3]>,
    /// The instructions that the waves of one workgroup may execute together.
    pub max_steps: u64,
    /// After this many in all, no further workgroup of a captured launch starts.
    pub launch_steps: u64,
    /// For the launch's memory, and again for the records of its accesses.
    pub most_bytes: u64,
    pub seeding: Option<Seeding>,
    /// `None` for the CPU engine.
    pub engine: Option<Engine>,
    /// For what the probes of one launch report.
    pub buffer_bytes: u64,
}

/// Why a kernel cannot be checked. The messages follow the kernel's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("it is no kernel, or has no code at its entry point")]
    NoKernel,
    #[error("it has no {subject} {number}, but {}, counted from 1", counted(*present, subject))]
    NoSuchSite {
        subject: &'static str,
        number: usize,
        present: usize,
    },
    #[error(transparent)]
    Decoding(#[from] isa::Error),
}

/// Checks one launch of `kernel`, which is one of `object`'s symbols.
pub fn check(
    object: &CodeObject,
    kernel: &Symbol,
    launch: &LaunchSpec,
    options: &Options,
) -> Result<Report, Error> {
    let checker = Checker::new(object, kernel, launch, options)?;
    match options.engine {
        Some(engine) => checker.check_with_probes(engine),
        None => checker.check_search(),
    }
}
