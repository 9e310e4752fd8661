//! The workloads and profiles of a matrix, as its TOML file has them.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Error, validation};
use crate::catalog::CatalogError;
use crate::isa::KernelFilter;
use crate::recording::dispatch::probed::Engine;
use crate::recording::import::read_text;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);
/// Room for rounding errors, as a share of the value.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(default, rename = "workload")]
    pub(super) workloads: Vec<Workload>,
    #[serde(default, rename = "profile")]
    pub(super) profiles: Vec<Profile>,
    /// Where commands run, and what paths are relative to. It is absolute.
    #[serde(skip)]
    pub(super) directory: PathBuf,
    /// The simulated GPU stands in for all of its programs.
    #[serde(skip)]
    pub(super) is_simulated: bool,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: Spanned<String>,
    #[serde(default, deserialize_with = "validation::command")]
    pub command: Vec<String>,
    /// The GPU that `rocpmc emulate` gives the command.
    #[serde(default, deserialize_with = "validation::emulated_gpu")]
    pub emulate: Option<String>,
    pub status: Option<u8>,
    #[serde(default, deserialize_with = "validation::output")]
    pub output: Option<String>,
    #[serde(default, deserialize_with = "validation::command")]
    pub checker: Vec<String>,
    #[serde(default, deserialize_with = "validation::seconds")]
    pub time_limit: Option<Duration>,
    pub dispatches: Option<u64>,
    #[serde(default)]
    pub inputs: Vec<Spanned<String>>,
    #[serde(default)]
    pub outputs: Vec<String>,
    #[serde(default, deserialize_with = "validation::pattern")]
    pub kernel: Option<String>,
    #[serde(default, deserialize_with = "validation::path")]
    pub code: Option<String>,
    pub arch: Option<String>,
    pub launch: Option<LaunchTable>,
    pub fault: Option<Fault>,
    /// The profiles that it is for. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<Spanned<String>>,
    #[serde(default)]
    pub known: Vec<Spanned<Known>>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchTable {
    #[serde(default, deserialize_with = "validation::extent")]
    pub workgroup_size: Vec<u32>,
    #[serde(default, deserialize_with = "validation::extent")]
    pub workgroups: Vec<u32>,
    pub dynamic_lds: Option<u32>,
    #[serde(default, deserialize_with = "validation::arguments")]
    pub args: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    DropBarrier(NonZeroU32),
    DropWait(NonZeroU32),
    WeakenWait(NonZeroU32),
    NarrowScope(NonZeroU32),
    DropFence(NonZeroU32),
}

impl Fault {
    /// The flag of `rocpmc check` that seeds it, and its number.
    pub fn flag(&self) -> (&'static str, NonZeroU32) {
        match *self {
            Self::DropBarrier(number) => ("drop-barrier", number),
            Self::DropWait(number) => ("drop-wait", number),
            Self::WeakenWait(number) => ("weaken-wait", number),
            Self::NarrowScope(number) => ("narrow-scope", number),
            Self::DropFence(number) => ("drop-fence", number),
        }
    }
}

/// A value that follows from the workload's source.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    /// A metric's key, or any formula.
    pub metric: Option<Spanned<String>>,
    /// A column of `rocpmc isa`.
    #[serde(default, deserialize_with = "validation::column")]
    pub inventory: Option<String>,
    pub value: f64,
    #[serde(default)]
    pub tolerance: f64,
    #[serde(default)]
    pub tolerance_pct: f64,
    #[serde(default, deserialize_with = "validation::pattern")]
    pub kernel: Option<String>,
    /// How the names of the architectures start on which it holds. Empty means all.
    #[serde(default, deserialize_with = "validation::architectures")]
    pub arch: Vec<String>,
    /// The profiles that must confirm it. Empty means all of its kind.
    #[serde(default)]
    pub profiles: Vec<Spanned<String>>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: Spanned<String>,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default, deserialize_with = "validation::selection")]
    pub blocks: crate::catalog::Selection,
    #[serde(default, deserialize_with = "validation::mode")]
    pub mode: Option<String>,
    /// With it, the race check runs the workload's command, if there is one.
    #[serde(default, deserialize_with = "validation::engine")]
    pub engine: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Counters,
    Inventory,
    Race,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?;
        let mut directory = std::path::absolute(path).map_err(Error::trying("find the file"))?;
        directory.pop();
        Self::parse(&path.to_string_lossy(), &text, directory)
    }

    pub(super) fn parse(name: &str, text: &str, directory: PathBuf) -> Result<Self, Error> {
        let plan: Self = toml::from_str(text).map_err(|error: toml::de::Error| {
            CatalogError::at(name, text, error.span().unwrap_or(0..0), error.message())
        })?;
        let mut plan = Self { directory, ..plan };
        for profile in plan
            .profiles
            .iter_mut()
            .filter(|it| it.engine.is_some() && it.kind == Kind::Counters)
        {
            profile.kind = Kind::Race;
        }
        validation::whole(&plan)
            .map_err(|(span, message)| CatalogError::at(name, text, span, &message))?;
        Ok(plan)
    }
}

impl Workload {
    pub fn name(&self) -> &str {
        self.name.get_ref()
    }

    pub fn time_limit(&self) -> Duration {
        self.time_limit.unwrap_or(DEFAULT_TIME_LIMIT)
    }

    pub fn has_oracle(&self) -> bool {
        self.status.is_some() || self.output.is_some() || !self.checker.is_empty()
    }

    /// Whether this profile runs its command.
    pub fn runs_in(&self, profile: &Profile) -> bool {
        !self.command.is_empty() && (profile.kind == Kind::Counters || profile.engine.is_some())
    }

    /// Why this profile has nothing to work on.
    pub fn lacks_for(&self, profile: &Profile) -> Option<&'static str> {
        let mut chosen = self.profiles.iter().map(Spanned::get_ref);
        match profile.kind {
            _ if !self.profiles.is_empty() && chosen.all(|name| name != profile.name()) => {
                Some("it is for other profiles")
            }
            _ if self.runs_in(profile) => None,
            Kind::Counters => Some("it has no command"),
            Kind::Inventory | Kind::Race => self.code.is_none().then_some("it names no code"),
        }
    }

    /// The known values that this profile must confirm, each with its formula or column.
    pub fn known_to(&self, profile: &Profile) -> Vec<(&Known, &str)> {
        let all = self.known.iter().map(Spanned::get_ref);
        all.filter_map(|known| Some((known, known.subject_in(profile)?)))
            .collect()
    }
}

impl Known {
    pub fn subject_in(&self, profile: &Profile) -> Option<&str> {
        let mut names = self.profiles.iter().map(Spanned::get_ref);
        let is_meant = self.profiles.is_empty() || names.any(|name| name == profile.name());
        let subject = match profile.kind {
            Kind::Counters => self.metric.as_ref().map(|text| text.get_ref().as_str()),
            Kind::Inventory => self.inventory.as_deref(),
            Kind::Race => None,
        };
        subject.filter(|_| is_meant)
    }

    pub fn applies_on(&self, arch: &str) -> bool {
        self.arch.is_empty() || self.arch.iter().any(|start| arch.starts_with(start))
    }

    pub fn admits(&self, found: f64) -> bool {
        let share = self.tolerance_pct / 100.0 + ROUNDING;
        (found - self.value).abs() <= self.tolerance + share * self.value.abs()
    }
}

impl Profile {
    /// `None` for the CPU engine.
    pub fn device_engine(&self) -> Option<Engine> {
        Engine::named(self.engine.as_ref()?)
    }

    pub fn name(&self) -> &str {
        self.name.get_ref()
    }
}

/// Tells whether a pattern of the file chooses a kernel. No pattern chooses all.
pub fn chooser(pattern: &Option<String>) -> impl Fn(&str) -> bool {
    let filter = KernelFilter::new(pattern.as_slice());
    move |kernel| filter.as_ref().is_ok_and(|filter| filter.matches(kernel))
}
