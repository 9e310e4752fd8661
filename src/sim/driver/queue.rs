//! A hardware queue: a ring of packets, and the thread that works through it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;

use super::memory::{Unmapped, View};
use super::{Driver, compute, copy, stop_program};
use crate::base::os::guest;

pub struct Queue {
    pub driver: &'static Driver,
    pub id: u32,
    pub gpu: usize,
    pub is_compute: bool,
    pub ring: u64,
    pub ring_bytes: u64,
    /// The addresses of the two indexes.
    pub read_index: u64,
    pub write_index: u64,
    pub is_paused: AtomicBool,
    pub is_closing: AtomicBool,
}

/// Why a queue cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the queue is being destroyed")]
    Closing,
    #[error("a copy or a packet accesses {0}")]
    Unmapped(#[from] Unmapped),
    #[error("the emulated GPU does not know the {0} {1:#x}")]
    Unknown(&'static str, u32),
    #[error("{0}")]
    Kernel(String),
}

pub struct Running {
    pub queue: Arc<Queue>,
    thread: JoinHandle<()>,
}

impl Queue {
    pub fn start(self) -> io::Result<Running> {
        let queue = Arc::new(self);
        let own = queue.clone();
        let thread = guest::spawn_with_signals_blocked("rocpmc-gpu", move || {
            guest::use_default_float_modes();
            match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| own.serve())) {
                Ok(Err(Failure::Closing)) => {}
                Ok(Err(failure)) => stop_program(failure),
                Err(_) => stop_program("the emulated GPU has an internal error; see above"),
            }
        })?;
        Ok(Running { queue, thread })
    }

    fn serve(&self) -> Result<std::convert::Infallible, Failure> {
        let mut place = View::of(self.driver).pair(self.read_index)?.load(SeqCst);
        loop {
            self.wait_until(|view| {
                Ok(!self.is_paused.load(SeqCst)
                    && view.pair(self.write_index)?.load(SeqCst) > place)
            })?;
            place = match self.is_compute {
                true => compute::take_packet(self, place)?,
                false => copy::take_packet(self, place)?,
            };
            self.driver.pulse.beat();
        }
    }

    pub fn wait_until(
        &self,
        holds: impl Fn(&View) -> Result<bool, Unmapped>,
    ) -> Result<(), Failure> {
        self.driver
            .pulse
            .wait_for(|| match holds(&View::of(self.driver)) {
                _ if self.is_closing.load(SeqCst) => Some(Err(Failure::Closing)),
                // The runtime may free a queue's memory once it has paused the queue.
                _ if self.is_paused.load(SeqCst) => None,
                Ok(holds) => holds.then_some(Ok(())),
                Err(unmapped) => Some(Err(unmapped.into())),
            })
    }

    /// The words at this byte of the ring, which wraps round.
    pub fn words<const COUNT: usize>(
        &self,
        view: &View,
        byte: u64,
    ) -> Result<[u32; COUNT], Unmapped> {
        let mut words = [0; COUNT];
        for (byte, word) in (byte..).step_by(4).zip(&mut words) {
            *word = view.word(self.ring + byte % self.ring_bytes)?.load(SeqCst);
        }
        Ok(words)
    }
}

impl Running {
    /// A kernel that still runs is given up.
    pub fn close(self) {
        self.queue.is_closing.store(true, SeqCst);
        self.queue.driver.pulse.beat();
        let _ = self.thread.join();
    }
}

/// The 64 bits from this word on.
pub fn pair(words: &[u32], low: usize) -> u64 {
    u64::from(words[low + 1]) << 32 | u64::from(words[low])
}
