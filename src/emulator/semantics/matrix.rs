//! Matrix products. A layout is a set of tables here, which `lower` works out once.
//!
//! The operands are first widened to arrays of [element][lane]. In every layout, the lanes that hold
//! a column of A, a row of B or a row of D lie side by side, so a row of D is a sum of vectors.
//! Sums are taken in the order of k, each term fused, in the accumulator's precision or in singles.

use std::cell::RefCell;

use super::formats::{BF16, F16, Format, block_scale, brain_bits, half_bits, half_value};
use crate::emulator::registers::{Registers, Row, RowId, ones};
use crate::emulator::vectors::vectorized;

/// No operand has more elements in a lane, and no product more terms.
pub const MOST_ELEMENTS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// A single of which 10 bits of the fraction count.
    Short,
    Double,
    Integer {
        width: u32,
        is_signed: bool,
    },
}

impl Element {
    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.width,
            Self::Short => 32,
            Self::Double => 64,
            Self::Integer { width, .. } => width,
        }
    }
}

/// An operand in the registers.
pub struct Fragment {
    pub first: RowId,
    pub element: Element,
    /// In each lane.
    pub count: usize,
    /// The bit of the first element, and the bits from one to the next.
    pub bits: (u32, u32),
    /// The value of each code, for floats of up to 8 bits.
    pub values: Option<Box<[f32; 256]>>,
    /// The lane that each lane reads in its own place.
    pub lanes: Option<[u8; 64]>,
    pub is_negated: bool,
    pub is_absolute: bool,
}

/// One scale for the elements of A or B that start at `at`, in each of their lanes.
pub struct Scale {
    pub at: u16,
    pub row: RowId,
    pub lane: usize,
    pub bit: u32,
    /// `None` for a plain exponent.
    pub format: Option<Format>,
}

/// A column of a sparse A, and the two bits that tell its place among four.
pub struct SparseColumn {
    pub at: u16,
    pub row: RowId,
    pub lane: usize,
    pub bit: u32,
}

/// Up to 16 neighbours in a row of D. Each number is an index into a widened operand.
#[derive(Clone, Copy)]
pub struct Strip {
    pub d: u16,
    pub a: u16,
    pub b: u16,
}

pub struct Product {
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    /// For each k, what it adds to a strip's indexes into A and B.
    pub terms: Vec<[u16; 2]>,
    /// A multiple of four.
    pub strips: Vec<Strip>,
    /// The rows of A and the columns of B in a block.
    pub side: usize,
    pub scales: [Vec<Scale>; 2],
    /// If there are any, `terms` count with an A of 64 lanes for each k.
    pub sparse: Vec<SparseColumn>,
    pub clamps: bool,
}

/// What is summed. Integers go as doubles, which hold their sums exactly.
trait Number: Copy + Default + std::ops::Neg<Output = Self> + std::ops::MulAssign + From<f32> {
    fn fused(self, factor: Self, sum: Self) -> Self;
    fn magnitude(self) -> Self;
    fn widen(fragment: &Fragment, registers: &Registers, index: usize, values: &mut [Self; 64]);
    fn narrow(product: &Product, registers: &mut Registers, index: usize, values: &[Self; 64]);
}

#[inline(always)]
fn fill<T>(values: &mut [T; 64], row: &Row, value: impl Fn(u32) -> T) {
    for (slot, &bits) in values.iter_mut().zip(&row.0) {
        *slot = value(bits);
    }
}

impl Fragment {
    #[inline(always)]
    fn place(&self, index: usize) -> (RowId, u32) {
        let bit = self.bits.0 + self.bits.1 * index as u32;
        (self.first + (bit / 32) as RowId, bit % 32)
    }

    #[inline(always)]
    fn widen<T: Number>(&self, registers: &Registers, values: &mut [[T; 64]]) {
        for (index, values) in values[..self.count].iter_mut().enumerate() {
            T::widen(self, registers, index, values);
            if let Some(lanes) = &self.lanes {
                let own = *values;
                *values = lanes.map(|lane| own[usize::from(lane)]);
            }
            if self.is_absolute {
                *values = values.map(T::magnitude);
            }
            if self.is_negated {
                *values = values.map(T::neg);
            }
        }
    }
}

impl Number for f32 {
    #[inline(always)]
    fn fused(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn widen(fragment: &Fragment, registers: &Registers, index: usize, values: &mut [Self; 64]) {
        let ((id, shift), width) = (fragment.place(index), fragment.element.width());
        let row = registers.row(id);
        match (&fragment.values, fragment.element) {
            (Some(table), _) => {
                for (lane, value) in values.iter_mut().enumerate() {
                    *value = table[registers.field(id, lane, shift, width) as usize % 256];
                }
            }
            (_, Element::Float(F16)) => fill(values, row, |bits| half_value(bits >> shift)),
            (_, Element::Float(BF16)) => {
                fill(values, row, |bits| Self::from_bits(bits >> shift << 16))
            }
            (_, Element::Short) => fill(values, row, |bits| Self::from_bits(bits >> 13 << 13)),
            _ => fill(values, row, Self::from_bits),
        }
    }

    #[inline(always)]
    fn narrow(product: &Product, registers: &mut Registers, index: usize, values: &[Self; 64]) {
        let (id, shift) = product.d.place(index);
        let pairs = registers.row_mut(id).0.iter_mut().zip(values);
        let with = |word: u32, half: u32| word & !(0xffff << shift) | half << shift;
        match product.d.element {
            Element::Float(F16) => {
                pairs.for_each(|(word, &value)| *word = with(*word, half_bits(value)))
            }
            Element::Float(BF16) => {
                pairs.for_each(|(word, &value)| *word = with(*word, brain_bits(value)))
            }
            _ => pairs.for_each(|(word, &value)| *word = super::kernel::Lane::bits(value) as u32),
        }
    }
}

impl Number for f64 {
    #[inline(always)]
    fn fused(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn widen(fragment: &Fragment, registers: &Registers, index: usize, values: &mut [Self; 64]) {
        let (id, shift) = fragment.place(index);
        let row = registers.row(id);
        if let Element::Integer { width, is_signed } = fragment.element {
            let (mask, sign) = (ones(width) as u32, u32::from(is_signed) << (width - 1));
            return fill(values, row, |bits| {
                ((bits >> shift & mask ^ sign).wrapping_sub(sign) as i32).into()
            });
        }
        for (lane, &high) in registers.row(id + 1).0.iter().enumerate() {
            values[lane] = Self::from_bits(u64::from(high) << 32 | u64::from(row.0[lane]));
        }
    }

    #[inline(always)]
    fn narrow(product: &Product, registers: &mut Registers, index: usize, values: &[Self; 64]) {
        let (id, _) = product.d.place(index);
        let mut set =
            |id: RowId, bits: &dyn Fn(f64) -> u32| registers.row_mut(id).0 = values.map(bits);
        match product.d.element {
            Element::Double => {
                set(id, &|value| super::kernel::Lane::bits(value) as u32);
                set(id + 1, &|value| {
                    (super::kernel::Lane::bits(value) >> 32) as u32
                });
            }
            _ if product.clamps => set(id, &|value| value as i32 as u32),
            _ => set(id, &|value| value as i64 as u32),
        }
    }
}

/// A, B, D and the dense form of a sparse A.
type Work<T> = [[[T; 64]; MOST_ELEMENTS]; 4];

fn new_work<T: Number>() -> RefCell<Box<Work<T>>> {
    let arrays = vec![[[T::default(); 64]; MOST_ELEMENTS]; 4];
    RefCell::new(
        arrays
            .try_into()
            .unwrap_or_else(|_| unreachable!("there are four")),
    )
}

thread_local! {
    static SINGLES: RefCell<Box<Work<f32>>> = new_work();
    static DOUBLES: RefCell<Box<Work<f64>>> = new_work();
}

vectorized! {
    fn in_singles(product: &Product, registers: &mut Registers, work: &mut Work<f32>) {
        product.compute(registers, work);
    }
}

vectorized! {
    fn in_doubles(product: &Product, registers: &mut Registers, work: &mut Work<f64>) {
        product.compute(registers, work);
    }
}

impl Product {
    /// It writes all lanes, whatever EXEC says.
    pub fn run(&self, registers: &mut Registers) {
        match self.d.element {
            Element::Float(_) => SINGLES.with_borrow_mut(|work| in_singles(self, registers, work)),
            _ => DOUBLES.with_borrow_mut(|work| in_doubles(self, registers, work)),
        }
    }

    #[inline(always)]
    fn compute<T: Number>(&self, registers: &mut Registers, [a, b, d, dense]: &mut Work<T>) {
        for (fragment, values) in [(&self.a, &mut *a), (&self.b, b), (&self.c, d)] {
            fragment.widen(registers, values);
        }
        let (mut a, b) = (a.as_flattened_mut(), b.as_flattened_mut());
        self.scale(registers, [a, b]);
        if !self.sparse.is_empty() {
            self.spread(registers, a, dense);
            a = dense.as_flattened_mut();
        }
        match self.side {
            4 => self.accumulate::<T, 4>(a, b, d.as_flattened_mut()),
            _ => self.accumulate::<T, 16>(a, b, d.as_flattened_mut()),
        }
        for (index, values) in d[..self.d.count].iter().enumerate() {
            T::narrow(self, registers, index, values);
        }
    }

    /// Four strips at a time, so that no addition waits for the one before it.
    #[inline(always)]
    fn accumulate<T: Number, const WIDTH: usize>(&self, a: &[T], b: &[T], d: &mut [T]) {
        let strip = |values: &[T], at: u16| -> [T; WIDTH] {
            *values[at as usize..]
                .first_chunk()
                .expect("a strip lies in its operand")
        };
        for strips in self.strips.as_chunks::<4>().0 {
            let [p, q, r, s] = strips;
            let mut sums = [strip(d, p.d), strip(d, q.d), strip(d, r.d), strip(d, s.d)];
            for &[from_a, from_b] in &self.terms {
                // The four are rows of one block, over the same columns.
                let right = strip(b, p.b + from_b);
                for (sum, own) in sums.iter_mut().zip(strips) {
                    let left = a[(own.a + from_a) as usize];
                    let mut lane = 0;
                    while lane < WIDTH {
                        sum[lane] = left.fused(right[lane], sum[lane]);
                        lane += 1;
                    }
                }
            }
            for (sum, own) in sums.iter().zip(strips) {
                d[own.d as usize..][..WIDTH].copy_from_slice(sum);
            }
        }
    }

    fn scale<T: Number>(&self, registers: &Registers, operands: [&mut [T]; 2]) {
        for (values, scales) in operands.into_iter().zip(&self.scales) {
            for scale in scales {
                for index in 0..self.side {
                    let byte = registers.field(scale.row, scale.lane + index, scale.bit, 8);
                    let factor = scale
                        .format
                        .map_or_else(|| block_scale(byte), |format| format.decode(byte));
                    values[usize::from(scale.at) + index] *= factor.into();
                }
            }
        }
    }

    fn spread<T: Number>(&self, registers: &Registers, packed: &[T], dense: &mut [[T; 64]]) {
        dense[..self.terms.len()].fill([T::default(); 64]);
        for (number, column) in self.sparse.iter().enumerate() {
            for (index, &value) in packed[column.at.into()..][..self.side].iter().enumerate() {
                let place = registers.field(column.row, column.lane + index, column.bit, 2);
                let slot = &mut dense[number / 2 * 4 + place as usize][index];
                *slot = value.fused(1.0.into(), *slot);
            }
        }
    }
}
