//! The roofline of each data type: its points for the script to draw, and as a table.

use maud::html;
use serde_json::{Value, json};

use super::document::View;
use super::markup::{Row, fold, note, rows};
use super::{Links, NAME_WIDTH};
use crate::report::Report;
use crate::report::roofline::{Plot, plots};

const MOST_POINTS: usize = 200;
const LABEL_WIDTH: usize = 26;

pub(super) fn view(report: &Report<'_>, links: &Links<'_>) -> Option<View> {
    let plots = plots(report, MOST_POINTS);
    let levels = plots.first()?.levels;
    let content = html! {
        p.controls.levels {
            "Bytes of"
            @for level in levels { a href={ "#roofline?level=" (level.title) } { (level.title) } }
        }
        @for (number, plot) in plots.iter().enumerate() {
            @let extras = plot.points.iter().map(|(index, _)| Row::linked(links.to_group(*index)));
            (fold(plot.pipe.title, plot.pipe.title, number == 0, html! {
                .scripted { figure {} p.readout aria-live="polite" {} }
                (note(&plot.ceilings_text()))
                (rows(&plot.table(report, NAME_WIDTH), None, report.analysis.by.name(), extras))
            }))
        }
    };
    Some(View {
        data: plots.iter().map(|plot| data(report, plot, links)).collect(),
        ..View::new("roofline", "Roofline", content)
    })
}

fn data(report: &Report<'_>, plot: &Plot<'_>, links: &Links<'_>) -> Value {
    let levels = plot.levels.iter().enumerate();
    let levels =
        levels.map(|(at, level)| json!({"title": level.title, "bandwidth": plot.bandwidth(at)}));
    let points = plot.points.iter().map(|(index, point)| {
        let name = report.name(&report.analysis.groups[*index].label, LABEL_WIDTH);
        json!({
            "label": format!("#{} {name}", report.number_of(*index)),
            "link": links.to_group(*index),
            "rate": point.rate,
            "intensities": Vec::from_iter(point.levels.iter().map(|level| level.intensity)),
        })
    });
    json!({
        "title": plot.pipe.title,
        "ceiling": plot.ceiling(),
        "rateDecades": plot.rate_decades,
        "levels": Vec::from_iter(levels),
        "points": Vec::from_iter(points),
    })
}
