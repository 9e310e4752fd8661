//! Replacing a workload with no moment at which a failure or a kill loses it.
//!
//! The old files wait in a hidden folder until the new job has stored a launch. If it stores none,
//! they go back. Each step may be repeated, also by several launchers at once.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::files::{self, WriteError};
use super::inventory::{self, files_in};
use super::names::{self, CONFIG_FILE, owner_tag};
use super::owner::names_other_job;
use crate::recording::dispatch::Warnings;

/// Moves the files of other jobs out of sight, and keeps a copy of their configuration.
pub fn set_aside(workload: &Path, job: &str) -> Result<(), WriteError> {
    let aside = names::replaced_by(workload, &owner_tag(job));
    let old = inventory::files_of_other_jobs(workload, job);
    let config = fs::read(workload.join(CONFIG_FILE)).unwrap_or_default();
    if !old.is_empty() && names_other_job(&config, job) {
        files::write_atomically(&aside.join(CONFIG_FILE), &config)?;
    }
    old.iter()
        .try_for_each(|file| relocate(file, workload, &aside))
}

/// Ends what [`set_aside`] began for `job`: the old files go if it stored a launch, else its own.
pub fn settle(workload: &Path, job: &str) -> Result<(), WriteError> {
    settle_tag(workload, &owner_tag(job))
}

/// The same for the jobs before `job` that did not get to do it.
pub fn settle_others(workload: &Path, job: &str) -> Result<(), WriteError> {
    let mut others = unsettled(workload).filter(|tag| *tag != owner_tag(job));
    others.try_for_each(|tag| settle_tag(workload, &tag))
}

/// The folder of a workload that waits to be replaced.
pub(super) fn waiting(workload: &Path) -> Option<PathBuf> {
    let tag = unsettled(workload).next()?;
    Some(names::replaced_by(workload, &tag))
}

fn unsettled(workload: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(workload).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let tag = name.strip_prefix(names::REPLACED)?;
        (tag.len() == owner_tag("").len()).then(|| tag.to_owned())
    })
}

fn settle_tag(workload: &Path, tag: &str) -> Result<(), WriteError> {
    let aside = names::replaced_by(workload, tag);
    if !aside.is_dir() {
        return Ok(());
    }
    if !inventory::has_launches(workload, tag) {
        for (file, _) in inventory::owned_files(workload).filter(|(_, owner)| owner == tag) {
            let _ = fs::remove_file(file);
        }
        let mut old = files_in(&aside, "", &Warnings::default());
        // A launcher that finds the old configuration must find all old data too.
        old.sort_by_key(|file| file.ends_with(CONFIG_FILE));
        old.iter()
            .try_for_each(|file| relocate(file, &aside, workload))?;
    }
    let _ = fs::remove_dir_all(aside);
    Ok(())
}

/// Gives a file below `from` the same place below `to`, and removes the folders that it left empty.
fn relocate(file: &Path, from: &Path, to: &Path) -> Result<(), WriteError> {
    let target = to.join(file.strip_prefix(from).unwrap_or(file));
    let rename = |target: &Path| match fs::rename(file, target) {
        // Another launcher of this job was quicker.
        Err(error) if error.kind() == ErrorKind::NotFound && !file.exists() => Ok(()),
        outcome => outcome,
    };
    files::with_folder(&target, rename).map_err(WriteError::at(file))?;
    let mut folders = file
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != from);
    let _ = folders.try_for_each(fs::remove_dir);
    Ok(())
}
