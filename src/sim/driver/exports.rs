//! The functions of the C library through which a runtime finds and reaches the driver.
//!
//! Those that take a variable number of arguments are written with all of them, which is the same
//! call on x86-64.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{Driver, machine};
use crate::base::os::guest::write_to_stderr;

const DRIVER_FILES: [&str; 6] = [
    "/dev/kfd",
    "/dev/dri",
    "/sys/class/kfd",
    "/sys/class/drm",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
];

/// Calls the function that ours has replaced.
macro_rules! next {
    ($name:ident($($argument:ident: $ty:ty),*) -> $result:ty) => {{
        static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if FOUND.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            FOUND.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Relaxed);
        }
        let function: unsafe extern "C" fn($($ty),*) -> $result = std::mem::transmute(FOUND.load(Relaxed));
        function($($argument),*)
    }};
}

/// The same file of the emulated machine, if it is one of the driver's.
///
/// # Safety
///
/// `path` must be null or a C string.
unsafe fn moved(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller vouches for the string.
    let path = (!path.is_null())
        .then(|| unsafe { CStr::from_ptr(path) })?
        .to_bytes();
    let mut rests = DRIVER_FILES
        .iter()
        .filter_map(|start| path.strip_prefix(start.as_bytes()));
    rests.find(|rest| matches!(rest.first(), None | Some(b'/')))?;
    CString::new([machine()?.as_os_str().as_bytes(), path].concat()).ok()
}

fn failure(error: c_int) -> c_int {
    // SAFETY: each thread has this variable.
    unsafe { *libc::__errno_location() = error };
    -1
}

pub fn open_device() -> c_int {
    let driver = machine().map(Driver::open);
    match driver.map(|driver| driver?.memory.device.file.try_clone()) {
        Some(Ok(file)) => file.into_raw_fd(),
        Some(Err(error)) => {
            write_to_stderr(&format!(
                "rocpmc: error: the emulated GPU cannot make its memory: {error}. It needs `ulimit -f unlimited`\n"
            ));
            failure(libc::ENOMEM)
        }
        None => failure(libc::ENOENT),
    }
}

macro_rules! with_moved_path {
    ($($name:ident($($before:ident: $before_ty:ty,)* @ $($after:ident: $after_ty:ty),*) -> $result:ty $(, or $device:expr)?;)*) => {$(
        #[cfg_attr(feature = "emulated-gpu", unsafe(no_mangle))]
        pub unsafe extern "C" fn $name($($before: $before_ty,)* path: *const c_char, $($after: $after_ty),*) -> $result {
            // SAFETY: the arguments are the caller's, and the new path outlives the call.
            unsafe {
                let moved = moved(path);
                $(if moved.is_some() && is_device(CStr::from_ptr(path).to_bytes()) {
                    return $device;
                })?
                let path = moved.as_deref().map_or(path, CStr::as_ptr);
                next!($name($($before: $before_ty,)* path: *const c_char $(, $after: $after_ty)*) -> $result)
            }
        }
    )*};
}

fn is_device(path: &[u8]) -> bool {
    path == b"/dev/kfd" || path.starts_with(b"/dev/dri/renderD")
}

with_moved_path! {
    open(@ flags: c_int, mode: c_uint) -> c_int, or open_device();
    open64(@ flags: c_int, mode: c_uint) -> c_int, or open_device();
    __open_2(@ flags: c_int) -> c_int, or open_device();
    __open64_2(@ flags: c_int) -> c_int, or open_device();
    openat(folder: c_int, @ flags: c_int, mode: c_uint) -> c_int, or open_device();
    openat64(folder: c_int, @ flags: c_int, mode: c_uint) -> c_int, or open_device();
    fopen(@ mode: *const c_char) -> *mut c_void;
    fopen64(@ mode: *const c_char) -> *mut c_void;
    opendir(@) -> *mut c_void;
    access(@ mode: c_int) -> c_int;
    faccessat(folder: c_int, @ mode: c_int, flags: c_int) -> c_int;
    statx(folder: c_int, @ flags: c_int, mask: c_uint, found: *mut c_void) -> c_int;
}

/// Before glibc 2.33 there is no function of these names to pass the call on to.
macro_rules! status_of_moved_path {
    ($($name:ident $flags:expr;)*) => {$(
        #[cfg_attr(feature = "emulated-gpu", unsafe(no_mangle))]
        pub unsafe extern "C" fn $name(path: *const c_char, found: *mut c_void) -> c_int {
            // SAFETY: the arguments are the caller's, and the kernel has the C library's layout.
            unsafe {
                let moved = moved(path);
                let path = moved.as_deref().map_or(path, CStr::as_ptr);
                libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, found, $flags) as c_int
            }
        }
    )*};
}

status_of_moved_path! {
    stat 0;
    stat64 0;
    lstat libc::AT_SYMLINK_NOFOLLOW;
    lstat64 libc::AT_SYMLINK_NOFOLLOW;
}

fn identity(file: c_int) -> Option<(u64, u64)> {
    let mut found = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: after a success the struct is filled in.
    unsafe {
        let found = (libc::fstat(file, found.as_mut_ptr()) == 0).then(|| found.assume_init())?;
        Some((found.st_dev, found.st_ino))
    }
}

#[cfg_attr(feature = "emulated-gpu", unsafe(no_mangle))]
pub unsafe extern "C" fn ioctl(file: c_int, code: c_ulong, argument: *mut c_void) -> c_int {
    let [request, family, ..] = code.to_le_bytes();
    let driver = Driver::current().filter(|driver| {
        family == b'K' && identity(file) == identity(driver.memory.device.file.as_raw_fd())
    });
    // SAFETY: the arguments are the caller's.
    unsafe {
        match driver {
            Some(driver) => driver
                .answer(request, argument)
                .map_or_else(failure, |()| 0),
            None => next!(ioctl(file: c_int, code: c_ulong, argument: *mut c_void) -> c_int),
        }
    }
}
