//! Which files a run wrote. A checker that reads files must not pass a profiled run on those that
//! the plain run left.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use super::fingerprint::{files_under, named_in_commands};
use super::plan::Workload;

/// When a file last changed, in seconds and nanoseconds. Unlike the time of modification, no
/// program can set it.
type Stamp = (i64, i64);

/// For each output and each file among the arguments, the stamps of the files that it stands for.
pub struct Snapshot(BTreeMap<PathBuf, Vec<Stamp>>);

impl Snapshot {
    /// Empty without a checker, since no other oracle reads files.
    pub fn take(workload: &Workload, directory: &Path) -> Self {
        if workload.checker.is_empty() {
            return Self(BTreeMap::new());
        }
        let outputs = workload.outputs.iter().map(|output| directory.join(output));
        let stamped = |path: PathBuf| {
            let files = files_under(&path).into_iter();
            let found = files.filter_map(|file| file.metadata().ok());
            (
                path,
                found.map(|it| (it.ctime(), it.ctime_nsec())).collect(),
            )
        };
        let paths = outputs.chain(named_in_commands(workload, directory));
        Self(paths.map(stamped).collect())
    }

    /// Only what was written since `earlier`.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.0
            .retain(|path, stamps| !stamps.is_empty() && earlier.0.get(path) != Some(stamps));
        self
    }

    /// Some cluster file systems count whole seconds, within which a second write would not show.
    pub fn let_the_clock_tick(&self) {
        if self.0.values().flatten().any(|stamp| stamp.1 == 0) {
            sleep(Duration::from_secs(1));
        }
    }

    /// The first of its paths that is still the same in `later`.
    pub fn untouched_in(&self, later: &Self) -> Option<&Path> {
        let mut all = self.0.iter();
        let same = all.find(|(path, stamps)| later.0.get(*path) == Some(stamps));
        same.map(|(path, _)| path.as_path())
    }
}
