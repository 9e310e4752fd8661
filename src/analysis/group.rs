//! The values of one group of launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Aggregate;
use super::cell::Cell;
use super::estimate::Nature;
use super::formula::{ExtraIndex, Formulas, MetricIndex, counter_name, is_measured};
use super::means::{Means, Weigh};
use super::spread::Spread;
use super::tally::{GroupKey, GroupTally, IN_CALL, Kernel, LaunchTime, ProcessOnGpu, Timeline};
use super::value::{Flag, Missing, ROUNDING, Value};
use crate::catalog::{Bounds, Stat};
use crate::recording::dispatch::Site;

/// Cycles that exceed what the peak clock allows by this factor were not all the kernel's.
const SHORT_ABOVE_PEAK_CLOCK: f64 = 1.1;
/// Without a clock to compare with, a kernel is short below this. Starting and stopping the
/// counters adds 4 µs and more to the cycles in real recordings.
const SHORT_BELOW_NS: f64 = 40_000.0;

/// A verdict or a finding needs less precision than a metric: inputs within this share will do.
const ROUGH_MARGIN: f64 = 0.3;
const MAIN_SHARE: f64 = 0.8;
pub(super) const EQUALLY: Weigh<'_> = &|_| 1.0;

pub struct Group {
    pub key: GroupKey,
    /// Tells it from every other group of its analysis.
    pub label: String,
    /// Set where the launches are grouped by kernel, dispatch or shape.
    pub kernel: Option<Kernel>,
    /// That kernel's place in the top kernels.
    pub kernel_rank: Option<usize>,
    pub launch_count: u64,
    /// The durations, in nanoseconds.
    pub time: Spread,
    /// Its share of the GPU time of all kernels, in percent.
    pub time_pct: Option<f64>,
    /// On the emulated GPU: what all its launches executed, and the share of all kernels' that this is.
    pub instructions: f64,
    pub instructions_pct: Option<f64>,
    pub timelines: BTreeMap<ProcessOnGpu, Timeline>,
    /// Active cycles over duration, in MHz.
    pub effective_clock_mhz: Value,
    /// Profiling inflates its cycle counts, so ratios with cycles cannot be trusted.
    pub is_short: bool,
    /// Its kernels ran, yet their counters read zero. No diagnosis may rest on them.
    pub counters_are_dead: bool,
    /// By shape, then in the order of the launches, where the query keeps them.
    pub launch_times: Vec<LaunchTime>,
    /// Whether it has the metrics that only some groups get.
    pub is_detailed: bool,
    pub(super) cells: Vec<Cell>,
    series: HashMap<usize, Vec<Spread>>,
    formulas: Arc<Formulas>,
}

/// The launches of one kernel in one shape on one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Launches<'a> {
    pub site: &'a Site,
    pub time: &'a Spread,
}

/// The statistics of one metric, or of one of its channels.
#[derive(Clone, Copy, Debug)]
pub struct Stats<'a> {
    /// Before bounds are applied.
    average: Value,
    peak: Value,
    bounds: Option<Bounds>,
    /// The values of the launches that have all inputs, where the query kept them.
    pub spread: Option<&'a Spread>,
    quartiles: Option<[f64; 3]>,
}

impl Group {
    pub(super) fn new(
        key: GroupKey,
        label: String,
        mut tally: GroupTally,
        formulas: &Arc<Formulas>,
        is_detailed: bool,
    ) -> Self {
        let mut cells: Vec<_> = tally.cells.into_iter().collect();
        cells.sort_by(|a, b| a.0.cmp(&b.0));
        let mut cells: Vec<Cell> = cells.into_iter().map(|(_, cell)| cell).collect();
        cells.iter_mut().for_each(Cell::settle);
        tally
            .launch_times
            .sort_unstable_by_key(|it| (it.shape, it.process, it.dispatch_id));
        // An operator that fuses two launches into one longer launch has not become slower.
        tally.launch_times.dedup_by(|later, call| {
            let key = |it: &LaunchTime| (it.shape, it.process, it.dispatch_id);
            let is_same_call = call.shape == IN_CALL && key(call) == key(later);
            call.duration_ns += if is_same_call { later.duration_ns } else { 0.0 };
            is_same_call
        });
        let clock_ghz = roughly(&Means::new(formulas, formulas.clock_ghz, &cells, EQUALLY));
        let mut group = Self {
            label,
            kernel: match &key {
                GroupKey::Kernel(kernel)
                | GroupKey::Dispatch { kernel, .. }
                | GroupKey::Shape(kernel, ..) => Some(kernel.clone()),
                _ => None,
            },
            key,
            is_detailed,
            launch_times: tally.launch_times,
            kernel_rank: None,
            launch_count: tally.durations.launches,
            time: tally.durations.time,
            time_pct: None,
            instructions: tally.durations.instructions,
            instructions_pct: None,
            timelines: tally.timelines.into_iter().collect(),
            effective_clock_mhz: clock_ghz.scaled(|ghz| ghz * 1e3),
            is_short: false,
            counters_are_dead: cells.iter().all(|cell| cell.is_dead),
            cells,
            series: tally.series,
            formulas: formulas.clone(),
        };
        group.is_short = group.judge_short();
        group.effective_clock_mhz.flags = clock_ghz.flags.with_if(Flag::Short, group.is_short);
        group
    }

    fn judge_short(&self) -> bool {
        match (self.effective_clock_mhz.get(), self.peak_clock_mhz()) {
            (Some(clock_mhz), Some(peak_mhz)) => clock_mhz > SHORT_ABOVE_PEAK_CLOCK * peak_mhz,
            _ => self
                .time
                .mean()
                .is_some_and(|mean_ns| mean_ns > 0.0 && mean_ns < SHORT_BELOW_NS),
        }
    }

    /// How much it matters: its share of the time, or on the emulated GPU of the instructions.
    pub fn share_pct(&self) -> Option<f64> {
        self.time_pct.or(self.instructions_pct)
    }

    pub fn launches(&self) -> impl Iterator<Item = Launches<'_>> {
        self.cells.iter().map(|cell| Launches {
            site: &cell.site,
            time: &cell.time,
        })
    }

    /// Its kernel, or the one that has nearly all of an operator's time, and so speaks for its counters.
    pub fn main_kernel(&self) -> Option<Kernel> {
        let mut times = BTreeMap::<Kernel, f64>::new();
        for cell in self
            .cells
            .iter()
            .filter(|_| matches!(self.key, GroupKey::Operator(_)))
        {
            *times.entry(Kernel::of(&cell.site)).or_default() += cell.time.sum();
        }
        let main = times
            .into_iter()
            .find(|(_, time_ns)| *time_ns >= MAIN_SHARE * self.time.sum());
        self.kernel.clone().or(main.map(|(kernel, _)| kernel))
    }

    /// What a comparison counts: an operator's calls, or else the launches.
    pub fn compared_count(&self) -> u64 {
        match self.launch_times.first() {
            Some(first) if first.shape == IN_CALL => self.launch_times.len() as u64,
            _ => self.launch_count,
        }
    }

    pub fn launches_per_call(&self) -> f64 {
        self.launch_count as f64 / self.compared_count() as f64
    }

    pub fn has_counters(&self) -> bool {
        let strata = self.cells.iter().flat_map(|cell| &cell.strata);
        strata
            .flat_map(|stratum| &stratum.parts)
            .any(|part| part.sums.len() > 1)
    }

    pub fn has_many_shapes(&self) -> bool {
        self.cells.iter().any(|cell| cell.has_many_shapes)
    }

    /// One entry, or for a per-channel metric one for each recorded channel. A per-channel metric
    /// without any channel has one entry too, which says why it is missing.
    pub fn metric(&self, index: MetricIndex) -> Vec<Stats<'_>> {
        self.weighted_metric(index, EQUALLY)
    }

    pub(super) fn weighted_metric(&self, index: MetricIndex, weigh: Weigh<'_>) -> Vec<Stats<'_>> {
        let (value, peak) = self.formulas.metrics[index.0];
        let formula = &self.formulas.all[value];
        let peak = peak.map_or(Value::missing(Missing::NoPeak), |peak| self.on_means(peak));
        let cells = if self.is_detailed || !formula.is_detail {
            &self.cells[..]
        } else {
            &[]
        };
        let means = Means::new(&self.formulas, value, cells, weigh);
        let stats = |(lane, average): (usize, Value)| {
            let series = self
                .series
                .get(&value)
                .filter(|_| !means.has_withheld_input);
            let spread = series.and_then(|series| series.get(lane));
            let mut average = self.marked(value, average);
            if self.formulas.aggregate == Aggregate::Mean {
                average = mean_of_launches(average, spread);
            }
            let quartiles = spread.and_then(|spread| spread.quantiles([0.25, 0.5, 0.75]));
            Stats {
                average,
                peak,
                bounds: formula.bounds,
                spread,
                quartiles,
            }
        };
        means.values().into_iter().enumerate().map(stats).collect()
    }

    /// Whether a metric moves with the duration of a launch.
    pub(super) fn follows_time(&self, index: MetricIndex) -> bool {
        self.formulas.all[self.formulas.metrics[index.0].0]
            .inputs
            .iter()
            .any(|input| match counter_name(input) {
                Some(name) => Nature::of(name).follows_time,
                None => is_measured(input),
            })
    }

    /// The value of one of `Query::extras` on the mean inputs.
    pub fn extra(&self, index: ExtraIndex) -> Value {
        self.on_means(self.formulas.first_extra + index.0)
    }

    /// The same, for a formula that names facts which `observed` supplies.
    pub(super) fn extra_observing(
        &self,
        index: ExtraIndex,
        observed: &dyn Fn(&str) -> Option<f64>,
    ) -> Value {
        let formula = self.formulas.first_extra + index.0;
        self.marked(
            formula,
            roughly(&Means::new(&self.formulas, formula, &self.cells, EQUALLY).observing(observed)),
        )
    }

    /// The highest peak clock among its GPUs.
    pub fn peak_clock_mhz(&self) -> Option<f64> {
        let clocks = self
            .cells
            .iter()
            .filter_map(|cell| self.formulas.gpus[cell.site.agent].fact("max_sclk"));
        clocks.map(|fact| fact.value).reduce(f64::max)
    }

    fn on_means(&self, formula: usize) -> Value {
        self.marked(
            formula,
            roughly(&Means::new(&self.formulas, formula, &self.cells, EQUALLY)),
        )
    }

    fn marked(&self, formula: usize, value: Value) -> Value {
        let is_short = self.is_short && self.formulas.all[formula].counts_cycles;
        Value {
            flags: value.flags.with_if(Flag::Short, is_short),
            ..value
        }
    }
}

fn roughly(means: &Means<'_>) -> Value {
    match means.values()[0] {
        value if means.widest_margin() > ROUGH_MARGIN => value.if_supported(),
        value => value,
    }
}

/// The mean of single launches' values. It is as uncertain as the weighted one, and by as much
/// more as the two differ, since the launches with a value may not be typical.
fn mean_of_launches(weighted: Value, spread: Option<&Spread>) -> Value {
    let mean = of_launches(weighted, spread, Spread::mean);
    let ends = |(mean, other): (f64, f64)| {
        [-1.0, 1.0].map(|side| mean + side * (weighted.margin() + (mean - other).abs()))
    };
    Value {
        interval: weighted
            .interval
            .and(mean.get().zip(weighted.get()).map(ends)),
        ..mean
    }
}

/// A statistic of single launches, with the flags of their average.
fn of_launches(
    average: Value,
    spread: Option<&Spread>,
    statistic: impl Fn(&Spread) -> Option<f64>,
) -> Value {
    let reason = match (average.number, spread) {
        (Err(reason), _) => reason,
        (Ok(_), None) => Missing::Stitched,
        (Ok(_), Some(spread)) if spread.count() == 1 => Missing::OneLaunch,
        (Ok(_), Some(_)) => Missing::ZeroDivisor,
    };
    match spread.and_then(|spread| {
        Some((
            statistic(spread).filter(|number| number.is_finite())?,
            spread.count(),
        ))
    }) {
        Some((number, samples)) => Value {
            number: Ok(number),
            samples,
            interval: None,
            flags: average
                .flags
                .with_if(Flag::Clamped, spread.is_some_and(Spread::has_clamped)),
        },
        None => Value::missing(reason),
    }
}

impl Stats<'_> {
    pub fn avg(&self) -> Value {
        self.get(Stat::Avg)
    }

    pub fn get(&self, stat: Stat) -> Value {
        let value = match stat {
            Stat::Peak => return self.peak,
            Stat::PctOfPeak => return self.pct_of_peak(),
            Stat::StdDev => return of_launches(self.average, self.spread, Spread::std_dev),
            Stat::Avg => return self.average.within(self.bounds).if_supported(),
            Stat::Min => self.extreme(Spread::min, f64::min),
            Stat::Max => self.extreme(Spread::max, f64::max),
            Stat::Q1 => self.quartile(0),
            Stat::Median => self.quartile(1),
            Stat::Q3 => self.quartile(2),
        };
        value.within(self.bounds)
    }

    /// The average also counts launches that have no value of their own. Where those carry it
    /// beyond the extreme of the others, the true extreme is at least that far out.
    fn extreme(&self, of_spread: fn(&Spread) -> Option<f64>, outer: fn(f64, f64) -> f64) -> Value {
        let value = of_launches(self.average, self.spread, of_spread);
        let (Ok(extreme), Ok(average)) = (value.number, self.avg().number) else {
            return value;
        };
        let widened = outer(extreme, average);
        let is_moved = (widened - extreme).abs() > ROUNDING * extreme.abs();
        if is_moved && self.average.interval.is_some() {
            return Value::missing(Missing::Uncertain);
        }
        Value {
            number: Ok(widened),
            flags: value.flags.with_if(Flag::Clamped, is_moved),
            ..value
        }
    }

    fn quartile(&self, which: usize) -> Value {
        let value = of_launches(self.average, self.spread, |_| {
            self.quartiles.map(|quartiles| quartiles[which])
        });
        let is_approximate = self.spread.is_some_and(Spread::is_approximate);
        Value {
            flags: value.flags.with_if(Flag::Approximate, is_approximate),
            ..value
        }
    }

    fn pct_of_peak(&self) -> Value {
        let average = self.avg();
        let number = self
            .peak
            .number
            .and_then(|peak| match average.number? * 100.0 / peak {
                pct if pct.is_finite() => Ok(pct),
                _ => Err(Missing::ZeroDivisor),
            });
        let value = Value {
            number,
            samples: average.samples,
            flags: average.flags | self.peak.flags,
            interval: self
                .peak
                .get()
                .and_then(|peak| average.scaled(|it| it * 100.0 / peak).interval),
        };
        value.within(Some(Bounds {
            min: 0.0,
            max: 100.0,
            clamp: false,
        }))
    }
}
