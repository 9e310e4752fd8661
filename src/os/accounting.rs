//! Children that end with this process, and the memory that they took.

use std::io;
use std::mem;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub struct Account {
    pub pid: u32,
    pub status: ExitStatus,
    /// The largest resident size of the child, or of any descendant that it waited for.
    pub peak_memory_bytes: u64,
}

/// Collects one child that has ended, without waiting.
pub fn settle() -> Option<Account> {
    let mut status = 0;
    // SAFETY: all zeros is a valid rusage.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: `status` and `usage` are valid places for the results.
    let pid = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage) };
    Some(Account {
        pid: u32::try_from(pid).ok().filter(|&pid| pid > 0)?,
        status: ExitStatus::from_raw(status),
        peak_memory_bytes: u64::try_from(usage.ru_maxrss).unwrap_or(0) * 1024,
    })
}

/// The child gets SIGTERM when the thread that starts it ends, even if that is killed.
pub fn end_with_parent(command: &mut Command) {
    let request = || -> io::Result<()> {
        // SAFETY: this option takes one integer and touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(request) };
}
