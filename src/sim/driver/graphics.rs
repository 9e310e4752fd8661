//! The functions of libdrm with which the runtime describes a GPU, and maps memory by hand.
//!
//! A device is the number of its GPU, from 1, and a buffer is a handle of the address space.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{CString, c_char, c_int, c_ulong};
use std::sync::OnceLock;

use libc::EINVAL;

use super::exports::open_device;
use super::{Driver, NS_PER_TICK};

macro_rules! exported {
    ($(fn $name:ident($($argument:tt: $ty:ty),*) -> $result:ty $body:block)*) => {$(
        #[cfg_attr(feature = "emulated-gpu", unsafe(no_mangle))]
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> $result {
            // SAFETY: each pointer leads to what libdrm's header says, as far as its type here goes.
            unsafe { $body }
        }
    )*};
}

/// The words of `amdgpu_gpu_info`.
const INFO_WORDS: usize = 104;
const FAMILY: usize = 3;
const COUNTER_KILOHERTZ: usize = 18;
const FAMILY_OF_GFX9: u32 = 141;
const GEM_MMAP: c_ulong = 1;
const MAP: u32 = 1;

fn status(work: impl FnOnce(&'static Driver) -> Option<()>) -> c_int {
    Driver::current().and_then(work).map_or(-EINVAL, |()| 0)
}

exported! {
    fn drmOpenRender(_: c_int) -> c_int {
        open_device()
    }

    fn drmClose(file: c_int) -> c_int {
        libc::close(file)
    }

    fn amdgpu_device_initialize(_: c_int, major: *mut u32, minor: *mut u32, device: *mut usize) -> c_int {
        (*major, *minor, *device) = (3, 63, 1);
        0
    }

    fn amdgpu_device_deinitialize(_: usize) -> c_int {
        0
    }

    fn amdgpu_device_get_fd(_: usize) -> c_int {
        Driver::current().map_or(-1, |driver| std::os::fd::AsRawFd::as_raw_fd(&driver.memory.device.file))
    }

    fn amdgpu_get_marketing_name(_: usize) -> *const c_char {
        static NAME: OnceLock<CString> = OnceLock::new();
        let name = || CString::new(Driver::current()?.gpus.first()?.agent.fields.get("gpu_model")?.clone()).ok();
        NAME.get_or_init(|| name().unwrap_or_default()).as_ptr()
    }

    fn amdgpu_query_gpu_info(_: usize, info: *mut [u32; INFO_WORDS]) -> c_int {
        *info = [0; INFO_WORDS];
        ((*info)[FAMILY], (*info)[COUNTER_KILOHERTZ]) = (FAMILY_OF_GFX9, (1_000_000 / NS_PER_TICK) as u32);
        0
    }

    fn amdgpu_bo_import(_: usize, _: u32, file: c_int, buffer: *mut [u64; 2]) -> c_int {
        let mut owner = [0u32; 2];
        libc::pread(file, owner.as_mut_ptr().cast(), size_of_val(&owner), 0);
        status(|driver| {
            let storage = driver.memory.storage(owner[1]).filter(|_| owner[0] == std::process::id())?;
            let bytes = storage.bytes;
            *buffer = [driver.memory.add(storage, 0, None)?.into(), bytes];
            Some(())
        })
    }

    fn amdgpu_bo_free(buffer: u32) -> c_int {
        status(|driver| {
            driver.memory.remove(buffer);
            Some(())
        })
    }

    fn amdgpu_bo_export(buffer: u32, _: u32, handle: *mut u32) -> c_int {
        *handle = buffer;
        0
    }

    fn amdgpu_bo_va_op(buffer: u32, offset: u64, bytes: u64, address: u64, _: u64, operation: u32) -> c_int {
        status(|driver| {
            match operation {
                MAP => driver.memory.map(address, bytes, driver.memory.storage(buffer)?, offset),
                _ => driver.memory.unmap(address),
            }
            Some(())
        })
    }

    fn amdgpu_bo_query_info(_: u32, _: usize) -> c_int {
        -EINVAL
    }

    fn amdgpu_bo_set_metadata(_: u32, _: usize) -> c_int {
        -EINVAL
    }

    fn amdgpu_bo_cpu_map(_: u32, _: usize) -> c_int {
        -EINVAL
    }

    fn drmCommandWriteRead(_: c_int, command: c_ulong, argument: *mut u64, _: c_ulong) -> c_int {
        status(|driver| {
            (command == GEM_MMAP).then_some(())?;
            *argument = driver.memory.storage(*argument as u32)?.in_file.as_ref()?.1;
            Some(())
        })
    }
}
