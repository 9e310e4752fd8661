//! From what a user asks of a workload to all that a report on it holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::matrix_rate::CountedRates;
use super::operators::OperatorTree;
use super::roofline::{BLOCK, Ceilings, Choice, Roofline};
use super::{
    Analysis, AnalysisError, Detail, Diagnosis, GroupBy, Query, Rules, Scope, Workload, analyze,
    raw_counter_block,
};
use crate::catalog::{Block, Definitions, Selection};
use crate::recording::dispatch::canonical_counter;
use crate::recording::store::Config;

#[derive(Default)]
pub struct Inquiry {
    /// Without it and without `counters`, what the profile selected.
    pub selection: Option<Selection>,
    /// Hardware counters, to be shown as they were measured.
    pub counters: Vec<String>,
    pub skips_tables: bool,
    pub skips_diagnoses: bool,
    /// Lets the rules read counters beyond the selection.
    pub diagnoses_all: bool,
    /// How many of the heaviest groups get their metrics, if not all.
    pub detailed_groups: Option<usize>,
    pub ceilings_file: Option<PathBuf>,
    pub roofline: Choice,
    /// Its blocks are still to be filled in.
    pub query: Query<'static>,
}

pub struct Study {
    pub selection: Selection,
    pub analysis: Analysis,
    /// One for each group, or none at all.
    pub diagnoses: Vec<Diagnosis>,
    pub roofline: Option<Roofline>,
}

impl Inquiry {
    pub fn answer(
        &self,
        workload: &Workload,
        definitions: &Definitions,
        progress: Option<&(dyn Fn(f64) + Sync)>,
    ) -> Result<Study, AnalysisError> {
        let selection = self.selection(workload, definitions)?;
        let mut query = Query {
            blocks: self.blocks(workload, &selection)?,
            progress,
            ..self.query.clone()
        };
        if let Some(count) = self.detailed_groups.filter(|_| !query.blocks.is_empty()) {
            let mut groups = analyze(workload, &query.timing())?.groups;
            let first = Vec::from_iter(groups.iter().take(count).map(|group| group.key.clone()));
            groups.sort_by(|a, b| b.time.sum().total_cmp(&a.time.sum()));
            query.detail = Detail::Groups(
                groups
                    .into_iter()
                    .take(count)
                    .map(|group| group.key)
                    .chain(first)
                    .collect(),
            );
        }
        let roofline = self.roofline(workload, &mut query)?;
        let scope = if self.is_narrowed() && !self.diagnoses_all {
            Scope::Selection
        } else {
            Scope::Everything
        };
        let rules = (!self.skips_diagnoses).then(|| Rules::prepare(workload, &mut query, scope));
        let rates = (rules.is_some() && query.by == GroupBy::Operator)
            .then(|| CountedRates::prepare(workload, &mut query));
        let analysis = analyze(workload, &query)?;
        let mut diagnoses =
            rules.map_or_else(Vec::new, |rules| rules.diagnose(workload, &analysis));
        if let Some(counted) = rates {
            let by_shapes = OperatorTree::new(workload, &query.filter)
                .map(|tree| tree.matrix_work)
                .unwrap_or_default();
            for (diagnosis, group) in diagnoses.iter_mut().zip(&analysis.groups) {
                diagnosis.matrix_work = by_shapes
                    .get(&*group.label)
                    .copied()
                    .unwrap_or_else(|| counted.of(group));
            }
        }
        Ok(Study {
            diagnoses,
            selection,
            analysis,
            roofline,
        })
    }

    fn is_narrowed(&self) -> bool {
        self.selection.is_some() || !self.counters.is_empty()
    }

    fn selection(
        &self,
        workload: &Workload,
        definitions: &Definitions,
    ) -> Result<Selection, AnalysisError> {
        let recording = workload.recording();
        if let Some(given) = &self.selection {
            return Ok(given.clone());
        } else if workload.is_emulated() && !self.is_narrowed() {
            return Ok(Selection::of_emulated_gpu());
        }
        if self.is_narrowed()
            || recording.counters.is_empty()
            || has_only_raw_counters(&recording.path)
        {
            return Ok(Selection::parse(&["0"], definitions)?);
        }
        Ok(Selection::parse(&recording.selection, definitions).unwrap_or_else(|error| {
            recording.warnings.add(format!("showing every block, since the profile's own selection is not understood here: {error}"));
            Selection::default()
        }))
    }

    fn blocks(
        &self,
        workload: &Workload,
        selection: &Selection,
    ) -> Result<Vec<Block>, AnalysisError> {
        let recording = workload.recording();
        let is_absent = |name: &&String| !recording.counters.contains(&*canonical_counter(name));
        if let Some(absent) = self.counters.iter().find(is_absent) {
            return Err(AnalysisError::Request(format!(
                "the workload has no counter `{absent}`; collect it with `rocpmc profile --counters {absent}`"
            )));
        }
        if self.skips_tables {
            return Ok(Vec::new());
        }
        let raw = if self.is_narrowed() {
            &self.counters
        } else {
            &recording.raw_counters
        };
        let mut blocks = workload.blocks(selection);
        blocks.extend((!raw.is_empty()).then(|| raw_counter_block(raw)));
        Ok(blocks)
    }

    /// Adds the roofline to a query that has its block.
    fn roofline(
        &self,
        workload: &Workload,
        query: &mut Query<'_>,
    ) -> Result<Option<Roofline>, AnalysisError> {
        let is_shown = query.blocks.iter().any(|block| block.id == BLOCK);
        let Some(catalog) = workload.catalog.as_ref().filter(|_| is_shown) else {
            return Ok(None);
        };
        let roofline = Roofline::new(catalog, &self.ceilings(workload)?, &self.roofline);
        if roofline.pipes.is_empty() && !self.roofline.types.is_empty() {
            return Err(AnalysisError::Request(format!(
                "{} has no roofline for {}; leave out -R to see the types it has",
                catalog.arch,
                self.roofline.types.join(", ")
            )));
        }
        roofline.add_to(query);
        Ok(Some(roofline))
    }

    /// Where the chosen launches ran, by position in the machine, as far as that is known.
    fn gpus_used(&self, workload: &Workload) -> Result<BTreeSet<u32>, AnalysisError> {
        let recording = workload.recording();
        if recording.lacks_gpu_positions
            || self.ceilings_file.is_none() && recording.roofline_file.is_none()
        {
            return Ok(BTreeSet::new());
        }
        if let [only] = &recording.agents[..] {
            return Ok([only.gpu_id].into());
        }
        let timing = Query {
            by: GroupBy::All,
            filter: self.query.filter.clone(),
            ..Query::default()
        };
        let groups = analyze(workload, &timing)?.groups;
        let places = groups.iter().flat_map(|group| group.timelines.keys());
        Ok(places
            .map(|place| recording.agents[place.agent].gpu_id)
            .collect())
    }

    fn ceilings(&self, workload: &Workload) -> Result<Ceilings, AnalysisError> {
        let (recording, gpus) = (workload.recording(), self.gpus_used(workload)?);
        let read = |file: &PathBuf| Ceilings::read(file, &gpus, &recording.warnings);
        if let Some(given) = &self.ceilings_file {
            return Ok(read(given)?);
        }
        let found = recording.roofline_file.as_ref().map(read).transpose();
        let warn = |error: &_| {
            recording
                .warnings
                .add(format!("the roofline uses vendor peaks: {error}"))
        };
        Ok(found.inspect_err(warn).ok().flatten().unwrap_or_default())
    }
}

/// Whether it was profiled with `--counters` and without `-b`.
fn has_only_raw_counters(workload: &Path) -> bool {
    Config::read(workload).is_ok_and(|config| {
        config.exported_from.is_none()
            && config.selection.is_empty()
            && !config.raw_counters.is_empty()
    })
}
