//! Validation of workloads (rows) against profiles (columns).
//!
//! A [`Plan`] comes from a TOML file or from the built-in [`Kit`]. A [`Session`] runs each cell as
//! child processes and keeps its [`Evidence`] in a folder. A cell starts as accepted, and each
//! piece of evidence that is absent or wrong lowers it; nothing raises it again.

mod checked;
mod counters;
mod engine;
mod error;
mod evidence;
mod fingerprint;
mod inventory;
mod kit;
mod oracle;
mod plan;
mod race;
pub mod report;
mod runner;
mod session;
mod trial;
mod validation;
mod written;

pub use error::Error;
pub use evidence::{Evidence, Status};
pub use kit::Kit;
pub use oracle::become_run;
pub use plan::Plan;
pub use session::{Choice, Matrix, Session};
