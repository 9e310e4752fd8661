//! The kernel descriptor: how the hardware sets up a wave.

use crate::isa::Family;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// Static LDS.
    pub lds_bytes: u32,
    /// Per lane.
    pub scratch_bytes: u32,
    pub kernarg_bytes: u32,
    pub user_sgpr_count: u32,
    /// This and the next six are the user SGPRs, in their order.
    pub private_segment_buffer: bool,
    pub dispatch_ptr: bool,
    pub queue_ptr: bool,
    pub kernarg_segment_ptr: bool,
    pub dispatch_id: bool,
    pub flat_scratch_init: bool,
    pub private_segment_size: bool,
    pub preload_dwords: u32,
    pub preload_offset_dwords: u32,
    pub workgroup_id: [bool; 3],
    pub workgroup_info: bool,
    pub private_segment: bool,
    /// The highest dimension whose work-item id is set up.
    pub workitem_id: u32,
    pub wave32: bool,
    /// A workgroup may spread over both compute units of a workgroup processor.
    pub wgp_mode: bool,
    /// The waves of a workgroup may run on any compute units.
    pub split_workgroups: bool,
    /// The rounding and denormal modes and the overflow of halves, as the MODE register holds them.
    pub float_mode: u32,
    /// VGPRs and AGPRs, rounded up as the descriptor stores them.
    pub allocated_vgprs: u32,
}

impl Descriptor {
    pub fn wave_size(&self) -> u32 {
        if self.wave32 { 32 } else { 64 }
    }

    /// From the descriptor to its kernel. A negative distance wraps round.
    pub fn distance_to_code(bytes: &[u8; 64]) -> u64 {
        u64::from_le_bytes(bytes.as_chunks().0[2])
    }

    pub fn from_bytes(bytes: &[u8; 64], family: Family) -> Self {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        let field = |offset, low: u32, bits: u32| word(offset) >> low & ((1 << bits) - 1);
        let bit = |offset, low| field(offset, low, 1) == 1;
        let is_gfx1250 = family == Family::Gfx1250;
        let wave32 = is_gfx1250 || bit(56, 10);
        Self {
            lds_bytes: word(0),
            scratch_bytes: word(4),
            kernarg_bytes: word(8),
            user_sgpr_count: field(52, 1, if is_gfx1250 { 6 } else { 5 }),
            private_segment_buffer: bit(56, 0),
            dispatch_ptr: bit(56, 1),
            queue_ptr: bit(56, 2),
            kernarg_segment_ptr: bit(56, 3),
            dispatch_id: bit(56, 4),
            flat_scratch_init: bit(56, 5),
            private_segment_size: bit(56, 6),
            preload_dwords: field(56, 16, 7),
            preload_offset_dwords: field(56, 23, 9),
            workgroup_id: [7, 8, 9].map(|low| bit(52, low)),
            workgroup_info: bit(52, 10),
            private_segment: bit(52, 0),
            workitem_id: field(52, 11, 2),
            wave32,
            wgp_mode: has_wgp_mode(family) && bit(48, 29),
            split_workgroups: (Family::Cdna2..=Family::Cdna4).contains(&family) && bit(44, 16),
            float_mode: field(48, 12, 8) | field(48, 26, 1) << 23,
            allocated_vgprs: (field(48, 0, 6) + 1) * vgpr_encoding_granule(family, wave32),
        }
    }

    /// `directive` gives the value of `.amdhsa_NAME`. The defaults are the assembler's.
    pub fn from_directives(directive: impl Fn(&str) -> Option<u32>, family: Family) -> Self {
        let number = |name: &str| directive(name).unwrap_or(0);
        let is_on = |name: &str, default| directive(name).map_or(default, |value| value != 0);
        let user = |name: &str| is_on(&format!("user_sgpr_{name}"), false);
        let wave32 = is_on("wavefront_size32", family >= Family::Rdna1);
        let granule = vgpr_encoding_granule(family, wave32);
        let mut descriptor = Self {
            lds_bytes: number("group_segment_fixed_size"),
            scratch_bytes: number("private_segment_fixed_size"),
            kernarg_bytes: number("kernarg_size"),
            user_sgpr_count: 0,
            private_segment_buffer: user("private_segment_buffer"),
            dispatch_ptr: user("dispatch_ptr"),
            queue_ptr: user("queue_ptr"),
            kernarg_segment_ptr: user("kernarg_segment_ptr"),
            dispatch_id: user("dispatch_id"),
            flat_scratch_init: user("flat_scratch_init"),
            private_segment_size: user("private_segment_size"),
            preload_dwords: number("user_sgpr_kernarg_preload_length").min(127),
            preload_offset_dwords: number("user_sgpr_kernarg_preload_offset").min(511),
            workgroup_id: ["x", "y", "z"]
                .map(|axis| is_on(&format!("system_sgpr_workgroup_id_{axis}"), axis == "x")),
            workgroup_info: is_on("system_sgpr_workgroup_info", false),
            private_segment: is_on("enable_private_segment", false)
                || is_on("system_sgpr_private_segment_wavefront_offset", false),
            workitem_id: number("system_vgpr_workitem_id").min(3),
            wave32,
            wgp_mode: has_wgp_mode(family) && is_on("workgroup_processor_mode", true),
            split_workgroups: is_on("tg_split", false),
            float_mode: (number("float_round_mode_32") % 4)
                | (number("float_round_mode_16_64") % 4) << 2
                | (number("float_denorm_mode_32") % 4) << 4
                | (directive("float_denorm_mode_16_64").unwrap_or(3) % 4) << 6
                | u32::from(is_on("fp16_overflow", false)) << 23,
            allocated_vgprs: number("next_free_vgpr")
                .clamp(1, 1024)
                .next_multiple_of(granule),
        };
        let count = directive("user_sgpr_count").unwrap_or_else(|| descriptor.enabled_user_sgprs());
        descriptor.user_sgpr_count = count.min(63);
        descriptor
    }

    fn enabled_user_sgprs(&self) -> u32 {
        let pairs = [
            self.dispatch_ptr,
            self.queue_ptr,
            self.kernarg_segment_ptr,
            self.dispatch_id,
            self.flat_scratch_init,
        ];
        4 * u32::from(self.private_segment_buffer)
            + 2 * pairs.map(u32::from).iter().sum::<u32>()
            + u32::from(self.private_segment_size)
            + self.preload_dwords
    }
}

fn has_wgp_mode(family: Family) -> bool {
    (Family::Rdna1..=Family::Rdna4).contains(&family)
}

fn vgpr_encoding_granule(family: Family, wave32: bool) -> u32 {
    match family {
        Family::Gfx1250 => 16,
        Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => 8,
        _ if wave32 => 8,
        _ => 4,
    }
}
