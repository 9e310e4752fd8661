//! `check FILE --engine E`: runs a launch with probes on the emulator, beside the launch without them.

use super::verdict::{Harvest, Reading};
use super::{Refusal, Subject, elf};
use crate::emulator::launch::Dispatch;
use crate::emulator::machine::{Grid, Order};
use crate::emulator::memory::{Memory, Pages, Port, RUNTIME, Sparse, Window, Words};
use crate::emulator::program::Program;
use crate::isa::{CodeObject, Kernel};
use crate::race::report::Report;
use crate::race::runner::Trial;
use crate::recording::dispatch::probed::{PARAMETERS_AT, Room, SUFFIX};

/// No launch has memory there.
const BUFFER: u64 = RUNTIME + (1 << 36);
const PAGE_BYTES: u64 = 1 << 14;

struct WithBuffer<'a> {
    launch: Sparse<'a>,
    pages: Pages<Words>,
    bytes: u64,
}

impl Memory for WithBuffer<'_> {
    fn window(&self, address: u64) -> Option<Window<'_>> {
        if address.wrapping_sub(BUFFER) >= self.bytes {
            return self.launch.window(address);
        }
        let page = self
            .pages
            .slot(address / PAGE_BYTES)
            .get_or_init(|| Words::zeros(PAGE_BYTES as usize / 4));
        Some(Window::new(
            address / PAGE_BYTES * PAGE_BYTES,
            PAGE_BYTES,
            page,
        ))
    }
}

/// The patched file, and the copy in it.
struct Patched<'a> {
    object: &'a CodeObject,
    kernel: &'a Kernel,
    program: &'a Program,
    room: Room,
}

impl Subject<'_> {
    pub fn emulate(&self, trial: &Trial, most_bytes: u64) -> Result<Report, Refusal> {
        let (original, copy) = (self.runner.object, self.patch()?);
        let room = Room::new(
            self.probes(&self.survey()).1,
            &trial.dispatch.packet(),
            most_bytes,
        )
        .ok_or(Refusal::Anonymous)?;
        let file = elf::with_copies(original.file(), &[copy]).ok_or(Refusal::Unlinked)?;
        let object = CodeObject::from_elf(file, &original.origin).map_err(|_| Refusal::Unlinked)?;
        let named = |name: &str| object.kernels().find(|(symbol, _)| symbol.name == name);
        let (symbol, kernel) = named(&format!("{}{SUFFIX}", self.symbol.name))
            .or(named(&self.symbol.name))
            .ok_or(Refusal::Unlinked)?;
        let program = Program::new(&object, symbol, kernel)
            .ok()
            .flatten()
            .ok_or(Refusal::Unlinked)?;
        let patched = Patched {
            object: &object,
            kernel,
            program: &program,
            room,
        };
        let (mut reading, digest) = self.run(trial, &patched);
        let again = |trial: &Trial| self.run(trial, &patched).0.findings.conflicts;
        self.runner
            .excuse_equal_values(trial, &mut reading.findings, &again);
        let mut report = self.report(trial, &room, &reading);
        let memory = trial.dispatch.memory(&object, trial.most_bytes);
        let plain = trial
            .dispatch
            .grid(&self.runner.program, &memory)
            .run(trial.schedule(Order::Forward, 1), || ());
        if let Some(probing) = &mut report.engine {
            (probing.plain_steps, probing.results_equal) =
                (Some(plain.steps), Some(memory.digest() == digest));
        }
        Ok(report)
    }

    /// Also returns a hash of what the launch leaves in its own memory.
    fn run(&self, trial: &Trial, patched: &Patched) -> (Reading, u64) {
        let (dispatch, room): (&Dispatch, _) = (&trial.dispatch, patched.room);
        let memory = WithBuffer {
            launch: dispatch.memory(patched.object, trial.most_bytes),
            pages: Pages::default(),
            bytes: room.bytes(),
        };
        let grid = Grid {
            kernel: patched.kernel,
            ..dispatch.grid(patched.program, &memory)
        };
        let parameters = if room.places > 0 {
            room.parameters(&dispatch.packet(), BUFFER)
        } else {
            Vec::new()
        };
        let place = grid.code_base + patched.kernel.descriptor_address + PARAMETERS_AT;
        Port::shared(&memory).write(place, &parameters);
        let outcome = grid.run(trial.schedule(Order::Forward, 1), || ());
        Port::shared(&memory).write(place, &vec![0; parameters.len()]);
        let read = |range: &std::ops::Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            (bytes.is_empty() || Port::shared(&memory).read(BUFFER + range.start, &mut bytes))
                .then_some(bytes)
        };
        let (ranges, parts) = room.read_back(read).unwrap_or_default();
        let mut reading = self.read(
            trial,
            &Harvest {
                room,
                ranges: &ranges,
                parts: &parts,
            },
        );
        reading.findings.steps = outcome.steps;
        // The sites of the copy are not the kernel's, so a stop is told from the launch without probes.
        if !outcome.stops.is_empty() {
            let memory = dispatch.memory(self.runner.object, trial.most_bytes);
            reading.findings.stops = dispatch
                .grid(&self.runner.program, &memory)
                .run(trial.schedule(Order::Forward, 1), || ())
                .stops;
        }
        (reading, memory.launch.digest())
    }
}
