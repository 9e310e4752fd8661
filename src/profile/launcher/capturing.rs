//! Runs a program once, only to capture its launches.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::signals::Signals;
use super::{Error, doctor, program};
use crate::base::os::supervise::status_number;
use crate::profile::capture::Request;

const TICK: Duration = Duration::from_millis(100);

pub struct Run {
    pub status: ExitStatus,
    /// The signal that asked us to stop.
    pub interrupted_by: Option<i32>,
}

impl Run {
    pub fn status_number(&self) -> i32 {
        status_number(self.status)
    }

    /// How the program has failed, if it has.
    pub fn failure(&self) -> Option<String> {
        match self.status.signal() {
            Some(signal) => Some(format!("was ended by {}", super::signals::name(signal))),
            None => (self.status.code())
                .filter(|&code| code != 0)
                .map(|code| format!("ended with status {code}")),
        }
    }
}

/// With `spares_stdout`, what the program prints there goes to stderr. `afterwards` runs while
/// signals are still caught, and is given a way to ask for one that stops us.
pub fn run_capturing(
    words: &[OsString],
    request: &Request,
    spares_stdout: bool,
    afterwards: impl FnOnce(&dyn Fn() -> Option<i32>) -> Option<i32>,
) -> Result<Run, Error> {
    program::check_startable(&words[0])?;
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .envs(request.variables(&doctor::loadable_tool_library()?));
    if spares_stdout {
        command.stdout(io::stderr());
    }
    let signals = Signals::catch().map_err(Error::system("signals cannot be caught"))?;
    signals.hand_down_to(&mut command);
    let mut child = command
        .spawn()
        .map_err(|error| program::start_failure(&words[0], &error))?;
    let mut interrupted_by = None;
    let status = loop {
        if let Some(status) = child
            .try_wait()
            .map_err(Error::system("the program is lost"))?
        {
            break status;
        }
        let Some(signal) = signals.wait(TICK) else {
            continue;
        };
        interrupted_by = interrupted_by.or(signals.stops_us(signal).then_some(signal.number));
        if let Some(known) = Signal::from_named_raw(signal.number).filter(|_| !signal.from_keyboard)
        {
            let _ = kill_process(Pid::from_child(&child), known);
        }
    };
    let interrupted_by = afterwards(&|| interrupted_by.or_else(|| signals.pending_stop()));
    Ok(Run {
        status,
        interrupted_by,
    })
}
