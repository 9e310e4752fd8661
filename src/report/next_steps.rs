//! The end of the summary: the commands that show more.

use std::io;

use super::Report;
use super::page::{PLAIN, Page};
use crate::analysis::GroupBy;
use crate::base::table::display_width;
use crate::base::text::shell_word;

/// `command` is one that prints this report again. Without it, that is `analyze` of the workload.
pub fn write_next_steps(
    report: &Report<'_>,
    command: Option<&str>,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let recording = report.workload.recording();
    let path = recording.path.to_string_lossy();
    let (path, by) = (shell_word(&path), report.analysis.by);
    let again = match command {
        Some(command) => command.to_owned(),
        None if by == GroupBy::Kernel => format!("rocpmc analyze {path}"),
        None => format!("rocpmc analyze {path} --by {}", by.name()),
    };
    let leading = report.leading_findings(1).pop();
    let heaviest = report.heaviest(1).pop().map(|(index, ..)| index);
    let first = leading.map(|(index, _)| index).or(heaviest);
    let mut steps = vec![
        match first.and_then(|at| report.analysis.groups[at].kernel_rank) {
            Some(rank) => (format!("{again} -k {rank}"), "all about one kernel"),
            None => (again.clone(), "the metrics"),
        },
    ];
    let parts = [
        (recording.has_operators, "operators", "time by layer"),
        (recording.has_samples, "source", "the hottest lines"),
    ];
    for (_, name, what) in parts.iter().filter(|it| it.0 && command.is_none()) {
        steps.push((format!("rocpmc {name} {path}"), what));
    }
    steps.push((format!("{again} -o report.html"), "a page to explore"));
    let word = leading.map_or("bound", |(_, finding)| finding.key);
    steps.push((format!("rocpmc explain {word}"), "any word of a report"));

    let widest = steps.iter().map(|it| display_width(&it.0)).max();
    page.heading("More:")?;
    for (command, what) in &steps {
        let gap = " ".repeat(widest.unwrap_or(0) - display_width(command));
        let line = format!("  {command}{gap}  # {what}");
        match display_width(&line) <= page.width {
            true => page.line(PLAIN, &line)?,
            false => page.line(PLAIN, &format!("  {command}"))?,
        }
    }
    Ok(())
}
