//! A launch as a runtime's packet describes it.

use super::machine::Grid;
use super::memory::Memory;
use super::program::Program;
use crate::isa::Kernel;
use crate::recording::dispatch::DispatchPacket;

/// Where the parts of a launch lie that its packet does not point to.
#[derive(Clone, Copy)]
pub struct Placement {
    pub code_base: u64,
    pub packet: u64,
    pub queue: u64,
}

impl<'a> Grid<'a> {
    pub fn of_packet(
        packet: &DispatchPacket,
        placement: Placement,
        program: &'a Program,
        kernel: &'a Kernel,
        memory: &'a dyn Memory,
    ) -> Self {
        Self {
            program,
            kernel,
            memory,
            workgroup_size: packet.workgroup,
            size: packet.grid,
            lds_bytes: packet.lds_bytes,
            scratch_bytes: packet.scratch_bytes,
            code_base: placement.code_base,
            packet: placement.packet,
            queue: placement.queue,
            arguments: packet.arguments,
        }
    }
}
