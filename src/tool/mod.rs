//! All that runs inside the application.
//!
//! `sdk` turns the C callbacks into calls of the `collector`. On the submitting thread that
//! decides what a launch gets (`filter`, `schedule`) and remembers it (`in_flight`). When the
//! launch's times or counters arrive, it is summed (`records`) and sent through the `outbox` to
//! the `writer` thread.
//!
//! Nothing here may end or hang the process, or write to its stdout. What is set up at the start or
//! at a kernel's first launch is never freed, because callbacks can come until the very end.

mod agent;
mod code;
mod collector;
mod definitions;
mod filter;
mod gpus;
mod in_flight;
mod kernels;
mod markers;
mod outbox;
mod problems;
mod rank;
mod records;
mod schedule;
mod sdk;
mod settings;
mod startup;
mod writer;

pub use rank::{rank, rank_from};
pub use sdk::rocprofiler_configure;
pub use settings::{Filters, Gap, Schedule, Settings, SettingsError};
