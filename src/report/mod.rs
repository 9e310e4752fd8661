//! Renderings: text and HTML for people, CSV and JSON for programs.

mod canvas;
mod channels;
pub mod check;
mod code;
mod data;
pub mod diff;
pub mod explain;
mod gaps;
mod html;
pub mod isa;
mod json;
mod labels;
mod lists;
pub mod machine;
pub mod markdown;
mod memory_chart;
pub mod metric_list;
mod names;
mod next_steps;
pub mod operators;
mod page;
pub mod plan;
mod roofline;
pub mod source;
mod summary;
mod summary_data;
mod tables;
mod text;
pub mod timeline;
pub mod trace;
mod units;
pub mod work;

pub use data::{write_metrics_csv, write_tables_to_folder};
pub use gaps::{missing_counters_note, uncertain_note};
pub use html::{write_html, write_samples_html};
pub use json::write_json;
pub use labels::Labels;
pub use lists::{kernel_stats, other_numbering, system_facts, what_ran};
pub use next_steps::write_next_steps;
pub use page::Page;
pub use summary_data::{write_summary_csv, write_summary_json};
pub use text::{extent, write_kernel_list, write_summary, write_system, write_text};
pub use units::TimeUnit;

use crate::analysis::roofline::Roofline;
use crate::analysis::timeline::JobTimeline;
use crate::analysis::{Analysis, Diagnosis, GroupBy, Workload};
use crate::base::table::Table;
use crate::catalog::Selection;

pub struct Report<'a> {
    pub workload: &'a Workload,
    pub analysis: &'a Analysis,
    /// One for each group, or none at all.
    pub diagnoses: &'a [Diagnosis],
    pub roofline: Option<&'a Roofline>,
    /// Where its gaps are the job's own.
    pub timeline: Option<&'a JobTimeline>,
    pub selection: &'a Selection,
    pub options: &'a Options,
    pub labels: Labels<'a>,
}

impl Report<'_> {
    /// A group's or a kernel's label, in at most `width` columns.
    fn name(&self, label: &str, width: usize) -> String {
        self.labels.get(label, width)
    }
}

/// How a report looks. Only `time_unit` reaches CSV and JSON.
#[derive(Clone, Debug)]
pub struct Options {
    /// Without it, lists pick a unit to suit, and metrics are in nanoseconds.
    pub time_unit: Option<TimeUnit>,
    /// Without it, two places, or none for large numbers.
    pub decimals: Option<usize>,
    /// Rows in the lists of kernels and dispatches.
    pub list_rows: usize,
    /// How many groups get their tables. Without it, as many as keep the report short.
    pub detailed_groups: Option<usize>,
    /// Positions of the columns of metric tables to show; empty for all.
    pub columns: Vec<usize>,
    /// Lines to print under each metric.
    pub annotations: Vec<Annotation>,
    /// Prints a row for each L2 channel instead of their spread.
    pub every_channel: bool,
    /// Brackets nested this deep or deeper are emptied in kernel names.
    pub name_depth: Option<usize>,
    pub shows_dispatches: bool,
    pub shows_system: bool,
    /// Whether the rules could read every counter.
    pub has_all_findings: bool,
    /// Writes names beside the points of the roofline, not only ranks.
    pub names_points: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation {
    Key,
    Description,
    Advice,
    Formula,
}

impl Options {
    /// How many groups the text shows metrics of, at most, unless that is all.
    pub fn groups_with_metrics(&self) -> Option<usize> {
        let with_tables = self.detailed_groups.unwrap_or(text::GROUPS_IF_NARROW);
        Some(with_tables.max(self.list_rows)).filter(|&count| count < usize::MAX)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time_unit: None,
            decimals: None,
            list_rows: 10,
            detailed_groups: None,
            columns: Vec::new(),
            annotations: Vec::new(),
            every_channel: false,
            name_depth: None,
            shows_dispatches: true,
            shows_system: true,
            has_all_findings: true,
            names_points: false,
        }
    }
}

/// Such as `Kernels` or `Dispatches`.
fn plural_title(by: GroupBy) -> String {
    let (first, rest) = by.name().split_at(1);
    match by {
        GroupBy::All => "All".into(),
        GroupBy::Gpu => "GPUs".into(),
        GroupBy::Dispatch => "Dispatches".into(),
        _ => format!("{}{rest}s", first.to_uppercase()),
    }
}

/// Rows travel on without their report, so each says where it came from.
fn with_source(workload: &Workload, mut table: Table) -> Table {
    if let Some(stand_in) = workload.stand_in() {
        table.columns.push("source".into());
        table
            .rows
            .iter_mut()
            .for_each(|row| row.push(stand_in.name().into()));
    }
    table
}
