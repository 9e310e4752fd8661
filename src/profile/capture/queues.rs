//! Sees each packet on its way into a queue, and holds a chosen launch back until it is saved.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hsa::Signal;
use super::probing::Route;
use super::taker::Gate;
use super::{SESSION, harmless};
use crate::base::os::guest::library_holding;
use crate::profile::collector::warn;
use crate::profile::runtime::Entry;
use crate::recording::dispatch::DispatchPacket;
use crate::sys::hsa::{self, ApiTable, Packet, PacketWriter, Queue, Status};

static CREATE: Entry<hsa::QueueCreate> = Entry::at(hsa::core::QUEUE_CREATE);
static CREATE_WATCHED: Entry<hsa::QueueCreate> = Entry::at(hsa::amd::QUEUE_INTERCEPT_CREATE);
static CREATE_MANY: Entry<hsa::QueuesCreate> = Entry::at(hsa::amd::QUEUE_CREATE);
static ADD_HANDLER: Entry<hsa::InterceptRegister> = Entry::at(hsa::amd::QUEUE_INTERCEPT_REGISTER);
static DESTROY: Entry<hsa::QueueDestroy> = Entry::at(hsa::core::QUEUE_DESTROY);
/// By the queue's address.
static BACKLOGS: Mutex<BTreeMap<usize, Arc<Mutex<Backlog>>>> = Mutex::new(BTreeMap::new());

type Words = [u32; 16];

const DISPATCH: u32 = 2;
/// It waits for all earlier packets, and makes what they wrote visible to the host.
const DRAINING_BARRIER: u32 = 3 | 1 << 8 | 2 << 9 | 2 << 11;
const PLAIN_BARRIER: u32 = 3;
/// It makes what the host has written visible to the next packets.
const ACQUIRING_BARRIER: u32 = 3 | 2 << 9;
/// Words of a dispatch. The second is also that of a barrier.
const DESCRIPTOR: usize = 8;
const COMPLETION: usize = 14;

fn barrier(header: u32, awaited: u64, completion: u64) -> Words {
    let mut words = [0; 16];
    words[0] = header;
    replace_pair(&mut words, 2, awaited);
    replace_pair(&mut words, COMPLETION, completion);
    words
}

fn replace_pair(words: &mut Words, at: usize, new: u64) -> u64 {
    let old = u64::from(words[at + 1]) << 32 | u64::from(words[at]);
    (words[at], words[at + 1]) = (new as u32, (new >> 32) as u32);
    old
}

/// What takes the place of a chosen launch.
fn gated(mut launch: Words, gate: Gate) -> Vec<Words> {
    let pair = |release| {
        [
            barrier(DRAINING_BARRIER, 0, gate.progress),
            barrier(ACQUIRING_BARRIER, release, gate.progress),
        ]
    };
    let Some((descriptor, release)) = gate.probed else {
        return [&pair(gate.release)[..], &[launch]].concat();
    };
    replace_pair(&mut launch, DESCRIPTOR, descriptor);
    // The application must not see the launch end, and exit, before the buffer is read.
    let completion = replace_pair(&mut launch, COMPLETION, 0);
    [
        &pair(gate.release)[..],
        &[launch],
        &pair(release),
        &[barrier(DRAINING_BARRIER, 0, completion)],
    ]
    .concat()
}

/// ROCr 7.2 overruns a buffer when packets pile up before a full ring, so the ring never fills.
struct Backlog {
    agent: u64,
    /// The packets from one mark to the next: an eighth of the ring.
    stretch: u32,
    since_mark: u32,
    marks: VecDeque<Signal>,
}

impl Backlog {
    const MOST_MARKS: usize = 5;

    /// Counts packets that were written, and gives a mark when one is due.
    fn add(&mut self, packets: u32) -> Option<Words> {
        self.since_mark += packets;
        (self.since_mark >= self.stretch).then_some(())?;
        self.since_mark = 0;
        if self.marks.len() == Self::MOST_MARKS {
            let oldest = self.marks.pop_front()?;
            while !oldest.falls_below(1, u64::MAX) {}
            oldest.destroy();
        }
        self.marks.push_back(Signal::new(1)?);
        Some(barrier(PLAIN_BARRIER, 0, self.marks.back()?.handle()))
    }
}

/// # Safety
///
/// `table` must be ROCr's, while it is being announced.
pub unsafe fn watch(table: &ApiTable) {
    // SAFETY: each entry is taken from the table that has it.
    unsafe {
        CREATE_WATCHED.read(table.amd);
        ADD_HANDLER.read(table.amd);
        CREATE.wrap(table.core, on_create);
        CREATE_MANY.wrap(table.amd, on_create_many);
        DESTROY.wrap(table.core, on_destroy);
    }
}

unsafe extern "C" fn on_create(
    agent: u64,
    size: u32,
    kind: u32,
    on_error: *const c_void,
    data: *mut c_void,
    scratch: u32,
    lds: u32,
    queue: *mut *mut Queue,
) -> Status {
    // If the function is another tool's, such as the SDK's, that one makes the queue and shares it.
    let is_the_runtimes =
        library_holding(CREATE.address()) == library_holding(ADD_HANDLER.address());
    let create = CREATE_WATCHED
        .get()
        .filter(|_| is_the_runtimes)
        .or(CREATE.get());
    // SAFETY: both functions take the caller's arguments. After a success, `queue` holds the new queue.
    create.map_or(hsa::ERROR, |create| unsafe {
        let status = create(agent, size, kind, on_error, data, scratch, lds, queue);
        if status == hsa::SUCCESS {
            add_handler(*queue, agent);
        }
        status
    })
}

/// Only another tool can have made these ready for a handler. If none has, the user hears of it.
unsafe extern "C" fn on_create_many(
    agent: u64,
    first: *mut hsa::QueueDescriptor,
    count: u32,
) -> Status {
    // SAFETY: as above, for each descriptor.
    CREATE_MANY.get().map_or(hsa::ERROR, |create| unsafe {
        let status = create(agent, first, count);
        hsa::queues_made(status, first, count).for_each(|queue| add_handler(queue, agent));
        status
    })
}

/// # Safety
///
/// `queue` must be null, or a new queue.
unsafe fn add_handler(queue: *mut Queue, agent: u64) {
    // SAFETY: the caller vouches for the queue.
    let Some((add, size)) = ADD_HANDLER
        .get()
        .zip(unsafe { queue.as_ref() }.map(|it| it.size))
    else {
        return;
    };
    let backlog = Backlog {
        agent,
        stretch: size / 8,
        since_mark: 0,
        marks: VecDeque::new(),
    };
    BACKLOGS
        .lock()
        .insert(queue.addr(), Arc::new(backlog.into()));
    // SAFETY: likewise. The handler only uses its argument as a key.
    if unsafe { add(queue, on_packets, queue.cast()) } != hsa::SUCCESS {
        warn(
            "the runtime lets no tool watch one of its queues, so the launches there are not captured",
        );
        let session = SESSION.lock().clone();
        session.map(|session| session.shelf.promise("the kernels of one queue"));
    }
}

unsafe extern "C" fn on_destroy(queue: *mut Queue) -> Status {
    let backlog = BACKLOGS.lock().remove(&queue.addr());
    // SAFETY: the argument is the caller's.
    let status = DESTROY
        .get()
        .map_or(hsa::ERROR, |destroy| unsafe { destroy(queue) });
    backlog.inspect(|it| it.lock().marks.drain(..).for_each(Signal::destroy));
    status
}

/// Passes every packet on exactly once, whatever becomes of its capture.
unsafe extern "C" fn on_packets(
    first: *const Packet,
    count: u64,
    _index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    let (session, backlog) = (
        SESSION.lock().clone(),
        BACKLOGS.lock().get(&queue.addr()).cloned(),
    );
    for index in 0..count as usize {
        // SAFETY: the packets are valid during this call.
        let words: Words = unsafe { first.add(index).cast::<Words>().read() };
        let gate = harmless(|| {
            let session = session.as_ref().filter(|_| words[0] & 0xff == DISPATCH)?;
            let route = Route {
                queue: queue.addr(),
                agent: backlog.as_ref()?.lock().agent,
            };
            session
                .taker
                .enter(session.choose(DispatchPacket::from_words(&words), route)?)
        });
        let own = gate.map(|gate| gated(words, gate));
        let packets = own.as_deref().unwrap_or(std::slice::from_ref(&words));
        let mark = || backlog.as_ref()?.lock().add(packets.len() as u32);
        for words in packets
            .iter()
            .copied()
            .chain(std::iter::once_with(mark).flatten())
        {
            // SAFETY: any 64 bytes are a packet, and this is the caller's writer.
            unsafe { write(&std::mem::transmute::<Words, Packet>(words), 1) };
        }
    }
}
