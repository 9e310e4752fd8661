//! The emulated GPU: a preloaded library that plays the kernel driver, under AMD's own runtime.
//!
//! `exports` takes the calls that would reach the driver, and `requests` answers them. Each queue
//! has a thread, which takes `compute` or `copy` packets from its ring. `kernels` runs launches on
//! the emulator, and under `rocpmc profile` the `recorder` stores what they did.
//!
//! Each process has GPUs of its own. They share one address space, as those of a machine do.

mod compute;
mod copy;
mod counts;
mod events;
mod exports;
mod graphics;
mod kernels;
mod memory;
mod queue;
mod recorder;
mod requests;
mod storage;
mod tool;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Once, OnceLock};

use parking_lot::Mutex;

use self::events::{Events, Pulse};
use self::kernels::Kernels;
use self::memory::AddressSpace;
use self::queue::Running;
use self::recorder::Recorder;
use crate::base::installation::{EMULATING_PROGRAM, emulated_machine};
use crate::base::os::guest;
use crate::base::text::printable;
use crate::catalog::gpu;
use crate::isa::llvm;
use crate::recording::dispatch::Agent;

/// The clock of a GPU's timestamps runs at 100 MHz.
const NS_PER_TICK: u64 = 10;

pub struct Driver {
    gpus: Vec<Gpu>,
    memory: AddressSpace,
    events: Events,
    /// Wakes the queues.
    pulse: Pulse,
    kernels: Kernels,
    recorder: Mutex<Option<Recorder>>,
    queues: Mutex<BTreeMap<u32, Running>>,
}

struct Gpu {
    /// The number by which requests name it.
    id: u32,
    agent: Agent,
}

/// It is never dropped, since the runtime uses it until the process has ended.
static CURRENT: AtomicPtr<OnceLock<Driver>> = AtomicPtr::new(std::ptr::null_mut());

impl Driver {
    /// `None` until the process has opened the device.
    #[allow(unsafe_code)]
    fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or that of a box that is never freed.
        unsafe { CURRENT.load(SeqCst).as_ref()?.get() }
    }

    fn open(machine: &Path) -> io::Result<&'static Self> {
        static FORKS: Once = Once::new();
        static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        FORKS.call_once(|| guest::in_forked_children(forget));
        let _alone = OPENING.lock();
        if let Some(driver) = Self::current() {
            return Ok(driver);
        }
        let driver = Self::new(machine)?;
        let place = Box::leak(Box::new(OnceLock::new()));
        CURRENT.store(place, SeqCst);
        Ok(place.get_or_init(|| driver))
    }

    fn new(machine: &Path) -> io::Result<Self> {
        llvm::IS_GUEST.store(true, SeqCst);
        if let Some(program) = std::env::var_os(EMULATING_PROGRAM) {
            llvm::PROGRAM.get_or_init(|| program.into());
        }
        let (mut gpus, mut capacities) = (Vec::new(), Vec::new());
        for agent in gpu::detect(machine) {
            let (id, bytes) = gpu::driver_id_and_memory(machine, &agent).unwrap_or_default();
            gpus.push(Gpu { id, agent });
            capacities.push(bytes);
        }
        Ok(Self {
            memory: AddressSpace::new(capacities)?,
            events: Events::default(),
            pulse: Pulse::default(),
            kernels: Kernels::default(),
            recorder: Recorder::from_environment().into(),
            queues: Mutex::default(),
            gpus,
        })
    }

    fn gpu_with(&self, id: u32) -> Option<usize> {
        self.gpus.iter().position(|gpu| gpu.id == id)
    }
}

/// A child gets GPUs of its own, as it does from the real driver.
extern "C" fn forget() {
    CURRENT.store(std::ptr::null_mut(), SeqCst);
}

/// Runs after the program's exit handlers, which may still launch kernels.
#[cfg_attr(feature = "emulated-gpu", unsafe(link_section = ".fini_array"), used)]
#[allow(unsafe_code)]
static AT_THE_END: extern "C" fn() = {
    extern "C" fn finish() {
        let recorder = Driver::current().and_then(|driver| driver.recorder.lock().take());
        guest::ignoring_size_limit(|| recorder.map(Recorder::finish));
    }
    finish
};

fn machine() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<std::path::PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(emulated_machine).as_deref()
}

fn ticks() -> u64 {
    guest::boot_time_ns() as u64 / NS_PER_TICK
}

/// Ends the program as the runtime does after a fault of a real GPU. No result may follow a fault.
fn stop_program(message: impl Display) -> ! {
    guest::flush_stdout();
    let message = message.to_string();
    let lines = Vec::from_iter(message.lines().map(printable));
    guest::write_to_stderr(&format!("rocpmc: error: {}\n", lines.join("\n")));
    std::process::abort()
}
