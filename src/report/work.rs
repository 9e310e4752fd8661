//! What the emulated GPU has counted: for each kernel on the first screen, and for each line in `source`.

use std::io;

use super::Report;
use super::page::{Page, STRONG};
use super::source::{By, Sources, known, position, rows, titles};
use super::summary::top_finding;
use super::units::{abbreviated, percent};
use crate::analysis::hot_lines::{HotLines, Spot};
use crate::analysis::{Diagnosis, Group, Workload};
use crate::base::table::{Cell, Table, grouped, shorten};
use crate::base::text::counted;
use crate::recording::dispatch::Measure;

pub(super) const LEGEND: &str = "instr %: the share of all instructions. FLOPs and bytes are those of a launch. `rocpmc source` shows the counts by line.";
pub(super) const LINES_LEGEND: &str = "lines: the cache lines of each access. extra: those beyond what its bytes would fill. conflicts: cycles lost in LDS.";

fn short(count: Option<f64>) -> Cell {
    count.map_or(Cell::Empty, |count| Cell::Figure(abbreviated(count)))
}

pub(super) fn kernel_table(
    report: &Report<'_>,
    shown: &[(usize, &Group, &Diagnosis)],
    name_width: usize,
) -> Table {
    let by = report.analysis.by.name();
    let mut table = Table::new([
        "#",
        by,
        "instr %",
        "launches",
        "FLOPs",
        "bytes",
        "lanes %",
        "top finding",
    ]);
    for &(index, group, diagnosis) in shown {
        let figure = |name| diagnosis.figures.get(name).copied();
        table.push([
            report.number_of(index).into(),
            report.name(&group.label, name_width).into(),
            percent(group.instructions_pct),
            group.launch_count.into(),
            short(figure("flops")),
            short(figure("bytes")),
            percent(figure("active_lanes")),
            top_finding(diagnosis).unwrap_or("-").into(),
        ]);
    }
    table
}

/// A line may cost much with few instructions, if each of them takes many cycles or cache lines.
pub(super) fn cost(spot: &Spot) -> u64 {
    let measures = [
        Measure::Executions,
        Measure::ConflictCycles,
        Measure::ExtraCacheLines,
    ];
    measures.map(|it| spot.count(it)).iter().sum()
}

/// Lists `listed` rows for each of as many kernels.
pub fn write_lines(
    workload: &Workload,
    lines: &HotLines,
    by: By,
    listed: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let (path, all) = (
        workload.recording().path.display(),
        grouped(lines.samples as f64, 0),
    );
    page.paragraph(STRONG, "", &format!("{path}: {all} instructions"))?;
    page.notice(workload.stand_in())?;
    let mut sources = Sources::of_workload(workload);
    let titles = titles(lines, listed, page.width.saturating_sub(32));
    for (kernel, title) in lines.kernels.iter().zip(titles) {
        page.heading(&format!(
            "{title}: {}",
            counted(kernel.samples, "instruction")
        ))?;
        let by = by.within(kernel);
        let mut rows = rows(kernel, by);
        rows.sort_by_key(|spot| std::cmp::Reverse(cost(spot)));
        rows.truncate(listed);
        let mut table = count_table(&rows);
        table.columns.extend(["line", "code"].map(String::from));
        for (row, Spot { place, .. }) in table.rows.iter_mut().zip(&rows) {
            let offset = place.offset.map(|it| format!("{it:#x}"));
            row.extend([
                position(place).or(offset).into(),
                known(&shorten(&sources.code_of(place, by), page.width / 2 - 10)),
            ]);
        }
        table.drop_empty_columns();
        page.table(table)?;
    }
    page.note(&format!("{LINES_LEGEND} --format csv lists all."))
}

/// A row of counts for each spot.
pub(super) fn count_table(spots: &[Spot]) -> Table {
    let mut table = Table::new([
        "instr",
        "lanes %",
        "FLOPs",
        "bytes",
        "lines",
        "extra",
        "conflicts",
    ]);
    for spot in spots {
        let some = |measure| Some(spot.count(measure) as f64).filter(|&count| count > 0.0);
        let lanes = some(Measure::Lanes)
            .map(|on| 100.0 * on / (on + spot.count(Measure::IdleLanes) as f64));
        table.push([
            short(some(Measure::Executions)),
            lanes.map_or(Cell::Empty, |pct| Cell::Figure(grouped(pct, 0))),
            short(some(Measure::Flops)),
            short(some(Measure::Bytes)),
            short(some(Measure::CacheLines)),
            short(some(Measure::ExtraCacheLines)),
            short(some(Measure::ConflictCycles)),
        ]);
    }
    table
}
