//! What one cell showed, and its file. The fields are those of `--format json`.

use std::fmt::{self, Display};
use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fingerprint::Hashes;
use super::plan::Known;
use crate::base::table::{shorten, write_json};

const FILE: &str = "evidence.json";

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    #[default]
    #[serde(rename = "accepted")]
    Accepted,
    #[serde(rename = "not applicable")]
    NotApplicable,
    #[serde(rename = "partial")]
    Partial,
    #[serde(rename = "stale")]
    Stale,
    #[serde(rename = "not run")]
    NotRun,
    #[serde(rename = "no verdict")]
    NoVerdict,
    #[serde(rename = "failed")]
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::NotApplicable => "not applicable",
            Self::Partial => "partial",
            Self::Stale => "stale",
            Self::NotRun => "not run",
            Self::NoVerdict => "no verdict",
            Self::Failed => "failed",
        }
    }

    /// Whether the cell still waits for a verdict.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Stale | Self::NotRun | Self::NoVerdict)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub workload: String,
    pub profile: String,
    pub status: Status,
    /// Why it is not accepted.
    pub reasons: Vec<String>,
    pub simulated: bool,
    #[serde(default)]
    pub emulated: bool,
    pub oracle_plain: Option<Oracle>,
    pub oracle_instrumented: Option<Oracle>,
    pub coverage: Coverage,
    pub known: Vec<Comparison>,
    pub fault: Option<Detection>,
    /// Why the engine may miss the fault.
    pub qualification: Option<String>,
    /// How often the profiler ran the command.
    pub runs: Option<usize>,
    pub baseline_seconds: Option<f64>,
    pub seconds: Option<f64>,
    pub slowdown: Option<f64>,
    /// Otherwise it is in time.
    #[serde(default)]
    pub slowdown_in_instructions: bool,
    /// The most that the probes of one launch have used.
    pub report_bytes: Option<u64>,
    pub baseline_peak_memory_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub bytes_written: Option<u64>,
    pub hashes: Option<Hashes>,
    /// Its folder, within that of the whole matrix.
    pub folder: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oracle {
    Passed,
    Failed,
    Undeclared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detection {
    Detected,
    Missed,
    #[serde(rename = "qualified miss")]
    QualifiedMiss,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub dispatches: Option<Share>,
    pub metrics: Option<Share>,
    pub instructions: Option<Share>,
    pub lds_sites: Option<Share>,
    pub barriers: Option<Share>,
    pub atomics: Option<Share>,
    pub fences: Option<Share>,
    pub known_values: Option<Share>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub covered: u64,
    pub total: u64,
}

impl Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.covered, self.total)
    }
}

/// A known value beside what was found for one kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub subject: String,
    pub kernel: String,
    pub expected: f64,
    pub found: Option<f64>,
    pub holds: bool,
}

impl Evidence {
    /// Lowers the status to at least this, and says why.
    pub(super) fn lower(&mut self, status: Status, reason: impl Display) {
        self.status = self.status.max(status);
        self.reasons.push(reason.to_string());
    }

    /// Holds a known value against each kernel's value, or the reason why that has none.
    pub(super) fn compare(
        &mut self,
        known: &Known,
        subject: &str,
        kernels: Vec<(&str, Result<f64, String>)>,
    ) {
        let mut all_hold = !kernels.is_empty();
        if kernels.is_empty() {
            let reason = format!("no kernel matches the one of which {subject} is known");
            self.lower(Status::Failed, reason);
        }
        for (kernel, found) in kernels {
            let holds = found.as_ref().is_ok_and(|&found| known.admits(found));
            let what = format!("{subject} of {}", shorten(kernel, 60));
            match &found {
                Ok(_) if holds => {}
                Ok(found) => {
                    let reason = format!("{what} is {found}, not {}", known.value);
                    self.lower(Status::Failed, reason);
                }
                Err(why) => self.lower(Status::NoVerdict, format!("{what} was not checked: {why}")),
            }
            all_hold &= holds;
            self.known.push(Comparison {
                subject: subject.to_owned(),
                kernel: kernel.to_owned(),
                expected: known.value,
                found: found.ok(),
                holds,
            });
        }
        let share = self.coverage.known_values.get_or_insert_default();
        share.covered += u64::from(all_hold);
        share.total += 1;
    }

    /// A damaged file counts as none.
    pub(super) fn load(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
    }

    /// The file appears whole or not at all.
    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let (mut bytes, draft) = (Vec::new(), folder.join(".draft"));
        write_json(self, &mut bytes)?;
        fs::write(&draft, bytes)?;
        fs::rename(draft, folder.join(FILE))
    }
}
