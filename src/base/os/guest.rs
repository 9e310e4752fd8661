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

/// One write to stderr, without a lock. Neither a closed pipe nor a size limit ends the process.
pub fn write_to_stderr(text: &str) {
    // SAFETY: the pointer and length are those of `text`.
    let write = || unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    ignoring_size_limit(|| discarding(libc::SIGPIPE, write));
}

/// For writing on one of the application's threads, which SIGXFSZ would end.
pub fn ignoring_size_limit<T>(work: impl FnOnce() -> T) -> T {
    discarding(libc::SIGXFSZ, work)
}

/// Keeps the signal from the process if `work` raises it.
fn discarding<T>(signal: c_int, work: impl FnOnce() -> T) -> T {
    let set = one_signal(signal);
    while_blocking(&set, || {
        let result = work();
        let at_once = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: both structs are initialized, and the signal's details may be left out.
        unsafe { libc::sigtimedwait(&set, ptr::null_mut(), &at_once) };
        result
    })
}

/// Runs `work` with a variable set, for an SDK that can be told in no other way.
pub fn with_variable<T>(name: &str, value: &OsStr, work: impl FnOnce() -> T) -> T {
    let before = std::env::var_os(name);
    // SAFETY: this is called only while the SDK starts, which sets variables at that time itself.
    unsafe {
        std::env::set_var(name, value);
        let result = work();
        match before {
            Some(before) => std::env::set_var(name, before),
            None => std::env::remove_var(name),
        }
        result
    }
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

/// Runs one handler before each later `fork`, and the other in its child. The child's may take no
/// lock, and so may not allocate or register anything.
pub fn around_fork(before: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers stay mapped, because the library is linked with `-z nodelete`.
    unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
}

pub fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: as above.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

pub fn flush_stdout() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream valid.
    unsafe { libc::fflush(stdout) };
}

/// A new thread inherits the floating-point modes, which `-ffast-math` changes for a whole program.
pub fn use_default_float_modes() {
    #[link(name = "m")]
    unsafe extern "C" {
        fn fesetenv(environment: isize) -> c_int;
    }
    const DEFAULT: isize = -1;
    // SAFETY: these are the modes that compiled code assumes.
    unsafe { fesetenv(DEFAULT) };
}

/// Runs `handler` in `exit`, with the status, before the handlers that are registered so far.
pub fn at_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the handler stays mapped, and gets no argument of ours.
    unsafe { on_exit(handler, ptr::null_mut()) };
}

/// Flushes C's streams, and ends the process without any further exit handler.
pub fn leave(status: c_int) -> ! {
    // SAFETY: a null stream means all streams, and the process is on its way out.
    unsafe {
        libc::fflush(ptr::null_mut());
        libc::_exit(status)
    }
}

/// A function that the library at `address` exports, or one that it depends on.
///
/// # Safety
///
/// `Function` must be the pointer type of that function.
pub unsafe fn symbol_beside<Function: Copy>(address: usize, name: &CStr) -> Option<Function> {
    use libloading::os::unix::{Library, RTLD_LAZY};
    let file = library_holding(address)?;
    // SAFETY: with RTLD_NOLOAD no initializer runs. The library is never closed.
    unsafe {
        let library = Library::open(Some(&file), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
        let library = std::mem::ManuallyDrop::new(library);
        library.get::<Function>(name).ok().map(|symbol| *symbol)
    }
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

/// The clock of rocprofiler-sdk's timestamps.
pub fn boot_time_ns() -> i64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only fills in `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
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
