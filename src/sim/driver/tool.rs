//! ROCr also loads the library as a tool. So it learns of the code objects, with their source lines,
//! and of the moments at which a queue has something to do.
#![allow(unsafe_code)]

use super::Driver;
use crate::profile::runtime::{Entry, loaded};
use crate::sys::hsa::{self, ApiTable};

/// ROCr looks for this symbol in every loaded library.
#[cfg_attr(feature = "emulated-gpu", unsafe(no_mangle))]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 0;

static STORES: [Entry<hsa::SignalStore>; 2] = [
    Entry::at(hsa::core::SIGNAL_STORE_RELAXED),
    Entry::at(hsa::core::SIGNAL_STORE),
];
static WAITS: [Entry<hsa::SignalWait>; 2] = [
    Entry::at(hsa::core::SIGNAL_WAIT_RELAXED),
    Entry::at(hsa::core::SIGNAL_WAIT),
];

#[cfg_attr(feature = "emulated-gpu", unsafe(export_name = "OnLoad"))]
pub unsafe extern "C" fn on_load(table: &ApiTable) -> bool {
    // SAFETY: ROCr calls this with its table, and each entry is one of the core's.
    unsafe {
        loaded::watch(table);
        STORES[0].wrap(table.core, on_store::<0>);
        STORES[1].wrap(table.core, on_store::<1>);
        WAITS[0].wrap(table.core, on_wait::<0>);
        WAITS[1].wrap(table.core, on_wait::<1>);
    }
    true
}

fn wake_queues() {
    if let Some(driver) = Driver::current() {
        driver.pulse.beat();
    }
}

unsafe extern "C" fn on_store<const WHICH: usize>(signal: u64, value: i64) {
    // SAFETY: the arguments are the caller's.
    STORES[WHICH]
        .get()
        .into_iter()
        .for_each(|store| unsafe { store(signal, value) });
    wake_queues();
}

/// HIP spins while it waits, and would take a core from the kernel that it waits for.
unsafe extern "C" fn on_wait<const WHICH: usize>(
    signal: u64,
    condition: u32,
    operand: i64,
    timeout: u64,
    _manner: u32,
) -> i64 {
    wake_queues();
    // SAFETY: the arguments are the caller's, and the way to wait is only a hint.
    WAITS[WHICH].get().map_or(0, |wait| unsafe {
        wait(signal, condition, operand, timeout, hsa::WAIT_BLOCKED)
    })
}
