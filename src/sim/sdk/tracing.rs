//! Tracing callbacks, in the record layout of the version.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use super::abi::{Callback, MarkerPayload, TracingRecord, User};
use super::contexts::Tracing;
use super::{sdk, spoil};
use crate::sim::interface::{Marker, Version};

const MARKER_CORE: u32 = 7;
const MARKER_CONTROL: u32 = 8;
pub const CODE_OBJECT: u32 = 10;
pub const KERNEL_DISPATCH: u32 = 12;

#[derive(Clone, Copy)]
pub enum Phase {
    None = 0,
    Enter = 1,
    Exit = 2,
}

/// One traced call or object. Each service keeps its user data from phase to phase.
pub struct Trace {
    services: Vec<(&'static Tracing, User)>,
    thread: u64,
    pub correlation: u64,
}

impl Trace {
    pub fn new(kind: u32) -> Self {
        static NEXT_CORRELATION: AtomicU64 = AtomicU64::new(1);
        let services = sdk().contexts.tracing(kind).into_iter();
        Self {
            services: services.map(|service| (service, 0)).collect(),
            // SAFETY: gettid takes no arguments and cannot fail.
            thread: unsafe { libc::syscall(libc::SYS_gettid) } as u64,
            correlation: NEXT_CORRELATION.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub fn report<P: Copy>(&mut self, operation: u32, phase: Phase, payload: P) {
        let mut lent = [std::mem::MaybeUninit::new(payload)];
        for index in 0..self.services.len() {
            let operations = &self.services[index].0.operations;
            if !operations.is_empty() && !operations.contains(&operation) {
                continue;
            }
            if sdk().version >= Version::V1_0 {
                self.call::<3>(index, operation, phase, lent.as_ptr().cast());
            } else {
                self.call::<2>(index, operation, phase, lent.as_ptr().cast());
            }
        }
        spoil(&mut lent, std::mem::MaybeUninit::zeroed());
    }

    fn call<const IDS: usize>(
        &mut self,
        index: usize,
        operation: u32,
        phase: Phase,
        payload: *const c_void,
    ) {
        type Traced<const IDS: usize> = unsafe extern "C" fn(TracingRecord<IDS>, *mut User, User);
        let (service, data) = &mut self.services[index];
        let mut correlation = [0; IDS];
        correlation[0] = self.correlation;
        let record = TracingRecord {
            context: service.context,
            thread: self.thread,
            correlation,
            kind: service.kind,
            operation,
            phase: phase as u32,
            payload,
        };
        // SAFETY: the tool gave this callback for the version that it was told, and `IDS` follows it.
        unsafe {
            let callback = std::mem::transmute::<Callback, Traced<IDS>>(service.handler.callback);
            callback(record, data, service.handler.user);
        }
    }
}

pub fn mark(marker: Marker, text: &[u8], id: u64) {
    let mut text = [text, b"\0"].concat();
    let address = text.as_ptr() as u64;
    let (kind, operation, argument, returned) = match marker {
        Marker::Push => (MARKER_CORE, 1, address, 0),
        Marker::Pop => (MARKER_CORE, 2, 0, 0),
        Marker::Start => (MARKER_CORE, 3, address, id),
        Marker::Stop => (MARKER_CORE, 4, id, 0),
        Marker::Pause => (MARKER_CONTROL, 0, 0, 0),
        Marker::Resume => (MARKER_CONTROL, 1, 0, 0),
    };
    let payload = |returned| MarkerPayload {
        size: size_of::<MarkerPayload>() as u64,
        arguments: [argument, 0],
        returned,
    };
    let mut trace = Trace::new(kind);
    trace.report(operation, Phase::Enter, payload(0));
    trace.report(operation, Phase::Exit, payload(returned));
    spoil(&mut text, 0);
}
