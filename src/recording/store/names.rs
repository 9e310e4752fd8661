//! Where files go, and what their names say.

use std::fmt;
use std::path::{Path, PathBuf};

use super::liveness;
use super::records::Origin;
use crate::base::digest::digest;

pub const CONFIG_FILE: &str = "profiling_config.yaml";
pub const COUNTERS: &str = "counters";
pub const RANGES: &str = "ranges";
pub const SAMPLES: &str = "samples";
pub const AGENTS: &str = "agents";
pub const KERNELS: &str = "kernels";
pub const PROCESSES: &str = "processes";
pub const JOURNAL: &str = "journal";
pub const CAPTURES: &str = "captures";
pub const CODE: &str = "code";
/// With a job's tag, the folder in which the workload waits that this job is to replace.
pub const REPLACED: &str = ".before-";

/// A stretch of one process's recording. All its files start with this name.
///
/// Segments of one rank sort by host, then by the order in which their processes were started.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Segment {
    pub host: String,
    pub start_ticks: u64,
    pub pid: u32,
    /// Tells a process from the program that it became by `exec`.
    pub opened_ns: u64,
    pub machine: String,
    pub job: String,
    pub launcher: String,
    pub number: u32,
}

impl Segment {
    pub fn first_of_this_process(origin: &Origin) -> Self {
        let pid = std::process::id();
        Self {
            host: digest(&origin.host, 6),
            start_ticks: liveness::start_ticks(pid).unwrap_or(0),
            pid,
            opened_ns: liveness::wall_clock_ns(),
            machine: liveness::machine(),
            job: owner_tag(&origin.job),
            launcher: owner_tag(&origin.launcher),
            number: 0,
        }
    }

    /// The value of the `process` column. It sorts as segments do.
    pub fn process(&self) -> String {
        let (host, ticks, pid) = (&self.host, self.start_ticks, self.pid);
        format!("{host}-{ticks:012}-{pid:07}-{:016x}", self.opened_ns)
    }

    pub fn file(&self, workload: &Path, folder: &str, extension: &str) -> PathBuf {
        workload.join(folder).join(format!("{self}.{extension}"))
    }

    pub fn journal(&self, workload: &Path) -> PathBuf {
        self.file(workload, JOURNAL, "journal")
    }

    /// The segment that a file belongs to, if its name is one of ours.
    #[cfg(feature = "analyzer")]
    pub fn of_file(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.trim_start_matches('.');
        let extension = name.rsplit('.').next()?;
        ["journal", "json", "parquet", "tmp"]
            .contains(&extension)
            .then_some(())?;
        let mut parts = name.split('.').next()?.split('-');
        Some(Self {
            job: parts.next()?.to_owned(),
            launcher: parts.next()?.to_owned(),
            host: parts.next()?.to_owned(),
            start_ticks: parts.next()?.parse().ok()?,
            pid: parts.next()?.parse().ok()?,
            opened_ns: u64::from_str_radix(parts.next()?, 16).ok()?,
            machine: parts.next()?.to_owned(),
            number: parts.next()?.parse().ok()?,
        })
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (job, launcher, process) = (&self.job, &self.launcher, self.process());
        write!(
            f,
            "{job}-{launcher}-{process}-{}-{:04}",
            self.machine, self.number
        )
    }
}

/// A job's or a launcher's id as file names carry it.
pub fn owner_tag(id: &str) -> String {
    digest(id, 12)
}

pub fn replaced_by(workload: &Path, job_tag: &str) -> PathBuf {
    workload.join(format!("{REPLACED}{job_tag}"))
}

pub fn pass_folder(workload: &Path, pass: u32) -> PathBuf {
    workload.join(COUNTERS).join(format!("pass={pass}"))
}

pub fn rank_folder(workload: &Path, pass: u32, host: &str, rank: u32) -> PathBuf {
    pass_folder(workload, pass).join(format!("host={}/rank={rank}", safe_name(host)))
}

/// Any text as part of a file name, and as a partition value that no reader takes for null.
/// Texts that had to be changed stay distinct.
pub fn safe_name(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let reads_as_null = text.is_empty() || text.eq_ignore_ascii_case("null");
    if text.len() <= 100
        && text.chars().all(plain)
        && !text.starts_with(['_', '.'])
        && !reads_as_null
    {
        return text.to_owned();
    }
    let kept: String = text
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(64)
        .collect();
    format!("{kept}x{}", digest(text, 8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_host_names_stay_and_others_stay_distinct() {
        assert_eq!(safe_name("node-01.cluster"), "node-01.cluster");
        let long = "n".repeat(300);
        let hostile = ["", "NULL", "../a", "/a", "a=1", "a%2F", "a\n", "é", &long];
        let names: std::collections::BTreeSet<_> = hostile.map(safe_name).into();
        assert_eq!(names.len(), hostile.len());
        for name in names {
            assert!(name.len() < 100 && name.chars().all(|c| c.is_ascii_alphanumeric()));
        }
    }
}
