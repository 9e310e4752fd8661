//! One run of the application: passing signals on, and waiting for its tree of processes.
//!
//! The application stays in our process group, so it keeps the terminal, and a scheduler that
//! kills the group reaches it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGKILL, SIGQUIT};

use super::signals::{self, Signal, Signals};
use crate::log;
use crate::os::supervise::{
    Account, ExitWatch, OrphanAdoption, ProcessStat, descendants, reap, send_signal, status_number,
};
use crate::text::counted;

const TICK: Duration = Duration::from_millis(100);
/// How long processes that outlive the application get to end, or to start using a GPU.
const LINGER: Duration = Duration::from_secs(1);
/// A process that is stuck in the GPU driver outlasts even SIGKILL.
const AFTER_KILL: Duration = Duration::from_secs(2);

/// How a run ended.
#[derive(Debug)]
pub struct Ending {
    pub pid: u32,
    /// Killed by us, the application counts as ended by the signal that it ignored.
    pub status: ExitStatus,
    /// The signal that asked the launcher to stop.
    pub interrupted_by: Option<c_int>,
    /// False if that signal came when the application had already ended.
    pub was_told_to_stop: bool,
    /// How other processes ended, as far as the kernel tells.
    pub workers: BTreeMap<u32, ExitStatus>,
    /// When each process on this host was first and last seen collecting.
    collected: BTreeMap<u32, (Instant, Instant)>,
}

impl Ending {
    pub fn collected_together(&self, pids: [u32; 2]) -> bool {
        match pids.map(|pid| self.collected.get(&pid)) {
            [Some(a), Some(b)] => a.0 <= b.1 && b.0 <= a.1,
            _ => false,
        }
    }

    /// As a shell reports it.
    pub fn shell_status(&self) -> u8 {
        shell_status(status_number(self.status))
    }
}

pub fn shell_status(status: c_int) -> u8 {
    u8::try_from(status).unwrap_or(u8::MAX)
}

struct Stop {
    signal: c_int,
    since: Instant,
    /// The processes that have had the signal.
    told: BTreeSet<u32>,
    killed_at: Option<Instant>,
}

pub struct Application {
    pid: u32,
    grace: Duration,
    ended: Option<(ExitStatus, Instant)>,
    stop: Option<Stop>,
    /// Children that are older than the application, such as the `tee` of a shell's `2> >(tee)`.
    strangers: BTreeSet<u32>,
    workers: BTreeMap<u32, ExitStatus>,
    collected: BTreeMap<u32, (Instant, Instant)>,
    watches: BTreeMap<u32, Option<ExitWatch>>,
    _adoption: OrphanAdoption,
}

impl Application {
    /// After a request to stop, the application has `grace` to do so before it is killed.
    pub fn start(command: &mut Command, grace: Duration) -> io::Result<Self> {
        let adoption = OrphanAdoption::begin();
        let older = descendants(&BTreeSet::new());
        Ok(Self {
            strangers: older.into_iter().map(|process| process.pid).collect(),
            pid: command.spawn()?.id(),
            grace,
            ended: None,
            stop: None,
            workers: BTreeMap::new(),
            collected: BTreeMap::new(),
            watches: BTreeMap::new(),
            _adoption: adoption,
        })
    }

    /// Waits for the end. `collecting` lists the processes on this host that have a journal open.
    pub fn wait(mut self, signals: &Signals, collecting: impl Fn() -> Vec<u32>) -> Ending {
        while self.reap_children() {
            let collecting = collecting();
            self.watch(&collecting);
            self.enforce_stop();
            if self.has_waited_enough(&collecting) {
                break;
            }
            if let Some(signal) = signals.wait(TICK) {
                self.pass_on(signal);
            }
        }
        self.watch(&[]);
        let interrupted_by = self.stop.as_ref().map(|stop| stop.signal);
        let killed_for =
            interrupted_by.filter(|_| self.stop.is_some_and(|stop| stop.killed_at.is_some()));
        let status = match self.ended {
            Some((status, _)) if killed_for.is_none() || status.signal() != Some(SIGKILL) => status,
            _ => ExitStatus::from_raw(killed_for.unwrap_or(SIGKILL)),
        };
        Ending {
            pid: self.pid,
            status,
            interrupted_by: interrupted_by.or_else(|| signals.pending_stop()),
            was_told_to_stop: interrupted_by.is_some(),
            workers: self.workers,
            collected: self.collected,
        }
    }

    /// Returns whether any of the application's processes is left.
    fn reap_children(&mut self) -> bool {
        while let Some(Account { pid, status, .. }) = reap() {
            if pid == self.pid {
                self.ended = Some((status, Instant::now()));
            } else {
                self.workers.insert(pid, status);
            }
        }
        self.ended.is_none() || !descendants(&self.strangers).is_empty()
    }

    fn watch(&mut self, collecting: &[u32]) {
        let now = Instant::now();
        for &pid in collecting {
            self.collected.entry(pid).or_insert((now, now)).1 = now;
            if !self.workers.contains_key(&pid) {
                let open = || ExitWatch::open(pid);
                self.watches.entry(pid).or_insert_with(open);
            }
        }
        self.watches.retain(|pid, watch| {
            // The status comes only when the parent collects the process, which may be much later.
            let exists = collecting.contains(pid) || ProcessStat::of(*pid).is_some();
            let status = watch.as_ref().and_then(ExitWatch::status);
            self.workers.extend(status.map(|status| (*pid, status)));
            status.is_none() && exists
        });
    }

    fn has_waited_enough(&self, collecting: &[u32]) -> bool {
        match (&self.stop, self.ended) {
            (Some(stop), _) => stop.killed_at.is_some_and(|at| at.elapsed() > AFTER_KILL),
            (None, Some((_, at))) => {
                let still_collects = |process: &ProcessStat| collecting.contains(&process.pid);
                at.elapsed() > LINGER
                    && (at.elapsed() > self.grace
                        || !descendants(&self.strangers).iter().any(still_collects))
            }
            (None, None) => false,
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        let own_group = ProcessStat::of(process::id()).map(|own| own.group);
        // A shell waits for its child before it acts on these, so they go where Ctrl-C would.
        let to_group = [SIGINT, SIGQUIT].contains(&signal.number);
        let in_group = |process: &ProcessStat| to_group && Some(process.group) == own_group;
        let group = descendants(&self.strangers).into_iter().filter(in_group);
        let mut told: BTreeSet<u32> = group.map(|process| process.pid).collect();
        if !signal.from_keyboard {
            told.extend(self.ended.is_none().then_some(self.pid));
            told.iter().for_each(|&pid| send_signal(pid, signal.number));
        }
        if signal.asks_to_stop() && self.stop.is_none() {
            self.stop = Some(Stop {
                signal: signal.number,
                since: Instant::now(),
                told,
                killed_at: None,
            });
        }
    }

    /// Tells the orphans that nobody else will tell, and kills what outstays the grace period.
    fn enforce_stop(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        let remaining = descendants(&self.strangers);
        if stop.since.elapsed() < self.grace {
            for child in &remaining {
                if child.parent == process::id() && stop.told.insert(child.pid) {
                    send_signal(child.pid, stop.signal);
                }
            }
            return;
        }
        let mut pids: BTreeSet<u32> = remaining.iter().map(|process| process.pid).collect();
        pids.extend(self.ended.is_none().then_some(self.pid));
        if stop.killed_at.is_none() {
            log::warn(format_args!(
                "killing {} that did not end within {} s of {}; --grace allows more time",
                counted(pids.len(), "process"),
                self.grace.as_secs_f64(),
                signals::name(stop.signal),
            ));
            stop.killed_at = Some(Instant::now());
        }
        pids.into_iter().for_each(|pid| send_signal(pid, SIGKILL));
    }
}
