//! The tree of GPU time.

use std::io;

use super::labels::Labels;
use super::page::{Page, STRONG};
use super::units::{duration, figure, percent};
use super::with_source;
use crate::analysis::Workload;
use crate::analysis::launches::heaviest_first;
use crate::analysis::operators::{Node, OperatorTree};
use crate::base::table::{Cell, Table, display_width};
use crate::base::text::counted;

/// What the figures take of a line.
const FIXED_COLUMNS: usize = 36;
const KERNEL_MARK: &str = "▸ ";
pub(super) const COUNTED_NOTE: &str =
    "The times come from a counted run, in which kernels do not overlap.";

pub fn table(workload: &Workload, tree: &OperatorTree) -> Table {
    let mut table = Table::new([
        "path", "name", "depth", "calls", "launches", "self_ns", "total_ns", "pct", "kind",
        "inputs", "position", "kernel", "tflops", "peak_pct",
    ]);
    let text = |text: &str| Cell::from((!text.is_empty()).then_some(text));
    for node in &tree.nodes {
        table.push([
            text(&node.path),
            text(&node.label.name),
            node.depth.into(),
            node.calls.into(),
            node.launches.into(),
            (node.self_ns.round() as i64).into(),
            (node.total_ns.round() as i64).into(),
            tree.pct(node).into(),
            node.label.kind.name().into(),
            text(&node.label.inputs),
            text(&node.label.source),
            node.heaviest_kernel().into(),
            node.matrix_work.tflops().into(),
            node.matrix_work.peak_pct().into(),
        ]);
    }
    with_source(workload, table)
}

/// Leaves out what has less than `least_pct` of the time.
pub fn write_text(
    workload: &Workload,
    tree: &OperatorTree,
    least_pct: f64,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let title = format!(
        "{}: {}, {} of GPU time",
        workload.recording().path.display(),
        counted(tree.launches, "launch"),
        duration(tree.total_ns)
    );
    page.paragraph(STRONG, "", &title)?;
    page.notice(workload.stand_in())?;
    let is_shown = |time_ns: f64| 100.0 * time_ns >= least_pct * tree.total_ns;
    let launched = || tree.nodes.iter().filter(|node| node.launches > 0);
    let shown = Vec::from_iter(launched().filter(|node| is_shown(node.total_ns)));
    let mut table = Table::new([
        "time %",
        "total",
        "calls",
        "launches",
        "range, module or operator",
    ]);
    let width = page.width.saturating_sub(FIXED_COLUMNS);
    let kernels = kernel_labels(tree);
    let names = Labels::of(shown.iter().map(|node| &*node.label.name));
    for node in &shown {
        let indent = " ".repeat(node.depth.min(width / 3));
        let figures = [
            percent(tree.pct(node)),
            Cell::Figure(duration(node.total_ns)),
            node.calls.filter(|&calls| calls > 0).into(),
            node.launches.into(),
        ];
        table.push(
            [
                &figures[..],
                &[format!(
                    "{indent}{}",
                    description(node, &names, width - indent.len())
                )
                .into()],
            ]
            .concat(),
        );
        if let Some(kernel) = node
            .heaviest_kernel()
            .filter(|kernel| is_shown(node.kernels[*kernel]))
        {
            let (time_ns, room) = (node.kernels[kernel], width - indent.len() - 3);
            let pct = percent((tree.total_ns > 0.0).then(|| 100.0 * time_ns / tree.total_ns));
            table.push([
                pct,
                Cell::Figure(duration(time_ns)),
                Cell::Empty,
                Cell::Empty,
                format!("{indent} {KERNEL_MARK}{}", kernels.get(kernel, room)).into(),
            ]);
        }
    }
    page.gap()?;
    page.table(table)?;
    let mut note = format!("{KERNEL_MARK}is the heaviest kernel that a range launched itself.");
    match launched().count() - shown.len() {
        0 => {}
        hidden => {
            note +=
                &format!(" {hidden} more have under {least_pct}% each; --min-share 0 shows all.")
        }
    }
    if workload.recording().is_serialized {
        note = format!("{note} {COUNTED_NOTE}");
    }
    page.note(&format!(
        "{note} `rocpmc analyze --by operator` says why an operator is slow."
    ))
}

fn kernel_labels(tree: &OperatorTree) -> Labels<'_> {
    let own = tree.nodes.iter().flat_map(|node| &node.kernels);
    let kernels = heaviest_first(own.map(|(name, time_ns)| (name, *time_ns)));
    Labels::of(kernels.into_iter().map(|(name, _)| &**name))
}

/// The name and a matrix operator's rate, with the inputs if there is room.
pub(super) fn description(node: &Node, names: &Labels<'_>, width: usize) -> String {
    let rate = node
        .matrix_work
        .tflops()
        .map_or_else(String::new, |tflops| {
            let share = node
                .matrix_work
                .peak_pct()
                .map_or_else(String::new, |pct| format!(", {pct:.0}% of peak"));
            format!(": {} TFLOP/s{share}", figure(tflops))
        });
    let whole = format!("{}{rate}", node.label.with_inputs());
    if display_width(&whole) <= width {
        whole
    } else {
        names.get(&node.label.name, width.saturating_sub(rate.len()).max(16)) + &rate
    }
}
