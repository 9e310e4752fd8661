//! The thread that saves each chosen launch, once its queue has come to it.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::hsa::Signal;
use super::probing::Run;
use super::{Session, harmless, snapshot};
use crate::profile::collector::warn;
use crate::profile::runtime::loaded::Loaded;
use crate::recording::store::capture::{Header, Promise};

const LOOK_AGAIN: Duration = Duration::from_micros(200);
const MOST_PENDING: usize = 256;
const PATIENCE: Duration = Duration::from_secs(5);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(20);

pub struct Order {
    /// Its memory is still to be filled in.
    pub header: Header,
    pub code: std::sync::Arc<Loaded>,
    pub promise: Promise,
    /// If it is to run with probes.
    pub run: Option<Run>,
}

/// The signals of the barriers around a launch. They come in pairs: the first of each drains the
/// queue, and the second waits for the thread.
#[derive(Clone, Copy)]
pub struct Gate {
    /// Each barrier counts it down.
    pub progress: u64,
    pub release: u64,
    /// For a launch with probes: the descriptor of the copy, and what the pair after it waits for.
    pub probed: Option<(u64, u64)>,
}

struct Held {
    /// `None` once the thread is done with it.
    order: Option<Order>,
    progress: Signal,
    /// One for each pair.
    releases: Vec<Signal>,
    passed: usize,
}

impl Held {
    fn pairs_left(&self) -> i64 {
        (self.releases.len() - self.passed) as i64
    }

    /// Whether the queue has come to the next pair.
    fn is_due(&self) -> bool {
        self.pairs_left() > 0 && self.progress.falls_below(2 * self.pairs_left(), 0)
    }

    fn advance(&mut self, session: &Session) {
        let pairs_left = self.pairs_left();
        harmless(|| match &mut self.order {
            Some(Order {
                run: Some(run),
                header,
                ..
            }) if pairs_left > 1 => run.begin(&header.packet),
            order => save(session, order.take()?),
        });
        self.releases[self.passed].store(0);
        self.passed += 1;
    }
}

#[derive(Default)]
pub struct Taker {
    arrivals: Mutex<Vec<Held>>,
    arrived: Condvar,
    /// Locked while the thread calls the runtime.
    is_stopped: Mutex<bool>,
    pending: Mutex<Pending>,
    got_on: Condvar,
}

#[derive(Default)]
struct Pending {
    /// Those that have entered and are not over.
    launches: usize,
    /// `None` while the thread is at work.
    idle_since: Option<Instant>,
}

impl Taker {
    /// Our packets fill the ring sooner than the application's alone. It may be about to release a
    /// kernel that holds up the queue, so it never waits long for a queue that stands still.
    fn has_room(&self) -> bool {
        let mut pending = self.pending.lock();
        while pending.launches >= MOST_PENDING {
            if pending
                .idle_since
                .is_some_and(|since| since.elapsed() > PATIENCE)
            {
                return false;
            }
            self.got_on.wait_for(&mut pending, WAIT_FOR_ROOM);
        }
        true
    }

    /// With `None`, the launch runs unchecked, and its promise says so.
    pub fn enter(&self, order: Order) -> Option<Gate> {
        self.has_room().then_some(())?;
        let pairs = 1 + i64::from(order.run.is_some());
        let releases: Vec<_> = (0..pairs).map(|_| Signal::new(1)).collect::<Option<_>>()?;
        let progress = Signal::new(2 * pairs)?;
        let gate = Gate {
            progress: progress.handle(),
            release: releases[0].handle(),
            probed: order
                .run
                .as_ref()
                .map(|run| (run.descriptor, releases[1].handle())),
        };
        let mut pending = self.pending.lock();
        pending.launches += 1;
        pending.idle_since = pending.idle_since.map(|_| Instant::now());
        drop(pending);
        self.arrivals.lock().push(Held {
            order: Some(order),
            progress,
            releases,
            passed: 0,
        });
        self.arrived.notify_one();
        Some(gate)
    }

    /// After this the thread makes no further call of the runtime.
    pub fn stop(&self) {
        *self.is_stopped.lock() = true;
        self.arrived.notify_one();
    }

    /// One queue may wait for another, so it takes whichever launch is ready.
    pub fn serve(&self, session: &Session) {
        let mut held = Vec::new();
        loop {
            let mut arrivals = self.arrivals.lock();
            if arrivals.is_empty() {
                let rest = if held.is_empty() {
                    Duration::from_secs(1)
                } else {
                    LOOK_AGAIN
                };
                self.arrived.wait_for(&mut arrivals, rest);
            }
            held.append(&mut arrivals);
            drop(arrivals);
            let is_stopped = self.is_stopped.lock();
            if *is_stopped {
                return;
            }
            for one in held.iter_mut().filter(|one: &&mut Held| one.is_due()) {
                self.pending.lock().idle_since = None;
                one.advance(session);
            }
            let is_over = |one: &mut Held| one.order.is_none() && one.progress.falls_below(1, 0);
            for one in held.extract_if(.., is_over) {
                one.progress.destroy();
                one.releases.into_iter().for_each(Signal::destroy);
                self.pending.lock().launches -= 1;
                self.got_on.notify_all();
            }
            self.pending
                .lock()
                .idle_since
                .get_or_insert_with(Instant::now);
        }
    }
}

fn save(session: &Session, order: Order) -> Option<()> {
    let (request, shelf) = (&session.request, &session.shelf);
    let most = request.most_bytes_on_disk();
    while shelf.bytes() > most {
        if !request.has_consumer() {
            let mib = most >> 20;
            warn(format_args!(
                "the captures have reached {mib} MiB, so no more are saved. Choose kernels with -k, or raise --capture-limit"
            ));
            return None;
        }
        std::thread::sleep(WAIT_FOR_ROOM);
    }
    let capture = match order.run {
        Some(run) => run
            .end(order.header)
            .ok_or("the GPU has no room for the buffer of its probes; lower --capture-limit"),
        None => snapshot::take(order.header, &order.code, request.most_bytes)
            .ok_or("its arguments cannot be read"),
    };
    let capture = capture
        .map_err(|why| warn(format_args!("a launch is not captured, since {why}")))
        .ok()?;
    match shelf.put(&capture, &order.code.file) {
        Ok(()) => order.promise.keep(),
        Err(error) => warn(format_args!("a launch is not captured: {error}")),
    }
    Some(())
}
