//! Metrics, findings and comparisons, computed from dispatches.
//!
//! [`analyze`] scans a [`Workload`] once and keeps sums per group. A [`Group`] turns them into
//! values when it is asked, so memory follows the number of groups.

mod binding;
mod builtin;
mod cell;
mod code;
mod diagnosis;
pub mod diff;
mod estimate;
mod filter;
mod folding;
mod formula;
pub mod glossary;
mod group;
pub mod hot_lines;
mod inquiry;
pub mod launches;
#[cfg(feature = "cli")]
pub mod lookup;
mod matrix_rate;
mod means;
mod one_run;
pub mod operators;
mod outcome;
mod program;
mod quantiles;
mod query;
mod raw_counters;
pub mod roofline;
mod sanity;
mod scan;
mod spread;
#[cfg(feature = "cli")]
pub mod sql;
#[cfg(feature = "cli")]
pub mod story;
mod tally;
pub mod timeline;
mod value;
mod witnesses;
mod workload;

pub use diagnosis::{Bound, Diagnosis, Evidence, Finding, Load, RuleText, Rules, Scope};
pub use filter::{Filter, KernelChoice};
pub use formula::{ExtraIndex, MetricIndex};
pub use group::{Group, Stats};
pub use inquiry::{Inquiry, Study};
pub use matrix_rate::MatrixWork;
pub use outcome::{Analysis, AnalysisError, analyze};
pub use query::{Aggregate, Detail, GroupBy, Normalization, Query};
pub use raw_counters::{RAW_COUNTER_BLOCK, raw_counter_block};
pub use spread::Spread;
pub use tally::{GroupKey, LaunchTime, ProcessOnGpu, Timeline};
pub use value::{Flag, Flags, Missing, Value};
pub use workload::{StandIn, Workload};
