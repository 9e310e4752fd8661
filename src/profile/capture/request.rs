//! What to capture, and its way through the environment.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::profile::collector::Filters;
use crate::recording::dispatch::probed::Engine;

const FOLDER: &str = "ROCPMC_CAPTURE_FOLDER";
const SETTINGS: &str = "ROCPMC_CAPTURE_SETTINGS";
const TOOL_LIST: &str = "HSA_TOOLS_LIB";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// An absolute path.
    #[serde(skip)]
    pub workload: PathBuf,
    pub job: String,
    /// Their budget says how many launches of a kernel and shape are saved.
    pub filters: Filters,
    /// Of memory, for one launch.
    pub most_bytes: u64,
    /// The process that takes the captures away as they come. While it lives, a launch waits for room.
    pub consumer: Option<u32>,
    /// The consumer puts its probes into each code object, and launches run with them where they can.
    pub engine: Option<Engine>,
}

impl Request {
    pub const USUAL_MIB: u32 = 256;

    /// What the files of all captures may take together.
    pub fn most_bytes_on_disk(&self) -> u64 {
        self.most_bytes
            .saturating_mul(if self.consumer.is_some() { 4 } else { 32 })
    }

    /// Whether it is worth waiting for the consumer.
    pub(super) fn has_consumer(&self) -> bool {
        self.consumer
            .is_some_and(|pid| Path::new(&format!("/proc/{pid}")).exists())
    }

    /// The variables under which ROCr loads the tool library, and that one captures.
    pub fn variables(&self, library: &Path) -> Vec<(&'static str, OsString)> {
        let mut tools = env::var_os(TOOL_LIST).unwrap_or_default();
        tools.push(if tools.is_empty() { "" } else { " " });
        tools.push(library);
        let settings = serde_json::to_string(self).expect("text and numbers always serialize");
        vec![
            (TOOL_LIST, tools),
            // Otherwise ROCr loads no tool while rocprofiler-sdk has one.
            ("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into()),
            (FOLDER, self.workload.clone().into()),
            (SETTINGS, settings.into()),
        ]
    }

    pub(super) fn from_environment() -> serde_json::Result<Option<Self>> {
        let Some((folder, settings)) = env::var_os(FOLDER).zip(env::var_os(SETTINGS)) else {
            return Ok(None);
        };
        Ok(Some(Self {
            workload: folder.into(),
            ..serde_json::from_slice(settings.as_encoded_bytes())?
        }))
    }
}
