//! What `-b` chooses. It is kept as words, so it means something on every architecture.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Block, Catalog, CatalogError, Definitions, Metric, Row, Set, Table, sets, suggest};

const HARDWARE_BLOCKS: [&str; 9] = ["SQ", "SQC", "TA", "TD", "TCP", "TCC", "SPI", "CPC", "CPF"];
const ROOFLINE_BLOCK: u32 = 4;
const PC_SAMPLING: [&str; 3] = ["21", "21.1", "pc_sampling"];
/// No GPU has more L2 channels.
const MOST_CHANNELS: u32 = 128;

/// Without any word, it selects the whole report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Selection {
    words: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error(
        "`{word}` is no report block, table, metric or set{}. `rocpmc list-metrics ARCH` lists them",
        suggest::hint(nearest)
    )]
    Unknown { word: String, nearest: Vec<String> },
    #[error(
        "the selection is empty. Name a block, such as `-b 2`, or leave the flag out for the whole report"
    )]
    Empty,
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}

#[derive(Clone, Copy, PartialEq)]
enum Item<'a> {
    Block(u32),
    Table(u32, u32),
    Row(u32, u32, Row),
    Hardware(&'a str),
    /// A key or an alias.
    Name(&'a str),
}

impl<'a> Item<'a> {
    fn of(word: &'a str) -> Self {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let parts: Vec<Option<u32>> = word.split('.').map(number).collect();
        match parts[..] {
            [Some(block)] => Self::Block(block),
            [Some(block), Some(table)] => Self::Table(block, table),
            [Some(block), Some(table), Some(row)] => Self::Row(block, table, Row::Number(row)),
            [Some(block), Some(table), None] if word.ends_with(".N") => {
                Self::Row(block, table, Row::EachChannel)
            }
            _ if HARDWARE_BLOCKS.contains(&word) => Self::Hardware(word),
            _ => Self::Name(word),
        }
    }

    fn takes_block(self, block: &Block) -> bool {
        match self {
            Self::Block(id) => id == block.id,
            Self::Name(name) => block.aliases.iter().any(|alias| alias == name),
            _ => false,
        }
    }

    fn takes_metric(self, metric: &Metric) -> bool {
        let id = metric.id;
        match self {
            Self::Block(block) => block == id.block,
            Self::Table(block, table) => (block, table) == (id.block, id.table),
            Self::Row(block, table, row) => {
                (block, table, row) == (id.block, id.table, id.row)
                    || self.channel_of(metric).is_some()
            }
            Self::Name(name) => name == metric.key,
            Self::Hardware(_) => false,
        }
    }

    fn channel_of(self, metric: &Metric) -> Option<u32> {
        let Self::Row(block, table, Row::Number(channel)) = self else {
            return None;
        };
        let id = metric.id;
        let is_its_table = (block, table, Row::EachChannel) == (id.block, id.table, id.row);
        (is_its_table && channel < MOST_CHANNELS).then_some(channel)
    }
}

impl Selection {
    /// Splits `arguments` at commas and spaces. Each word must be valid on some architecture.
    pub fn parse(
        arguments: &[impl AsRef<str>],
        definitions: &Definitions,
    ) -> Result<Self, SelectionError> {
        let is_separator = |c: char| c == ',' || c.is_whitespace();
        let words = arguments
            .iter()
            .flat_map(|argument| argument.as_ref().split(is_separator));
        let selection = Self::of(words.filter(|word| !word.is_empty()));
        if selection.is_everything() && !arguments.is_empty() {
            return Err(SelectionError::Empty);
        }
        selection.validate(definitions)?;
        Ok(selection)
    }

    fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        let words = words.filter(|word| seen.insert(*word)).map(str::to_owned);
        Self {
            words: words.collect(),
        }
    }

    fn validate(&self, definitions: &Definitions) -> Result<(), SelectionError> {
        let is_fixed = |word: &str| {
            HARDWARE_BLOCKS.contains(&word) || PC_SAMPLING.contains(&word) || set(word).is_some()
        };
        let mut unknown: Vec<&String> = self.words.iter().filter(|word| !is_fixed(word)).collect();
        let mut catalogs = definitions.catalogs();
        let mut searched = Vec::new();
        while let Some(&word) = unknown.first() {
            let Some(catalog) = catalogs.next().transpose()? else {
                return Err(SelectionError::unknown(word, &searched));
            };
            unknown.retain(|word| !selects_anything(word, &catalog));
            searched.push(catalog);
        }
        Ok(())
    }

    /// What the whole report is on the emulated GPU.
    pub fn of_emulated_gpu() -> Self {
        Self::of(["0", "1", "work"].into_iter())
    }

    pub fn words(&self) -> Vec<String> {
        self.words.clone()
    }

    pub fn is_everything(&self) -> bool {
        self.words.is_empty()
    }

    pub fn union(&self, other: &Self) -> Self {
        if self.is_everything() || other.is_everything() {
            return Self::default();
        }
        Self::of(self.words.iter().chain(&other.words).map(String::as_str))
    }

    pub fn has_sampling(&self) -> bool {
        self.words
            .iter()
            .any(|word| PC_SAMPLING.contains(&word.as_str()))
    }

    /// Whether it names nothing but block 0 and the samples. An empty one does.
    pub fn needs_only_times(&self) -> bool {
        self.words
            .iter()
            .all(|word| word == "0" || PC_SAMPLING.contains(&word.as_str()))
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let hardware = self.hardware_blocks();
        if !hardware.is_empty() {
            warnings.push(format!(
                "selecting by hardware block ({}) is deprecated; select report blocks, such as `-b 10 17`",
                hardware.join(", ")
            ));
        }
        warnings
    }

    pub fn collection_warnings(&self) -> Vec<String> {
        let has = |wanted: &str| self.words.iter().any(|word| word == wanted);
        let mut warnings = self.warnings();
        if (has(&ROOFLINE_BLOCK.to_string()) || has("roof")) && !has("roofline") {
            let advice = "block 4 has no counters of its own; collect a roofline with `--roof-only` or `-b roofline`";
            warnings.push(advice.to_owned());
        }
        warnings
    }

    /// The words that select nothing in this catalog.
    pub fn unmatched(&self, catalog: &Catalog) -> Vec<String> {
        let is_unmatched = |word: &&String| {
            !PC_SAMPLING.contains(&word.as_str()) && !selects_anything(word, catalog)
        };
        self.words.iter().filter(is_unmatched).cloned().collect()
    }

    /// The rows that are wanted of a per-channel metric, if only ids such as `18.2.5` chose it.
    pub fn channels(&self, metric: &Metric) -> Option<Vec<u32>> {
        let choosers = self
            .items()
            .into_iter()
            .filter(|item| item.takes_metric(metric));
        let mut channels: Vec<u32> = choosers
            .map(|item| item.channel_of(metric))
            .collect::<Option<_>>()?;
        channels.sort_unstable();
        channels.dedup();
        Some(channels).filter(|channels| !channels.is_empty())
    }

    /// Whether a word such as `TCC` asks for this counter. `SQC` is a part of `SQ`.
    pub fn names_hardware_of(&self, counter: &str) -> bool {
        let prefix = counter.split('_').next().unwrap_or(counter);
        let takes = |word: &String| word == prefix || word == "SQ" && prefix == "SQC";
        HARDWARE_BLOCKS.contains(&prefix) && self.words.iter().any(takes)
    }

    /// The counters that its sets ask for without a metric.
    pub fn set_counters(&self) -> impl Iterator<Item = &'static str> {
        let sets = self.words.iter().filter_map(|word| set(word));
        sets.flat_map(|set| &set.counters).map(String::as_str)
    }

    fn hardware_blocks(&self) -> Vec<&str> {
        let words = self.words.iter().map(String::as_str);
        words
            .filter(|word| HARDWARE_BLOCKS.contains(word))
            .collect()
    }

    /// Whether the hardware blocks that were named, and the cycle counters, give this metric.
    fn hardware_gives(&self, metric: &Metric) -> bool {
        let counters = metric.counters();
        let mut own = counters
            .iter()
            .filter(|name| !name.starts_with("GRBM_"))
            .peekable();
        own.peek().is_some() && own.all(|name| self.names_hardware_of(name))
    }

    fn items(&self) -> Vec<Item<'_>> {
        let words = self.words.iter().flat_map(|word| match set(word) {
            Some(set) => &set.select[..],
            None => std::slice::from_ref(word),
        });
        words.map(|word| Item::of(word)).collect()
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words.join(" "))
    }
}

impl Catalog {
    /// The chosen part of the report, without empty tables. Ids do not change.
    pub fn select(&self, selection: &Selection) -> Self {
        let items = selection.items();
        let has_hardware = !selection.hardware_blocks().is_empty();
        let takes = |metric: &Metric| items.iter().any(|item| item.takes_metric(metric));
        let blocks = self.blocks.iter().filter_map(|block| {
            let is_in_whole = selection.is_everything() && !block.is_on_request;
            if is_in_whole || items.iter().any(|item| item.takes_block(block)) {
                return Some(block.clone());
            }
            let takes = |metric: &Metric| {
                takes(metric)
                    || !block.is_on_request && has_hardware && selection.hardware_gives(metric)
            };
            let tables: Vec<Table> = block
                .tables
                .iter()
                .filter_map(|table| table.part(&takes))
                .collect();
            (!tables.is_empty()).then(|| Block {
                id: block.id,
                title: block.title.clone(),
                aliases: block.aliases.clone(),
                is_on_request: block.is_on_request,
                tables,
            })
        });
        Self {
            arch: self.arch.clone(),
            blocks: blocks.collect(),
            names: self.names.clone(),
        }
    }
}

impl Table {
    fn part(&self, takes: &dyn Fn(&Metric) -> bool) -> Option<Self> {
        let metrics: Vec<Metric> = self
            .metrics
            .iter()
            .filter(|metric| takes(metric))
            .cloned()
            .collect();
        (!metrics.is_empty()).then(|| Self {
            id: self.id,
            title: self.title.clone(),
            stats: self.stats.clone(),
            metrics,
        })
    }
}

impl SelectionError {
    /// Says that `word` is in none of these catalogs, and what is.
    pub fn unknown(word: &str, catalogs: &[Catalog]) -> Self {
        let nearest = match numbers(word)[..] {
            [] => nearest_names(word, catalogs),
            ref id => nearest_ids(id, catalogs),
        };
        let word = word.to_owned();
        Self::Unknown { word, nearest }
    }
}

pub(super) fn can_be_alias(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .bytes()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"_-".contains(&c))
        && set(word).is_none()
}

fn set(name: &str) -> Option<&'static Set> {
    sets().iter().find(|set| set.name == name)
}

fn selects_anything(word: &str, catalog: &Catalog) -> bool {
    let selection = Selection::of([word].into_iter());
    !catalog.select(&selection).blocks.is_empty()
}

/// The leading numbers of an id.
fn numbers(word: &str) -> Vec<u64> {
    word.split('.')
        .map_while(|part| part.parse().ok())
        .take(3)
        .collect()
}

/// The closest ids at the first level at which `wanted` goes astray.
fn nearest_ids(wanted: &[u64], catalogs: &[Catalog]) -> Vec<String> {
    let mut ids: Vec<Vec<u64>> = Vec::new();
    for catalog in catalogs {
        ids.extend(catalog.blocks.iter().map(|block| vec![block.id.into()]));
        for metric in catalog.metrics() {
            let id = numbers(&metric.id.to_string());
            ids.extend([id[..2].to_vec(), id]);
        }
    }
    let known_depth = (1..=wanted.len())
        .take_while(|&depth| ids.iter().any(|id| *id == wanted[..depth]))
        .count();
    let level = known_depth.min(wanted.len() - 1);
    let spell = |id: &[u64]| id.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
    ids.retain(|id| id.len() == level + 1 && id[..level] == wanted[..level]);
    ids.sort_by_key(|id| (id[level].abs_diff(wanted[level]), id[level]));
    ids.dedup();
    match &ids[..] {
        [] => vec![spell(&wanted[..level])],
        ids => ids.iter().take(3).map(|id| spell(id)).collect(),
    }
}

fn nearest_names(word: &str, catalogs: &[Catalog]) -> Vec<String> {
    let mut names = std::collections::BTreeSet::from(HARDWARE_BLOCKS);
    names.extend(sets().iter().map(|set| set.name.as_str()));
    for catalog in catalogs {
        names.extend(
            catalog
                .blocks
                .iter()
                .flat_map(|block| &block.aliases)
                .map(String::as_str),
        );
        names.extend(catalog.metrics().map(|metric| metric.key.as_str()));
    }
    suggest::nearest(word, names)
}
