//! Works out where the elements of MFMA and WMMA operands lie.
//!
//! The layouts are those of AMD's matrix instruction calculator, and for gfx950 and gfx1250 those
//! that AMD's rocjitsu describes.

use super::builder::{Builder, DESTINATION, is_vector};
use super::name::{Kind, Type};
use crate::emulator::registers::row;
use crate::emulator::semantics::formats::{BF16, F32, Format};
use crate::emulator::semantics::matrix::{
    Element, Fragment, MOST_ELEMENTS, Product, Scale, SparseColumn, Strip,
};
use crate::isa::{Family, Operand, Value};

/// The formats that `cbsz`, `blgp` and `matrix_a_fmt` number.
const NUMBERED: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

#[derive(Clone, Copy)]
struct Shape {
    family: Family,
    wave_size: usize,
    rows: usize,
    columns: usize,
    depth: usize,
    blocks: usize,
    is_sparse: bool,
}

impl Shape {
    fn is_mfma(self) -> bool {
        self.family < Family::Rdna1
    }

    /// How many sets of lanes share out the values of k.
    fn groups(self) -> usize {
        match self.family {
            Family::Rdna3 => 1,
            _ => self.wave_size / (self.columns * self.blocks),
        }
    }

    /// The element and the first lane of index k, in an operand of `depth` such indexes. Runs of k go
    /// to the groups of lanes in turn.
    fn input(self, k: usize, depth: usize, width: u32, is_sparse_b: bool) -> (usize, usize) {
        let is_wide_wmma = !self.is_mfma() && self.wave_size == 64;
        let groups = if is_wide_wmma && width == 4 && depth == 16 {
            self.groups().min(2)
        } else {
            self.groups()
        };
        let (each, in_128_bits) = (depth / groups, 128 / width as usize);
        let run = match self.family {
            Family::Rdna4 if width == 16 => 4 << usize::from(is_sparse_b),
            Family::Gfx1250 if is_sparse_b => 2 * in_128_bits,
            _ if self.family == Family::Rdna3 => each,
            _ if width < 8 => 32,
            _ => in_128_bits,
        }
        .min(each);
        let mut group = k / run % groups;
        if is_wide_wmma && groups == 4 && width < 16 {
            group = group % 2 * 2 + group / 2;
        }
        (
            k / (run * groups) * run + k % run,
            group * self.columns * self.blocks,
        )
    }

    /// The element and the first lane of a row of C and D.
    fn output(self, block: usize, row: usize, width: u32) -> (usize, usize) {
        let side_by_side = self.wave_size / self.columns;
        match self.family {
            Family::Rdna3 => (row / side_by_side, row % side_by_side * 16),
            Family::Rdna4 if self.wave_size == 64 => (row % 4, row / 4 % 2 * 32 + row / 8 * 16),
            Family::Rdna4 | Family::Gfx1250 => (row / 16 * 8 + row % 8, row / 8 % 2 * 16),
            _ => {
                let height: usize = if width == 64 { 1 } else { 4 };
                let size = self.rows * self.columns;
                let blocks_in_register = (64 * height).div_ceil(size);
                let element =
                    block * (size / 64) + row / (height * side_by_side) * height + row % height;
                let group =
                    block % blocks_in_register + row / height % side_by_side * blocks_in_register;
                (element, group * self.columns)
            }
        }
    }

    fn strips(self, width: u32, a_elements: usize) -> Vec<Strip> {
        let mut strips = Vec::new();
        for block in 0..self.blocks {
            for column in (0..self.columns).step_by(16) {
                strips.extend((0..self.rows).map(|row| {
                    let (element, lane) = self.output(block, row, width);
                    // Rows that the lanes have no room for follow in further registers.
                    let a = row / self.columns * a_elements * 64 + row % self.columns;
                    Strip {
                        d: at((element, lane + column)),
                        a: (block * self.rows + a) as u16,
                        b: (block * self.columns + column) as u16,
                    }
                }));
            }
        }
        strips
    }
}

fn at((element, lane): (usize, usize)) -> u16 {
    (element * 64 + lane) as u16
}

/// The words of a mnemonic.
struct Spelling<'a> {
    shape: Shape,
    result: &'a str,
    inputs: Vec<&'a str>,
    /// How many values of k share a scale.
    scaled_by: Option<usize>,
}

impl<'a> Builder<'a> {
    fn spelling(&self) -> Option<Spelling<'a>> {
        let mut words = self
            .instruction
            .mnemonic()
            .split('_')
            .skip(1)
            .filter(|word| *word != "1k")
            .peekable();
        let is_sparse = words.next()?.starts_with('s');
        let scaled_by = words
            .next_if(|word| word.starts_with("scale"))
            .map(|word| word[5..].parse().unwrap_or(32));
        let result = words.next()?;
        let mut sizes = words.next()?.splitn(3, 'x');
        let (rows, columns, rest) = (
            sizes.next()?.parse().ok()?,
            sizes.next()?.parse().ok()?,
            sizes.next()?,
        );
        // Before gfx942, the type follows the depth directly.
        let (depth, joined) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(rest.len()),
        );
        words.next_if(|word| word.ends_with('b'));
        let inputs: Vec<&str> = words
            .chain([joined])
            .filter(|word| !word.is_empty())
            .collect();
        let (family, depth) = (self.context.family, depth.parse().ok()?);
        let registers = usize::from(super::builder::register_count(
            self.instruction.operands().first()?,
        ));
        let blocks = match family < Family::Rdna1 {
            true => {
                64 * registers
                    / (if result == "f64" { 2 } else { 1 })
                    / usize::max(rows * columns, 1)
            }
            false => 1,
        };
        let wave_size = self.context.wave_size as usize;
        let is_sound = matches!((rows, columns), (4, 4) | (16, 16) | (32, 32 | 16))
            && blocks > 0
            && wave_size.is_multiple_of(columns * blocks);
        let shape = Shape {
            family,
            wave_size,
            rows,
            columns,
            depth,
            blocks,
            is_sparse,
        };
        let fits = |depth: usize| {
            (1..=MOST_ELEMENTS).contains(&depth)
                && depth.is_multiple_of(shape.groups() << usize::from(is_sparse))
        };
        (is_sound && fits(depth)).then_some(Spelling {
            shape,
            result,
            inputs,
            scaled_by,
        })
    }

    /// The type of A, for `side` 0, or of B.
    fn element(&self, words: &[&str], side: usize) -> Option<Element> {
        let mut word = *words.get(side).or(words.first())?;
        if word == "f8f6f4" {
            let named = self
                .text(["matrix_a_fmt", "matrix_b_fmt"][side])
                .map(str::to_ascii_lowercase);
            let number =
                named.and_then(|named| NUMBERED.iter().position(|word| named.ends_with(word)));
            word = NUMBERED.get(
                number
                    .or(self.number(["cbsz", "blgp"][side]).map(|n| n as usize))
                    .unwrap_or(0),
            )?;
        }
        Some(match word {
            "f64" => Element::Double,
            "xf32" => Element::Short,
            "f4" => Element::Float(Format::named("fp4", self.context.family)?),
            "i8" | "i32" | "iu8" | "iu4" => Element::Integer {
                width: Type::parse(word)?.width,
                is_signed: !word.starts_with("iu") || self.is_listed("neg_lo", side),
            },
            _ => Element::Float(Format::named(word, self.context.family)?),
        })
    }

    /// `stride` is the bits from one element to the next.
    fn fragment(
        &mut self,
        operand: &Operand,
        slot: usize,
        element: Element,
        count: usize,
        stride: u32,
    ) -> Option<Fragment> {
        let registers = (count as u32 * stride).div_ceil(32) as u16;
        let (first, stride) = match slot {
            DESTINATION => (self.write_rows(operand, slot, registers, None)?, stride),
            _ if is_vector(operand) => (self.read_rows(operand, slot, registers)?, stride),
            _ => {
                let kind = if element == Element::Float(BF16) {
                    Kind::Brain
                } else {
                    Kind::Float
                };
                (
                    self.bits(operand, slot, Type::new(kind, element.width()))
                        .filter(|_| slot == 2)?,
                    0,
                )
            }
        };
        let values = match element {
            Element::Float(format) if format.width <= 8 => {
                Some(Box::new(std::array::from_fn(|code| {
                    format.decode(code as u32)
                })))
            }
            _ => None,
        };
        Some(Fragment {
            first,
            element,
            count,
            bits: (0, stride),
            values,
            lanes: None,
            is_negated: false,
            is_absolute: false,
        })
    }

    pub fn matrix(&mut self) -> Option<()> {
        let Spelling {
            shape,
            result,
            inputs,
            scaled_by,
        } = self.spelling()?;
        let [d, a, b, third, scales @ ..] = self.instruction.operands() else {
            return None;
        };
        let types = [self.element(&inputs, 0)?, self.element(&inputs, 1)?];
        let (c_type, d_type) = match result {
            "bf16f32" if !shape.is_sparse => (Element::Float(F32), Element::Float(BF16)),
            "bf16f32" => return None,
            _ => (self.element(&[result], 0)?, self.element(&[result], 0)?),
        };
        let is_float = |element| matches!(element, Element::Float(_) | Element::Short);
        types
            .iter()
            .all(|&element| is_float(element) == is_float(d_type))
            .then_some(())?;
        let depths = [shape.depth >> usize::from(shape.is_sparse), shape.depth];
        let input = |side: usize, k| {
            shape.input(
                k,
                depths[side],
                types[side].width(),
                shape.is_sparse && side == 1,
            )
        };
        let counts = [0, 1].map(|side| input(side, depths[side] - 1).0 + 1);
        let outputs = shape.rows * shape.columns * shape.blocks / shape.wave_size;
        let stride = |element: Element| {
            if shape.family == Family::Rdna3 {
                32
            } else {
                element.width()
            }
        };
        let addend = if shape.is_sparse {
            (d, DESTINATION)
        } else {
            (third, 2)
        };
        let mut product = Product {
            a: self.fragment(
                a,
                0,
                types[0],
                counts[0] * shape.rows / shape.columns,
                types[0].width(),
            )?,
            b: self.fragment(b, 1, types[1], counts[1], types[1].width())?,
            c: self.fragment(addend.0, addend.1, c_type, outputs, stride(c_type))?,
            d: self.fragment(d, DESTINATION, d_type, outputs, stride(d_type))?,
            terms: (0..shape.depth)
                .map(|k| {
                    [
                        at(if shape.is_sparse { (k, 0) } else { input(0, k) }),
                        at(input(1, k)),
                    ]
                })
                .collect(),
            strips: shape.strips(d_type.width(), counts[0]),
            side: shape.columns,
            scales: Default::default(),
            sparse: Vec::new(),
            clamps: self.flag("clamp"),
        };
        (product.a.count <= MOST_ELEMENTS).then_some(())?;
        if shape.is_sparse {
            product.sparse = self.sparse_columns(third, shape, types[0].width(), counts[0])?;
        } else if inputs != ["f8f6f4"] && shape.is_mfma() {
            self.broadcast_lanes(&mut product, shape)?;
        }
        if let (Some(size), [_, _]) = (scaled_by, scales) {
            for (side, scale) in scales.iter().enumerate() {
                let places = (0..shape.depth).map(|k| at(input(side, k)));
                product.scales[side] = self.scales(scale, side, shape, size, places, counts[0])?;
            }
        } else if scaled_by.is_some() || !scales.is_empty() {
            return None;
        }
        self.apply_signs(&mut product, shape)?;
        self.custom(move |registers| product.run(registers));
        Some(())
    }

    fn apply_signs(&self, product: &mut Product, shape: Shape) -> Option<()> {
        if matches!(product.d.element, Element::Integer { .. }) {
            return Some(());
        }
        for (side, fragment) in [&mut product.a, &mut product.b].into_iter().enumerate() {
            let [low, high] = ["neg_lo", "neg_hi"].map(|list| self.is_listed(list, side));
            (low == high || fragment.element.width() != 16).then_some(())?;
            fragment.is_negated = low || self.is_listed("neg", side);
        }
        product.c.is_negated = self.is_listed("neg_lo", 2) || self.is_listed("neg", 2);
        product.c.is_absolute = self.is_listed("neg_hi", 2);
        self.flag("op_sel_hi");
        if shape.family == Family::Rdna3 && self.is_listed("op_sel", 2) {
            (product.c.bits.0, product.d.bits.0) = (if product.c.bits.1 == 0 { 0 } else { 16 }, 16);
        }
        Some(())
    }

    /// `cbsz` and `abid` give one block's A to its neighbours, and `blgp` rearranges B.
    fn broadcast_lanes(&self, product: &mut Product, shape: Shape) -> Option<()> {
        let [size, chosen, pattern] =
            ["cbsz", "abid", "blgp"].map(|name| self.number(name).unwrap_or(0) as usize);
        if size != 0 {
            let span = Some(shape.rows << size.min(6)).filter(|&span| span <= 64)?;
            product.a.lanes = Some(std::array::from_fn(|lane| {
                (lane / span * span + (chosen * shape.rows + lane % shape.rows) % span) as u8
            }));
        }
        let source = |lane: usize| match pattern {
            1 | 2 => lane % 32 + 32 * (pattern - 1),
            3 => (lane + 16) % 64,
            _ => lane % 16 + 16 * (pattern % 4),
        };
        product.b.lanes = (pattern != 0).then(|| std::array::from_fn(|lane| source(lane) as u8));
        Some(())
    }

    /// A lane holds the indexes of its own elements, and the register may hold several such sets.
    fn sparse_columns(
        &mut self,
        indexes: &Operand,
        shape: Shape,
        width: u32,
        each: usize,
    ) -> Option<Vec<SparseColumn>> {
        let (bits, columns) = (2 * each as u32, shape.depth / 2);
        let row = self.read_rows(indexes, 2, super::builder::register_count(indexes))?;
        let [size, chosen, key] =
            ["cbsz", "abid", "index_key"].map(|name| self.number(name).unwrap_or(0) as u32);
        let set = if size % 4 == 0 { chosen + key } else { 0 };
        let first = set * bits % (32 * u32::from(super::builder::register_count(indexes)));
        let column = |k| {
            let place = shape.input(k, columns, width, false);
            // On gfx1250 each half of the lanes has the indexes of one half of the columns.
            let (entry, lane) = if shape.family == Family::Gfx1250 {
                (k % each, k / each * 16)
            } else {
                place
            };
            SparseColumn {
                at: at(place),
                row,
                lane,
                bit: first + 2 * entry as u32,
            }
        };
        Some((0..columns).map(column).collect())
    }

    fn scales(
        &mut self,
        operand: &Operand,
        side: usize,
        shape: Shape,
        size: usize,
        places: impl Iterator<Item = u16>,
        a_elements: usize,
    ) -> Option<Vec<Scale>> {
        let ty = if size == 16 { Type::PAIR } else { Type::WORD };
        // `s_set_vgpr_msb` does not reach these operands.
        let high_bits = self.setting.high_bits.replace(0);
        let row = self.bits(operand, 0, ty)?;
        self.setting.high_bits = high_bits;
        let format = match self.text(["matrix_a_scale_fmt", "matrix_b_scale_fmt"][side]) {
            None | Some("MATRIX_SCALE_FMT_E8") => None,
            Some("MATRIX_SCALE_FMT_E4M3") => Format::named("fp8", shape.family),
            Some(_) => return None,
        };
        let byte = u32::from(self.is_listed("op_sel", side))
            + 2 * u32::from(self.is_listed("op_sel_hi", side));
        let upper =
            self.text(["matrix_a_scale", "matrix_b_scale"][side]) == Some("MATRIX_SCALE_ROW1");
        let place = |block: usize| match operand.value {
            Value::Float(_) => (0, 23),
            _ if shape.is_mfma() => (block * shape.columns, 8 * byte),
            _ if row == row::ZERO || !is_vector(operand) => (0, 0),
            _ => (16 * usize::from(upper), 8 * block as u32),
        };
        let halves = if side == 0 {
            shape.rows / shape.columns
        } else {
            1
        };
        let scales = places.enumerate().flat_map(|(k, at)| {
            let (lane, bit) = place(k / size);
            (0..halves).map(move |half| Scale {
                at: at + (half * a_elements * 64) as u16,
                row,
                lane: (lane + 16 * half) % shape.wave_size,
                bit,
                format,
            })
        });
        Some(scales.collect())
    }
}
