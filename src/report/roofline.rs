//! Block 4 as plots: their geometry, which HTML shares, and their form in a terminal.

use std::io;

use super::Report;
use super::canvas::Canvas;
use super::page::{PLAIN, Page};
use super::units::{abbreviated, percent};
use crate::analysis::roofline::{Point, Roof, Roofline};
use crate::base::table::{Cell, Table, grouped};

/// A data type gets no plot if no group reaches this share of its ceiling, unless none does.
const NOTABLE_SHARE_OF_CEILING: f64 = 0.001;
const PLOT_ROWS: usize = 15;
const AXIS_COLUMNS: usize = 7;

/// The roofline of one data type on one unit.
pub(super) struct Plot<'a> {
    pub pipe: &'a Roof,
    pub levels: &'a [Roof],
    /// With the positions of their groups, heaviest first.
    pub points: Vec<(usize, Point)>,
    /// The ends of each axis, as powers of ten.
    pub intensity_decades: [i32; 2],
    pub rate_decades: [i32; 2],
}

/// The plots for the heaviest groups, the data type with the most time at its ceiling first.
pub(super) fn plots<'a>(report: &Report<'a>, group_count: usize) -> Vec<Plot<'a>> {
    let Some(roofline @ Roofline { levels, pipes }) = report.roofline else {
        return Vec::new();
    };
    let groups = &report.analysis.groups;
    let mut heaviest: Vec<usize> = (0..groups.len()).collect();
    heaviest.sort_by(|&a, &b| groups[b].time.sum().total_cmp(&groups[a].time.sum()));
    let mut points_by_pipe = vec![Vec::new(); pipes.len()];
    for index in heaviest.into_iter().take(group_count) {
        let code = report.diagnoses.get(index).and_then(|it| it.code.as_ref());
        let packing = |pipe: &Roof| code.map_or(1.0, |code| pipe.packing(code.packing));
        for ((points, pipe), point) in points_by_pipe
            .iter_mut()
            .zip(pipes)
            .zip(roofline.points(report.analysis, &groups[index]))
        {
            points.extend(point.map(|point| (index, point.with_operations_times(packing(pipe)))));
        }
    }
    let share = |point: &Point| point.ceiling.map_or(1.0, |ceiling| point.rate / ceiling);
    let is_notable = |plot: &Plot<'_>| {
        plot.points
            .iter()
            .any(|(_, point)| share(point) >= NOTABLE_SHARE_OF_CEILING)
    };
    let weight = |plot: &Plot<'_>| {
        plot.points
            .iter()
            .map(|(index, point)| share(point) * groups[*index].time.sum())
            .sum::<f64>()
    };
    let mut plots: Vec<Plot<'a>> = pipes
        .iter()
        .zip(points_by_pipe)
        .filter_map(|(pipe, points)| Plot::new(pipe, levels, points))
        .collect();
    if plots.iter().any(is_notable) {
        plots.retain(is_notable);
    }
    plots.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    plots
}

impl<'a> Plot<'a> {
    fn new(pipe: &'a Roof, levels: &'a [Roof], points: Vec<(usize, Point)>) -> Option<Self> {
        let first = &points.first()?.1;
        let ridges = first
            .levels
            .iter()
            .filter_map(|level| Some(first.ceiling? / level.ceiling?));
        let intensities = points
            .iter()
            .flat_map(|(_, point)| &point.levels)
            .filter_map(|level| level.intensity);
        let rates = points.iter().map(|(_, point)| point.rate).chain(
            first
                .ceiling
                .into_iter()
                .flat_map(|ceiling| [ceiling, ceiling / 20.0]),
        );
        let (intensity_decades, rate_decades) =
            (decades(intensities.chain(ridges)), decades(rates));
        Some(Self {
            pipe,
            levels,
            points,
            intensity_decades,
            rate_decades,
        })
    }

    pub fn ceiling(&self) -> Option<f64> {
        self.points[0].1.ceiling
    }

    pub fn bandwidth(&self, level: usize) -> Option<f64> {
        self.points[0].1.levels[level].ceiling
    }

    /// From 0 at the left to 1 at the right.
    pub fn x(&self, intensity: f64) -> f64 {
        position(intensity, self.intensity_decades)
    }

    /// From 0 at the bottom to 1 at the top.
    pub fn y(&self, rate: f64) -> f64 {
        position(rate, self.rate_decades)
    }

    /// Each ceiling, with where it came from.
    pub fn ceilings_text(&self) -> String {
        let own = self.ceiling().map(|ceiling| {
            format!(
                "{} {} GOP/s ({})",
                self.pipe.title,
                grouped(ceiling, 0),
                self.pipe.source()
            )
        });
        let levels = self.levels.iter().enumerate().filter_map(|(index, level)| {
            Some(format!(
                "{} {} GB/s ({})",
                level.title,
                grouped(self.bandwidth(index)?, 0),
                level.source()
            ))
        });
        let known: Vec<String> = own.into_iter().chain(levels).collect();
        let ceilings = if known.is_empty() {
            "unknown; give the clocks with --specs-correction".to_owned()
        } else {
            known.join(", ")
        };
        format!(
            "Ceilings: {ceilings}. {}",
            self.pipe.caveat().unwrap_or_default()
        )
    }

    /// A row for each point: its rate, its intensities, and how close it is to the roof above it.
    pub fn table(&self, report: &Report<'_>, name_width: usize) -> Table {
        let levels = self
            .levels
            .iter()
            .map(|level| format!("OP/B {}", level.title));
        let lead = ["#", report.analysis.by.name(), "GOP/s"].map(String::from);
        let mut table = Table::new(
            lead.into_iter()
                .chain(levels)
                .chain(["roof", "% of roof"].map(String::from)),
        );
        let figure = |number: f64| Cell::Figure(report.figure(number));
        for (index, point) in &self.points {
            let name = report.name(&report.analysis.groups[*index].label, name_width);
            let mut cells = vec![
                report.number_of(*index).into(),
                name.into(),
                figure(point.rate),
            ];
            cells.extend(
                point
                    .levels
                    .iter()
                    .map(|level| Cell::from(level.intensity.map(figure))),
            );
            cells.push(
                point
                    .roof()
                    .map(|(_, level)| level.map_or("compute", |level| self.levels[level].title))
                    .into(),
            );
            cells.push(percent(
                point.roof().map(|(roof, _)| point.rate / roof * 100.0),
            ));
            table.push(cells);
        }
        table.drop_empty_columns();
        table
    }
}

/// Whole decades round these values, with a margin.
fn decades(values: impl Iterator<Item = f64>) -> [i32; 2] {
    let powers = values.map(f64::log10).filter(|power| power.is_finite());
    let range = powers.fold(None, |range: Option<(f64, f64)>, power| {
        Some(range.map_or((power, power), |(low, high)| {
            (low.min(power), high.max(power))
        }))
    });
    range.map_or([-1, 1], |(low, high)| {
        [(low - 0.1).floor() as i32, (high + 0.1).ceil() as i32]
    })
}

fn position(value: f64, [low, high]: [i32; 2]) -> f64 {
    (value.log10() - f64::from(low)) / f64::from(high - low)
}

fn decade_label(power: i32) -> String {
    match power {
        -1 => "0.1".to_owned(),
        -2..=17 => abbreviated(10_f64.powi(power)),
        _ => format!("1e{power}"),
    }
}

pub(super) fn write(report: &Report<'_>, page: &mut Page<'_>) -> io::Result<()> {
    let plots = plots(report, report.options.list_rows);
    let is_alone = report
        .analysis
        .blocks
        .iter()
        .filter(|block| !block.tables.is_empty())
        .count()
        == 1;
    if plots.is_empty() && report.roofline.is_some() && is_alone {
        page.heading("4 Roofline")?;
        return page.note(
            "No operation of the chosen data types was counted, so there is no point to draw.",
        );
    }
    let shown = if is_alone { plots.len() } else { 1 };
    for plot in plots.iter().take(shown) {
        page.heading(&format!("4 Roofline: {}", plot.pipe.title))?;
        draw(report, plot, page.width)
            .lines()
            .try_for_each(|line| page.line(PLAIN, &line))?;
        page.table(
            plot.table(
                report,
                (page.width - 45)
                    .saturating_sub(10 * plot.levels.len())
                    .max(16),
            ),
        )?;
        page.note(&plot.ceilings_text())?;
    }
    let others: Vec<&str> = plots
        .iter()
        .skip(shown)
        .map(|plot| plot.pipe.title)
        .collect();
    if others.is_empty() {
        Ok(())
    } else {
        page.note(&format!("--roof-only also draws {}.", others.join(", ")))
    }
}

/// GOP/s over operations per byte, both logarithmic. Points stand at the first level's intensity.
fn draw(report: &Report<'_>, plot: &Plot<'_>, width: usize) -> Canvas {
    let columns = width.min(100) - AXIS_COLUMNS - 6;
    let mut canvas = Canvas::new(width, PLOT_ROWS + 3);
    let column_of = |x: f64| AXIS_COLUMNS + 1 + (x * (columns - 1) as f64).round() as usize;
    let row_of = |y: f64| {
        (0.0..=1.0)
            .contains(&y)
            .then(|| ((1.0 - y) * (PLOT_ROWS - 1) as f64).round() as usize)
    };

    (0..PLOT_ROWS).for_each(|row| canvas.put(AXIS_COLUMNS, row, "│"));
    canvas.put(
        AXIS_COLUMNS,
        PLOT_ROWS,
        &format!("└{}", "─".repeat(columns)),
    );
    for power in plot.rate_decades[0]..=plot.rate_decades[1] {
        let row = row_of(plot.y(10_f64.powi(power)).clamp(0.0, 1.0)).unwrap_or(0);
        canvas.put(0, row, &format!("{:>6} ┤", decade_label(power)));
    }
    for power in plot.intensity_decades[0]..=plot.intensity_decades[1] {
        let column = column_of(plot.x(10_f64.powi(power)));
        canvas.put(column, PLOT_ROWS, "┬");
        canvas.put(column, PLOT_ROWS + 1, &decade_label(power));
    }
    let Some(level) = plot.levels.first() else {
        return canvas;
    };
    canvas.put(
        AXIS_COLUMNS + 1,
        PLOT_ROWS + 2,
        &format!(
            "GOP/s over operations per {} byte; -m LEVEL draws another level",
            level.title
        ),
    );

    let [low, high] = plot.intensity_decades.map(f64::from);
    for step in 0..columns {
        let x = step as f64 / (columns - 1) as f64;
        let sloped = plot
            .bandwidth(0)
            .map(|bandwidth| (bandwidth * 10_f64.powf(low + x * (high - low)), "·"));
        let roof = sloped
            .into_iter()
            .chain(plot.ceiling().map(|ceiling| (ceiling, "─")))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((row, stroke)) =
            roof.and_then(|(rate, stroke)| Some((row_of(plot.y(rate))?, stroke)))
        {
            canvas.put(column_of(x), row, stroke);
        }
    }
    for (index, point) in plot.points.iter().rev() {
        let (Some(intensity), Some(row)) = (point.levels[0].intensity, row_of(plot.y(point.rate)))
        else {
            continue;
        };
        let mut mark = report.number_of(*index).to_string();
        if report.options.names_points {
            mark = format!(
                "{mark} {}",
                report.name(&report.analysis.groups[*index].label, 16)
            );
        }
        canvas.put(column_of(plot.x(intensity)), row, &mark);
    }
    canvas
}
