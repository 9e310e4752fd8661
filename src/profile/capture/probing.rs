//! One launch with probes: its report buffer, from the allocation to what is read back of it.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::hsa::{self, DeviceBuffer};
use super::symbols::Probed;
use crate::recording::dispatch::DispatchPacket;
use crate::recording::dispatch::probed::{PARAMETERS_AT, Parts, Room};
use crate::recording::store::capture::{Capture, Header};

/// By a copy's descriptor: the queue that has launches of it to run, and how many. The parameters
/// lie beside the code, so no other queue may run it meanwhile.
static IN_USE: Mutex<BTreeMap<u64, (usize, usize)>> = Mutex::new(BTreeMap::new());

/// The queue that a packet goes to, and its GPU.
#[derive(Clone, Copy)]
pub struct Route {
    pub queue: usize,
    pub agent: u64,
}

pub struct Run {
    /// That of the copy.
    pub descriptor: u64,
    room: Room,
    agent: u64,
    buffer: Option<DeviceBuffer>,
}

impl Run {
    /// `None` if the launch must be captured instead.
    pub fn plan(
        copy: &Probed,
        base: u64,
        packet: &DispatchPacket,
        route: Route,
        most_bytes: u64,
    ) -> Option<Self> {
        let (descriptor, room) = (
            base.wrapping_add(copy.descriptor),
            Room::new(copy.terms, packet, most_bytes)?,
        );
        let mut in_use = IN_USE.lock();
        let (queue, launches) = in_use.entry(descriptor).or_insert((route.queue, 0));
        (*queue == route.queue).then(|| {
            *launches += 1;
            Self {
                descriptor,
                room,
                agent: route.agent,
                buffer: None,
            }
        })
    }

    /// While the parameters are zero, each workgroup runs the kernel as it was.
    pub fn begin(&mut self, packet: &DispatchPacket) -> Option<()> {
        if self.room.places > 0 {
            let buffer =
                DeviceBuffer::new(self.agent, self.room.bytes(), self.room.zeroed_bytes())?;
            let parameters = self
                .room
                .parameters(packet, self.buffer.insert(buffer).address());
            hsa::write(self.descriptor + PARAMETERS_AT, &parameters)?;
        }
        Some(())
    }

    /// A copy has a cost of its own, so one serves all the logs that lie near each other.
    fn read_back(&self, buffer: &DeviceBuffer) -> Option<Parts> {
        const WINDOW: u64 = 1 << 20;
        let (mut known, mut bytes) = (0..0, Vec::new());
        self.room.read_back(|part| {
            if part.start < known.start || part.end > known.end {
                let is_dense = part.start > 0 && u64::from(self.room.slice_bytes) < WINDOW / 4;
                let reach = if is_dense { WINDOW } else { 0 };
                known = part.start..part.end.max(part.start + reach).min(self.room.bytes());
                bytes = buffer.read(&known)?;
            }
            let within = (part.start - known.start) as usize..(part.end - known.start) as usize;
            bytes.get(within).map(<[u8]>::to_vec)
        })
    }

    pub fn end(mut self, header: Header) -> Option<Capture> {
        let (saved, memory) = match self.buffer.take() {
            Some(buffer) => {
                let harvest = self.read_back(&buffer);
                let zeros = vec![0; self.room.parameters(&header.packet, 0).len()];
                // Otherwise a later launch might write to memory that is no longer ours.
                if hsa::write(self.descriptor + PARAMETERS_AT, &zeros).is_some() {
                    buffer.free();
                }
                harvest?
            }
            None => (self.room.places == 0).then(Default::default)?,
        };
        Some(Capture {
            header: Header {
                saved,
                argument_bytes: 0,
                probed: Some(self.room),
                ..header
            },
            arguments: Vec::new(),
            memory,
        })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let mut in_use = IN_USE.lock();
        in_use
            .entry(self.descriptor)
            .and_modify(|(_, launches)| *launches -= 1);
        in_use.retain(|_, (_, launches)| *launches > 0);
    }
}
