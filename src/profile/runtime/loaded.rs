//! The code objects that the runtime has loaded.
//!
//! Each is copied at once, since a program may free its own bytes as soon as they are loaded.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Entry;
use crate::base::digest::code_hash;
use crate::sys::hsa::{self, ApiTable, Status, loader};

static LOAD: Entry<hsa::LoadCodeObject> = Entry::at(hsa::core::LOAD_CODE_OBJECT);
static DESTROY: Entry<hsa::ExecutableDestroy> = Entry::at(hsa::core::EXECUTABLE_DESTROY);
static EXTENSION: Entry<hsa::ExtensionTable> = Entry::at(hsa::core::EXTENSION_TABLE);
/// By the first address.
static LOADED: Mutex<BTreeMap<u64, Arc<Loaded>>> = Mutex::new(BTreeMap::new());

pub struct Loaded {
    pub file: Vec<u8>,
    pub addresses: Range<u64>,
    /// What loading adds to an address in the file.
    pub base: u64,
    executable: u64,
    hash: OnceLock<String>,
}

impl Loaded {
    pub fn hash(&self) -> &str {
        self.hash.get_or_init(|| code_hash(&self.file))
    }
}

pub fn holding(address: u64) -> Option<Arc<Loaded>> {
    let all = LOADED.lock();
    let (_, code) = all.range(..=address).next_back()?;
    code.addresses.contains(&address).then(|| code.clone())
}

/// # Safety
///
/// `table` must be ROCr's, while it is being announced.
pub unsafe fn watch(table: &ApiTable) {
    LOADED.lock().clear();
    // SAFETY: each entry is one of the core's.
    unsafe {
        EXTENSION.read(table.core);
        LOAD.wrap(table.core, on_load);
        DESTROY.wrap(table.core, on_destroy);
    }
}

unsafe extern "C" fn on_load(
    executable: u64,
    agent: u64,
    reader: u64,
    options: *const c_void,
    result: *mut u64,
) -> Status {
    let mut own = 0;
    let result = if result.is_null() {
        &raw mut own
    } else {
        result
    };
    // SAFETY: the arguments are the caller's. After a success, `result` names a loaded object.
    LOAD.get().map_or(hsa::ERROR, |load| unsafe {
        let status = load(executable, agent, reader, options, result);
        if status == hsa::SUCCESS
            && let Some(code) = copy(executable, *result)
        {
            LOADED.lock().insert(code.addresses.start, Arc::new(code));
        }
        status
    })
}

/// # Safety
///
/// `object` must have been loaded just now, so that its reader still lives.
unsafe fn copy(executable: u64, object: u64) -> Option<Loaded> {
    let mut functions = loader::Functions::default();
    let place = (&raw mut functions).cast();
    // SAFETY: the runtime fills in as many bytes as it is told, and each attribute has 64 bits.
    unsafe {
        EXTENSION.get()?(loader::EXTENSION, 1, size_of::<loader::Functions>(), place);
        let ask = |attribute| {
            let mut value = 0;
            (functions.info?(object, attribute, &raw mut value) == hsa::SUCCESS).then_some(value)
        };
        let address = ask(loader::FILE_ADDRESS).filter(|&address| address != 0)?;
        let stored =
            std::slice::from_raw_parts(address as *const u8, ask(loader::FILE_BYTES)? as usize);
        let mut file = Vec::new();
        file.try_reserve_exact(stored.len()).ok()?;
        file.extend_from_slice(stored);
        let start = ask(loader::LOAD_BASE)?;
        Some(Loaded {
            file,
            addresses: start..start + ask(loader::LOAD_BYTES)?,
            base: ask(loader::LOAD_DELTA)?,
            executable,
            hash: OnceLock::new(),
        })
    }
}

unsafe extern "C" fn on_destroy(executable: u64) -> Status {
    LOADED
        .lock()
        .retain(|_, code| code.executable != executable);
    // SAFETY: the argument is the caller's.
    (DESTROY.get()).map_or(hsa::ERROR, |destroy| unsafe { destroy(executable) })
}
