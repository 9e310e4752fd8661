//! The few parts of ROCr's function table and queues that rocpmc uses.
//!
//! The table only ever grows at its end, so a function keeps its position.

use std::ffi::c_void;

pub type Status = u32;
pub const SUCCESS: Status = 0;
/// Ends an iteration.
pub const BREAK: Status = 1;
pub const ERROR: Status = 0x1000;

#[repr(C)]
pub struct ApiTable {
    _version: [u32; 4],
    pub core: *mut Table,
    pub amd: *mut Table,
}

/// The start of a table. Function pointers follow it.
#[repr(C)]
pub struct Table {
    _major: u32,
    pub bytes: u32,
    _step: [u32; 2],
}

/// Positions in words, counted from the start of the core table.
pub mod core {
    pub const INIT: usize = 2;
    pub const SHUT_DOWN: usize = 3;
    pub const QUEUE_CREATE: usize = 9;
    pub const QUEUE_DESTROY: usize = 11;
    pub const REGIONS: usize = 29;
    pub const REGION_INFO: usize = 30;
    pub const MEMORY_ALLOCATE: usize = 35;
    pub const MEMORY_FREE: usize = 36;
    pub const MEMORY_COPY: usize = 37;
    pub const SIGNAL_CREATE: usize = 39;
    pub const SIGNAL_DESTROY: usize = 40;
    pub const SIGNAL_STORE_RELAXED: usize = 43;
    pub const SIGNAL_STORE: usize = 44;
    pub const SIGNAL_WAIT_RELAXED: usize = 45;
    pub const SIGNAL_WAIT: usize = 46;
    pub const EXECUTABLE_DESTROY: usize = 86;
    pub const EXTENSION_TABLE: usize = 100;
    pub const READER_FROM_MEMORY: usize = 118;
    pub const READER_DESTROY: usize = 119;
    pub const LOAD_CODE_OBJECT: usize = 122;
}

/// The same for the table of AMD's extensions.
pub mod amd {
    pub const MEMORY_FILL: usize = 26;
    pub const POINTER_INFO: usize = 30;
    pub const QUEUE_INTERCEPT_CREATE: usize = 39;
    pub const QUEUE_INTERCEPT_REGISTER: usize = 40;
    /// From ROCm 10.
    pub const QUEUE_CREATE: usize = 88;
}

#[repr(C)]
pub struct Queue {
    pub _ring: [u64; 3],
    /// In packets.
    pub size: u32,
    /// The SDK gives a launch this number as its queue's id.
    pub id: u64,
}

/// One of the requests that `hsa_amd_queue_create` takes.
#[repr(C)]
pub struct QueueDescriptor {
    pub version: u16,
    _request: [u64; 3],
    pub queue: *mut Queue,
    _engine: [u64; 7],
}

const QUEUE_DESCRIPTOR_VERSION: u16 = 1;

/// The queues of a call of `hsa_amd_queue_create`. Another version's descriptors may have another size.
///
/// # Safety
///
/// The arguments must be that call's.
pub unsafe fn queues_made(
    status: Status,
    first: *mut QueueDescriptor,
    count: u32,
) -> impl Iterator<Item = *mut Queue> {
    let count = if status == SUCCESS { count } else { 0 };
    // SAFETY: the caller vouches for the list, and none is read after one of another version.
    let each = (0..count as usize).map(move |index| unsafe { &*first.add(index) });
    each.map_while(|one| (one.version == QUEUE_DESCRIPTOR_VERSION).then_some(one.queue))
}

#[repr(C)]
pub struct Packet {
    kind: u8,
    _fences: u8,
    vendor_format: u8,
    _sizes: [u64; 3],
    kernel_object: u64,
    _arguments: [u64; 2],
    pub completion_signal: u64,
}

impl Packet {
    /// The address of the kernel that it launches, if it launches one.
    pub fn kernel_object(&self) -> Option<u64> {
        const VENDOR_SPECIFIC: u8 = 0;
        const KERNEL_DISPATCH: u8 = 2;
        const EXTENDED_DISPATCH: u8 = 3;
        let launches = matches!(
            (self.kind, self.vendor_format),
            (KERNEL_DISPATCH, _) | (VENDOR_SPECIFIC, EXTENDED_DISPATCH)
        );
        launches.then_some(self.kernel_object)
    }
}

const _: () = assert!(size_of::<Packet>() == 64 && size_of::<QueueDescriptor>() == 96);

pub type PacketWriter = unsafe extern "C" fn(*const Packet, u64);
pub type PacketHandler = unsafe extern "C" fn(*const Packet, u64, u64, *mut c_void, PacketWriter);
pub type InterceptRegister = unsafe extern "C" fn(*mut Queue, PacketHandler, *mut c_void) -> Status;
pub type QueueCreate = unsafe extern "C" fn(
    u64,
    u32,
    u32,
    *const c_void,
    *mut c_void,
    u32,
    u32,
    *mut *mut Queue,
) -> Status;
pub type QueuesCreate = unsafe extern "C" fn(u64, *mut QueueDescriptor, u32) -> Status;
pub type AsyncFunction = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void) -> Status;
pub type InitOrShutDown = unsafe extern "C" fn() -> Status;
pub type ExecutableDestroy = unsafe extern "C" fn(u64) -> Status;
pub type QueueDestroy = unsafe extern "C" fn(*mut Queue) -> Status;
/// The target, the source and the bytes.
pub type MemoryCopy = unsafe extern "C" fn(u64, u64, usize) -> Status;
pub type MemoryAllocate = unsafe extern "C" fn(u64, usize, *mut u64) -> Status;
pub type MemoryFree = unsafe extern "C" fn(u64) -> Status;
/// An address, a value and the number of dwords.
pub type MemoryFill = unsafe extern "C" fn(u64, u32, usize) -> Status;
pub type Regions =
    unsafe extern "C" fn(u64, unsafe extern "C" fn(u64, *mut u64) -> Status, *mut u64) -> Status;
pub type RegionInfo = unsafe extern "C" fn(u64, u32, *mut u32) -> Status;
pub type ReaderFromMemory = unsafe extern "C" fn(*const u8, usize, *mut u64) -> Status;
pub type ReaderDestroy = unsafe extern "C" fn(u64) -> Status;
pub type SignalCreate = unsafe extern "C" fn(i64, u32, *const u64, *mut u64) -> Status;
pub type SignalDestroy = unsafe extern "C" fn(u64) -> Status;
pub type SignalStore = unsafe extern "C" fn(u64, i64);
/// A signal, a condition, its operand, a timeout and a way to wait.
pub type SignalWait = unsafe extern "C" fn(u64, u32, i64, u64, u32) -> i64;
pub type ExtensionTable = unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> Status;
/// An executable, an agent, a reader and options.
pub type LoadCodeObject = unsafe extern "C" fn(u64, u64, u64, *const c_void, *mut u64) -> Status;
pub type PointerQuery =
    unsafe extern "C" fn(u64, *mut PointerInfo, usize, *mut u32, *mut c_void) -> Status;

pub const WAIT_BLOCKED: u32 = 0;
pub const CONDITION_LESS: u32 = 2;

/// The start of what the runtime knows of an allocation.
#[repr(C)]
#[derive(Default)]
pub struct PointerInfo {
    pub size: u32,
    pub kind: u32,
    pub agent_address: u64,
    pub host_address: u64,
    pub bytes: u64,
}

/// The attributes of a region of memory, each with a value.
pub mod region {
    pub const SEGMENT: u32 = 0;
    pub const GLOBAL: u32 = 0;
    pub const FLAGS: u32 = 1;
    pub const COARSE_GRAINED: u32 = 4;
}

pub mod pointer {
    pub const ALLOCATED: u32 = 1;
    /// The host's own memory, which has another address on the GPU.
    pub const LOCKED: u32 = 2;
    pub const SHARED: u32 = 4;
    /// A piece of a range that was reserved and mapped by hand. From ROCm 7.1.
    pub const MAPPED: u32 = 6;
}

/// AMD's loader extension, in version 1.1.
pub mod loader {
    pub const EXTENSION: u16 = 513;
    pub const FILE_ADDRESS: u32 = 5;
    pub const FILE_BYTES: u32 = 6;
    pub const LOAD_DELTA: u32 = 8;
    pub const LOAD_BASE: u32 = 9;
    pub const LOAD_BYTES: u32 = 10;

    #[repr(C)]
    #[derive(Default)]
    pub struct Functions {
        _others: [usize; 4],
        pub info: Option<unsafe extern "C" fn(u64, u32, *mut u64) -> super::Status>,
    }
}
