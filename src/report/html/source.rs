//! The source beside its samples, or beside the emulated GPU's counts.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::document::View;
use super::markup::{Row, Text, fold, note, rows};
use super::{Links, NAME_WIDTH};
use crate::analysis::Workload;
use crate::analysis::hot_lines::{HotKernel, HotLines, Place, Spot};
use crate::base::table::{Cell, Table, shorten};
use crate::base::text::counted;
use crate::report::source::{
    CHARGED_NOTE, Sources, is_charged, known, lacking_lines, position, sample_table, titles,
};
use crate::report::work::{LINES_LEGEND, cost, count_table};

const MOST_KERNELS: usize = 40;
/// Of one kernel, the heaviest lines, and as many instructions.
const MOST_SPOTS: usize = 60;
/// The lines shown before and after one that has samples.
const CONTEXT: u32 = 2;
const LONGEST_LINE: usize = 160;

pub(super) fn listed(lines: &HotLines) -> impl Iterator<Item = &HotKernel> {
    lines.kernels.iter().take(MOST_KERNELS)
}

pub(super) fn unit(workload: &Workload) -> &'static str {
    if workload.is_emulated() {
        "instruction"
    } else {
        "sample"
    }
}

/// What an address calls the row of a line, or else of an instruction.
pub(super) fn key(kernel: usize, place: &Place) -> String {
    match place.line {
        Some(line) => format!("{kernel}:{}:{line}", place.file),
        None => format!("{kernel}:{:#x}", place.offset.unwrap_or(0)),
    }
}

struct Listing<'a> {
    workload: &'a Workload,
    all_samples: u64,
    sources: Sources,
}

pub(super) fn view(workload: &Workload, lines: &HotLines, links: &Links<'_>) -> View {
    let mut listing = Listing {
        workload,
        all_samples: lines.samples,
        sources: Sources::of_workload(workload),
    };
    let content = html! {
        @if let Some(advice) = lacking_lines(lines) { p.alert { "For the heaviest kernel, " (advice) "." } }
        @for (number, (kernel, title)) in listed(lines).zip(titles(lines, MOST_KERNELS, NAME_WIDTH)).enumerate() {
            (fold(&format!("{title}: {}", counted(kernel.samples, unit(workload))), &number.to_string(), number == 0, html! {
                @if let Some(page) = links.to_kernel(&kernel.name) { p { a href=(page) { "Its findings and metrics" } } }
                (listing.kernel(number, kernel))
            }))
        }
        @if workload.is_emulated() { (note(LINES_LEGEND)) }
        @else if listed(lines).any(|kernel| is_charged(&kernel.spots)) { (note(CHARGED_NOTE)) }
        (note(&format!("These are the {MOST_SPOTS} heaviest lines and instructions of up to {MOST_KERNELS} kernels; `rocpmc source --format csv` lists all.")))
    };
    View::new("source", "Source", content)
}

impl Listing<'_> {
    fn weight(&self, spot: &Spot) -> u64 {
        match self.workload.is_emulated() {
            true => cost(spot),
            false => spot.samples.max(spot.charged),
        }
    }

    fn heaviest(&self, mut spots: Vec<Spot>) -> Vec<Spot> {
        spots.sort_by_key(|spot| std::cmp::Reverse(self.weight(spot)));
        spots.truncate(MOST_SPOTS);
        spots
    }

    fn figures(&self, spots: &[Spot]) -> Table {
        let mut table = match self.workload.is_emulated() {
            true => count_table(spots),
            false => sample_table(spots, self.all_samples),
        };
        table.drop_empty_columns();
        table
    }

    fn share_pct(&self, spot: &Spot, most: u64) -> Option<f64> {
        Some(100.0 * self.weight(spot) as f64 / most as f64)
    }

    fn kernel(&mut self, number: usize, kernel: &HotKernel) -> Markup {
        let mut lines = kernel.by_line();
        lines.retain(|spot| spot.place.line.is_some());
        let lines = self.heaviest(lines);
        let most = lines.first().map_or(0, |spot| self.weight(spot));
        let mut files = Vec::<Vec<Spot>>::new();
        for spot in lines {
            match files
                .iter_mut()
                .find(|it| it[0].place.file == spot.place.file)
            {
                Some(file) => file.push(spot),
                None => files.push(vec![spot]),
            }
        }
        let instructions = self.instructions(number, kernel);
        html! {
            @for spots in &files { (self.file(number, spots, most)) }
            @if files.is_empty() { (instructions) }
            @else { (fold("By instruction", &format!("{number}:instructions"), false, instructions)) }
        }
    }

    /// The lines of one file in their order, each with those round it.
    fn file(&mut self, kernel: usize, spots: &[Spot], most: u64) -> Markup {
        let (path, figures) = (&spots[0].place.file, self.figures(spots));
        let hot = spots.iter().zip(&figures.rows);
        let hot = BTreeMap::from_iter(
            hot.filter_map(|(spot, cells)| Some((spot.place.line?, (spot, cells)))),
        );
        let text = self.sources.lines(path).to_vec();
        let round =
            |&line: &u32| line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT);
        let context = hot
            .keys()
            .flat_map(round)
            .filter(|&line| line as usize <= text.len());
        let shown = BTreeSet::from_iter(context.chain(hot.keys().copied()));

        let mut table = Table::new(
            figures
                .columns
                .iter()
                .map(String::as_str)
                .chain(["line", "code"]),
        );
        let mut extras = Vec::new();
        for &line in &shown {
            if !text.is_empty() && !extras.is_empty() && !shown.contains(&(line - 1)) {
                let skip = vec![Cell::Empty; table.columns.len() - 1];
                table.push([skip, vec!["…".into()]].concat());
                extras.push(Row::default());
            }
            let spot = hot.get(&line);
            let own = text
                .get((line as usize).wrapping_sub(1))
                .map(|it| it.trim_end());
            let code = own
                .or(spot.map(|(it, _)| &*it.place.instruction))
                .unwrap_or_default();
            let mut cells = spot.map_or_else(
                || vec![Cell::Empty; figures.columns.len()],
                |it| it.1.clone(),
            );
            cells.extend([line.into(), known(&shorten(code, LONGEST_LINE))]);
            table.push(cells);
            extras.push(Row {
                key: spot.map(|(it, _)| key(kernel, &it.place)),
                share_pct: spot.and_then(|(it, _)| self.share_pct(it, most)),
                ..Row::default()
            });
        }
        html! {
            h4 { code { (Text(path)) } }
            (rows(&table, Some("listing"), "code", extras))
            @if text.is_empty() { (note("This file's text was not at hand, so each line shows its heaviest instruction.")) }
        }
    }

    fn instructions(&self, number: usize, kernel: &HotKernel) -> Markup {
        let mut spots = self.heaviest(kernel.spots.clone());
        let most = spots.first().map_or(0, |spot| self.weight(spot));
        spots.sort_by_key(|spot| spot.place.offset);
        let mut table = self.figures(&spots);
        table
            .columns
            .extend(["offset", "line", "code"].map(String::from));
        for (row, Spot { place, .. }) in table.rows.iter_mut().zip(&spots) {
            let offset = place.offset.map(|it| Cell::Figure(format!("{it:#x}")));
            row.extend([
                offset.into(),
                position(place).into(),
                known(&place.instruction),
            ]);
        }
        table.drop_empty_columns();
        let extras = spots.iter().map(|spot| Row {
            key: spot.place.line.is_none().then(|| key(number, &spot.place)),
            share_pct: self.share_pct(spot, most),
            ..Row::default()
        });
        rows(&table, Some("listing"), "code", extras)
    }
}
