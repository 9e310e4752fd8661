//! One cell while it runs: its steps, and the evidence that they have given so far.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::plan::{Profile, Workload};
use super::runner::{Ending, Finished, Runner, Step};
use super::{Error, Evidence, Status};

/// As the first word of a command, this names the running program, wherever that is installed.
pub const THIS_PROGRAM: &str = "rocpmc";
/// How `isa` and `check` say that they lack a disassembler.
const NO_LLVM: &str = "found no LLVM";

pub struct Trial<'a> {
    pub runner: &'a Runner,
    pub rocpmc: &'a Path,
    pub directory: &'a Path,
    pub folder: PathBuf,
    pub workload: &'a Workload,
    pub profile: &'a Profile,
    pub evidence: Evidence,
}

/// As one word, so that a value which starts with a dash stays a value.
pub fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(format!("--{name}="));
    word.push(value);
    word
}

impl Trial<'_> {
    /// A command of the file, whose program is found from the file's folder.
    pub fn resolved(&self, command: &[String]) -> Vec<OsString> {
        let mut words: Vec<OsString> = command.iter().map(OsString::from).collect();
        if command[0] == THIS_PROGRAM {
            words[0] = self.rocpmc.into();
        } else if command[0].contains('/') {
            words[0] = self.directory.join(&command[0]).into();
        }
        words
    }

    /// Puts a command that needs a GPU on the workload's emulated one, if it has one.
    pub fn on_its_gpu(&self, words: Vec<OsString>) -> Vec<OsString> {
        let emulated = |gpu| {
            [
                self.rocpmc.into(),
                "emulate".into(),
                option("arch", gpu),
                "--".into(),
            ]
        };
        self.workload
            .emulate
            .iter()
            .flat_map(emulated)
            .chain(words)
            .collect()
    }

    /// `None` if it did not come to its end, which the evidence then says.
    pub fn step(
        &mut self,
        name: &str,
        words: Vec<OsString>,
        input: Option<&Path>,
    ) -> Result<Option<Finished>, Error> {
        let step = Step {
            words,
            directory: self.directory,
            input,
            log: self.folder.join(name),
            limit: self.workload.time_limit(),
        };
        match self.runner.run(&step)? {
            Ending::Finished(finished) => return Ok(Some(finished)),
            Ending::NotStarted(reason) => self.evidence.lower(Status::Failed, reason),
            Ending::TimedOut => {
                let seconds = step.limit.as_secs_f64();
                let reason = format!("`{name}` was killed at the time limit of {seconds} s");
                self.evidence.lower(Status::NoVerdict, reason);
            }
        }
        Ok(None)
    }

    /// Runs `isa` or `check` on the workload's code, and reads the JSON that it prints.
    pub fn examine<T: DeserializeOwned>(
        &mut self,
        name: &str,
        subcommand: &str,
        flags: &[OsString],
    ) -> Result<Option<(T, Finished)>, Error> {
        let workload = self.workload;
        let mut words = vec![self.rocpmc.into(), subcommand.into()];
        words.push(option("format", "json"));
        words.extend(workload.kernel.iter().map(|it| option("kernel", it)));
        words.extend(workload.arch.iter().map(|it| option("arch", it)));
        words.extend_from_slice(flags);
        words.extend(
            workload
                .code
                .iter()
                .map(|file| Path::new(".").join(file).into()),
        );
        self.read_json(name, subcommand, words)
    }

    /// The end of a command line of ours, by which each run of `command` gets a file for its stdout.
    pub fn one_run(&self, command: &[OsString]) -> Vec<OsString> {
        let mut words = vec![
            "--".into(),
            self.rocpmc.into(),
            "matrix".into(),
            option("one-run", &self.folder),
        ];
        words.extend(command.iter().map(|word| option("one-run", word)));
        words
    }

    pub fn read_json<T: DeserializeOwned>(
        &mut self,
        name: &str,
        subcommand: &str,
        words: Vec<OsString>,
    ) -> Result<Option<(T, Finished)>, Error> {
        let Some(finished) = self.step(name, words, None)? else {
            return Ok(None);
        };
        let printed = fs::read(&finished.stdout).map_err(Error::at(&finished.stdout))?;
        if let Ok(document) = serde_json::from_slice(&printed) {
            return Ok(Some((document, finished)));
        }
        match finished.last_words() {
            words if words.contains(NO_LLVM) => self.evidence.lower(Status::NoVerdict, words),
            _ => {
                let reason = format!("`rocpmc {subcommand}` {}", finished.account());
                self.evidence.lower(Status::Failed, reason);
            }
        }
        Ok(None)
    }

    /// Records what the cell's main step took, and the size of the file or folder that it wrote.
    pub fn record_cost(&mut self, finished: &Finished, written: &Path) {
        let files = super::fingerprint::files_under(written);
        let sizes = files.iter().filter_map(|file| file.metadata().ok());
        self.evidence.bytes_written = Some(sizes.map(|file| file.len()).sum());
        self.evidence.seconds = Some(finished.seconds);
        self.evidence.peak_memory_bytes = Some(finished.peak_memory_bytes);
    }
}
