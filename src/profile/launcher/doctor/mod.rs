//! Can this machine be profiled? Each check that fails names its remedy.
//!
//! The checks read files and start no ROCm runtime, so they also work where that would crash.

mod devices;
pub mod runtime;
mod sdk;

use std::path::PathBuf;

use crate::base::embedded::{TOOL_LIBRARY, UnpackError};
use crate::base::installation::{emulated_machine, sysroot};
use crate::base::os::supervise::try_loading;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// Profiling may work, but this is a known cause of trouble.
    Warning,
    Failed,
    /// An earlier failure leaves nothing to check.
    Skipped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    /// Given for every warning and failure.
    pub remedy: Option<String>,
}

/// What a check found.
enum Finding {
    Ok(String),
    Warning { detail: String, remedy: String },
    Failed { detail: String, remedy: String },
    NoGpu,
}

impl Finding {
    fn named(self, name: &'static str) -> Check {
        let (status, detail, remedy) = match self {
            Self::Ok(detail) => (Status::Ok, detail, None),
            Self::Warning { detail, remedy } => (Status::Warning, detail, Some(remedy)),
            Self::Failed { detail, remedy } => (Status::Failed, detail, Some(remedy)),
            Self::NoGpu => (Status::Skipped, "no GPU to check".to_owned(), None),
        };
        Check {
            name,
            status,
            detail,
            remedy,
        }
    }
}

/// Runs every check, on the tree under `ROCPMC_SYSROOT` if that is set.
pub fn examine() -> Vec<Check> {
    let root = sysroot();
    let machine = devices::Machine::at(&emulated_machine().unwrap_or(root.clone()));
    let copies = sdk::Copies::find(&root);
    let sdk = match emulated_machine() {
        Some(_) => Finding::Ok("the emulated GPU counts without it".into()),
        None => copies.version(),
    };
    vec![
        machine.driver().named("driver"),
        machine.gpus().named("gpus"),
        machine.kfd().named("kfd"),
        machine.render_nodes().named("render_nodes"),
        sdk.named("sdk"),
        copies.second_copy().named("second_sdk"),
        sdk::registration().named("registration"),
        machine.performance_level().named("performance_level"),
        machine.partition().named("partition"),
        cache().named("cache"),
        runtime::for_emulation().named("runtime"),
    ]
}

#[derive(Debug, thiserror::Error)]
pub enum ToolLibraryError {
    #[error(transparent)]
    Unpack(#[from] UnpackError),
    #[error(
        "the tool library cannot be loaded ({0}). Set ROCPMC_CACHE_DIR to a folder of your own on a file system that is not mounted noexec"
    )]
    Load(String),
}

/// The tool library's path, once it has proved loadable: the SDK aborts over one that is not.
pub fn loadable_tool_library() -> Result<PathBuf, ToolLibraryError> {
    let path = TOOL_LIBRARY.unpack()?;
    try_loading(&path).map_err(ToolLibraryError::Load)?;
    Ok(path)
}

fn cache() -> Finding {
    match loadable_tool_library() {
        Ok(path) => Finding::Ok(format!("{} loads", path.display())),
        Err(error) => {
            let message = error.to_string();
            let (detail, remedy) = message.rsplit_once(". ").unwrap_or((&message, ""));
            Finding::Failed {
                detail: detail.to_owned(),
                remedy: remedy.to_owned(),
            }
        }
    }
}
