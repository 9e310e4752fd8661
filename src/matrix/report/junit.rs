//! For a CI server: a test case for each cell. Only an accepted cell passes.

use std::io::{self, Write};

use maud::Render;

use super::{Evidence, Matrix, Status};
use crate::base::text::printable;

pub fn write_junit(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let [failures, errors, skipped] = ["failure", "error", "skipped"]
        .map(|name| matrix.count(|status| element(status) == Some(name)));
    let tests = matrix.cells.len();
    let counts =
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#);
    let mark = if matrix.is_simulated() {
        " (simulated GPU)"
    } else if matrix.is_emulated() {
        " (emulated GPU)"
    } else {
        ""
    };
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites>")?;
    writeln!(out, r#"  <testsuite name="rocpmc matrix{mark}" {counts}>"#)?;
    matrix.cells.iter().try_for_each(|cell| case(cell, out))?;
    writeln!(out, "  </testsuite>\n</testsuites>")
}

fn element(status: Status) -> Option<&'static str> {
    match status {
        Status::Accepted => None,
        Status::Partial | Status::NotApplicable => Some("skipped"),
        Status::Stale | Status::NotRun | Status::NoVerdict => Some("error"),
        Status::Failed => Some("failure"),
    }
}

fn case(cell: &Evidence, out: &mut dyn Write) -> io::Result<()> {
    let (class, name) = (safe(&cell.workload), safe(&cell.profile));
    let seconds = cell.seconds.unwrap_or(0.0);
    writeln!(
        out,
        r#"    <testcase classname="{class}" name="{name}" time="{seconds:.3}">"#
    )?;
    if let Some(element) = element(cell.status) {
        let message = safe(&format!("{}: {}", cell.label(), cell.reasons.join("; ")));
        writeln!(out, r#"      <{element} message="{message}"/>"#)?;
    }
    let findings = safe(&format!("{}. {}", cell.label(), cell.findings()));
    writeln!(
        out,
        "      <system-out>{}</system-out>",
        findings.trim_end()
    )?;
    writeln!(out, "    </testcase>")
}

/// XML cannot hold the last two characters of the basic plane either.
fn safe(text: &str) -> String {
    printable(text)
        .render()
        .0
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
