//! Bank conflicts of one LDS instruction.
//!
//! LDS serves a wave in phases, each a fixed set of lanes. A phase takes one cycle for each distinct
//! dword that it needs from its busiest bank. Lanes that need the same dword share it.

use crate::emulator::registers::{Lanes, ones};
use crate::isa::Family;

/// What the executions of one instruction cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// The phases that had an active lane, which is the cycles without conflicts.
    pub phases: u64,
    pub extra_cycles: u64,
    pub worst_ways: u32,
}

impl Cost {
    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.phases += other.phases;
        self.extra_cycles += other.extra_cycles;
        self.worst_ways = self.worst_ways.max(other.worst_ways);
    }
}

pub struct Rule {
    banks: u32,
    /// The lanes of the phases among the first 32, or none if they are runs of `lanes`.
    interleaved: &'static [u64],
    lanes: u32,
}

impl Rule {
    pub fn of(family: Family, bytes: u32, reads: bool) -> Self {
        let core = family.core();
        let mut special = core.reads.iter();
        let special = special.find(|read| reads && read.bytes.contains(&bytes));
        let banks = special.and_then(|read| read.banks).unwrap_or(core.banks);
        let interleaved = special.map_or(&[][..], |read| &read.phases);
        Self {
            banks,
            interleaved,
            lanes: banks / bytes.div_ceil(4).next_power_of_two().min(banks),
        }
    }

    fn phases(&self) -> impl Iterator<Item = u64> {
        (0..64 / self.lanes).map(|phase| match self.interleaved.len() as u32 {
            0 => ones(self.lanes) << (phase * self.lanes),
            count => self.interleaved[(phase % count) as usize] << (32 * (phase / count)),
        })
    }

    /// One execution, in which each of `lanes` accesses `bytes` at its address. Only the addresses'
    /// differences and alignment count.
    pub fn cost(&self, addresses: &[u32; 64], lanes: u64, bytes: u32) -> Cost {
        let mut cost = Cost::default();
        for phase in self.phases().filter(|phase| phase & lanes != 0) {
            // Each bank has a chain of the distinct dwords that it serves.
            let (mut last, mut loads) = ([u8::MAX; 64], [0u8; 64]);
            let (mut chained, mut count) = ([(0, 0); 160], 0);
            for lane in Lanes(phase & lanes) {
                let first = addresses[lane] / 4;
                for dword in first..first + (addresses[lane] % 4 + bytes).div_ceil(4) {
                    let bank = (dword & (self.banks - 1)) as usize % 64;
                    let mut link = last[bank];
                    while let Some(&(_, next)) = chained
                        .get(usize::from(link))
                        .filter(|(known, _)| *known != dword)
                    {
                        link = next;
                    }
                    if link == u8::MAX && count < chained.len() {
                        chained[count] = (dword, last[bank]);
                        (last[bank], count) = (count as u8, count + 1);
                        loads[bank] += 1;
                    }
                }
            }
            let ways = loads.into_iter().max().map_or(1, u32::from);
            cost.add(Cost {
                phases: 1,
                extra_cycles: u64::from(ways - 1),
                worst_ways: ways,
            });
        }
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(family: Family, bytes: u32, reads: bool, address: fn(u32) -> u32) -> (u64, u64, u32) {
        let addresses = std::array::from_fn(|lane| address(lane as u32));
        let cost = Rule::of(family, bytes, reads).cost(&addresses, u64::MAX, bytes);
        (cost.phases, cost.extra_cycles, cost.worst_ways)
    }

    #[test]
    fn strides_conflict_by_the_number_of_banks() {
        assert_eq!(cost(Family::Cdna3, 4, true, |lane| 4 * lane), (2, 0, 1));
        assert_eq!(cost(Family::Cdna3, 4, true, |lane| 128 * lane), (2, 62, 32));
        assert_eq!(cost(Family::Cdna3, 4, true, |lane| 132 * lane), (2, 0, 1));
        assert_eq!(cost(Family::Cdna3, 8, true, |lane| 128 * lane), (4, 60, 16));
        assert_eq!(cost(Family::Cdna4, 8, true, |lane| 128 * lane), (2, 30, 16));
    }

    #[test]
    fn lanes_share_a_dword() {
        assert_eq!(cost(Family::Cdna3, 4, true, |_| 0), (2, 0, 1));
        assert_eq!(cost(Family::Cdna3, 1, true, |lane| lane), (2, 0, 1));
    }

    #[test]
    fn wide_reads_and_writes_have_different_phases() {
        assert_eq!(cost(Family::Cdna3, 16, true, |lane| 16 * lane), (8, 0, 1));
        assert_eq!(cost(Family::Cdna4, 16, true, |lane| 16 * lane), (4, 0, 1));
        // Lanes 20 to 23 land on the banks of lanes 0 to 3, which only a read serves with them.
        let swapped = |lane| 16 * if lane & 16 != 0 { lane ^ 4 } else { lane };
        assert_eq!(cost(Family::Cdna3, 16, true, swapped), (8, 8, 2));
        assert_eq!(cost(Family::Cdna3, 16, false, swapped), (8, 0, 1));
    }
}
