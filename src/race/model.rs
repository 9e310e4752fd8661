//! What each processor's memory model asks of code, as LLVM's AMDGPU guide gives it, and what a
//! program's sites do within that.

use super::clocks::{FLUSHED, ISSUED};
use super::flow::Flow;
use super::shadow::Event;
use super::waits::Few;
use crate::emulator::program::Program;
use crate::emulator::step::{AccessKind, Action, Address, Motion, Queue, Role, Scope, Space};
use crate::isa::{Descriptor, Family};

pub struct Model {
    pub family: Family,
    /// The waves of a workgroup have caches of their own, so a plain read needs an invalidation.
    pub invalidates_in_workgroup: bool,
    /// A global access is ordered for other waves only once it has finished.
    waits_in_workgroup: bool,
    /// A plain store stays in a cache that other workgroups do not see, until it is written back.
    writes_back: bool,
    /// Up to this scope an atomic store to global memory is a plain one.
    pub unmarked_stores: Scope,
    pub flow: Flow,
    pub sites: Vec<SiteRule>,
    /// Whether some read can learn from a flag in LDS, and from one in global memory.
    pub has_flags: [bool; 2],
    /// Whether one workgroup can see what another does. Then the order in which they run matters.
    pub links_workgroups: bool,
    pub has_retries: bool,
    pub has_copies: bool,
}

pub struct SiteRule {
    pub registers: Few,
    /// It issues an operation, waits or fences.
    pub is_counted: bool,
}

impl Model {
    pub fn new(program: &Program, descriptor: &Descriptor) -> Self {
        let (family, flow) = (program.family, Flow::of(program));
        let is_spread = descriptor.wgp_mode || descriptor.split_workgroups;
        let (mut has_flags, mut links_workgroups) = ([false; 2], false);
        for site in program.ids() {
            let (scope, is_poll) = match program.action(site) {
                Action::Memory(memory) => (memory.scope, flow.polls[site as usize]),
                Action::ScalarLoad(load) => {
                    links_workgroups |= load.scope > Scope::Plain;
                    continue;
                }
                _ => continue,
            };
            for access in program.action(site).accesses() {
                let learns = match access.motion {
                    Motion::Load(_) => is_poll || scope > Scope::Plain,
                    Motion::Atomic { result, role, .. } => result.is_some() && role != Role::Float,
                    Motion::Store(_) => false,
                };
                has_flags[0] |= learns
                    && matches!(
                        access.address,
                        Address::Lds(_) | Address::Pointer { is_flat: true, .. }
                    );
                links_workgroups |=
                    learns && !matches!(access.address, Address::Lds(_) | Address::Scratch(_));
            }
        }
        has_flags[1] = links_workgroups;
        let rule = |site| {
            let facts = program.facts(site);
            SiteRule {
                registers: Few::of(facts.reads.iter().chain(&facts.writes)),
                is_counted: facts.queue.is_some()
                    || matches!(program.action(site), Action::Wait(_) | Action::Fence(_)),
            }
        };
        Self {
            family,
            invalidates_in_workgroup: is_spread,
            waits_in_workgroup: is_spread || family == Family::Gfx1250,
            writes_back: matches!(family, Family::Cdna3 | Family::Cdna4 | Family::Gfx1250),
            unmarked_stores: match family {
                Family::Cdna3 | Family::Cdna4 => Scope::Plain,
                Family::Rdna4 if is_spread => Scope::Plain,
                Family::Rdna4 | Family::Gfx1250 => Scope::Workgroup,
                _ => Scope::Device,
            },
            has_copies: program.ids().any(|site| match program.action(site) {
                Action::Memory(memory) => memory.is_copy,
                other => matches!(other, Action::Tensor(_)),
            }),
            has_retries: flow.retries.contains(&true),
            sites: program.ids().map(rule).collect(),
            flow,
            has_flags,
            links_workgroups,
        }
    }

    /// The stamp that must have reached an access for other waves of its workgroup to follow it.
    #[inline(always)]
    pub fn near_stamp(&self, event: &Event, space: Space) -> usize {
        match event.queue {
            Queue::Scalar => ISSUED,
            Queue::Load | Queue::Store if space == Space::Global && !self.waits_in_workgroup => {
                ISSUED
            }
            queue => queue as usize,
        }
    }

    /// The same for other workgroups, in a release by the access's own wave or by another.
    pub fn far_stamp(&self, event: &Event, is_own: bool) -> usize {
        match event.kind {
            AccessKind::Write if self.writes_back && event.scope < Scope::Device => FLUSHED,
            _ if is_own && event.queue != Queue::Scalar => event.queue as usize,
            _ => self.near_stamp(event, Space::Global),
        }
    }

    /// The kind whose rivals an access has. From gfx12 on, two atomics race if one's scope is too narrow.
    #[inline(always)]
    pub fn rivalry(&self, event: &Event, space: Space) -> AccessKind {
        match event.kind {
            AccessKind::Atomic if space == Space::Global && self.family >= Family::Rdna4 => {
                AccessKind::Write
            }
            kind => kind,
        }
    }

    /// The widest scope at which a store may be atomic.
    pub fn store_scope(&self, event: &Event, space: Space) -> Scope {
        match space {
            _ if event.is_copy => Scope::Plain,
            Space::Lds => Scope::Workgroup,
            _ => event.scope.max(self.unmarked_stores),
        }
    }

    /// Whether the two are atomic towards each other, and so need no order.
    pub fn are_atomic(&self, a: &Event, b: &Event, space: Space) -> bool {
        let needed = if a.workgroup == b.workgroup {
            Scope::Workgroup
        } else {
            Scope::Device
        };
        // An unmarked store counts as atomic only beside what looks like the reader of a flag.
        let meets = |store: &Event, other: &Event| {
            let reads_flag = other.is_poll || other.kind == AccessKind::Read;
            store.kind == AccessKind::Write
                && self.store_scope(store, space) >= needed
                && reads_flag
                && other.scope >= needed
        };
        a.scope.min(b.scope) >= needed || meets(a, b) || meets(b, a)
    }
}
