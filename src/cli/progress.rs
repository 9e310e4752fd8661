//! A progress bar for long work. It appears only on a terminal, and only once the wait is felt.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::log::{self, Verbosity};

const STEPS: usize = 1000;
const QUIET_START: Duration = Duration::from_millis(400);

/// A bar that goes away when it is dropped.
pub struct Tally {
    bar: ProgressBar,
    start: Instant,
}

impl Tally {
    pub fn new(doing: &str) -> Self {
        Self::with_template(&format!("{doing} {{bar:40}} {{pos}} of {{len}}"))
    }

    fn with_template(template: &str) -> Self {
        let bar = match ProgressStyle::with_template(&format!("rocpmc: {template}")) {
            Ok(style) if log::shows(Verbosity::Normal) => {
                ProgressBar::no_length().with_style(style)
            }
            _ => ProgressBar::hidden(),
        };
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            start: Instant::now(),
        }
    }

    pub fn show(&self, done: usize, all: usize) {
        if self.start.elapsed() > QUIET_START {
            self.bar.set_length(all as u64);
            self.bar.set_position(done as u64);
        }
    }
}

/// Hands `work` a function to call with the share of a scan that is done, from 0 to 1.
pub fn with_progress<T>(work: impl FnOnce(&(dyn Fn(f64) + Sync)) -> T) -> T {
    let tally = Tally::with_template("reading {bar:40} {percent:>3}%, {eta} left");
    work(&|share| tally.show((share * STEPS as f64) as usize, STEPS))
}

/// For work whose length is not known.
pub fn while_busy<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let tally = Tally::with_template(&format!("{doing} {{spinner}} {{elapsed}}"));
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(QUIET_START) == Err(RecvTimeoutError::Timeout) {
                tally.bar.tick();
            }
        });
        let _running = running;
        work()
    })
}
