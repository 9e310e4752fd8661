//! All that is settled before an application starts, whether we start it or the user does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path, PathBuf};

use super::append::INSTANCES;
use super::claim::{Claim, Claimant};
use super::guard::GuardFile;
use super::injection::{self, REGISTRATION, may_reach_other_nodes, open_mpi_forwarding};
use super::job::{Job, random_id};
use super::signals::survive_size_limit;
use super::takeover::Takeover;
use super::{Collection, Error, Injection, Mode, Variable, claim, doctor, summary};
use crate::base::embedded::PYTHON_HOOKS;
use crate::base::installation::sysroot;
use crate::base::log;
use crate::catalog::gpu;
use crate::profile::capture;
use crate::profile::collector::{Schedule, Settings};

pub struct Setup {
    /// With absolute paths, since the application may change its folder.
    pub collection: Collection,
    pub claim: Claim,
    /// Marks the journals of this launcher's descendants.
    pub launcher: String,
    /// The problems that the tool library has told of in earlier runs.
    pub told: BTreeSet<String>,
    pub guard: GuardFile,
    job: String,
    command: String,
}

impl Setup {
    pub fn new(claimant: &Claimant) -> Result<(Self, Takeover), Error> {
        doctor::loadable_tool_library()?;
        let given = claimant.collection;
        let absolute = |path: &Path| {
            path::absolute(path).map_err(Error::system("a path cannot be made absolute"))
        };
        let optional = |path: &Option<PathBuf>| path.as_deref().map(absolute).transpose();
        let collection = Collection {
            workload: absolute(&given.workload)?,
            config_dir: optional(&given.config_dir)?,
            dump_dir: optional(&given.dump_dir)?,
            sdk_library: optional(&given.sdk_library)?,
            ..given.clone()
        };
        if let Some(folder) = &given.dump_dir {
            let writable = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
            writable.map_err(|cause| Error::Unwritable {
                path: folder.clone(),
                cause,
                flag: "--exec-dump-dir",
            })?;
        }
        let (claim, takeover) = claimant.claim()?;
        if injection::is_registration_off() {
            log::info(format_args!(
                "{REGISTRATION} would keep every profiler out, so the application gets it as 1"
            ));
        }
        let (launcher, command) = (random_id(), claimant.command_digest());
        let setup = Self {
            guard: GuardFile::new(&collection.workload, &launcher),
            collection,
            claim,
            launcher,
            command,
            told: BTreeSet::new(),
            job: claimant.job.id.clone(),
        };
        Ok((setup, takeover))
    }

    /// Where settings go that are too long for a variable. Other nodes can read it there.
    pub fn settings_file(&self) -> PathBuf {
        let name = format!(".settings-{}.json", self.launcher);
        self.collection.workload.join(name)
    }

    /// What one run adds to the application's environment.
    pub fn variables(
        &self,
        run: u32,
        schedule: Schedule,
        injection: Injection,
        to_other_nodes: bool,
    ) -> Result<Vec<Variable>, Error> {
        let file = self.settings_file();
        let variables = self.settings(run, schedule).environment(&file);
        let mut variables = variables.map_err(|cause| Error::unwritable(&file, cause))?;
        // An earlier run may have cleaned the cache.
        let library = doctor::loadable_tool_library()?;
        if !self.collection.is_emulated {
            variables.extend(injection.variables(&library, &self.guard.unpack(to_other_nodes)?));
        }
        // Later runs launch the same again.
        if let Some((count, most_bytes)) = self
            .collection
            .capture
            .filter(|_| run == self.claim.first_run)
        {
            let mut request = capture::Request {
                engine: None,
                workload: self.collection.workload.clone(),
                job: self.job.clone(),
                filters: self.collection.filters.clone(),
                most_bytes,
                consumer: None,
            };
            request.filters.budget = Some(count);
            variables.extend(request.variables(&library));
        }
        variables.extend(injection::runtime_settings());
        variables.extend(
            self.collection
                .sampling
                .map(|_| ("ROCPROFILER_PC_SAMPLING_BETA_ENABLED", "ON".into())),
        );
        if self.collection.operators {
            let script = PYTHON_HOOKS.unpack_in_tree(Path::new("sitecustomize.py"));
            variables.extend(injection::python_hooks(
                &script.map_err(doctor::ToolLibraryError::from)?,
                &library,
            ));
        }
        let sdk = self.collection.sdk_library.clone();
        variables.extend(sdk.map(|path| ("ROCPROFILER_REGISTER_LIBRARY", path.into())));
        if to_other_nodes {
            let forwarding = open_mpi_forwarding(&variables, &library);
            variables
                .extend(forwarding.map_err(Error::system("the cache folder cannot be written"))?);
        }
        Ok(variables)
    }

    fn settings(&self, run: u32, schedule: Schedule) -> Settings {
        let Collection { request, .. } = &self.collection;
        let collected = self.claim.collected.iter();
        let channels = collected
            .clone()
            .filter_map(|column| column.strip_suffix(INSTANCES));
        Settings {
            output: self.collection.workload.clone(),
            config_dir: self.collection.config_dir.clone(),
            dump_dir: self.collection.dump_dir.clone(),
            job: self.job.clone(),
            launcher: self.launcher.clone(),
            command: self.command.clone(),
            run,
            first_pass: self.claim.first_pass,
            selection: request.selection.words(),
            raw_counters: request.counters.clone(),
            same_pass: request.same_pass,
            collected: collected
                .filter(|column| !column.ends_with(INSTANCES))
                .cloned()
                .collect(),
            collected_channels: channels.map(str::to_owned).collect(),
            schedule,
            filters: self.collection.filters.clone(),
            sampling: self.collection.sampling,
            saves_code: self.collection.saves_code,
            told: self.told.clone(),
        }
    }
}

/// Prepares the workload, and returns the variables under which any program writes to it.
pub fn prepare_environment(
    collection: &Collection,
    injection: Injection,
) -> Result<Vec<Variable>, Error> {
    survive_size_limit();
    let job = Job::detect().in_turn_at(&collection.workload)?;
    let (setup, mut takeover) = Setup::new(&Claimant {
        collection,
        job: &job,
        command: Vec::new(),
        mode: Mode::Once,
    })?;
    let run = setup.claim.first_run;
    let variables =
        setup.variables(run, Schedule::Rotate, injection, may_reach_other_nodes(&[]))?;
    claim::record_progress(&collection.workload, &job, run, 0).map_err(Error::Config)?;
    takeover.keep();
    let mut archs: Vec<String> = gpu::detect(&sysroot())
        .into_iter()
        .map(|gpu| gpu.arch)
        .collect();
    archs.sort();
    archs.dedup();
    archs
        .iter()
        .filter(|_| !collection.is_emulated)
        .for_each(|arch| summary::plan(collection, arch));
    Ok(variables)
}
