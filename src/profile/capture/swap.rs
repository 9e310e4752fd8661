//! Hands the runtime each code object with its probes, in place of the application's own.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{SESSION, harmless, post};
use crate::profile::runtime::Entry;
use crate::sys::hsa::{self, ApiTable, Status};

static CREATE: Entry<hsa::ReaderFromMemory> = Entry::at(hsa::core::READER_FROM_MEMORY);
static DESTROY: Entry<hsa::ReaderDestroy> = Entry::at(hsa::core::READER_DESTROY);
/// By reader, the bytes that it points to.
static PATCHED: Mutex<BTreeMap<u64, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// # Safety
///
/// `table` must be ROCr's, while it is being announced.
pub unsafe fn watch(table: &ApiTable) {
    // SAFETY: each entry is one of the core's.
    unsafe {
        CREATE.wrap(table.core, on_create);
        DESTROY.wrap(table.core, on_destroy);
    }
}

unsafe extern "C" fn on_create(code: *const u8, bytes: usize, reader: *mut u64) -> Status {
    let session = SESSION.lock().clone().filter(|_| !code.is_null());
    let patched = session.and_then(|session| {
        // SAFETY: the caller vouches for its bytes.
        let original = unsafe { std::slice::from_raw_parts(code, bytes) };
        harmless(|| post::ask(&session.request, original))
    });
    // SAFETY: the arguments are the caller's, or bytes that live as long as the reader.
    CREATE.get().map_or(hsa::ERROR, |create| unsafe {
        match patched {
            Some(patched) if create(patched.as_ptr(), patched.len(), reader) == hsa::SUCCESS => {
                PATCHED.lock().insert(*reader, patched);
                hsa::SUCCESS
            }
            _ => create(code, bytes, reader),
        }
    })
}

unsafe extern "C" fn on_destroy(reader: u64) -> Status {
    // Once the reader is gone, a new one may get its handle.
    let _patched = PATCHED.lock().remove(&reader);
    // SAFETY: the argument is the caller's.
    DESTROY
        .get()
        .map_or(hsa::ERROR, |destroy| unsafe { destroy(reader) })
}
