//! Making a recording: the plan of passes, the launcher, and what runs inside the application.

pub mod capture;
pub mod collector;
#[allow(dead_code, reason = "build.rs compiles it as a library of its own")]
pub mod guard;
#[cfg(feature = "cli")]
pub mod launcher;
pub mod numbering;
pub mod plan;
pub mod runtime;
