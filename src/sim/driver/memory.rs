//! The GPUs' address space: allocations by their handles, and where they are mapped.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Driver;
use super::storage::{Device, Storage};
use crate::emulator::memory::{Memory, Port, Window};

#[derive(Clone)]
struct Mapping {
    bytes: u64,
    storage: Arc<Storage>,
    /// Into the storage.
    offset: u64,
    /// Each GPU that gets access to a shared range maps it.
    users: u32,
}

/// By the first address.
type Mappings = Arc<BTreeMap<u64, Mapping>>;

struct Allocation {
    storage: Arc<Storage>,
    /// 0 until `map` gives it one.
    address: u64,
    /// The GPU whose memory it takes.
    gpu: Option<usize>,
}

#[derive(Default)]
struct Book {
    allocations: BTreeMap<u32, Allocation>,
    last_handle: u32,
    mappings: Mappings,
    /// By GPU.
    free_bytes: Vec<u64>,
}

pub struct AddressSpace {
    pub device: Arc<Device>,
    book: Mutex<Book>,
}

impl AddressSpace {
    pub fn new(capacities: Vec<u64>) -> io::Result<Self> {
        Ok(Self {
            device: Arc::new(Device::new()?),
            book: Mutex::new(Book {
                free_bytes: capacities,
                ..Book::default()
            }),
        })
    }

    pub fn free_bytes(&self, gpu: usize) -> u64 {
        self.book.lock().free_bytes[gpu]
    }

    /// Returns its handle, or `None` if the GPU is full.
    pub fn add(&self, storage: Arc<Storage>, address: u64, gpu: Option<usize>) -> Option<u32> {
        let mut book = self.book.lock();
        if let Some(gpu) = gpu {
            book.free_bytes[gpu] = book.free_bytes[gpu].checked_sub(storage.bytes)?;
        }
        book.last_handle += 1;
        let handle = book.last_handle;
        if address != 0 {
            book.map(address, storage.bytes, storage.clone(), 0);
        }
        let allocation = Allocation {
            storage,
            address,
            gpu,
        };
        book.allocations.insert(handle, allocation);
        Some(handle)
    }

    pub fn remove(&self, handle: u32) {
        let mut book = self.book.lock();
        if let Some(allocation) = book.allocations.remove(&handle) {
            if let Some(gpu) = allocation.gpu {
                book.free_bytes[gpu] += allocation.storage.bytes;
            }
            book.unmap(allocation.address);
        }
    }

    pub fn storage(&self, handle: u32) -> Option<Arc<Storage>> {
        Some(self.book.lock().allocations.get(&handle)?.storage.clone())
    }

    pub fn map(&self, address: u64, bytes: u64, storage: Arc<Storage>, offset: u64) {
        self.book.lock().map(address, bytes, storage, offset);
    }

    pub fn unmap(&self, address: u64) {
        self.book.lock().unmap(address);
    }
}

impl Book {
    fn map(&mut self, address: u64, bytes: u64, storage: Arc<Storage>, offset: u64) {
        let mappings = Arc::make_mut(&mut self.mappings);
        let same = mappings
            .get(&address)
            .filter(|old| Arc::ptr_eq(&old.storage, &storage));
        let mapping = Mapping {
            bytes: bytes.min(storage.bytes.saturating_sub(offset)),
            users: same.map_or(1, |old| old.users + 1),
            storage,
            offset,
        };
        mappings.insert(address, mapping);
    }

    fn unmap(&mut self, address: u64) {
        let mappings = Arc::make_mut(&mut self.mappings);
        match mappings.get_mut(&address) {
            Some(mapping) if mapping.users > 1 => mapping.users -= 1,
            _ => drop(mappings.remove(&address)),
        }
    }
}

/// The memory as one packet sees it. Nothing that it has seen is freed before it is dropped.
pub struct View {
    driver: &'static Driver,
    mappings: Mappings,
    /// Made when a kernel reaches for memory that is newer than its launch.
    later: OnceLock<Box<View>>,
}

impl View {
    pub fn of(driver: &'static Driver) -> Self {
        Self {
            driver,
            mappings: driver.memory.book.lock().mappings.clone(),
            later: OnceLock::new(),
        }
    }

    /// With its first address.
    fn mapping(&self, address: u64) -> Option<(u64, &Mapping)> {
        fn find(mappings: &Mappings, address: u64) -> Option<(u64, &Mapping)> {
            let (&start, mapping) = mappings.range(..=address).next_back()?;
            (address - start < mapping.bytes).then_some((start, mapping))
        }
        find(&self.mappings, address).or_else(|| {
            find(&self.driver.memory.book.lock().mappings, address)?;
            let later = self.later.get_or_init(|| Box::new(Self::of(self.driver)));
            later.mapping(address)
        })
    }

    /// The bytes from `address` to the end of its mapping.
    pub fn room(&self, address: u64) -> u64 {
        (self.mapping(address)).map_or(0, |(start, mapping)| start + mapping.bytes - address)
    }

    /// The start and the size of the last mapping that starts at or before `address`.
    pub fn nearest(&self, address: u64) -> Option<(u64, u64)> {
        let (&start, mapping) = self.mappings.range(..=address).next_back()?;
        Some((start, mapping.bytes))
    }

    pub fn word(&self, address: u64) -> Result<&AtomicU32, Unmapped> {
        let (start, mapping) = self.mapping(address).ok_or(Unmapped(address))?;
        Ok(&mapping.storage.words()[(address - start + mapping.offset) as usize / 4])
    }

    pub fn pair(&self, address: u64) -> Result<&AtomicU64, Unmapped> {
        let (start, mapping) = self.mapping(address).ok_or(Unmapped(address))?;
        Ok(&mapping.storage.pairs()[(address - start + mapping.offset) as usize / 8])
    }

    pub fn read(&self, address: u64, out: &mut [u8]) -> Result<(), Unmapped> {
        let is_whole = out.is_empty() || Port::shared(self).read(address, out);
        is_whole
            .then_some(())
            .ok_or_else(|| self.first_hole(address))
    }

    pub fn write(&self, address: u64, data: &[u8]) -> Result<(), Unmapped> {
        let is_whole = data.is_empty() || Port::shared(self).write(address, data);
        is_whole
            .then_some(())
            .ok_or_else(|| self.first_hole(address))
    }

    fn first_hole(&self, mut address: u64) -> Unmapped {
        while let room @ 1.. = self.room(address) {
            address += room;
        }
        Unmapped(address)
    }
}

impl Memory for View {
    fn window(&self, address: u64) -> Option<Window<'_>> {
        let (start, mapping) = self.mapping(address)?;
        let words = &mapping.storage.words()[mapping.offset as usize / 4..];
        Some(Window::new(start, mapping.bytes, words))
    }

    fn interrupt(&self, event: u32) {
        self.driver.events.raise(event);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("address {0:#x}, where the GPU has no memory")]
pub struct Unmapped(pub u64);
