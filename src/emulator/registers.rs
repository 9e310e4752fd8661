//! A wave's registers. A vector register is a row of lanes, and is worked on in chunks of 16.

use super::vectors::vectorized;

pub const CHUNK: usize = 16;
pub type Chunk = [u32; CHUNK];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Row(pub [u32; 64]);

impl Row {
    pub const ZERO: Self = Self([0; 64]);

    #[inline(always)]
    pub fn chunk(&self, index: usize) -> &Chunk {
        &self.0.as_chunks().0[index % 4]
    }

    #[inline(always)]
    pub fn chunk_mut(&mut self, index: usize) -> &mut Chunk {
        &mut self.0.as_chunks_mut().0[index % 4]
    }

    /// All ones in the given lanes.
    #[inline(always)]
    pub fn set_to_mask(&mut self, lanes: u64) {
        for chunk in 0..4 {
            let bits = (lanes >> (CHUNK * chunk)) as u32;
            for (lane, word) in self.chunk_mut(chunk).iter_mut().enumerate() {
                *word = if bits & 1 << lane != 0 { u32::MAX } else { 0 };
            }
        }
    }
}

/// An index into [`Registers::rows`]. A value of 64 bits takes two rows, the low half first.
pub type RowId = u16;

pub mod row {
    use super::RowId;

    /// This and the next two are masks: all ones in each lane that they hold.
    pub const EXEC: RowId = 0;
    pub const ALL_LANES: RowId = 1;
    pub const FIRST_LANE: RowId = 2;
    pub const LANE_NUMBER: RowId = 3;
    /// Two rows.
    pub const ZERO: RowId = 4;
    /// The rows from here to the first VGPR hold values only within one instruction.
    pub const FIRST_TEMPORARY: RowId = 6;
    pub const FIRST_VGPR: RowId = 64;
    pub const FIRST_AGPR: RowId = FIRST_VGPR + 256;
    pub const END: RowId = FIRST_VGPR + 1024;
}

/// An index into [`Registers::scalars`].
pub type ScalarId = u8;

pub mod scalar {
    use super::ScalarId;

    pub const VCC: ScalarId = 106;
    pub const TTMP: ScalarId = 108;
    pub const M0: ScalarId = 124;
    pub const EXEC: ScalarId = 126;
    pub const SCC: ScalarId = 128;
    pub const MODE: ScalarId = 129;
    pub const FLAT_SCRATCH: ScalarId = 130;
    /// Where the code object is loaded.
    pub const CODE_BASE: ScalarId = 132;
    pub const CLOCK: ScalarId = 134;
    pub const TEMPORARY: ScalarId = 136;
    /// Eight registers that nothing writes.
    pub const ZERO: ScalarId = 144;
    /// Where results for `null` go.
    pub const SINK: ScalarId = 160;
}

/// The bits of the MODE register.
pub mod mode {
    pub const ROUNDING_32: u32 = 0;
    pub const ROUNDING_OTHERS: u32 = 2;
    /// The lower of two bits keeps denormal inputs, and the higher denormal results.
    pub const DENORMALS_32: u32 = 4;
    pub const DENORMALS_OTHERS: u32 = 6;
    pub const SATURATES_SMALL_FLOATS: u32 = 23;
}

/// The high halves of the flat addresses that lead to LDS and to scratch.
pub const SHARED_APERTURE: u32 = 0x1000_0000;
pub const PRIVATE_APERTURE: u32 = 0x2000_0000;

pub struct Registers {
    pub rows: Vec<Row>,
    pub scalars: [u32; 256],
    /// 2 or 4.
    pub chunks: usize,
}

impl Registers {
    pub fn new(rows: RowId, wave_size: u32) -> Self {
        let mut rows = vec![Row::ZERO; rows.into()];
        rows[usize::from(row::ALL_LANES)].set_to_mask(ones(wave_size));
        rows[usize::from(row::FIRST_LANE)].set_to_mask(1);
        rows[usize::from(row::LANE_NUMBER)] = Row(std::array::from_fn(|lane| lane as u32));
        Self {
            rows,
            scalars: [0; 256],
            chunks: wave_size as usize / CHUNK,
        }
    }

    pub fn clear(&mut self) {
        self.rows[row::FIRST_VGPR.into()..].fill(Row::ZERO);
        self.scalars.fill(0);
    }

    #[inline(always)]
    pub fn row(&self, id: RowId) -> &Row {
        &self.rows[id as usize]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, id: RowId) -> &mut Row {
        &mut self.rows[id as usize]
    }

    #[inline(always)]
    pub fn word(&self, id: ScalarId) -> u32 {
        self.scalars[id as usize]
    }

    #[inline(always)]
    pub fn set_word(&mut self, id: ScalarId, value: u32) {
        self.scalars[id as usize] = value;
    }

    #[inline(always)]
    pub fn pair(&self, id: ScalarId) -> u64 {
        self.word(id) as u64 | (self.word(id.wrapping_add(1)) as u64) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, id: ScalarId, value: u64) {
        self.set_word(id, value as u32);
        self.set_word(id.wrapping_add(1), (value >> 32) as u32);
    }

    #[inline(always)]
    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - CHUNK * self.chunks)
    }

    /// A lane mask, which is as wide as the wave.
    #[inline(always)]
    pub fn mask(&self, id: ScalarId) -> u64 {
        self.pair(id) & self.all_lanes()
    }

    #[inline(always)]
    pub fn set_mask(&mut self, id: ScalarId, lanes: u64) {
        match self.chunks {
            4 => self.set_pair(id, lanes),
            _ => self.set_word(id, lanes as u32),
        }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(scalar::EXEC)
    }

    /// Writes the given lanes of a row.
    pub fn write(&mut self, id: RowId, values: &Row, lanes: u64) {
        blend(self.row_mut(id), values, lanes);
    }

    /// Bits `first..first + width` of the value that a lane holds in the rows from `id` on.
    #[inline(always)]
    pub fn field(&self, id: RowId, lane: usize, first: u32, width: u32) -> u32 {
        let (id, shift) = (id + (first / 32) as RowId, first % 32);
        let mut bits = u64::from(self.row(id).0[lane]);
        if shift + width > 32 {
            bits |= u64::from(self.row(id + 1).0[lane]) << 32;
        }
        (bits >> shift & ones(width)) as u32
    }

    pub fn set_field(&mut self, id: RowId, lane: usize, first: u32, width: u32, value: u32) {
        let (id, shift) = (id + (first / 32) as RowId, first % 32);
        let (mask, value) = (ones(width) << shift, u64::from(value) << shift);
        for half in 0..(shift + width).div_ceil(32) {
            let word = &mut self.row_mut(id + half as RowId).0[lane];
            let [mask, value] = [mask, value].map(|bits| (bits >> (32 * half)) as u32);
            *word = *word & !mask | value & mask;
        }
    }
}

vectorized! {
    fn blend(row: &mut Row, values: &Row, lanes: u64) {
        let mut mask = Row::ZERO;
        mask.set_to_mask(lanes);
        for lane in 0..64 {
            row.0[lane] = row.0[lane] & !mask.0[lane] | values.0[lane] & mask.0[lane];
        }
    }
}

#[inline(always)]
pub const fn ones(count: u32) -> u64 {
    if count >= 64 {
        u64::MAX
    } else {
        (1 << count) - 1
    }
}

/// The numbers of the bits that are set, from the lowest.
#[derive(Clone, Copy)]
pub struct Lanes(pub u64);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lane = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(lane % 64)
    }
}
