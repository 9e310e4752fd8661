//! When each GPU ran a kernel, and when it did not.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Workload;
use super::launches::{GpuPlace, LaunchList, LaunchRow};
use crate::recording::dispatch::{Site, is_known_collective};

/// A gap below this is the cost of launching the next kernel, rather than other work of the CPU.
pub const SHORT_GAP_NS: i64 = 100_000;
const MOSTLY_IDLE: f64 = 0.5;
/// With this share of the time in short gaps, between this many launches, launching sets the pace.
const LAUNCH_BOUND: f64 = 0.25;
const FEWEST_LAUNCHES: u64 = 20;
/// A launch stands out if it takes this many times the median of at least five like it, and 10 µs more.
const STANDING_OUT: f64 = 3.0;
const FEWEST_ALIKE: usize = 5;
const LEAST_EXCESS_NS: f64 = 10_000.0;

pub struct JobTimeline {
    pub gpus: Vec<GpuTimeline>,
    /// Why the gaps may not be the job's own.
    pub doubt: Option<GapDoubt>,
    /// A filter chose only some launches.
    pub is_window: bool,
    /// The names of all kernels, heaviest first.
    pub kernels: Vec<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapDoubt {
    /// Counting holds each kernel back until the last one is read out.
    Counted,
    /// The recording lacks launches, or their times.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Busy,
    MostlyIdle,
    LaunchBound,
}

/// From the start of the first chosen launch to the end of the last. All launches between them count.
pub struct GpuTimeline {
    pub label: String,
    pub place: GpuPlace,
    pub launches: u64,
    pub start_ns: i64,
    pub span_ns: i64,
    /// While at least one kernel ran.
    pub busy_ns: i64,
    /// While only collectives ran, and while any did.
    pub exposed_collective_ns: i64,
    pub collective_ns: i64,
    pub short_gaps_ns: i64,
    /// Longest first.
    pub gaps: Vec<Gap>,
    /// By the time that they take too much.
    pub outliers: Vec<Outlier>,
}

pub struct Gap {
    pub start_ns: i64,
    pub duration_ns: i64,
    pub before: Site,
    pub after: Site,
}

pub struct Outlier {
    pub site: Site,
    pub launch: LaunchRow,
    pub dispatch_id: u64,
    pub median_ns: f64,
}

/// The length of the union of stretches that come in the order of their starts.
#[derive(Default)]
struct Union {
    length_ns: i64,
    end_ns: Option<i64>,
}

impl Union {
    fn add(&mut self, start_ns: i64, end_ns: i64) {
        let from = self
            .end_ns
            .map_or(start_ns, |reached| reached.max(start_ns));
        self.length_ns = self
            .length_ns
            .saturating_add(end_ns.saturating_sub(from).max(0));
        self.end_ns = self.end_ns.max(Some(end_ns));
    }
}

impl JobTimeline {
    /// Keeps `listed` gaps and outliers of each GPU.
    pub fn new(workload: &Workload, list: &LaunchList, listed: usize) -> Self {
        let mut known = HashMap::default();
        let collectives = Vec::from_iter(list.sites.iter().map(|site| {
            *known
                .entry(&site.kernel)
                .or_insert_with(|| is_known_collective(&site.kernel))
        }));
        let gpus = list
            .by_gpu()
            .filter_map(|(place, rows)| GpuTimeline::new(list, place, rows, &collectives, listed));
        let recording = workload.recording();
        let doubt = match recording.is_serialized {
            true => Some(GapDoubt::Counted),
            false => (!recording.warnings.losses().is_empty() || list.lacks_launches)
                .then_some(GapDoubt::Incomplete),
        };
        Self {
            gpus: gpus.collect(),
            doubt,
            is_window: !list.rows.iter().all(|row| list.frames(row)),
            kernels: list.kernels_by_time(),
        }
    }

    /// The GPU that is busiest for its span, since the job waits for that one, and what sets its pace.
    pub fn pace(&self) -> Option<(&GpuTimeline, Pace)> {
        let gpu = self
            .gpus
            .iter()
            .max_by_key(|gpu| gpu.busy_ns)
            .filter(|_| self.doubt.is_none())?;
        Some((gpu, gpu.pace()))
    }
}

impl GpuTimeline {
    fn new(
        list: &LaunchList,
        place: &GpuPlace,
        rows: &[LaunchRow],
        collectives: &[bool],
        listed: usize,
    ) -> Option<Self> {
        let mut chosen = rows.iter().filter(|row| list.frames(row) && row.is_timed());
        let last_ns = chosen.clone().map(LaunchRow::end_ns).max()?;
        let first_ns = chosen.next()?.start_ns;
        let [mut all, mut of_collectives, mut of_others] = <[Union; 3]>::default();
        let (mut launches, mut short_gaps_ns, mut latest, mut gaps) = (0, 0, 0, BinaryHeap::new());
        for row in rows
            .iter()
            .filter(|row| row.is_timed() && row.end_ns() > first_ns && row.start_ns < last_ns)
        {
            let (start_ns, end_ns) = (row.start_ns.max(first_ns), row.end_ns().min(last_ns));
            if let Some(since_ns) = all.end_ns.filter(|&reached| reached < start_ns) {
                let gap_ns = start_ns.saturating_sub(since_ns);
                short_gaps_ns += if gap_ns < SHORT_GAP_NS { gap_ns } else { 0 };
                gaps.push((Reverse(gap_ns), since_ns, latest, row.site));
                if gaps.len() > listed {
                    gaps.pop();
                }
            }
            if all.end_ns <= Some(end_ns) {
                latest = row.site;
            }
            all.add(start_ns, end_ns);
            if collectives[row.site as usize] {
                &mut of_collectives
            } else {
                &mut of_others
            }
            .add(start_ns, end_ns);
            launches += 1;
        }
        let site = |number: u32| list.sites[number as usize].clone();
        let gap = |(Reverse(duration_ns), start_ns, before, after)| Gap {
            start_ns,
            duration_ns,
            before: site(before),
            after: site(after),
        };
        Some(Self {
            label: list.label(place),
            place: place.clone(),
            launches,
            start_ns: first_ns,
            span_ns: last_ns.saturating_sub(first_ns),
            busy_ns: all.length_ns,
            exposed_collective_ns: all.length_ns - of_others.length_ns,
            collective_ns: of_collectives.length_ns,
            short_gaps_ns,
            gaps: gaps.into_sorted_vec().into_iter().map(gap).collect(),
            outliers: outliers(list, rows, listed),
        })
    }

    pub fn idle_ns(&self) -> i64 {
        self.span_ns - self.busy_ns
    }

    /// As a share of the span, in percent.
    pub fn pct(&self, time_ns: i64) -> f64 {
        100.0 * time_ns as f64 / self.span_ns as f64
    }

    pub fn pace(&self) -> Pace {
        let share = |time_ns| self.pct(time_ns) / 100.0;
        if self.launches >= FEWEST_LAUNCHES
            && share(self.short_gaps_ns) >= LAUNCH_BOUND
            && 2 * self.short_gaps_ns > self.idle_ns()
        {
            Pace::LaunchBound
        } else if share(self.idle_ns()) > MOSTLY_IDLE {
            Pace::MostlyIdle
        } else {
            Pace::Busy
        }
    }
}

/// Launches are alike if they have one site, and so also one range.
fn outliers(list: &LaunchList, rows: &[LaunchRow], listed: usize) -> Vec<Outlier> {
    let chosen = || {
        rows.iter()
            .filter(|row| list.identity(row).is_chosen && row.is_timed())
    };
    let mut durations = HashMap::<u32, Vec<f64>>::default();
    chosen().for_each(|row| durations.entry(row.site).or_default().push(row.duration_ns));
    let medians = durations
        .into_iter()
        .filter(|(_, all)| all.len() >= FEWEST_ALIKE)
        .map(|(site, mut all)| {
            let middle = all.len() / 2;
            (site, *all.select_nth_unstable_by(middle, f64::total_cmp).1)
        });
    let medians: HashMap<_, _> = medians.collect();
    let mut found = Vec::from_iter(
        chosen()
            .filter_map(|row| Some((row, *medians.get(&row.site)?)))
            .filter(|(row, median_ns)| {
                row.duration_ns > STANDING_OUT * median_ns
                    && row.duration_ns - median_ns > LEAST_EXCESS_NS
            }),
    );
    found.sort_by(|a, b| (b.0.duration_ns - b.1).total_cmp(&(a.0.duration_ns - a.1)));
    found
        .into_iter()
        .take(listed)
        .map(|(row, median_ns)| Outlier {
            site: list.site(row).clone(),
            launch: *row,
            dispatch_id: list.identity(row).dispatch_id,
            median_ns,
        })
        .collect()
}
