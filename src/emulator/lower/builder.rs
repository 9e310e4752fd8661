//! Collects an instruction's micros: resolves its operands to registers, and hands out temporary rows.

use std::cell::RefCell;

use super::name::{Kind, Type};
use super::{Context, Setting};
use crate::emulator::registers::{
    PRIVATE_APERTURE, Registers, RowId, SHARED_APERTURE, ScalarId, mode, row, scalar,
};
use crate::emulator::semantics::kernel::Kernel;
use crate::emulator::semantics::{self, Micro, Uniform, moves};
use crate::emulator::step::{Action, Facts, Span, Step};
use crate::isa::{Half, Instruction, ModifierValue, Operand, RegisterFile, Special, Value};

/// The slot of a destination in a [`Setting`]. Sources have their own numbers.
pub const DESTINATION: usize = 3;

/// Modifiers that choose caches, timing or encodings, and change no value.
const HINTS: &[&str] = &[
    "glc",
    "slc",
    "dlc",
    "scc",
    "sc0",
    "sc1",
    "nt",
    "nv",
    "th",
    "scope",
    "matrix_a_reuse",
    "matrix_b_reuse",
];

pub struct Builder<'a> {
    /// Of a pair, the half that is being lowered.
    pub instruction: &'a Instruction,
    pub setting: Setting,
    pub context: &'a Context<'a>,
    pub micros: Vec<Micro>,
    pub facts: Facts,
    /// The row that tells which lanes the next micros write.
    pub mask: RowId,
    next_temporary: RowId,
    /// The modifiers that were asked for. Any other makes the instruction unknown.
    understood: RefCell<Vec<&'a str>>,
}

impl<'a> Builder<'a> {
    pub fn new(instruction: &'a Instruction, setting: Setting, context: &'a Context) -> Self {
        Self {
            instruction,
            setting,
            context,
            micros: Vec::new(),
            facts: Facts::default(),
            mask: row::EXEC,
            next_temporary: row::FIRST_TEMPORARY,
            understood: RefCell::default(),
        }
    }

    pub fn finish(mut self, action: Action) -> Option<(Step, Facts)> {
        let exec = Span::scalars(scalar::EXEC, 2);
        if self.facts.writes.iter().any(|span| span.overlaps(exec)) {
            self.micros.push(moves::expand_mask(
                row::EXEC,
                Uniform::register(scalar::EXEC),
            ));
        }
        (self.understands_modifiers() && self.next_temporary <= row::FIRST_VGPR).then(|| {
            let micros = self.micros.into();
            (Step { micros, action }, self.facts)
        })
    }

    pub fn understands_modifiers(&self) -> bool {
        let understood = self.understood.borrow();
        let mut names = self
            .instruction
            .modifiers()
            .iter()
            .map(|modifier| &*modifier.name);
        names.all(|name| HINTS.contains(&name) || understood.contains(&name))
    }

    pub fn ignore_modifiers(&self) {
        let names = self
            .instruction
            .modifiers()
            .iter()
            .map(|modifier| &*modifier.name);
        self.understood.borrow_mut().extend(names);
    }

    pub fn modifier(&self, name: &'static str) -> Option<&'a ModifierValue> {
        let value = self.instruction.modifier(name)?;
        self.understood.borrow_mut().push(name);
        Some(value)
    }

    pub fn flag(&self, name: &'static str) -> bool {
        self.modifier(name).is_some()
    }

    pub fn number(&self, name: &'static str) -> Option<i64> {
        let number = self.instruction.number(name)?;
        self.flag(name).then_some(number)
    }

    pub fn text(&self, name: &'static str) -> Option<&'a str> {
        match self.modifier(name)? {
            ModifierValue::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Entry `index` of a list such as `op_sel:[0,1]`.
    pub fn listed(&self, name: &'static str, index: usize) -> Option<bool> {
        match self.modifier(name)? {
            ModifierValue::List(list) => list.get(index).map(|&entry| entry != 0),
            _ => None,
        }
    }

    pub fn is_listed(&self, name: &'static str, index: usize) -> bool {
        self.listed(name, index) == Some(true)
    }

    pub fn temporary(&mut self, rows: u16) -> RowId {
        self.next_temporary += rows;
        self.next_temporary - rows
    }

    pub fn emit_into(&mut self, to: RowId, kernel: &Kernel, from: &[RowId], immediate: u64) {
        let from = [0, 1, 2].map(|index| from.get(index).copied().unwrap_or(row::ZERO));
        let mut micro = Micro::new(kernel.run, to, from, self.mask);
        micro.immediates[0] = immediate;
        self.micros.push(micro);
    }

    /// Returns the temporary row of the result.
    pub fn emit(&mut self, kernel: &Kernel, from: &[RowId], immediate: u64) -> RowId {
        let to = self.temporary(kernel.output.rows());
        self.emit_into(to, kernel, from, immediate);
        to
    }

    /// The same for a row of the vector table.
    pub fn call(&mut self, name: &str, from: &[RowId]) -> Option<RowId> {
        Some(self.emit(semantics::vector(name)?, from, 0))
    }

    pub fn custom(&mut self, function: impl Fn(&mut Registers) + Send + Sync + 'static) {
        self.micros.push(Micro::custom(function));
    }

    pub fn broadcast(&mut self, value: Uniform, rows: u16) -> RowId {
        if value.register == scalar::ZERO && value.constant == 0 {
            return row::ZERO;
        }
        let first = self.temporary(rows);
        self.micros
            .extend((0..rows).map(|dword| moves::broadcast(first + dword, value, dword)));
        first
    }

    /// The first row of a vector operand of which `count` registers are used.
    fn row_of(&self, operand: &Operand, slot: usize, count: u16) -> Option<RowId> {
        let Value::Register(register) = operand.value else {
            return None;
        };
        let (base, room) = match register.file {
            RegisterFile::Vgpr => (row::FIRST_VGPR, 1024),
            RegisterFile::Agpr => (row::FIRST_AGPR, 256),
            _ => return None,
        };
        let high = u16::from(self.setting.high_bits? >> (2 * slot) & 3) * 256;
        let first = if register.first < 256 {
            register.first + high
        } else {
            register.first
        };
        (count <= register.count && u32::from(first) + u32::from(count) <= room)
            .then(|| base + first)
    }

    pub fn read_rows(&mut self, operand: &Operand, slot: usize, count: u16) -> Option<RowId> {
        let first = self.row_of(operand, slot, count)?;
        self.facts
            .reads
            .push(Span::rows(first, count, half_of(operand)));
        Some(first)
    }

    pub fn write_rows(
        &mut self,
        operand: &Operand,
        slot: usize,
        count: u16,
        half: Option<Half>,
    ) -> Option<RowId> {
        let first = self.row_of(operand, slot, count)?;
        self.facts.writes.push(Span::rows(first, count, half));
        Some(first)
    }

    /// Whether this instruction has read any of these rows.
    pub fn has_read(&self, first: RowId, count: u16) -> bool {
        self.facts
            .reads
            .iter()
            .any(|span| span.overlaps(Span::rows(first, count, None)))
    }

    pub fn read_scalars(&mut self, operand: &Operand, count: u16) -> Option<ScalarId> {
        if is_nothing(operand) {
            return Some(scalar::ZERO);
        }
        let first = scalar_register(&operand.value)?;
        self.facts.reads.push(Span::scalars(first, count));
        Some(first)
    }

    pub fn write_scalars(&mut self, operand: &Operand, count: u16) -> Option<ScalarId> {
        if is_nothing(operand) {
            return Some(scalar::SINK);
        }
        let first = scalar_register(&operand.value).filter(|&first| first != scalar::SCC)?;
        self.facts.writes.push(Span::scalars(first, count));
        Some(first)
    }

    pub fn uniform(&mut self, operand: &Operand, ty: Type) -> Option<Uniform> {
        let aperture =
            |high: u32, low: u32| Some(Uniform::constant(u64::from(high) << 32 | u64::from(low)));
        match &operand.value {
            Value::Special(Special::SharedBase) => aperture(SHARED_APERTURE, 0),
            Value::Special(Special::SharedLimit) => aperture(SHARED_APERTURE, u32::MAX),
            Value::Special(Special::PrivateBase | Special::FlatScratchBaseLo) => {
                aperture(PRIVATE_APERTURE, 0)
            }
            Value::Special(Special::PrivateLimit) => aperture(PRIVATE_APERTURE, u32::MAX),
            Value::Special(Special::FlatScratchBaseHi) => aperture(0, PRIVATE_APERTURE),
            Value::Register(_) | Value::Special(_) => {
                self.read_scalars(operand, ty.rows()).map(Uniform::register)
            }
            constant => ty.constant(constant).map(Uniform::constant),
        }
    }

    /// The registers of a lane mask.
    pub fn mask_width(&self) -> u16 {
        self.context.wave_size as u16 / 32
    }

    pub fn mask_row(&mut self, operand: &Operand) -> Option<RowId> {
        let lanes = self.uniform(operand, Type::new(Kind::Unsigned, self.context.wave_size))?;
        Some(self.expand(lanes))
    }

    pub fn vcc_row(&mut self) -> RowId {
        self.facts
            .reads
            .push(Span::scalars(scalar::VCC, self.mask_width()));
        self.expand(Uniform::register(scalar::VCC))
    }

    fn expand(&mut self, lanes: Uniform) -> RowId {
        let to = self.temporary(1);
        self.micros.push(moves::expand_mask(to, lanes));
        to
    }

    pub fn write_mask(&mut self, operand: &Operand, value: RowId) -> Option<()> {
        let to = self.write_scalars(operand, self.mask_width())?;
        self.micros.push(moves::collect_mask(to, value, self.mask));
        Some(())
    }

    /// The bits of any operand in all lanes. `ty` tells how many, and what a constant means.
    pub fn bits(&mut self, operand: &Operand, slot: usize, ty: Type) -> Option<RowId> {
        if !is_vector(operand) {
            let value = self.uniform(operand, ty)?;
            return Some(self.broadcast(value, ty.rows()));
        }
        let first = self.read_rows(operand, slot, ty.rows())?;
        Some(
            match self.setting.indexed? >> slot & 1 != 0 && self.is_arithmetic() {
                true => self.read_relative(first, (0, 8)),
                false => first,
            },
        )
    }

    fn is_arithmetic(&self) -> bool {
        self.instruction.mnemonic().starts_with("v_")
    }

    /// The row that lies as far after `first` as a field of M0 says. Beyond the last it is `v0`.
    pub fn read_relative(&mut self, first: RowId, (shift, width): (u32, u32)) -> RowId {
        let to = self.temporary(1);
        self.custom(move |registers| {
            let from = usize::from(first)
                + (registers.word(scalar::M0) >> shift & ((1 << width) - 1)) as usize;
            *registers.row_mut(to) = *registers
                .rows
                .get(from)
                .unwrap_or(registers.row(row::FIRST_VGPR));
        });
        to
    }

    pub fn write_relative(&mut self, first: RowId, (shift, width): (u32, u32), value: RowId) {
        self.custom(move |registers| {
            let to = usize::from(first)
                + (registers.word(scalar::M0) >> shift & ((1 << width) - 1)) as usize;
            if to < registers.rows.len() {
                registers.write(to as RowId, &registers.row(value).clone(), registers.exec());
            }
        });
    }

    pub fn extract(&mut self, value: RowId, shift: u32, width: u32, is_signed: bool) -> RowId {
        let kernel = if is_signed {
            &moves::EXTRACT_SIGNED
        } else {
            &moves::EXTRACT
        };
        self.emit(kernel, &[value], moves::field(shift, width))
    }

    /// Makes 32 or 64 bits of the operand at `shift`, and applies `abs` and `neg`.
    pub fn widen(&mut self, bits: RowId, ty: Type, shift: u32, [abs, neg]: [bool; 2]) -> RowId {
        let (value, sign) = match (ty.kind, ty.width) {
            (Kind::Float, 16) => (
                self.emit(&moves::WIDEN_HALF, &[bits], shift.into()),
                1 << 31,
            ),
            (Kind::Brain, 16) => (
                self.emit(&moves::WIDEN_BRAIN, &[bits], shift.into()),
                1 << 31,
            ),
            (kind, ..32) => (
                self.extract(bits, shift, ty.width, kind == Kind::Signed),
                1 << (ty.width - 1),
            ),
            _ => (bits, 1 << 31),
        };
        let kernel = if ty.width == 64 {
            &moves::SIGNS_WIDE
        } else {
            &moves::SIGNS
        };
        let value = match moves::signs(sign * u32::from(abs), sign * u32::from(neg)) {
            0 => value,
            signs => self.emit(kernel, &[value], signs),
        };
        self.flush(value, ty, 0)
    }

    /// `side` is 0 for an input and 1 for a result.
    fn flush(&mut self, value: RowId, ty: Type, side: u32) -> RowId {
        let (field, kernel, least) = match (ty.kind, ty.width) {
            (Kind::Float, 16) => (mode::DENORMALS_OTHERS, &moves::FLUSH, 1.0 / 16384.0),
            (Kind::Float, 32) => (mode::DENORMALS_32, &moves::FLUSH, f32::MIN_POSITIVE),
            (Kind::Float, 64) => (mode::DENORMALS_OTHERS, &moves::FLUSH_WIDE, 0.0),
            _ => return value,
        };
        match self.context.modes.may_change(field) {
            true => self.emit(kernel, &[value], moves::flushing(field + side, least)),
            false => value,
        }
    }

    /// Applies a float's output modifiers, and narrows it to the low half if its type has 16 bits.
    pub fn narrow(&mut self, mut value: RowId, ty: Type) -> Option<RowId> {
        if !ty.is_float() {
            return Some(value);
        }
        let wide = ty.width.max(32);
        let factor = self
            .number("mul")
            .map(|n| n as f64)
            .or(self.number("div").map(|n| 1.0 / n as f64));
        if let Some(factor) = factor.filter(|&factor| factor != 1.0) {
            let bits = Type::new(Kind::Float, wide).constant(&Value::Float(factor))?;
            let factor = self.broadcast(Uniform::constant(bits), ty.rows());
            value = self.call(&format!("mul_f{wide}"), &[value, factor])?;
        }
        if self.flag("clamp") {
            value = self.call(&format!("saturate_f{wide}"), &[value])?;
        }
        value = self.flush(value, ty, 1);
        let modes = self.context.modes;
        Some(match ty.kind {
            _ if ty.width > 16 => value,
            _ if modes.may_change(mode::ROUNDING_OTHERS) || modes.may_saturate() => self.emit(
                &moves::NARROW_BY_MODE,
                &[value],
                (ty.kind == Kind::Brain).into(),
            ),
            Kind::Brain => self.emit(&moves::NARROW_BRAIN, &[value], 0),
            _ => self.emit(&moves::NARROW_HALF, &[value], 0),
        })
    }

    /// Moves a result to its register. Where the last micro made it, that writes there instead.
    pub fn place(&mut self, to: RowId, value: RowId, rows: u16) {
        let is_temporary = (row::FIRST_TEMPORARY..row::FIRST_VGPR).contains(&value);
        match self.micros.last_mut() {
            Some(last) if is_temporary && last.to == value && last.mask == self.mask => {
                last.to = to
            }
            _ => self.emit_into(
                to,
                if rows == 2 {
                    &moves::COPY_WIDE
                } else {
                    &moves::COPY
                },
                &[value],
                0,
            ),
        }
    }

    pub fn write(&mut self, operand: &Operand, value: RowId, rows: u16) -> Option<()> {
        let to = self.write_rows(operand, DESTINATION, rows, None)?;
        match self.setting.indexed? >> DESTINATION & 1 != 0 {
            true => self.write_relative(to, (0, 8), value),
            false => self.place(to, value, rows),
        }
        Some(())
    }

    /// Writes the low bits of `value` into a field, and keeps the register's other bits.
    pub fn write_field(
        &mut self,
        operand: &Operand,
        value: RowId,
        shift: u32,
        width: u32,
    ) -> Option<()> {
        let half = (width == 16).then_some(if shift == 0 { Half::Low } else { Half::High });
        let to = self.write_rows(operand, DESTINATION, 1, half)?;
        self.emit_into(to, &moves::INSERT, &[value, to], moves::field(shift, width));
        Some(())
    }
}

pub fn is_vector(operand: &Operand) -> bool {
    matches!(operand.value, Value::Register(register) if matches!(register.file, RegisterFile::Vgpr | RegisterFile::Agpr))
}

pub fn is_nothing(operand: &Operand) -> bool {
    matches!(operand.value, Value::Off | Value::Special(Special::Null))
}

pub fn half_of(operand: &Operand) -> Option<Half> {
    match operand.value {
        Value::Register(register) => register.half,
        _ => None,
    }
}

pub fn register_count(operand: &Operand) -> u16 {
    match operand.value {
        Value::Register(register) => register.count,
        _ => 1,
    }
}

pub fn integer(operand: &Operand) -> Option<i64> {
    match operand.value {
        Value::Int(number) => Some(number),
        _ => None,
    }
}

fn scalar_register(value: &Value) -> Option<ScalarId> {
    Some(match *value {
        Value::Register(register) => match (register.file, u8::try_from(register.first).ok()?) {
            (RegisterFile::Sgpr, first @ ..scalar::VCC) => first,
            (RegisterFile::Ttmp, first @ ..16) => scalar::TTMP + first,
            _ => return None,
        },
        Value::Special(Special::Vcc | Special::VccLo) => scalar::VCC,
        Value::Special(Special::VccHi) => scalar::VCC + 1,
        Value::Special(Special::Exec | Special::ExecLo) => scalar::EXEC,
        Value::Special(Special::ExecHi) => scalar::EXEC + 1,
        Value::Special(Special::M0) => scalar::M0,
        Value::Special(Special::Scc) => scalar::SCC,
        Value::Special(Special::FlatScratch | Special::FlatScratchLo) => scalar::FLAT_SCRATCH,
        Value::Special(Special::FlatScratchHi) => scalar::FLAT_SCRATCH + 1,
        _ => return None,
    })
}
