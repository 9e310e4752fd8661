//! The report of one architecture: blocks, tables and metrics.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::Expr;
use super::names::Names;

#[derive(Clone, Debug)]
pub struct Catalog {
    pub arch: String,
    /// In order of their ids.
    pub blocks: Vec<Block>,
    pub(super) names: Arc<Names>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub id: u32,
    pub title: String,
    /// Words that select the block, such as `sol`.
    pub aliases: Vec<String>,
    /// The whole report leaves it out.
    pub is_on_request: bool,
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: u32,
    pub title: String,
    /// The columns of the table.
    pub stats: Vec<Stat>,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub id: MetricId,
    /// Stays the same across architectures and releases, unlike the id.
    pub key: String,
    pub title: String,
    /// `<norm>` stands for the normalization, as in `instr per <norm>`.
    pub unit: String,
    pub description: String,
    /// What the value cannot tell, or where it misleads.
    pub caveat: Option<String>,
    /// What to do about a bad value.
    pub advice: Option<String>,
    pub formula: Expr,
    pub peak: Option<Expr>,
    pub bounds: Option<Bounds>,
    /// If not, no run on this architecture gives it a value, though an old recording may.
    pub collectable: bool,
}

/// The values that a metric can take. Inputs from different launches can carry it beyond them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: f64,
    pub max: f64,
    /// Whether a value beyond them is moved to the bound. It is flagged either way.
    pub clamp: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MetricId {
    pub block: u32,
    pub table: u32,
    pub row: Row,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Row {
    Number(u32),
    /// A row for each L2 channel, written `N`. All metrics of such a table share this id.
    EachChannel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stat {
    Avg,
    Min,
    Max,
    Peak,
    PctOfPeak,
    Q1,
    Median,
    Q3,
    StdDev,
}

impl Stat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Avg => "avg",
            Self::Min => "min",
            Self::Max => "max",
            Self::Peak => "peak",
            Self::PctOfPeak => "pct_of_peak",
            Self::Q1 => "q1",
            Self::Median => "median",
            Self::Q3 => "q3",
            Self::StdDev => "std_dev",
        }
    }
}

impl fmt::Display for MetricId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            Row::Number(row) => write!(f, "{}.{}.{row}", self.block, self.table),
            Row::EachChannel => write!(f, "{}.{}.N", self.block, self.table),
        }
    }
}

impl Metric {
    pub fn counters(&self) -> BTreeSet<Arc<str>> {
        self.formula.counters()
    }

    /// Whether `-n` changes it.
    pub fn is_normalized(&self) -> bool {
        self.formula.any(&|node| *node == Expr::Norm)
    }

    pub fn is_per_channel(&self) -> bool {
        self.id.row == Row::EachChannel
    }
}

impl Catalog {
    #[cfg(test)]
    pub fn has_block(&self, id: u32) -> bool {
        self.blocks.iter().any(|block| block.id == id)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks.iter().flat_map(|block| &block.tables)
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.tables().flat_map(|table| &table.metrics)
    }

    pub fn metric_by_key(&self, key: &str) -> Option<&Metric> {
        self.metrics().find(|metric| metric.key == key)
    }
}
