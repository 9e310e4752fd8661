//! Seeing each packet before the SDK does, which the gate and the backlogs need.

use std::ffi::c_void;
use std::ptr;

use super::entry::with_collector;
use super::{array, signal_thread};
use crate::base::os::guest;
use crate::profile::collector::backlog::{Backlog, Level};
use crate::profile::collector::gate::Passage;
use crate::profile::collector::hub::Collector;
use crate::profile::runtime::Entry;
use crate::sys::hsa::{self, ApiTable, Packet, PacketWriter, Queue, QueueDescriptor, Status};

static CREATE: Entry<hsa::QueueCreate> = Entry::at(hsa::core::QUEUE_CREATE);
static CREATE_MANY: Entry<hsa::QueuesCreate> = Entry::at(hsa::amd::QUEUE_CREATE);
static CREATE_UNWATCHED: Entry<hsa::QueueCreate> = Entry::at(hsa::amd::QUEUE_INTERCEPT_CREATE);
static ADD_HANDLER: Entry<hsa::InterceptRegister> = Entry::at(hsa::amd::QUEUE_INTERCEPT_REGISTER);

struct Watched {
    backlog: &'static Backlog,
    ring_packets: u32,
}

/// Gives every later queue our handler, if the runtime has what the gate needs.
///
/// # Safety
///
/// `table` must be ROCr's, while it is being announced.
pub unsafe fn watch(table: &ApiTable) {
    // SAFETY: each entry is read from the table that has it, and the symbol has this type.
    unsafe {
        ADD_HANDLER.read(table.amd);
        let found = guest::symbol_beside(ADD_HANDLER.address(), c"hsa_amd_async_function");
        if let Some(run_there) = found {
            signal_thread::RUN_THERE.get_or_init(|| run_there);
            CREATE.wrap(table.core, on_create);
            CREATE_MANY.wrap(table.amd, on_create_many);
        }
    }
}

/// Keeps the SDK away from every later queue.
///
/// # Safety
///
/// As for [`watch`].
pub unsafe fn hide_from_sdk(table: &ApiTable) {
    // SAFETY: both functions take the same arguments.
    unsafe {
        CREATE_UNWATCHED.read(table.amd);
        if let Some(create) = CREATE_UNWATCHED.get() {
            CREATE.wrap(table.core, create);
        }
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
    // SAFETY: the arguments are the caller's. After a success, `queue` holds the new queue.
    CREATE.get().map_or(hsa::ERROR, |create| unsafe {
        let status = create(agent, size, kind, on_error, data, scratch, lds, queue);
        if status == hsa::SUCCESS {
            add_handler(*queue);
        }
        status
    })
}

unsafe extern "C" fn on_create_many(agent: u64, first: *mut QueueDescriptor, count: u32) -> Status {
    // SAFETY: as above, for each descriptor.
    CREATE_MANY.get().map_or(hsa::ERROR, |create| unsafe {
        let status = create(agent, first, count);
        hsa::queues_made(status, first, count).for_each(|queue| add_handler(queue));
        status
    })
}

/// ROCr calls the newest handler first. It refuses a queue that the SDK does not intercept.
///
/// # Safety
///
/// `queue` must be null, or a new queue.
unsafe fn add_handler(queue: *mut Queue) {
    // SAFETY: the caller vouches for the queue, and `watched` is never freed.
    with_collector(|collector| unsafe {
        let watched = Box::new(Watched {
            backlog: collector.backlogs.of(queue.as_ref()?.id),
            ring_packets: (*queue).size,
        });
        let add = ADD_HANDLER.get()?;
        Some(add(queue, on_packets, Box::into_raw(watched).cast()))
    });
}

/// Passes every packet on exactly once, whatever becomes of the collector.
unsafe extern "C" fn on_packets(
    first: *const Packet,
    count: u64,
    _index: u64,
    watched: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the packets are valid during this call, and `add_handler` made `watched`.
    let (mut rest, watched) = unsafe { (array(first, count as usize), &*watched.cast()) };
    while !rest.is_empty() {
        let admitted = with_collector(|collector| admit(collector, watched, rest));
        let (count, _passage) = admitted.unwrap_or((rest.len(), None));
        let (now, later) = rest.split_at(count);
        // SAFETY: these are the caller's packets, and its writer.
        unsafe { write(ptr::from_ref(now).cast(), now.len() as u64) };
        rest = later;
    }
}

/// How many of the packets go next.
///
/// Kernels go one by one: from SDK 1.3, those of one submission that are not counted all complete
/// with the last, so a hang in a graph would be laid to its first kernel.
fn admit(
    collector: &'static Collector,
    watched: &Watched,
    packets: &[Packet],
) -> (usize, Passage<'static>) {
    let Watched { backlog, .. } = watched;
    if packets[0].kernel_object().is_none() {
        backlog.note_barrier();
        return (1, None);
    }
    // Once ROCr has set packets aside for want of room, a further write could overtake them.
    let may_overflow = signal_thread::is_this_one()
        || backlog.wait_for_room(watched.ring_packets, &collector.backlogs) == Level::Full;
    let now = if may_overflow { packets } else { &packets[..1] };
    if packets[0].completion_signal != 0 {
        backlog.note_completion_signal();
    }
    let kernel_objects = now.iter().filter_map(Packet::kernel_object);
    (now.len(), collector.admit(kernel_objects))
}
