//! The way of one launch: begun on the submitting thread, completed and delivered on the SDK's.
//!
//! Any of these calls can come from several threads at once, and in any order of dispatch ids.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use super::gpus::Gpu;
use super::in_flight::{InFlight, Launch};
use super::kernels::Kernels;
use super::markers::{Pauses, Ranges};
use super::problems::{report, warn};
use super::schedule::{Place, Scheduler};
use super::sdk::{Context, Sdk, SdkError};
use super::startup::Orders;
use super::writer::WriterThread;
use crate::dispatch::in_ranges;
use crate::sys::{CounterRecord, DispatchInfo};

pub struct Collector {
    pub sdk: &'static Sdk,
    pub orders: &'static Orders,
    pub gpus: Vec<Gpu>,
    pub kernels: Kernels,
    pub ranges: Ranges,
    pub pauses: Pauses,
    pub in_flight: InFlight,
    scheduler: Scheduler,
    /// `None` if no GPU has anything to count.
    counting_context: Option<Context>,
    is_counting: AtomicBool,
    /// Started by the first launch, so that a process without one gets no thread and no file.
    writer: OnceLock<WriterThread>,
    collective_warning: Once,
}

impl Collector {
    pub fn new(
        sdk: &'static Sdk,
        orders: &'static Orders,
        gpus: Vec<Gpu>,
        counting_context: Option<Context>,
    ) -> Self {
        let settings = &orders.settings;
        Self {
            sdk,
            orders,
            gpus,
            kernels: Kernels::new(&orders.filter, settings.dump_dir.is_some()),
            ranges: Ranges::new(&orders.filter),
            pauses: Pauses::new(settings.filters.start_paused),
            in_flight: InFlight::default(),
            scheduler: Scheduler::new(settings, orders.rank),
            counting_context,
            is_counting: AtomicBool::new(false),
            writer: OnceLock::new(),
            collective_warning: Once::new(),
        }
    }

    pub fn start_counting(&self) -> Result<(), SdkError> {
        if let Some(context) = self.counting_context {
            self.sdk.start(context)?;
            self.is_counting.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn is_counting(&self) -> bool {
        self.is_counting.load(Relaxed)
    }

    /// Returns the config that the launch is to be counted with.
    pub fn begin(&'static self, dispatch: &DispatchInfo) -> Option<u64> {
        let writer = self.writer.get_or_init(|| WriterThread::start(self));
        let gpu_index = self.gpu_index(dispatch.agent_id)?;
        let gpu = &self.gpus[gpu_index];
        gpu.report_problems();
        let kernel =
            (self.kernels).launched(dispatch.kernel_id, |name| self.check_collective(name));
        let place = Place {
            gpu_id: gpu.agent.position,
            grid: dispatch.grid_size,
            workgroup: dispatch.workgroup_size,
            lds_bytes: dispatch.group_segment_size,
            scratch_bytes: dispatch.private_segment_size,
        };
        if self.pauses.this_thread_is_paused() {
            // It keeps its numbers, as it keeps its dispatch id.
            self.scheduler.next(kernel, place, &[]);
            writer.note_paused_launch();
            return None;
        }
        let range = self.ranges.path();
        let wanted_ids = &self.orders.settings.filters.dispatches;
        let is_selected = self.is_counting()
            && range.is_selected
            && in_ranges(wanted_ids, dispatch.dispatch_id.saturating_sub(1));
        let available = if is_selected {
            &gpu.usable_passes[..]
        } else {
            &[]
        };
        let mut turn = self.scheduler.next(kernel, place, available);
        // The launcher may ask for a pass that only another kind of GPU has.
        let config = (turn.pass).and_then(|pass| gpu.passes.get(pass as usize)?.config);
        turn.pass = turn.pass.filter(|_| config.is_some());
        let given_up = self.in_flight.insert(Launch {
            dispatch_id: dispatch.dispatch_id,
            kernel,
            gpu: gpu_index,
            queue: dispatch.queue_id,
            place,
            turn,
            range: range.text,
            times_ns: None,
        });
        if let Some(launch) = given_up {
            writer.send_timed(launch);
        }
        config
    }

    /// A kernel has ended, with or without counters.
    pub fn complete(&self, dispatch_id: u64, times_ns: Option<(u64, u64)>) {
        if let Some(writer) = self.writer.get()
            && let Some(launch) = self.in_flight.complete(dispatch_id, times_ns)
        {
            writer.send_timed(launch);
        }
    }

    /// A kernel's counters have been read.
    pub fn deliver(
        &self,
        dispatch_id: u64,
        times_ns: Option<(u64, u64)>,
        records: &[CounterRecord],
    ) {
        if let Some(writer) = self.writer.get()
            && let Some(mut launch) = self.in_flight.remove(dispatch_id)
            && let Some(pass) = launch.turn.pass
        {
            launch.times_ns = times_ns.or(launch.times_ns);
            let decoder = &self.gpus[launch.gpu].passes[pass as usize].decoder;
            let mut values = writer.buffer();
            decoder.decode(self.sdk, records, &mut values);
            writer.send_counted(launch, values);
        }
    }

    /// The SDK has waited for all kernels, so those that are left ended without a word.
    pub fn finish(&self) {
        if let Some(writer) = self.writer.get() {
            (self.in_flight.drain()).for_each(|launch| writer.send_timed(launch));
            writer.finish();
        }
    }

    fn gpu_index(&self, agent_id: u64) -> Option<usize> {
        static UNLISTED: Once = Once::new();
        let index = self.gpus.iter().position(|gpu| gpu.agent.id == agent_id);
        if index.is_none() {
            UNLISTED.call_once(|| {
                report("kernels on a device that rocprofiler-sdk does not list as a GPU are not recorded");
            });
        }
        index
    }

    fn check_collective(&self, kernel: &str) {
        let name = kernel.to_ascii_lowercase();
        let libraries = ["nccl", "rccl", "msccl"];
        if self.is_counting() && libraries.iter().any(|library| name.contains(library)) {
            self.collective_warning.call_once(|| {
                warn(format_args!(
                    "{kernel} is a collective. Kernels are serialized while counting, so it can hang; -b 0 times without serializing"
                ));
            });
        }
    }
}
