//! What is known about a GPU: recorded facts, completed and checked against a table of models.
//!
//! A fact that is unknown is absent, never 0, so a peak that needs it is not shown.

mod cores;
mod corrections;
mod detect;
mod fields;
mod models;
mod resolve;

use std::collections::BTreeMap;

use crate::recording::dispatch::Agent;
pub use cores::Core;
pub use corrections::Corrections;
pub use detect::*;
pub use fields::fact_names;
pub use models::{Product, products};
pub use resolve::resolve;

#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub arch: String,
    /// Its name in the table of models, if only one of them fits.
    pub model: Option<String>,
    /// What was recorded but cannot be true, and what is used instead.
    pub warnings: Vec<String>,
    facts: BTreeMap<&'static str, Fact>,
    /// As recorded and corrected.
    fields: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fact {
    pub value: f64,
    /// It comes from the table of models, not from this GPU.
    pub assumed: bool,
}

/// A line of the System Info table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InfoRow {
    /// The name that `--specs-correction` takes.
    pub field: String,
    pub label: String,
    pub value: String,
    pub assumed: bool,
}

impl Gpu {
    pub fn fact(&self, name: &str) -> Option<Fact> {
        self.facts.get(name).copied()
    }

    /// The most vector registers of one kind that a wave may be recorded with.
    pub fn most_vgprs(&self) -> u32 {
        models::family(&self.arch).map_or(u32::MAX, |family| family.most_vgprs.unwrap_or(512))
    }

    /// The GPU first, then the machine, then whatever else was recorded.
    pub fn system_info(&self) -> Vec<InfoRow> {
        let known = fields::FIELDS.iter().map(|field| (field.name, field.label));
        let others = self
            .fields
            .keys()
            .filter(|name| fields::field(name).is_none());
        let names = known.chain(others.map(|name| (name.as_str(), name.as_str())));
        let rows = names.filter_map(|(name, label)| {
            Some(InfoRow {
                field: name.to_owned(),
                label: label.to_owned(),
                value: self.shown(name)?,
                assumed: self.fact(name).is_some_and(|fact| fact.assumed),
            })
        });
        rows.collect()
    }

    fn shown(&self, name: &str) -> Option<String> {
        let recorded = self.fields.get(name);
        match (name, &self.model) {
            ("gpu_arch", _) => Some(self.arch.clone()),
            ("gpu_model", Some(model)) => Some(match recorded {
                Some(recorded) if recorded.contains(model) => recorded.clone(),
                Some(recorded) => format!("{model} (recorded as {recorded})"),
                None => model.clone(),
            }),
            _ if fields::field(name).is_some_and(|field| field.is_fact) => {
                Some(((self.fact(name)?.value * 1000.0).round() / 1000.0).to_string())
            }
            _ => recorded.cloned(),
        }
    }
}

/// Whether counters read zero, without an error, unless the performance level is one for profiling.
pub fn needs_profiling_level(arch: &str) -> bool {
    models::family(arch).is_some_and(|family| family.needs_fixed_performance_level)
}

/// Why counters may read zero on this GPU, and the command that cures it. Only Radeon has this trait.
pub fn zero_counter_advice(arch: &str, agent: &Agent) -> Option<String> {
    needs_profiling_level(arch).then_some(())?;
    let field = |name| agent.fields.get(name).map(|value: &String| value.trim());
    let minor = field("drm_render_minor").and_then(|minor| minor.parse::<u32>().ok());
    let node = minor.map_or("*".to_owned(), |minor| minor.to_string());
    let level =
        field("performance_level").map_or(String::new(), |level| format!(" (it was `{level}`)"));
    Some(format!(
        "The likely cause is the GPU's performance level{level}: Radeon counters need one for profiling. Set it with \
         `echo profile_standard | sudo tee /sys/class/drm/renderD{node}/device/power_dpm_force_performance_level`, \
         and profile again"
    ))
}
