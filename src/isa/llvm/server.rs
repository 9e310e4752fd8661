//! The helper process's side: it decodes each distinct encoding once.
//!
//! All numbers are u32, and bytes follow their length. The helper opens with its reason for not
//! working, or no bytes. A request is flags, a processor and code. The answer is [`READY`], then
//! per instruction its number, or [`NEW`] with the size and the text, which takes the next number.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use foldhash::fast::FixedState;

use super::binding::{Api, Disassembler, leave_on_crash};
use crate::isa::instruction::undecoded_size;
use crate::isa::{Family, Target};

pub const WAVE64: u32 = 1;
/// Answer after each instruction, so that a crash shows which one it was.
pub const STEPWISE: u32 = 2;
/// Number the instructions from 0 again.
pub const FORGET: u32 = 4;

pub const NEW: u32 = u32::MAX;
pub const READY: u32 = u32::MAX - 1;

const LONGEST_REMEMBERED: usize = 12;
const LONGEST_ENCODING: usize = 32;

/// Standard input is a socket to the parent.
pub fn serve(library: &Path) -> io::Result<()> {
    leave_on_crash();
    let socket = &UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut input, mut output) = (
        BufReader::new(socket),
        BufWriter::with_capacity(1 << 16, socket),
    );
    let api = Api::load(library);
    write_bytes(
        &mut output,
        api.as_ref().err().map_or(&[], |why| why.as_bytes()),
    )?;
    output.flush()?;
    let api = api.map_err(io::Error::other)?;
    let mut contexts: Vec<(Vec<u8>, bool, Context)> = Vec::new();
    let mut memory = Memory::default();
    loop {
        let flags = read_number(&mut input)?;
        let (processor, code) = (read_bytes(&mut input)?, read_bytes(&mut input)?);
        let is_wave64 = flags & WAVE64 != 0;
        if flags & FORGET != 0 {
            memory.numbers.clear();
            memory.count = 0;
        }
        let known = contexts
            .iter()
            .position(|it| it.0 == processor && it.1 == is_wave64);
        let index = known.unwrap_or(contexts.len());
        if known.is_none() {
            let context = Context::new(&api, &processor, is_wave64, index as u32);
            contexts.push((
                processor,
                is_wave64,
                context.ok_or(io::ErrorKind::Unsupported)?,
            ));
        }
        write_number(&mut output, READY)?;
        let mut rest = &code[..];
        while !rest.is_empty() {
            if flags & STEPWISE != 0 {
                output.flush()?;
            }
            rest = &rest[memory.answer(&contexts[index].2, rest, &mut output)?..];
        }
        output.flush()?;
    }
}

struct Context {
    disassembler: Disassembler,
    family: Family,
    id: u32,
}

impl Context {
    fn new(api: &Api, processor: &[u8], is_wave64: bool, id: u32) -> Option<Self> {
        let target = Target::parse(str::from_utf8(processor).ok()?)?;
        Some(Self {
            disassembler: api.disassembler(&target, is_wave64)?,
            family: target.family,
            id,
        })
    }

    fn key(&self, encoding: &[u8]) -> u128 {
        let mut bytes = [0; 16];
        bytes[..encoding.len()].copy_from_slice(encoding);
        u128::from_le_bytes(bytes) | u128::from(self.id << 8 | encoding.len() as u32) << 96
    }
}

#[derive(Default)]
struct Memory {
    numbers: HashMap<u128, u32, FixedState>,
    count: u32,
    text: Vec<u8>,
}

impl Memory {
    /// Answers for the first instruction of `code`, and gives its size.
    fn answer(
        &mut self,
        context: &Context,
        code: &[u8],
        output: &mut impl Write,
    ) -> io::Result<usize> {
        for size in [4, 8, LONGEST_REMEMBERED] {
            if let Some(&number) = code
                .get(..size)
                .and_then(|it| self.numbers.get(&context.key(it)))
            {
                return write_number(output, number).map(|()| size);
            }
        }
        let window = &code[..code.len().min(LONGEST_ENCODING)];
        let mut size = context.disassembler.decode(window, &mut self.text);
        if let Some(other) = as_llvm_22_encodes(window, context.family).filter(|_| size == 0) {
            size = context.disassembler.decode(&other, &mut self.text);
        }
        let decoded = String::from_utf8_lossy(&self.text);
        let mut text = decoded.split([';', '\n']).next().unwrap_or_default().trim();
        let unknown;
        if size == 0 || size > code.len() || text.is_empty() {
            (size, unknown) = unknown_instruction(code, context.family);
            text = &unknown;
        } else if size <= LONGEST_REMEMBERED && !depends_on_what_follows(text) {
            self.numbers.insert(context.key(&code[..size]), self.count);
        }
        self.count += 1;
        write_number(output, NEW)?;
        write_number(output, size as u32)?;
        write_bytes(output, text.as_bytes()).map(|()| size)
    }
}

/// The scale load of a gfx1250 WMMA has a third source that it does not use. LLVM 22 decodes only
/// `v0` there, and later compilers write the constant 0.
fn as_llvm_22_encodes(code: &[u8], family: Family) -> Option<Vec<u8>> {
    const THIRD_SOURCE: u64 = 0x1ff << 50;
    let first = u64::from_le_bytes(*code.first_chunk()?);
    let is_scale_load =
        family == Family::Gfx1250 && matches!(first >> 16 & 0xffff, 0xcc35 | 0xcc3a);
    is_scale_load.then(|| {
        [
            &(first & !THIRD_SOURCE | 0x100 << 50).to_le_bytes(),
            &code[8..],
        ]
        .concat()
    })
}

/// A scale load merges with a matrix instruction after it. And LLVM falls back on a shorter
/// encoding with an invalid operand, shown as a comment, when the longer one does not decode.
fn depends_on_what_follows(text: &str) -> bool {
    text.contains("_ld_scale") || text.contains("/*")
}

/// The size and the text of what starts `code`, when LLVM cannot decode it.
pub fn unknown_instruction(code: &[u8], family: Family) -> (usize, String) {
    let first = code
        .first_chunk()
        .map_or(0, |word| u32::from_le_bytes(*word));
    let size = undecoded_size(first, family).min(code.len());
    let words = code[..size].chunks(4).map(|word| {
        let value = word
            .iter()
            .rev()
            .fold(0_u32, |value, &byte| value << 8 | u32::from(byte));
        format!("{value:#010x}")
    });
    (
        size,
        format!("unknown {}", words.collect::<Vec<_>>().join(", ")),
    )
}

pub fn write_number(output: &mut impl Write, number: u32) -> io::Result<()> {
    output.write_all(&number.to_le_bytes())
}

pub fn write_bytes(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    write_number(
        output,
        u32::try_from(bytes.len()).map_err(io::Error::other)?,
    )?;
    output.write_all(bytes)
}

pub fn read_number(input: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    input
        .read_exact(&mut bytes)
        .map(|()| u32::from_le_bytes(bytes))
}

pub fn read_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; read_number(input)? as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}
