//! The report for a terminal, from the first screen to the last table.

use std::io;

use super::gaps::command_line;
use super::lists;
use super::page::{ALERT, PLAIN, Page, STRONG};
use super::tables::{self, Legend};
use super::units::{duration, percent};
use super::{Report, code, roofline, summary};
use crate::analysis::roofline::BLOCK as ROOFLINE_BLOCK;
use crate::analysis::{Analysis, Group, GroupBy};
use crate::base::table::{Cell, Table, grouped, shorten};
use crate::base::text::{counted, printable};

/// A selection of up to this many metrics is narrow enough to show for more groups.
const NARROW_SELECTION: usize = 100;
pub(super) const GROUPS_IF_NARROW: usize = 10;
const GROUPS_IF_WIDE: usize = 3;

pub fn write_text(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    write_summary(report, page)?;
    if report.workload.is_emulated() {
        return write_groups(report, page);
    }
    write_top_kernels(report, report.options.list_rows, page)?;
    if matches!(report.analysis.by, GroupBy::Gpu | GroupBy::Rank) {
        write_balance(report, page)?;
    }
    if report.options.shows_dispatches {
        write_dispatches(report, page)?;
    }
    if report.options.shows_system {
        write_system(report, page)?;
    }
    roofline::write(report, page)?;
    write_groups(report, page)
}

/// The first screen alone.
pub fn write_summary(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    write_title(report, page)?;
    if let Some(warning) = report.timeline.and_then(super::timeline::pace_warning) {
        page.gap()?;
        page.paragraph(
            ALERT,
            "",
            &format!("{warning} `rocpmc timeline` shows more."),
        )?;
    }
    summary::write(report, page)
}

/// Every kernel, and the first dispatches.
pub fn write_kernel_list(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    write_title(report, page)?;
    write_top_kernels(report, usize::MAX, page)?;
    write_dispatches(report, page)
}

/// `70 launches of 16 kernels`.
pub fn extent(analysis: &Analysis) -> String {
    format!(
        "{} of {}",
        counted(analysis.launch_count(), "launch"),
        counted(analysis.chosen_kernels().count(), "kernel")
    )
}

pub(super) fn title_line(report: &Report<'_>) -> String {
    let Report {
        workload, analysis, ..
    } = report;
    let recording = workload.recording();
    let name = recording
        .name
        .clone()
        .unwrap_or_else(|| recording.path.display().to_string());
    let gpu = report
        .agents()
        .first()
        .map(|&agent| &workload.gpus[agent])
        .map_or_else(String::new, |gpu| match &gpu.model {
            Some(model) => format!(" on {model} ({})", gpu.arch),
            None if gpu.arch.is_empty() => String::new(),
            None => format!(" on {}", gpu.arch),
        });
    format!(
        "{}{gpu}: {}, {}",
        shorten(&name, 30),
        extent(analysis),
        match workload.is_emulated() {
            true => format!(
                "{} instructions",
                grouped(analysis.groups.iter().map(|it| it.instructions).sum(), 0)
            ),
            false => duration(analysis.groups.iter().map(|group| group.time.sum()).sum()),
        },
    )
}

fn write_title(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    page.paragraph(STRONG, "", &title_line(report))?;
    page.notice(report.workload.stand_in())?;
    Ok(())
}

fn write_top_kernels(report: &Report<'_>, rows: usize, page: &mut Page<'_>) -> io::Result<()> {
    page.heading("0.1 Top Kernels")?;
    page.table(lists::top_kernels(report, rows, page.width))?;
    match report
        .analysis
        .chosen_kernels()
        .count()
        .saturating_sub(rows)
    {
        0 => Ok(()),
        more => page.note(&format!("{more} more; --list-stats lists all.")),
    }
}

fn write_dispatches(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    if report.analysis.dispatches.is_empty() {
        return Ok(());
    }
    page.heading("0.2 Dispatch List")?;
    page.table(lists::first_dispatches(report, page.width))?;
    match report.analysis.launch_count() - report.analysis.dispatches.len() as u64 {
        0 => Ok(()),
        more => page.note(&format!("{more} more; --max-stat-num N lists the first N.")),
    }
}

/// How evenly the ranks or GPUs share the work.
fn write_balance(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    let groups = &report.analysis.groups;
    let mean_ns = groups.iter().map(|group| group.time.sum()).sum::<f64>() / groups.len() as f64;
    let above_mean =
        |group: &Group| (mean_ns > 0.0).then(|| (group.time.sum() / mean_ns - 1.0) * 100.0);
    let mut busiest: Vec<&Group> = groups.iter().collect();
    busiest.sort_by(|a, b| b.time.sum().total_cmp(&a.time.sum()));
    let mut table = Table::new([
        report.analysis.by.name(),
        "launches",
        "GPU time",
        "% above the mean",
    ]);
    for group in busiest.iter().take(report.options.list_rows) {
        let time = report.duration(Some(group.time.sum()));
        table.push([
            group.label.as_str().into(),
            group.launch_count.into(),
            time,
            percent(above_mean(group)),
        ]);
    }
    page.heading("Imbalance")?;
    page.table(table)?;
    match (busiest.first(), busiest.last()) {
        (Some(most), Some(least)) if groups.len() > 1 && least.time.sum() > 0.0 => {
            page.note(&format!(
                "Of {}, {} is the busiest, with {} times the GPU time of {}.",
                groups.len(),
                most.label,
                grouped(most.time.sum() / least.time.sum(), 2),
                least.label,
            ))
        }
        _ => Ok(()),
    }
}

/// The facts of the first GPU: the short ones in two columns, the long ones below.
pub fn write_system(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    const LONGEST_IN_COLUMNS: usize = 16;
    let agents = report.agents();
    let Some(&agent) = agents.first() else {
        return Ok(());
    };
    page.heading("1.1 System Info")?;
    let recording = report.workload.recording();
    let facts = lists::labelled_facts(report, agent);
    let (short, mut long): (Vec<_>, Vec<_>) =
        facts.partition(|[_, value]| value.len() <= LONGEST_IN_COLUMNS);
    long.extend(command_line(recording).map(|command| ["Command".into(), command]));
    long.push(["Format".into(), recording.format.clone()]);

    let (left, right) = short.split_at(short.len().div_ceil(2));
    let mut table = Table::new(["fact", "value", "fact", "value"]);
    for (row, entry) in left.iter().enumerate() {
        let texts = entry.iter().chain(right.get(row).into_iter().flatten());
        table.push(
            texts
                .map(|text| Cell::from(text.as_str()))
                .collect::<Vec<_>>(),
        );
    }
    page.table(table)?;
    for [label, value] in long {
        page.line(
            PLAIN,
            &shorten(&printable(&format!("{label}: {value}")), page.width),
        )?;
    }
    match agents.len() {
        1 => Ok(()),
        count => page.note(&format!(
            "This is the first of {count} GPUs; --specs --format csv lists all."
        )),
    }
}

fn write_groups(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    let groups = &report.analysis.groups;
    let shown = match report
        .analysis
        .metrics()
        .filter(|(_, metric)| metric.id.block != ROOFLINE_BLOCK)
        .count()
    {
        0 => return Ok(()),
        1..=NARROW_SELECTION => report.options.detailed_groups.unwrap_or(GROUPS_IF_NARROW),
        _ => report.options.detailed_groups.unwrap_or(GROUPS_IF_WIDE),
    };
    let mut legend = Legend::default();
    for (index, group) in groups.iter().enumerate().take(shown) {
        write_group_heading(report, group, page)?;
        summary::write_for_group(report, index, page)?;
        if let Some(table) = code::mix_table(report, index) {
            page.heading(code::TITLE)?;
            page.table(table)?;
            code::registers_note(report, index).map_or(Ok(()), |note| page.note(&note))?;
        }
        if !tables::write_tables(report, group, page, &mut legend)? {
            page.note("None of the selected metrics was collected for these launches.")?;
        }
    }
    legend.write(page)?;
    if groups.len() > shown {
        page.gap()?;
        let by = report.analysis.by.name();
        page.note(&format!(
            "The tables cover {shown} of {}. --tables all shows every one, and -k RANK or -k NAME chooses kernels.",
            counted(groups.len(), by),
        ))?;
    }
    Ok(())
}

fn write_group_heading(report: &Report<'_>, group: &Group, page: &mut Page<'_>) -> io::Result<()> {
    let lead = match (report.analysis.by, group.kernel_rank) {
        (GroupBy::Kernel, Some(rank)) => format!("Kernel {rank}: "),
        _ => String::new(),
    };
    page.banner(&format!(
        "{lead}{}",
        report.name(&group.label, page.width - 7 - lead.len())
    ))?;
    page.paragraph(PLAIN, "", &describe(group))
}

/// How often and how long a group ran, in what shape and at what clock.
pub(super) fn describe(group: &Group) -> String {
    let mut parts = vec![counted(group.launch_count, "launch")];
    parts.extend(
        group
            .time
            .mean()
            .map(|mean_ns| format!("{} each", duration(mean_ns))),
    );
    parts.extend(
        group
            .time_pct
            .map(|pct| format!("{}% of GPU time", grouped(pct, 1))),
    );
    let mut shapes: Vec<_> = group
        .launches()
        .map(|launches| launches.site.shape)
        .collect();
    shapes.dedup();
    match &shapes[..] {
        _ if group.kernel.is_none() => {}
        _ if group.has_many_shapes() => parts.push("many shapes".into()),
        [shape] => {
            let [grid, workgroup] = shape.extents();
            parts.push(format!("grid {grid}, workgroup {workgroup}"));
        }
        _ => parts.push(counted(shapes.len(), "shape")),
    }
    parts.extend(
        group
            .effective_clock_mhz
            .get()
            .map(|mhz| format!("effective clock {} MHz", grouped(mhz, 0))),
    );
    let short = " Its cycle counts exceed its duration, since they include the profiler's own start and stop.";
    format!(
        "{}.{}",
        parts.join(", "),
        if group.is_short { short } else { "" }
    )
}
