//! The driver's `ioctl` requests, as Linux's `kfd_ioctl.h` lays them out.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libc::{EINVAL, EIO, ENOMEM, ENOSPC, EPERM};

use super::events::Awaited;
use super::queue::Queue;
use super::storage::{DOORBELL_BYTES, Storage, memory_file};
use super::{Driver, NS_PER_TICK, ticks};
use crate::emulator::registers::{PRIVATE_APERTURE, SHARED_APERTURE};

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const GET_CLOCKS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const GET_APERTURES: u8 = 0x14;
const ALLOCATE: u8 = 0x16;
const FREE: u8 = 0x17;
const MAP: u8 = 0x18;
const UNMAP: u8 = 0x19;
const SET_XNACK: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT: u8 = 0x24;
/// Caching, scratch, tiling, the trap handler, the address space, a mask of compute units, the
/// global wave synchronization and the debugger. None of them changes a result here.
const WITHOUT_EFFECT: [u8; 8] = [0x04, 0x11, 0x12, 0x13, 0x15, 0x1a, 0x1e, 0x25];

const VERSION: [u32; 2] = [1, 17];
const COMPUTE_QUEUE: u32 = 2;
const IN_GPU_MEMORY: u32 = 1;
const IN_OWN_MEMORY: u32 = 4;

#[repr(C)]
struct NewQueue {
    ring: u64,
    write_index: u64,
    read_index: u64,
    doorbell: u64,
    ring_bytes: u32,
    gpu: u32,
    kind: u32,
    _share_and_priority: [u32; 2],
    id: u32,
}

#[repr(C)]
struct QueueChange {
    ring: u64,
    id: u32,
    _ring_bytes: u32,
    share: u32,
}

#[repr(C)]
struct NewEvent {
    page: u64,
    trigger: u32,
    kind: u32,
    resets_itself: u32,
    _node: u32,
    id: u32,
    slot: u32,
}

#[repr(C)]
struct Wait {
    events: *mut EventData,
    count: u32,
    wants_all: u32,
    milliseconds: u32,
    has_timed_out: u32,
}

#[repr(C)]
struct EventData {
    age: u64,
    _fault: [u64; 4],
    id: u32,
}

#[repr(C)]
struct Apertures {
    /// For each GPU, the first and last address of LDS, scratch and memory, and its id.
    list: *mut [u64; 7],
    count: u32,
}

#[repr(C)]
struct Allocation {
    address: u64,
    bytes: u64,
    handle: u64,
    /// In the device's file, or the address of the process's own memory.
    offset: u64,
    gpu: u32,
    flags: u32,
}

#[repr(C)]
struct Mapping {
    _handle_and_list: [u64; 2],
    gpus: u32,
    done: u32,
}

#[repr(C)]
struct Export {
    handle: u64,
    _flags: u32,
    file: c_int,
}

impl Driver {
    /// Fails with a value for `errno`.
    ///
    /// # Safety
    ///
    /// `argument` must be what the kernel's driver takes for this request.
    pub(super) unsafe fn answer(
        &'static self,
        request: u8,
        argument: *mut c_void,
    ) -> Result<(), c_int> {
        // SAFETY: each type is the start of its request's argument, and each list has its count.
        unsafe {
            let number = || *argument.cast::<u32>();
            match request {
                GET_VERSION => *argument.cast() = VERSION,
                GET_CLOCKS => {
                    let now = ticks();
                    *argument.cast() = [now, now * NS_PER_TICK, now * NS_PER_TICK, 1_000_000_000];
                }
                GET_APERTURES => self.list_apertures(&mut *argument.cast()),
                CREATE_QUEUE => self.create_queue(&mut *argument.cast())?,
                UPDATE_QUEUE => self.update_queue(&*argument.cast())?,
                DESTROY_QUEUE => {
                    let running = self.queues.lock().remove(&number());
                    running.ok_or(EINVAL)?.close();
                }
                CREATE_EVENT => self.create_event(&mut *argument.cast())?,
                DESTROY_EVENT => self.events.destroy(number()),
                SET_EVENT => {
                    self.events.raise(number());
                    self.pulse.beat();
                }
                RESET_EVENT => self.events.reset(number()),
                WAIT_EVENTS => self.wait(&mut *argument.cast())?,
                ALLOCATE => self.allocate(&mut *argument.cast())?,
                FREE => self.memory.remove(number()),
                MAP | UNMAP => {
                    let mapping = &mut *argument.cast::<Mapping>();
                    mapping.done = mapping.gpus;
                }
                EXPORT => export(&mut *argument.cast()).map_err(|_| ENOMEM)?,
                AVAILABLE_MEMORY => {
                    let gpu = self
                        .gpu_with(*argument.cast::<u32>().add(2))
                        .ok_or(EINVAL)?;
                    *argument.cast() = self.memory.free_bytes(gpu);
                }
                // No page fault is retried.
                SET_XNACK if number() as i32 > 0 => return Err(EPERM),
                SET_XNACK => *argument.cast() = 0u32,
                _ if WITHOUT_EFFECT.contains(&request) => {}
                _ => return Err(EINVAL),
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The list must have room for its count.
    unsafe fn list_apertures(&self, asked: &mut Apertures) {
        let [lds, scratch] = [SHARED_APERTURE, PRIVATE_APERTURE].map(|high| u64::from(high) << 32);
        let last = u64::from(u32::MAX);
        for (index, gpu) in self.gpus.iter().enumerate().take(asked.count as usize) {
            let id = gpu.id.into();
            let own = [
                lds,
                lds + last,
                scratch,
                scratch + last,
                1 << 16,
                (1 << 47) - 1,
                id,
            ];
            // SAFETY: the index is below the count.
            unsafe { asked.list.add(index).write(own) };
        }
        asked.count = self.gpus.len() as u32;
    }

    fn create_queue(&'static self, asked: &mut NewQueue) -> Result<(), c_int> {
        const DOORBELLS_OF_GPU: u64 = 8192;
        let (gpu, mut queues) = (self.gpu_with(asked.gpu).ok_or(EINVAL)?, self.queues.lock());
        asked.id = (0..).find(|id| !queues.contains_key(id)).ok_or(ENOMEM)?;
        let doorbell = gpu as u64 * DOORBELLS_OF_GPU + u64::from(asked.id) * 8 % DOORBELLS_OF_GPU;
        asked.doorbell = doorbell % DOORBELL_BYTES;
        let queue = Queue {
            driver: self,
            id: asked.id,
            gpu,
            is_compute: asked.kind == COMPUTE_QUEUE,
            ring: asked.ring,
            ring_bytes: asked.ring_bytes.into(),
            read_index: asked.read_index,
            write_index: asked.write_index,
            is_paused: false.into(),
            is_closing: false.into(),
        };
        queues.insert(asked.id, queue.start().map_err(|_| ENOMEM)?);
        Ok(())
    }

    fn update_queue(&self, change: &QueueChange) -> Result<(), c_int> {
        let queues = self.queues.lock();
        let queue = &queues.get(&change.id).ok_or(EINVAL)?.queue;
        queue
            .is_paused
            .store(change.share == 0 || change.ring == 0, SeqCst);
        Ok(())
    }

    fn create_event(&self, asked: &mut NewEvent) -> Result<(), c_int> {
        let is_signal = asked.kind == 0;
        asked.id = (self.events.create(is_signal, asked.resets_itself != 0)).ok_or(ENOSPC)?;
        (asked.trigger, asked.slot, asked.page) = (asked.id, asked.id, is_signal.into());
        Ok(())
    }

    /// # Safety
    ///
    /// The list must have its count.
    unsafe fn wait(&self, asked: &mut Wait) -> Result<(), c_int> {
        // SAFETY: the caller vouches for the list.
        let list = unsafe { std::slice::from_raw_parts_mut(asked.events, asked.count as usize) };
        let mut awaited = Vec::from_iter(list.iter().map(|one| Awaited {
            id: one.id,
            age: one.age,
        }));
        self.pulse.beat();
        let most = Duration::from_millis(asked.milliseconds.into());
        let has_come = self.events.wait(&mut awaited, asked.wants_all != 0, most);
        asked.has_timed_out = (!has_come.ok_or(EIO)?).into();
        list.iter_mut()
            .zip(awaited)
            .for_each(|(one, now)| one.age = now.age);
        Ok(())
    }

    /// # Safety
    ///
    /// Memory that the process lends must stay mapped while the GPU uses it.
    unsafe fn allocate(&self, asked: &mut Allocation) -> Result<(), c_int> {
        let storage = match asked.flags & IN_OWN_MEMORY {
            0 => Storage::zeros(&self.memory.device, asked.bytes).map_err(|_| ENOMEM)?,
            // SAFETY: the caller vouches for the memory.
            _ => unsafe { Storage::lent(asked.offset, asked.bytes) },
        };
        asked.offset = storage
            .in_file
            .as_ref()
            .map_or(asked.offset, |(_, offset)| *offset);
        let gpu = self
            .gpu_with(asked.gpu)
            .filter(|_| asked.flags & IN_GPU_MEMORY != 0);
        let handle = self.memory.add(Arc::new(storage), asked.address, gpu);
        asked.handle = handle.ok_or(ENOMEM)?.into();
        Ok(())
    }
}

/// The file only tells whose memory it is, so it is of use in this process alone.
fn export(asked: &mut Export) -> std::io::Result<()> {
    let mut file = memory_file(c"rocpmc-emulated-buffer")?;
    file.write_all(
        [std::process::id(), asked.handle as u32]
            .map(u32::to_le_bytes)
            .as_flattened(),
    )?;
    asked.file = file.into_raw_fd();
    Ok(())
}
