//! What every stage needs: the operating system, text, tables, the log and digests.

pub mod digest;
#[cfg(feature = "cli")]
pub mod embedded;
pub mod installation;
#[cfg(feature = "cli")]
pub mod log;
pub mod os;
#[cfg(feature = "analyzer")]
pub mod recognition;
pub mod secrets;
#[cfg(feature = "analyzer")]
pub mod table;
#[cfg(feature = "cli")]
pub mod terminal;
pub mod text;
