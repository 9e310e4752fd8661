//! An instruction as the machine runs it, and what observers may know of it beforehand.

use serde::Serialize;

use super::registers::{RowId, ScalarId, row};
use super::semantics::atomic::Update;
use super::semantics::{Micro, Uniform};
use crate::isa::Half;

/// The number of an instruction in its [`Program`](super::program::Program).
pub type SiteId = u32;

pub struct Step {
    pub(super) micros: Box<[Micro]>,
    /// It follows the micros.
    pub action: Action,
}

pub enum Action {
    Continue,
    Branch {
        condition: Condition,
        target: SiteId,
    },
    /// To the address in the temporary scalar registers.
    Jump {
        is_call: bool,
    },
    Memory(Box<MemoryAction>),
    ScalarLoad(Box<ScalarLoad>),
    Tensor(Box<Tensor>),
    Wait(Limits),
    Fence(Fence),
    Barrier(Barrier),
    /// A barrier was here. If it only signalled, the wave's next wait is left out too.
    DroppedBarrier {
        skips_wait: bool,
    },
    Sleep,
    /// Wakes the host, for the event that M0 names.
    Interrupt,
    End,
    Halt(Halt),
}

/// The branch is taken if `wanted` tells whether any of these bits of a register pair is set.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub register: ScalarId,
    pub bits: u64,
    pub wanted: bool,
}

/// Why a wave cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The emulator does not know the instruction, or one of its operands or modifiers.
    Unknown,
    /// The kernel aborts, as after a failed assertion.
    Trap,
    /// An access where there is no memory.
    Address {
        space: Space,
        lane: usize,
        address: u64,
    },
    Steps(u64),
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Lds,
    Global,
    Scratch,
}

/// How far an access or a fence reaches past the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Plain,
    Workgroup,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    WriteBack(Scope),
    Invalidate(Scope),
}

pub struct MemoryAction {
    /// Two for an instruction with two addresses, and for a copy between memory and LDS.
    pub accesses: Vec<Access>,
    /// They put loaded values in their place.
    pub(super) after: Box<[Micro]>,
    pub scope: Scope,
    pub is_copy: bool,
}

pub struct Access {
    pub address: Address,
    pub offset: i64,
    /// For each lane.
    pub bytes: u32,
    pub motion: Motion,
    /// `None` for those of EXEC.
    pub lanes: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Address {
    Lds(RowId),
    Scratch(RowId),
    Based {
        base: ScalarId,
        offsets: RowId,
    },
    /// A flat pointer may lead to LDS or scratch.
    Pointer {
        pointers: RowId,
        is_flat: bool,
    },
    Buffer {
        resource: ScalarId,
        indexes: Option<RowId>,
        offsets: RowId,
        scalar_offset: Uniform,
    },
}

#[derive(Clone, Copy)]
pub enum Motion {
    Load(RowId),
    Store(RowId),
    Atomic {
        update: Update,
        role: Role,
        data: [RowId; 2],
        result: Option<RowId>,
    },
}

/// What an atomic is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Integer,
    Float,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

impl Motion {
    #[inline(always)]
    pub fn kind(&self) -> AccessKind {
        match self {
            Self::Load(_) => AccessKind::Read,
            Self::Store(_) => AccessKind::Write,
            Self::Atomic { .. } => AccessKind::Atomic,
        }
    }
}

pub struct ScalarLoad {
    pub to: ScalarId,
    pub bytes: u32,
    pub is_signed: bool,
    /// An address, or the resource of a buffer.
    pub base: ScalarId,
    pub is_buffer: bool,
    pub index: Uniform,
    pub scale: u32,
    pub offset: i64,
    pub scope: Scope,
}

/// A copy of a tile between memory and LDS.
pub struct Tensor {
    /// The first registers of the descriptor's four groups.
    pub groups: [ScalarId; 4],
    pub is_store: bool,
}

/// Barrier 0 is the workgroup's, and the others are named ones.
#[derive(Clone, Copy)]
pub enum Barrier {
    /// Signals the workgroup's barrier, and waits for it.
    Meet,
    /// `None` stands for the number and the count of members in M0.
    Signal {
        number: Option<u8>,
        tells_first: bool,
    },
    Wait {
        is_named: bool,
    },
    Init {
        number: Option<u8>,
    },
    Join {
        number: Option<u8>,
    },
}

/// Operations of one wave that a counter tells apart. All but `Scalar` finish in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Lds,
    Scalar,
    /// Before RDNA, stores wait here too.
    Load,
    Store,
    AsyncLoad,
    AsyncStore,
    Tensor,
}

pub const QUEUES: usize = 7;

/// For each queue, how many operations may still be unfinished.
pub type Limits = [u8; QUEUES];
pub const NO_LIMIT: u8 = u8::MAX;

#[derive(Default)]
pub struct Facts {
    pub reads: Vec<Span>,
    /// With a queue, these are written when the operation finishes.
    pub writes: Vec<Span>,
    pub queue: Option<Queue>,
}

/// Registers by one numbering: the scalar ones, and from [`Span::VECTORS`] on the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: u16,
    pub count: u16,
    pub half: Option<Half>,
}

impl Span {
    pub const VECTORS: u16 = 192;
    pub const END: u16 = Self::VECTORS + row::END - row::FIRST_VGPR;

    pub fn scalars(first: ScalarId, count: u16) -> Self {
        Self {
            first: first.into(),
            count,
            half: None,
        }
    }

    pub fn rows(first: RowId, count: u16, half: Option<Half>) -> Self {
        Self {
            first: first - row::FIRST_VGPR + Self::VECTORS,
            count,
            half,
        }
    }

    pub fn numbers(self) -> std::ops::Range<u16> {
        self.first..self.first + self.count
    }

    pub fn overlaps(self, other: Self) -> bool {
        let halves_differ = self.half.zip(other.half).is_some_and(|(a, b)| a != b);
        self.first < other.first + other.count
            && other.first < self.first + self.count
            && !halves_differ
    }
}

impl Action {
    pub fn accesses(&self) -> &[Access] {
        match self {
            Self::Memory(memory) => &memory.accesses,
            _ => &[],
        }
    }

    /// Whether it accesses LDS whatever its operands hold.
    pub fn is_lds_site(&self) -> bool {
        matches!(self, Self::Tensor(_))
            || self
                .accesses()
                .iter()
                .any(|access| matches!(access.address, Address::Lds(_)))
    }

    pub fn is_flat(&self) -> bool {
        self.accesses()
            .iter()
            .any(|access| matches!(access.address, Address::Pointer { is_flat: true, .. }))
    }

    /// Whether it signals a barrier.
    pub fn is_barrier(&self) -> bool {
        matches!(self, Self::Barrier(Barrier::Meet | Barrier::Signal { .. }))
    }
}
