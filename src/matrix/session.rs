//! Goes through the cells of a plan, and runs them or recalls their evidence.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::{env, io};

use serde::Serialize;

use super::fingerprint::{self, Hashes};
use super::plan::{Kind, Profile, Workload};
use super::runner::Runner;
use super::trial::Trial;
use super::{Error, Evidence, Plan, Status, counters, engine, inventory, race};
use crate::base::embedded::TOOL_LIBRARY;
use crate::base::installation::emulated_machine;
use crate::base::log;
use crate::base::text::counted;

/// Which cells may run. The matrix shows all others too.
#[derive(Debug, Default)]
pub struct Choice {
    /// Empty means all.
    pub workloads: Vec<String>,
    pub profiles: Vec<String>,
    /// Keeps the cells whose evidence holds. A hash cannot see all that a command depends on.
    pub resumes: bool,
}

#[derive(Debug, Serialize)]
pub struct Matrix {
    pub workloads: Vec<String>,
    pub profiles: Vec<String>,
    /// Row by row.
    pub cells: Vec<Evidence>,
    pub evidence: String,
    pub notes: Vec<String>,
}

pub struct Session {
    pub(super) folder: PathBuf,
    rocpmc: PathBuf,
    /// Those that all cells share.
    pub(super) hashes: Hashes,
    /// `None` if it only shows evidence.
    pub(super) runner: Option<Runner>,
    _lock: Option<File>,
}

impl Session {
    /// A session that runs nothing.
    pub fn showing(folder: &Path) -> Result<Self, Error> {
        let own_file = || Error::trying("read this program's own file");
        let rocpmc = env::current_exe().map_err(own_file())?;
        Ok(Self {
            folder: std::path::absolute(folder).map_err(Error::at(folder))?,
            hashes: Hashes {
                rocpmc: fingerprint::of_file(&rocpmc).map_err(own_file())?,
                tool_library: TOOL_LIBRARY.sha256.to_owned(),
                machine: fingerprint::machine(),
                ..Hashes::default()
            },
            rocpmc,
            runner: None,
            _lock: None,
        })
    }

    /// Waits for any other session in the folder. It takes over the children of this process.
    pub fn running(folder: &Path) -> Result<Self, Error> {
        let lock = lock(folder).map_err(Error::at(folder))?;
        let session = Self::showing(folder)?;
        Ok(Self {
            runner: Some(Runner::new()?),
            _lock: Some(lock),
            ..session
        })
    }

    pub fn run(&self, plan: &Plan, choice: &Choice) -> Result<Matrix, Error> {
        let workloads = Vec::from_iter(plan.workloads.iter().map(|it| it.name().to_owned()));
        let profiles = Vec::from_iter(plan.profiles.iter().map(|it| it.name().to_owned()));
        require_known("workload", &choice.workloads, &workloads)?;
        require_known("profile", &choice.profiles, &profiles)?;
        let (mut cells, mut kept) = (Vec::new(), 0_u64);
        for workload in &plan.workloads {
            let workload_hash = fingerprint::of_workload(workload, &plan.directory, &self.folder);
            for profile in &plan.profiles {
                let blank = self.blank(plan, workload, &workload_hash, profile);
                let mut cell = self.recall(blank.clone());
                let is_chosen = blank.folder.is_some() && choice.admits(workload, profile);
                match self.runner.as_ref().filter(|_| is_chosen) {
                    Some(runner) if !choice.resumes || cell.status.is_open() => {
                        cell = self.run_cell(runner, plan, workload, profile, blank)?;
                    }
                    Some(_) => kept += 1,
                    None if self.runner.is_some()
                        && !choice.resumes
                        && matches!(cell.status, Status::Accepted | Status::Partial) =>
                    {
                        cell.lower(
                            Status::Stale,
                            "it was not run this time; --resume counts its earlier result",
                        );
                    }
                    None => {}
                }
                cells.push(cell);
            }
        }
        if kept > 0 {
            let kept = counted(kept, "cell");
            log::info(format_args!("kept {kept} from an earlier run"));
        }
        Ok(Matrix {
            workloads,
            profiles,
            cells,
            evidence: self.folder.to_string_lossy().into_owned(),
            notes: Vec::new(),
        })
    }

    /// A cell before anything has run. One that does not apply has no folder.
    fn blank(&self, plan: &Plan, workload: &Workload, hash: &str, profile: &Profile) -> Evidence {
        let mut cell = Evidence {
            workload: workload.name().to_owned(),
            profile: profile.name().to_owned(),
            simulated: plan.is_simulated,
            emulated: workload.runs_in(profile)
                && (workload.emulate.is_some() || emulated_machine().is_some()),
            ..Evidence::default()
        };
        if let Some(reason) = workload.lacks_for(profile) {
            cell.lower(Status::NotApplicable, reason);
            return cell;
        }
        cell.folder = Some(folder_name(workload.name(), profile.name()));
        cell.hashes = Some(Hashes {
            workload: hash.to_owned(),
            profile: fingerprint::of_value(profile),
            ..self.hashes.clone()
        });
        cell
    }

    fn recall(&self, mut blank: Evidence) -> Evidence {
        let (Some(folder), Some(now)) = (&blank.folder, &blank.hashes) else {
            return blank;
        };
        let Some(mut cell) = Evidence::load(&self.folder.join(folder)) else {
            blank.lower(Status::NotRun, "there is no evidence yet");
            (blank.folder, blank.hashes) = (None, None);
            return blank;
        };
        let earlier = cell.hashes.clone().unwrap_or_default();
        let changes = now.changes_since(&earlier, self.runner.is_none());
        if !changes.is_empty() {
            let (changes, was) = (changes.join(" and "), cell.status.name());
            let reason = format!("{changes} changed since it was last run ({was})");
            cell.reasons.insert(0, reason);
            cell.status = Status::Stale;
        }
        cell
    }

    fn run_cell(
        &self,
        runner: &Runner,
        plan: &Plan,
        workload: &Workload,
        profile: &Profile,
        blank: Evidence,
    ) -> Result<Evidence, Error> {
        let name = folder_name(workload.name(), profile.name());
        let folder = self.folder.join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(Error::at(&folder))?;
        }
        fs::create_dir(&folder).map_err(Error::at(&folder))?;
        log::info(format_args!(
            "running {} / {}",
            blank.workload, blank.profile
        ));
        let mut trial = Trial {
            runner,
            rocpmc: &self.rocpmc,
            directory: &plan.directory,
            folder,
            workload,
            profile,
            evidence: blank,
        };
        match profile.kind {
            Kind::Counters => counters::run(&mut trial)?,
            Kind::Inventory => inventory::run(&mut trial)?,
            Kind::Race if profile.engine.is_some() => engine::run(&mut trial)?,
            Kind::Race => race::run(&mut trial)?,
        }
        let saved = trial.evidence.save(&trial.folder);
        saved.map_err(Error::at(&trial.folder))?;
        Ok(trial.evidence)
    }
}

impl Choice {
    pub(super) fn admits(&self, workload: &Workload, profile: &Profile) -> bool {
        let has =
            |names: &[String], name: &str| names.is_empty() || names.iter().any(|it| it == name);
        has(&self.workloads, workload.name()) && has(&self.profiles, profile.name())
    }
}

fn require_known(kind: &'static str, chosen: &[String], known: &[String]) -> Result<(), Error> {
    match chosen.iter().find(|name| !known.contains(name)) {
        None => Ok(()),
        Some(name) => Err(Error::NoSuchName {
            kind,
            name: name.clone(),
            known: known.to_vec(),
        }),
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".lock"))?;
    // Some cluster file systems have no locks, and then none is taken.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let folder = folder.display();
        log::warn(format_args!("waiting for another matrix in {folder}"));
        file.lock()?;
    }
    Ok(file)
}

/// Safe for any names. The hash keeps it apart from other cells and from the user's own folders.
fn folder_name(workload: &str, profile: &str) -> String {
    let plain = |name: &str| -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        name.chars().take(40).map(safe).collect()
    };
    let hash = fingerprint::of_value(&[workload, profile]);
    format!("{}-{}-{}", plain(workload), plain(profile), &hash[..8])
}
