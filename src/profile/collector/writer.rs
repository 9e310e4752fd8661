//! The writer thread, which alone touches the disk, and the callbacks' handle on it.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::agent;
use super::hub::Collector;
use super::in_flight::OpenLaunch;
use super::kernels::Kernel;
use super::life::is_halted;
use super::markers::RANGES;
use super::outbox::Outbox;
use super::problems::{report, take_reported, warn};
use super::stall::StallWatch;
use super::waiting::{wait_for_zero, wait_until};
use crate::base::os::guest::spawn_with_signals_blocked;
use crate::base::os::reserve;
use crate::base::text::counted;
use crate::recording::dispatch::{Sample, SampleLabel, Shape, Submission};
use crate::recording::store::{self, AgentId, CounterColumn, KernelId, PassColumns, PassId};

/// Rows with all L2 channels take about 5 kB each.
const QUEUED_ROWS: usize = 4096;
/// How long a full queue may hold up the application.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// With fewer ranges waiting, the writer rests.
const BUSY_RANGES: usize = 1024;
const EXIT_DEADLINE: Duration = Duration::from_secs(10);
/// Between writes. Waking for each row would cost the callbacks a system call.
const INTERVAL: Duration = Duration::from_millis(50);
/// Records arrive after the application has seen its kernel end.
const PATIENCE_FOR_LAST_RECORDS: Duration = Duration::from_millis(500);
const DEADLINE_FOR_LAST_RECORDS: Duration = Duration::from_secs(2);
/// Of one process, in the workload.
const MOST_CODE_BYTES: u64 = 512 << 20;
const OUT_OF_MEMORY: &str = "collection has stopped because the process is out of memory, and the application runs on. Raise its limit (ulimit -v)";

enum Message {
    Timed(OpenLaunch),
    Counted(OpenLaunch, Vec<f64>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Finalized,
    /// The SDK knows nothing of it, and may still be delivering.
    Sudden,
}

struct Shared {
    outbox: Outbox<Message>,
    /// Rows that the writer has taken and not yet flushed.
    unflushed: AtomicU64,
    paused_launches: AtomicU64,
    ending: OnceLock<Ending>,
}

pub struct WriterThread {
    shared: Arc<Shared>,
    /// `None` if it could not be started.
    thread: Option<JoinHandle<()>>,
    /// The child of `vfork` shares our memory, but must not end our recording.
    process: u32,
}

impl WriterThread {
    pub fn start(collector: &'static Collector) -> Self {
        let shared = Arc::new(Shared {
            outbox: Outbox::new(QUEUED_ROWS, PATIENCE),
            unflushed: AtomicU64::new(0),
            paused_launches: AtomicU64::new(0),
            ending: OnceLock::new(),
        });
        let for_thread = shared.clone();
        let work = move || Recorder::new(collector, for_thread).run();
        let thread = spawn_with_signals_blocked("rocpmc-writer", work)
            .inspect_err(|error| warn(format_args!("no writer thread can be started: {error}")))
            .ok();
        if let Some(thread) = &thread {
            for reader in [&shared.outbox.reader, &RANGES.outbox().reader] {
                reader.get_or_init(|| thread.thread().clone());
            }
        }
        Self {
            shared,
            thread,
            process: std::process::id(),
        }
    }

    pub fn buffer(&self) -> Vec<f64> {
        self.shared.outbox.buffer()
    }

    pub fn send_timed(&self, launch: OpenLaunch) {
        self.send(Message::Timed(launch));
    }

    pub fn send_counted(&self, launch: OpenLaunch, values: Vec<f64>) {
        self.send(Message::Counted(launch, values));
    }

    fn send(&self, message: Message) {
        if self.thread.is_none() || is_halted() {
            self.count_lost();
        } else {
            self.shared.outbox.send(message);
        }
    }

    pub fn count_lost(&self) {
        self.shared.outbox.dropped.fetch_add(1, Relaxed);
    }

    pub fn note_paused_launch(&self) {
        self.shared.paused_launches.fetch_add(1, Relaxed);
    }

    /// It polls, because joining a thread has no deadline.
    pub fn end(&self, ending: Ending) {
        if let Some(thread) = &self.thread
            && self.process == std::process::id()
        {
            self.shared.ending.get_or_init(|| ending);
            thread.thread().unpark();
            wait_until(EXIT_DEADLINE, || !self.is_running());
        }
    }

    fn is_running(&self) -> bool {
        !reserve::has_lost_a_thread() && self.thread.as_ref().is_some_and(|t| !t.is_finished())
    }

    /// After the end, for a writer that has not got to tell of its losses itself.
    pub fn tell_of_unwritten(&self, in_flight: u64) {
        let outbox = &self.shared.outbox;
        let waiting = outbox.receiver.len() as u64 + self.shared.unflushed.load(Relaxed);
        let lost = in_flight + waiting + outbox.dropped.load(Relaxed);
        let cause = if self.is_running() {
            "writing them has stalled. Check that the workload's disk is reachable"
        } else if reserve::has_run_out() {
            "the process is out of memory"
        } else {
            "the writer thread is gone"
        };
        if lost > 0 {
            let lost = counted(lost, "dispatch");
            warn(format_args!(
                "the records of {lost} are lost, because {cause}"
            ));
        }
    }
}

/// The thread's own state.
struct Recorder {
    collector: &'static Collector,
    shared: Arc<Shared>,
    store: store::Writer,
    /// By the collector's index.
    gpus: HashMap<usize, StoredGpu>,
    /// By the kernel's address and the GPU's index.
    kernels: HashMap<(usize, usize), KernelId>,
    /// GPUs of one kind share their passes, and so their files.
    passes: HashMap<PassKey, PassId>,
    /// By their addresses.
    saved_code: HashSet<usize>,
    code_bytes: u64,
    dropped_so_far: u64,
    stalls: StallWatch,
    has_rows: bool,
    has_failed: bool,
    is_out_of_memory: bool,
}

/// A pass's number, totals and channel lists.
type PassKey = (u32, &'static [String], &'static [(String, usize)]);

struct StoredGpu {
    id: AgentId,
    passes: Vec<PassId>,
}

impl Recorder {
    fn new(collector: &'static Collector, shared: Arc<Shared>) -> Self {
        let settings = &collector.orders.settings;
        Self {
            collector,
            shared,
            store: store::Writer::new(&settings.output, collector.orders.origin()),
            gpus: HashMap::default(),
            kernels: HashMap::default(),
            passes: HashMap::default(),
            saved_code: HashSet::default(),
            code_bytes: 0,
            dropped_so_far: 0,
            stalls: StallWatch::new(),
            has_rows: false,
            has_failed: false,
            is_out_of_memory: false,
        }
    }

    fn run(mut self) {
        let ending = loop {
            if let Some(&ending) = self.shared.ending.get() {
                break ending;
            }
            self.record_waiting(Instant::now() + 2 * INTERVAL);
            self.flush();
            self.stalls.look(self.collector);
            if self.shared.outbox.receiver.is_empty()
                && RANGES.outbox().receiver.len() < BUSY_RANGES
                && self.shared.ending.get().is_none()
            {
                thread::park_timeout(INTERVAL);
            }
        };
        if ending == Ending::Sudden {
            let (in_flight, start) = (&self.collector.in_flight, Instant::now());
            let is_in_time = || start.elapsed() < DEADLINE_FOR_LAST_RECORDS;
            let awaited = || in_flight.count() * u64::from(is_in_time());
            wait_for_zero(PATIENCE_FOR_LAST_RECORDS, awaited);
            self.collector.flush_last_samples();
        }
        self.record_waiting(Instant::now() + EXIT_DEADLINE);
        self.record_unfinished();
        self.finish();
    }

    fn record_waiting(&mut self, deadline: Instant) {
        self.record_ranges();
        let inbox = self.shared.outbox.receiver.clone();
        for (count, message) in inbox.try_iter().enumerate() {
            match message {
                Message::Timed(launch) => self.record(&launch, None),
                Message::Counted(launch, values) => {
                    self.record(&launch, Some(&values));
                    self.shared.outbox.recycle(values);
                }
            }
            if count % 64 == 63 {
                self.record_ranges();
                if Instant::now() > deadline {
                    break;
                }
            }
        }
    }

    /// All that a stored launch refers to was sent before it.
    fn record_ranges(&mut self) {
        let outbox = RANGES.outbox();
        for (range, name) in outbox.receiver.try_iter().take(outbox.receiver.len()) {
            self.store.push_range(range, &name.label);
        }
        if outbox.dropped.load(Relaxed) > 0 {
            self.store
                .note("some ranges are lost, because writing them had stalled");
        }
    }

    fn record_unfinished(&mut self) {
        let collector = self.collector;
        let oldest = collector.in_flight.oldest_running();
        // A runtime without timestamps announces no end at all.
        if let Some((_, kernel)) = oldest
            .first()
            .filter(|_| collector.backlogs.completed() > 0)
        {
            report(format_args!(
                "the process ended before {} had, from {} on, so they have no times or counters",
                counted(collector.backlogs.running(), "launch"),
                kernel.name
            ));
        }
        (collector.in_flight.drain()).for_each(|launch| self.record(&launch, None));
    }

    fn record(&mut self, launch: &OpenLaunch, values: Option<&[f64]>) {
        self.shared.unflushed.fetch_add(1, Relaxed);
        self.has_rows = true;
        let kernel = self.kernel_id(launch);
        let gpu = self.gpu(launch.gpu);
        let (agent, place) = (gpu.id, launch.place);
        let pass = launch.turn.pass.map(|pass| gpu.passes[pass as usize]);
        if pass.is_some() && values.is_none() {
            let note =
                "rocprofiler-sdk delivered no counters for some launches, which are only timed";
            self.store.note(note);
        }
        let innermost = launch.surroundings.innermost.as_ref();
        self.store.push(&store::Row {
            pass: values.and(pass).unwrap_or(PassId::TIMED),
            kernel,
            agent,
            shape: Shape {
                grid: place.grid.map(u64::from),
                workgroup: place.workgroup,
                lds_bytes: Some(place.lds_bytes),
                scratch_bytes: Some(place.scratch_bytes),
            },
            range: &launch.surroundings.path,
            operator: innermost.map_or("", |(_, name)| &name.operator),
            dispatch_id: launch.dispatch_id.saturating_sub(1),
            launch: launch.turn.launch,
            occurrence: launch.turn.occurrence,
            submission: Submission {
                queue: launch.queue,
                thread: launch.surroundings.thread,
                range_id: innermost.map_or(0, |(id, _)| *id),
            },
            times_ns: launch.times_ns,
            values: values.unwrap_or_default(),
        });
    }

    fn gpu(&mut self, index: usize) -> &StoredGpu {
        let (collector, store, stored) = (self.collector, &mut self.store, &mut self.passes);
        self.gpus.entry(index).or_insert_with(|| {
            let gpu = &collector.gpus[index];
            let agent = agent::describe(&gpu.agent, gpu.l2_channels, collector.sdk.version);
            let planned = if collector.gate.has_counted() {
                gpu.passes.len()
            } else {
                0
            };
            store.set_planned_passes(agent.gpu_id, planned as u32);
            let numbers = collector.orders.settings.first_pass.max(1)..;
            let passes = numbers.zip(&gpu.passes).map(|(number, pass)| {
                let (totals, channels) = (&pass.decoder.totals, &pass.decoder.channel_lists);
                *stored.entry((number, totals, channels)).or_insert_with(|| {
                    store.add_pass(PassColumns {
                        number,
                        counters: totals.iter().map(CounterColumn::whole).collect(),
                        channels: channels.clone(),
                    })
                })
            });
            StoredGpu {
                passes: passes.collect(),
                id: store.add_agent(agent),
            }
        })
    }

    fn kernel_id(&mut self, launch: &OpenLaunch) -> KernelId {
        let kernel = launch.kernel.kernel;
        let key = (ptr::from_ref(kernel).addr(), launch.gpu);
        if let Some(id) = self.kernels.get(&key) {
            return *id;
        }
        // Reading the code can take long, and earlier rows must not wait for it.
        self.write_out();
        let arch = agent::architecture(&self.collector.gpus[launch.gpu].agent);
        let id = self.store.add_kernel(store::Kernel {
            name: launch.kernel.name.to_string(),
            symbol: kernel.symbol.name.clone(),
            code_hash: kernel.code_hash(),
            registers: kernel.registers(&arch),
        });
        self.kernels.insert(key, id);
        self.save_code(kernel);
        id
    }

    /// The user who names a folder gets all the code, or hears why not.
    fn save_code(&mut self, kernel: &Kernel) {
        let settings = &self.collector.orders.settings;
        let dir = settings.dump_dir.as_deref();
        let size = kernel.code.contents().map_or(0, |contents| contents.size);
        if !(settings.saves_code || dir.is_some())
            || !self.saved_code.insert(ptr::from_ref(kernel.code).addr())
        {
            return;
        } else if dir.is_none() && self.code_bytes + size > MOST_CODE_BYTES {
            return self.store.note(format!(
                "code objects beyond {} MB are not saved. Name their files with `analyze --code`",
                MOST_CODE_BYTES >> 20
            ));
        }
        let Some((contents, image)) = kernel.code.contents().zip(kernel.code.take_image()) else {
            return dir.map_or((), |_| {
                report("the code of some kernels cannot be read, so it is not saved")
            });
        };
        self.code_bytes += size;
        if let Err(error) = self.store.save_code_object(&contents.hash, &image, dir) {
            report(format_args!("a code object is not saved: {error}"));
        }
    }

    fn record_samples(&mut self) {
        let collector = self.collector;
        let Some(sampler) = &collector.sampler else {
            return;
        };
        sampler.flush_if_due(collector.sdk);
        for (hit, (kernel, count)) in sampler.take() {
            let code = collector.kernels.code(hit.code_object_id);
            let label = SampleLabel {
                kernel: kernel.map_or("", |kernel| &kernel.name).into(),
                code_hash: code
                    .and_then(|(code, _)| code.contents())
                    .map_or("", |it| &it.hash)
                    .into(),
                stall_reason: hit.stall_reason.into(),
                ..SampleLabel::default()
            };
            let offset = code.map(|(_, bias)| hit.offset.wrapping_add(bias));
            self.store.push_sample(
                Sample {
                    label: 0,
                    dispatch_id: hit.dispatch_id.checked_sub(1),
                    offset,
                    count,
                },
                &label,
            );
        }
        if sampler.lost.load(Relaxed) > 0 {
            self.store
                .note("some samples are lost, since they came too fast. Raise --sample-interval");
        }
    }

    fn flush(&mut self) {
        self.record_samples();
        let running = self.collector.in_flight.oldest_running().into_iter();
        let running = running.map(|(dispatch_id, kernel)| store::Unfinished {
            kernel: kernel.name.to_string(),
            dispatch_id: dispatch_id.saturating_sub(1),
        });
        self.store.set_unfinished(running.collect());
        let dropped = self.shared.outbox.dropped.load(Relaxed);
        self.store.count_lost(dropped - self.dropped_so_far);
        self.dropped_so_far = dropped;
        if reserve::has_run_out() && !std::mem::replace(&mut self.is_out_of_memory, true) {
            report(OUT_OF_MEMORY);
        }
        for problem in take_reported() {
            self.store.note(problem);
        }
        self.write_out();
        self.shared.unflushed.store(0, Relaxed);
    }

    fn write_out(&mut self) {
        self.record_ranges();
        if let Err(error) = self.store.flush()
            && !std::mem::replace(&mut self.has_failed, true)
        {
            warn(format_args!(
                "records are being lost, and the application runs on: {error}"
            ));
        }
    }

    fn finish(mut self) {
        let paused = self.shared.paused_launches.load(Relaxed);
        if !self.has_rows && paused > 0 {
            warn(format_args!(
                "profiling was paused during all {}. The application must call roctxProfilerResume, from librocprofiler-sdk-roctx.so",
                counted(paused, "dispatch")
            ));
        }
        self.flush();
        // From here on the store knows of these, and the lines below tell of them.
        (self.shared.outbox.dropped).fetch_sub(self.dropped_so_far, Relaxed);
        let outcome = self.store.finish();
        let settings = &self.collector.orders.settings;
        // Under `rocpmc env` no launcher will do it.
        if outcome.rows > 0 && settings.command.is_empty() {
            store::discard_replaced(&settings.output, &settings.job);
        }
        if outcome.lost > 0 {
            let all = counted(outcome.rows + outcome.lost, "dispatch");
            warn(format_args!(
                "the records of {} of {all} are lost",
                outcome.lost
            ));
        } else if let Some(error) = outcome.error.filter(|_| !self.has_failed) {
            warn(format_args!("the records stay in their journal: {error}"));
        }
    }
}
