//! The roofline as SVG, with every memory level in one picture.

use maud::{Markup, html};

use super::NAME_WIDTH;
use super::markup::{Text, fold, note, svg, svg_path, svg_text, table};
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

pub(super) fn pictures(report: &Report<'_>) -> Markup {
    html! {
        @for (number, plot) in plots(report, MOST_POINTS).iter().enumerate() {
            @if number == 0 { h2 { "Roofline" } }
            @let picture = html! { (axes(plot)) (roofs(plot)) (points(report, plot)) };
            (fold(plot.pipe.title, number == 0, html! {
                (svg("roofline", SIZE, "Roofline; the table below has its points", picture))
                (note(&plot.ceilings_text()))
                .list tabindex="0" { (table(&plot.table(report, NAME_WIDTH))) }
            }))
        }
    }
}

fn place(plot: &Plot<'_>, intensity: f64, rate: f64) -> [f64; 2] {
    [
        LEFT + plot.x(intensity) * (RIGHT - LEFT),
        BOTTOM - plot.y(rate) * (BOTTOM - TOP),
    ]
}

fn axes(plot: &Plot<'_>) -> Markup {
    html! {
        @for power in plot.intensity_decades[0]..=plot.intensity_decades[1] {
            @let [x, _] = place(plot, 10_f64.powi(power), 1.0);
            (svg_path("grid", &format!("M{x:.0} {TOP}V{BOTTOM}")))
            (svg_text([x, BOTTOM + 16.0], "middle faint", &decade_label(power)))
        }
        @for power in plot.rate_decades[0]..=plot.rate_decades[1] {
            @let [_, y] = place(plot, 1.0, 10_f64.powi(power));
            (svg_path("grid", &format!("M{LEFT} {y:.0}H{RIGHT}")))
            (svg_text([LEFT - 6.0, y + 4.0], "end faint", &decade_label(power)))
        }
        (svg_text([LEFT, BOTTOM + 36.0], "faint", "Intensity, in operations per byte of"))
        text transform={ "translate(14 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } class="middle faint" { "Rate, in GOP/s" }
        @for (index, level) in plot.levels.iter().enumerate() {
            @let at = [LEFT + 230.0 + 60.0 * index as f64, BOTTOM + 36.0];
            (svg_text(at, &format!("strong series{index}"), &format!("● {}", level.title)))
        }
    }
}

fn roofs(plot: &Plot<'_>) -> Markup {
    let [least_intensity, most_intensity] = plot.intensity_decades.map(|power| 10_f64.powi(power));
    let [least_rate, most_rate] = plot.rate_decades.map(|power| 10_f64.powi(power));
    let top = plot.ceiling().unwrap_or(most_rate);
    let slopes = (0..plot.levels.len()).filter_map(|index| Some((index, plot.bandwidth(index)?)));
    let ridges = slopes.clone().map(|(_, bandwidth)| top / bandwidth);
    let leftmost_ridge = ridges
        .reduce(f64::min)
        .filter(|ridge| *ridge < most_intensity);
    html! {
        @for (index, bandwidth) in slopes {
            @let ends = [(least_rate / bandwidth).max(least_intensity), (top / bandwidth).min(most_intensity)];
            @let [[x1, y1], [x2, y2]] = ends.map(|intensity| place(plot, intensity, intensity * bandwidth));
            (svg_path(&format!("roof series{index}"), &format!("M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}")))
        }
        @if let Some(ceiling) = plot.ceiling() {
            @let [x, y] = place(plot, leftmost_ridge.unwrap_or(least_intensity), ceiling);
            (svg_path("roof", &format!("M{x:.1} {y:.1}H{RIGHT}")))
            (svg_text([RIGHT - 4.0, y - 6.0], "end", &format!("{} ({})", plot.pipe.title, plot.pipe.source())))
        }
    }
}

fn points(report: &Report<'_>, plot: &Plot<'_>) -> Markup {
    let mut taken: Vec<[f64; 3]> = Vec::new();
    // A label moves down until it is clear of those before it.
    let mut room_for = |[x, mut y]: [f64; 2], text: &str| {
        let width = 7.0 * text.chars().count() as f64 + 4.0;
        while taken
            .iter()
            .any(|&[left, line, right]| x < right && left < x + width && (y - line).abs() < 12.0)
        {
            y += 12.0;
        }
        taken.push([x, y, x + width]);
        [x, y]
    };
    html! {
        @for (order, (group, point)) in plot.points.iter().enumerate().rev() {
            @let (number, label) = (report.number_of(*group), &report.analysis.groups[*group].label);
            @let levels = point.levels.iter().enumerate();
            @let intensities = levels.filter_map(|(index, level)| Some((index, level.intensity?)));
            @for (nth, (index, intensity)) in intensities.enumerate() {
                @let [x, y] = place(plot, intensity, point.rate);
                circle class={ "series" (index) } cx=(format!("{x:.1}")) cy=(format!("{y:.1}")) r="5" {
                    title { (number) " " (Text(&report.name(label, NAME_WIDTH))) }
                }
                @if nth == 0 && order < LABELLED_POINTS {
                    @let name = report.options.names_points.then(|| report.name(label, 24));
                    @let text = format!("#{number} {}", name.unwrap_or_default());
                    @let at = room_for([x + 8.0, y + 14.0], &text);
                    (svg_path("grid", &format!("M{x:.0} {y:.0}L{:.0} {:.0}", at[0], at[1] - 4.0)))
                    (svg_text(at, "", &text))
                }
            }
        }
    }
}
