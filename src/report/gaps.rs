//! What was asked for but not collected, and the command that would collect it.

use super::Report;
use crate::analysis::roofline::BLOCK as ROOFLINE_BLOCK;
use crate::analysis::{Group, MetricIndex, Missing, RAW_COUNTER_BLOCK};
use crate::base::text::{counted, shell_word};
use crate::catalog::{Block, Metric, Row};
use crate::recording::dispatch::Recording;

/// Beyond this many ids, their tables and then their blocks are named instead.
const MOST_IDS: usize = 8;

/// A sentence and, on a line of its own, a command. `None` if no group lacks a counter.
pub fn missing_counters_note(report: &Report<'_>) -> Option<String> {
    let analysis = report.analysis;
    if report.workload.is_emulated() {
        let lacks = |(index, _)| {
            analysis
                .groups
                .iter()
                .all(|group| was_not_collected(group, index))
        };
        let note =
            "the emulated GPU counts only what block 20 shows; the other metrics need a real one";
        return analysis.metrics().any(lacks).then(|| note.to_owned());
    }
    let is_missing = |index: MetricIndex| {
        analysis
            .groups
            .iter()
            .all(|group| was_not_collected(group, index))
    };
    let metrics = analysis.metrics().filter(|(_, metric)| {
        metric.collectable && ![ROOFLINE_BLOCK, RAW_COUNTER_BLOCK].contains(&metric.id.block)
    });
    let missing: Vec<&Metric> = metrics
        .filter(|(index, _)| is_missing(*index))
        .map(|(_, metric)| metric)
        .collect();
    let mut rates = analysis
        .metrics()
        .filter(|(_, metric)| metric.id.block == ROOFLINE_BLOCK && metric.id.table < 3);
    if missing.is_empty() && rates.any(|(index, _)| is_missing(index)) {
        let command = profile_command(report.workload.recording(), &["roofline".to_owned()]);
        return Some(format!(
            "the roofline needs counters that were not collected. To collect them:\n  {command}"
        ));
    }
    let catalog = report
        .workload
        .catalog
        .as_ref()
        .filter(|_| !missing.is_empty())?;
    Some(format!(
        "{} of the selection {} counters that were not collected. To collect them:\n  {}",
        counted(missing.len(), "metric"),
        if missing.len() == 1 { "needs" } else { "need" },
        profile_command(
            report.workload.recording(),
            &ids_of(&missing, &catalog.blocks)
        ),
    ))
}

pub(super) fn was_not_collected(group: &Group, metric: MetricIndex) -> bool {
    group
        .metric(metric)
        .iter()
        .all(|stats| stats.avg().number == Err(Missing::NotCollected))
}

/// The shortest `-b` list for these metrics, rounded up to tables or blocks if it grows long.
fn ids_of(missing: &[&Metric], blocks: &[Block]) -> Vec<String> {
    let is_missing = |metric: &Metric| missing.iter().any(|other| other.id == metric.id);
    let ids_down_to = |depth: usize| {
        let mut ids = Vec::new();
        for block in blocks {
            let is_whole = block
                .tables
                .iter()
                .flat_map(|table| &table.metrics)
                .filter(|metric| metric.collectable)
                .all(is_missing);
            for table in &block.tables {
                let is_whole_table = table.metrics.iter().all(is_missing);
                ids.extend(
                    table
                        .metrics
                        .iter()
                        .filter(|metric| is_missing(metric))
                        .map(|metric| match depth {
                            _ if is_whole || depth == 1 => block.id.to_string(),
                            3 if !is_whole_table && metric.id.row != Row::EachChannel => {
                                metric.id.to_string()
                            }
                            _ => format!("{}.{}", block.id, table.id),
                        }),
                );
            }
        }
        ids.dedup();
        ids
    };
    [3, 2]
        .into_iter()
        .map(ids_down_to)
        .find(|ids| ids.len() <= MOST_IDS)
        .unwrap_or_else(|| ids_down_to(1))
}

/// The `profile` command that adds these blocks to a workload, or collects them anew where the
/// recording is another tool's.
pub(super) fn profile_command(recording: &Recording, blocks: &[String]) -> String {
    let target = if recording.can_append {
        format!(
            "--append -p {}",
            shell_word(&recording.path.to_string_lossy())
        )
    } else {
        "-n NAME".to_owned()
    };
    format!(
        "rocpmc profile {target} -b {} -- {}",
        blocks.join(" "),
        command_line(recording).unwrap_or_else(|| "./app".into())
    )
}

/// The application as a shell line. Another tool's one line is split at spaces.
pub(super) fn command_line(recording: &Recording) -> Option<String> {
    let words: Vec<&str> = match &recording.command[..] {
        [] => return None,
        [line] if !recording.can_append => line.split_whitespace().collect(),
        words => words.iter().map(String::as_str).collect(),
    };
    Some(
        words
            .into_iter()
            .map(shell_word)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// The same for averages that are withheld because too few launches have their counters.
pub fn uncertain_note(report: &Report<'_>) -> Option<String> {
    let analysis = report.analysis;
    let is_uncertain = |index| {
        let mut values = analysis
            .groups
            .iter()
            .filter(|group| group.is_detailed)
            .flat_map(|group| group.metric(index));
        values.any(|stats| stats.avg().number == Err(Missing::Uncertain))
    };
    let uncertain = analysis
        .metrics()
        .filter(|(index, _)| is_uncertain(*index))
        .map(|(_, metric)| metric);
    let uncertain = Vec::from_iter(uncertain);
    let catalog = report
        .workload
        .catalog
        .as_ref()
        .filter(|_| !uncertain.is_empty())?;
    let mut ids = ids_of(&uncertain, &catalog.blocks);
    ids.extend(
        uncertain
            .iter()
            .any(|metric| metric.id.block == ROOFLINE_BLOCK)
            .then(|| "roofline".into()),
    );
    let raw = uncertain
        .iter()
        .filter(|metric| metric.id.block == RAW_COUNTER_BLOCK);
    Some(format!(
        "averages of {} are withheld, since too few launches have their counters to know them within 10%. This counts every launch:\n  {}",
        counted(uncertain.len(), "metric"),
        replay_command(
            report.workload.recording(),
            &ids,
            &Vec::from_iter(raw.map(|metric| &*metric.title))
        )
    ))
}

pub(super) fn replay_command(
    recording: &Recording,
    blocks: &[String],
    counters: &[&str],
) -> String {
    let flag = |name: &str, words: String| {
        if words.is_empty() {
            words
        } else {
            format!(" {name} {words}")
        }
    };
    format!(
        "rocpmc profile -n NAME --mode replay{}{} -- {}",
        flag("-b", blocks.join(" ")),
        flag(
            "--counters",
            Vec::from_iter(counters.iter().map(|name| shell_word(name))).join(" ")
        ),
        command_line(recording).unwrap_or_else(|| "./app".into())
    )
}
