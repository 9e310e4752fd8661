//! What a kernel with probes and the host agree on: the blocks before its code, and its report buffer.
//!
//! The buffer holds a table of findings, then a record for each workgroup, then the slices. A record
//! is a counter and a word for each wave, which stays zero until that wave has ended.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::DispatchPacket;

/// What the symbol of a kernel's copy with probes ends in.
pub const SUFFIX: &str = ".probed";
/// From that copy's descriptor to its [`Terms`], and to the parameters of a launch.
pub const TERMS_AT: u64 = 64;
pub const PARAMETERS_AT: u64 = 128;
/// `sampled` takes one workgroup of each 2 to this power.
pub const SAMPLE_BITS: u32 = 3;
/// 2^32 over the golden ratio. Multiples of it spread evenly.
pub const SPREADER: u32 = 0x9e37_79b1;
/// A shadow has this many bytes beyond LDS, for the accesses that miss it.
const SPARE_BYTES: u32 = 32;
const SLICES: Range<u64> = 32 << 10..64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    RecordReplay,
    Sampled,
    InlineShadow,
    #[serde(rename = "supercollider")]
    SuperCollider,
}

impl Engine {
    pub const ALL: [Self; 4] = [
        Self::RecordReplay,
        Self::Sampled,
        Self::InlineShadow,
        Self::SuperCollider,
    ];
    /// That of the CPU comes first.
    pub const NAMES: [&str; 5] = [
        "cpu",
        "record-replay",
        "sampled",
        "inline-shadow",
        "supercollider",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[1 + self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.name() == name)
    }

    pub fn logs(self) -> bool {
        matches!(self, Self::RecordReplay | Self::Sampled)
    }
}

/// What the patcher tells of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub engine: Engine,
    pub wave_size: u32,
    pub table_bytes: u32,
    /// The bytes of LDS that share a word of the shadow. Zero for a kernel without LDS accesses.
    pub cell_bytes: u32,
    /// A bit for each axis on which a wave knows its workgroup's id, and then its work-items'.
    pub axes: u32,
    /// Those of a workgroup.
    pub shadows: u32,
}

impl Terms {
    pub fn words(&self) -> [u32; 6] {
        [
            self.engine as u32,
            self.wave_size,
            self.table_bytes,
            self.cell_bytes,
            self.axes,
            self.shadows,
        ]
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words: &[[u8; 4]; 6] = bytes.as_chunks().0.first_chunk()?;
        let [engine, wave_size, table_bytes, cell_bytes, axes, shadows] =
            words.map(u32::from_le_bytes);
        Some(Self {
            engine: *Engine::ALL.get(engine as usize)?,
            wave_size: Some(wave_size).filter(|&lanes| lanes > 0)?,
            table_bytes,
            cell_bytes,
            axes,
            shadows,
        })
    }
}

/// The words of the parameters.
pub mod parameter {
    /// Two words.
    pub const BUFFER: u8 = 0;
    pub const GRID_X: u8 = 2;
    pub const GRID_Y: u8 = 3;
    /// Two words: the workgroup's size on x and on y.
    pub const SIZE_X: u8 = 4;
    pub const PLACES: u8 = 6;
    pub const WAVES: u8 = 7;
    pub const FIRST_RECORD: u8 = 8;
    pub const FIRST_SLICE: u8 = 9;
    pub const SLICE_BYTES: u8 = 10;
    pub const LDS_END: u8 = 11;
}

/// Ranges of a buffer, and the bytes of each.
pub type Parts = (Vec<Range<u64>>, Vec<Vec<u8>>);

/// The report buffer of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Room {
    pub terms: Terms,
    pub workgroups: [u32; 3],
    pub waves: u32,
    /// How many workgroups have a record. The others run the kernel as it was.
    pub places: u32,
    /// A wave's log, or one of a workgroup's shadows.
    pub slice_bytes: u32,
}

impl Room {
    /// `None` if the waves of this launch could not tell who they are.
    pub fn new(terms: Terms, packet: &DispatchPacket, most_bytes: u64) -> Option<Self> {
        (!packet.workgroup.contains(&0)).then_some(())?;
        let workgroups = [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(packet.workgroup[axis]));
        let mut extents = workgroups.iter().chain(&packet.workgroup).enumerate();
        let is_told = extents.all(|(bit, &extent)| extent <= 1 || terms.axes >> bit & 1 != 0);
        (is_told || terms.cell_bytes == 0).then_some(())?;
        let product = |extents: [u32; 3]| extents.into_iter().try_fold(1, u32::checked_mul);
        product(workgroups)?;
        let mut room = Self {
            terms,
            workgroups,
            waves: product(packet.workgroup)?.div_ceil(terms.wave_size),
            places: 0,
            slice_bytes: 0,
        };
        if terms.cell_bytes == 0 {
            return Some(room);
        }
        let least = match terms.engine {
            Engine::InlineShadow => {
                u64::from((packet.lds_bytes + SPARE_BYTES) / terms.cell_bytes * 4)
                    .next_multiple_of(256)
            }
            Engine::SuperCollider => 0,
            _ => SLICES.start,
        };
        // Offsets have 32 bits.
        let free = most_bytes
            .min(1 << 31)
            .saturating_sub(u64::from(terms.table_bytes) + 256);
        let (record, slices) = (room.record_bytes(), room.slices_of_workgroup());
        room.places = (free / (record + slices * least)).min(room.wanted().into()) as u32;
        let share = (free / u64::from(room.places.max(1))).saturating_sub(record) / slices;
        room.slice_bytes = if terms.engine.logs() {
            share.min(SLICES.end) / 256 * 256
        } else {
            least
        } as u32;
        Some(room)
    }

    pub fn all_workgroups(&self) -> u64 {
        self.workgroups
            .iter()
            .fold(1, |all, &count| u64::from(count).saturating_mul(all))
    }

    /// The places that the engine has a use for.
    pub fn wanted(&self) -> u32 {
        let among = if self.terms.engine == Engine::Sampled {
            1 << SAMPLE_BITS
        } else {
            1
        };
        self.all_workgroups().div_ceil(among) as u32
    }

    /// The number in the grid of a place's workgroup. That of the last sample may lie beyond the grid.
    pub fn workgroup_at(&self, place: u32) -> u32 {
        match self.terms.engine {
            Engine::Sampled => {
                place << SAMPLE_BITS | place.wrapping_mul(SPREADER) >> (32 - SAMPLE_BITS)
            }
            _ => place,
        }
    }

    pub fn record_bytes(&self) -> u64 {
        4 * (1 + u64::from(self.waves))
    }

    fn slices_of_workgroup(&self) -> u64 {
        if self.terms.engine.logs() {
            self.waves.max(1).into()
        } else {
            self.terms.shadows.max(1).into()
        }
    }

    fn record_at(&self, place: u32) -> u64 {
        u64::from(self.terms.table_bytes) + u64::from(place) * self.record_bytes()
    }

    pub fn slice_at(&self, place: u32, wave: u32) -> u64 {
        let number = u64::from(place) * self.slices_of_workgroup() + u64::from(wave);
        self.record_at(self.places).next_multiple_of(256) + number * u64::from(self.slice_bytes)
    }

    pub fn bytes(&self) -> u64 {
        self.slice_at(self.places, 0)
    }

    /// What must be zero at the start.
    pub fn zeroed_bytes(&self) -> u64 {
        self.slice_at(
            if self.terms.engine.logs() {
                0
            } else {
                self.places
            },
            0,
        )
    }

    /// The buffer must not reach over a multiple of 4 GiB.
    pub fn parameters(&self, packet: &DispatchPacket, buffer: u64) -> Vec<u8> {
        let ([grid_x, grid_y, _], [size_x, size_y, _]) = (self.workgroups, packet.workgroup);
        let (records, slices) = (self.terms.table_bytes, self.slice_at(0, 0) as u32);
        let words = [
            buffer as u32,
            (buffer >> 32) as u32,
            grid_x,
            grid_y,
            size_x,
            size_y,
            self.places,
            self.waves,
            records,
            slices,
            self.slice_bytes,
            packet.lds_bytes.next_multiple_of(4),
        ];
        words.map(u32::to_le_bytes).concat()
    }

    /// Less one, what a wave has left in its record: for a log, the bytes that are still free.
    pub fn last_word(&self, head: &[u8], place: u32, wave: u32) -> Option<u32> {
        let at = self.record_at(place) + 4 * (1 + u64::from(wave));
        u32::from_le_bytes(*head.get(at as usize..)?.first_chunk()?).checked_sub(1)
    }

    /// What the host needs of the buffer after the launch: its head, and the logs as far as they go.
    pub fn read_back(&self, mut read: impl FnMut(&Range<u64>) -> Option<Vec<u8>>) -> Option<Parts> {
        let start = 0..self.record_at(self.places);
        let (head, mut ranges) = (read(&start)?, vec![start]);
        for place in (0..self.places).filter(|_| self.terms.engine.logs()) {
            ranges.extend((0..self.waves).filter_map(|wave| {
                let used = self
                    .slice_bytes
                    .checked_sub(self.last_word(&head, place, wave)?)?;
                let start = self.slice_at(place, wave);
                Some(start..start + u64::from(used))
            }));
        }
        let parts = [Some(head)].into_iter().chain(ranges[1..].iter().map(read));
        let parts = parts.collect::<Option<_>>()?;
        Some((ranges, parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(engine: Engine, axes: u32, grid: [u32; 3]) -> Option<Room> {
        let terms = Terms {
            engine,
            wave_size: 64,
            table_bytes: 0,
            cell_bytes: 4,
            axes,
            shadows: 3,
        };
        let packet = DispatchPacket {
            workgroup: [256, 1, 1],
            grid,
            lds_bytes: 992,
            ..Default::default()
        };
        Room::new(terms, &packet, 1 << 20)
    }

    #[test]
    fn a_small_buffer_has_places_for_the_first_workgroups() {
        // Four logs of 32 KiB and a record of 20 bytes go into 1 MiB seven times.
        let logs = room(Engine::RecordReplay, 0b1001, [25600, 1, 1]).unwrap();
        assert_eq!((logs.places, logs.wanted()), (7, 100));
        assert!(logs.bytes() <= 1 << 20);
        let shadows = room(Engine::InlineShadow, 0b1001, [25600, 1, 1]).unwrap();
        assert_eq!(
            (shadows.places, shadows.bytes()),
            (100, 2048 + 100 * 3 * 1024)
        );
    }

    #[test]
    fn workgroups_that_cannot_tell_themselves_apart_get_no_room() {
        assert!(room(Engine::Sampled, 0b1001, [256, 2, 1]).is_none());
        assert!(room(Engine::Sampled, 0b1011, [256, 2, 1]).is_some());
    }
}
