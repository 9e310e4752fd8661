//! Runs compiled kernels on the CPU, and computes what a GPU computes. It knows nothing of races.
//!
//! `lower` turns each instruction, once, into a [`step::Step`]: functions over whole registers from
//! the tables in `semantics`, and an action. `machine` runs the steps of all workgroups on one
//! memory, and shows them to an observer. An instruction that has no step stops its wave by name.

pub mod argument;
pub mod banks;
#[allow(dead_code, reason = "only the emulated GPU counts")]
pub mod counting;
pub mod launch;
mod lower;
pub mod machine;
pub mod memory;
pub mod observer;
pub mod packet;
pub mod program;
pub mod registers;
mod semantics;
pub mod step;
mod stretch;
pub mod vectors;

/// Why a kernel cannot be launched. The message follows the kernel's name.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LaunchError(pub String);
