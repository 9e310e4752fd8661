//! The result of a check. Its fields are those of `rocpmc check --format json`.

use serde::Serialize;

use super::findings::WarningKind;
use super::ordering::Missing;
use super::runner::Trial;
use super::seeded::FaultKind;
use crate::emulator::launch::argument_names;
use crate::emulator::program::Location;
use crate::emulator::step::{AccessKind, Space};
use crate::isa::{CodeObject, Symbol};
use crate::recording::dispatch::kernel_display_name;
use crate::recording::dispatch::probed::Engine;

/// Ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The launch ran to its end, and every access in it was checked.
    Clean,
    Incomplete,
    /// Or another fault.
    Race,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Incomplete => "incomplete",
            Self::Race => "race",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Demangled.
    pub kernel: String,
    pub symbol: String,
    pub arch: String,
    /// The file, and the member of a container.
    pub file: String,
    pub verdict: Verdict,
    pub launch: LaunchReport,
    /// One for each pair of instructions.
    pub races: Vec<Race>,
    pub warnings: Vec<Warning>,
    /// What was not checked, first causes first. A race that was found is real all the same.
    pub incomplete: Vec<Gap>,
    pub coverage: Coverage,
    /// The LDS instructions that no lane executed.
    pub not_executed: Vec<Location>,
    /// One for each LDS instruction that ran, the costliest first.
    pub bank_conflicts: Vec<BankConflict>,
    pub barriers: Vec<Seeded>,
    /// The sites of any other kind of fault that was seeded.
    pub seeded: Vec<Seeded>,
    /// How many of its races, warnings and gaps an earlier report has, so that this one leaves them out.
    pub repeats: usize,
    /// `None` if the CPU engine was asked for.
    pub engine: Option<Probing>,
}

impl Report {
    /// Incomplete, until it has its findings and is judged.
    pub(super) fn empty(object: &CodeObject, symbol: &Symbol, launch: LaunchReport) -> Self {
        Self {
            kernel: kernel_display_name(&symbol.name).into_owned(),
            symbol: symbol.name.clone(),
            arch: object.target.name.clone(),
            file: object.origin.to_string(),
            verdict: Verdict::Incomplete,
            launch,
            races: Vec::new(),
            warnings: Vec::new(),
            incomplete: Vec::new(),
            coverage: Coverage::default(),
            not_executed: Vec::new(),
            bank_conflicts: Vec::new(),
            barriers: Vec::new(),
            seeded: Vec::new(),
            repeats: 0,
            engine: None,
        }
    }

    /// `None` if the CPU engine has checked the launch.
    pub fn probes(&self) -> Option<&Probing> {
        self.engine.as_ref().filter(|it| it.refusal.is_none())
    }

    /// Its races, warnings and gaps.
    pub fn entries(&self) -> usize {
        self.races.len() + self.warnings.len() + self.incomplete.len()
    }

    /// Sets the verdict from those. With `is_strict`, any warning counts as a race.
    pub(super) fn judge(&mut self, is_strict: bool) {
        let fails = self
            .warnings
            .iter()
            .any(|warning| warning.fails || is_strict);
        self.verdict = match self.incomplete.is_empty() {
            _ if fails || !self.races.is_empty() => Verdict::Race,
            false => Verdict::Incomplete,
            true => Verdict::Clean,
        };
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct LaunchReport {
    pub workgroup_size: [u32; 3],
    pub workgroups: [u32; 3],
    pub dynamic_lds: u32,
    pub args: Vec<String>,
    pub arg_names: Vec<Option<String>>,
    /// The names of the fields above that were guessed, in whole or in part.
    pub guessed: Vec<&'static str>,
    /// The first workgroups that ran, and how many did.
    pub checked: Vec<[u32; 3]>,
    pub checked_count: u64,
    /// How many launches were tried. This one is shown.
    pub attempts: usize,
    pub waves: u32,
    pub wave_size: u32,
    pub dropped_barrier: Option<usize>,
    pub seeded: Option<(FaultKind, usize)>,
    pub captured: Option<Captured>,
}

impl LaunchReport {
    /// `checked` has the numbers of the workgroups that ran.
    pub(super) fn new(trial: &Trial, checked: impl ExactSizeIterator<Item = u32>) -> Self {
        const LISTED_WORKGROUPS: usize = 64;
        let (dispatch, launch) = (&trial.dispatch, &trial.dispatch.launch);
        let names = argument_names(dispatch.kernel).into_iter();
        Self {
            workgroup_size: launch.workgroup_size,
            workgroups: launch.workgroups,
            dynamic_lds: launch.dynamic_lds,
            args: launch.args.iter().map(ToString::to_string).collect(),
            arg_names: names.map(|name| name.map(str::to_owned)).collect(),
            guessed: Vec::new(),
            checked_count: checked.len() as u64,
            checked: checked
                .take(LISTED_WORKGROUPS)
                .map(|number| trial.workgroup(number))
                .collect(),
            attempts: 1,
            waves: dispatch.waves(),
            wave_size: dispatch.wave_size(),
            dropped_barrier: None,
            seeded: None,
            captured: dispatch.capture.map(|capture| Captured {
                pid: capture.header.pid,
                dispatch_id: capture.header.dispatch_id,
                code_hash: capture.header.code_hash.clone(),
                memory_bytes: capture.header.saved_bytes(),
            }),
        }
    }
}

/// What an engine has done with a launch.
#[derive(Clone, Debug, Serialize)]
pub struct Probing {
    pub name: Engine,
    /// Whether the self-test has passed with it on a real GPU of this kind.
    pub proven: bool,
    /// Why the CPU engine has checked the launch in its place. Then all that follows is empty.
    pub refusal: Option<String>,
    /// Of the instructions of each kind, those that the engine takes into account.
    pub accesses: Covered,
    pub barriers: Covered,
    pub atomics: Covered,
    pub fences: Covered,
    /// What the probes have used of their buffer.
    pub report_bytes: u64,
    /// Of a file: the instructions of the launch without probes, and whether it leaves the same bytes.
    pub plain_steps: Option<u64>,
    pub results_equal: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Covered {
    pub covered: usize,
    pub total: usize,
}

/// Which launch of a program it was.
#[derive(Clone, Debug, Serialize)]
pub struct Captured {
    pub pid: u32,
    pub dispatch_id: u64,
    pub code_hash: String,
    pub memory_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hazard {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
}

impl Hazard {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadAfterWrite => "read-after-write",
            Self::WriteAfterRead => "write-after-read",
            Self::WriteAfterWrite => "write-after-write",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Race {
    pub kind: Hazard,
    pub space: Space,
    /// The first byte on which these two were seen to race, from the start of LDS or of the buffer.
    pub address: i64,
    pub buffer: Option<String>,
    pub workgroup: [u32; 3],
    /// The access that comes first in the program.
    pub first: Accessor,
    pub second: Accessor,
    pub missing: Missing,
    /// Both are writes, and stored equal values, but not with other data in the buffers.
    pub same_value: bool,
}

impl Race {
    pub fn place(&self) -> String {
        match (&self.buffer, self.space) {
            (Some(buffer), _) => format!("byte {} of {buffer}", self.address),
            (None, Space::Lds) => format!("LDS byte {}", self.address),
            (None, _) => format!("address {:#x}", self.address),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Accessor {
    pub access: AccessKind,
    pub workgroup: [u32; 3],
    pub wave: u32,
    /// `inline-shadow` knows only that of one side.
    pub lane: Option<u32>,
    /// A transfer between memory and LDS, which goes on until its wave has waited for it.
    pub asynchronous: bool,
    #[serde(flatten)]
    pub location: Location,
}

#[derive(Clone, Debug, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// It is a fault, and counts as a race does.
    pub fails: bool,
    pub message: String,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The second instruction that it is about.
    pub other: Option<Location>,
}

/// A reason why the check is incomplete.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub kind: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The second instruction that it is about.
    pub origin: Option<Location>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    pub lds_sites: Share,
    pub barriers: Share,
    /// Instructions executed, counted once for each wave.
    pub steps: u64,
}

/// Counts instructions, in the kernel and in the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    pub executed: usize,
    pub present: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct BankConflict {
    #[serde(flatten)]
    pub location: Location,
    /// By a wave.
    pub executions: u64,
    /// What those would take without conflicts.
    pub ideal_cycles: u64,
    pub conflict_cycles: u64,
    /// The most dwords that one phase needed from one bank. 1 means no conflict.
    pub ways: u32,
}

/// A place at which a fault can be seeded.
#[derive(Clone, Debug, Serialize)]
pub struct Seeded {
    pub fault: FaultKind,
    /// From 1, as the fault's flag takes it.
    pub number: usize,
    #[serde(flatten)]
    pub location: Location,
    pub executed: bool,
    /// What follows from only this fault, where that was tried.
    pub without: Option<Removal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Removal {
    pub verdict: Verdict,
    /// What the kernel does not have as it is.
    pub new_races: Vec<Race>,
    pub new_faults: Vec<Warning>,
    /// Whether some order of the waves leaves other data in memory. Only known of barriers, in a
    /// launch that was not guessed and that has one result in every order.
    pub changes_result: Option<bool>,
    /// It ran, and this launch does not need it.
    pub possibly_redundant: bool,
}
