//! gfx1250's tensor copies between memory and LDS. They go as loads and stores of up to 64 pieces.

use super::access::Manner;
use super::wave::{Shared, Wave};
use crate::emulator::observer::{Observer, Places};
use crate::emulator::registers::{Registers, Row, ones, row};
use crate::emulator::step::{Halt, Motion, Scope, Space, Tensor};

/// What a descriptor says. Sizes and strides count elements, the fastest dimension first.
struct Tile {
    memory: u64,
    lds: u32,
    element_bytes: u64,
    tensor: [u64; 5],
    tile: [u64; 5],
    /// Of the dimensions after the first.
    strides: [u64; 4],
    /// After each so many bytes, LDS has a gap of so many.
    padding: Option<(u64, u64)>,
    /// The rows to copy, if they are not the first ones.
    gathered: Option<Vec<u64>>,
}

impl Tile {
    /// `None` for a descriptor that is switched off.
    fn read(registers: &Registers, tensor: &Tensor) -> Result<Option<Self>, Halt> {
        let field = |group: usize, first: u32, width: u32| {
            let word = |index: u32| {
                u128::from(
                    registers.word(tensor.groups[group].wrapping_add((first / 32 + index) as u8)),
                )
            };
            ((word(0) | word(1) << 32 | word(2) << 64) >> (first % 32)) as u64 & ones(width)
        };
        let (is_gather, index_bits) = (field(0, 31, 1) == 1, 16 << field(0, 30, 1));
        if field(0, 0, 2) == 0 {
            return Ok(None);
        }
        if field(1, 18, 1) == 1 || (field(1, 19, 1) == 1 && !is_gather) {
            return Err(Halt::Other(
                "its descriptor iterates or signals a barrier in LDS, which is not emulated",
            ));
        }
        let outer = |first: u32, group: usize| {
            if is_gather {
                1
            } else {
                field(group, first, 16).max(1)
            }
        };
        let index = |number: u32| {
            field(
                2 + (number * index_bits / 128) as usize % 2,
                number * index_bits % 128,
                index_bits,
            )
        };
        let tile = [
            field(1, 112, 16),
            if is_gather {
                field(1, 128, 16)
            } else {
                outer(128, 1)
            },
            outer(144, 1),
            outer(112, 2),
            outer(80, 3),
        ];
        // A dimension that the tile lacks has no bound.
        let bound = |group: usize, first: u32, used: u64| {
            if used == 0 || is_gather {
                1
            } else {
                field(group, first, 32)
            }
        };
        let rows = if field(1, 128, 16) == 0 {
            1
        } else {
            field(1, 80, 32)
        };
        Ok(Some(Self {
            memory: field(0, 64, 57),
            lds: field(0, 32, 32) as u32,
            element_bytes: 1 << field(1, 16, 2),
            tensor: [
                field(1, 48, 32),
                rows,
                bound(2, 0, field(1, 144, 16)),
                bound(2, 32, field(2, 112, 16)),
                bound(3, 48, field(3, 80, 16)),
            ],
            tile,
            strides: [
                field(1, 160, 48),
                field(1, 208, 48),
                field(2, 64, 48),
                field(3, 0, 48),
            ],
            padding: (field(1, 20, 1) == 1 && !tensor.is_store)
                .then(|| (8 << field(1, 22, 3), 4 * (field(1, 25, 7) + 1))),
            gathered: is_gather.then(|| (0..tile[1].min(16) as u32).map(index).collect()),
        }))
    }

    /// The address of a row of the tile, if it lies within the tensor.
    fn row(&self, mut number: u64) -> Option<u64> {
        let mut elements = 0u64;
        for axis in 1..5 {
            let mut index = number % self.tile[axis];
            number /= self.tile[axis];
            if let (1, Some(rows)) = (axis, &self.gathered) {
                index = *rows.get(index as usize)?;
            }
            elements = elements.wrapping_add(
                Some(index)
                    .filter(|&index| index < self.tensor[axis])?
                    .wrapping_mul(self.strides[axis - 1]),
            );
        }
        Some(
            self.memory
                .wrapping_add(elements.wrapping_mul(self.element_bytes)),
        )
    }
}

impl<O: Observer> Shared<'_, O> {
    pub fn tensor(&mut self, wave: &mut Wave, tensor: &Tensor) -> Result<(), Halt> {
        let Some(tile) = Tile::read(&wave.registers, tensor)? else {
            return Ok(());
        };
        let rows = tile.tile[1..]
            .iter()
            .fold(1u64, |all, &size| all.saturating_mul(size));
        let (row_bytes, valid_bytes) = (
            tile.tile[0] * tile.element_bytes,
            tile.tensor[0].min(tile.tile[0]) * tile.element_bytes,
        );
        if rows.saturating_mul(row_bytes) > self.grid.program.family.core().lds_bytes().into() {
            return Err(Halt::Other("its tile is larger than LDS"));
        }
        let piece = 1
            << (row_bytes | valid_bytes | 16 | tile.padding.map_or(0, |(every, _)| every))
                .trailing_zeros();
        let places = |space, base| Places {
            space,
            base,
            offsets: Row::ZERO,
            lanes: 0,
            bytes: piece as u32,
        };
        let (mut next, end) = (0, rows * row_bytes);
        while next < end {
            let (mut lds, mut memory, mut fitting) =
                (places(Space::Lds, 0), places(Space::Global, 0), 0);
            for lane in 0..64 {
                if next == end {
                    break;
                }
                if let Some(row) = tile
                    .row(next / row_bytes)
                    .filter(|_| next % row_bytes < valid_bytes)
                {
                    memory.base = if fitting == 0 { row } else { memory.base };
                    let Ok(offset) = row
                        .wrapping_add(next % row_bytes)
                        .wrapping_sub(memory.base)
                        .try_into()
                    else {
                        break;
                    };
                    memory.offsets.0[lane] = offset;
                    fitting |= 1 << lane;
                }
                lds.offsets.0[lane] = tile.lds.wrapping_add(
                    (next + tile.padding.map_or(0, |(every, gap)| next / every * gap)) as u32,
                );
                lds.lanes |= 1 << lane;
                next += piece;
            }
            memory.lanes = lds.lanes;
            let manner = |motion| Manner {
                motion,
                scope: Scope::Plain,
                is_copy: true,
            };
            let [load, store] = [
                Motion::Load(row::FIRST_TEMPORARY),
                Motion::Store(row::FIRST_TEMPORARY),
            ]
            .map(manner);
            if tensor.is_store {
                self.within(wave, &mut lds, fitting, load)?;
                self.within(wave, &mut memory, fitting, store)?;
            } else {
                self.within(wave, &mut memory, fitting, load)?;
                self.carry(wave, &mut lds, store)?;
            }
        }
        Ok(())
    }
}
