//! Faults that are put into a kernel on purpose, to see what each piece of its synchronization is for.

use serde::Serialize;

use crate::emulator::program::Program;
use crate::emulator::step::{Action, Barrier, Fence, NO_LIMIT, Scope, SiteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    DropBarrier,
    DropWait,
    /// The wait lets one more operation stay unfinished.
    WeakenWait,
    /// An access or a fence is for the workgroup, and no longer for the device.
    NarrowScope,
    DropFence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seeding {
    pub kind: FaultKind,
    /// From 1, in the order of the code. `None` tries each in turn, and reports on the kernel as it is.
    pub number: Option<usize>,
}

impl FaultKind {
    /// What it changes.
    pub fn subject(self) -> &'static str {
        match self {
            Self::DropBarrier => "barrier",
            Self::DropWait | Self::WeakenWait => "wait",
            Self::NarrowScope => "device scope",
            Self::DropFence => "fence",
        }
    }

    pub fn sites(self, program: &Program) -> Vec<SiteId> {
        program.sites_where(|action| match (self, action) {
            (Self::DropBarrier, _) => action.is_barrier(),
            (Self::DropWait | Self::WeakenWait, Action::Wait(_))
            | (Self::DropFence, Action::Fence(_)) => true,
            (
                Self::NarrowScope,
                Action::Fence(Fence::WriteBack(scope) | Fence::Invalidate(scope)),
            ) => *scope == Scope::Device,
            // Before gfx12, an atomic is the same instruction at both scopes.
            (Self::NarrowScope, Action::Memory(memory)) => {
                let is_atomic =
                    memory.accesses[0].motion.kind() == crate::emulator::step::AccessKind::Atomic;
                memory.scope == Scope::Device
                    && (!is_atomic || program.family >= crate::isa::Family::Rdna4)
            }
            _ => false,
        })
    }

    /// Returns what [`mend`] needs.
    pub fn seed(self, action: &mut Action) -> Option<Action> {
        let faulty = match (self, &mut *action) {
            (_, Action::Memory(memory)) => {
                memory.scope = Scope::Workgroup;
                return None;
            }
            (_, Action::Barrier(barrier)) => Action::DroppedBarrier {
                skips_wait: !matches!(barrier, Barrier::Meet),
            },
            (Self::WeakenWait, Action::Wait(limits)) => {
                Action::Wait(limits.map(|limit| if limit == NO_LIMIT { limit } else { limit + 1 }))
            }
            (Self::NarrowScope, Action::Fence(Fence::WriteBack(_))) => {
                Action::Fence(Fence::WriteBack(Scope::Workgroup))
            }
            (Self::NarrowScope, Action::Fence(_)) => {
                Action::Fence(Fence::Invalidate(Scope::Workgroup))
            }
            _ => Action::Continue,
        };
        Some(std::mem::replace(action, faulty))
    }
}

pub fn mend(action: &mut Action, original: Option<Action>) {
    match (action, original) {
        (action, Some(original)) => *action = original,
        (Action::Memory(memory), None) => memory.scope = Scope::Device,
        _ => {}
    }
}
