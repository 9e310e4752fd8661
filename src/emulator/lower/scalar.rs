//! Scalar arithmetic, and the hardware's own registers.

use super::builder::{Builder, integer};
use super::modes::{hardware_register, mode_change};
use super::name::{Name, Type};
use crate::emulator::registers::{ScalarId, ones, row, scalar};
use crate::emulator::semantics::scalar::Function;
use crate::emulator::semantics::{Uniform, moves};
use crate::emulator::step::{Action, Queue, Span};
use crate::isa::{Operand, Site, Value};

/// What a clock advances by each time it is read. Time does not pass otherwise.
const TICKS: u64 = 1000;

impl Builder<'_> {
    pub fn scalar_instruction(&mut self, site: &Site) -> Option<Action> {
        let (name, operands) = (Name::parse(site.mnemonic()), site.operands());
        let is_memory = [
            "load",
            "store",
            "atomic",
            "buffer_load",
            "buffer_store",
            "buffer_atomic",
        ];
        if is_memory.iter().any(|start| name.stem.starts_with(start)) {
            return self.scalar_memory();
        }
        if let Some(action) = self.control(site) {
            return Some(action);
        }
        match name.stem.as_str() {
            _ if name.source.is_float() || name.result.is_float() => {
                self.scalar_float(&name, operands)?
            }
            stem if stem.ends_with("exec") => self.with_exec(&name, operands)?,
            stem if stem.starts_with("movrel") => self.scalar_relative(&name, operands)?,
            "getreg" | "setreg" | "setreg_imm32" | "round_mode" | "denorm_mode" => {
                self.hardware_register(operands)?
            }
            "memtime" | "memrealtime" | "sendmsg_rtn" | "get_shader_cycles" => {
                self.clock(&name, operands)?
            }
            "set_gpr_idx_on" | "set_gpr_idx_idx" => {
                let index = self.uniform(operands.first()?, Type::WORD)?;
                self.set_field(scalar::M0, (0, 8), index);
            }
            _ => self.scalar_integer(&name, operands)?,
        }
        Some(Action::Continue)
    }

    pub fn scalar_call(&mut self, name: &str, to: ScalarId, from: [Uniform; 2]) -> Option<()> {
        self.micros.push(Function::named(name)?.micro(to, from));
        Some(())
    }

    fn scalar_integer(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let (first, last) = (operands.first()?, operands.last()?);
        // These take 16 bits, which only an unsigned comparison does not extend.
        let short = integer(last).map(|bits| {
            if name.suffix == "_u32" {
                bits & 0xffff
            } else {
                (bits as i16).into()
            }
        });
        let short = short.map(|bits| Operand {
            value: Value::Int(bits),
            ..last.clone()
        });
        let (key, sources) = match name.stem.as_str() {
            "movk" => ("mov_b32".into(), vec![short.as_ref()?]),
            "cmovk" => ("cselect_b32".into(), vec![short.as_ref()?, first]),
            "cmov" => (name.with_stem("cselect").key(""), vec![last, first]),
            "addk" | "mulk" => (
                name.key("").replace("k_", "_"),
                vec![first, short.as_ref()?],
            ),
            "bitset0" | "bitset1" => (name.key(""), vec![last, first]),
            stem if stem.starts_with("cmpk") => (
                name.key("").replace("k_", "_"),
                vec![first, short.as_ref()?],
            ),
            stem if stem.contains("cmp") => (name.key(""), operands.iter().collect()),
            _ => (name.key(""), operands[1..].iter().collect()),
        };
        let function =
            Function::named(&key).filter(|function| function.operands().len() == sources.len())?;
        let mut from = [Uniform::constant(0); 2];
        for ((slot, operand), &compute) in from.iter_mut().zip(sources).zip(function.operands()) {
            *slot = self.uniform(operand, Type::WORD.under(compute))?;
        }
        let to = if function.writes == 0 {
            scalar::SINK
        } else {
            self.write_scalars(first, function.writes)?
        };
        self.facts
            .reads
            .extend(function.reads_scc().then(|| Span::scalars(scalar::SCC, 1)));
        self.facts
            .writes
            .extend(function.sets_scc.then(|| Span::scalars(scalar::SCC, 1)));
        self.micros.push(function.micro(to, from));
        Some(())
    }

    /// `s_OP_saveexec` keeps the old EXEC, and `s_OP_wrexec` the new one.
    fn with_exec(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let ([to, from], (operation, kept)) =
            (operands.first_chunk()?, name.stem.rsplit_once('_')?);
        let (from, to) = (
            self.uniform(from, name.source)?,
            self.write_scalars(to, name.source.rows())?,
        );
        let (exec, copy) = (
            Uniform::register(scalar::EXEC),
            name.with_stem("mov").key(""),
        );
        let saved = if kept == "saveexec" {
            Uniform::register(scalar::TEMPORARY)
        } else {
            exec
        };
        self.scalar_call(&copy, scalar::TEMPORARY, [exec; 2])?;
        self.scalar_call(
            &name.with_stem(operation).key(""),
            scalar::EXEC,
            [from, exec],
        )?;
        self.facts.writes.extend([
            Span::scalars(scalar::EXEC, name.source.rows()),
            Span::scalars(scalar::SCC, 1),
        ]);
        self.scalar_call(&copy, to, [saved; 2])
    }

    /// Floats go through the vector table, in one lane.
    pub fn scalar_float(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        self.mask = row::FIRST_LANE;
        if name.stem.starts_with("cmp_") {
            let holds = self
                .comparison(name, operands)
                .filter(|_| operands.len() == 2)?;
            self.facts.writes.push(Span::scalars(scalar::SCC, 1));
            self.custom(move |registers| {
                registers.set_word(scalar::SCC, registers.row(holds).0[0] & 1)
            });
            return Some(());
        }
        let value = match operands {
            [_, from] if name.stem == "cvt_hi" => {
                let bits = self.bits(from, 0, Type::WORD)?;
                self.emit(&moves::WIDEN_HALF, &[bits], 16)
            }
            _ => self.result(name, operands)?.0,
        };
        let to = self.write_scalars(operands.first()?, 1)?;
        self.custom(move |registers| registers.set_word(to, registers.row(value).0[0]));
        Some(())
    }

    fn scalar_relative(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let ([to, from], count) = (operands.first_chunk()?, name.source.rows());
        let (from, to) = (
            self.uniform(from, name.source)?,
            self.write_scalars(to, count)?,
        );
        let shifts = match name.stem.as_str() {
            "movrels" => [Some(0), None],
            "movreld" => [None, Some(0)],
            _ => [Some(0), Some(16)],
        };
        self.custom(move |registers| {
            let [source, destination] = shifts.map(|shift| {
                shift.map_or(0, |shift| (registers.word(scalar::M0) >> shift & 127) as u8)
            });
            let value = Uniform {
                register: from.register.wrapping_add(source),
                ..from
            }
            .read(registers);
            for (dword, to) in (0..count).zip(to.saturating_add(destination)..scalar::VCC) {
                registers.set_word(to, (value >> (32 * dword)) as u32);
            }
        });
        Some(())
    }

    fn set_field(&mut self, register: ScalarId, (first, width): (u32, u32), value: Uniform) {
        let mask = (ones(width) << first) as u32;
        self.custom(move |registers| {
            let bits = (value.read(registers) as u32) << first;
            registers.set_word(register, registers.word(register) & !mask | bits & mask);
        });
    }

    /// Only MODE and the clocks hold anything. The others, which tell where a wave runs, read as zero.
    fn hardware_register(&mut self, operands: &[Operand]) -> Option<()> {
        if let Some((field, _)) = mode_change(self.instruction) {
            let value = self.uniform(operands.last()?, Type::WORD)?;
            self.set_field(scalar::MODE, field, value);
        } else if self.instruction.mnemonic() == "s_getreg_b32" {
            let [to, register] = operands.first_chunk()?;
            let (name, (first, width)) = hardware_register(&register.value)?;
            let from = match name {
                "MODE" => scalar::MODE,
                "SHADER_CYCLES" | "SHADER_CYCLES_LO" => self.tick()?,
                "SHADER_CYCLES_HI" => scalar::CLOCK + 1,
                _ => scalar::ZERO,
            };
            let to = self.write_scalars(to, 1)?;
            self.custom(move |registers| {
                registers.set_word(to, registers.word(from) >> first & ones(width) as u32)
            });
        }
        Some(())
    }

    fn tick(&mut self) -> Option<ScalarId> {
        self.scalar_call(
            "add_u64",
            scalar::CLOCK,
            [Uniform::register(scalar::CLOCK), Uniform::constant(TICKS)],
        )?;
        Some(scalar::CLOCK)
    }

    fn clock(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let is_time = name.stem != "sendmsg_rtn" || self.instruction.text().contains("REALTIME");
        let from = Uniform::register(if is_time { self.tick()? } else { scalar::ZERO });
        let count = if name.suffix == "_b32" { 1 } else { 2 };
        let to = self.write_scalars(operands.first()?, count)?;
        self.facts.queue = (name.stem != "get_shader_cycles").then_some(Queue::Scalar);
        self.scalar_call(
            if count == 1 { "mov_b32" } else { "mov_b64" },
            to,
            [from; 2],
        )
    }
}
