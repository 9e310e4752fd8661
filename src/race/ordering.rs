//! Follows what orders the waves of one workgroup, and says what two accesses lack for an order.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;

use super::clocks::{
    Clock, FLAGGED, FLUSHED, Graph, ISSUED, Knowledge, NodeId, Release, Search, Stamps, raise,
};
use super::model::Model;
use super::shadow::Event;
use super::waits::Counters;
use crate::emulator::step::{AccessKind, Fence, QUEUES, Queue, Scope, SiteId, Space};

/// What would order two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    Barrier,
    /// A barrier or a flag lies between them, but the first was not finished by then.
    Wait,
    /// Both are in one wave, and the first is a copy that goes on.
    OwnWait,
    /// The reader's compute unit may hold a stale line.
    Invalidation,
    /// No flag leads from the one workgroup to the other.
    Synchronization,
    Release,
    Acquire,
}

#[derive(Default)]
pub struct WaveOrder {
    pub counters: Counters,
    pub knowledge: Knowledge,
    /// Whether a flag has taught it something since it signalled.
    has_learned: bool,
    /// What it knew when it last invalidated its cache.
    fresh: Clock,
    /// A write-back that was not yet seen to finish: its queue, its serial, and what the wave knew then.
    flushing: Option<(Queue, u32, Clock)>,
    flushed: u32,
    /// For `seen` and for `acquired`.
    searches: Option<Box<[Search; 2]>>,
    pub epoch: u16,
    /// The last barrier that it signalled.
    pub since: SiteId,
    pub is_waiting: bool,
}

/// The signals that a barrier has had since it last completed, and what that completion gave.
#[derive(Default)]
struct Meeting {
    gathered: Option<Knowledge>,
    /// The clock that was joined last. Most waves bring the same one.
    joined: Clock,
    result: Knowledge,
}

pub struct Ordering<'a> {
    model: &'a Model,
    pub graph: &'a Mutex<Graph>,
    pub waves: Vec<WaveOrder>,
    meetings: [Meeting; 17],
    /// What reading a dword tells of this workgroup.
    flags: HashMap<(Space, u64), Knowledge>,
    /// The waves that have ended after signalling, and so count for the barrier after the next.
    leaving: Vec<usize>,
}

impl<'a> Ordering<'a> {
    pub fn new(model: &'a Model, graph: &'a Mutex<Graph>) -> Self {
        Self {
            model,
            graph,
            waves: Vec::new(),
            meetings: Default::default(),
            flags: HashMap::default(),
            leaving: Vec::new(),
        }
    }

    pub fn begin(&mut self, waves: usize) {
        let near: Clock = vec![Stamps::default(); waves].into();
        self.waves.resize_with(waves, WaveOrder::default);
        for wave in &mut self.waves {
            let mut counters = std::mem::take(&mut wave.counters);
            counters.clear();
            let knowledge = Knowledge {
                near: near.clone(),
                ..Knowledge::default()
            };
            *wave = WaveOrder {
                counters,
                knowledge,
                fresh: near.clone(),
                ..WaveOrder::default()
            };
        }
        self.meetings
            .iter_mut()
            .for_each(|meeting| meeting.gathered = None);
        self.flags.clear();
        self.leaving.clear();
    }

    /// How far the wave's own operations have come.
    fn stamps(&mut self, index: usize) -> Stamps {
        let wave = &mut self.waves[index];
        let is_finished = |(queue, serial, _): &mut (Queue, u32, Clock)| {
            wave.counters.finished(*queue as usize) >= *serial
        };
        if let Some((_, serial, known)) = wave.flushing.take_if(is_finished) {
            // It has written back what the other waves had stored, too.
            let stored = if self.model.family >= crate::isa::Family::Rdna1 {
                Queue::Store as usize
            } else {
                ISSUED
            };
            for (stamps, then) in Arc::make_mut(&mut wave.knowledge.near)
                .iter_mut()
                .zip(&*known)
            {
                stamps[FLUSHED] = stamps[FLUSHED].max(then[stored]);
            }
            (wave.flushed, wave.has_learned) = (serial, true);
        }
        let mut stamps = [wave.counters.issued; QUEUES + 3];
        stamps[FLAGGED] = 0;
        (0..QUEUES).for_each(|queue| stamps[queue] = wave.counters.finished(queue));
        stamps[FLUSHED] = wave.flushed.max(wave.knowledge.near[index][FLUSHED]);
        stamps
    }

    pub fn fence(&mut self, index: usize, fence: Fence, queue: Option<Queue>) {
        match (fence, queue) {
            (Fence::WriteBack(Scope::Device), Some(queue)) => {
                self.stamps(index);
                let wave = &mut self.waves[index];
                wave.flushing = Some((queue, wave.counters.issued, wave.knowledge.near.clone()));
            }
            (Fence::Invalidate(scope @ (Scope::Workgroup | Scope::Device)), _) => {
                let wave = &mut self.waves[index];
                wave.fresh = wave.knowledge.near.clone();
                if scope == Scope::Device && wave.knowledge.acquired != wave.knowledge.seen {
                    (wave.knowledge.acquired, wave.has_learned) = (wave.knowledge.seen, true);
                }
            }
            _ => {}
        }
    }

    pub fn signal(&mut self, index: usize, barrier: usize) {
        let own = self.stamps(index);
        let (wave, meeting) = (&mut self.waves[index], &mut self.meetings[barrier]);
        let knowledge = &wave.knowledge;
        let gathered = match &mut meeting.gathered {
            Some(gathered) if Arc::ptr_eq(&meeting.joined, &knowledge.near) => {
                gathered.join_far(knowledge, self.graph);
                gathered
            }
            slot => {
                meeting.joined = knowledge.near.clone();
                let gathered = slot.get_or_insert_with(|| knowledge.clone());
                gathered.join(knowledge, self.graph);
                gathered
            }
        };
        raise(&mut Arc::make_mut(&mut gathered.near)[index], &own);
        wave.has_learned = barrier != 0;
        wave.is_waiting |= barrier == 0;
    }

    /// Returns what the barrier orders.
    pub fn complete(&mut self, barrier: usize) -> Clock {
        let meeting = &mut self.meetings[barrier];
        meeting.result = meeting
            .gathered
            .take()
            .unwrap_or_else(|| meeting.result.clone());
        let clock = meeting.result.near.clone();
        if barrier == 0 {
            std::mem::take(&mut self.leaving)
                .into_iter()
                .for_each(|wave| self.signal(wave, 0));
            self.waves
                .iter_mut()
                .for_each(|wave| wave.is_waiting = false);
        }
        clock
    }

    pub fn pass(&mut self, index: usize, barrier: usize) {
        let (wave, result) = (&mut self.waves[index], &self.meetings[barrier].result);
        match wave.has_learned || barrier != 0 {
            true => wave.knowledge.join(result, self.graph),
            false => wave.knowledge = result.clone(),
        }
        wave.has_learned |= barrier != 0;
        wave.epoch = wave.epoch.wrapping_add(1);
    }

    /// The next barrier completes only after this, and so orders all that the wave did.
    pub fn end(&mut self, index: usize) {
        self.waves[index].counters.wait(&[0; QUEUES]);
        if self.waves[index].is_waiting {
            self.leaving.push(index);
        } else {
            self.signal(index, 0);
            self.waves[index].is_waiting = false;
        }
    }

    /// A wave writes these dwords. With `adds`, they keep what earlier writers have told.
    pub fn raise_flags(
        &mut self,
        event: &Event,
        space: Space,
        adds: bool,
        dwords: impl Iterator<Item = u64>,
    ) {
        let index = usize::from(event.wave);
        let mut own = self.stamps(index);
        own[FLAGGED] = event.serial;
        if space == Space::Lds {
            // LDS runs a wave's instructions in their order.
            own[Queue::Lds as usize] = own[ISSUED];
        }
        let mut told = self.waves[index].knowledge.clone();
        raise(&mut Arc::make_mut(&mut told.near)[index], &own);
        for dword in dwords {
            let flag = self
                .flags
                .entry((space, dword))
                .or_insert_with(|| told.clone());
            match adds {
                true => flag.join(&told, self.graph),
                false => *flag = told.clone(),
            }
        }
    }

    pub fn read_flags(&mut self, event: &Event, space: Space, dwords: impl Iterator<Item = u64>) {
        let wave = &mut self.waves[usize::from(event.wave)];
        for flag in dwords.filter_map(|dword| self.flags.get(&(space, dword))) {
            wave.knowledge.join(flag, self.graph);
            wave.has_learned = true;
        }
    }

    /// The node that stands for all that the wave knows.
    pub fn release(&mut self, event: &Event) -> NodeId {
        let mut own = self.stamps(event.wave.into());
        own[FLAGGED] = event.serial;
        let knowledge = &self.waves[usize::from(event.wave)].knowledge;
        let release = Release {
            workgroup: event.workgroup,
            wave: event.wave,
            own,
            others: knowledge.near.clone(),
        };
        self.graph.lock().release(release, knowledge.seen)
    }

    pub fn see(&mut self, event: &Event, node: NodeId) {
        let wave = &mut self.waves[usize::from(event.wave)];
        wave.knowledge.seen = self.graph.lock().join(wave.knowledge.seen, node);
        wave.has_learned = true;
    }

    /// `None` if `old` comes before `new`, or if the two need no order.
    #[inline(always)]
    pub fn missing(&mut self, old: &Event, new: &Event, space: Space) -> Option<Missing> {
        let wave = &self.waves[usize::from(new.wave)];
        if old.is_in_wave_of(new) {
            let may_overtake = old.is_copy
                && old.queue != new.queue
                && (space == Space::Lds || old.kind == AccessKind::Write);
            return (may_overtake && old.serial > wave.counters.finished(old.queue as usize))
                .then_some(Missing::OwnWait);
        }
        if self.model.are_atomic(old, new, space) {
            return None;
        }
        if old.workgroup != new.workgroup {
            return self.missing_between_workgroups(old, new);
        }
        let (known, stamp) = (
            &wave.knowledge.near[usize::from(old.wave)],
            self.model.near_stamp(old, space),
        );
        if old.serial > known[stamp] && !overwrites_flag(old, new, known) {
            return Some(if old.serial > known[ISSUED] {
                Missing::Barrier
            } else {
                Missing::Wait
            });
        }
        let is_cached = space == Space::Global
            && new.kind == AccessKind::Read
            && new.scope == Scope::Plain
            && new.queue != Queue::Scalar;
        let is_stale = is_cached
            && self.model.invalidates_in_workgroup
            && old.serial > wave.fresh[usize::from(old.wave)][stamp];
        is_stale.then_some(Missing::Invalidation)
    }

    fn missing_between_workgroups(&mut self, old: &Event, new: &Event) -> Option<Missing> {
        let (wave, model) = (&mut self.waves[usize::from(new.wave)], self.model);
        let Knowledge { seen, acquired, .. } = wave.knowledge;
        if seen == super::clocks::NO_NODE {
            return Some(Missing::Synchronization);
        }
        let (graph, [all, fresh]) = (
            self.graph.lock(),
            &mut **wave.searches.get_or_insert_default(),
        );
        let stamps = |release: &Release| {
            if release.wave == old.wave {
                release.own
            } else {
                release.others[usize::from(old.wave)]
            }
        };
        let is_released = |release: &Release| {
            old.serial <= stamps(release)[model.far_stamp(old, release.wave == old.wave)]
                || overwrites_flag(old, new, &stamps(release))
        };
        if !all.finds(&graph, seen, old.workgroup, is_released) {
            let is_before = all.finds(&graph, seen, old.workgroup, |release| {
                old.serial <= stamps(release)[ISSUED]
            });
            return Some(if is_before {
                Missing::Release
            } else {
                Missing::Synchronization
            });
        }
        // Only a read through the cache can be stale.
        let is_cached = new.kind == AccessKind::Read && new.scope < Scope::Device;
        (is_cached && !fresh.finds(&graph, acquired, old.workgroup, is_released))
            .then_some(Missing::Acquire)
    }
}

/// All waves see the writes to one place in one order. So whoever has read a flag may write it, as
/// the next holder of a lock does.
#[inline(always)]
fn overwrites_flag(old: &Event, new: &Event, known: &Stamps) -> bool {
    new.kind != AccessKind::Read && old.serial == known[FLAGGED]
}
