//! `fork` without `exec`.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::supervise::status_number;

/// The child's process id in the parent, and `None` in the child.
///
/// The child has only the calling thread, so it hangs on any lock that another one held.
pub fn fork() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: fork takes no arguments. glibc keeps its allocator usable in the child.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

/// Goes on in a process that is nobody's child, and that has only the three standard files open.
pub fn detach() -> io::Result<()> {
    let open = std::fs::read_dir("/proc/self/fd")?.flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in Vec::from_iter(numbers.filter(|&number| number > 2)) {
        // SAFETY: these files were inherited, so nothing in this program owns them.
        unsafe { libc::close(number) };
    }
    fork()?.map_or(Ok(()), |_| std::process::exit(0))
}

/// The child's exit status, or 128 plus the signal that ended it.
pub fn wait(child: libc::pid_t) -> io::Result<u8> {
    let mut raw = 0;
    // SAFETY: `raw` is a valid place for the status.
    if unsafe { libc::waitpid(child, &raw mut raw, 0) } == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(status_number(ExitStatus::from_raw(raw)) as u8)
}
