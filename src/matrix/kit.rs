//! The acceptance kit: the programs of `examples/hip`, on this machine's GPU or a stand-in.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::fingerprint;
use super::plan::{Kind, Profile};
use super::runner::{Ending, Runner, Step};
use super::trial::{THIS_PROGRAM, option};
use super::{Choice, Error, Matrix, Plan, Session, Status};
use crate::analysis::roofline::Ceilings;
use crate::base::embedded::TOOL_LIBRARY;
use crate::base::installation::{emulated_machine, rocm_root, sysroot};
use crate::base::log;
use crate::catalog::{architecture, gpu};
use crate::race;
use crate::recording::dispatch::Warnings;
use crate::sim::model::code_objects;

macro_rules! examples {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../examples/hip/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = examples!(
    "example.h",
    "advance_step.hip",
    "ceilings.hip",
    "fma_chain.hip",
    "gemm_mfma.hip",
    "histogram.hip",
    "reduce_sum.hip",
    "stream_copy.hip",
    "strided_read.hip",
    "transpose.hip",
    "triad_f64.hip"
);
/// The ledger's row on which the kit tries the engines.
const ATTENTION: (&str, &str) = (
    "block_attention.hip",
    include_str!("../../examples/ledger/block_attention.hip"),
);
const PLAN: &str = include_str!("../../examples/hip/kit.toml");
/// A workload whose name ends so is its example, built with `-DFIXED`.
const FIXED: &str = "_fixed";
const CEILINGS: &str = "ceilings";
const ROOFLINE_FILE: &str = "roofline.csv";
const SIMULATED_ARCH: &str = "gfx942";
/// The block of the emulated GPU, and how its metrics' keys start.
const WORK: &str = "work";
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub struct Kit {
    pub plan: Plan,
    arch: String,
    /// Which GPU stands in and why, if one does.
    pub stand_in: Option<&'static str>,
    /// The machine has a GPU, of which the kit can tell nothing.
    pub misses_gpu: bool,
}

impl Kit {
    /// The private folder of the unpacked libraries, since programs are run from the kit's too.
    pub fn default_folder() -> Result<PathBuf, Error> {
        Ok(TOOL_LIBRARY.unpack()?.with_file_name("self-test"))
    }

    /// Puts the kit's programs or code objects into the session's folder.
    pub fn prepare(session: &Session, choice: &Choice) -> Result<Self, Error> {
        let directory = session.folder.join("rocpmc-kit");
        let mut plan = Plan::parse("kit.toml", PLAN, directory)?;
        let in_rocm = || Some(rocm_root().join("bin/hipcc")).filter(|file| file.is_file());
        let (arch, hipcc) = (gpu_arch(), which::which("hipcc").ok().or_else(in_rocm));
        let has_gpu = arch.is_some() && emulated_machine().is_none();
        let arch = arch.unwrap_or(SIMULATED_ARCH.into());
        keep_what_fits(&mut plan, !has_gpu && hipcc.is_some());
        share_out_engines(&mut plan, hipcc.is_some() && race::can_probe(&arch));
        match &hipcc {
            Some(hipcc) => build(&mut plan, session, choice, hipcc, &arch, !has_gpu)?,
            None => simulate(&mut plan)?,
        }
        let stand_in = match (has_gpu, hipcc.is_some()) {
            (true, true) => None,
            (true, false) => Some(
                "The simulated GPU stood in: this machine has an AMD GPU, which was not tested, since hipcc is not on PATH. Add it, or set ROCM_PATH.",
            ),
            (false, true) => Some("The emulated GPU stood in: this machine has no AMD GPU."),
            (false, false) => Some(
                "The simulated GPU stood in: this machine has no AMD GPU. With hipcc on PATH, the programs run on the emulated one.",
            ),
        };
        Ok(Self {
            plan,
            arch,
            stand_in,
            misses_gpu: has_gpu && stand_in.is_some(),
        })
    }

    /// From now on, reports no longer say of an engine that has passed here that it never ran on hardware.
    pub fn note_proven_engines(&self, matrix: &Matrix) {
        for profile in self
            .plan
            .profiles
            .iter()
            .filter(|_| self.stand_in.is_none())
        {
            let own = matrix
                .cells
                .iter()
                .filter(|it| it.profile == profile.name() && it.status != Status::NotApplicable);
            let proof = profile
                .device_engine()
                .and_then(|engine| race::proof(engine, &self.arch));
            let _ = match (proof, own.map(|cell| cell.status).max()) {
                (Some(file), Some(Status::Accepted)) => fs::write(file, ""),
                (Some(file), Some(Status::Failed)) => fs::remove_file(file),
                _ => Ok(()),
            };
        }
    }

    /// The `roofline.csv` of this machine, or why there is none.
    /// `None` on a stand-in, whose ceilings would mean nothing.
    pub fn ceilings(
        &self,
        session: &Session,
        resumes: bool,
    ) -> Result<Option<Result<PathBuf, String>>, Error> {
        let Some(runner) = session.runner.as_ref().filter(|_| self.stand_in.is_none()) else {
            return Ok(None);
        };
        let directory = &self.plan.directory;
        let file = directory.join(ROOFLINE_FILE);
        let read = || {
            Ceilings::read(&file, &Default::default(), &Warnings::default())
                .map_err(|it| it.to_string())
        };
        if resumes && read().is_ok() {
            return Ok(Some(Ok(file)));
        }
        log::info("measuring the ceilings");
        let words = vec![directory.join(CEILINGS).into(), ROOFLINE_FILE.into()];
        let failure = attempt(runner, words, directory, CEILINGS)?.or_else(|| read().err());
        if failure.is_some() && file.exists() {
            fs::remove_file(&file).map_err(Error::at(&file))?;
        }
        Ok(Some(failure.map_or(Ok(file), Err)))
    }
}

/// A machine may also have an integrated GPU that has no report.
fn gpu_arch() -> Option<String> {
    let gpus = gpu::detect(&sysroot());
    let supported = gpus.iter().find(|gpu| architecture(&gpu.arch).is_ok());
    supported.or(gpus.first()).map(|gpu| gpu.arch.clone())
}

/// The emulated GPU has only the block `work`, and no other GPU has that.
fn keep_what_fits(plan: &mut Plan, is_emulated: bool) {
    let is_of_work = |profile: &Profile| profile.blocks.words() == [WORK];
    plan.profiles
        .retain(|it| it.kind != Kind::Counters || is_of_work(it) == is_emulated);
    let fits = |metric: &str| metric.starts_with(WORK) == is_emulated;
    for workload in &mut plan.workloads {
        let metrics = workload
            .known
            .iter_mut()
            .filter_map(|known| known.get_mut().metric.as_mut());
        for metric in metrics.filter(|it| is_emulated && it.get_ref() == "launch.waves") {
            *metric.get_mut() = "work.waves".into();
        }
        workload
            .known
            .retain(|known| known.get_ref().metric.iter().all(|it| fits(it.get_ref())));
    }
}

/// The engines have a workload of their own, which is small enough for their logs.
fn share_out_engines(plan: &mut Plan, can_probe: bool) {
    plan.profiles.retain(|it| can_probe || it.engine.is_none());
    plan.workloads
        .retain(|it| can_probe || it.profiles.is_empty());
    let others = plan.profiles.iter().filter(|it| it.engine.is_none());
    for workload in plan
        .workloads
        .iter_mut()
        .filter(|it| it.profiles.is_empty())
    {
        workload
            .profiles
            .extend(others.clone().map(|it| it.name.clone()));
    }
}

fn example_of(name: &str) -> (&str, bool) {
    (name.trim_end_matches(FIXED), name.ends_with(FIXED))
}

fn write(directory: &Path, name: &str, content: &[u8]) -> Result<(), Error> {
    let path = directory.join(name);
    if fs::read(&path).is_ok_and(|found| found == content) {
        return Ok(());
    }
    let written = fs::create_dir_all(directory).and_then(|()| fs::write(&path, content));
    written.map_err(Error::at(&path))
}

fn simulate(plan: &mut Plan) -> Result<(), Error> {
    let names = ["model.hsaco", "fixed.hsaco"];
    for (name, code) in names.iter().zip(code_objects(SIMULATED_ARCH)) {
        write(&plan.directory, name, code)?;
    }
    plan.is_simulated = true;
    for workload in &mut plan.workloads {
        let (example, is_fixed) = example_of(workload.name.get_ref());
        let words = [THIS_PROGRAM, "sim", "--arch", SIMULATED_ARCH];
        let words = words.into_iter().chain(is_fixed.then_some("--fixed"));
        let words = words.chain(["--kernels", example]);
        workload.command = words.map(str::to_owned).collect();
        let launches = workload.dispatches.unwrap_or_default();
        workload.output = Some(format!("simulated {launches} dispatches"));
        workload.code = Some(names[usize::from(is_fixed)].to_owned());
    }
    Ok(())
}

/// Builds are kept, since hipcc's output may differ each time and would make all evidence stale.
fn build(
    plan: &mut Plan,
    session: &Session,
    choice: &Choice,
    hipcc: &Path,
    arch: &str,
    is_emulated: bool,
) -> Result<(), Error> {
    let mut flags = vec![
        "-O3".into(),
        "-std=c++17".into(),
        option("offload-arch", arch),
    ];
    // Exact counts need only one launch.
    flags.extend(is_emulated.then(|| "-DLAUNCHES=1u".into()));
    for workload in &mut plan.workloads {
        workload.arch = Some(arch.to_owned());
        if is_emulated {
            (workload.emulate, workload.dispatches) = (Some(arch.to_owned()), Some(1));
        }
    }
    let (Some(runner), directory) = (&session.runner, &plan.directory) else {
        return Ok(());
    };
    let hipcc = std::path::absolute(hipcc).map_err(Error::trying("find hipcc"))?;
    let stamp = fingerprint::of_value(&(&session.hashes, hipcc.to_string_lossy(), is_emulated));
    let is_stamped =
        |name: &str| fs::read_to_string(directory.join(name)).is_ok_and(|it| it == stamp);
    if directory.exists() && !is_stamped("stamp") {
        fs::remove_dir_all(directory).map_err(Error::at(directory))?;
    }
    write(directory, "stamp", stamp.as_bytes())?;
    for (name, text) in SOURCES.iter().chain([&ATTENTION]) {
        write(directory, name, text.as_bytes())?;
    }
    let chosen = plan
        .workloads
        .iter()
        .filter(|workload| plan.profiles.iter().any(|it| choice.admits(workload, it)));
    let names = chosen.map(|workload| workload.name());
    for name in names.chain((!is_emulated).then_some(CEILINGS)) {
        let done = format!("{name}.stamp");
        if !is_stamped(&done) || !directory.join(name).exists() {
            log::info(format_args!("compiling {name} for {arch}"));
            compile(runner, &hipcc, &flags, directory, name)?;
            write(directory, &done, stamp.as_bytes())?;
        }
    }
    Ok(())
}

fn compile(
    runner: &Runner,
    hipcc: &Path,
    flags: &[OsString],
    directory: &Path,
    name: &str,
) -> Result<(), Error> {
    let (example, is_fixed) = example_of(name);
    let mut words = [&[hipcc.into()], flags].concat();
    words.extend(is_fixed.then(|| OsString::from("-DFIXED")));
    words.extend([format!("{example}.hip").into(), "-o".into(), name.into()]);
    let log = format!("hipcc-{name}");
    match attempt(runner, words, directory, &log)? {
        None => Ok(()),
        Some(reason) => Err(Error::Unbuilt {
            name: name.to_owned(),
            reason,
            log: directory.join(log).with_extension("stderr"),
        }),
    }
}

/// Why the command failed, if it did.
fn attempt(
    runner: &Runner,
    words: Vec<OsString>,
    directory: &Path,
    log: &str,
) -> Result<Option<String>, Error> {
    let step = Step {
        words,
        directory,
        input: None,
        log: directory.join(log),
        limit: TIME_LIMIT,
    };
    Ok(match runner.run(&step)? {
        Ending::Finished(finished) if finished.status == 0 => None,
        Ending::Finished(finished) => Some(format!("it {}", finished.account())),
        Ending::TimedOut => Some(format!("it was killed after {} s", TIME_LIMIT.as_secs())),
        Ending::NotStarted(reason) => Some(reason),
    })
}
