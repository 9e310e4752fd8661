//! Turns the tallies of a launch's instructions into its counters.
//!
//! Those with AMD's names equal the hardware's in real recordings. The others have no counterpart there.

use crate::emulator::counting::{Counter, Tally};
use crate::emulator::program::Program;
use crate::isa::{Class, Site};
use crate::recording::dispatch::Measure;

/// What one instruction has done.
pub struct Executed<'a> {
    pub site: &'a Site,
    tally: &'a Tally,
    wave_size: u64,
}

pub fn executed<'a>(
    counter: &'a Counter,
    program: &'a Program,
    wave_size: u32,
) -> Vec<Executed<'a>> {
    let ran = (0..)
        .zip(&counter.tallies)
        .filter(|(_, tally)| tally.executions > 0);
    let each = ran.map(|(id, tally)| Executed {
        site: program.site(id),
        tally,
        wave_size: wave_size.into(),
    });
    each.collect()
}

pub const WAVES: &str = "SQ_WAVES";

type Part = fn(&Executed) -> u64;

/// Each is a sum over the instructions.
pub const COUNTERS: [(&str, Part); 22] = {
    use Class::*;
    [
        ("SQ_INSTS", |it| it.tally.executions),
        ("SQ_INSTS_VALU", |it| it.among(&[Valu, Mfma, Wmma])),
        ("SQ_INSTS_MFMA", |it| it.among(&[Mfma, Wmma])),
        ("SQ_INSTS_SALU", |it| it.among(&[Salu])),
        ("SQ_INSTS_SMEM", |it| it.among(&[Smem])),
        ("SQ_INSTS_VMEM", |it| {
            it.among(&[
                VmemLoad,
                VmemStore,
                Scratch,
                DirectToLds,
                DirectFromLds,
                GlobalAtomic,
                FlatAtomic,
                BufferAtomic,
            ])
        }),
        ("SQ_INSTS_BRANCH", |it| {
            it.among(&[Branch]) * u64::from(!it.site.mnemonic().starts_with("s_endpgm"))
        }),
        ("SQ_INSTS_LDS", |it| {
            it.among(&[LdsLoad, LdsStore, LdsAtomic, LaneExchange])
        }),
        ("SQ_LDS_IDX_ACTIVE", |it| it.tally.lds_cycles),
        ("SQ_LDS_BANK_CONFLICT", |it| it.tally.conflict_cycles),
        ("EMU_INSTS_SCRATCH", |it| it.among(&[Scratch])),
        ("EMU_INSTS_BARRIER", |it| {
            it.among(&[Barrier, BarrierSignal])
        }),
        ("EMU_ACTIVE_LANES", |it| it.lanes()[0]),
        ("EMU_IDLE_LANES", |it| it.lanes()[1]),
        ("EMU_FLOPS", |it| it.flops()),
        ("EMU_MATRIX_OPS", |it| {
            it.tally.executions * it.site.matrix_operations().map_or(0, |it| it.0)
        }),
        ("EMU_READ_BYTES", |it| it.tally.bytes[0]),
        ("EMU_WRITE_BYTES", |it| it.tally.bytes[1]),
        ("EMU_ATOMIC_BYTES", |it| it.tally.bytes[2]),
        ("EMU_LDS_BYTES", |it| it.tally.lds_bytes),
        ("EMU_LINES", |it| it.tally.lines),
        ("EMU_EXTRA_LINES", |it| it.tally.extra_lines),
    ]
};

impl Executed<'_> {
    fn among(&self, classes: &[Class]) -> u64 {
        self.tally.executions * u64::from(classes.contains(&self.site.class()))
    }

    /// The active and the idle ones, of a VALU instruction.
    fn lanes(&self) -> [u64; 2] {
        match self.among(&[Class::Valu]) * self.wave_size {
            0 => [0; 2],
            all => [self.tally.lanes, all - self.tally.lanes],
        }
    }

    fn flops(&self) -> u64 {
        let of_matrix = self
            .site
            .matrix_operations()
            .filter(|it| it.1)
            .map_or(0, |it| it.0);
        self.tally.executions * of_matrix + self.tally.lanes * self.site.flops_per_lane()
    }

    pub fn measures(&self) -> [u64; Measure::NAMES.len()] {
        let (tally, [active, idle]) = (self.tally, self.lanes());
        let bytes = tally.bytes.iter().sum();
        [
            tally.executions,
            active,
            idle,
            self.flops(),
            bytes,
            tally.lines,
            tally.extra_lines,
            tally.lds_cycles,
            tally.conflict_cycles,
        ]
    }
}
