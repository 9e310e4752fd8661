//! The state in which the hardware starts a wave, as the kernel descriptor asks for it.

use super::Grid;
use super::barriers::Membership;
use super::wave::{State, Wave};
use crate::emulator::memory::{Port, SCRATCH};
use crate::emulator::registers::{Registers, ones, row, scalar};
use crate::isa::Family;

/// Makes the first of `waves` those of a workgroup, and returns their number.
pub fn prepare(grid: &Grid, id: [u32; 3], waves: &mut Vec<Wave>, memory: &mut Port) -> usize {
    let wave_size = grid.kernel.descriptor.wave_size();
    let size = [0, 1, 2].map(|axis| {
        (grid.size[axis] - id[axis] * grid.workgroup_size[axis]).min(grid.workgroup_size[axis])
    });
    let items: u32 = size.iter().product();
    let count = items.div_ceil(wave_size) as usize;
    for index in waves.len()..count {
        waves.push(Wave {
            index,
            state: State::Ended,
            site: 0,
            registers: Registers::new(grid.program.rows, wave_size),
            scratch: Vec::new(),
            membership: Membership::default(),
            polls: [0; 4],
            looks_outward: false,
        });
    }
    let scalars = first_scalars(grid, id, memory);
    let mut item = [0; 3];
    for wave in &mut waves[..count] {
        (wave.state, wave.site) = (State::Running, grid.program.entry);
        (wave.membership, wave.polls, wave.looks_outward) = Default::default();
        wave.scratch.clear();
        let (registers, index) = (&mut wave.registers, wave.index as u32);
        registers.clear();
        registers.scalars[..scalars.len()].copy_from_slice(&scalars);
        set_system_scalars(registers, grid, id, [index, count as u32]);
        let lanes = (items - index * wave_size).min(wave_size);
        set_work_items(registers, grid, size, lanes, &mut item);
        registers.set_mask(scalar::EXEC, ones(lanes));
        registers.row_mut(row::EXEC).set_to_mask(ones(lanes));
    }
    count
}

/// The user SGPRs, and the ids of the workgroup after them.
fn first_scalars(grid: &Grid, id: [u32; 3], memory: &mut Port) -> Vec<u32> {
    let descriptor = &grid.kernel.descriptor;
    let pairs = [
        (descriptor.private_segment_buffer, SCRATCH),
        (descriptor.private_segment_buffer, u32::MAX.into()),
        (descriptor.dispatch_ptr, grid.packet),
        (descriptor.queue_ptr, grid.queue),
        (descriptor.kernarg_segment_ptr, grid.arguments),
        (descriptor.dispatch_id, 0),
        (descriptor.flat_scratch_init, SCRATCH),
    ];
    let enabled = pairs.into_iter().filter(|(is_enabled, _)| *is_enabled);
    let mut scalars: Vec<u32> = enabled
        .flat_map(|(_, bits)| [bits as u32, (bits >> 32) as u32])
        .collect();
    scalars.extend(
        descriptor
            .private_segment_size
            .then_some(grid.scratch_bytes),
    );
    for dword in
        (descriptor.preload_offset_dwords..).take(descriptor.preload_dwords.min(32) as usize)
    {
        let mut bytes = [0; 4];
        memory.read(grid.arguments + 4 * u64::from(dword), &mut bytes);
        scalars.push(u32::from_le_bytes(bytes));
    }
    scalars.resize(descriptor.user_sgpr_count.min(32) as usize, 0);
    scalars.extend(
        (0..3)
            .filter(|&axis| descriptor.workgroup_id[axis])
            .map(|axis| id[axis]),
    );
    scalars
}

/// Each wave's scratch is a space of its own here, so its offset stays zero.
fn set_system_scalars(
    registers: &mut Registers,
    grid: &Grid,
    [x, y, z]: [u32; 3],
    [wave, waves]: [u32; 2],
) {
    let descriptor = &grid.kernel.descriptor;
    if descriptor.workgroup_info {
        let place = descriptor.user_sgpr_count.min(32)
            + descriptor.workgroup_id.map(u32::from).iter().sum::<u32>();
        registers.set_word(
            place as u8,
            u32::from(wave == 0) << 31 | wave << 20 | wave << 6 | waves,
        );
    }
    if grid.program.family >= Family::Rdna4 {
        for (number, bits) in [(7, y | z << 16), (8, wave << 25), (9, x)] {
            registers.set_word(scalar::TTMP + number, bits);
        }
    }
    registers.set_word(scalar::MODE, descriptor.float_mode);
    registers.set_pair(scalar::CODE_BASE, grid.code_base);
}

/// `item` is the id of the wave's first work-item, and becomes that of the next wave's.
fn set_work_items(
    registers: &mut Registers,
    grid: &Grid,
    size: [u32; 3],
    lanes: u32,
    item: &mut [u32; 3],
) {
    let axes = grid.kernel.descriptor.workitem_id;
    let is_packed = !matches!(
        grid.program.family,
        Family::Gcn | Family::Cdna1 | Family::Rdna1 | Family::Rdna2
    );
    let [xs, ys, zs, ..] = &mut registers.rows[row::FIRST_VGPR.into()..] else {
        return;
    };
    let mut lane = 0;
    while lane < lanes as usize {
        let run = ((size[0] - item[0]) as usize).min(lanes as usize - lane);
        let [y, z] = [1, 2].map(|axis| if axes >= axis { item[axis as usize] } else { 0 });
        let first = if is_packed {
            item[0] | y << 10 | z << 20
        } else {
            item[0]
        };
        xs.0[lane..lane + run]
            .iter_mut()
            .zip(0..)
            .for_each(|(id, step)| *id = first + step);
        if !is_packed {
            ys.0[lane..lane + run].fill(y);
            zs.0[lane..lane + run].fill(z);
        }
        lane += run;
        *item = match item[0] + run as u32 {
            x if x < size[0] => [x, item[1], item[2]],
            _ if item[1] + 1 < size[1] => [0, item[1] + 1, item[2]],
            _ => [0, 0, item[2] + 1],
        };
    }
}
