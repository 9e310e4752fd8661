//! ROCr's start and end, at which the SDK has faults of its own.

use std::env;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::queues;
use crate::base::os::guest;
use crate::profile::collector::life::{DETACHED, EXITING, catching_panics};
use crate::profile::collector::problems::report;
use crate::profile::collector::waiting::wait_until;
use crate::profile::runtime::Entry;
use crate::sys::Version;
use crate::sys::hsa::{self, ApiTable, Status};

const PATIENCE: Duration = Duration::from_secs(2);

static INIT: Entry<hsa::InitOrShutDown> = Entry::at(hsa::core::INIT);
static SHUT_DOWN: Entry<hsa::InitOrShutDown> = Entry::at(hsa::core::SHUT_DOWN);
static DESTROY: Entry<hsa::ExecutableDestroy> = Entry::at(hsa::core::EXECUTABLE_DESTROY);

/// The calls of `hsa_init` that no `hsa_shut_down` has undone.
static USERS: AtomicI64 = AtomicI64::new(0);
static IS_UP: AtomicBool = AtomicBool::new(false);
static HAS_BEEN_UP: AtomicBool = AtomicBool::new(false);
/// The SDK keeps the GPUs of the first `hsa_init`. After a second one 1.0 aborts, and up to 1.3 it
/// may take one GPU for another. Libraries that only look for GPUs start and end the runtime before
/// the program does, so it is kept up in between.
static IS_KEPT_UP: AtomicBool = AtomicBool::new(false);
static VARIABLES_AT_START: Mutex<Vec<(OsString, OsString)>> = Mutex::new(Vec::new());
static DESTROYING: RwLock<()> = RwLock::new(());

/// # Safety
///
/// `table` must be ROCr's, while it is being announced.
pub unsafe fn announced(table: &ApiTable, sdk: Version) {
    // The SDK announces the same table again when another tool joins.
    if IS_UP.swap(true, SeqCst) {
        return;
    }
    if HAS_BEEN_UP.swap(true, SeqCst) {
        report(format_args!(
            "the application has restarted the GPU runtime, which rocprofiler-sdk {sdk} cannot follow, so later kernels are not recorded. Set the HSA_ and ROCR_ variables before the application starts"
        ));
        // SAFETY: the caller vouches for the table.
        return unsafe { queues::hide_from_sdk(table) };
    }
    USERS.store(1, SeqCst);
    *VARIABLES_AT_START.lock() = variables();
    // SAFETY: the caller vouches for the table, and each entry is one of the core's.
    unsafe {
        INIT.wrap(table.core, on_init);
        SHUT_DOWN.wrap(table.core, on_shut_down);
        DESTROY.wrap(table.core, on_destroy);
        queues::watch(table);
    }
}

/// From here on nothing is taken down: the process's end frees it all.
pub fn begin_exit() {
    EXITING.raise();
    drop(DESTROYING.try_write_for(PATIENCE));
}

/// A child must be able to start the runtime afresh, so one that was only kept up ends now.
pub extern "C" fn before_fork() {
    if IS_KEPT_UP.swap(false, SeqCst) {
        // Ending it may need a lock that `fork` holds, so another thread tries.
        catching_panics(|| {
            let ending = guest::spawn_with_signals_blocked("rocpmc-hsa", || _ = shut_down());
            ending.map(|thread| wait_until(PATIENCE, || thread.is_finished()))
        });
    }
}

extern "C" fn on_init() -> Status {
    if IS_KEPT_UP.swap(false, SeqCst) {
        // A program may choose other GPUs in between, and must get them.
        if catching_panics(|| *VARIABLES_AT_START.lock() == variables()) == Some(true) {
            USERS.fetch_add(1, SeqCst);
            return hsa::SUCCESS;
        }
        shut_down();
        return call(&INIT);
    }
    let status = call(&INIT);
    USERS.fetch_add((status == hsa::SUCCESS).into(), SeqCst);
    status
}

extern "C" fn on_shut_down() -> Status {
    // The SDK never frees its queues, and ROCr crashes over a cooperative one that is left.
    if EXITING.is_raised() {
        return hsa::SUCCESS;
    }
    if USERS.fetch_sub(1, SeqCst) != 1 {
        return call(&SHUT_DOWN);
    }
    IS_KEPT_UP.store(true, SeqCst);
    hsa::SUCCESS
}

/// HIP destroys executables on ROCr's thread. If the SDK is finalizing meanwhile, it aborts.
unsafe extern "C" fn on_destroy(executable: u64) -> Status {
    let _destroying = (!DETACHED.is_raised()).then(|| DESTROYING.read_recursive());
    match DESTROY.get().filter(|_| !EXITING.is_raised()) {
        // SAFETY: the argument is the caller's.
        Some(destroy) => unsafe { destroy(executable) },
        None => hsa::SUCCESS,
    }
}

fn shut_down() -> Status {
    IS_UP.store(false, SeqCst);
    call(&SHUT_DOWN)
}

fn call(entry: &Entry<hsa::InitOrShutDown>) -> Status {
    // SAFETY: both functions take no arguments, and may be called at any time.
    let status = entry.get().map(|function| unsafe { function() });
    status.unwrap_or(hsa::SUCCESS)
}

/// Those that ROCr reads when it starts.
fn variables() -> Vec<(OsString, OsString)> {
    let is_read = |name: &[u8]| name.starts_with(b"HSA_") || name.starts_with(b"ROCR_");
    let all = env::vars_os();
    Vec::from_iter(all.filter(|(name, _)| is_read(name.as_encoded_bytes())))
}
