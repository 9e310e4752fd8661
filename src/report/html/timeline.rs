//! The timeline: when each GPU ran which kernel, and its gaps.

use maud::html;
use serde_json::{Value, json};

use super::document::View;
use super::markup::{Row, Text, link, note, rows, table};
use super::{Links, MOST_LISTED, NAME_WIDTH};
use crate::analysis::story::{MOST_LAUNCHES, Story, Stretch};
use crate::analysis::timeline::{GpuTimeline, JobTimeline};
use crate::base::table::grouped;
use crate::report::Labels;
use crate::report::timeline::{
    GAPS, OUTLIERS, doubt_note, gap_table, gpu_table, labels_of, legend, longest_gaps,
    outlier_table, pace_warning, worst_outliers,
};

const LISTED: usize = 20;
/// So many kernels have a colour of their own, as in the style sheet.
const COLOURS: usize = 6;
const STEPS: [(&str, &str); 5] = [
    ("in", "Zoom in"),
    ("out", "Zoom out"),
    ("earlier", "Earlier"),
    ("later", "Later"),
    ("all", "All"),
];

pub(super) fn view(story: &Story, links: &Links<'_>) -> Option<View> {
    if story.is_too_long {
        let most = grouped(MOST_LAUNCHES as f64, 0);
        let text =
            format!("A page draws at most {most} launches. `rocpmc timeline` takes any number.");
        return Some(View::new("timeline", "Timeline", note(&text)));
    }
    let timeline = story.timeline.as_ref()?;
    let labels = labels_of(timeline);
    let (gaps, outliers) = (
        longest_gaps(timeline, LISTED),
        worst_outliers(timeline, LISTED),
    );
    let of_gaps = gaps
        .iter()
        .map(|(gpu, it)| zoom(gpu, it.start_ns, it.duration_ns));
    let of_outliers = outliers
        .iter()
        .map(|(gpu, it)| zoom(gpu, it.launch.start_ns, it.launch.duration_ns as i64));
    let content = html! {
        @if let Some(lead) = pace_warning(timeline).or(doubt_note(timeline).map(str::to_owned)) { p.alert { (Text(&lead)) } }
        .scripted {
            .controls { @for (step, title) in STEPS { button type="button" value=(step) { (title) } } }
            figure tabindex="0" aria-label="Timeline. The keys + and - zoom, and the arrow keys move." {}
            p.readout aria-live="polite" {}
            p.legend {
                @for (rank, name) in timeline.kernels.iter().enumerate().take(COLOURS) {
                    span class={ "key series" (rank) } { (link(links.to_kernel(name).as_deref(), &labels.get(name, NAME_WIDTH))) }
                }
                @if timeline.kernels.len() > COLOURS { span.key { "other kernels" } }
            }
            (note("A bar's height is the share of its time in which a kernel ran. Each row starts at its GPU's first launch. Drag to zoom."))
            @if story.stretches.iter().flatten().any(|it| it.launches > 1) {
                (note("Some launches are drawn together with their neighbours. `rocpmc export --trace FILE` has each one."))
            }
        }
        (table(&gpu_table(timeline), "gpu"))
        @for text in legend(timeline) { (note(&text)) }
        @if !gaps.is_empty() {
            h3 { (GAPS) }
            (rows(&gap_table(timeline, &gaps, &labels, NAME_WIDTH), Some("gaps"), "gap", of_gaps))
        }
        @if !outliers.is_empty() {
            h3 { (OUTLIERS) }
            (rows(&outlier_table(timeline, &outliers, &labels, NAME_WIDTH), None, "kernel", of_outliers))
        }
    };
    Some(View {
        data: data(timeline, &story.stretches, &labels),
        ..View::new("timeline", "Timeline", content)
    })
}

/// A row that leads to this time, with a quarter of it to spare on each side.
fn zoom(gpu: &GpuTimeline, start_ns: i64, length_ns: i64) -> Row {
    let (start_ns, spare_ns) = (start_ns.saturating_sub(gpu.start_ns), length_ns / 4);
    let to_ns = start_ns.saturating_add(length_ns).saturating_add(spare_ns);
    Row::linked(Some(format!(
        "#timeline?from={}&to={to_ns}",
        (start_ns - spare_ns).max(0)
    )))
}

fn data(timeline: &JobTimeline, stretches: &[Vec<Stretch>], labels: &Labels<'_>) -> Value {
    let lanes = timeline.gpus.iter().zip(stretches).map(|(gpu, stretches)| {
        let each = stretches.iter().map(|it| {
            json!([
                it.start_ns,
                it.length_ns,
                it.busy_ns,
                it.launches,
                it.kernel
            ])
        });
        json!({"label": gpu.label, "span": gpu.span_ns, "stretches": Vec::from_iter(each)})
    });
    let kernels = timeline.kernels.iter().take(MOST_LISTED);
    json!({
        "lanes": Vec::from_iter(lanes),
        "kernels": Vec::from_iter(kernels.map(|name| labels.get(name, NAME_WIDTH))),
    })
}
