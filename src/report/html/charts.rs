//! The pictures of one kernel, as inline SVG: its launch times, its memory chart, its L2 channels.

use super::Html;
use crate::analysis::Spread;
use crate::catalog::{Row, Stat};
use crate::report::data::MetricRow;
use crate::report::memory_chart::{self as layout, Entry, Link, Unit};
use crate::report::units::{compact, duration};
use crate::report::{Report, channels};

impl Html {
    /// A picture of this size in its own units, with a text alternative.
    pub(super) fn svg(
        &mut self,
        class: &'static str,
        [width, height]: [f64; 2],
        label: &str,
        content: impl FnOnce(&mut Self),
    ) {
        self.raw(format_args!(
            "<svg class=\"{class}\" viewBox=\"0 0 {width} {height}\" role=img aria-label=\""
        ));
        self.text(label);
        self.raw(format_args!("\">"));
        content(self);
        self.raw(format_args!("</svg>"));
    }

    /// `class` is `start`, `middle` or `end`, and may go on with others.
    pub(super) fn svg_text(&mut self, [x, y]: [f64; 2], class: &str, text: &str) {
        self.raw(format_args!("<text x={x:.0} y={y:.0} class=\"{class}\">"));
        self.text(text);
        self.raw(format_args!("</text>"));
    }
}

/// A histogram of durations for each series, on one axis.
pub(in crate::report) fn spread_chart(html: &mut Html, series: &[(&str, &Spread)]) {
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
        return html.element("p", "note", "No durations were recorded.");
    }
    let width = BINS as f64 * BIN_WIDTH;
    html.svg(
        "spread",
        [width, HEIGHT + 18.0],
        "Histogram of launch times",
        |html| {
            for (number, (_, time)) in series.iter().enumerate() {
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
                html.raw(format_args!("<path class=\"bars series{number}\" d=\""));
                for (bin, count) in counts
                    .into_iter()
                    .enumerate()
                    .filter(|(_, count)| *count > 0)
                {
                    let height = (count as f64 / most * HEIGHT).max(2.0);
                    html.raw(format_args!(
                        "M{} {HEIGHT}v-{height:.0}h8v{height:.0}z",
                        bin as f64 * BIN_WIDTH
                    ));
                }
                html.raw(format_args!("\"/>"));
            }
            html.raw(format_args!("<path class=axis d=\"M0 {HEIGHT}h{width}\"/>"));
            html.svg_text([0.0, HEIGHT + 14.0], "start", &duration(shortest));
            html.svg_text([width, HEIGHT + 14.0], "end", &duration(longest));
        },
    );
    for (number, (name, time)) in series.iter().enumerate() {
        if let Some([low, median, high]) = time
            .quantiles([0.25, 0.5, 0.75])
            .map(|quartiles| quartiles.map(duration))
        {
            html.raw(format_args!("<p class=\"note key series{number}\">"));
            html.text(&format!(
                "{name}: median {median}; half lie from {low} to {high}"
            ));
            html.raw(format_args!("</p>"));
        }
    }
}

pub(super) fn memory_chart(report: &Report<'_>, rows: &[MetricRow<'_>], html: &mut Html) {
    let at = |column: usize, line: usize| [column as f64 * 10.0, line as f64 * 19.0];
    let entries = |html: &mut Html, [column, line, width]: [usize; 3], entries: &[Entry]| {
        for (offset, (label, name)) in entries
            .iter()
            .enumerate()
            .filter(|(_, (label, _))| !label.is_empty())
        {
            let [x, y] = at(column, line + offset);
            html.svg_text([x, y + 17.0], "faint", label);
            html.svg_text(
                [at(column + width, 0)[0], y + 17.0],
                "end",
                &layout::figure_of(rows, name),
            );
        }
    };
    html.svg(
        "memory",
        at(layout::WIDTH, layout::HEIGHT),
        "Memory chart; table 3.1 has its numbers",
        |html| {
            for Unit {
                title,
                frame: [column, line, width, height],
                entries: own,
            } in &layout::UNITS
            {
                let ([x, y], [w, h]) = (at(*column, *line), at(*width, *height));
                html.raw(format_args!(
                    "<rect x={} y={} width={} height={} rx=6></rect>",
                    x + 1.0,
                    y + 1.0,
                    w - 2.0,
                    h - 2.0
                ));
                html.svg_text([x + 10.0, y + 18.0], "strong", title);
                entries(html, [column + 1, line + 1, width - 2], own);
            }
            for Link {
                place: [column, line, width],
                entries: own,
            } in &layout::LINKS
            {
                let [x, y] = at(*column, *line);
                html.raw(format_args!(
                    "<path class=link d=\"M{x} {}h{}l-7-5m7 5l-7 5\"/>",
                    y + 13.0,
                    at(*width, 0)[0]
                ));
                entries(html, [column + 1, line + 1, width - 2], own);
            }
            let [x, y] = at(layout::HBM_LINK[0], layout::HBM_LINK[1]);
            html.raw(format_args!(
                "<path class=link d=\"M{x} {y}v19l-5-7m5 7l5-7\"/>"
            ));
        },
    );
    html.element("p", "note", &layout::caption(report));
}

/// A square for each channel of the table's first metric, 16 to a row as on one XCD. The colour
/// runs from zero to the highest value, so that an even load looks even.
pub(super) fn heat_map(report: &Report<'_>, rows: &[MetricRow<'_>], html: &mut Html) {
    const SHADES: f64 = 9.0;
    let metric = channels::metrics_of(rows)[0];
    let of_metric = rows.iter().filter(|row| std::ptr::eq(row.metric, metric));
    let values: Vec<(u32, Option<f64>)> = of_metric
        .filter_map(|row| match row.id.row {
            Row::Number(channel) => Some((channel, report.value(row, Stat::Avg).get())),
            Row::EachChannel => None,
        })
        .collect();
    let highest = values
        .iter()
        .filter_map(|(_, value)| *value)
        .fold(0.0, f64::max);
    if highest == 0.0 {
        return;
    }
    html.raw(format_args!("<div class=heat role=img aria-label=\"Heat map of L2 channels; the table below sums it up\">"));
    for (channel, value) in values {
        let shade = value.map_or(0.0, |value| (value / highest * SHADES).round().max(0.0));
        let figure = value.map_or("-".into(), |value| report.figure(value));
        html.raw(format_args!(
            "<i class=h{shade} title=\"{channel}: {figure}\"></i>"
        ));
    }
    html.raw(format_args!("</div>"));
    let scale = format!(
        "{} by channel, 16 to a row: from 0 (pale) to {} {} (deep).",
        metric.title,
        report.figure(highest),
        compact(&report.unit(metric))
    );
    html.element("p", "note", &scale);
}
