//! Busy and idle time, the longest gaps, and the launches that stand out.

use std::io::{self, Write};

use serde_json::json;

use super::gaps::command_line;
use super::labels::Labels;
use super::page::{ALERT, FAINT, Page, STRONG};
use super::units::{duration, percent};
use super::with_source;
use crate::analysis::launches::LaunchList;
use crate::analysis::timeline::{
    Gap, GapDoubt, GpuTimeline, JobTimeline, Outlier, Pace, SHORT_GAP_NS,
};
use crate::analysis::{StandIn, Workload};
use crate::base::table::{self, Cell, CsvRows, Object, Table, grouped};
use crate::base::text::counted;
use crate::recording::dispatch::Site;

pub(super) const GAPS: &str = "Longest gaps";
pub(super) const OUTLIERS: &str = "Launches that stand out";
const NAME_WIDTH: usize = 40;
const GPU_COLUMNS: [&str; 13] = [
    "host",
    "rank",
    "gpu_id",
    "launches",
    "start_ns",
    "span_ns",
    "busy_ns",
    "idle_pct",
    "short_gaps_ns",
    "collective_ns",
    "exposed_collective_ns",
    "verdict",
    "doubt",
];
const LAUNCH_COLUMNS: [&str; 15] = [
    "host",
    "rank",
    "process",
    "gpu_id",
    "queue",
    "dispatch_id",
    "kernel",
    "code_hash",
    "grid",
    "workgroup",
    "range",
    "operator",
    "start_ns",
    "end_ns",
    "duration_ns",
];

fn time(time_ns: i64) -> String {
    duration(time_ns as f64)
}

/// What comes before any advice on kernels, if the GPU mostly waits.
pub fn pace_warning(timeline: &JobTimeline) -> Option<String> {
    let (gpu, pace) = timeline.pace()?;
    let which = if timeline.gpus.len() > 1 {
        format!("The busiest GPU ({})", gpu.label)
    } else {
        "The GPU".to_owned()
    };
    let idle = format!(
        "{which} is idle {:.0}% of the {} from its first launch to its last",
        gpu.pct(gpu.idle_ns()),
        time(gpu.span_ns)
    );
    match pace {
        Pace::Busy => None,
        Pace::LaunchBound => Some(format!(
            "Bound by launches. {idle}, mostly in gaps under {} us between kernels of {} on average. Launch fewer and larger kernels, or use a HIP graph or torch.compile.",
            SHORT_GAP_NS / 1000,
            time(gpu.busy_ns / gpu.launches as i64)
        )),
        Pace::MostlyIdle => {
            let gap = gpu.gaps.first().map_or_else(String::new, |gap| {
                format!(
                    " The longest gap is {}, before {}.",
                    time(gap.duration_ns),
                    place(&labels_of(timeline), &gap.after, NAME_WIDTH)
                )
            });
            Some(format!("{idle}, so faster kernels gain little.{gap}"))
        }
    }
}

pub(super) fn labels_of(timeline: &JobTimeline) -> Labels<'_> {
    Labels::of(timeline.kernels.iter().map(|name| &**name))
}

/// A kernel, with its operator if there is room.
fn place(labels: &Labels<'_>, site: &Site, width: usize) -> String {
    let operator = site
        .range
        .rsplit('/')
        .next()
        .filter(|name| !name.is_empty() && name.len() <= width / 2);
    match operator {
        Some(operator) => format!(
            "{} in {operator}",
            labels.get(&site.kernel, width - operator.len() - 4)
        ),
        None => labels.get(&site.kernel, width),
    }
}

pub fn doubt_note(timeline: &JobTimeline) -> Option<&'static str> {
    Some(match timeline.doubt? {
        GapDoubt::Counted => {
            "These times come from a counted run. Counting holds each kernel back until the last is read out, so the gaps are partly the profiler's, and say nothing about the job."
        }
        GapDoubt::Incomplete => {
            "The recording lacks launches or their times, as after a pause or a filter. The GPU may have been busy in the gaps."
        }
    })
}

pub fn write_text(
    workload: &Workload,
    timeline: &JobTimeline,
    listed: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let launches = timeline.gpus.iter().map(|gpu| gpu.launches).sum::<u64>();
    let recording = workload.recording();
    page.paragraph(
        STRONG,
        "",
        &format!(
            "{}: {} on {}",
            recording.path.display(),
            counted(launches, "launch"),
            counted(timeline.gpus.len(), "GPU")
        ),
    )?;
    page.notice(workload.stand_in())?;
    if let Some(lead) = pace_warning(timeline).or(doubt_note(timeline).map(str::to_owned)) {
        page.gap()?;
        page.paragraph(ALERT, "", &lead)?;
    }
    if timeline.doubt == Some(GapDoubt::Counted) {
        page.note("A run that is only timed shows the job's own:")?;
        page.line(
            FAINT,
            &format!(
                "  rocpmc profile -n NAME -b 0{} -- {}",
                if recording.has_operators {
                    " --operators"
                } else {
                    ""
                },
                command_line(recording).as_deref().unwrap_or("./app")
            ),
        )?;
    }
    page.gap()?;
    page.table(gpu_table(timeline))?;
    legend(timeline).try_for_each(|text| page.note(&text))?;
    let labels = labels_of(timeline);
    let figures = if timeline.gpus.len() > 1 { 38 } else { 25 };
    let [of_gaps, of_outliers] = [
        page.width.saturating_sub(figures) / 2,
        page.width.saturating_sub(44),
    ]
    .map(|width| width.max(16));
    let lists = [
        (
            GAPS,
            gap_table(timeline, &longest_gaps(timeline, listed), &labels, of_gaps),
        ),
        (
            OUTLIERS,
            outlier_table(
                timeline,
                &worst_outliers(timeline, listed),
                &labels,
                of_outliers,
            ),
        ),
    ];
    for (heading, table) in lists.into_iter().filter(|it| !it.1.rows.is_empty()) {
        page.heading(heading)?;
        page.table(table)?;
    }
    Ok(())
}

pub(super) fn gpu_table(timeline: &JobTimeline) -> Table {
    let mut table = Table::new([
        "gpu",
        "launches",
        "span",
        "busy",
        "idle %",
        "short gaps %",
        "collectives %",
        "alone %",
    ]);
    for gpu in &timeline.gpus {
        let share = |time_ns| percent(Some(gpu.pct(time_ns)));
        let collectives = [gpu.collective_ns, gpu.exposed_collective_ns].map(|ns| {
            if gpu.collective_ns > 0 {
                share(ns)
            } else {
                Cell::Empty
            }
        });
        let figures = [
            gpu.label.as_str().into(),
            gpu.launches.into(),
            Cell::Figure(time(gpu.span_ns)),
            Cell::Figure(time(gpu.busy_ns)),
            share(gpu.idle_ns()),
            share(gpu.short_gaps_ns),
        ];
        table.push([&figures[..], &collectives].concat());
    }
    table.drop_empty_columns();
    table
}

/// What the columns of [`gpu_table`] mean.
pub(super) fn legend(timeline: &JobTimeline) -> impl Iterator<Item = String> {
    let alone = match timeline.gpus.iter().any(|gpu| gpu.collective_ns > 0) {
        true => " alone: no other kernel ran beside the collectives.",
        false => "",
    };
    let columns = format!(
        "idle: no kernel ran, though a copy may have. short gaps: under {} us.{alone}",
        SHORT_GAP_NS / 1000
    );
    let window = "The filters chose the span, from their first launch to their last. Every launch in it counts.";
    [columns]
        .into_iter()
        .chain(timeline.is_window.then(|| window.to_owned()))
}

fn gpu_cell(timeline: &JobTimeline, gpu: &GpuTimeline) -> Cell {
    (timeline.gpus.len() > 1)
        .then_some(gpu.label.as_str())
        .into()
}

pub(super) fn longest_gaps(timeline: &JobTimeline, count: usize) -> Vec<(&GpuTimeline, &Gap)> {
    let gpus = timeline.gpus.iter();
    let mut gaps = Vec::from_iter(gpus.flat_map(|gpu| gpu.gaps.iter().map(move |gap| (gpu, gap))));
    gaps.sort_by_key(|(_, gap)| -gap.duration_ns);
    gaps.truncate(count);
    gaps
}

pub(super) fn gap_table(
    timeline: &JobTimeline,
    gaps: &[(&GpuTimeline, &Gap)],
    labels: &Labels<'_>,
    name_width: usize,
) -> Table {
    let mut table = Table::new(["gpu", "gap", "at", "kernel before", "kernel after"]);
    for (gpu, gap) in gaps {
        let [length, at] =
            [gap.duration_ns, gap.start_ns - gpu.start_ns].map(|ns| Cell::Figure(time(ns)));
        let [before, after] =
            [&gap.before, &gap.after].map(|it| place(labels, it, name_width).into());
        table.push([gpu_cell(timeline, gpu), length, at, before, after]);
    }
    table.drop_empty_columns();
    table
}

pub(super) fn worst_outliers(
    timeline: &JobTimeline,
    count: usize,
) -> Vec<(&GpuTimeline, &Outlier)> {
    let gpus = timeline.gpus.iter();
    let mut all = Vec::from_iter(gpus.flat_map(|gpu| gpu.outliers.iter().map(move |it| (gpu, it))));
    all.sort_by(|(_, a), (_, b)| {
        (b.launch.duration_ns - b.median_ns).total_cmp(&(a.launch.duration_ns - a.median_ns))
    });
    all.truncate(count);
    all
}

pub(super) fn outlier_table(
    timeline: &JobTimeline,
    outliers: &[(&GpuTimeline, &Outlier)],
    labels: &Labels<'_>,
    name_width: usize,
) -> Table {
    let mut table = Table::new(["gpu", "dispatch", "time", "× median", "kernel"]);
    for (gpu, it) in outliers {
        table.push([
            gpu_cell(timeline, gpu),
            it.dispatch_id.into(),
            Cell::Figure(duration(it.launch.duration_ns)),
            Cell::Figure(grouped(it.launch.duration_ns / it.median_ns, 1)),
            place(labels, &it.site, name_width).into(),
        ]);
    }
    table.drop_empty_columns();
    table
}

fn gpu_row(timeline: &JobTimeline, gpu: &GpuTimeline) -> [Cell; GPU_COLUMNS.len()] {
    let verdict = ["busy", "mostly_idle", "launch_bound"][gpu.pace() as usize];
    [
        gpu.place.host.as_str().into(),
        gpu.place.rank.into(),
        gpu.place.gpu_id.into(),
        gpu.launches.into(),
        gpu.start_ns.into(),
        gpu.span_ns.into(),
        gpu.busy_ns.into(),
        gpu.pct(gpu.idle_ns()).into(),
        gpu.short_gaps_ns.into(),
        gpu.collective_ns.into(),
        gpu.exposed_collective_ns.into(),
        timeline.doubt.is_none().then_some(verdict).into(),
        timeline
            .doubt
            .map(|doubt| ["counted", "incomplete"][doubt as usize])
            .into(),
    ]
}

pub fn table(workload: &Workload, timeline: &JobTimeline) -> Table {
    let mut table = Table::new(GPU_COLUMNS);
    timeline
        .gpus
        .iter()
        .for_each(|gpu| table.push(gpu_row(timeline, gpu)));
    with_source(workload, table)
}

pub fn write_json(
    workload: &Workload,
    timeline: &JobTimeline,
    out: &mut dyn Write,
) -> io::Result<()> {
    let gap = |gap: &Gap| {
        json!({
            "start_ns": gap.start_ns,
            "duration_ns": gap.duration_ns,
            "before": gap.before.kernel,
            "after": gap.after.kernel,
            "range_before": gap.before.range,
            "range_after": gap.after.range,
        })
    };
    let gpus = timeline.gpus.iter().map(|gpu| {
        let mut entry = json!(Object(&GPU_COLUMNS, &gpu_row(timeline, gpu)));
        entry["gaps"] = gpu.gaps.iter().map(gap).collect();
        let outliers = gpu.outliers.iter().map(|it| {
            json!({
                "kernel": it.site.kernel,
                "range": it.site.range,
                "dispatch_id": it.dispatch_id,
                "start_ns": it.launch.start_ns,
                "duration_ns": it.launch.duration_ns,
                "median_ns": it.median_ns,
            })
        });
        entry["outliers"] = outliers.collect();
        entry
    });
    let document = json!({"gpus": Vec::from_iter(gpus), "simulated": workload.is_simulated(), "warnings": workload.recording().warnings.to_vec()});
    table::write_json(&document, out)
}

/// A row for each chosen launch.
pub fn write_launches(
    workload: &Workload,
    list: &LaunchList,
    out: &mut dyn Write,
) -> io::Result<()> {
    let source = workload.stand_in().map(StandIn::name);
    let mut csv = CsvRows::new(
        &Vec::from_iter(LAUNCH_COLUMNS.into_iter().chain(source.map(|_| "source"))),
        out,
    )?;
    for row in list.rows.iter().filter(|row| list.identity(row).is_chosen) {
        let (site, has_times) = (list.site(row), !row.duration_ns.is_nan());
        let [grid, workgroup] = site.shape.extents();
        let cells: [Cell; LAUNCH_COLUMNS.len()] = [
            workload.recording().agents[site.agent].host.as_str().into(),
            site.rank.into(),
            site.process.into(),
            site.gpu_id.into(),
            list.identity(row).queue.into(),
            list.identity(row).dispatch_id.into(),
            (*site.kernel).into(),
            (*site.code_hash).into(),
            grid.into(),
            workgroup.into(),
            (*site.range).into(),
            (*site.operator).into(),
            has_times.then_some(row.start_ns).into(),
            has_times.then(|| row.end_ns()).into(),
            has_times.then_some(row.duration_ns as i64).into(),
        ];
        csv.write(&Vec::from_iter(
            cells.into_iter().chain(source.map(Cell::from)),
        ))?;
    }
    csv.finish()
}
