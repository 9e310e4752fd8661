//! What a page tells of a job beside its kernels: the timeline, the operators and the hot lines.

use std::sync::Arc;

use foldhash::HashMap;

use super::hot_lines::HotLines;
use super::launches::{LaunchList, LaunchRow};
use super::operators::OperatorTree;
use super::timeline::{GpuTimeline, JobTimeline};
use super::{AnalysisError, Filter, Workload};

/// A timeline holds each launch in memory, which a report otherwise never does.
pub const MOST_LAUNCHES: usize = 5_000_000;
/// Of all GPUs together. Beyond this, neighbouring launches are joined.
const MOST_STRETCHES: usize = 10_000;
const LISTED_GAPS: usize = 20;

/// A part is absent if the recording has nothing for it.
#[derive(Default)]
pub struct Story {
    pub timeline: Option<JobTimeline>,
    /// For each GPU of the timeline.
    pub stretches: Vec<Vec<Stretch>>,
    /// The timeline is absent because there are more than [`MOST_LAUNCHES`].
    pub is_too_long: bool,
    pub operators: Option<OperatorTree>,
    pub lines: Option<HotLines>,
}

/// One launch, or several neighbours. The stretches of a GPU do not overlap.
pub struct Stretch {
    /// From the start of the GPU's span.
    pub start_ns: i64,
    pub length_ns: i64,
    pub busy_ns: i64,
    pub launches: u64,
    /// The one that ran longest in it, by its place in `JobTimeline::kernels`.
    pub kernel: usize,
}

impl Story {
    pub fn new(workload: &Workload, filter: &Filter) -> Result<Self, AnalysisError> {
        let mut story = Self::default();
        if workload.recording().has_samples {
            // The diagnoses have warned of samples that cannot be read.
            let lines = HotLines::new(workload, filter).ok();
            story.lines = lines.filter(|lines| lines.samples > 0);
        }
        if workload.is_emulated() {
            return Ok(story);
        }
        let list = LaunchList::up_to(workload, filter, MOST_LAUNCHES)?;
        let timeline = JobTimeline::new(workload, &list, LISTED_GAPS);
        story.is_too_long = list.rows.is_empty();
        story.stretches = stretches(&timeline, &list);
        story.timeline = Some(timeline).filter(|it| !it.gpus.is_empty());
        if story.is_too_long || list.sites.iter().any(|site| !site.range.is_empty()) {
            drop(list);
            let tree = OperatorTree::new(workload, filter)?;
            story.operators = tree.has_ranges().then(|| tree.folded());
        }
        Ok(story)
    }
}

fn stretches(timeline: &JobTimeline, list: &LaunchList) -> Vec<Vec<Stretch>> {
    let places: HashMap<&Arc<str>, usize> = timeline.kernels.iter().zip(0..).collect();
    let kernels = Vec::from_iter(list.sites.iter().map(|site| places[&site.kernel]));
    let rows: HashMap<_, _> = list.by_gpu().collect();
    let most = (MOST_STRETCHES / timeline.gpus.len().max(1)).max(1);
    let of_gpu = |gpu: &GpuTimeline| joined(gpu, rows[&gpu.place], &kernels, most);
    timeline.gpus.iter().map(of_gpu).collect()
}

/// About `most` stretches at most. A gap longer than that share of the span stays exact.
fn joined(gpu: &GpuTimeline, rows: &[LaunchRow], kernels: &[usize], most: usize) -> Vec<Stretch> {
    let grain_ns = match gpu.launches <= most as u64 {
        true => 0,
        false => gpu.span_ns / most as i64 + 1,
    };
    let mut all = Vec::<Stretch>::new();
    let (mut times, mut reached_ns) = (HashMap::<usize, i64>::default(), 0);
    for row in rows.iter().filter(|row| row.is_timed()) {
        let [start_ns, end_ns] = [row.start_ns, row.end_ns()]
            .map(|ns| ns.saturating_sub(gpu.start_ns).clamp(0, gpu.span_ns));
        if start_ns == end_ns {
            continue;
        }
        let (kernel, from_ns) = (kernels[row.site as usize], start_ns.max(reached_ns));
        let joins = |last: &Stretch| end_ns <= from_ns || from_ns - last.start_ns < grain_ns;
        if !all.last().is_some_and(joins) {
            times.clear();
            all.push(Stretch {
                start_ns: from_ns,
                length_ns: 0,
                busy_ns: 0,
                launches: 0,
                kernel,
            });
        }
        reached_ns = reached_ns.max(end_ns);
        let last = all.last_mut().expect("one was there or was added");
        last.length_ns = reached_ns - last.start_ns;
        last.busy_ns += reached_ns - from_ns;
        last.launches += 1;
        let time_ns = times.entry(kernel).or_default();
        *time_ns = time_ns.saturating_add(end_ns - start_ns);
        if times[&kernel] > times[&last.kernel] {
            last.kernel = kernel;
        }
    }
    all
}
