//! Opens the simulated SDK.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use libloading::Library;

use super::Error;
use crate::embedded::SIMULATED_SDK;
use crate::sim::interface::{ENTRY, Runtime};

/// Its symbols stay local, as when a Python module is the first to open the real one.
pub fn open() -> Result<Runtime, Error> {
    let path = SIMULATED_SDK.unpack()?;
    // SAFETY: the library is built from this package, with this type for its entry, and is never
    // closed.
    unsafe {
        let library = ManuallyDrop::new(Library::new(path.as_os_str())?);
        Ok(library.get::<extern "C" fn() -> Runtime>(ENTRY)?())
    }
}
