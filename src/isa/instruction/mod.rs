//! One instruction, held as the text that LLVM prints for it.
//!
//! Counting needs only the mnemonic, so operands are parsed when they are first asked for.

#[allow(dead_code, reason = "only the emulated GPU counts")]
mod arithmetic;
mod class;
mod operand;
mod size;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

pub use class::{Class, Precision};
pub(super) use operand::integer;
pub use operand::{Half, Modifier, ModifierValue, Operand, Register, RegisterFile, Special, Value};
pub(super) use size::undecoded_size;

use super::Family;
use operand::Resolve;

/// What a mnemonic alone says.
#[derive(Debug)]
struct Opcode {
    mnemonic: Box<str>,
    suffix: &'static str,
    class: Class,
    precision: Precision,
    has_relative_target: bool,
}

impl Opcode {
    fn new(word: &str) -> Self {
        let word = word.to_ascii_lowercase();
        let suffixes = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];
        let suffix = suffixes
            .into_iter()
            .find(|suffix| word.ends_with(suffix))
            .unwrap_or("");
        let mnemonic = &word[..word.len() - suffix.len()];
        Self {
            mnemonic: mnemonic.into(),
            suffix,
            class: Class::of(mnemonic),
            precision: Precision::of(mnemonic),
            has_relative_target: class::has_relative_target(mnemonic),
        }
    }
}

/// Makes instructions, and classifies each mnemonic once.
#[derive(Debug, Default)]
pub(super) struct Opcodes(foldhash::HashMap<Box<str>, Arc<Opcode>>);

impl Opcodes {
    /// An instruction that LLVM decoded from `size` bytes.
    pub fn decoded(&mut self, text: &str, size: u32) -> Instruction {
        let (word, operands) = split_mnemonic(text);
        let opcode = self.0.get(word).cloned().unwrap_or_else(|| {
            let opcode = Arc::new(Opcode::new(word));
            self.0.insert(word.into(), opcode.clone());
            opcode
        });
        let is_direct = matches!(opcode.class, Class::VmemLoad | Class::Scratch)
            && operands.split_ascii_whitespace().any(|word| word == "lds");
        Instruction {
            text: text.into(),
            class: if is_direct {
                Class::DirectToLds
            } else {
                opcode.class
            },
            opcode,
            size,
            parsed: OnceLock::new(),
        }
    }

    /// A line of assembly. `resolve` gives the values of its expressions.
    pub fn written(&mut self, text: &str, family: Family, resolve: Resolve<'_>) -> Instruction {
        let mut instruction = self.decoded(text, 0);
        instruction.parsed = OnceLock::from(instruction.parse_operands(resolve));
        instruction.size = size::written_size(&instruction, family);
        instruction
    }
}

#[derive(Debug)]
pub struct Instruction {
    text: Box<str>,
    opcode: Arc<Opcode>,
    size: u32,
    class: Class,
    parsed: OnceLock<Box<Parsed>>,
}

#[derive(Debug)]
struct Parsed {
    operands: Vec<Operand>,
    modifiers: Vec<Modifier>,
    second: Option<Instruction>,
}

impl Instruction {
    /// Reads one line of assembly that has no label, comment or symbol.
    #[cfg(test)]
    pub fn parse(text: &str, family: Family) -> Self {
        Opcodes::default().written(text.trim(), family, &|_| None)
    }

    /// As another tool's disassembler printed it. Its size is not known.
    pub fn printed(text: &str) -> Self {
        Opcodes::default().decoded(text.trim(), 0)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Without the encoding's suffix. `unknown` for bytes that could not be decoded.
    pub fn mnemonic(&self) -> &str {
        &self.opcode.mnemonic
    }

    pub fn is_dpp(&self) -> bool {
        self.opcode.suffix.ends_with("_dpp")
    }

    /// In bytes.
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn class(&self) -> Class {
        self.class
    }

    /// What a VALU instruction computes with.
    pub fn precision(&self) -> Precision {
        self.opcode.precision
    }

    /// Whether it computes two results per lane, as `v_pk_fma_f32` does.
    pub fn is_packed_math(&self) -> bool {
        self.precision() != Precision::Untyped && self.mnemonic().starts_with("v_pk_")
    }

    /// The operands between the commas, in printed order.
    pub fn operands(&self) -> &[Operand] {
        &self.parsed().operands
    }

    /// The words after the operands, and the counters of a wait.
    pub fn modifiers(&self) -> &[Modifier] {
        &self.parsed().modifiers
    }

    pub fn modifier(&self, name: &str) -> Option<&ModifierValue> {
        let found = self
            .modifiers()
            .iter()
            .find(|modifier| &*modifier.name == name);
        found.map(|modifier| &modifier.value)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.modifier(name).is_some()
    }

    /// The 16 of `offset:16`, or the 0 of `vmcnt(0)`.
    pub fn number(&self, name: &str) -> Option<i64> {
        match self.modifier(name)? {
            ModifierValue::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The second half of a `v_dual` pair.
    pub fn second(&self) -> Option<&Instruction> {
        self.parsed().second.as_ref()
    }

    pub(super) fn with_size(self, size: u32) -> Self {
        Self { size, ..self }
    }

    pub(super) fn has_relative_target(&self) -> bool {
        self.opcode.has_relative_target
    }

    fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| self.parse_operands(&|_| None))
    }

    fn parse_operands(&self, resolve: Resolve<'_>) -> Box<Parsed> {
        let (_, rest) = split_mnemonic(&self.text);
        let (first, second) = match rest.split_once("::") {
            Some((first, second)) if !second.contains("::") => (first, Some(second.trim())),
            _ => (rest, None),
        };
        let (operands, modifiers) = operand::parse(first, &self.opcode, resolve);
        let second = second.map(|text| {
            let mut second = Opcodes::default().decoded(text, 0);
            second.parsed = OnceLock::from(second.parse_operands(resolve));
            second
        });
        Box::new(Parsed {
            operands,
            modifiers,
            second,
        })
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

fn split_mnemonic(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).unwrap_or((text, ""))
}

/// An instruction at its place in a code object.
#[derive(Clone, Debug)]
pub struct Site {
    pub address: u64,
    pub instruction: Arc<Instruction>,
}

impl Site {
    /// The address after it. Padding may lie between that and the next site.
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.size().into())
    }

    /// Where a branch or call with an immediate offset leads.
    pub fn branch_target(&self) -> Option<u64> {
        if !self.has_relative_target() {
            return None;
        }
        match self.operands().last()?.value {
            // LLVM prints the signed 16 bits without their sign.
            Value::Int(words) => Some(self.end().wrapping_add_signed(4 * i64::from(words as i16))),
            _ => None,
        }
    }
}

impl Deref for Site {
    type Target = Instruction;

    fn deref(&self) -> &Instruction {
        &self.instruction
    }
}
