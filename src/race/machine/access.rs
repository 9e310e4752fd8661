//! Runs loads, stores, atomics and transfers, and shows each LDS access to the detector.

use super::Machine;
use super::locate::Spot;
use super::registers::{blaming, may_be_idle};
use super::wave::{Outstanding, Wave};
use crate::race::banks::Rule;
use crate::race::detector::{AccessKind, Event, IN_FLIGHT};
use crate::race::findings::{Cause, Detail, WarningKind};
use crate::race::memory::{is_writable_global, scratch_address};
use crate::race::operand::Destination;
use crate::race::operation::{Access, Action, Address, Counter, ScalarLoad, Transfer};
use crate::race::value::{Lanes, SiteId, Value, Word, ones};

/// The counters have six bits, so a wave with this many operations outstanding stalls.
const MOST_OUTSTANDING: u64 = 63;

type Spots = [Spot; 64];

/// One lane's part in an access.
struct Actor<'a> {
    event: &'a Event,
    lane: usize,
    spot: Spot,
    may_be_idle: Option<SiteId>,
}

impl Machine<'_, '_> {
    pub(super) fn load_scalar(&mut self, wave: &mut Wave, load: &ScalarLoad) {
        let spot = wave
            .registers
            .locate(&load.address, load.offset, 0, self.dispatch.family);
        for index in 0..load.bytes.div_ceil(4) {
            // Compilers use scalar loads only for memory that the kernel does not change, so
            // stores to unknown addresses do not matter here.
            let word = match spot {
                Spot::Global { room, .. } if room <= u64::from(4 * index) => Word::known(0),
                Spot::Global { address, .. } => {
                    let word = self.memory.read(address.wrapping_add(u64::from(4 * index)));
                    match load.bytes {
                        4.. => word,
                        bytes => word
                            .shifted_right(8 * (address % 4) as u32)
                            .extended(8 * bytes, load.signed),
                    }
                }
                Spot::Unknown(origin) => Word::unknown(origin),
                _ => Word::UNWRITTEN,
            };
            wave.registers
                .set(load.to.plus(index as u16), 0, word.blaming(wave.site), None);
        }
    }

    pub(super) fn access(&mut self, wave: &mut Wave, access: &Access) {
        let exec = wave.registers.exec();
        // A load may overwrite its own address.
        let spots: smallvec::SmallVec<[Spots; 2]> = access
            .parts
            .iter()
            .map(|(offset, _)| self.spots(wave, &access.address, *offset))
            .collect();
        if self.has_swaps {
            self.match_read_and_swap(wave, access, &spots[0]);
        }
        let mut in_lds = matches!(access.address, Address::Lds(_) | Address::LdsByLane(_));
        for (part, ((_, action), spots)) in access.parts.iter().zip(&spots).enumerate() {
            let event = wave.event(match action {
                Action::Load { .. } => AccessKind::Read,
                Action::Store { .. } => AccessKind::Write,
                Action::Atomic { .. } => AccessKind::Atomic,
            });
            in_lds |= self.inspect(
                wave,
                &access.address,
                spots,
                access.bytes,
                event.kind,
                part == 0,
            );
            for lane in Lanes(exec.possible()) {
                let actor = Actor {
                    event: &event,
                    lane,
                    spot: spots[lane],
                    may_be_idle: may_be_idle(&exec, lane),
                };
                self.act(wave, &actor, action, access.bytes);
            }
        }
        if in_lds {
            self.issue(
                wave,
                Counter::Lds,
                access.writes().then_some(Outstanding::LdsWrite(wave.site)),
            );
        }
        if access.counted {
            self.issue(wave, Counter::Memory, None);
        }
    }

    pub(super) fn transfer(&mut self, wave: &mut Wave, transfer: &Transfer) {
        let exec = wave.registers.exec();
        let to_lds = transfer.counter != Counter::AsyncStore;
        let kind = if to_lds {
            AccessKind::Write
        } else {
            AccessKind::Read
        };
        self.tickets = self.tickets.wrapping_add(1);
        let event = Event {
            before: IN_FLIGHT | self.tickets,
            ..wave.event(kind)
        };
        let in_lds = self.spots(wave, &transfer.lds, transfer.offset);
        let in_memory = self.spots(wave, &transfer.memory, transfer.offset);
        self.inspect(wave, &transfer.lds, &in_lds, transfer.lds_bytes, kind, true);
        self.inspect(
            wave,
            &transfer.memory,
            &in_memory,
            transfer.bytes,
            if to_lds {
                AccessKind::Read
            } else {
                AccessKind::Write
            },
            false,
        );
        self.in_flight = Some(Vec::new());
        for lane in Lanes(exec.possible()) {
            let actor = |spot| Actor {
                event: &event,
                lane,
                spot,
                may_be_idle: may_be_idle(&exec, lane),
            };
            let (lds, memory) = (actor(in_lds[lane]), actor(in_memory[lane]));
            let (from, to) = if to_lds {
                (&memory, &lds)
            } else {
                (&lds, &memory)
            };
            for at in (0..transfer.bytes).step_by(4) {
                let bytes = transfer.bytes.min(4);
                let word = self
                    .load(wave, from, at, bytes)
                    .extended(8 * bytes, transfer.signed);
                self.store(wave, to, at, transfer.lds_bytes.min(4), word);
            }
        }
        let dwords = self.in_flight.take().unwrap_or_default();
        self.issue(
            wave,
            transfer.counter,
            Some(Outstanding::Transfer {
                ticket: event.before,
                dwords,
            }),
        );
    }

    pub(super) fn issue(
        &mut self,
        wave: &mut Wave,
        counter: Counter,
        outstanding: Option<Outstanding>,
    ) {
        wave.issue(counter, outstanding);
        self.wait(wave, counter, MOST_OUTSTANDING);
    }

    pub(super) fn wait(&mut self, wave: &mut Wave, counter: Counter, limit: u64) {
        while let Some(done) = wave.retire(counter, limit) {
            if let Outstanding::Transfer { ticket, dwords } = done {
                self.detector.land(ticket, &dwords, wave.signalled);
            }
        }
    }

    fn spots(&self, wave: &Wave, address: &Address, offset: i64) -> Spots {
        let mut spots = [Spot::Scratch(0); 64];
        for lane in Lanes(wave.registers.exec().possible()) {
            spots[lane] = wave
                .registers
                .locate(address, offset, lane, self.dispatch.family);
        }
        spots
    }

    /// Does what concerns an access as a whole: unknown addresses and lanes, bounds, coverage and
    /// banks. Returns whether it reaches LDS.
    fn inspect(
        &mut self,
        wave: &mut Wave,
        address: &Address,
        spots: &Spots,
        bytes: u32,
        kind: AccessKind,
        counts: bool,
    ) -> bool {
        let exec = wave.registers.exec();
        let (mut addresses, mut lanes, mut unknown) = ([0; 64], 0u64, None);
        for lane in Lanes(exec.possible()) {
            match spots[lane] {
                Spot::Lds(address) => (addresses[lane], lanes) = (address, lanes | 1 << lane),
                Spot::Unknown(origin) => unknown = Some(origin),
                _ => {}
            }
        }
        if let Some(origin) = unknown {
            self.unknown_address(wave, address, kind, origin);
        }
        if lanes & exec.unknown != 0 {
            self.findings
                .gap(wave.site, wave.index, Cause::Lanes(exec.origin));
        }
        lanes &= exec.certain();
        if lanes == 0 {
            return false;
        }
        let size = u64::from(self.dispatch.lds_bytes());
        if let Some(lane) = Lanes(lanes).find(|&lane| addresses[lane] as u64 + bytes as u64 > size)
        {
            let detail = Detail::Access {
                lane,
                address: addresses[lane],
            };
            self.findings
                .warn(WarningKind::OutOfBounds, wave.site, wave.index, detail);
        }
        let usage = self.findings.lds_sites.entry(wave.site).or_default();
        usage.executions += u64::from(counts);
        Rule::of(self.dispatch.family, bytes, kind == AccessKind::Read).add(
            &mut usage.cost,
            &addresses,
            lanes,
            bytes,
        );
        true
    }

    fn unknown_address(
        &mut self,
        wave: &mut Wave,
        address: &Address,
        kind: AccessKind,
        origin: SiteId,
    ) {
        let origin = Word::unknown(origin).blaming(wave.site).origin;
        let (global, scratch, lds) = address.reach();
        let lds = lds && (!global || self.dispatch.lds_bytes() > 0);
        if lds {
            self.findings
                .gap(wave.site, wave.index, Cause::Address(origin));
        }
        if kind != AccessKind::Read {
            self.forget_memory(wave, [global, scratch, lds], origin);
        }
    }

    /// Any byte of global memory, of scratch or of LDS may have been overwritten.
    pub(super) fn forget_memory(
        &mut self,
        wave: &mut Wave,
        [global, scratch, lds]: [bool; 3],
        origin: SiteId,
    ) {
        if global {
            wave.global_lost.get_or_insert(origin);
        }
        if scratch {
            wave.scratch_lost.get_or_insert(origin);
        }
        if lds {
            self.lds.forget(origin);
        }
    }

    fn act(&mut self, wave: &mut Wave, actor: &Actor, action: &Action, bytes: u32) {
        let (lane, site) = (actor.lane, wave.site);
        let each = if bytes < 4 { bytes } else { 4 };
        let mut at = 0;
        while at < bytes {
            let register = (at / 4) as u16;
            match *action {
                Action::Load {
                    to,
                    signed,
                    scrambled,
                } => {
                    let word = match self.load(wave, actor, at, each) {
                        _ if scrambled => Word::unknown(site),
                        word if each < 4 => word.extended(8 * each, signed),
                        word => word,
                    };
                    let to = Destination {
                        place: to.place.plus(register),
                        ..to
                    };
                    wave.registers
                        .write(&to, lane, Value::of(word), actor.may_be_idle);
                }
                Action::Store { from, shift } => {
                    let word = wave.registers.word(from.plus(register), lane);
                    self.store(
                        wave,
                        actor,
                        at,
                        each,
                        word.shifted_right(shift).blaming(site),
                    );
                }
                Action::Atomic { .. } => return self.atomic(wave, actor, action),
            }
            at += 4;
        }
    }

    fn atomic(&mut self, wave: &mut Wave, actor: &Actor, action: &Action) {
        let Action::Atomic {
            apply,
            ty,
            data,
            returns,
            ..
        } = action
        else {
            return;
        };
        let low = self.load(wave, actor, 0, 4);
        let old = match ty.width {
            64 => Value::pair(low, self.load(wave, actor, 4, 4)),
            _ => data[0].extract(Value::of(low)),
        };
        let [a, b] = data
            .each_ref()
            .map(|source| wave.registers.read(source, actor.lane));
        let new = || Ok(apply.ok_or(wave.site)?(old.get()?, a.get()?, b.get()?, *ty));
        let new = blaming(new().map_or_else(Value::unknown, Value::known), wave.site);
        for half in 0..ty.width / 32 {
            self.store(wave, actor, 4 * half, 4, new.word(half));
        }
        if let Some(to) = returns {
            wave.registers.write(
                &Destination::new(*to, ty.width),
                actor.lane,
                old,
                actor.may_be_idle,
            );
        }
    }

    /// Up to four bytes at any alignment, in the low end of the result.
    fn load(&mut self, wave: &Wave, actor: &Actor, at: u32, bytes: u32) -> Word {
        let start = match start_of(actor.spot, at, bytes) {
            Ok(start) => start,
            Err(instead) => return instead.blaming(wave.site),
        };
        let shift = 8 * (start % 4) as u32;
        let mask = ones(8 * bytes) << shift;
        let mut word = self
            .read_dword(wave, actor, start & !3, mask as u32)
            .shifted_right(shift);
        if mask >> 32 != 0 {
            let rest = self.read_dword(
                wave,
                actor,
                (start | 3).wrapping_add(1),
                (mask >> 32) as u32,
            );
            word = word.with(rest.shifted_left(32 - shift), u32::MAX << (32 - shift));
        }
        word.blaming(wave.site)
    }

    fn store(&mut self, wave: &Wave, actor: &Actor, at: u32, bytes: u32, word: Word) {
        let Ok(start) = start_of(actor.spot, at, bytes) else {
            return;
        };
        let word = match actor.may_be_idle {
            None => word,
            Some(origin) => Word::unknown(origin),
        };
        let shift = 8 * (start % 4) as u32;
        let mask = ones(8 * bytes) << shift;
        self.write_dword(
            wave,
            actor,
            start & !3,
            word.shifted_left(shift),
            mask as u32,
        );
        if mask >> 32 != 0 {
            let rest = word.shifted_right(32 - shift);
            self.write_dword(
                wave,
                actor,
                (start | 3).wrapping_add(1),
                rest,
                (mask >> 32) as u32,
            );
        }
    }

    fn read_dword(&mut self, wave: &Wave, actor: &Actor, address: u64, mask: u32) -> Word {
        match (actor.spot, wave.scratch_lost, wave.global_lost) {
            (Spot::Lds(_), ..) => self.read_lds(actor, address, mask),
            (Spot::Scratch(_), Some(origin), _) => Word::unknown(origin),
            (Spot::Scratch(_), ..) => self
                .memory
                .read(scratch_address(wave.index, actor.lane, address)),
            (_, _, Some(origin)) if is_writable_global(address) => Word::unknown(origin),
            _ => self.memory.read(address),
        }
    }

    fn write_dword(&mut self, wave: &Wave, actor: &Actor, address: u64, word: Word, mask: u32) {
        match actor.spot {
            Spot::Lds(_) if address >= self.lds_capacity => {}
            Spot::Lds(_) => {
                self.observe(actor, (address / 4) as u32, mask, word);
                self.lds.write((address / 4) as u32, word, mask);
            }
            Spot::Scratch(_) => {
                self.memory
                    .write(scratch_address(wave.index, actor.lane, address), word, mask)
            }
            _ => self.memory.write(address, word, mask),
        }
    }

    /// Beyond the launch's LDS the hardware reads zeros. But the launch's size may be what is
    /// wrong, so all that a processor could have is watched for races.
    fn read_lds(&mut self, actor: &Actor, address: u64, mask: u32) -> Word {
        if address >= self.lds_capacity {
            return Word::known(0);
        }
        let (dword, event) = ((address / 4) as u32, actor.event);
        let (word, written) = self.lds.read(dword, mask);
        if !written && actor.may_be_idle.is_none() && address < u64::from(self.dispatch.lds_bytes())
        {
            let detail = Detail::Access {
                lane: actor.lane,
                address: 4 * dword + mask.trailing_zeros() / 8,
            };
            self.findings.warn(
                WarningKind::UninitializedRead,
                event.site,
                event.wave.into(),
                detail,
            );
        }
        // An atomic is seen when it stores.
        if matches!(event.kind, AccessKind::Read) {
            self.observe(actor, dword, mask, word);
        }
        word
    }

    #[inline(always)]
    fn observe(&mut self, actor: &Actor, dword: u32, mask: u32, word: Word) {
        if actor.may_be_idle.is_none() {
            self.detector
                .touch(actor.event, actor.lane, dword, mask, word);
            if let Some(dwords) = &mut self.in_flight {
                dwords.push(dword);
            }
        }
    }
}

/// The address of byte `at` of an access, or what a load gives in its stead.
#[inline(always)]
fn start_of(spot: Spot, at: u32, bytes: u32) -> Result<u64, Word> {
    match spot {
        Spot::Lds(address) | Spot::Scratch(address) => Ok(address as u64 + at as u64),
        Spot::Global { room, .. } if room < (at + bytes) as u64 => Err(Word::known(0)),
        Spot::Global { address, .. } => Ok(address.wrapping_add(at as u64)),
        Spot::Unknown(origin) => Err(Word::unknown(origin)),
    }
}
