//! Encodes the few instructions that probes are made of, for CDNA 3 and 4 and for gfx12.

use crate::isa::Family;

/// The opcodes on CDNA and on gfx12.
#[derive(Clone, Copy)]
pub struct Op(u32, u32);

/// Scalar, with two sources.
pub mod s {
    use super::Op;

    pub const ADD: Op = Op(0, 0);
    pub const SUB: Op = Op(1, 1);
    pub const ADD_CARRY: Op = Op(4, 4);
    pub const SUB_BORROW: Op = Op(5, 5);
    pub const MIN: Op = Op(7, 19);
    pub const SELECT: Op = Op(10, 48);
    pub const AND: Op = Op(12, 22);
    pub const OR: Op = Op(14, 24);
    pub const LEFT: Op = Op(28, 8);
    pub const RIGHT: Op = Op(30, 10);
    pub const SIGNED_RIGHT: Op = Op(32, 12);
    pub const MUL: Op = Op(36, 44);
}

/// Scalar comparisons, and the branches that follow them.
pub mod test {
    use super::Op;

    pub const EQUAL: Op = Op(6, 6);
    pub const UNEQUAL: Op = Op(7, 7);
    pub const LESS: Op = Op(10, 10);
    pub const ALWAYS: Op = Op(2, 32);
    pub const IF_FALSE: Op = Op(4, 33);
    pub const IF_TRUE: Op = Op(5, 34);
}

/// Vector, with any first source and a register as the second. A shift takes its distance first.
pub mod v {
    use super::Op;

    pub const MIN: Op = Op(14, 19);
    pub const LEFT: Op = Op(18, 24);
    pub const AND: Op = Op(19, 27);
    pub const OR: Op = Op(20, 28);
    pub const ADD: Op = Op(52, 37);
}

/// Vector, with up to three sources, of which one may be a scalar register and none a literal.
pub mod v3 {
    use super::Op;

    pub const SELECT: Op = Op(0x100, 0x101);
    pub const FIELD: Op = Op(0x1c8, 0x210);
    pub const ALIGN: Op = Op(0x1ce, 0x216);
    pub const MIN: Op = Op(0x1d2, 0x21b);
    pub const XOR_ADD: Op = Op(0x1f3, 0x245);
    pub const MUL: Op = Op(0x285, 0x32c);
    pub const COUNT_LOW: Op = Op(0x28c, 0x31f);
    pub const COUNT_HIGH: Op = Op(0x28d, 0x320);
    pub const LESS: Op = Op(0xc9, 0x49);
    pub const EQUAL: Op = Op(0xca, 0x4a);
    pub const UNEQUAL: Op = Op(0xcd, 0x4d);
}

pub const SWAP: Op = Op(64, 51);
pub const ATOMIC_ADD: Op = Op(66, 53);
pub const EXEC: u8 = 126;
pub const SHARED_BASE: u8 = 235;
pub const CODE_END: u32 = 0xbf9f_0000;
pub const NOP: u32 = 0xbf80_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    S(u8),
    V(u16),
    N(u32),
    /// A literal whatever its value, so that it can be changed later.
    Literal(u32),
}

use Source::{Literal, N, S, V};

/// A register that holds data. On CDNA that may be an accumulator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Data {
    pub number: u16,
    pub is_accumulator: bool,
}

impl From<u16> for Data {
    fn from(number: u16) -> Self {
        Self {
            number,
            is_accumulator: false,
        }
    }
}

/// A pair of scalar registers, plus a vector register, plus less than 4 KiB.
#[derive(Clone, Copy)]
pub struct Place(pub u8, pub u16, pub i32);

pub struct Assembler {
    pub words: Vec<u32>,
    pub family: Family,
    pub is_wave64: bool,
    /// The scalar registers whose new values the hardware may not hand on yet.
    unsettled: u128,
}

impl Assembler {
    pub fn new(family: Family, is_wave64: bool) -> Self {
        Self {
            words: Vec::new(),
            family,
            is_wave64,
            unsettled: 0,
        }
    }

    pub fn is_gfx12(&self) -> bool {
        self.family >= Family::Rdna4
    }

    fn of(&self, op: Op) -> u32 {
        if self.is_gfx12() { op.1 } else { op.0 }
    }

    pub fn m0(&self) -> Source {
        S(124 + u8::from(self.is_gfx12()))
    }

    /// `words` gets the fields of the sources. A literal follows what it gives.
    fn emit<const COUNT: usize>(
        &mut self,
        is_vector: bool,
        sources: [Source; COUNT],
        words: impl Fn([u32; COUNT]) -> Vec<u32>,
    ) {
        let is_unsettled = |source: &Source| matches!(*source, S(number @ ..EXEC) if self.unsettled >> number & 3 != 0);
        if sources.iter().any(is_unsettled) && (is_vector || self.is_gfx12()) {
            self.control(Op(0, 8), if self.is_gfx12() { 0 } else { 1 });
            self.unsettled = 0;
        }
        let mut literal = None;
        let fields = sources.map(|source| match source {
            S(number) => number.into(),
            V(number) => 256 + u32::from(number),
            N(number @ 0..=64) => 128 + number,
            N(number @ 0xffff_fff0..) => 192 + number.wrapping_neg(),
            N(0x4000_0000) => 244,
            N(number) | Literal(number) => {
                literal = Some(number);
                255
            }
        });
        self.words.extend(words(fields).into_iter().chain(literal));
    }

    /// CDNA hands on late what a vector instruction writes, and RDNA 4 what any does.
    fn wrote(&mut self, register: u8, is_vector: bool) {
        if register < EXEC && (self.family == Family::Rdna4 || is_vector && !self.is_gfx12()) {
            self.unsettled |= 3 << register;
        }
    }

    /// A probe may be reached from anywhere. On gfx1250 the kernel's accesses may also still need EXEC.
    pub fn begin_probe(&mut self) {
        self.resume_probe();
        self.wait_for_operands();
    }

    /// Where two ways through a probe meet.
    pub fn resume_probe(&mut self) {
        self.unsettled = if self.family == Family::Rdna4 {
            u128::MAX
        } else {
            0
        };
    }

    fn wait_for_operands(&mut self) {
        if self.family == Family::Gfx1250 {
            self.control(Op(0, 69), 0);
        }
    }

    pub fn scalar(&mut self, op: Op, to: u8, a: Source, b: Source) {
        let start = 0x8000_0000 | self.of(op) << 23 | u32::from(to) << 16;
        self.emit(false, [a, b], |[a, b]| vec![start | b << 8 | a]);
        self.wrote(to, false);
    }

    fn unary(&mut self, op: Op, to: u8, from: Source) {
        let start = 0xbe80_0000 | u32::from(to) << 16 | self.of(op) << 8;
        self.emit(false, [from], |[from]| vec![start | from]);
        self.wrote(to, false);
    }

    pub fn set(&mut self, to: u8, from: Source) {
        self.unary(Op(0, 0), to, from);
    }

    pub fn set_pair(&mut self, to: u8, from: Source) {
        self.unary(Op(1, 1), to, from);
    }

    /// One register or two, as a mask of lanes needs.
    pub fn set_mask(&mut self, to: u8, from: Source) {
        self.unary(if self.is_wave64 { Op(1, 1) } else { Op(0, 0) }, to, from);
    }

    /// Keeps EXEC in `saved`, and turns all lanes on. It changes SCC.
    pub fn enable_all(&mut self, saved: u8) {
        self.unary(Op(33, 34 + u32::from(self.is_wave64)), saved, N(u32::MAX));
    }

    /// Returns the word whose address the registers get.
    pub fn get_pc(&mut self, to: u8) -> usize {
        self.unary(Op(28, 71), to, S(0));
        self.words.len()
    }

    pub fn set_pc(&mut self, from: u8) {
        self.unary(Op(29, 72), 0, S(from));
    }

    /// The kernel's own jump or call, to the address in other registers.
    pub fn jump_like(&mut self, word: u32, from: u8) {
        self.emit(false, [S(from)], |[from]| vec![word & !0xff | from]);
    }

    pub fn compare(&mut self, op: Op, a: Source, b: Source) {
        let start = 0xbf00_0000 | self.of(op) << 16;
        self.emit(false, [a, b], |[a, b]| vec![start | b << 8 | a]);
    }

    pub fn has_any_lane(&mut self, mask: u8) {
        self.compare(
            if self.is_wave64 {
                Op(19, 17)
            } else {
                test::UNEQUAL
            },
            S(mask),
            N(0),
        );
    }

    fn control(&mut self, op: Op, operand: u32) {
        self.words.push(0xbf80_0000 | self.of(op) << 16 | operand);
    }

    /// Returns what [`Self::aim`] needs.
    pub fn branch(&mut self, op: Op) -> usize {
        self.control(op, 0);
        self.words.len() - 1
    }

    /// `None` if the branch does not reach that far.
    pub fn aim(&mut self, branch: usize, target: usize) -> Option<()> {
        let distance = i16::try_from(target as i64 - branch as i64 - 1).ok()?;
        self.words[branch] = self.words[branch] & !0xffff | u32::from(distance as u16);
        Some(())
    }

    /// Aims a short branch at the next instruction.
    pub fn land(&mut self, branch: usize) {
        self.aim(branch, self.words.len());
    }

    /// For about 64 cycles each.
    pub fn sleep(&mut self, periods: u32) {
        self.control(Op(14, 3), periods);
    }

    pub fn wait_for_loads(&mut self) {
        self.control(Op(12, 64), if self.is_gfx12() { 0 } else { 0x0f70 });
    }

    pub fn wait_for_lds(&mut self) {
        self.control(Op(12, 70), if self.is_gfx12() { 0 } else { 0xc07f });
    }

    pub fn wait_for_scalars(&mut self) {
        self.control(Op(12, 71), if self.is_gfx12() { 0 } else { 0xc07f });
    }

    pub fn load_16_scalars(&mut self, to: u8, from: u8) {
        let registers = u32::from(to) << 6 | u32::from(from / 2);
        let words = match self.is_gfx12() {
            true => [0xf400_8000 | registers, 124 << 25],
            false => [0xc012_0000 | registers, 0],
        };
        self.emit(false, [S(from)], |_| words.into());
    }

    pub fn copy(&mut self, to: u16, from: Source) {
        self.emit(true, [from], |[from]| {
            vec![0x7e00_0200 | u32::from(to) << 17 | from]
        });
    }

    pub fn read_accumulator(&mut self, to: u16, from: u16) {
        self.words
            .extend([0xd3d8_4000 | u32::from(to), 0x1800_0100 | u32::from(from)]);
    }

    pub fn first_lane(&mut self, to: u8, from: u16) {
        self.words
            .push(0x7e00_0500 | u32::from(to) << 17 | u32::from(from));
        self.wrote(to, true);
    }

    pub fn vector(&mut self, op: Op, to: u16, a: Source, b: u16) {
        let start = self.of(op) << 25 | u32::from(to) << 17 | u32::from(b) << 9;
        self.emit(true, [a], |[a]| vec![start | a]);
    }

    pub fn vector3<const COUNT: usize>(&mut self, op: Op, to: u16, sources: [Source; COUNT]) {
        let start = if self.is_gfx12() {
            0xd400_0000
        } else {
            0xd000_0000
        } | self.of(op) << 16;
        let joined =
            |fields: [u32; COUNT]| fields.iter().rev().fold(0, |all, field| all << 9 | field);
        self.emit(true, sources, |fields| {
            vec![start | u32::from(to), joined(fields)]
        });
    }

    pub fn compare_lanes(&mut self, op: Op, mask: u8, a: Source, b: Source) {
        self.vector3(op, mask.into(), [a, b]);
        self.wrote(mask, true);
    }

    /// On gfx12 a workgroup may have two caches, so its accesses go past them.
    fn global(
        &mut self,
        op: Op,
        Place(base, index, offset): Place,
        to: u16,
        data: Data,
        returns: bool,
    ) {
        let [op, pair, index, to, from] = [
            self.of(op),
            base.into(),
            index.into(),
            to.into(),
            data.number.into(),
        ];
        let (offset, returns) = (offset as u32, u32::from(returns));
        let words = match self.is_gfx12() {
            true => vec![
                0xee00_0000 | op << 14 | pair,
                to | 1 << 18 | returns << 20 | from << 23,
                index | offset << 8,
            ],
            false => vec![
                0xdc00_8000 | op << 18 | returns << 16 | offset & 0x1fff,
                index | from << 8 | pair << 16 | u32::from(data.is_accumulator) << 23 | to << 24,
            ],
        };
        self.emit(true, [S(base)], |_| words.clone());
        self.wait_for_operands();
    }

    pub fn load(&mut self, to: u16, dwords: u32, from: Place) {
        self.global(Op(19 + dwords, 19 + dwords), from, to, 0.into(), false);
    }

    pub fn store(&mut self, to: Place, dwords: u32, data: impl Into<Data>) {
        self.global(Op(27 + dwords, 25 + dwords), to, 0, data.into(), false);
    }

    pub fn atomic(&mut self, op: Op, old: u16, place: Place, data: u16) {
        self.global(op, place, old, data.into(), true);
    }

    /// Of 1, 2 or 4 bytes.
    pub fn read_lds(&mut self, to: u16, bytes: u32, address: u16, offset: u16) {
        let op = [58, 60, 54][bytes.ilog2() as usize] << (17 + u32::from(self.is_gfx12()));
        self.words.extend([
            0xd800_0000 | op | u32::from(offset),
            u32::from(to) << 24 | u32::from(address),
        ]);
    }

    /// Turns the device's scope into the workgroup's, in the words of an access or a fence.
    pub fn narrow(&self, words: &mut [u32]) {
        match words {
            [_, second, ..] if self.is_gfx12() => *second = *second & !(3 << 18) | 1 << 18,
            [flat, ..] if *flat >> 26 == 0x37 => *flat = *flat & !(1 << 25) | 1 << 16,
            [buffer, ..] => *buffer = *buffer & !(1 << 15) | 1 << 14,
            [] => {}
        }
    }
}
