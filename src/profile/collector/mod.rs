//! All that runs inside the application.
//!
//! `callbacks` turns what C code calls into calls of the `hub`. On the submitting thread that
//! decides what a launch gets (`filter`, `schedule`) and remembers it (`in_flight`). When the
//! launch's times or counters arrive, it is summed (`records`) and sent through the `outbox` to
//! the `writer` thread. Before the SDK sees a launch, `backlog` and `gate` keep it from harming the job.
//!
//! Nothing here may end or hang the process, or write to its stdout. What is set up at the start or
//! at a kernel's first launch is never freed, because callbacks can come until the very end.

mod agent;
mod backlog;
mod backward;
mod callbacks;
mod code;
mod definitions;
mod definitions_file;
mod filter;
mod gate;
mod gpus;
mod hub;
mod in_flight;
mod kernels;
mod life;
mod markers;
pub mod orders;
mod outbox;
mod pauses;
mod peak_limiter;
mod problems;
mod rank;
mod records;
mod sampler;
mod schedule;
mod sdk;
mod settings;
mod stall;
mod waiting;
mod writer;

pub use filter::Filter;
pub use problems::warn;
pub use rank::rank;
pub use settings::{Filters, Gap, Method, Sampling, Schedule, Settings, SettingsError};
