//! Turns block files into the [`Catalog`] of one architecture. Rows are numbered here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arch::Architecture;
use super::formula::{Meaning, Part, Tree};
use super::names::{Defined, Lineage, Origin, Resolver};
use super::spec::{BlockSpec, File, MetricSpec, TableSpec};
use super::{Block, Bounds, Catalog, CatalogError, Counters, Metric, MetricId, Row, Stat, Table};

/// Top kernels, system info and the roofline are not made of tables.
const TABLELESS_BLOCKS: [u32; 3] = [0, 1, 4];

pub(super) fn catalog(
    arch: &Architecture,
    built_in: &[File],
    user: &[File],
) -> Result<Catalog, CatalogError> {
    let mut builder = Builder {
        arch,
        counters: Counters::of(&arch.name),
        resolver: Resolver::new(arch),
    };
    let mut specs: BTreeMap<u32, Defined<'_, BlockSpec>> = BTreeMap::new();
    for (origin, files) in [(Origin::BuiltIn, built_in), (Origin::User, user)] {
        for file in files {
            builder.resolver.declare(origin, file)?;
            builder.add_block(
                Defined {
                    origin,
                    file,
                    spec: &file.spec,
                },
                &mut specs,
            )?;
        }
    }
    if !user.is_empty() {
        builder.check_clashes(&specs)?;
    }
    let mut blocks = Vec::new();
    for (&id, &spec) in &specs {
        let block = builder.block(id, spec)?;
        if !block.tables.is_empty() || spec.spec.tables.is_empty() {
            blocks.push(block);
        }
    }
    Ok(Catalog {
        arch: arch.name.clone(),
        blocks,
        names: Arc::new(builder.resolver.finish()?),
    })
}

struct Builder<'a> {
    arch: &'a Architecture,
    counters: Option<&'static Counters>,
    resolver: Resolver<'a>,
}

impl<'a> Builder<'a> {
    /// A user's block takes the place of the built-in one with its id.
    fn add_block(
        &self,
        block: Defined<'a, BlockSpec>,
        specs: &mut BTreeMap<u32, Defined<'a, BlockSpec>>,
    ) -> Result<(), CatalogError> {
        let Defined { file, spec, origin } = block;
        let Some(id) = &spec.id else {
            return match spec.tables.first() {
                Some(table) => Err(file.mistake(
                    &table.id,
                    "a file with tables needs a block id above them, such as `id = 30`",
                )),
                None => Ok(()),
            };
        };
        if TABLELESS_BLOCKS.contains(id.get_ref()) && !spec.tables.is_empty() {
            return Err(file.mistake(
                id,
                "blocks 0, 1 and 4 cannot hold tables; choose another id",
            ));
        }
        if self.resolver.admits([&spec.only, &None, &None])
            && let Some(earlier) = specs.insert(*id.get_ref(), block)
            && earlier.origin == origin
        {
            return Err(file.mistake(
                id,
                format!("{} already defines this block", earlier.file.path),
            ));
        }
        Ok(())
    }

    /// Keys and aliases of a user's blocks must select nothing else.
    fn check_clashes(
        &self,
        specs: &BTreeMap<u32, Defined<'a, BlockSpec>>,
    ) -> Result<(), CatalogError> {
        let mut blocks: Vec<_> = specs.iter().collect();
        blocks.sort_by_key(|(_, block)| block.origin);
        let mut owners = BTreeMap::new();
        for (id, Defined { file, spec, .. }) in blocks {
            if let Some(alias) = spec
                .aliases
                .iter()
                .find(|alias| !super::selection::can_be_alias(alias.get_ref()))
            {
                let message = "an alias is one lower-case word that is not the name of a set";
                return Err(file.mistake(alias, message));
            }
            let metrics = spec.tables.iter().flat_map(|table| {
                let is_here =
                    |metric: &&MetricSpec| self.resolver.admits([&None, &table.only, &metric.only]);
                table.metrics.iter().filter(is_here)
            });
            for name in spec.aliases.iter().chain(metrics.map(|metric| &metric.key)) {
                if let Some(owner) = owners.insert(name.get_ref(), id) {
                    return Err(file.mistake(name, format!("block {owner} already uses this name")));
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, id: u32, block: Defined<'a, BlockSpec>) -> Result<Block, CatalogError> {
        let mut tables: Vec<Table> = Vec::new();
        for spec in &block.spec.tables {
            if !self.resolver.admits([&None, &spec.only, &None]) {
                continue;
            }
            if tables
                .iter()
                .any(|earlier| earlier.id == *spec.id.get_ref())
            {
                return Err(block
                    .file
                    .mistake(&spec.id, "another table of this block has this id"));
            }
            tables.push(self.table(id, block.with(spec))?);
        }
        tables.retain(|table| !table.metrics.is_empty());
        tables.sort_by_key(|table| table.id);
        let aliases = block.spec.aliases.iter();
        Ok(Block {
            id,
            title: block
                .spec
                .title
                .clone()
                .unwrap_or_else(|| format!("Block {id}")),
            aliases: aliases.map(|alias| alias.get_ref().clone()).collect(),
            is_on_request: block.spec.on_request,
            tables,
        })
    }

    fn table(&mut self, block: u32, table: Defined<'a, TableSpec>) -> Result<Table, CatalogError> {
        let id = *table.spec.id.get_ref();
        let mut metrics: Vec<Metric> = Vec::new();
        for spec in &table.spec.metrics {
            let row = Row::Number(metrics.len() as u32);
            let Some(metric) = self.metric(
                MetricId {
                    block,
                    table: id,
                    row,
                },
                table.with(spec),
            )?
            else {
                continue;
            };
            if metrics
                .first()
                .is_some_and(|first| first.is_per_channel() != metric.is_per_channel())
            {
                let message = "per-channel metrics need a table of their own; or reduce them, as with sum_channels(...)";
                return Err(table.file.mistake(&spec.key, message));
            }
            metrics.push(metric);
        }
        Ok(Table {
            id,
            title: table
                .spec
                .title
                .clone()
                .unwrap_or_else(|| format!("Table {block}.{id}")),
            stats: stats(table, &metrics)?,
            metrics,
        })
    }

    /// `None` if the architecture does not have it.
    fn metric(
        &mut self,
        id: MetricId,
        metric: Defined<'a, MetricSpec>,
    ) -> Result<Option<Metric>, CatalogError> {
        if !self.resolver.admits([&None, &None, &metric.spec.only]) {
            return Ok(None);
        }
        let Some(formula) = self.tree(metric, Part::Value)? else {
            return Ok(None);
        };
        let lineage = self.resolver.lineage(metric)?;
        let collectable = self.is_collectable(&formula, &lineage);
        if self.arch.reduced && metric.origin == Origin::BuiltIn && !collectable {
            return Ok(None);
        }
        let key = metric.spec.key.get_ref();
        let text = |field: fn(&MetricSpec) -> &Option<String>| {
            lineage.field(field).map(|text| text.spec.trim().to_owned())
        };
        let unit = text(|m| &m.unit).unwrap_or_default();
        let row = if formula.per_channel {
            Row::EachChannel
        } else {
            id.row
        };
        Ok(Some(Metric {
            id: MetricId { row, ..id },
            key: key.clone(),
            title: text(|m| &m.title).unwrap_or_else(|| key.clone()),
            description: text(|m| &m.description).unwrap_or_default(),
            caveat: text(|m| &m.caveat),
            advice: text(|m| &m.advice),
            formula: Arc::unwrap_or_clone(formula.expr),
            peak: self
                .peak(metric)?
                .map(|peak| Arc::unwrap_or_clone(peak.expr)),
            bounds: bounds(&lineage, &unit)?,
            unit,
            collectable,
        }))
    }

    fn tree(
        &mut self,
        metric: Defined<'a, MetricSpec>,
        part: Part,
    ) -> Result<Option<Tree>, CatalogError> {
        Ok(
            match self
                .resolver
                .meaning(metric.spec.key.get_ref(), part, metric.origin, 0)?
            {
                Meaning::Formula(tree) => Some(tree),
                _ => None,
            },
        )
    }

    fn peak(&mut self, metric: Defined<'a, MetricSpec>) -> Result<Option<Tree>, CatalogError> {
        let peak = self.tree(metric, Part::Peak)?;
        if peak
            .as_ref()
            .is_some_and(|peak| !peak.expr.counters().is_empty())
        {
            let message =
                "this metric's peak reads a counter; a peak is made of GPU facts and numbers";
            return Err(metric.file.mistake(&metric.spec.key, message));
        }
        Ok(peak)
    }

    fn is_collectable(&self, formula: &Tree, lineage: &Lineage<'_>) -> bool {
        let exists = |name: &str| {
            self.counters
                .is_some_and(|counters| counters.get(name).is_some())
        };
        let uncollected = lineage.field(|m| &m.uncollected);
        formula.expr.is_computable(&exists)
            && !uncollected.is_some_and(|archs| archs.spec.contains(self.arch))
    }
}

fn stats(table: Defined<'_, TableSpec>, metrics: &[Metric]) -> Result<Vec<Stat>, CatalogError> {
    let has_columns_per_channel = metrics.len() > 1 && metrics[0].is_per_channel();
    let Some(listed) = &table.spec.stats else {
        let mut stats = vec![Stat::Avg];
        stats.extend(
            [Stat::Min, Stat::Max]
                .into_iter()
                .filter(|_| !has_columns_per_channel),
        );
        return Ok(stats);
    };
    let stats = listed.get_ref();
    if stats.is_empty() || (1..stats.len()).any(|at| stats[..at].contains(&stats[at])) {
        Err(table
            .file
            .mistake(listed, "list at least one statistic, and none twice"))
    } else if has_columns_per_channel && *stats != [Stat::Avg] {
        Err(table.file.mistake(
            listed,
            "a table with several metrics per channel shows only \"avg\"",
        ))
    } else {
        Ok(stats.clone())
    }
}

/// A percentage lies between 0 and 100 unless its metric says otherwise.
fn bounds(lineage: &Lineage<'_>, unit: &str) -> Result<Option<Bounds>, CatalogError> {
    let clamp = lineage.field(|m| &m.clamp).is_some_and(|clamp| *clamp.spec);
    let (min, max) = match lineage.field(|m| &m.bounds) {
        Some(listed) => match *listed.spec.get_ref() {
            (min, max) if min < max => (min, max),
            _ => {
                return Err(listed
                    .file
                    .mistake(listed.spec, "the lower bound must come first"));
            }
        },
        None if unit == "%" => (0.0, 100.0),
        None if clamp => (0.0, f64::INFINITY),
        None => return Ok(None),
    };
    Ok(Some(Bounds { min, max, clamp }))
}
