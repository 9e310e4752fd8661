//! The way of a dispatch: the submitting thread, the signal thread, and the record thread.
//!
//! Time is simulated. From SDK 0.6 records come on two threads and out of order, and the newest is
//! held back until another follows or the runtime settles, so the last one comes after the unload.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};

use parking_lot::Mutex;

use super::abi::{DispatchInfo, KernelPayload};
use super::code_objects::kernel_id;
use super::exports::boot_time_ns;
use super::records::{self, Buffer, Dispatch, Results};
use super::tracing::{KERNEL_DISPATCH, Phase, Trace};
use super::{fatal, sdk};
use crate::sim::interface::{Launch, Version};

const ENQUEUE: u32 = 1;
const COMPLETE: u32 = 2;
const KERNELS_IN_FLIGHT: usize = 64;
const RECORD_BACKLOG: usize = 128;
/// The real signal thread takes over only under load. This one also does so at a fixed interval.
const OVERTAKE_EVERY: u64 = 8;

pub struct Queues {
    /// When the runtime started, unless it supplies no timestamps.
    origin_ns: Option<u64>,
    last_dispatch: AtomicU64,
    /// When the last kernel ends, by GPU and queue.
    busy_until_ns: Mutex<BTreeMap<(usize, usize), u64>>,
    stuck: AtomicBool,
    signal_thread: OnceLock<SyncSender<Message<Completion>>>,
}

enum Message<T> {
    Work(T),
    /// Dropping the sender says that all before it has been delivered.
    Settle(SyncSender<()>),
}

struct Completion {
    trace: Trace,
    dispatch: Dispatch,
    results: Option<Results>,
}

impl Queues {
    pub fn new(timestamps: bool) -> Self {
        Self {
            origin_ns: timestamps.then(boot_time_ns),
            last_dispatch: AtomicU64::new(0),
            busy_until_ns: Mutex::default(),
            stuck: AtomicBool::new(false),
            signal_thread: OnceLock::new(),
        }
    }

    pub fn submit(&self, launch: &Launch) {
        let mut trace = Trace::new(KERNEL_DISPATCH);
        let counting = sdk().contexts.counting();
        let dispatch = Dispatch {
            correlation: trace.correlation,
            info: self.info(launch),
            times: self.run(launch, counting.is_some()),
        };
        trace.report(ENQUEUE, Phase::Enter, payload(dispatch.info, [0, 0]));
        let results = counting.and_then(|service| records::count(service, dispatch, launch));
        trace.report(ENQUEUE, Phase::Exit, payload(dispatch.info, [0, 0]));
        if launch.completes {
            self.signal(Message::Work(Completion {
                trace,
                dispatch,
                results,
            }));
        } else {
            self.stuck.store(true, SeqCst);
        }
    }

    pub fn settle(&self) {
        if let Some(signal_thread) = self.signal_thread.get() {
            let (sender, delivered) = sync_channel(0);
            send(signal_thread, Message::Settle(sender));
            delivered.iter().for_each(drop);
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.stuck.load(SeqCst)
    }

    fn info(&self, launch: &Launch) -> DispatchInfo {
        DispatchInfo {
            size: 72,
            agent: sdk().agents.gpu_id(launch.gpu),
            queue: ((launch.gpu as u64) << 16) + launch.queue as u64 + 1,
            kernel: kernel_id(launch.gpu, launch.kernel),
            dispatch: self.last_dispatch.fetch_add(1, SeqCst) + 1,
            geometry: launch.geometry,
            unused_72: [0; 7],
        }
    }

    /// The kernel's start and end. While counting, all queues of a GPU share one timeline.
    fn run(&self, launch: &Launch, serialized: bool) -> [u64; 2] {
        let Some(origin_ns) = self.origin_ns else {
            return [0, 0];
        };
        let timeline = (launch.gpu, if serialized { 0 } else { launch.queue });
        let mut busy_until_ns = self.busy_until_ns.lock();
        let end_ns = busy_until_ns.entry(timeline).or_insert(origin_ns);
        let start_ns = end_ns.saturating_add(launch.idle_ns);
        *end_ns = start_ns.saturating_add((launch.duration_ns * launch.time_scale).round() as u64);
        [start_ns, *end_ns]
    }

    fn signal(&self, message: Message<Completion>) {
        let start = || spawn(KERNELS_IN_FLIGHT, run_signal_thread);
        send(self.signal_thread.get_or_init(start), message);
    }
}

fn payload(info: DispatchInfo, times: [u64; 2]) -> KernelPayload {
    KernelPayload {
        size: size_of::<KernelPayload>() as u64,
        times,
        info,
    }
}

fn spawn<T: Send + 'static>(backlog: usize, run: fn(Receiver<T>)) -> SyncSender<T> {
    let (sender, receiver) = sync_channel(backlog);
    std::thread::spawn(move || run(receiver));
    sender
}

fn send<T>(thread: &SyncSender<T>, message: T) {
    if thread.send(message).is_err() {
        fatal("a thread of the SDK has ended");
    }
}

fn run_signal_thread(messages: Receiver<Message<Completion>>) {
    let mut delivery = Delivery {
        record_thread: spawn(RECORD_BACKLOG, run_record_thread),
        buffer: Buffer::new(),
        held: None,
        taken: 0,
    };
    for message in messages {
        match message {
            Message::Work(mut done) => {
                let traced = payload(done.dispatch.info, done.dispatch.times);
                if traced.times != [0, 0] {
                    done.trace.report(COMPLETE, Phase::None, traced);
                }
                if let Some(results) = done.results {
                    delivery.take(results);
                }
            }
            Message::Settle(waiter) => {
                delivery.pass_on_held();
                send(&delivery.record_thread, Message::Settle(waiter));
            }
        }
    }
}

fn run_record_thread(messages: Receiver<Message<Results>>) {
    let mut buffer = Buffer::new();
    for message in messages {
        match message {
            Message::Work(results) => results.deliver(&mut buffer),
            Message::Settle(waiter) => drop(waiter),
        }
    }
}

/// The signal thread's part in delivering records.
struct Delivery {
    record_thread: SyncSender<Message<Results>>,
    buffer: Buffer,
    held: Option<Results>,
    taken: u64,
}

impl Delivery {
    fn take(&mut self, results: Results) {
        self.taken += 1;
        if sdk().version < Version::V0_6 || self.taken.is_multiple_of(OVERTAKE_EVERY) {
            results.deliver(&mut self.buffer);
        } else {
            self.pass_on_held();
            self.held = Some(results);
        }
    }

    fn pass_on_held(&mut self) {
        let Some(held) = self.held.take() else { return };
        if let Err(TrySendError::Full(Message::Work(results))) =
            self.record_thread.try_send(Message::Work(held))
        {
            results.deliver(&mut self.buffer);
        }
    }
}
