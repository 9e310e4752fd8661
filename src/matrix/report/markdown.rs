//! For a pull request or a wiki: the grid, and then what every cell recorded.

use std::io::{self, Write};

use super::{Matrix, Status};
use crate::report::markdown::{escaped, heading, row};

pub fn write_markdown(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    for notice in matrix.notices() {
        writeln!(out, "**{notice}**\n")?;
    }
    let profiles = matrix.profiles.iter().map(String::as_str);
    heading(
        &Vec::from_iter(["workload"].into_iter().chain(profiles)),
        |_| false,
        out,
    )?;
    for (name, cells) in matrix.rows() {
        let labels = cells.iter().map(|cell| cell.label());
        row(
            &Vec::from_iter([name.clone()].into_iter().chain(labels)),
            out,
        )?;
    }
    writeln!(out, "\n{}\n", matrix.summary())?;
    for note in &matrix.notes {
        writeln!(out, "{}\n", escaped(note))?;
    }
    heading(
        &["workload", "profile", "status", "evidence", "why"],
        |_| false,
        out,
    )?;
    let cells = matrix.cells.iter();
    for cell in cells.filter(|cell| cell.status != Status::NotApplicable) {
        let (label, findings, why) = (cell.label(), cell.findings(), cell.reasons.join("; "));
        row(
            &[&cell.workload, &cell.profile, &label, &findings, &why],
            out,
        )?;
    }
    Ok(())
}
