//! Running an application with the tool library inside it.
//!
//! The launcher never needs to see a GPU. After each run it reads from the workload what the tool
//! library planned and what it got, and decides from that whether to run again.

mod append;
mod ask;
mod capturing;
mod casualties;
mod census;
mod claim;
mod conclusion;
mod coverage;
pub mod doctor;
mod error;
mod guard;
mod injection;
mod job;
mod lease;
mod options;
mod program;
mod reruns;
mod selector;
mod session;
mod setup;
mod signals;
mod summary;
mod supervisor;
mod takeover;
mod witness;

pub use capturing::run_capturing;
pub use error::Error;
pub use injection::{Injection, Variable};
pub use options::{Collection, Existing, Mode, Options, Outcome};
pub use program::{check_startable, start_failure};
pub use session::profile;
pub use setup::prepare_environment;
pub use signals::stop_signals;
