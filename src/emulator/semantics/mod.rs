//! What instructions compute. One row of a table defines one, for all of its types and encodings.

pub mod atomic;
pub mod conversion;
mod division;
mod float;
pub mod formats;
mod integer;
pub mod kernel;
pub mod lanes;
pub mod matrix;
pub mod moves;
pub mod rounding;
pub mod scalar;

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use self::kernel::Kernel;
use super::registers::{Registers, RowId, ScalarId};

/// A part of an instruction that reads and writes only registers.
#[derive(Clone)]
pub struct Micro {
    run: fn(&mut Registers, &Micro),
    /// A row, or a scalar register for a scalar function. So are the sources.
    pub to: RowId,
    pub from: [RowId; 3],
    /// The row that tells which lanes are written.
    pub mask: RowId,
    pub immediates: [u64; 2],
    custom: Option<Arc<Custom>>,
}

type Custom = dyn Fn(&mut Registers) + Send + Sync;

impl Micro {
    pub fn new(run: fn(&mut Registers, &Micro), to: RowId, from: [RowId; 3], mask: RowId) -> Self {
        Self {
            run,
            to,
            from,
            mask,
            immediates: [0; 2],
            custom: None,
        }
    }

    /// For what needs more than a row's fields, such as a table of lanes.
    pub fn custom(function: impl Fn(&mut Registers) + Send + Sync + 'static) -> Self {
        let run = |registers: &mut Registers, micro: &Self| {
            if let Some(function) = &micro.custom {
                function(registers);
            }
        };
        Self {
            custom: Some(Arc::new(function)),
            ..Self::new(run, RowId::MAX, [0; 3], 0)
        }
    }

    #[inline(always)]
    pub fn run(&self, registers: &mut Registers) {
        (self.run)(registers, self);
    }

    /// Scalar source 0 or 1, as a [`Uniform`] gave it.
    #[inline(always)]
    fn uniform(&self, registers: &Registers, index: usize) -> u64 {
        registers.pair(self.from[index] as ScalarId) | self.immediates[index]
    }
}

/// A scalar register or a constant. One of the two is zero, so reading it needs no branch.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    pub register: ScalarId,
    pub constant: u64,
}

impl Uniform {
    pub fn constant(constant: u64) -> Self {
        Self {
            register: super::registers::scalar::ZERO,
            constant,
        }
    }

    pub fn register(register: ScalarId) -> Self {
        Self {
            register,
            constant: 0,
        }
    }

    #[inline(always)]
    pub fn read(self, registers: &Registers) -> u64 {
        registers.pair(self.register) | self.constant
    }
}

/// A row's name is `STEM|STEM SUFFIX SUFFIX`, and stands for each stem with each suffix.
fn by_name<T>(tables: &[&'static [(&'static str, T)]]) -> HashMap<String, &'static T> {
    let mut rows = HashMap::default();
    for (name, row) in tables.iter().copied().flatten() {
        let (stems, suffixes) = name.split_once(' ').unwrap_or((name, ""));
        for stem in stems.split('|') {
            for suffix in suffixes.split(' ') {
                let name = format!("{stem}_{suffix}").trim_end_matches('_').to_owned();
                let twice = rows.insert(name, row).is_some();
                assert!(!twice, "{stem}_{suffix} has two rows");
            }
        }
    }
    rows
}

/// The function of a vector instruction, by its mnemonic without `v_`.
pub fn vector(name: &str) -> Option<&'static Kernel> {
    static ROWS: LazyLock<HashMap<String, &Kernel>> = LazyLock::new(|| {
        by_name(&[
            integer::ROWS,
            integer::CLAMPED,
            float::SINGLE,
            float::DOUBLE,
            float::ROWS,
            float::CONVERSIONS,
            division::ROWS,
            rounding::ROWS,
        ])
    });
    ROWS.get(name).copied()
}

/// The outcomes of a comparison. A condition is a set of them.
pub mod outcome {
    pub const LESS: u64 = 1;
    pub const EQUAL: u64 = 2;
    pub const GREATER: u64 = 4;
    pub const UNORDERED: u64 = 8;

    #[inline(always)]
    pub(super) fn is_among<T: PartialOrd>(a: T, b: T, condition: u64) -> u32 {
        let outcome = if a < b {
            LESS
        } else if a == b {
            EQUAL
        } else if a > b {
            GREATER
        } else {
            UNORDERED
        };
        if outcome as u32 & condition as u32 != 0 {
            u32::MAX
        } else {
            0
        }
    }
}
