//! The shape of `configs/rules.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::pointing::Culprit;
use crate::analysis::builtin::{FormulaText, parse_builtin};

pub static SPEC: LazyLock<Spec> =
    LazyLock::new(|| parse_builtin(include_str!("../../../configs/rules.toml")));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub verdict: VerdictSpec,
    pub variable: Vec<VariableSpec>,
    pub unit: Vec<UnitSpec>,
    pub rule: Vec<RuleSpec>,
    pub driver: Vec<DriverSpec>,
    pub mix: Vec<MixSpec>,
    pub figure: Vec<VariableSpec>,
}

impl Spec {
    /// The variables and the units' loads, each after those that it uses.
    pub fn definitions(&self) -> impl DoubleEndedIterator<Item = (&str, &FormulaText)> {
        let variables = self.variable.iter().map(|it| (&*it.name, &it.formula));
        variables.chain(self.unit.iter().map(|it| (&*it.name, &it.load_pct)))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerdictSpec {
    pub bound_from_pct: f64,
    pub saturated_from_pct: f64,
    pub close_within_pct: f64,
    pub trifle_below_pct: f64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VariableSpec {
    pub name: String,
    pub formula: FormulaText,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnitSpec {
    /// The variable under which rules know its load.
    pub name: String,
    pub title: String,
    pub side: Side,
    pub load_pct: FormulaText,
    /// The architectures on which another unit covers it.
    #[serde(default)]
    pub except: Vec<String>,
    /// The least that the load can be, for a recording that lacks some of its counters.
    pub floor_pct: Option<FormulaText>,
    /// Where this holds, the unit goes by `other_title` while it is busy.
    pub other_title_when: Option<FormulaText>,
    pub other_title: Option<String>,
    /// It counts as busy while it waits for the units behind it.
    #[serde(default)]
    pub backs_up: bool,
    /// The highest load that a kernel can reach, where that is below 100.
    pub attainable_pct: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Compute,
    Memory,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    pub key: String,
    pub title: String,
    pub when: FormulaText,
    /// The same fault as the machine code shows it.
    pub when_in_code: Option<FormulaText>,
    /// Where the thresholds in `when` come from.
    pub reason: String,
    /// A bound on the share of the kernel's time that the remedy saves.
    pub gain_pct: Option<FormulaText>,
    /// What it is ranked by where no bound is known.
    pub weight_pct: Option<FormulaText>,
    /// Other faults may be its cause.
    #[serde(default)]
    pub is_symptom: bool,
    /// For a unit at its limit: the title if the kernel has no other fault.
    pub done_title: Option<String>,
    pub points_at: Option<Culprit>,
    pub evidence: Vec<EvidenceSpec>,
    pub advice: String,
    /// The first that holds replaces the evidence and the advice.
    #[serde(default)]
    pub variant: Vec<VariantSpec>,
    pub emulated: Option<EmulatedSpec>,
}

/// The same fault as exact counts show it, with no time to weigh it by.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmulatedSpec {
    pub when: FormulaText,
    pub weight_pct: FormulaText,
    pub points_at: Option<Culprit>,
    pub evidence: Vec<EvidenceSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VariantSpec {
    pub when: FormulaText,
    pub evidence: Vec<EvidenceSpec>,
    pub advice: String,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum EvidenceSpec {
    MetricKey(String),
    Formula {
        label: String,
        value: FormulaText,
        unit: String,
    },
}

/// A metric that can explain a change in time.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverSpec {
    pub metric: String,
    /// The time that it accounts for.
    pub cost_ns: Option<FormulaText>,
    #[serde(default)]
    pub more_is_faster: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MixSpec {
    pub title: String,
    pub classes: Vec<String>,
    pub executed_per_wave: FormulaText,
}
