//! The roofline as SVG, with every memory level in one picture.

use super::{Html, NAME_WIDTH};
use crate::report::Report;
use crate::report::roofline::{Plot, decade_label, plots};

const MOST_POINTS: usize = 200;
/// Only the heaviest get their number beside them; the others have it as a tooltip.
const LABELLED_POINTS: usize = 12;
const SIZE: [f64; 2] = [900.0, 400.0];
const LEFT: f64 = 60.0;
const RIGHT: f64 = 880.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 358.0;

pub(super) fn write(report: &Report<'_>, html: &mut Html) {
    for (number, plot) in plots(report, MOST_POINTS).iter().enumerate() {
        if number == 0 {
            html.element("h2", "", "Roofline");
        }
        html.fold(plot.pipe.title, number == 0, |html| {
            html.svg(
                "roofline",
                SIZE,
                "Roofline; the table below has its points",
                |html| {
                    axes(plot, html);
                    roofs(plot, html);
                    points(report, plot, html);
                },
            );
            html.element("p", "note", &plot.ceilings_text());
            html.raw(format_args!("<div class=list tabindex=0>"));
            html.table(&plot.table(report, NAME_WIDTH));
            html.raw(format_args!("</div>"));
        });
    }
}

fn place(plot: &Plot<'_>, intensity: f64, rate: f64) -> [f64; 2] {
    [
        LEFT + plot.x(intensity) * (RIGHT - LEFT),
        BOTTOM - plot.y(rate) * (BOTTOM - TOP),
    ]
}

fn axes(plot: &Plot<'_>, html: &mut Html) {
    for power in plot.intensity_decades[0]..=plot.intensity_decades[1] {
        let [x, _] = place(plot, 10_f64.powi(power), 1.0);
        html.raw(format_args!(
            "<path class=grid d=\"M{x:.0} {TOP}V{BOTTOM}\"/>"
        ));
        html.svg_text([x, BOTTOM + 16.0], "middle faint", &decade_label(power));
    }
    for power in plot.rate_decades[0]..=plot.rate_decades[1] {
        let [_, y] = place(plot, 1.0, 10_f64.powi(power));
        html.raw(format_args!(
            "<path class=grid d=\"M{LEFT} {y:.0}H{RIGHT}\"/>"
        ));
        html.svg_text([LEFT - 6.0, y + 4.0], "end faint", &decade_label(power));
    }
    html.svg_text(
        [LEFT, BOTTOM + 36.0],
        "faint",
        "GOP/s over operations per byte of",
    );
    for (index, level) in plot.levels.iter().enumerate() {
        html.svg_text(
            [LEFT + 230.0 + 60.0 * index as f64, BOTTOM + 36.0],
            &format!("strong series{index}"),
            &format!("● {}", level.title),
        );
    }
}

fn roofs(plot: &Plot<'_>, html: &mut Html) {
    let [least_intensity, most_intensity] = plot.intensity_decades.map(|power| 10_f64.powi(power));
    let [least_rate, most_rate] = plot.rate_decades.map(|power| 10_f64.powi(power));
    let top = plot.ceiling().unwrap_or(most_rate);
    let mut leftmost_ridge = most_intensity;
    for (index, bandwidth) in
        (0..plot.levels.len()).filter_map(|index| Some((index, plot.bandwidth(index)?)))
    {
        let ends = [
            (least_rate / bandwidth).max(least_intensity),
            (top / bandwidth).min(most_intensity),
        ];
        let [[x1, y1], [x2, y2]] =
            ends.map(|intensity| place(plot, intensity, intensity * bandwidth));
        html.raw(format_args!(
            "<path class=\"roof series{index}\" d=\"M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}\"/>"
        ));
        leftmost_ridge = leftmost_ridge.min(ends[1]);
    }
    if let Some(ceiling) = plot.ceiling() {
        let [x, y] = place(
            plot,
            if leftmost_ridge < most_intensity {
                leftmost_ridge
            } else {
                least_intensity
            },
            ceiling,
        );
        html.raw(format_args!(
            "<path class=roof d=\"M{x:.1} {y:.1}H{RIGHT}\"/>"
        ));
        html.svg_text(
            [RIGHT - 4.0, y - 6.0],
            "end",
            &format!("{} ({})", plot.pipe.title, plot.pipe.source()),
        );
    }
}

fn points(report: &Report<'_>, plot: &Plot<'_>, html: &mut Html) {
    for (order, (group, point)) in plot.points.iter().enumerate().rev() {
        let (number, label) = (
            report.number_of(*group),
            &report.analysis.groups[*group].label,
        );
        let intensities = point
            .levels
            .iter()
            .enumerate()
            .filter_map(|(index, level)| Some((index, level.intensity?)));
        for (nth, (index, intensity)) in intensities.enumerate() {
            let [x, y] = place(plot, intensity, point.rate);
            html.raw(format_args!(
                "<circle class=series{index} cx={x:.1} cy={y:.1} r=5>"
            ));
            html.element(
                "title",
                "",
                &format!("{number} {}", report.name(label, NAME_WIDTH)),
            );
            html.raw(format_args!("</circle>"));
            if nth == 0 && order < LABELLED_POINTS {
                let name = if report.options.names_points {
                    report.name(label, 24)
                } else {
                    String::new()
                };
                html.svg_text([x + 8.0, y + 14.0], "", &format!("{number} {name}"));
            }
        }
    }
}
