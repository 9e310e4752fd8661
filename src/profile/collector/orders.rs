//! What this process is to collect, if anything.

use std::path::PathBuf;

use super::filter::Filter;
use super::problems::take_as_said;
use super::sdk::SdkError;
use super::{Settings, SettingsError, rank};
use crate::base::os::guest::host_name;
use crate::recording::dispatch::{PatternError, in_ranges};
use crate::recording::store;
use crate::sys::{LoadError, Version};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error("another job or a later profile has taken over the workload {}. Give each its own folder, or run `rocpmc env` again", .0.display())]
    Taken(PathBuf),
    #[error("rocprofiler-sdk {0} is too old; rocpmc needs 0.5 or later, which came with ROCm 6.3")]
    TooOld(Version),
    #[error("the rocprofiler-sdk that loaded rocpmc is no shared library")]
    SdkNotFound,
    #[error("{} is no rocprofiler-sdk that rocpmc can use, as {cause}", path.display())]
    Unusable { path: PathBuf, cause: LoadError },
    #[error(transparent)]
    Sdk(#[from] SdkError),
}

/// The settings, as they apply to this process.
pub struct Orders {
    pub settings: Settings,
    pub filter: Filter,
    pub rank: u32,
}

impl Orders {
    pub fn origin(&self) -> store::Origin {
        let settings = &self.settings;
        store::Origin {
            job: settings.job.clone(),
            launcher: settings.launcher.clone(),
            run: settings.run.max(1),
            host: host_name(),
            rank: self.rank,
            // The other filters take a launch's counters away, but not its row.
            filter: format!("start_paused={}", settings.filters.start_paused),
            command: settings.command.clone(),
        }
    }

    /// `None` if this process is not to be profiled.
    pub fn from_environment() -> Result<Option<Self>, StartError> {
        let Some(mut settings) = Settings::from_variables(|name| std::env::var_os(name))? else {
            return Ok(None);
        };
        let rank = rank().unwrap_or(0);
        if !in_ranges(&settings.filters.ranks, rank) {
            return Ok(None);
        }
        take_as_said(&settings.told);
        // The application may change its folder before its first kernel.
        settings.output = std::path::absolute(&settings.output).unwrap_or(settings.output);
        if store::belongs_to_other_job(&settings.output, &settings.job) {
            return Err(StartError::Taken(settings.output));
        }
        Ok(Some(Self {
            filter: Filter::new(&settings.filters)?,
            settings,
            rank,
        }))
    }
}
