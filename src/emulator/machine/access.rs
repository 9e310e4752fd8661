//! Works out where the lanes of a memory instruction land, shows that to the observer, and moves the data.

use std::hash::BuildHasher;

use super::buffer::Resource;
use super::wave::{PORTS, Shared, Wave};
use crate::emulator::memory::{Port, Window};
use crate::emulator::observer::{Observer, Places, Touch};
use crate::emulator::registers::{Lanes, PRIVATE_APERTURE, Registers, Row, RowId, SHARED_APERTURE};
use crate::emulator::step::{
    Access, AccessKind, Address, Halt, MemoryAction, Motion, ScalarLoad, Scope, Space,
};
use crate::emulator::vectors::vectorized;

/// gfx1250 keeps the number of the lane in these bits of a flat scratch address's high half.
const SCRATCH_LANE_BITS: u32 = 0x03f0_0000;

/// How an access goes about it, whatever its addresses are.
#[derive(Clone, Copy)]
pub struct Manner {
    pub motion: Motion,
    pub scope: Scope,
    pub is_copy: bool,
}

vectorized! {
    pub fn displace(to: &mut Row, from: &Row, by: u32) {
        for lane in 0..64 {
            to.0[lane] = from.0[lane].wrapping_add(by);
        }
    }
}

vectorized! {
    /// Gives each pointer's distance from `base`, and returns the lanes that are less than 2 GiB from it.
    fn measure(offsets: &mut Row, low: &Row, high: &Row, base: u64) -> u64 {
        let mut near = 0;
        for half in 0..2 {
            let mut bits = 0;
            for bit in 0..32 {
                let lane = 32 * half + bit;
                let (offset, borrow) = (low.0[lane].wrapping_sub(base as u32), low.0[lane] < base as u32);
                let is_near = high.0[lane].wrapping_sub(borrow as u32) == (base >> 32) as u32 && offset < 1 << 31;
                offsets.0[lane] = offset;
                bits |= if is_near { 1u32 << bit } else { 0 };
            }
            near |= u64::from(bits) << (32 * half);
        }
        near
    }
}

impl Places {
    /// Takes the first of `lanes`, and those whose pointers lie near its own.
    fn follow(&mut self, [low, high]: [&Row; 2], offset: i64, is_flat: bool, lanes: u64) {
        let first = lanes.trailing_zeros() as usize;
        let aperture = |lane: usize| high.0[lane] & !SCRATCH_LANE_BITS;
        self.space = match aperture(first) {
            SHARED_APERTURE if is_flat => Space::Lds,
            PRIVATE_APERTURE if is_flat => Space::Scratch,
            _ => Space::Global,
        };
        if self.space == Space::Global {
            let base =
                (u64::from(high.0[first]) << 32 | u64::from(low.0[first])).wrapping_sub(1 << 30);
            self.lanes = lanes & measure(&mut self.offsets, low, high, base);
            self.base = base.wrapping_add_signed(offset);
        } else {
            let alike = Lanes(lanes).filter(|&lane| aperture(lane) == aperture(first));
            (self.base, self.lanes) = (0, alike.fold(0, |all, lane| all | 1 << lane));
            displace(&mut self.offsets, low, offset as u32);
        }
    }
}

impl<O: Observer> Shared<'_, O> {
    #[inline(never)]
    pub fn memory(&mut self, wave: &mut Wave, action: &MemoryAction) -> Result<(), Halt> {
        for access in &action.accesses {
            let manner = Manner {
                motion: access.motion,
                scope: action.scope,
                is_copy: action.is_copy,
            };
            self.access(wave, access, manner)?;
        }
        for micro in &action.after {
            micro.run(&mut wave.registers);
        }
        Ok(())
    }

    #[inline(always)]
    fn access(&mut self, wave: &mut Wave, access: &Access, manner: Manner) -> Result<(), Halt> {
        let registers = &wave.registers;
        let lanes = access.lanes.unwrap_or(registers.exec());
        if lanes == 0 {
            return Ok(());
        }
        let mut places = Places {
            space: Space::Global,
            base: 0,
            offsets: Row::ZERO,
            lanes,
            bytes: access.bytes,
        };
        match access.address {
            Address::Lds(offsets) | Address::Scratch(offsets) => {
                places.space = if matches!(access.address, Address::Lds(_)) {
                    Space::Lds
                } else {
                    Space::Scratch
                };
                displace(
                    &mut places.offsets,
                    registers.row(offsets),
                    access.offset as u32,
                );
            }
            Address::Based { base, offsets } => {
                places.base = registers.pair(base).wrapping_add_signed(access.offset);
                displace(&mut places.offsets, registers.row(offsets), 0);
            }
            Address::Pointer { pointers, is_flat } => {
                let mut rest = lanes;
                // What one group of lanes loads changes no pointer of another.
                while rest != 0 {
                    places.follow(
                        [pointers, pointers + 1].map(|id| wave.registers.row(id)),
                        access.offset,
                        is_flat,
                        rest,
                    );
                    rest &= !places.lanes;
                    self.carry(wave, &mut places, manner)?;
                }
                return Ok(());
            }
            Address::Buffer { .. } => return self.buffer_access(wave, access, &mut places, manner),
        }
        self.carry(wave, &mut places, manner)
    }

    pub fn carry(
        &mut self,
        wave: &mut Wave,
        places: &mut Places,
        manner: Manner,
    ) -> Result<(), Halt> {
        if places.space == Space::Scratch {
            return self.carry_scratch(wave, places, manner.motion);
        }
        let places = &*places;
        let missed = if places.space == Space::Lds {
            let mut lds = Port::private(Window::new(0, self.grid.lds_bytes.into(), &self.lds));
            show_and_transfer(&mut self.observer, &mut lds, wave, places, manner)
        } else {
            self.is_paused |= self.pauses_at_writes && manner.motion.kind() != AccessKind::Read;
            let port = &mut self.ports[wave.site as usize % PORTS];
            show_and_transfer(&mut self.observer, port, wave, places, manner)
        };
        if let Motion::Load(to)
        | Motion::Atomic {
            result: Some(to), ..
        } = manner.motion
        {
            wave.looks_outward = places.space == Space::Global;
            self.gives_way |= self.gives_way_at_loads && wave.looks_outward;
            if manner.scope > Scope::Plain && places.space == Space::Global {
                let lane = places.lanes.trailing_zeros() as usize;
                let value = wave.registers.row(to).0[lane];
                self.note_poll(wave, places.address(lane), value);
            }
            if missed != 0 && places.space == Space::Lds {
                self.read_stale(&mut wave.registers, places, to, missed);
            }
        }
        self.excuse(wave, places, missed)
    }

    /// Beyond a workgroup's LDS lies that of others, as far as the processor has any.
    fn read_stale(&self, registers: &mut Registers, places: &Places, to: RowId, missed: u64) {
        let capacity = u64::from(self.grid.program.family.core().lds_bytes());
        for lane in Lanes(missed).filter(|&lane| places.address(lane) < capacity) {
            let within = u64::from(self.grid.lds_bytes).saturating_sub(places.address(lane)) as u32;
            for dword in within.div_ceil(4)..places.bytes.div_ceil(4) {
                registers.row_mut(to + dword as RowId).0[lane] =
                    self.stale_lds >> (32 - 8 * places.bytes.min(4));
            }
        }
    }

    /// The hardware drops what lies beyond LDS. Elsewhere the observer decides.
    fn excuse(&mut self, wave: &Wave, places: &Places, missed: u64) -> Result<(), Halt> {
        if missed == 0 || places.space == Space::Lds {
            return Ok(());
        }
        let lane = missed.trailing_zeros() as usize;
        let (space, address) = (places.space, places.address(lane));
        match self
            .observer
            .forgives(wave.index, wave.site, space, lane, address)
        {
            true => Ok(()),
            false => Err(Halt::Address {
                space,
                lane,
                address,
            }),
        }
    }

    fn note_poll(&mut self, wave: &mut Wave, address: u64, value: u32) {
        let seen = foldhash::fast::FixedState::default().hash_one((wave.site, address, value));
        let is_unchanged = wave.polls.contains(&seen);
        self.waits += u32::from(is_unchanged);
        self.gives_way |= is_unchanged;
        wave.polls.rotate_right(1);
        wave.polls[0] = seen;
    }

    fn carry_scratch(
        &mut self,
        wave: &mut Wave,
        places: &mut Places,
        motion: Motion,
    ) -> Result<(), Halt> {
        let each = self.grid.scratch_bytes.next_multiple_of(16);
        if wave.scratch.is_empty() {
            wave.scratch
                .resize_with(each as usize / 4 * 64, Default::default);
        }
        let beyond = Lanes(places.lanes)
            .filter(|&lane| places.offsets.0[lane].saturating_add(places.bytes) > each);
        let beyond = beyond.fold(0, |all, lane| all | 1 << lane);
        self.excuse(wave, places, beyond)?;
        for (lane, offset) in (0..).zip(&mut places.offsets.0) {
            *offset = if beyond >> lane & 1 != 0 {
                u32::MAX
            } else {
                offset.wrapping_add(lane * each)
            };
        }
        let mut port = Port::private(Window::new(0, u64::MAX, &wave.scratch));
        transfer(&mut port, places, &mut wave.registers, motion);
        Ok(())
    }

    pub fn scalar_load(&mut self, wave: &mut Wave, load: &ScalarLoad) -> Result<(), Halt> {
        let registers = &mut wave.registers;
        let offset = ((load.index.read(registers) & 0xffff_ffff) * u64::from(load.scale))
            .wrapping_add_signed(load.offset);
        let (base, room) = match load.is_buffer {
            true => Resource::of(registers, load.base, self.grid.program.family).extent(),
            false => (registers.pair(load.base), u64::MAX),
        };
        let room = if load.is_buffer {
            room.saturating_sub(offset)
        } else {
            room
        };
        let address = base.wrapping_add(offset) & !u64::from(load.bytes.min(4) - 1);
        let bytes = u64::from(load.bytes).min(room) as u32;
        let places = Places {
            space: Space::Global,
            base: address,
            offsets: Row::ZERO,
            lanes: 1,
            bytes,
        };
        let (mut data, mut is_there) = ([[0; 4]; 16], true);
        if bytes > 0 {
            self.observer.access(Touch {
                wave: wave.index,
                site: wave.site,
                places: &places,
                kind: AccessKind::Read,
                scope: load.scope,
                is_copy: false,
                role: None,
                changing_lanes: &mut || 0,
            });
            is_there = self
                .global
                .read(address, &mut data.as_flattened_mut()[..bytes as usize]);
        }
        let rest = if load.is_signed {
            32 - 8 * load.bytes
        } else {
            0
        };
        for (dword, bytes) in (0..load.bytes.div_ceil(4) as u8).zip(data) {
            registers.set_word(
                load.to + dword,
                (i32::from_le_bytes(bytes) << rest >> rest) as u32,
            );
        }
        if load.scope > Scope::Plain {
            self.note_poll(wave, address, u32::from_le_bytes(data[0]));
        }
        // Compilers widen a load of three dwords to four, so only its start must be there.
        let is_missed = !is_there && !self.global.read(address, &mut [0]);
        self.excuse(wave, &places, is_missed.into())
    }
}

fn show_and_transfer(
    observer: &mut impl Observer,
    port: &mut Port,
    wave: &mut Wave,
    places: &Places,
    manner: Manner,
) -> u64 {
    let registers = &mut wave.registers;
    observer.access(Touch {
        wave: wave.index,
        site: wave.site,
        places,
        kind: manner.motion.kind(),
        scope: manner.scope,
        is_copy: manner.is_copy,
        role: match manner.motion {
            Motion::Atomic { role, result, .. } => Some((role, result.is_some())),
            _ => None,
        },
        changing_lanes: &mut || changing_lanes(port, places, registers, manner.motion),
    });
    transfer(port, places, registers, manner.motion)
}

/// Returns the lanes that found no memory.
#[inline(always)]
fn transfer(port: &mut Port, places: &Places, registers: &mut Registers, motion: Motion) -> u64 {
    match motion {
        Motion::Load(to) => port.load(places, &mut registers.rows[to.into()..]),
        Motion::Store(from) => port.store(places, &registers.rows[from.into()..]),
        Motion::Atomic {
            update,
            data,
            result,
            ..
        } => {
            let (dwords, mut missed) = (places.bytes as RowId / 4, 0);
            for lane in Lanes(places.lanes) {
                let value = |first: RowId| {
                    let high = if dwords == 2 {
                        registers.row(first + 1).0[lane]
                    } else {
                        0
                    };
                    u64::from(high) << 32 | u64::from(registers.row(first).0[lane])
                };
                let (a, b) = (value(data[0]), value(data[1]));
                let old = port.update(places.address(lane), places.bytes, |old| update(old, a, b));
                missed |= u64::from(old.is_none()) << lane;
                if let Some(to) = result {
                    (0..dwords).for_each(|dword| {
                        registers.row_mut(to + dword).0[lane] =
                            (old.unwrap_or(0) >> (32 * dword)) as u32
                    });
                }
            }
            missed
        }
    }
}

fn changing_lanes(port: &mut Port, places: &Places, registers: &Registers, motion: Motion) -> u64 {
    let Motion::Store(from) = motion else {
        return places.lanes;
    };
    let mut old = [Row::ZERO; 4];
    port.load(places, &mut old);
    let (mut changing, unused) = (0, 32 - 8 * places.bytes.min(4));
    for (old, new) in old
        .iter()
        .zip(&registers.rows[from.into()..])
        .take(places.bytes.div_ceil(4) as usize)
    {
        for lane in Lanes(places.lanes) {
            changing |= u64::from((old.0[lane] ^ new.0[lane]) << unused != 0) << lane;
        }
    }
    changing
}
