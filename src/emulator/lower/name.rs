//! The types that a mnemonic spells.

use crate::emulator::semantics::formats::{BF16, F16};
use crate::emulator::semantics::kernel::Compute;
use crate::isa::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Brain,
}

/// How an operand lies in its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub width: u32,
}

impl Type {
    pub const WORD: Self = Self::new(Kind::Unsigned, 32);
    pub const PAIR: Self = Self::new(Kind::Unsigned, 64);
    pub const HALF: Self = Self::new(Kind::Float, 16);
    pub const BRAIN: Self = Self::new(Kind::Brain, 16);
    pub const SINGLE: Self = Self::new(Kind::Float, 32);

    pub const fn new(kind: Kind, width: u32) -> Self {
        Self { kind, width }
    }

    pub fn parse(word: &str) -> Option<Self> {
        let (letters, digits) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        let kind = match letters {
            "u" | "b" | "iu" => Kind::Unsigned,
            "i" => Kind::Signed,
            "f" => Kind::Float,
            "bf" => Kind::Brain,
            _ => return None,
        };
        Some(Self::new(kind, digits.parse().ok()?))
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::Brain)
    }

    pub fn rows(self) -> u16 {
        1 + u16::from(self.width == 64)
    }

    /// What a function that computes in `compute` finds in an operand for which the mnemonic has `self`.
    pub fn under(self, compute: Compute) -> Self {
        let narrow = if matches!(self.width, 16 | 24) {
            self.width
        } else {
            32
        };
        match compute {
            Compute::F32 if self.is_float() && self.width == 16 => self,
            Compute::F32 => Self::SINGLE,
            Compute::F64 => Self::new(Kind::Float, 64),
            Compute::U32 => Self::new(Kind::Unsigned, narrow),
            Compute::I32 => Self::new(Kind::Signed, narrow),
            Compute::U64 => Self::PAIR,
            Compute::I64 => Self::new(Kind::Signed, 64),
            Compute::Bits | Compute::Context => Self::WORD,
        }
    }

    /// The bits of a constant operand.
    pub fn constant(self, value: &Value) -> Option<u64> {
        Some(match (value, self.kind, self.width) {
            // A literal has 32 bits. Those of a double are its highest.
            (&Value::Int(bits @ 65..=0xffff_ffff), Kind::Float, 64) => (bits as u64) << 32,
            (&Value::Int(bits @ 65..=0xffff_ffff), Kind::Signed, 64) => bits as i32 as u64,
            (&Value::Int(bits), ..) => bits as u64,
            (&Value::Float(number), _, 64) => number.to_bits(),
            (&Value::Float(number), Kind::Float, 16) => F16.nearest(number).into(),
            // Processors differ in the half from which they take it.
            (&Value::Float(number), Kind::Brain, 16) => u64::from(BF16.nearest(number)) * 0x1_0001,
            (&Value::Float(number), ..) => (number as f32).to_bits().into(),
            (Value::Off, ..) => 0,
            _ => return None,
        })
    }
}

/// A mnemonic without its unit, and without the words that change no result.
#[derive(Clone, Debug)]
pub struct Name {
    pub stem: String,
    /// The type words at its end, with `_` before each.
    pub suffix: String,
    /// Also that of a third source.
    pub result: Type,
    pub source: Type,
}

impl Name {
    pub fn parse(mnemonic: &str) -> Self {
        let is_noise = |word: &&str| matches!(*word, "nc" | "num" | "dual" | "co");
        let words: Vec<&str> = mnemonic
            .split('_')
            .skip(1)
            .filter(|word| !is_noise(word))
            .collect();
        let types: Vec<Type> = words
            .iter()
            .rev()
            .take(2)
            .map_while(|word| Type::parse(word))
            .collect();
        let (stem, suffix) = words.split_at(words.len() - types.len());
        Self {
            stem: stem.join("_"),
            suffix: suffix.iter().flat_map(|word| ["_", word]).collect(),
            result: types.last().copied().unwrap_or(Type::WORD),
            source: types.first().copied().unwrap_or(Type::WORD),
        }
    }

    pub fn with_stem(&self, stem: &str) -> Self {
        Self {
            stem: stem.into(),
            ..self.clone()
        }
    }

    /// The name of its row, or of a variant such as `+clamp`.
    pub fn key(&self, variant: &str) -> String {
        format!("{}{variant}{}", self.stem, self.suffix)
    }

    pub fn operand(&self, index: usize) -> Type {
        if index == 2 { self.result } else { self.source }
    }
}
