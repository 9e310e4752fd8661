//! The engines that check a kernel on the device, by probes in a copy of its machine code.
//!
//! `patcher` writes the copy with a `pen`, from a `survey` of the kernel, and `elf` adds it to the code
//! object. The probes are those of `log`, `shadow` and `collider`. `verdict` reads what they left,
//! whether the launch ran in a program or here, `emulated`.

mod assembler;
mod collider;
mod elf;
mod emulated;
mod log;
mod patcher;
mod pen;
mod replay;
mod shadow;
mod survey;
mod table;
mod verdict;

use std::path::PathBuf;

use rayon::prelude::*;

use self::collider::Collider;
use self::log::Log;
use self::patcher::Copy;
pub use self::patcher::Refusal;
use self::pen::Probe;
use self::shadow::Shadow;
use self::survey::Survey;
pub use self::verdict::Harvest;
use super::runner::Runner;
use super::seeded::{FaultKind, Seeding};
use super::{Error, Options};
use crate::base::embedded::TOOL_LIBRARY;
use crate::emulator::step::{Action, Barrier, SiteId};
use crate::isa::{CodeObject, Family, Kernel, Origin, Symbol, Target};
use crate::recording::dispatch::probed::{Engine, Terms};

/// A kernel as it is to run: with the fault, if one is seeded.
pub struct Subject<'a> {
    runner: Runner<'a>,
    symbol: &'a Symbol,
    kernel: &'a Kernel,
    engine: Engine,
    seeded: Option<(FaultKind, usize)>,
    left_out: Vec<SiteId>,
    narrowed: Option<SiteId>,
}

enum Probes {
    Log(Log),
    Shadow(Shadow),
    Collider(Collider),
}

impl<'a> Subject<'a> {
    pub fn new(
        object: &'a CodeObject,
        symbol: &'a Symbol,
        engine: Engine,
        seeding: Option<Seeding>,
    ) -> Result<Self, Error> {
        let kernel = symbol.kernel.as_ref().ok_or(Error::NoKernel)?;
        let mut runner = Runner::new(object, symbol, kernel)?;
        let program = &mut runner.program;
        let seeded = seeding.and_then(|it| Some((it.kind, it.number?)));
        let (mut left_out, mut narrowed) = (Vec::new(), None);
        if let Some((kind, number)) = seeded {
            let sites = kind.sites(program);
            let absent = Error::NoSuchSite {
                subject: kind.subject(),
                number,
                present: sites.len(),
            };
            let site = *sites.get(number - 1).ok_or(absent)?;
            let is_wait = |&next: &SiteId| {
                matches!(program.action(next), Action::Barrier(Barrier::Wait { .. }))
            };
            let its_wait = (site..program.end_of_named)
                .find(is_wait)
                .filter(|_| kind == FaultKind::DropBarrier);
            kind.seed(program.action_mut(site));
            its_wait
                .into_iter()
                .for_each(|wait| *program.action_mut(wait) = Action::Continue);
            match kind {
                FaultKind::NarrowScope => narrowed = Some(site),
                _ => left_out.extend([site].into_iter().chain(its_wait)),
            }
        }
        Ok(Self {
            runner,
            symbol,
            kernel,
            engine,
            seeded,
            left_out,
            narrowed,
        })
    }

    fn words(&self, address: u64, bytes: u64) -> Vec<u32> {
        let mut stored = vec![0; bytes as usize];
        self.runner.object.read(address, &mut stored);
        stored
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect()
    }

    fn survey(&self) -> Survey<'_> {
        Survey::new(&self.runner.program, &self.runner.model)
    }

    fn probes(&self, survey: &Survey) -> (Probes, Terms) {
        let descriptor = &self.kernel.descriptor;
        let probes = match self.engine {
            Engine::InlineShadow => Probes::Shadow(Shadow::new(survey)),
            Engine::SuperCollider => Probes::Collider(Collider::new(survey)),
            _ => Probes::Log(Log::new(survey, descriptor.wave_size())),
        };
        let (table_bytes, cell_bytes) = match &probes {
            _ if survey.lds_sites().next().is_none() => (0, 0),
            Probes::Log(_) => (0, 1),
            Probes::Shadow(shadow) => (shadow.table_bytes(), shadow.cell_bytes),
            Probes::Collider(collider) => (collider.table_bytes(), 1),
        };
        let shadows = if let Probes::Shadow(shadow) = &probes {
            shadow.shadows()
        } else {
            0
        };
        let workgroup_axes = (0..3).map(|axis| u32::from(descriptor.workgroup_id[axis]) << axis);
        let axes = workgroup_axes.sum::<u32>() | ((2 << descriptor.workitem_id.min(2)) - 1) << 3;
        (
            probes,
            Terms {
                engine: self.engine,
                wave_size: descriptor.wave_size(),
                table_bytes,
                cell_bytes,
                axes,
                shadows,
            },
        )
    }

    fn patch(&self) -> Result<Copy, Refusal> {
        let (object, survey) = (self.runner.object, self.survey());
        let (probes, terms) = self.probes(&survey);
        let probe: &dyn Probe = match &probes {
            _ if !can_probe(&object.target.name) => {
                return Err(Refusal::Processor);
            }
            _ if !elf::is_linked(object.file()) => return Err(Refusal::Unlinked),
            _ if self.kernel.descriptor.split_workgroups => return Err(Refusal::Split),
            Probes::Shadow(_) if survey.lds_sites().count() > shadow::MOST_SITES => {
                return Err(Refusal::Sites(shadow::MOST_SITES));
            }
            Probes::Log(log) => log,
            Probes::Shadow(shadow) => shadow,
            Probes::Collider(collider) => collider,
        };
        patcher::patch(self, &survey, terms, probe)
    }

    /// Why a launch of a program has come as a capture.
    pub fn refusal(&self, packet: &crate::recording::dispatch::DispatchPacket) -> Refusal {
        let has_room =
            crate::recording::dispatch::probed::Room::new(self.probes(&self.survey()).1, packet, 0)
                .is_some();
        self.patch().err().unwrap_or(if has_room {
            Refusal::Unswapped
        } else {
            Refusal::Anonymous
        })
    }
}

pub fn can_probe(arch: &str) -> bool {
    let family = Target::parse(arch).map(|target| target.family);
    matches!(
        family,
        Some(Family::Cdna3 | Family::Cdna4 | Family::Rdna4 | Family::Gfx1250)
    )
}

/// The code object with a copy of each wanted kernel that can have probes. `None` if there is none.
pub fn patch_file(
    file: Vec<u8>,
    engine: Engine,
    options: &Options,
    is_wanted: impl Fn(&str) -> bool + Sync,
) -> Option<Vec<u8>> {
    let object = CodeObject::from_elf(file.clone(), &Origin::default()).ok()?;
    let kernels = Vec::from_iter(
        object
            .kernels()
            .map(|(symbol, _)| symbol)
            .filter(|it| is_wanted(&it.name)),
    );
    let patch = |symbol: &&Symbol| {
        Subject::new(&object, symbol, engine, options.seeding)
            .ok()?
            .patch()
            .ok()
    };
    elf::with_copies(
        &file,
        &kernels.par_iter().filter_map(patch).collect::<Vec<_>>(),
    )
}

/// The file that the self-test leaves once this build's engine has passed on a real GPU of this kind.
pub fn proof(engine: Engine, arch: &str) -> Option<PathBuf> {
    Some(
        TOOL_LIBRARY
            .unpack()
            .ok()?
            .with_extension(format!("{}-{arch}-passed", engine.name())),
    )
}
