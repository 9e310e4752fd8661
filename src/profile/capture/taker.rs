//! The thread that saves each chosen launch, once its queue has come to it.

use std::path::Path;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::hsa::Signal;
use super::{Session, harmless, snapshot};
use crate::profile::collector::warn;
use crate::profile::runtime::loaded::Loaded;
use crate::recording::store::capture::{Header, Promise};

const LOOK_AGAIN: Duration = Duration::from_micros(200);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(20);

pub struct Order {
    /// Its memory is still to be filled in.
    pub header: Header,
    pub code: std::sync::Arc<Loaded>,
    pub promise: Promise,
}

/// The signals of the two barriers before a launch.
#[derive(Clone, Copy)]
pub struct Gate {
    /// Each barrier counts it down, from 2.
    pub progress: u64,
    /// The second waits for it.
    pub release: u64,
}

struct Held {
    /// `None` once the launch is released.
    order: Option<Order>,
    progress: Signal,
    release: Signal,
}

#[derive(Default)]
pub struct Taker {
    arrivals: Mutex<Vec<Held>>,
    arrived: Condvar,
    /// Locked while the thread calls the runtime.
    is_stopped: Mutex<bool>,
}

impl Taker {
    pub fn enter(&self, order: Order) -> Option<Gate> {
        let (progress, release) = (Signal::new(2)?, Signal::new(1)?);
        let gate = Gate {
            progress: progress.handle(),
            release: release.handle(),
        };
        self.arrivals.lock().push(Held {
            order: Some(order),
            progress,
            release,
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
            for one in &mut held {
                if let Some(order) = one.order.take_if(|_| one.progress.falls_below(2, 0)) {
                    harmless(|| save(session, order));
                    one.release.store(0);
                }
            }
            let is_over = |one: &mut Held| one.order.is_none() && one.progress.falls_below(1, 0);
            for one in held.extract_if(.., is_over) {
                one.progress.destroy();
                one.release.destroy();
            }
        }
    }
}

fn save(session: &Session, order: Order) -> Option<()> {
    let (request, shelf) = (&session.request, &session.shelf);
    let most = request.most_bytes_on_disk();
    while shelf.bytes() > most {
        let lives = |pid| Path::new(&format!("/proc/{pid}")).exists();
        if !request.consumer.is_some_and(lives) {
            let mib = most >> 20;
            warn(format_args!(
                "the captures have reached {mib} MiB, so no more are saved. Choose kernels with -k, or raise --capture-limit"
            ));
            return None;
        }
        std::thread::sleep(WAIT_FOR_ROOM);
    }
    let Some(capture) = snapshot::take(order.header, &order.code, request.most_bytes) else {
        warn("a launch is not captured, since its arguments cannot be read");
        return None;
    };
    match shelf.put(&capture, &order.code.file) {
        Ok(()) => order.promise.keep(),
        Err(error) => warn(format_args!("a launch is not captured: {error}")),
    }
    Some(())
}
