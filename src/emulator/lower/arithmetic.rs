//! Vector instructions that compute each lane from the same lane of their sources.

use super::builder::{Builder, DESTINATION, half_of, is_nothing, is_vector, register_count};
use super::name::{Kind, Name, Type};
use crate::emulator::registers::{RowId, mode, row, scalar};
use crate::emulator::semantics::kernel::{Compute, Kernel};
use crate::emulator::semantics::outcome::{EQUAL, GREATER, LESS, UNORDERED};
use crate::emulator::semantics::{self, moves};
use crate::emulator::step::Span;
use crate::isa::{Family, Half, Operand};

impl Builder<'_> {
    pub fn vector_instruction(&mut self) -> Option<()> {
        let (mnemonic, operands) = (self.instruction.mnemonic(), self.instruction.operands());
        let name = Name::parse(mnemonic);
        if self.instruction.second().is_some() {
            return self.dual();
        }
        let has_carry = mnemonic.contains("_co_");
        match name.stem.split('_').next()? {
            "nop" | "pipeflush" | "clrexcp" => Some(()),
            "mfma" | "smfmac" | "wmma" | "swmmac" => self.matrix(),
            "cmp" | "cmpx" => self.compare(&name, operands),
            "pk" => self.packed(&name, operands),
            "s" => self.scalar_float(&name.with_stem(&name.stem[2..]), operands),
            "fma" | "mad" if name.stem.contains("_mix") => self.mixed(&name, operands),
            "mad" if name.result.width == 64 && !mnemonic.contains("_nc_") => {
                self.with_flag(&name, operands)
            }
            "div" if name.stem == "div_scale" => self.with_flag(&name, operands),
            _ if has_carry => self.with_carry(&name, operands),
            stem if ["read", "write", "permlane", "swap", "movrel"]
                .iter()
                .any(|start| stem.starts_with(start)) =>
            {
                self.exchange(&name, operands)
            }
            _ if Self::is_conversion(mnemonic) => self.conversion(),
            "dot4" if name.stem.contains("f32") => self.small_dot(),
            _ => {
                let (value, ty) = self.result(&name, operands)?;
                self.commit(&name, operands, value, ty)
            }
        }
    }

    /// Both halves read their sources before either writes.
    fn dual(&mut self) -> Option<()> {
        let (first, second) = (self.instruction, self.instruction.second()?);
        let (value, ty) = self.result(&Name::parse(first.mnemonic()), first.operands())?;
        let (to, rest) = (first.operands().first()?, second.operands());
        let is_read = ty.width == 64
            || rest
                .iter()
                .any(|operand| operand.value == to.value || register_count(operand) > 1);
        if !is_read {
            self.write(to, value, ty.rows())?;
        }
        self.understands_modifiers().then_some(())?;
        self.instruction = second;
        let (other, other_type) = self.result(&Name::parse(second.mnemonic()), rest)?;
        // The first result may be a register that the second overwrites, as in a swap.
        let value = if is_read && value >= row::FIRST_VGPR {
            self.emit(&moves::COPY, &[value], 0)
        } else {
            value
        };
        self.write(rest.first()?, other, other_type.rows())?;
        if is_read {
            self.write(to, value, ty.rows())
        } else {
            Some(())
        }
    }

    /// The result, narrowed but not yet in its register. `operands` start with the destination.
    pub fn result(&mut self, name: &Name, operands: &[Operand]) -> Option<(RowId, Type)> {
        let (destination, sources) = operands.split_first()?;
        let (name, accumulates) = plain_form(name);
        if name.stem == "cndmask" {
            return self.select(&name, sources);
        }
        let (kernel, mut immediate) = self.kernel(&name)?;
        let given =
            kernel.operands().len() - usize::from(accumulates || name.stem.starts_with("mbcnt"));
        (sources.len() == given).then_some(())?;
        let mut inputs = self.inputs(&name, kernel, sources)?;
        let ty = name.result.under(kernel.output);
        if accumulates {
            let sum = self.bits(destination, DESTINATION, ty)?;
            let is_high = ty.width == 16 && self.is_high(destination, 3);
            inputs.push(self.widen(sum, ty, 16 * u32::from(is_high), [false; 2]));
        }
        match name.stem.as_str() {
            "mbcnt_lo" | "mbcnt_hi" => inputs.push(row::LANE_NUMBER),
            "bitop2" | "bitop3" => immediate = self.number("bitop3").unwrap_or(0) as u64,
            "dot2" | "dot4" | "dot8" => immediate = self.dot_signs(&name, &mut inputs)?,
            _ => {}
        }
        let value = match name.stem.as_str() {
            "div_fmas" => self.scaled_back(&name, kernel, &inputs)?,
            _ => self.emit(kernel, &inputs, immediate),
        };
        if name.stem.ends_with("_pk_u8") || name.stem.ends_with("_pk_i8") {
            return Some((value, Type::new(Kind::Unsigned, 16)));
        }
        Some((self.narrow(value, ty)?, ty))
    }

    /// The row that `clamp` and the rounding modes choose, and its immediate.
    pub fn kernel(&self, name: &Name) -> Option<(&'static Kernel, u64)> {
        let field = if name.result.width == 32 {
            mode::ROUNDING_32
        } else {
            mode::ROUNDING_OTHERS
        };
        if self.context.modes.may_change(field)
            && let Some(directed) = semantics::vector(&name.key("+directed"))
        {
            return Some((directed, field.into()));
        }
        let plain = semantics::vector(&name.key(""))?;
        // A conversion to integers saturates anyway.
        let clamps = !matches!(plain.output, Compute::F32 | Compute::F64)
            && self.flag("clamp")
            && !name.source.is_float();
        Some((
            if clamps {
                semantics::vector(&name.key("+clamp"))?
            } else {
                plain
            },
            0,
        ))
    }

    fn inputs(&mut self, name: &Name, kernel: &Kernel, sources: &[Operand]) -> Option<Vec<RowId>> {
        let each = sources.iter().zip(kernel.operands()).enumerate();
        each.map(|(index, (operand, &compute))| {
            self.input(operand, index, name.operand(index), compute)
        })
        .collect()
    }

    fn is_high(&self, operand: &Operand, index: usize) -> bool {
        self.is_listed("op_sel", index) | (half_of(operand) == Some(Half::High))
    }

    /// Source number `index`, for which the mnemonic has the type `spelled`.
    fn input(
        &mut self,
        operand: &Operand,
        index: usize,
        spelled: Type,
        compute: Compute,
    ) -> Option<RowId> {
        let ty = spelled.under(compute);
        let is_as_wide = spelled.is_float() && spelled.rows() == ty.rows();
        let mut bits = self.bits(operand, index, if is_as_wide { spelled } else { ty })?;
        if index == 0 && self.instruction.is_dpp() {
            bits = self.dpp(bits, ty.rows())?;
        }
        if let Some((shift, width)) = self.selection(["src0_sel", "src1_sel", ""][index]) {
            bits = self.extract(bits, shift, width, operand.sext);
        }
        let is_high = ty.width == 16 && self.is_high(operand, index);
        Some(self.widen(
            bits,
            ty,
            16 * u32::from(is_high),
            [operand.abs, operand.neg],
        ))
    }

    /// The shift and width of an SDWA field other than the whole register.
    pub fn selection(&self, modifier: &'static str) -> Option<(u32, u32)> {
        let (part, number) = self.text(modifier)?.split_once('_')?;
        let width = if part == "BYTE" { 8 } else { 16 };
        Some((number.parse::<u32>().ok()? * width % 32, width))
    }

    fn commit(&mut self, name: &Name, operands: &[Operand], value: RowId, ty: Type) -> Option<()> {
        let destination = operands.first()?;
        let unused = self.text("dst_unused").unwrap_or("UNUSED_PRESERVE");
        if let Some((shift, width)) = self.selection("dst_sel") {
            if unused == "UNUSED_PRESERVE" {
                return self.write_field(destination, value, shift, width);
            }
            let extends = unused == "UNUSED_SEXT";
            let value = if extends {
                self.extract(value, 0, width, true)
            } else {
                value
            };
            let placed = self.emit(
                &moves::INSERT,
                &[value],
                moves::field(shift, if extends { 32 } else { width }),
            );
            return self.write(destination, placed, 1);
        }
        if ty.width != 16 {
            return self.write(destination, value, ty.rows());
        }
        let sources = operands.len() - 1 + usize::from(plain_form(name).1);
        let is_high = self.is_high(destination, sources);
        // Before RDNA, the instructions that have no `op_sel` clear the other half.
        let has_selection = (sources == 3 && !name.stem.contains("legacy"))
            || matches!(&*name.key(""), "add_i16" | "sub_i16");
        if is_high || has_selection || self.context.family >= Family::Rdna1 {
            return self.write_field(destination, value, 16 * u32::from(is_high), 16);
        }
        let value = if ty.is_float() {
            value
        } else {
            self.extract(value, 0, 16, false)
        };
        self.write(destination, value, 1)
    }

    fn select(&mut self, name: &Name, sources: &[Operand]) -> Option<(RowId, Type)> {
        let [a, b, condition @ ..] = sources else {
            return None;
        };
        let (a, b) = (
            self.input(a, 0, name.source, Compute::U32)?,
            self.input(b, 1, name.source, Compute::U32)?,
        );
        let condition = match condition {
            [] => self.vcc_row(),
            [lanes] => self.mask_row(lanes)?,
            _ => return None,
        };
        Some((
            self.emit(&moves::SELECT, &[a, b, condition], 0),
            name.source,
        ))
    }

    fn scaled_back(&mut self, name: &Name, kernel: &Kernel, inputs: &[RowId]) -> Option<RowId> {
        let value = self.call(&name.with_stem("fma").key(""), inputs)?;
        let lanes = self.vcc_row();
        let usual = std::mem::replace(&mut self.mask, lanes);
        self.emit_into(value, kernel, inputs, 0);
        self.mask = usual;
        Some(value)
    }

    /// Chooses and negates the halves of floats, and tells which integers are signed.
    fn dot_signs(&mut self, name: &Name, inputs: &mut [RowId]) -> Option<u64> {
        for (index, input) in inputs.iter_mut().enumerate().take(2) {
            let halves = [
                self.is_listed("op_sel", index),
                self.listed("op_sel_hi", index) != Some(false),
            ];
            if halves != [false, true] && name.stem == "dot2" {
                let [low, high] =
                    halves.map(|is_high| self.extract(*input, 16 * u32::from(is_high), 16, false));
                *input = self.emit(&moves::INSERT, &[high, low], moves::field(16, 16));
            }
        }
        if !name.source.is_float() {
            let is_signed =
                |index| name.source.kind == Kind::Signed || self.is_listed("neg_lo", index);
            return Some(u64::from(is_signed(0)) | u64::from(is_signed(1)) << 1);
        }
        for (index, input) in inputs.iter_mut().enumerate() {
            let [low, high] =
                ["neg_lo", "neg_hi"].map(|list| u32::from(self.is_listed(list, index)));
            let signs = if index < 2 {
                moves::signs(0, low << 15 | high << 31)
            } else {
                moves::signs(high << 31, low << 31)
            };
            if signs != 0 {
                *input = self.emit(&moves::SIGNS, &[*input], signs);
            }
        }
        Some(0)
    }

    /// The row of a comparison of two sources, whose condition ends the stem.
    pub fn comparison(&mut self, name: &Name, sources: &[Operand]) -> Option<RowId> {
        let word = name.stem.rsplit('_').next()?;
        let name = name.with_stem(if word == "class" { "cmp_class" } else { "cmp" });
        let kernel = semantics::vector(&name.key(""))?;
        let inputs = self.inputs(&name, kernel, sources)?;
        self.flag("clamp");
        Some(self.emit(
            kernel,
            &inputs,
            if word == "class" { 0 } else { condition(word)? },
        ))
    }

    fn compare(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let (destination, sources) = operands.split_at(operands.len().checked_sub(2)?);
        let value = self.comparison(name, sources)?;
        if let [destination] = destination {
            self.write_mask(destination, value)?;
        }
        if name.stem.starts_with("cmpx") {
            self.facts
                .writes
                .push(Span::scalars(scalar::EXEC, self.mask_width()));
            self.micros
                .push(moves::collect_mask(scalar::EXEC, value, self.mask));
        } else if destination.is_empty() {
            return None;
        }
        Some(())
    }

    fn with_carry(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let [_, _, a, b, carry @ ..] = operands else {
            return None;
        };
        let mut inputs = [
            self.input(a, 0, Type::WORD, Compute::U32)?,
            self.input(b, 1, Type::WORD, Compute::U32)?,
            row::ZERO,
        ];
        if let [carry] = carry {
            inputs[2] = self.mask_row(carry)?;
        }
        if name.stem.contains("rev") {
            inputs.swap(0, 1);
        }
        let name = name.with_stem(if name.stem.starts_with("add") {
            "addc"
        } else {
            "subb"
        });
        self.with_two_results(&name, operands, &inputs)
    }

    /// An instruction whose second operand gets a bit for each lane.
    fn with_flag(&mut self, name: &Name, operands: &[Operand]) -> Option<()> {
        let sources = operands.get(2..).filter(|sources| sources.len() == 3)?;
        let inputs = self.inputs(name, semantics::vector(&name.key(""))?, sources)?;
        self.with_two_results(name, operands, &inputs)
    }

    fn with_two_results(
        &mut self,
        name: &Name,
        operands: &[Operand],
        inputs: &[RowId],
    ) -> Option<()> {
        let (flags, (kernel, _)) = (
            operands.get(1).filter(|flags| !is_vector(flags))?,
            self.kernel(name)?,
        );
        if !is_nothing(flags) {
            let value = self.call(&name.key("+carry"), inputs)?;
            self.write_mask(flags, value)?;
        }
        let value = self.emit(kernel, inputs, 0);
        self.commit(name, operands, value, name.result.under(kernel.output))
    }
}

/// The row's name, and whether the destination is also the last source.
fn plain_form(name: &Name) -> (Name, bool) {
    let (stem, accumulates) = match name.stem.as_str() {
        "fmac" => ("fma", true),
        "fmac_legacy" | "fmac_dx9_zero" => ("fma_legacy", true),
        "mac" => ("mad", true),
        "fmaak" | "fmamk" => ("fma", false),
        "madak" | "madmk" => ("mad", false),
        "dot2c" | "dot2acc" => ("dot2", true),
        "dot4c" => ("dot4", true),
        "dot8c" => ("dot8", true),
        stem => (stem, false),
    };
    (name.with_stem(stem), accumulates)
}

fn condition(word: &str) -> Option<u64> {
    Some(match word {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => 15,
        _ => 15 ^ condition(word.strip_prefix('n')?)?,
    })
}
