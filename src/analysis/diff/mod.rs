//! What changed between two analyses, and whether it is more than noise.

mod change;
mod effects;
mod gate;
mod judgement;
mod matchup;
mod pairing;
mod shift;
mod timing;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use self::change::{Change, Estimate, Verdict};
pub use self::effects::{MetricChange, Metrics};
pub use self::gate::Gate;
pub use self::judgement::{GateOutcome, Judgement, judge};
pub use self::matchup::{Matchup, Pairing, with_gated_metrics};
use self::timing::{Sums, Timing};
use super::diagnosis::{SPEC, locals};
use super::{
    Analysis, AnalysisError, Diagnosis, ExtraIndex, Group, MetricIndex, Query, Rules, Scope,
    Workload, analyze,
};
use crate::catalog::{Metric, Row};

/// How often noise alone may pass for a change, over all kernels of a comparison.
const FALSE_ALARM_RATE: f64 = 0.01;

/// One side of a comparison.
pub struct Side<'a> {
    pub workload: &'a Workload,
    pub analysis: Analysis,
    pub diagnoses: Vec<Diagnosis>,
    /// By metric key, the formula for the time that the metric accounts for.
    costs: BTreeMap<&'static str, ExtraIndex>,
}

pub struct Comparison<'a> {
    pub base: &'a Side<'a>,
    pub new: &'a Side<'a>,
    /// All GPU time of the chosen kernels.
    pub total: Change,
    /// Changes beyond noise first, and then the largest change in total time.
    pub pairs: Vec<Pair<'a>>,
    /// Groups that only the base has, and groups that only the new side has.
    pub gone: Vec<&'a Group>,
    pub added: Vec<&'a Group>,
    /// Each metric that both architectures have, as the new side describes it.
    shared_metrics: Vec<(&'a Metric, [MetricIndex; 2])>,
}

/// One kernel on both sides.
pub struct Pair<'a> {
    pub groups: [&'a Group; 2],
    pub diagnoses: [&'a Diagnosis; 2],
    /// The mean duration of a warm launch, under one mix of shapes.
    pub time: Change,
    timing: Timing,
}

impl<'a> Side<'a> {
    /// Runs the query, with what a comparison needs beyond it.
    pub fn new(workload: &'a Workload, mut query: Query<'_>) -> Result<Self, AnalysisError> {
        query.every_spread = true;
        query.keeps_launch_times = true;
        for table in query.blocks.iter_mut().flat_map(|block| &mut block.tables) {
            table
                .metrics
                .retain(|metric| metric.id.row != Row::EachChannel);
        }
        let rules = Rules::prepare(workload, &mut query, Scope::Everything);
        let mut costs = BTreeMap::new();
        if let Some(catalog) = &workload.catalog {
            let locals = locals(catalog);
            let formulas = SPEC.driver.iter().filter_map(|driver| {
                Some((
                    &*driver.metric,
                    driver.cost_ns.as_ref()?.parse(catalog, &locals)?,
                ))
            });
            costs.extend(formulas.map(|(key, formula)| (key, query.add_extra(&formula))));
        }
        let analysis = analyze(workload, &query)?;
        Ok(Self {
            workload,
            diagnoses: rules.diagnose(workload, &analysis),
            analysis,
            costs,
        })
    }
}

impl<'a> Comparison<'a> {
    /// `in_order` pairs the sides' groups one by one, whatever their names.
    pub fn new(base: &'a Side<'a>, new: &'a Side<'a>, in_order: bool) -> Self {
        let groups = [&base.analysis.groups, &new.analysis.groups];
        let (timed, pairing) = timed_pairs([&base.analysis, &new.analysis], in_order);
        let pair = |([from, to], timing, time): TimedPair| Pair {
            groups: [&groups[0][from], &groups[1][to]],
            diagnoses: [&base.diagnoses[from], &new.diagnoses[to]],
            time,
            timing,
        };
        let pairs = Vec::from_iter(timed.into_iter().map(pair));
        let left = |side: usize, indexes: &[usize]| {
            Vec::from_iter(indexes.iter().map(|&index| &groups[side][index]))
        };
        let (gone, added) = (left(0, &pairing.gone), left(1, &pairing.added));
        let base_indexes = BTreeMap::from_iter(
            base.analysis
                .metrics()
                .map(|(index, metric)| (&*metric.key, index)),
        );
        let shared = |(index, metric): (_, &'a Metric)| {
            Some((metric, [*base_indexes.get(&*metric.key)?, index]))
        };
        Self {
            base,
            new,
            total: total(
                &pairs,
                &gone,
                &added,
                [base, new].map(|side| side.analysis.launch_count()),
            ),
            shared_metrics: new.analysis.metrics().filter_map(shared).collect(),
            pairs,
            gone,
            added,
        }
    }

    /// Whether nothing differs beyond noise, among the times and the metrics that were computed.
    pub fn is_unchanged(&self) -> bool {
        let is_same = |pair: &Pair<'_>| {
            !pair.time.verdict.is_change() && self.metrics(pair).changed().next().is_none()
        };
        self.gone.is_empty()
            && self.added.is_empty()
            && self.total.verdict != Verdict::Changed
            && self.pairs.iter().all(is_same)
    }
}

/// Positions among each side's groups, and their times.
type TimedPair = ([usize; 2], Timing, Change);

/// In the order of [`Comparison::pairs`].
fn timed_pairs(sides: [&Analysis; 2], in_order: bool) -> (Vec<TimedPair>, pairing::Pairing) {
    let pairing = pairing::pair(&sides[0].groups, &sides[1].groups, in_order);
    let false_alarm_rate = FALSE_ALARM_RATE / pairing.pairs.len().max(1) as f64;
    let timed = |&(from, to): &(usize, usize)| {
        let groups = [&sides[0].groups[from], &sides[1].groups[to]];
        let timing = Timing::new(groups.map(Some), in_order || groups[0].kernel.is_none());
        let launches = groups.map(|group| group.time.count().min(group.compared_count()));
        let time = match timing.per_launch() {
            Ok(sums) => Change::new(
                Estimate::of_sums(sums, launches, timing.knows_noise),
                false_alarm_rate,
            ),
            Err(reason) => Change::missing(
                Estimate::of_mean_time(groups[0]),
                Estimate::of_mean_time(groups[1]),
                reason,
            ),
        };
        ([from, to], timing, time)
    };
    let mut pairs: Vec<TimedPair> = pairing.pairs.par_iter().map(timed).collect();
    let weight = |([from, to], timing, time): &TimedPair| {
        let more_work = sides[1].groups[*to].instructions - sides[0].groups[*from].instructions;
        (
            time.verdict == Verdict::Changed,
            timing.moved_ns().abs(),
            more_work.abs(),
        )
    };
    pairs.sort_by(|a, b| {
        weight(b)
            .partial_cmp(&weight(a))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    (pairs, pairing)
}

/// A kernel that went and one that came with as many launches are taken for one that was renamed.
fn total(pairs: &[Pair<'_>], gone: &[&Group], added: &[&Group], launches: [u64; 2]) -> Change {
    let mut waiting = BTreeMap::<u64, Vec<&Group>>::new();
    for group in added.iter().rev() {
        waiting
            .entry(group.compared_count())
            .or_default()
            .push(group);
    }
    let renamed = |group: &&Group| {
        Timing::new(
            [
                Some(group),
                waiting.get_mut(&group.compared_count()).and_then(Vec::pop),
            ],
            false,
        )
    };
    let mut others = Vec::from_iter(gone.iter().map(renamed));
    others.extend(
        waiting
            .into_values()
            .flatten()
            .map(|group| Timing::new([None, Some(group)], false)),
    );
    let mut sums = Sums::default();
    pairs
        .iter()
        .map(|pair| &pair.timing)
        .chain(&others)
        .for_each(|timing| sums.add(timing.all));
    Change::new(
        Estimate::of_sums(sums, launches, launches.iter().all(|&count| count > 1)),
        FALSE_ALARM_RATE,
    )
}

impl Pair<'_> {
    /// The name, or both where they differ.
    pub fn label(&self) -> String {
        let [base, new] = self.groups.map(|group| &group.label);
        if base == new {
            new.clone()
        } else {
            format!("{base} -> {new}")
        }
    }

    /// Whether some of its time is in shapes that the other side lacks.
    pub fn has_other_shapes(&self) -> bool {
        self.timing.has_other_shapes()
    }

    /// What it adds to the change in all GPU time.
    pub fn moved_ns(&self) -> f64 {
        self.timing.moved_ns()
    }
}
