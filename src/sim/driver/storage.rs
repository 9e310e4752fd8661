//! The bytes behind an allocation.
//!
//! One sparse file in memory plays the device, so the runtime maps its parts with plain `mmap`. The
//! GPU has a mapping of its own, since the host may have no access to the runtime's.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::base::os::guest::ignoring_size_limit;

const PAGE: u64 = 4096;
/// Offsets are never used again, and only what is written takes room.
const FILE_BYTES: u64 = 1 << 56;
/// The start of the file is for doorbells, which nothing reads: the queues watch their rings.
pub const DOORBELL_BYTES: u64 = 1 << 20;

pub fn memory_file(name: &std::ffi::CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and a number that is not negative is a new file of ours.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            number => Ok(File::from_raw_fd(number)),
        }
    }
}

pub struct Device {
    pub file: File,
    end: AtomicU64,
}

impl Device {
    pub fn new() -> io::Result<Self> {
        let file = memory_file(c"rocpmc-emulated-gpu")?;
        ignoring_size_limit(|| file.set_len(FILE_BYTES))?;
        Ok(Self {
            file,
            end: DOORBELL_BYTES.into(),
        })
    }
}

pub struct Storage {
    host: usize,
    pub bytes: u64,
    /// `None` for memory that the process has lent.
    pub in_file: Option<(Arc<Device>, u64)>,
}

impl Storage {
    pub fn zeros(device: &Arc<Device>, bytes: u64) -> io::Result<Self> {
        let bytes = bytes.next_multiple_of(PAGE);
        let offset = device.end.fetch_add(bytes, Relaxed);
        let (length, file) = (bytes as usize, device.file.as_raw_fd());
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        // SAFETY: the system chooses the address, and the advice is for that new mapping.
        let host = unsafe {
            let host = libc::mmap(
                std::ptr::null_mut(),
                length,
                access,
                flags,
                file,
                offset as i64,
            );
            if host == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(host, length, libc::MADV_DONTFORK);
            libc::madvise(host, length, libc::MADV_DONTDUMP);
            host
        };
        Ok(Self {
            host: host.expose_provenance(),
            bytes,
            in_file: Some((device.clone(), offset)),
        })
    }

    /// # Safety
    ///
    /// These whole pages must stay mapped for as long as the GPU is told to use them.
    pub unsafe fn lent(host: u64, bytes: u64) -> Self {
        Self {
            host: host as usize,
            bytes,
            in_file: None,
        }
    }

    pub fn words(&self) -> &[AtomicU32] {
        let first = std::ptr::with_exposed_provenance(self.host);
        // SAFETY: these are whole pages that are mapped, and atomics may be shared with any writer.
        unsafe { std::slice::from_raw_parts(first, self.bytes as usize / 4) }
    }

    pub fn pairs(&self) -> &[AtomicU64] {
        // SAFETY: any two words are a valid pair. A page is aligned, so nothing is cut off.
        unsafe { self.words().align_to().1 }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some((device, offset)) = &self.in_file {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: `zeros` made this mapping, and nothing borrows it any longer.
            unsafe {
                libc::munmap(self.host as *mut _, self.bytes as usize);
                libc::fallocate(
                    device.file.as_raw_fd(),
                    mode,
                    *offset as i64,
                    self.bytes as i64,
                );
            }
        }
    }
}
