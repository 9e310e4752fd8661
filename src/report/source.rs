//! Samples beside source lines and instructions.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::labels::Labels;
use super::page::{Page, STRONG};
use super::units::percent;
use super::with_source;
use crate::analysis::Workload;
use crate::analysis::hot_lines::{HotKernel, HotLines, Place, Spot};
use crate::base::log;
use crate::base::table::{Cell, Table, shorten};
use crate::base::text::{counted, printable};
use crate::recording::dispatch::{Measure, STALL_REASONS};
use crate::recording::import::read_text;

pub const LINE_TABLES: &str = "Add -gline-tables-only to hipcc, which leaves the code as it is; for Triton, unset TRITON_DISABLE_LINE_INFO";
pub(super) const CHARGED_NOTE: &str =
    "charged: a wait counts for the load or store that it waits for.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum By {
    #[default]
    Line,
    Instruction,
}

impl By {
    /// Instructions, if the kernel has no lines.
    pub(super) fn within(self, kernel: &HotKernel) -> Self {
        match kernel.spots.iter().any(|it| it.place.line.is_some()) {
            true => self,
            false => Self::Instruction,
        }
    }
}

pub(super) fn rows(kernel: &HotKernel, by: By) -> Vec<Spot> {
    match by {
        By::Line => kernel.by_line(),
        By::Instruction => kernel.spots.clone(),
    }
}

pub(super) fn known(text: &str) -> Cell {
    (!text.is_empty()).then_some(text).into()
}

pub fn table(workload: &Workload, lines: &HotLines, by: By) -> Table {
    let of_instruction = if by == By::Line {
        &[][..]
    } else {
        &["offset", "instruction"]
    };
    let measures = if workload.is_emulated() {
        &Measure::NAMES[..]
    } else {
        &[]
    };
    let sampled = |count: u64| Cell::from(measures.is_empty().then_some(count));
    let mut table = Table::new(
        [
            &["kernel", "file", "line", "samples", "pct", "stall_reason"],
            of_instruction,
            &["charged", "inlined_at"],
            measures,
        ]
        .concat(),
    );
    for kernel in &lines.kernels {
        for spot in rows(kernel, by) {
            let place = &spot.place;
            let mut row = vec![
                known(&kernel.name),
                known(&place.file),
                place.line.into(),
                sampled(spot.samples),
                (100.0 * spot.samples as f64 / lines.samples as f64).into(),
                spot.stall_reason().map(|it| it.0).into(),
            ];
            row.extend(
                [place.offset.into(), known(&place.instruction)]
                    .into_iter()
                    .take(of_instruction.len()),
            );
            row.extend([sampled(spot.charged), known(&place.callers.join("; "))]);
            row.extend(spot.counts.map(Cell::from).into_iter().take(measures.len()));
            table.push(row);
        }
    }
    with_source(workload, table)
}

fn short_position(position: &str) -> &str {
    position.rsplit('/').next().unwrap_or(position)
}

/// Such as `util.h:12 in gemm.hip:40`, with the outermost call that it was inlined into.
pub(super) fn position(place: &Place) -> Option<String> {
    let caller = place
        .callers
        .last()
        .map_or_else(String::new, |it| format!(" in {}", short_position(it)));
    Some(format!(
        "{}:{}{caller}",
        short_position(&place.file),
        place.line?
    ))
}

/// A recording can name any file, and reports are shared, so only source code is shown.
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx cu hip cl h hh hpp hxx cuh inc inl ipp tpp py jl rs mojo f f90 f95 f03 f08 fpp mlir ttir ttgir ll s asm";

/// The text of source files, where they are on this machine.
pub(super) struct Sources {
    texts: HashMap<String, Vec<String>>,
    /// A file that was changed after this may have other lines than the code names.
    built: Option<SystemTime>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Sources {
    /// `builds` are the files from which the line numbers come.
    pub fn of<'a>(builds: impl Iterator<Item = &'a PathBuf>) -> Self {
        Self {
            texts: HashMap::new(),
            built: builds.filter_map(|it| modified(it)).max(),
        }
    }

    pub fn of_workload(workload: &Workload) -> Self {
        let recording = workload.recording();
        let saved = recording.code_objects.values();
        Self::of(saved.chain(&recording.files).chain(&workload.code_paths))
    }

    /// The text of a line where that is known, and else its instruction.
    pub fn code_of(&mut self, place: &Place, by: By) -> String {
        let line = place.line.filter(|_| by == By::Line);
        let text = line.and_then(|line| self.line(&place.file, line));
        text.unwrap_or_else(|| place.instruction.to_string())
    }

    pub fn line(&mut self, file: &str, line: u32) -> Option<String> {
        let text = self.lines(file).get(line as usize - 1)?;
        Some(printable(text.trim()).into_owned())
    }

    /// Empty if the file is not here, or may not be shown.
    pub fn lines(&mut self, file: &str) -> &[String] {
        self.texts.entry(file.to_owned()).or_insert_with(|| {
            let path = Path::new(file);
            let extension = path.extension().unwrap_or_default();
            let is_source = SOURCE_EXTENSIONS
                .split(' ')
                .any(|it| extension.eq_ignore_ascii_case(it));
            if !(is_source && path.is_file()) {
                return Vec::new();
            }
            if self.built.is_some() && modified(path) > self.built {
                log::warn(format_args!(
                    "{file} is newer than the code, so its text is not shown"
                ));
                return Vec::new();
            }
            let text = read_text(path).unwrap_or_default();
            text.lines()
                .map(|line| line.replace('\t', "    "))
                .collect()
        })
    }
}

/// A name for each of the first `count` kernels. Builds of one name are numbered.
pub(super) fn titles(lines: &HotLines, count: usize, width: usize) -> Vec<String> {
    let labels = Labels::of(lines.kernels.iter().map(|kernel| &*kernel.name));
    let mut builds = HashMap::<&str, usize>::new();
    let mut titles = Vec::new();
    for kernel in lines.kernels.iter().take(count) {
        let build = builds.entry(&kernel.name).or_default();
        *build += 1;
        let suffix = if *build > 1 {
            format!(", build {build}")
        } else {
            String::new()
        };
        titles.push(match &*kernel.name {
            "" => format!("(kernel not recorded){suffix}"),
            name => labels.get(name, width.saturating_sub(suffix.len())) + &suffix,
        });
    }
    titles
}

pub(super) fn is_charged(spots: &[Spot]) -> bool {
    spots.iter().any(|spot| spot.charged != spot.samples)
}

/// A row of figures for each spot, with shares of `all` samples.
pub(super) fn sample_table(spots: &[Spot], all: u64) -> Table {
    let pct = |count: u64| percent(Some(100.0 * count as f64 / all as f64));
    let is_charged = is_charged(spots);
    let mut table = Table::new(["samples", "%", "charged %", "waits for"]);
    for spot in spots {
        let reason = spot.stall_reason().map(|(reason, _)| {
            let known = STALL_REASONS.iter().find(|it| it.0 == reason);
            known.map_or(reason, |it| it.1)
        });
        table.push([
            spot.samples.into(),
            pct(spot.samples),
            is_charged.then(|| pct(spot.charged)).into(),
            reason.into(),
        ]);
    }
    table
}

/// Lists `listed` rows for each of as many kernels.
pub fn write_text(
    workload: &Workload,
    lines: &HotLines,
    by: By,
    listed: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    page.paragraph(
        STRONG,
        "",
        &format!(
            "{}: {}",
            workload.recording().path.display(),
            counted(lines.samples, "sample")
        ),
    )?;
    page.notice(workload.stand_in())?;
    let (mut sources, mut charges) = (Sources::of_workload(workload), false);
    let titles = titles(lines, listed, page.width.saturating_sub(24));
    for (kernel, title) in lines.kernels.iter().zip(titles) {
        page.heading(&format!("{title}: {}", counted(kernel.samples, "sample")))?;
        let by = by.within(kernel);
        let mut rows = rows(kernel, by);
        rows.sort_by_key(|spot| std::cmp::Reverse(spot.samples.max(spot.charged)));
        charges |= is_charged(&rows);
        let mut table = sample_table(&rows, lines.samples);
        table.rows.truncate(listed);
        table
            .columns
            .extend(["line", "offset", "code"].map(String::from));
        for (row, Spot { place, .. }) in table.rows.iter_mut().zip(&rows) {
            let offset = place.offset.filter(|_| by == By::Instruction);
            row.extend([
                position(place).into(),
                offset.map(|it| Cell::Figure(format!("{it:#x}"))).into(),
                known(&shorten(&sources.code_of(place, by), page.width / 2)),
            ]);
        }
        table.drop_empty_columns();
        page.table(table)?;
    }
    let is_cut = lines.kernels.len() > listed
        || lines
            .kernels
            .iter()
            .any(|it| it.spots.len() > listed && rows(it, by).len() > listed);
    let notes = [
        (charges, CHARGED_NOTE),
        (is_cut, "--max-stat-num N lists more, and --format csv all."),
    ];
    let notes = Vec::from_iter(notes.iter().filter(|it| it.0).map(|it| it.1));
    if notes.is_empty() {
        Ok(())
    } else {
        page.note(&notes.join(" "))
    }
}

/// What would give the heaviest kernel its lines.
pub fn lacking_lines(lines: &HotLines) -> Option<String> {
    let kernel = lines
        .kernels
        .first()
        .filter(|kernel| kernel.spots.iter().all(|it| it.place.line.is_none()))?;
    let then = if kernel.name.is_empty() {
        "record again, with --kernel-trace"
    } else {
        "record again, or name that build with --code"
    };
    Some(format!(
        "the code has no source lines. {LINE_TABLES}. Then {then}"
    ))
}
