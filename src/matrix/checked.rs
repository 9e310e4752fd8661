//! The parts of `rocpmc check --format json` that cells rest on.

use serde::Deserialize;

use super::evidence::Share;
use super::{Evidence, Status};
use crate::base::text::counted;

#[derive(Deserialize)]
pub struct Report {
    pub races: Vec<Race>,
    pub warnings: Vec<Remark>,
    incomplete: Vec<Remark>,
    skipped: Vec<String>,
    pub coverage: Coverage,
    pub kernels: Vec<Kernel>,
    pub program_status: Option<i32>,
}

#[derive(Deserialize)]
pub struct Race {
    kernel: String,
    kind: String,
    pub space: String,
    pub missing: String,
}

#[derive(Deserialize)]
pub struct Remark {
    kind: String,
    #[serde(default)]
    fails: bool,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Coverage {
    pub lds_sites: Sites,
    pub barriers: Sites,
    pub steps: u64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Sites {
    pub executed: u64,
    pub present: u64,
}

#[derive(Deserialize)]
pub struct Kernel {
    kernel: String,
    pub symbol: String,
    launch: Guesses,
    pub engine: Option<Probing>,
}

#[derive(Deserialize)]
struct Guesses {
    guessed: Vec<String>,
}

#[derive(Deserialize)]
pub struct Probing {
    refusal: Option<String>,
    pub accesses: Share,
    pub barriers: Share,
    pub atomics: Share,
    pub fences: Share,
    pub report_bytes: u64,
    pub plain_steps: Option<u64>,
    pub results_equal: Option<bool>,
}

impl Report {
    fn fault(&self) -> Option<&Remark> {
        self.warnings.iter().find(|warning| warning.fails)
    }

    pub fn has_finding(&self) -> bool {
        !self.races.is_empty() || self.fault().is_some()
    }

    /// The first reason why a launch's check is incomplete, other than that its engine always is.
    pub fn gap_in_launch(&self) -> Option<&String> {
        let gap = self.incomplete.iter().find(|gap| gap.kind != "by_chance");
        gap.map(|gap| &gap.message)
    }

    pub fn gap(&self) -> Option<&String> {
        self.gap_in_launch().or(self.skipped.first())
    }

    /// Of the first kernel that the CPU engine has checked in another's place.
    pub fn refusal(&self) -> Option<String> {
        self.kernels.iter().find_map(|it| {
            let why = it.engine.as_ref()?.refusal.as_ref()?;
            Some(format!("{} got no probes, since {why}", it.kernel))
        })
    }

    /// For a run without a seeded fault.
    pub fn require_silence(&self, evidence: &mut Evidence) {
        if let Some(Race { kernel, kind, .. }) = self.races.first() {
            let races = counted(self.races.len(), "race");
            evidence.lower(
                Status::Failed,
                format!("it has {races}, such as a {kind} in {kernel}"),
            );
        }
        if let Some(fault) = self.fault() {
            evidence.lower(Status::Failed, format!("it has a fault: {}", fault.message));
        }
        if let Some(gap) = self.gap() {
            evidence.lower(Status::NoVerdict, format!("the check is incomplete: {gap}"));
        }
    }

    pub fn require_given_launches(&self, evidence: &mut Evidence) {
        let mut guesses = self.kernels.iter().map(|kernel| &kernel.launch.guessed);
        if let Some(guessed) = guesses.find(|guessed| !guessed.is_empty()) {
            let reason = format!("the launch was guessed. Give its {}", guessed.join(", "));
            evidence.lower(Status::Partial, reason);
        }
    }
}
