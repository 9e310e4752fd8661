//! The table in `configs/gpus.toml`, and which of its models a GPU may be.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::fields::positive;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    family: Vec<Family>,
    model: Vec<Model>,
}

/// What all GPUs of some architectures have in common.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Family {
    archs: Vec<String>,
    pub facts: BTreeMap<String, f64>,
    pub cus_per_sqc: Option<f64>,
    pub hbm_channel_bits: Option<f64>,
    pub most_cus_per_xcd: Option<f64>,
    pub most_vgprs: Option<u32>,
    pub l2_banks_per_hbm_channel: Option<f64>,
    pub ddr_above_mclk: Option<f64>,
    #[serde(default)]
    pub needs_fixed_performance_level: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Model {
    pub name: String,
    pub arch: String,
    /// The architecture of its first revision.
    pub early_arch: Option<String>,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    pub chip_ids: Vec<u32>,
    /// Of the whole, unpartitioned GPU.
    pub facts: BTreeMap<String, f64>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../configs/gpus.toml"))
        .expect("the built-in GPU table is valid")
});

pub(super) fn family(arch: &str) -> Option<&'static Family> {
    TABLE
        .family
        .iter()
        .find(|family| family.archs.iter().any(|known| known == arch))
}

/// A model of which enough is known to describe it as the driver would.
#[derive(Clone, Copy, Debug)]
pub struct Product(&'static Model);

pub fn products() -> impl Iterator<Item = Product> {
    let is_whole =
        |model: &&Model| !model.chip_ids.is_empty() && model.fact("cu_per_gpu").is_some();
    TABLE.model.iter().filter(is_whole).map(Product)
}

impl Product {
    pub fn name(&self) -> &'static str {
        &self.0.name
    }

    pub fn arch(&self) -> &'static str {
        &self.0.arch
    }

    pub fn chip_id(&self) -> u32 {
        self.0.chip_ids[0]
    }

    pub fn channel_bits(&self) -> u64 {
        let bits = family(&self.0.arch).and_then(|family| family.hbm_channel_bits);
        bits.unwrap_or(0.0) as u64
    }

    /// In any letter case, and with or without its spaces.
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |text: &str| text.replace([' ', '-', '_'], "").to_ascii_uppercase();
        let mut names = [&self.0.name].into_iter().chain(&self.0.aliases);
        names.any(|own| plain(own) == plain(name))
    }

    /// Its own, or its family's.
    pub fn fact(&self, name: &str) -> Option<u64> {
        let of_family = || family(&self.0.arch)?.facts.get(name).copied();
        Some(self.0.fact(name).or_else(of_family)? as u64)
    }
}

impl Model {
    pub(super) fn fact(&self, name: &str) -> Option<f64> {
        self.facts.get(name).copied()
    }

    pub(super) fn per_xcd(&self, name: &str) -> Option<f64> {
        Some(self.fact(name)? / self.fact("num_xcd")?)
    }

    fn is_called(&self, product: &str) -> bool {
        let words = |text: &str| {
            let spaced = text.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
            format!(" {} ", spaced.to_ascii_uppercase())
        };
        let product = words(product);
        let mut names = [&self.name].into_iter().chain(&self.aliases);
        names.any(|name| product.contains(&words(name)))
    }

    /// Whether the whole GPU, or one of its equal parts, has this many CUs.
    fn can_have(&self, cus: f64) -> bool {
        let (Some(per_xcd), Some(all)) = (self.per_xcd("cu_per_gpu"), self.fact("cu_per_gpu"))
        else {
            return false;
        };
        cus % per_xcd == 0.0 && all % cus == 0.0
    }
}

/// The models that a GPU may be. Empty if nothing recorded points to any.
pub(super) struct Candidates(Vec<&'static Model>);

impl Candidates {
    /// Each clue narrows the choice, the most reliable first. One that fits no model is ignored.
    pub fn of(arch: &str, fields: &BTreeMap<String, String>) -> Self {
        let chip_id = fields.get("chip_id").and_then(|id| chip_id(id));
        let product = fields.get("gpu_model");
        let cus = fields.get("cu_per_gpu").and_then(|cus| positive(cus));
        let clues: [&dyn Fn(&Model) -> bool; 3] = [
            &|model| chip_id.is_some_and(|id| model.chip_ids.contains(&id)),
            &|model| product.is_some_and(|product| model.is_called(product)),
            &|model| cus.is_some_and(|cus| model.can_have(cus)),
        ];
        let of_arch =
            |model: &&Model| model.arch == arch || model.early_arch.as_deref() == Some(arch);
        let mut candidates: Vec<&Model> = TABLE.model.iter().filter(of_arch).collect();
        let mut has_evidence = false;
        for clue in clues {
            if candidates.iter().any(|model| clue(model)) {
                candidates.retain(|model| clue(model));
                has_evidence = true;
            }
        }
        Self(if has_evidence { candidates } else { Vec::new() })
    }

    /// The answer on which all of them agree.
    pub fn agreed(&self, question: impl Fn(&Model) -> Option<f64>) -> Option<f64> {
        let answer = question(self.0.first()?)?;
        self.0
            .iter()
            .all(|model| question(model) == Some(answer))
            .then_some(answer)
    }

    pub fn only(&self) -> Option<&'static Model> {
        self.0.first().copied().filter(|_| self.0.len() == 1)
    }

    /// `MI210 or MI250`.
    pub fn names(&self) -> Option<String> {
        let names: Vec<&str> = self.0.iter().map(|model| model.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(" or "))
    }
}

fn chip_id(text: &str) -> Option<u32> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => positive(text).map(|id| id as u32),
    }
}
