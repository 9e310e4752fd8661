//! System calls of the tool library, which is a guest in the application's process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::thread::{self, JoinHandle};

unsafe extern "C" {
    /// glibc's `atexit` that passes on the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Starts a thread that never receives one of the application's signals.
pub fn spawn_with_signals_blocked(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // A thread inherits the mask, so there is no moment at which it could be picked.
    while_blocking(&all_signals(), || {
        thread::Builder::new().name(name.into()).spawn(work)
    })
}

/// One write to stderr, without a lock. A closed pipe does not end the process.
pub fn write_to_stderr(text: &str) {
    let broken_pipe = one_signal(libc::SIGPIPE);
    while_blocking(&broken_pipe, || {
        // SAFETY: the pointer and length are those of `text`.
        let written = unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        if written < 0 && io::Error::last_os_error().kind() == io::ErrorKind::BrokenPipe {
            let at_once = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: both structs are initialized, and the signal's details may be left out.
            unsafe { libc::sigtimedwait(&broken_pipe, ptr::null_mut(), &at_once) };
        }
    });
}

fn while_blocking<T>(signals: &libc::sigset_t, work: impl FnOnce() -> T) -> T {
    let mut before = all_signals();
    // SAFETY: both sets are initialized.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
    let result = work();
    // SAFETY: `before` holds the mask that was in force.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

fn all_signals() -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: zero bytes are a valid set, which sigfillset then fills.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        set.assume_init()
    }
}

fn one_signal(signal: c_int) -> libc::sigset_t {
    let mut set = all_signals();
    // SAFETY: `set` is initialized.
    unsafe {
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
    }
    set
}

/// Runs `handler` in the child after each later `fork`.
pub fn after_fork_in_child(handler: extern "C" fn()) {
    // SAFETY: the handler stays mapped, because the library is linked with `-z nodelete`.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Makes `exit` flush C's streams and end the process without running the exit handlers that are
/// registered so far. Later ones still run.
pub fn skip_earlier_exit_handlers() {
    extern "C" fn leave(status: c_int, _: *mut c_void) {
        // SAFETY: a null stream means all streams, and the process is on its way out.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(status);
        }
    }
    // SAFETY: `leave` stays mapped and ignores its argument.
    unsafe { on_exit(leave, ptr::null_mut()) };
}

/// The file of the loaded library that `address` lies in.
pub fn library_holding(address: usize) -> Option<PathBuf> {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: dladdr only compares the address. Zero bytes are a valid `Dl_info`.
    let name = unsafe {
        libc::dladdr(ptr::without_provenance(address), found.as_mut_ptr());
        found.assume_init().dli_fname
    };
    // SAFETY: a name that dladdr gave is a C string of the loader.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

pub fn thread_id() -> u64 {
    // SAFETY: gettid takes no arguments and cannot fail. glibc has no wrapper before 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) }.unsigned_abs()
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than the length passed, so its last byte stays zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocked_signals() -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
        u64::from_str_radix(mask.unwrap().trim(), 16).unwrap()
    }

    #[test]
    fn our_threads_block_signals_and_the_callers_mask_is_kept() {
        let before = blocked_signals();
        let thread = spawn_with_signals_blocked("test", || {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ, libc::SIGUSR1] {
                assert_ne!(blocked_signals() & 1 << (signal - 1), 0, "{signal}");
            }
        });
        thread.unwrap().join().unwrap();
        assert_eq!(blocked_signals(), before);
    }
}
