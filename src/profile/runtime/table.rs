//! Entries of ROCr's function table, and putting our own in front of them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use crate::sys::hsa::Table;

/// A function that was found in the table. `Function` is its pointer type.
pub struct Entry<Function> {
    position: usize,
    found: AtomicPtr<c_void>,
    kind: PhantomData<Function>,
}

impl<Function: Copy> Entry<Function> {
    pub const fn at(position: usize) -> Self {
        assert!(size_of::<Function>() == size_of::<*mut c_void>());
        Self {
            position,
            found: AtomicPtr::new(ptr::null_mut()),
            kind: PhantomData,
        }
    }

    /// Keeps the table's function, and returns its place. `None` if the table is too old for it.
    ///
    /// # Safety
    ///
    /// `table` must be the one of ROCr's in which this position has the type `Function`.
    pub unsafe fn read(&self, table: *mut Table) -> Option<*mut Function> {
        // SAFETY: the table says how long it is.
        unsafe {
            let words = table.as_ref()?.bytes as usize / size_of::<usize>();
            let first = table.cast::<*mut c_void>();
            let place = (self.position < words).then(|| first.add(self.position))?;
            self.found.store(*place, SeqCst);
            (!(*place).is_null()).then_some(place.cast())
        }
    }

    /// # Safety
    ///
    /// As for [`Self::read`], and no other thread may be using the table.
    pub unsafe fn wrap(&self, table: *mut Table, ours: Function) {
        // SAFETY: the caller vouches for the table.
        unsafe { self.read(table).map(|place| place.write(ours)) };
    }

    pub fn address(&self) -> usize {
        self.found.load(SeqCst).addr()
    }

    /// The function that the table held. A wrapper always has one.
    pub fn get(&self) -> Option<Function> {
        let found = self.found.load(SeqCst);
        // SAFETY: `read` stored a function of this type, which has a pointer's size.
        (!found.is_null()).then(|| unsafe { std::mem::transmute_copy(&found) })
    }
}
