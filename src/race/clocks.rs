//! What a wave knows to have happened before.
//!
//! Within a workgroup that is a vector clock. Of other workgroups it is a node in a graph of
//! releases, which is searched only when an access meets one of theirs.

use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::emulator::step::QUEUES;

/// For one wave, by queue, the operation up to which all have finished. Three more entries follow.
pub type Stamps = [u32; QUEUES + 3];
pub const ISSUED: usize = QUEUES;
/// Up to here the wave's stores were written back for the whole device.
pub const FLUSHED: usize = QUEUES + 1;
/// The write of a flag that was seen to have happened.
pub const FLAGGED: usize = QUEUES + 2;

/// By wave.
pub type Clock = Arc<[Stamps]>;

#[inline(always)]
pub fn raise(stamps: &mut Stamps, to: &Stamps) {
    stamps
        .iter_mut()
        .zip(to)
        .for_each(|(own, &other)| *own = other.max(*own));
}

pub type NodeId = u32;
pub const NO_NODE: NodeId = 0;

#[derive(Clone, Default)]
pub struct Knowledge {
    pub near: Clock,
    /// The releases of other workgroups whose flags were read.
    pub seen: NodeId,
    /// Those among them after which the caches were invalidated.
    pub acquired: NodeId,
}

impl Knowledge {
    pub fn join(&mut self, other: &Self, graph: &parking_lot::Mutex<Graph>) {
        if !Arc::ptr_eq(&self.near, &other.near) {
            Arc::make_mut(&mut self.near)
                .iter_mut()
                .zip(&*other.near)
                .for_each(|(own, other)| raise(own, other));
        }
        self.join_far(other, graph);
    }

    #[inline(always)]
    pub fn join_far(&mut self, other: &Self, graph: &parking_lot::Mutex<Graph>) {
        if (self.seen, self.acquired) != (other.seen, other.acquired) {
            let mut graph = graph.lock();
            self.seen = graph.join(self.seen, other.seen);
            self.acquired = graph.join(self.acquired, other.acquired);
        }
    }
}

/// What a workgroup had done when one of its waves wrote a flag.
pub struct Release {
    pub workgroup: u32,
    pub wave: u8,
    pub own: Stamps,
    pub others: Clock,
}

struct Node {
    parents: [NodeId; 2],
    release: Option<Box<Release>>,
}

/// A node's number is higher than those of its parents.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    first_releases: HashMap<u32, NodeId>,
}

impl Graph {
    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize - 1]
    }

    fn add(&mut self, parents: [NodeId; 2], release: Option<Box<Release>>) -> NodeId {
        self.nodes.push(Node { parents, release });
        self.nodes.len() as NodeId
    }

    pub fn bytes(&self) -> usize {
        self.nodes.len() * (size_of::<Node>() + size_of::<Release>() / 2)
    }

    pub fn join(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let (older, newer) = (a.min(b), a.max(b));
        match older == NO_NODE || older == newer || self.node(newer).parents.contains(&older) {
            true => newer,
            false => self.add([a, b], None),
        }
    }

    /// `seen` is what the releasing wave knew of other workgroups.
    pub fn release(&mut self, release: Release, seen: NodeId) -> NodeId {
        let workgroup = release.workgroup;
        let node = self.add([seen, NO_NODE], Some(release.into()));
        self.first_releases.entry(workgroup).or_insert(node);
        node
    }
}

/// The part of the graph that a wave's growing knowledge leads to, explored as far as was needed.
#[derive(Default)]
pub struct Search {
    open: BinaryHeap<NodeId>,
    met: HashSet<NodeId>,
    releases: HashMap<u32, Vec<NodeId>>,
}

impl Search {
    /// Whether `from` leads to a release of the workgroup that `covers`.
    pub fn finds(
        &mut self,
        graph: &Graph,
        from: NodeId,
        workgroup: u32,
        covers: impl Fn(&Release) -> bool,
    ) -> bool {
        let Some(&first) = graph
            .first_releases
            .get(&workgroup)
            .filter(|_| from != NO_NODE)
        else {
            return false;
        };
        let holds = |id: NodeId| graph.node(id).release.as_deref().is_some_and(&covers);
        if self
            .releases
            .get(&workgroup)
            .is_some_and(|known| known.iter().any(|&id| holds(id)))
        {
            return true;
        }
        self.open
            .extend(Some(from).filter(|&from| self.met.insert(from)));
        while let Some(id) = self.open.peek().copied().filter(|&id| id >= first) {
            self.open.pop();
            let node = graph.node(id);
            self.open.extend(
                node.parents
                    .into_iter()
                    .filter(|&parent| parent != NO_NODE && self.met.insert(parent)),
            );
            if let Some(release) = &node.release {
                self.releases.entry(release.workgroup).or_default().push(id);
                if release.workgroup == workgroup && holds(id) {
                    return true;
                }
            }
        }
        false
    }
}
