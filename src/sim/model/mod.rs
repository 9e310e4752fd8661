//! A small model of the kernels in `examples/hip`.
//!
//! A kernel is described by what it does. Its duration follows from the unit that is busiest, and
//! every counter from those two, so the counters agree with each other. Counts of waves,
//! instructions and bytes are exact; latencies and stalls are only plausible.

mod activity;
mod code;
mod kernels;
mod memory_counters;
mod readings;
mod shader_counters;
mod workload;

pub use code::code_objects;
pub use workload::{Extra, Order, Workload};
