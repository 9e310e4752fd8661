//! For a terminal: the grid, and then each weaker cell in full.

use std::io::{self, Write};

use super::{Evidence, Matrix, Status};
use crate::base::table::{Cell, Format, Table, display_width, shorten, wrap};
use crate::base::text::printable;

const WIDEST_WORKLOAD: usize = 32;
const WIDEST_PROFILE: usize = 24;
const COLUMN_GAP: usize = 2;

/// `shows_all` gives the detail of accepted and inapplicable cells too.
pub fn write_text(
    matrix: &Matrix,
    shows_all: bool,
    width: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    for notice in matrix.notices() {
        paragraph(notice, "", width, out)?;
        writeln!(out)?;
    }
    for columns in bands(matrix, width) {
        grid(matrix, &columns).write(Format::Text, out)?;
        writeln!(out)?;
    }
    let least = if shows_all {
        Status::Accepted
    } else {
        Status::Partial
    };
    // A cell that was not run has no detail.
    let is_told = |cell: &&Evidence| cell.status >= least && cell.status != Status::NotRun;
    for cell in matrix.cells.iter().filter(is_told) {
        detail(cell, width, out)?;
    }
    paragraph(&matrix.summary(), "", width, out)?;
    for note in &matrix.notes {
        paragraph(note, "", width, out)?;
    }
    writeln!(out, "Evidence: {}", printable(&matrix.evidence))
}

fn fitted(name: &str, width: usize) -> String {
    shorten(&printable(name), width).into_owned()
}

/// Shares the profiles out among as many grids as the width needs.
fn bands(matrix: &Matrix, width: usize) -> Vec<Vec<usize>> {
    let names = matrix.workloads.iter();
    let names = names.map(|name| display_width(&fitted(name, WIDEST_WORKLOAD)));
    let room = width.saturating_sub(names.fold("workload".len(), usize::max));
    let (mut bands, mut used) = (Vec::<Vec<usize>>::new(), 0);
    for (column, name) in matrix.profiles.iter().enumerate() {
        let labels = matrix.rows().map(|(_, cells)| cells[column].label().len());
        let heading = display_width(&fitted(name, WIDEST_PROFILE));
        let needed = COLUMN_GAP + labels.fold(heading, usize::max);
        used += needed;
        match bands.last_mut() {
            Some(band) if used <= room => band.push(column),
            _ => {
                bands.push(vec![column]);
                used = needed;
            }
        }
    }
    bands
}

fn grid(matrix: &Matrix, columns: &[usize]) -> Table {
    let names = columns.iter().map(|&column| &matrix.profiles[column]);
    let headings = names.map(|name| fitted(name, WIDEST_PROFILE));
    let mut table = Table::new(["workload".to_owned()].into_iter().chain(headings));
    for (name, cells) in matrix.rows() {
        let labels = columns.iter().map(|&column| cells[column].label());
        let row = [fitted(name, WIDEST_WORKLOAD)].into_iter().chain(labels);
        table.push(Vec::from_iter(row.map(Cell::Text)));
    }
    table
}

fn detail(cell: &Evidence, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let heading = format!("{} / {}: {}", cell.workload, cell.profile, cell.label());
    paragraph(&heading, "", width, out)?;
    for reason in &cell.reasons {
        paragraph(reason, "  ", width, out)?;
    }
    paragraph(&cell.findings(), "  ", width, out)?;
    if let Some(folder) = &cell.folder {
        paragraph(&format!("in {folder}"), "  ", width, out)?;
    }
    writeln!(out)
}

fn paragraph(text: &str, indent: &str, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let room = width.saturating_sub(indent.len());
    let lines = wrap(&printable(text), room);
    let mut lines = lines.iter().map(|line| shorten(line, room));
    lines.try_for_each(|line| writeln!(out, "{indent}{line}"))
}
