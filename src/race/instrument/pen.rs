//! What all probes share: their registers, the prologue, and the ways to keep the kernel's state.

use std::ops::{Deref, DerefMut};

use super::assembler::Source::{self, Literal, N, S, V};
use super::assembler::{Assembler, EXEC, Place, SHARED_BASE, s, test, v, v3};
use super::survey::{Locator, Survey};
use crate::emulator::registers::scalar::TTMP;
use crate::emulator::step::SiteId;
use crate::isa::Descriptor;
use crate::recording::dispatch::probed::{Engine, PARAMETERS_AT, SAMPLE_BITS, SPREADER, parameter};

/// The address of a lane whose flat pointer does not lead to LDS.
pub const NOWHERE: u32 = 1 << 30;
/// The scalar registers of the prologue, which lie above those that the hardware fills.
pub const PARAMETERS: u8 = 48;
pub const PLACE: u8 = PARAMETERS + 16;
pub const WAVE: u8 = PLACE + 1;
/// The registers that every engine has. Its own follow.
pub const COMMON_SCALARS: u8 = 9;
pub const COMMON_VECTORS: u16 = 2;

pub trait Probe {
    /// The scalar and vector registers that it needs, the common ones included.
    fn registers(&self) -> (u8, u16);
    /// The end of the prologue, which runs with all lanes on.
    fn start(&self, pen: &mut Pen);
    fn before(&self, pen: &mut Pen, site: SiteId);
    fn after(&self, pen: &mut Pen, site: SiteId);
    /// Puts into `temporary` what an ending wave leaves in its record, which must not be zero.
    fn last_word(&self, pen: &mut Pen);
}

pub struct Pen<'a> {
    assembler: Assembler,
    pub survey: &'a Survey<'a>,
    /// The literals that hold an address in the original, less one in this code.
    pub distances: Vec<usize>,
    /// Pairs: the address of the workgroup's record, EXEC while it is changed, and one for masks.
    pub record: u8,
    pub saved: u8,
    pub mask: u8,
    scc: u8,
    /// The offset of the wave's word in the record.
    pub wave: u8,
    pub temporary: u8,
    /// The first vector register, which the engine fills at the start. The second takes addresses.
    pub constant: u16,
    pub address: u16,
}

impl Deref for Pen<'_> {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for Pen<'_> {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}

pub fn given(word: u8) -> Source {
    S(PARAMETERS + word)
}

impl<'a> Pen<'a> {
    pub fn new(survey: &'a Survey<'a>, is_wave64: bool, scalars: u8, vectors: u16) -> Self {
        Self {
            assembler: Assembler::new(survey.program.family, is_wave64),
            survey,
            distances: Vec::new(),
            record: scalars,
            saved: scalars + 2,
            mask: scalars + 4,
            scc: scalars + 6,
            wave: scalars + 7,
            temporary: scalars + 8,
            constant: vectors,
            address: vectors + 1,
        }
    }

    /// The engine's own registers, from 0. The scalars with odd numbers start pairs.
    pub fn own_scalar(&self, number: u8) -> u8 {
        self.record + COMMON_SCALARS + number
    }

    pub fn own_vector(&self, number: u16) -> u16 {
        self.constant + COMMON_VECTORS + number
    }

    /// A probe that may change SCC, and that `next` follows.
    pub fn probe(&mut self, next: SiteId, write: impl FnOnce(&mut Self)) {
        let (scc, is_needed) = (self.scc, self.survey.needs_scc[next as usize]);
        self.begin_probe();
        if is_needed {
            self.scalar(s::SELECT, scc, N(1), N(0));
        }
        write(self);
        if is_needed {
            self.compare(test::UNEQUAL, S(scc), N(0));
        }
    }

    pub fn with_lanes(&mut self, lanes: Source, write: impl FnOnce(&mut Self)) {
        let saved = self.saved;
        self.set_mask(saved, S(EXEC));
        self.set_mask(EXEC, lanes);
        write(self);
        self.set_mask(EXEC, S(saved));
    }

    /// Notes that the last literal is the distance from word `here` to an address in the original.
    pub fn note_distance(&mut self, here: usize) {
        let last = self.words.len() - 1;
        self.words[last] = self.words[last].wrapping_sub(4 * here as u32);
        self.distances.push(last);
    }

    /// Turns the address of word `here` into one in the original, which lies before this code.
    pub fn point_back(&mut self, pair: u8, here: usize, address: u64) {
        self.scalar(s::ADD, pair, S(pair), Literal(address as u32));
        self.note_distance(here);
        self.scalar(s::ADD_CARRY, pair + 1, S(pair + 1), N(u32::MAX));
    }

    pub fn lane_number(&mut self, to: u16) {
        self.vector3(v3::COUNT_LOW, to, [N(u32::MAX), N(0)]);
        if self.is_wave64 {
            self.vector3(v3::COUNT_HIGH, to, [N(u32::MAX), V(to)]);
        }
    }

    /// Returns the register with each lane's address. Only for `AfterM0` does it change SCC.
    pub fn locate(&mut self, locator: Locator) -> u16 {
        let (address, mask, temporary, m0) = (self.address, self.mask, self.temporary, self.m0());
        match locator {
            Locator::Register(own) => return own,
            Locator::Flat(pointer) => {
                self.set_pair(mask, S(SHARED_BASE));
                self.compare_lanes(v3::EQUAL, mask, S(mask + 1), V(pointer + 1));
                self.vector3(v3::SELECT, address, [N(NOWHERE), V(pointer), S(mask)]);
            }
            Locator::AfterM0(shift) => {
                self.scalar(s::AND, temporary, m0, N(0x3_ffff));
                self.lane_number(address);
                self.vector(v::LEFT, address, N(shift), address);
                self.vector(v::ADD, address, S(temporary), address);
            }
        }
        address
    }

    /// Sets a pair to the buffer's address, plus the parameter `first`, plus `count` times `each`.
    pub fn point_into_buffer(&mut self, pair: u8, first: u8, count: u8, each: Source) {
        self.scalar(s::MUL, pair, S(count), each);
        self.scalar(s::ADD, pair, S(pair), given(first));
        self.scalar(s::ADD, pair, S(pair), given(parameter::BUFFER));
        self.set(pair + 1, given(parameter::BUFFER + 1));
    }

    /// Finds the wave's place. A workgroup without one goes on at `entry`, in the original.
    pub fn prologue(
        &mut self,
        engine: Engine,
        descriptor: &Descriptor,
        entry: u64,
        probe: &dyn Probe,
    ) {
        let (mask, saved, temporary, record, wave) = (
            self.mask,
            self.saved,
            self.temporary,
            self.record,
            self.wave,
        );
        self.begin_probe();
        let here = self.get_pc(mask);
        self.scalar(
            s::SUB,
            mask,
            S(mask),
            N(4 * here as u32 - PARAMETERS_AT as u32),
        );
        self.scalar(s::SUB_BORROW, mask + 1, S(mask + 1), N(0));
        self.load_16_scalars(PARAMETERS, mask);
        self.wait_for_scalars();
        self.number_workgroup(descriptor);
        let is_unchosen = (engine == Engine::Sampled).then(|| {
            self.scalar(s::AND, WAVE, S(PLACE), N((1 << SAMPLE_BITS) - 1));
            self.scalar(s::RIGHT, PLACE, S(PLACE), N(SAMPLE_BITS));
            self.scalar(s::MUL, temporary, S(PLACE), N(SPREADER));
            self.scalar(s::RIGHT, temporary, S(temporary), N(32 - SAMPLE_BITS));
            self.compare(test::EQUAL, S(temporary), S(WAVE));
            self.branch(test::IF_FALSE)
        });
        self.compare(test::LESS, S(PLACE), given(parameter::PLACES));
        let has_place = self.branch(test::IF_TRUE);
        is_unchosen.into_iter().for_each(|branch| self.land(branch));
        let here = self.get_pc(mask);
        self.point_back(mask, here, entry);
        self.set_pc(mask);
        self.land(has_place);
        self.begin_probe();
        self.number_wave(descriptor);
        self.scalar(s::LEFT, wave, S(WAVE), N(2));
        self.scalar(s::ADD, wave, S(wave), N(4));
        self.scalar(s::LEFT, temporary, given(parameter::WAVES), N(2));
        self.scalar(s::ADD, temporary, S(temporary), N(4));
        self.point_into_buffer(record, parameter::FIRST_RECORD, PLACE, S(temporary));
        self.enable_all(saved);
        probe.start(self);
        self.set_mask(EXEC, S(saved));
    }

    fn number_workgroup(&mut self, descriptor: &Descriptor) {
        let (temporary, [has_x, has_y, has_z]) = (self.temporary, descriptor.workgroup_id);
        let first = descriptor.user_sgpr_count as u8;
        let [x, y, z] = match self.is_gfx12() {
            true => [TTMP + 9, temporary, PLACE],
            false => [
                first,
                first + u8::from(has_x),
                first + u8::from(has_x) + u8::from(has_y),
            ],
        };
        if self.is_gfx12() {
            self.scalar(s::AND, y, S(TTMP + 7), N(0xffff));
            self.scalar(s::RIGHT, z, S(TTMP + 7), N(16));
        }
        let mut sum = N(0);
        for (is_there, id, factor) in [
            (has_z, z, Some(parameter::GRID_Y)),
            (has_y, y, Some(parameter::GRID_X)),
            (has_x, x, None),
        ] {
            if is_there {
                self.scalar(s::ADD, PLACE, sum, S(id));
                sum = S(PLACE);
            }
            factor
                .filter(|_| sum != N(0))
                .into_iter()
                .for_each(|factor| self.scalar(s::MUL, PLACE, sum, given(factor)));
        }
        if sum == N(0) {
            self.set(PLACE, sum);
        }
    }

    /// From the ids of its first work-item, which has ten bits for each axis.
    fn number_wave(&mut self, descriptor: &Descriptor) {
        let (ids, temporary) = (WAVE + 1, self.temporary);
        self.first_lane(ids, 0);
        self.set(WAVE, N(0));
        for axis in (0..=descriptor.workitem_id.min(2)).rev() {
            self.scalar(s::RIGHT, temporary, S(ids), N(10 * axis));
            self.scalar(s::AND, temporary, S(temporary), N(1023));
            self.scalar(s::ADD, WAVE, S(WAVE), S(temporary));
            if axis > 0 {
                self.scalar(
                    s::MUL,
                    WAVE,
                    S(WAVE),
                    given(parameter::SIZE_X + axis as u8 - 1),
                );
            }
        }
        self.scalar(s::RIGHT, WAVE, S(WAVE), N(descriptor.wave_size().ilog2()));
    }

    /// Comes just before the wave's end, so it need keep nothing.
    pub fn epilogue(&mut self, probe: &dyn Probe) {
        let (offset, word, record, wave, temporary) = (
            self.constant,
            self.address,
            self.record,
            self.wave,
            self.temporary,
        );
        self.begin_probe();
        probe.last_word(self);
        self.set_mask(EXEC, N(1));
        self.copy(offset, S(wave));
        self.copy(word, S(temporary));
        self.store(Place(record, offset, 0), 1, word);
    }
}
