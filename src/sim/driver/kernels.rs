//! Finds the code that a packet names, runs it, and says why a wave has stopped.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::memory::View;
use super::queue::{Failure, Queue};
use crate::base::installation::EMULATED_STEPS;
use crate::emulator::counting::Counter;
use crate::emulator::launch::spelled;
use crate::emulator::machine::{Grid, Order, Schedule, Stop};
use crate::emulator::observer::Observer;
use crate::emulator::packet::Placement;
use crate::emulator::program::Program;
use crate::emulator::step::{Halt, Space};
use crate::isa::{CodeObject, Kernel, Origin, Symbol, Target};
use crate::profile::runtime::loaded::{self, Loaded};
use crate::recording::dispatch::probed::SUFFIX;
use crate::recording::dispatch::{DispatchPacket, kernel_display_name};

/// The runtime's own kernels have no file, and fit into a page.
const BARE_KERNEL_BYTES: u64 = 4096;
/// An address this near to the end of some memory is told by its distance from there.
const NEAR: u64 = 1 << 30;

static STEPS_FILE: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(EMULATED_STEPS));
static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));

/// A kernel that is ready to run.
pub struct Prepared {
    pub object: Arc<CodeObject>,
    pub symbol: Symbol,
    /// Demangled.
    pub name: Arc<str>,
    pub kernel: Kernel,
    pub program: Program,
}

/// A code object that has had a launch.
struct Opened {
    loaded: Weak<Loaded>,
    object: Arc<CodeObject>,
    /// By the address of the descriptor.
    kernels: HashMap<u64, Arc<Prepared>>,
}

#[derive(Default)]
pub struct Kernels {
    opened: Mutex<Vec<Opened>>,
    /// By their bytes.
    bare: Mutex<HashMap<Vec<u8>, Arc<Prepared>>>,
}

/// It only ends the launch when its queue is destroyed.
struct Unwatched<'a>(&'a AtomicBool);

impl Observer for Unwatched<'_> {
    const SEES_STEPS: bool = false;

    fn gives_up(&mut self) -> Option<Halt> {
        self.0.load(Relaxed).then_some(Halt::GIVEN_UP)
    }
}

impl Kernels {
    /// `at` and `description` are the addresses of the packet and of the runtime's queue.
    pub fn launch(
        &self,
        queue: &Queue,
        packet: &DispatchPacket,
        at: u64,
        description: u64,
    ) -> Result<(), Failure> {
        if packet.workgroup.contains(&0) {
            let size = spelled(packet.workgroup);
            return Err(Failure::Kernel(format!(
                "a launch has the workgroup size {size}"
            )));
        }
        let (view, code) = (View::of(queue.driver), loaded::holding(packet.descriptor));
        let prepared = match &code {
            Some(code) => self.of_file(code, packet.descriptor),
            None => self.without_file(&view, packet.descriptor, queue),
        };
        let prepared = prepared.map_err(Failure::Kernel)?;
        let placement = Placement {
            code_base: code.as_ref().map_or(packet.descriptor, |code| code.base),
            packet: at,
            queue: description,
        };
        let grid = Grid::of_packet(
            packet,
            placement,
            &prepared.program,
            &prepared.kernel,
            &view,
        );
        let schedule = Schedule {
            threads: *THREADS,
            chosen: None,
            max_steps: u64::MAX,
            enough_steps: u64::MAX,
            order: Order::InStep,
            stale_lds: 0,
        };
        let recorder = &queue.driver.recorder;
        let entry = code.as_ref().and_then(|code| {
            Some(
                recorder
                    .lock()
                    .as_mut()?
                    .begin(queue, packet, &prepared, code),
            )
        });
        let (stops, counter) = if entry.as_ref().is_some_and(|it| it.numbers.is_selected) {
            let outcome = grid.run(schedule, || {
                Counter::new(&prepared.program, &queue.is_closing)
            });
            (
                outcome.stops,
                outcome.observers.into_iter().reduce(Counter::add),
            )
        } else {
            let outcome = grid.run(schedule, || Unwatched(&queue.is_closing));
            if let Some(file) = code.as_ref().and(STEPS_FILE.as_ref()) {
                let line = format!("{} {}\n", outcome.steps, prepared.symbol.name);
                let opened = File::options().append(true).create(true).open(file);
                let _ = opened.and_then(|mut file| file.write_all(line.as_bytes()));
            }
            (outcome.stops, None)
        };
        if let Some((recorder, entry)) = recorder.lock().as_mut().zip(entry) {
            recorder.end(&entry, counter.filter(|_| stops.is_empty()));
        }
        match stops.first() {
            None => Ok(()),
            Some(_) if queue.is_closing.load(Relaxed) => Err(Failure::Closing),
            Some(stop) => Err(Failure::Kernel(prepared.explain(stop, &grid, &view))),
        }
    }

    fn of_file(&self, code: &Arc<Loaded>, descriptor: u64) -> Result<Arc<Prepared>, String> {
        let mut all = self.opened.lock();
        all.retain(|opened| opened.loaded.strong_count() > 0);
        let known = all
            .iter()
            .position(|it| it.loaded.as_ptr() == Arc::as_ptr(code));
        if known.is_none() {
            let origin = Origin {
                file: "a loaded code object".into(),
                ..Origin::default()
            };
            let object = CodeObject::from_elf(code.file.clone(), &origin);
            all.push(Opened {
                loaded: Arc::downgrade(code),
                object: Arc::new(object.map_err(|error| error.to_string())?),
                kernels: HashMap::default(),
            });
        }
        let index = known.unwrap_or(all.len() - 1);
        let opened = &mut all[index];
        if let Some(prepared) = opened.kernels.get(&descriptor) {
            return Ok(prepared.clone());
        }
        let found = opened
            .object
            .kernel_described_at(descriptor.wrapping_sub(code.base));
        let prepared = Prepared::new(&opened.object, found, descriptor)?;
        opened.kernels.insert(descriptor, prepared.clone());
        Ok(prepared)
    }

    fn without_file(
        &self,
        view: &View,
        descriptor: u64,
        queue: &Queue,
    ) -> Result<Arc<Prepared>, String> {
        let mut bytes = vec![0; view.room(descriptor).min(BARE_KERNEL_BYTES) as usize];
        view.read(descriptor, &mut bytes)
            .map_err(|error| error.to_string())?;
        let mut all = self.bare.lock();
        if let Some(prepared) = all.get(&bytes) {
            return Ok(prepared.clone());
        }
        let target = Target::parse(&queue.driver.gpus[queue.gpu].agent.arch);
        let object = target.and_then(|it| CodeObject::bare("the runtime's own", bytes.clone(), it));
        let object = Arc::new(object.ok_or_else(|| no_kernel(descriptor))?);
        let prepared = Prepared::new(&object, object.kernels().next(), descriptor)?;
        all.insert(bytes, prepared.clone());
        Ok(prepared)
    }
}

fn no_kernel(descriptor: u64) -> String {
    format!("a launch names {descriptor:#x}, where no kernel is loaded")
}

impl Prepared {
    fn new(
        object: &Arc<CodeObject>,
        found: Option<(&Symbol, &Kernel)>,
        descriptor: u64,
    ) -> Result<Arc<Self>, String> {
        let (symbol, kernel) = found.ok_or_else(|| no_kernel(descriptor))?;
        let program = Program::new(object, symbol, kernel).map_err(|error| error.to_string())?;
        Ok(Arc::new(Self {
            object: object.clone(),
            symbol: symbol.clone(),
            name: kernel_display_name(&symbol.name).into(),
            kernel: kernel.clone(),
            program: program.ok_or_else(|| no_kernel(descriptor))?,
        }))
    }

    fn explain(&self, stop: &Stop, grid: &Grid, view: &View) -> String {
        let at = self.program.locate(&self.object, stop.site);
        let reason = stop.halt.reason(&at, |space, address| match space {
            Space::Global => match view.nearest(address) {
                Some((start, bytes)) if address - start < bytes => {
                    format!("address {address:#x}, which is not aligned for it")
                }
                Some((start, bytes)) if address - start - bytes < NEAR => format!(
                    "address {address:#x}, {} bytes beyond the end of the memory before it",
                    address - start - bytes
                ),
                _ => format!("address {address:#x}, where the GPU has no memory"),
            },
            _ => format!(
                "scratch at {}, and a lane has {} bytes",
                address as i32, grid.scratch_bytes
            ),
        });
        let frames = self.object.frames([at.pc].into_iter()).concat();
        let callers = String::from_iter(
            frames
                .iter()
                .skip(1)
                .map(|call| format!("\n  inlined at {call}")),
        );
        let advice = match at.line {
            None if self.symbol.name.ends_with(SUFFIX) => {
                "\n  For its source line, run it without --engine."
            }
            None => "\n  For its source line, compile with -gline-tables-only.",
            Some(_) => "",
        };
        format!(
            "a kernel has stopped: {reason}\n  at {at}{callers}\n  in wave {} of workgroup {} of {}{advice}",
            stop.wave,
            spelled(stop.workgroup),
            self.name,
        )
    }
}
