//! Whose files a workload holds, and how each process fared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::capture;
use super::config::{self, Config};
use super::files::WriteError;
use super::liveness;
use super::names::{self, Segment, owner_tag};
use super::records::{Origin, Summary, Unfinished};
use super::seal::{Journal, seal};
use crate::recording::dispatch::Warnings;

/// Measured ceilings, which an export carries over.
pub const ROOFLINE_FILE: &str = "roofline.csv";
const DATA_FOLDERS: [&str; 7] = [
    names::JOURNAL,
    names::PROCESSES,
    names::COUNTERS,
    names::RANGES,
    names::SAMPLES,
    names::AGENTS,
    names::KERNELS,
];

/// One process of one run.
#[derive(Clone, Debug)]
pub struct Process {
    pub origin: Origin,
    pub pid: u32,
    pub rows: u64,
    pub lost: u64,
    pub notes: Vec<String>,
    pub unfinished: Vec<Unfinished>,
    pub highest_pass: u32,
    /// The length of its plan, by GPU id.
    pub planned_passes: BTreeMap<u32, u32>,
    pub state: State,
    /// Whether it recorded a range of PyTorch or Triton.
    pub has_operators: bool,
    pub samples: u64,
    /// The value of the `process` column.
    pub(super) id: String,
    /// From its first launch to its end, on the wall clock. It is open if the process was killed.
    pub(super) life_ns: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ended,
    CutShort,
    Running,
    /// It has a journal, and is not on this machine.
    Unknown,
}

/// What is known of one segment.
pub(super) struct Found {
    pub segment: Segment,
    pub summary: Summary,
    pub is_journal: bool,
}

/// Whether a folder is a workload of ours, of whatever version.
pub fn is_workload(path: &Path) -> bool {
    matches!(config::our_text(path), Ok(Some(_))) || data_files(path).next().is_some()
}

/// The files below a folder of the workload, in order of their paths.
pub(super) fn files_in(workload: &Path, folder: &str, warnings: &Warnings) -> Vec<PathBuf> {
    let root = workload.join(folder);
    let walk = WalkDir::new(&root)
        .min_depth(1)
        .max_depth(5)
        .follow_links(true);
    let warn = |error: &walkdir::Error| {
        let cause = error
            .io_error()
            .filter(|cause| cause.kind() != ErrorKind::NotFound);
        cause.inspect(|cause| warnings.add(skipped(error.path().unwrap_or(&root), cause)));
    };
    let entries = walk
        .sort_by_file_name()
        .into_iter()
        .flat_map(|entry| entry.inspect_err(warn));
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.into_path()).collect()
}

pub(super) fn skipped(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("skipped {}: {cause}", path.display())
}

/// Whether a file is finished and has this extension. Drafts and macOS's `._` files are hidden.
pub(super) fn is_published(path: &Path, extension: &str) -> bool {
    let hidden = path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !hidden && path.extension().is_some_and(|found| found == extension)
}

fn segments_in(workload: &Path, folder: &str, extension: &str) -> Vec<(PathBuf, Segment)> {
    let files = files_in(workload, folder, &Warnings::default()).into_iter();
    let files = files.filter(|path| is_published(path, extension));
    files
        .filter_map(|path| Segment::of_file(&path).map(|segment| (path, segment)))
        .collect()
}

fn journals(workload: &Path) -> impl Iterator<Item = Segment> {
    segments_in(workload, names::JOURNAL, "journal")
        .into_iter()
        .map(|(_, segment)| segment)
}

pub(super) fn data_files(workload: &Path) -> impl Iterator<Item = (PathBuf, Segment)> {
    let files = DATA_FOLDERS
        .iter()
        .flat_map(|folder| files_in(workload, folder, &Warnings::default()));
    files.filter_map(|path| Segment::of_file(&path).map(|segment| (path, segment)))
}

/// The data and the captures, each with the tag of its job.
pub(super) fn owned_files(workload: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    let data = data_files(workload).map(|(file, segment)| (file, segment.job));
    data.chain(capture::files_by_job(workload))
}

/// How many launches a job has captured.
pub fn captures_of(workload: &Path, job: &str) -> usize {
    captures_with_tag(workload, &owner_tag(job))
}

fn captures_with_tag(workload: &Path, job_tag: &str) -> usize {
    let files = capture::files_by_job(workload);
    (files.filter(|(file, job)| job == job_tag && capture::is_capture(file))).count()
}

pub fn holds_job(workload: &Path, job: &str) -> bool {
    let job = owner_tag(job);
    owned_files(workload).any(|(_, owner)| owner == job)
}

pub fn holds_other_job(workload: &Path, job: &str) -> bool {
    let job = owner_tag(job);
    owned_files(workload).any(|(_, owner)| owner != job)
}

pub(super) fn has_launches(workload: &Path, job_tag: &str) -> bool {
    let is_own = |segment: &Segment| segment.job == job_tag;
    let found = survey(workload, &Warnings::default(), is_own, |_, _| {});
    found.iter().any(|found| found.summary.rows > 0) || captures_with_tag(workload, job_tag) > 0
}

/// The files that rocpmc wrote for other jobs, apart from the configuration.
pub fn files_of_other_jobs(workload: &Path, job: &str) -> Vec<PathBuf> {
    let tag = owner_tag(job);
    let found = survey(workload, &Warnings::default(), |_| true, |_, _| {});
    let code_of = |own: bool| -> BTreeSet<PathBuf> {
        let found = found
            .iter()
            .filter(|found| (found.segment.job == tag) == own);
        let paths = found.flat_map(|found| found.summary.code_objects.values());
        paths.map(|path| workload.join(path)).collect()
    };
    let (own_code, other_code) = (code_of(true), code_of(false));
    // Code objects are named by content alone, so only a summary tells whose they are.
    let mut files = files_in(workload, names::CODE, &Warnings::default());
    files.retain(|file| other_code.contains(file) && !own_code.contains(file));
    let others = owned_files(workload).filter(|(_, owner)| *owner != tag);
    files.extend(others.map(|(path, _)| path));
    if Config::read(workload).is_ok_and(|config| config.job != job) {
        files.extend(copied_roofline(workload));
    }
    files
}

/// The ceilings of an export, as long as they are what it copied.
pub(super) fn copied_roofline(workload: &Path) -> Option<PathBuf> {
    let (file, config) = (workload.join(ROOFLINE_FILE), Config::read(workload).ok()?);
    (*config.settings.get(ROOFLINE_FILE)? == digest_of(&file)?).then_some(file)
}

pub(super) fn digest_of(file: &Path) -> Option<String> {
    Some(crate::base::digest::digest(fs::read(file).ok()?, 16))
}

fn runs_here(segment: &Segment, machine: &str) -> bool {
    segment.machine == machine && liveness::start_ticks(segment.pid) == Some(segment.start_ticks)
}

/// The ids of a launcher's processes that have a journal and still run on this machine.
pub fn open_journals(workload: &Path, launcher: &str) -> Vec<u32> {
    let (launcher, machine) = (owner_tag(launcher), liveness::machine());
    let open = journals(workload)
        .filter(|segment| segment.launcher == launcher && runs_here(segment, &machine));
    open.map(|segment| segment.pid)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Seals what a launcher's processes left behind, except those that still run on this machine.
pub fn seal_journals(workload: &Path, launcher: &str) -> Vec<WriteError> {
    let (launcher, machine) = (owner_tag(launcher), liveness::machine());
    let is_left = |segment: &Segment| segment.launcher == launcher && !runs_here(segment, &machine);
    let left: Vec<_> = journals(workload).filter(is_left).collect();
    for path in files_in(workload, names::JOURNAL, &Warnings::default()) {
        let is_draft = path.extension().is_some_and(|extension| extension == "tmp");
        if is_draft && Segment::of_file(&path).is_some_and(|segment| left.contains(&segment)) {
            // Readers ignore a draft, so one that stays does no harm.
            let _ = fs::remove_file(path);
        }
    }
    left.par_iter()
        .filter_map(|segment| seal(workload, segment).err())
        .collect()
}

/// Every segment's summary. `use_journal` sees each journal that stands for its segment.
///
/// Journals come first: one that is gone by the time it is opened has been sealed, and so its
/// files are in any listing made afterwards.
pub(super) fn survey(
    workload: &Path,
    warnings: &Warnings,
    is_wanted: impl Fn(&Segment) -> bool + Sync,
    use_journal: impl Fn(&Segment, &Journal) + Sync,
) -> Vec<Found> {
    let read_journal = |segment: &Segment| {
        let journal = Journal::open(workload, segment);
        let journal =
            journal.map_err(|error| warnings.add(skipped(&segment.journal(workload), error)));
        let journal = journal.ok()?.filter(|journal| journal.contents.has_start)?;
        use_journal(segment, &journal);
        Some(Found {
            segment: segment.clone(),
            summary: journal.contents.summary,
            is_journal: true,
        })
    };
    let mut found: Vec<_> = Vec::from_iter(journals(workload).filter(&is_wanted))
        .par_iter()
        .filter_map(read_journal)
        .collect();
    let unsealed: BTreeSet<_> = found.iter().map(|found| found.segment.clone()).collect();
    let read_summary = |(path, segment): (PathBuf, Segment)| {
        let summary = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let summary = summary
            .map_err(|error| warnings.add(skipped(&path, error)))
            .ok()?;
        Some(Found {
            segment,
            summary,
            is_journal: false,
        })
    };
    let sealed = segments_in(workload, names::PROCESSES, "json").into_par_iter();
    found.par_extend(
        sealed
            .filter(|(_, segment)| is_wanted(segment) && !unsealed.contains(segment))
            .filter_map(read_summary),
    );
    found.sort_by(|a, b| a.segment.cmp(&b.segment));
    found
}

/// The processes that left a file, by run and rank.
pub fn processes(workload: &Path) -> Vec<Process> {
    join_segments(&survey(workload, &Warnings::default(), |_| true, |_, _| {}))
}

/// Those of [`processes`] that ran on this machine. It opens no file of the others.
pub fn processes_on_this_machine(workload: &Path) -> Vec<Process> {
    let machine = liveness::machine();
    let is_here = |segment: &Segment| segment.machine == machine;
    join_segments(&survey(workload, &Warnings::default(), is_here, |_, _| {}))
}

pub(super) fn join_segments(found: &[Found]) -> Vec<Process> {
    let machine = liveness::machine();
    let of_one_process = found.chunk_by(|a, b| a.segment.process() == b.segment.process());
    let mut processes: Vec<_> = of_one_process
        .filter_map(|segments| join(segments, &machine))
        .collect();
    processes.sort_by_key(|process| (process.origin.run, process.origin.rank));
    processes
}

fn join(segments: &[Found], machine: &str) -> Option<Process> {
    let last = segments.last()?;
    let summaries = || segments.iter().map(|found| &found.summary);
    let status = last.summary.status.clone();
    let state = if status.ended {
        State::Ended
    } else if runs_here(&last.segment, machine) {
        State::Running
    } else if last.is_journal && last.segment.machine != machine {
        State::Unknown
    } else {
        State::CutShort
    };
    let notes: BTreeSet<_> = summaries()
        .flat_map(|summary| &summary.status.notes)
        .collect();
    Some(Process {
        origin: last.summary.origin.clone(),
        pid: last.segment.pid,
        rows: summaries().fold(0, |rows, summary| summary.rows.saturating_add(rows)),
        lost: status.lost,
        notes: notes.into_iter().cloned().collect(),
        unfinished: status.unfinished,
        highest_pass: summaries().map(|summary| summary.highest_pass).max()?,
        planned_passes: status.planned_passes,
        state,
        has_operators: status.has_operators,
        samples: status.samples,
        id: last.segment.process(),
        life_ns: last.segment.opened_ns..status.ended_ns.unwrap_or(u64::MAX),
    })
}
