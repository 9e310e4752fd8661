//! Operands and modifiers, parsed from LLVM's syntax.

use super::{Class, Opcode};

/// Gives the value of an expression that is not a plain number.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Option<i64>;

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub value: Value,
    /// `-v1` or `neg(1)`. A negative number is not negated.
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Register(Register),
    /// As printed: -1 and 0xffffffff differ.
    Int(i64),
    Float(f64),
    Special(Special),
    Off,
    /// Such as `hwreg(HW_REG_MODE, 4, 2)`, or a symbol that is not defined.
    Other(Box<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub file: RegisterFile,
    pub first: u16,
    pub count: u16,
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterFile {
    Sgpr,
    Vgpr,
    Agpr,
    Ttmp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Vcc,
    VccLo,
    VccHi,
    Exec,
    ExecLo,
    ExecHi,
    M0,
    Null,
    Scc,
    Vccz,
    Execz,
    FlatScratch,
    FlatScratchLo,
    FlatScratchHi,
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    FlatScratchBaseLo,
    FlatScratchBaseHi,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Modifier {
    pub name: Box<str>,
    pub value: ModifierValue,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ModifierValue {
    Flag,
    Int(i64),
    List(Vec<i64>),
    Text(Box<str>),
}

pub(super) fn parse(
    text: &str,
    opcode: &Opcode,
    resolve: Resolve<'_>,
) -> (Vec<Operand>, Vec<Modifier>) {
    let has_counters = opcode.class == Class::Wait || &*opcode.mnemonic == "s_delay_alu";
    if has_counters && text.contains('(') {
        let counters = split_outside_brackets(text, b" \t,&|");
        return (
            Vec::new(),
            counters.map(|word| modifier(word, resolve)).collect(),
        );
    }
    let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
    for piece in split_outside_brackets(text, b",") {
        for (position, word) in words(piece).iter().enumerate() {
            let is_named = split_outside_brackets(word, b":").nth(1).is_some();
            if position > 0 || is_named || opcode.class == Class::CacheFence {
                modifiers.push(modifier(word, resolve));
            } else {
                operands.push(operand(word, resolve));
            }
        }
    }
    (operands, modifiers)
}

/// The parts that are not empty, trimmed.
fn split_outside_brackets<'a>(text: &'a str, separators: &[u8]) -> impl Iterator<Item = &'a str> {
    let mut depth = 0_i32;
    let separates = move |c: char| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth == 0 && c.is_ascii() && separators.contains(&(c as u8))
    };
    text.split(separates)
        .map(str::trim)
        .filter(|part| !part.is_empty())
}

/// Splits at spaces, except those round an operator, as in `offset:base + 4`.
fn words(piece: &str) -> Vec<String> {
    const OPERATORS: [char; 8] = ['+', '-', '*', '/', '&', '<', '>', ':'];
    let mut words: Vec<String> = Vec::new();
    for word in split_outside_brackets(piece, b" \t") {
        match words.last_mut() {
            Some(last) if last.ends_with(OPERATORS) || word.starts_with(OPERATORS) => *last += word,
            _ => words.push(word.to_owned()),
        }
    }
    words
}

fn operand(word: &str, resolve: Resolve<'_>) -> Operand {
    let negated = word.strip_prefix('-').filter(|rest| {
        rest.starts_with('|') || rest.starts_with("abs(") || named_value(rest, resolve).is_some()
    });
    let negated = negated.or_else(|| argument_of("neg", word));
    let word = negated.unwrap_or(word);
    let barred = word
        .strip_prefix('|')
        .and_then(|rest| rest.strip_suffix('|'));
    let absolute = barred.or_else(|| argument_of("abs", word));
    let word = absolute.unwrap_or(word);
    let extended = argument_of("sext", word);
    Operand {
        value: value(extended.unwrap_or(word), resolve),
        neg: negated.is_some(),
        abs: absolute.is_some(),
        sext: extended.is_some(),
    }
}

fn argument_of<'a>(function: &str, word: &'a str) -> Option<&'a str> {
    word.strip_prefix(function)?
        .strip_prefix('(')?
        .strip_suffix(')')
}

fn value(word: &str, resolve: Resolve<'_>) -> Value {
    let word = argument_of("lit", word)
        .or(argument_of("lit64", word))
        .unwrap_or(word);
    let float = || {
        let is_numeral = word
            .trim_start_matches('-')
            .starts_with(|c: char| c.is_ascii_digit());
        word.parse().ok().filter(|_| is_numeral).map(Value::Float)
    };
    named_value(word, resolve)
        .or_else(|| integer(word).map(Value::Int))
        .or_else(float)
        .or_else(|| resolve(word).map(Value::Int))
        .unwrap_or_else(|| Value::Other(word.into()))
}

fn named_value(word: &str, resolve: Resolve<'_>) -> Option<Value> {
    let special = match word.strip_prefix("src_").unwrap_or(word) {
        "off" => return Some(Value::Off),
        "vcc" => Special::Vcc,
        "vcc_lo" => Special::VccLo,
        "vcc_hi" => Special::VccHi,
        "exec" => Special::Exec,
        "exec_lo" => Special::ExecLo,
        "exec_hi" => Special::ExecHi,
        "m0" => Special::M0,
        "null" => Special::Null,
        "scc" => Special::Scc,
        "vccz" => Special::Vccz,
        "execz" => Special::Execz,
        "flat_scratch" => Special::FlatScratch,
        "flat_scratch_lo" => Special::FlatScratchLo,
        "flat_scratch_hi" => Special::FlatScratchHi,
        "shared_base" => Special::SharedBase,
        "shared_limit" => Special::SharedLimit,
        "private_base" => Special::PrivateBase,
        "private_limit" => Special::PrivateLimit,
        "flat_scratch_base_lo" => Special::FlatScratchBaseLo,
        "flat_scratch_base_hi" => Special::FlatScratchBaseHi,
        _ => return register(word, resolve).map(Value::Register),
    };
    Some(Value::Special(special))
}

fn register(word: &str, resolve: Resolve<'_>) -> Option<Register> {
    let (word, half) = match word.rsplit_once('.') {
        Some((word, "l")) => (word, Some(Half::Low)),
        Some((word, "h")) => (word, Some(Half::High)),
        _ => (word, None),
    };
    let (prefix, numbers) = word.split_at(word.find(|c: char| !c.is_ascii_lowercase())?);
    let file = match prefix {
        "v" => RegisterFile::Vgpr,
        "s" => RegisterFile::Sgpr,
        "a" | "acc" => RegisterFile::Agpr,
        "ttmp" => RegisterFile::Ttmp,
        _ => return None,
    };
    let (first, count) = match numbers.strip_prefix('[') {
        Some(range) => {
            let range = range.strip_suffix(']')?;
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let index = |text| u16::try_from(number(text, resolve)?).ok();
            let first = index(first)?;
            (first, index(last)?.checked_sub(first)?.checked_add(1)?)
        }
        None if numbers.starts_with('+') => return None,
        None => (numbers.parse().ok()?, 1),
    };
    Some(Register {
        file,
        first,
        count,
        half,
    })
}

fn modifier(word: &str, resolve: Resolve<'_>) -> Modifier {
    let called = || word.strip_suffix(')')?.split_once('(');
    let Some((name, text)) = word.split_once(':').or_else(called) else {
        return Modifier {
            name: word.into(),
            value: ModifierValue::Flag,
        };
    };
    let list = || {
        let items = text.strip_prefix('[')?.strip_suffix(']')?.split(',');
        items
            .map(|item| number(item, resolve))
            .collect::<Option<_>>()
    };
    let value = list()
        .map(ModifierValue::List)
        .or_else(|| number(text, resolve).map(ModifierValue::Int))
        .unwrap_or_else(|| ModifierValue::Text(text.into()));
    Modifier {
        name: name.into(),
        value,
    }
}

fn number(text: &str, resolve: Resolve<'_>) -> Option<i64> {
    integer(text.trim()).or_else(|| resolve(text))
}

/// A number as the assembler reads it. One of 64 bits wraps round.
pub fn integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let value = magnitude.ok()? as i64;
    Some(if digits.len() < text.len() {
        value.wrapping_neg()
    } else {
        value
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{Family, Instruction};

    fn parsed(text: &str) -> Instruction {
        Instruction::parse(text, Family::Rdna4)
    }

    fn values(instruction: &Instruction) -> Vec<Value> {
        instruction
            .operands()
            .iter()
            .map(|operand| operand.value.clone())
            .collect()
    }

    fn vgprs(first: u16, count: u16, half: Option<Half>) -> Value {
        Value::Register(Register {
            file: RegisterFile::Vgpr,
            first,
            count,
            half,
        })
    }

    #[test]
    fn operands_are_told_from_modifiers() {
        let load = parsed("global_load_b64 v[2:3], v1, off offset:-16 scope:SCOPE_SE nv");
        assert_eq!(
            values(&load),
            [vgprs(2, 2, None), vgprs(1, 1, None), Value::Off]
        );
        assert_eq!(load.number("offset"), Some(-16));
        assert_eq!(
            load.modifier("scope"),
            Some(&ModifierValue::Text("SCOPE_SE".into()))
        );
        assert!(load.flag("nv") && parsed("buffer_wbl2 sc1").flag("sc1"));
        let wait = parsed("s_waitcnt vmcnt(2) & lgkmcnt(0)");
        assert_eq!(
            (wait.number("vmcnt"), wait.number("lgkmcnt")),
            (Some(2), Some(0))
        );
    }

    #[test]
    fn a_minus_negates_registers_but_belongs_to_numbers() {
        let fma = parsed("v_fma_f16 v1.h, -|v2.l|, -4, -0.5 op_sel:[0,1,0]");
        let halves = [vgprs(1, 1, Some(Half::High)), vgprs(2, 1, Some(Half::Low))];
        assert_eq!(
            values(&fma),
            [&halves[..], &[Value::Int(-4), Value::Float(-0.5)]].concat()
        );
        let signs: Vec<_> = fma.operands().iter().map(|it| (it.neg, it.abs)).collect();
        assert_eq!(
            signs,
            [(false, false), (true, true), (false, false), (false, false)]
        );
        assert_eq!(
            fma.modifier("op_sel"),
            Some(&ModifierValue::List(vec![0, 1, 0]))
        );
    }

    #[test]
    fn a_pair_has_two_halves() {
        let pair = parsed("v_dual_mov_b32 v4, 0 :: v_dual_and_b32 v1, 0xff, v1");
        assert_eq!(values(&pair), [vgprs(4, 1, None), Value::Int(0)]);
        let second = pair.second().unwrap();
        assert_eq!(
            (second.mnemonic(), &values(second)[1]),
            ("v_dual_and_b32", &Value::Int(255))
        );
        assert_eq!(pair.size(), 12);
    }
}
