//! Accesses through a buffer resource. What fails its range check reads zero, and stores nothing.

use super::access::{Manner, displace};
use super::wave::{Shared, Wave};
use crate::emulator::memory::SCRATCH;
use crate::emulator::observer::{Observer, Places};
use crate::emulator::registers::{Lanes, Registers, Row, RowId, ScalarId, ones};
use crate::emulator::step::{Access, Address, Halt, Motion, Space};
use crate::emulator::vectors::vectorized;
use crate::isa::Family;

pub struct Resource {
    base: u64,
    stride: u64,
    records: u64,
    is_swizzled: bool,
    /// The lane's number is added to the index.
    is_by_lane: bool,
}

impl Resource {
    pub fn of(registers: &Registers, first: ScalarId, family: Family) -> Self {
        let (low, high) = (registers.pair(first), registers.pair(first.wrapping_add(2)));
        match family {
            Family::Gfx1250 => Self {
                base: low & ones(57),
                stride: high >> 44 & ones(14),
                records: (low >> 57 | high << 7) & ones(45),
                is_swizzled: high >> 60 & 1 != 0,
                is_by_lane: false,
            },
            _ => Self {
                base: low & ones(48),
                stride: low >> 48 & ones(14),
                records: high & ones(32),
                is_swizzled: low >> 63 != 0,
                is_by_lane: high >> 55 & 1 != 0,
            },
        }
    }

    /// Its address and its bytes.
    pub fn extent(&self) -> (u64, u64) {
        (self.base, self.records * self.stride.max(1))
    }
}

vectorized! {
    fn lanes_up_to(offsets: &Row, most: u32) -> u64 {
        let mut lanes = 0;
        for half in 0..2 {
            let mut bits = 0;
            for bit in 0..32 {
                bits |= if offsets.0[32 * half + bit] <= most { 1u32 << bit } else { 0 };
            }
            lanes |= u64::from(bits) << (32 * half);
        }
        lanes
    }
}

impl<O: Observer> Shared<'_, O> {
    pub fn buffer_access(
        &mut self,
        wave: &mut Wave,
        access: &Access,
        places: &mut Places,
        manner: Manner,
    ) -> Result<(), Halt> {
        let Address::Buffer {
            resource,
            indexes,
            offsets,
            scalar_offset,
        } = access.address
        else {
            return Ok(());
        };
        let (registers, lanes) = (&wave.registers, places.lanes);
        let resource = Resource::of(registers, resource, self.grid.program.family);
        let scalar_offset = scalar_offset.read(registers) & 0xffff_ffff;
        if resource.base >> 32 == SCRATCH >> 32 {
            // The scalar part counts the bytes of the whole wave.
            let start = (resource.base - SCRATCH + scalar_offset)
                / u64::from(self.grid.kernel.descriptor.wave_size());
            displace(
                &mut places.offsets,
                registers.row(offsets),
                (start as u32).wrapping_add(access.offset as u32),
            );
            places.space = Space::Scratch;
            return self.carry(wave, places, manner);
        }
        if resource.is_swizzled && resource.stride != 0 {
            return Err(Halt::Other("its buffer is swizzled, which is not emulated"));
        }
        displace(
            &mut places.offsets,
            registers.row(offsets),
            access.offset as u32,
        );
        places.base = resource.base + scalar_offset;
        if resource.stride != 0 && (indexes.is_some() || resource.is_by_lane) {
            return self.records(wave, &resource, indexes, places, manner);
        }
        // The scalar offset counts in the check, and each dword is checked alone.
        let room = resource.extent().1.saturating_sub(scalar_offset);
        let fitting = |offsets: &Row, bytes: u32| match room.checked_sub(bytes.into()) {
            Some(most) => lanes & lanes_up_to(offsets, most.min(u32::MAX.into()) as u32),
            None => 0,
        };
        let (bytes, whole) = (places.bytes, fitting(&places.offsets, places.bytes));
        if whole == lanes
            || bytes <= 4
            || matches!(manner.motion, Motion::Atomic { .. })
            || whole == fitting(&places.offsets, 4)
        {
            return self.within(wave, places, whole, manner);
        }
        for dword in 0..bytes / 4 {
            let motion = match manner.motion {
                Motion::Load(to) => Motion::Load(to + dword as RowId),
                Motion::Store(from) => Motion::Store(from + dword as RowId),
                atomic => atomic,
            };
            let mut part = Places {
                base: places.base + 4 * u64::from(dword),
                lanes,
                bytes: 4,
                ..*places
            };
            self.within(
                wave,
                &mut part,
                fitting(&places.offsets, 4 * dword + 4),
                Manner { motion, ..manner },
            )?;
        }
        Ok(())
    }

    /// An index chooses a record, and only the index is checked.
    fn records(
        &mut self,
        wave: &mut Wave,
        resource: &Resource,
        indexes: Option<RowId>,
        places: &mut Places,
        manner: Manner,
    ) -> Result<(), Halt> {
        let mut fitting = 0;
        for lane in Lanes(places.lanes) {
            let index = indexes.map_or(0, |row| u64::from(wave.registers.row(row).0[lane]))
                + if resource.is_by_lane { lane as u64 } else { 0 };
            if index < resource.records || resource.is_by_lane {
                let offset = index * resource.stride + u64::from(places.offsets.0[lane]);
                places.offsets.0[lane] = offset.try_into().or(Err(Halt::Other(
                    "its record lies beyond 4 GiB, which is not emulated",
                )))?;
                fitting |= 1 << lane;
            }
        }
        self.within(wave, places, fitting, manner)
    }

    pub fn within(
        &mut self,
        wave: &mut Wave,
        places: &mut Places,
        fitting: u64,
        manner: Manner,
    ) -> Result<(), Halt> {
        let outside = places.lanes & !fitting;
        if let (
            1..,
            Motion::Load(to)
            | Motion::Atomic {
                result: Some(to), ..
            },
        ) = (outside, manner.motion)
        {
            (0..places.bytes.div_ceil(4)).for_each(|dword| {
                wave.registers
                    .write(to + dword as RowId, &Row::ZERO, outside)
            });
        }
        places.lanes = fitting;
        if fitting == 0 {
            Ok(())
        } else {
            self.carry(wave, places, manner)
        }
    }
}
