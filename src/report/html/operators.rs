//! The tree of ranges, modules and operators, with the kernels that each launched.

use maud::html;

use super::document::View;
use super::markup::{Row, note, row_filter, rows};
use super::{Links, MOST_LISTED, NAME_WIDTH};
use crate::analysis::launches::heaviest_first;
use crate::analysis::operators::OperatorTree;
use crate::base::table::{Cell, Table};
use crate::report::operators::{COUNTED_NOTE, description};
use crate::report::units::{duration, percent};
use crate::report::{Labels, Report};

const HEADING: &str = "range, operator or kernel";
const KERNELS_OF_A_NODE: usize = 5;
const NODE_WIDTH: usize = 120;

pub(super) fn view(report: &Report<'_>, tree: &OperatorTree, links: &Links<'_>) -> View {
    let launched = Vec::from_iter(tree.nodes.iter().filter(|node| node.launches > 0));
    // No child is heavier than its parent, and the sort is stable, so the parents stay.
    let mut shown = Vec::from_iter(0..launched.len());
    shown.sort_by(|&a, &b| launched[b].total_ns.total_cmp(&launched[a].total_ns));
    shown.truncate(MOST_LISTED);
    shown.sort_unstable();

    let names = Labels::of(shown.iter().map(|&at| &*launched[at].label.name));
    let pct = |time_ns: f64| (tree.total_ns > 0.0).then(|| 100.0 * time_ns / tree.total_ns);
    let mut table = Table::new([HEADING, "time %", "total", "calls", "launches"]);
    let mut extras = Vec::new();
    let mut add = |name: String, time_ns: f64, counts: [Option<u64>; 2], row: Row| {
        let [calls, launches] = counts.map(Cell::from);
        table.push([
            name.into(),
            percent(pct(time_ns)),
            Cell::Figure(duration(time_ns)),
            calls,
            launches,
        ]);
        extras.push(Row {
            share_pct: pct(time_ns),
            ..row
        });
    };
    for &at in &shown {
        let node = launched[at];
        let counts = [node.calls.filter(|&calls| calls > 0), Some(node.launches)];
        let row = Row {
            key: Some(at.to_string()),
            depth: Some(node.depth),
            ..Row::default()
        };
        add(
            description(node, &names, NODE_WIDTH),
            node.total_ns,
            counts,
            row,
        );
        let kernels = heaviest_first(node.kernels.iter().map(|(name, time_ns)| (name, *time_ns)));
        for (name, time_ns) in kernels.into_iter().take(KERNELS_OF_A_NODE) {
            let row = Row {
                depth: Some(node.depth + 1),
                ..Row::linked(links.to_kernel(name))
            };
            add(report.name(name, NAME_WIDTH), time_ns, [None; 2], row);
        }
    }
    let content = html! {
        (row_filter("Filter by name"))
        (rows(&table, Some("tree"), HEADING, extras))
        (note(&format!("Under a range stand the heaviest kernels that it launched itself, up to {KERNELS_OF_A_NODE}.")))
        @if shown.len() < launched.len() {
            (note(&format!("{} lighter ones are left out; `rocpmc operators --format csv` lists all.", launched.len() - shown.len())))
        }
        @if report.workload.recording().is_serialized { (note(COUNTED_NOTE)) }
    };
    View::new("operators", "Operator tree", content)
}
