//! The calls of ROCr that a capture makes.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use crate::profile::runtime::Entry;
use crate::sys::hsa::{self, ApiTable, PointerInfo, SUCCESS, pointer, region};

pub const PAGE: u64 = 4096;

static CREATE: Entry<hsa::SignalCreate> = Entry::at(hsa::core::SIGNAL_CREATE);
static DESTROY: Entry<hsa::SignalDestroy> = Entry::at(hsa::core::SIGNAL_DESTROY);
static STORE: Entry<hsa::SignalStore> = Entry::at(hsa::core::SIGNAL_STORE);
static WAIT: Entry<hsa::SignalWait> = Entry::at(hsa::core::SIGNAL_WAIT);
static COPY: Entry<hsa::MemoryCopy> = Entry::at(hsa::core::MEMORY_COPY);
static REGIONS: Entry<hsa::Regions> = Entry::at(hsa::core::REGIONS);
static REGION_INFO: Entry<hsa::RegionInfo> = Entry::at(hsa::core::REGION_INFO);
static ALLOCATE: Entry<hsa::MemoryAllocate> = Entry::at(hsa::core::MEMORY_ALLOCATE);
static FREE: Entry<hsa::MemoryFree> = Entry::at(hsa::core::MEMORY_FREE);
static FILL: Entry<hsa::MemoryFill> = Entry::at(hsa::amd::MEMORY_FILL);
static QUERY: Entry<hsa::PointerQuery> = Entry::at(hsa::amd::POINTER_INFO);

/// # Safety
///
/// `table` must be ROCr's.
pub unsafe fn read(table: &ApiTable) {
    // SAFETY: each entry is read from the table that has it.
    unsafe {
        CREATE.read(table.core);
        DESTROY.read(table.core);
        STORE.read(table.core);
        WAIT.read(table.core);
        COPY.read(table.core);
        REGIONS.read(table.core);
        REGION_INFO.read(table.core);
        ALLOCATE.read(table.core);
        FREE.read(table.core);
        FILL.read(table.amd);
        QUERY.read(table.amd);
    }
}

/// It lives until `destroy`, since a queue may still hold it.
pub struct Signal(u64);

impl Signal {
    pub fn new(value: i64) -> Option<Self> {
        let mut handle = 0;
        // SAFETY: no consumers are listed, and `handle` takes the result.
        let status = unsafe { CREATE.get()?(value, 0, ptr::null(), &raw mut handle) };
        (status == SUCCESS).then_some(Self(handle))
    }

    pub fn handle(&self) -> u64 {
        self.0
    }

    pub fn store(&self, value: i64) {
        // SAFETY: the signal lives.
        STORE
            .get()
            .into_iter()
            .for_each(|store| unsafe { store(self.0, value) });
    }

    /// Waits for at most `ticks` of the runtime's clock.
    pub fn falls_below(&self, value: i64, ticks: u64) -> bool {
        // SAFETY: the signal lives.
        WAIT.get().is_none_or(|wait| unsafe {
            wait(self.0, hsa::CONDITION_LESS, value, ticks, hsa::WAIT_BLOCKED) < value
        })
    }

    pub fn destroy(self) {
        // SAFETY: the signal lives until now.
        DESTROY.get().map(|destroy| unsafe { destroy(self.0) });
    }
}

#[derive(Clone)]
pub struct Allocation {
    pub addresses: Range<u64>,
    /// What must be added to an address to read it from the host.
    to_host: u64,
    /// It consists of pieces that were mapped by hand, side by side.
    is_pieced: bool,
}

fn describe(address: u64) -> Option<PointerInfo> {
    let mut info = PointerInfo {
        size: size_of::<PointerInfo>() as u32,
        ..PointerInfo::default()
    };
    // SAFETY: the runtime fills in as many bytes as `info` says, and no list is asked for.
    let status =
        unsafe { QUERY.get()?(address, &raw mut info, 0, ptr::null_mut(), ptr::null_mut()) };
    (status == SUCCESS).then_some(info)
}

fn is_in_piece(address: u64) -> bool {
    describe(address).is_some_and(|info| info.kind == pointer::MAPPED)
}

/// ROCr 7.2 gives the address that it was asked about as a piece's start, so the ends must be searched for.
fn pieces_around(address: u64, piece_bytes: u64) -> Range<u64> {
    let stride = piece_bytes.clamp(PAGE, 2 << 20) / PAGE * PAGE;
    let last_page = |move_by: fn(u64, u64) -> Option<u64>| {
        [stride, PAGE]
            .into_iter()
            .fold(address / PAGE * PAGE, |page, step| {
                let next = |&page: &u64| move_by(page, step).filter(|&next| is_in_piece(next));
                std::iter::successors(Some(page), next)
                    .last()
                    .unwrap_or(page)
            })
    };
    last_page(u64::checked_sub)..last_page(u64::checked_add) + PAGE
}

/// How many bytes from an address on are mapped, and are no more than its piece has.
fn piece_from(address: u64) -> Option<u64> {
    let info = describe(address).filter(|info| info.kind == pointer::MAPPED)?;
    let end = info
        .agent_address
        .saturating_add(info.bytes)
        .min(address + (2 << 20));
    let mut pages = ((address / PAGE + 1) * PAGE..end).step_by(PAGE as usize);
    Some(pages.find(|&page| !is_in_piece(page)).unwrap_or(end) - address).filter(|&bytes| bytes > 0)
}

impl Allocation {
    pub fn at(address: u64) -> Option<Self> {
        let info = describe(address)?;
        let addresses = match info.kind {
            pointer::MAPPED => pieces_around(address, info.bytes),
            pointer::ALLOCATED | pointer::LOCKED | pointer::SHARED => {
                info.agent_address..info.agent_address.checked_add(info.bytes)?
            }
            _ => return None,
        };
        addresses.contains(&address).then(|| Self {
            to_host: match info.kind {
                pointer::LOCKED => info.host_address.wrapping_sub(addresses.start),
                _ => 0,
            },
            is_pieced: info.kind == pointer::MAPPED,
            addresses,
        })
    }

    /// `None` if the part does not lie within, or the host has no room for it.
    pub fn read(&self, part: &Range<u64>) -> Option<Vec<u8>> {
        (self.addresses.start <= part.start && part.end <= self.addresses.end).then_some(())?;
        let (mut bytes, count) = (Vec::new(), part.end.checked_sub(part.start)? as usize);
        bytes.try_reserve_exact(count).ok()?;
        bytes.resize(count, 0);
        let from = part.start.wrapping_add(self.to_host);
        // A hole between two pieces would fault.
        let mut done = 0;
        while done < count {
            let start = from + done as u64;
            let length = match self.is_pieced {
                true => piece_from(start)?.min((count - done) as u64) as usize,
                false => count,
            };
            // SAFETY: the runtime has just described the source, and `bytes` has the room.
            (unsafe { COPY.get()?(bytes[done..].as_mut_ptr() as u64, start, length) } == SUCCESS)
                .then_some(())?;
            done += length;
        }
        Some(bytes)
    }
}

/// Only for the parameters beside a kernel's copy, while no launch of it runs.
pub fn write(address: u64, bytes: &[u8]) -> Option<()> {
    // SAFETY: the patcher has left room there, in a code object that a waiting launch keeps loaded.
    (unsafe { COPY.get()?(address, bytes.as_ptr() as u64, bytes.len()) } == SUCCESS).then_some(())
}

/// Memory of a GPU that reaches over no multiple of 4 GiB. It lives until `free`.
pub struct DeviceBuffer(Allocation);

impl DeviceBuffer {
    /// Its first `zeroed` bytes are zero.
    pub fn new(agent: u64, bytes: u64, zeroed: u64) -> Option<Self> {
        let mut region = 0;
        // SAFETY: the callback gets the place of `region`.
        unsafe { REGIONS.get()?(agent, take_if_own_memory, &raw mut region) };
        let mut buffer = Self::anywhere(region, bytes)?;
        if !buffer.is_within_4_gib() {
            let other = Self::anywhere(region, bytes);
            buffer.free();
            buffer = other?;
        }
        // SAFETY: the dwords lie in the buffer.
        let status = unsafe { FILL.get()?(buffer.address(), 0, zeroed.min(bytes) as usize / 4) };
        if status != SUCCESS || !buffer.is_within_4_gib() {
            buffer.free();
            return None;
        }
        Some(buffer)
    }

    fn anywhere(region: u64, bytes: u64) -> Option<Self> {
        let mut start = 0;
        // SAFETY: `start` takes the result, and the runtime refuses a region that is none.
        let status = unsafe { ALLOCATE.get()?(region, bytes as usize, &raw mut start) };
        (status == SUCCESS).then(|| {
            Self(Allocation {
                addresses: start..start + bytes,
                to_host: 0,
                is_pieced: false,
            })
        })
    }

    fn is_within_4_gib(&self) -> bool {
        self.address() >> 32 == self.0.addresses.end >> 32
    }

    pub fn address(&self) -> u64 {
        self.0.addresses.start
    }

    /// `part` counts from its start.
    pub fn read(&self, part: &Range<u64>) -> Option<Vec<u8>> {
        self.0
            .read(&(self.address() + part.start..self.address() + part.end))
    }

    pub fn free(self) {
        // SAFETY: the buffer lives until now.
        FREE.get().map(|free| unsafe { free(self.address()) });
    }
}

unsafe extern "C" fn take_if_own_memory(candidate: u64, found: *mut u64) -> hsa::Status {
    let ask = |attribute| {
        let mut value = 0;
        // SAFETY: both attributes have 32 bits.
        (unsafe { REGION_INFO.get()?(candidate, attribute, &raw mut value) } == SUCCESS)
            .then_some(value)
    };
    if ask(region::SEGMENT) != Some(region::GLOBAL)
        || ask(region::FLAGS).unwrap_or(0) & region::COARSE_GRAINED == 0
    {
        return SUCCESS;
    }
    // SAFETY: `DeviceBuffer::new` gives the place.
    unsafe { found.write(candidate) };
    hsa::BREAK
}
