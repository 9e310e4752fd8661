//! The pictures of one kernel: its launch times, its memory chart, its L2 channels.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::markup::{note, svg, svg_path, svg_text};
use super::pages::Picture;
use crate::analysis::Spread;
use crate::catalog::{Row, Stat};
use crate::report::data::MetricRow;
use crate::report::memory_chart::{self as layout, Entry, Link, Unit};
use crate::report::units::{abbreviated, compact, duration};
use crate::report::{Report, channels};

/// A histogram of durations for each series, on one axis.
pub fn spread_chart(series: &[(&str, &Spread)]) -> Markup {
    const BINS: usize = 40;
    const BIN_WIDTH: f64 = 9.0;
    const HEIGHT: f64 = 80.0;
    let shortest = series
        .iter()
        .filter_map(|(_, time)| time.min())
        .fold(f64::INFINITY, f64::min);
    let longest = series
        .iter()
        .filter_map(|(_, time)| time.max())
        .fold(0.0, f64::max);
    if longest == 0.0 {
        return note("No durations were recorded.");
    }
    let width = BINS as f64 * BIN_WIDTH;
    let bars = |time: &Spread| -> String {
        let mut counts = [0; BINS];
        for (value, count) in time.distribution() {
            let place = if longest > shortest {
                (value - shortest) / (longest - shortest)
            } else {
                0.5
            };
            counts[((place * BINS as f64) as usize).min(BINS - 1)] += count;
        }
        let most = counts.into_iter().max().unwrap_or(1) as f64;
        let bar = |(bin, count): (usize, u64)| {
            let (x, height) = (
                bin as f64 * BIN_WIDTH,
                (count as f64 / most * HEIGHT).max(2.0),
            );
            (count > 0).then(|| format!("M{x} {HEIGHT}v-{height:.0}h8v{height:.0}z"))
        };
        counts.into_iter().enumerate().filter_map(bar).collect()
    };
    html! {
        (svg("spread", [width, HEIGHT + 18.0], "Histogram of launch times", html! {
            @for (number, (_, time)) in series.iter().enumerate() {
                (svg_path(&format!("bars series{number}"), &bars(time)))
            }
            (svg_path("axis", &format!("M0 {HEIGHT}h{width}")))
            (svg_text([0.0, HEIGHT + 14.0], "start", &duration(shortest)))
            (svg_text([width, HEIGHT + 14.0], "end", &duration(longest)))
        }))
        @for (number, (name, time)) in series.iter().enumerate() {
            @if let Some(quartiles) = time.quantiles([0.25, 0.5, 0.75]) {
                @let [low, median, high] = quartiles.map(duration);
                p class={ "note key series" (number) } {
                    (name) ": median " (median) "; half lie from " (low) " to " (high)
                }
            }
        }
    }
}

/// The memory chart without its figures, which all kernels share.
pub(super) fn memory_frame() -> Markup {
    let at = |column: usize, line: usize| [column as f64 * 10.0, line as f64 * 19.0];
    let entries = |[column, line, width]: [usize; 3], entries: &[Entry]| {
        html! {
            @for (offset, (label, _)) in entries.iter().enumerate() {
                @if !label.is_empty() {
                    @let [x, y] = at(column, line + offset);
                    (svg_text([x, y + 17.0], "faint", label))
                    (svg_text([at(column + width, 0)[0], y + 17.0], "end figure", ""))
                }
            }
        }
    };
    let picture = html! {
        @for Unit { title, frame: [column, line, width, height], entries: own } in &layout::UNITS {
            @let ([x, y], [w, h]) = (at(*column, *line), at(*width, *height));
            rect x=(x + 1.0) y=(y + 1.0) width=(w - 2.0) height=(h - 2.0) rx="6" {}
            (svg_text([x + 10.0, y + 18.0], "strong", title))
            (entries([column + 1, line + 1, width - 2], own))
        }
        @for Link { place: [column, line, width], entries: own } in &layout::LINKS {
            @let [x, y] = at(*column, *line);
            (svg_path("link", &format!("M{x} {}h{}l-7-5m7 5l-7 5", y + 13.0, at(*width, 0)[0])))
            (entries([column + 1, line + 1, width - 2], own))
        }
        @let [x, y] = at(layout::HBM_LINK[0], layout::HBM_LINK[1]);
        (svg_path("link", &format!("M{x} {y}v19l-5-7m5 7l5-7")))
    };
    let size = at(layout::WIDTH, layout::HEIGHT);
    html! { .scroll { (svg("memory", size, "Memory chart; the table below has its numbers", picture)) } }
}

pub(super) fn memory_chart(report: &Report<'_>, rows: &[MetricRow<'_>]) -> Picture {
    let of_units = layout::UNITS.iter().flat_map(|unit| unit.entries);
    let entries = of_units.chain(layout::LINKS.iter().flat_map(|link| link.entries));
    let labelled = entries.filter(|(label, _)| !label.is_empty());
    let figures = labelled.map(|(_, name)| layout::figure_of(rows, name));
    Picture::MemoryChart(
        [layout::caption(report)]
            .into_iter()
            .chain(figures)
            .collect(),
    )
}

/// The channels of the table's first metric: its title, the highest value with its unit, the
/// first channel's number, and then each one's value.
pub(super) fn heat_map(report: &Report<'_>, rows: &[MetricRow<'_>]) -> Option<Picture> {
    let metric = channels::metrics_of(rows)[0];
    let of_metric = rows.iter().filter(|row| std::ptr::eq(row.metric, metric));
    let values: BTreeMap<u32, f64> = of_metric
        .filter_map(|row| match row.id.row {
            Row::Number(channel) => Some((channel, report.value(row, Stat::Avg).get()?)),
            Row::EachChannel => None,
        })
        .collect();
    let highest = values
        .values()
        .copied()
        .reduce(f64::max)
        .filter(|&it| it > 0.0)?;
    let (first, last) = (*values.keys().next()?, *values.keys().next_back()?);
    let scale = format!(
        "{} {}",
        report.figure(highest),
        compact(&report.unit(metric))
    );
    let figures =
        (first..=last).map(|at| values.get(&at).map_or("-".into(), |&it| abbreviated(it)));
    let head = [metric.title.clone(), scale, first.to_string()];
    Some(Picture::HeatMap(head.into_iter().chain(figures).collect()))
}
