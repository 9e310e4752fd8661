//! Sorting mnemonics into classes by their family, so that new instructions need no new entry.

macro_rules! classes {
    ($($(#[$doc:meta])* $class:ident $key:literal $title:literal,)*) => {
        /// Every instruction is in exactly one class.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Class { $($(#[$doc])* $class,)* }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$class,)*];

            /// The name of its column.
            pub fn key(self) -> &'static str {
                match self { $(Self::$class => $key,)* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$class => $title,)* }
            }
        }
    };
}

classes! {
    Valu "valu" "VALU",
    Salu "salu" "SALU",
    Mfma "mfma" "MFMA",
    Wmma "wmma" "WMMA",
    /// Global, flat, buffer and image loads.
    VmemLoad "vmem_load" "vector load",
    VmemStore "vmem_store" "vector store",
    Smem "smem" "scalar memory",
    Scratch "scratch" "scratch",
    LdsLoad "lds_load" "LDS load",
    LdsStore "lds_store" "LDS store",
    LdsAtomic "lds_atomic" "LDS atomic",
    /// DS instructions that touch no LDS memory.
    LaneExchange "lane_exchange" "lane exchange",
    DirectToLds "direct_to_lds" "direct to LDS",
    DirectFromLds "direct_from_lds" "direct from LDS",
    Tensor "tensor" "tensor transfer",
    GlobalAtomic "global_atomic" "global atomic",
    FlatAtomic "flat_atomic" "flat atomic",
    BufferAtomic "buffer_atomic" "buffer atomic",
    ImageAtomic "image_atomic" "image atomic",
    CacheFence "cache_fence" "cache fence",
    Barrier "barrier" "barrier",
    BarrierSignal "barrier_signal" "barrier signal",
    BarrierWait "barrier_wait" "barrier wait",
    Wait "wait" "wait",
    /// Also calls, returns and the end of the program.
    Branch "branch" "branch",
    /// Scheduling hints, messages, traps and graphics.
    Other "other" "other",
    Unknown "unknown" "unknown",
}

/// The first class that has a prefix of the mnemonic wins.
const PREFIXES: &[(Class, &str)] = &[
    (Class::Mfma, "v_mfma v_smfma"),
    (Class::Wmma, "v_wmma v_swmma"),
    (Class::Valu, "v_"),
    (Class::BarrierSignal, "s_barrier_signal"),
    (Class::BarrierWait, "s_barrier_wait"),
    (Class::Wait, "s_wait"),
    (
        Class::CacheFence,
        "buffer_wbl2 buffer_inv buffer_wbinvl1 buffer_gl0_inv buffer_gl1_inv global_inv global_wb \
         s_dcache_inv s_dcache_wb s_gl1_inv",
    ),
    (
        Class::Branch,
        "s_branch s_cbranch s_call s_setpc s_swappc s_set_pc s_swap_pc s_add_pc s_endpgm s_rfe \
         s_subvector_loop",
    ),
    (
        Class::Smem,
        "s_load s_store s_buffer_ s_scratch_ s_atomic_ s_atc_probe s_dcache_ s_prefetch_ \
         s_memtime s_memrealtime s_get_waveid",
    ),
    (
        Class::Other,
        "s_nop s_delay_alu s_clause s_code_end s_sleep s_monitor_sleep s_wakeup s_sendmsg s_trap \
         s_setprio s_sethalt s_setkill s_icache_inv s_incperflevel s_decperflevel s_ttracedata \
         s_inst_prefetch s_set_inst_prefetch s_round_mode s_denorm_mode s_version s_set_vgpr_msb \
         s_set_gpr_idx_off s_set_gpr_idx_mode s_singleuse_vdst s_barrier_ s_get_barrier_state \
         ds_nop ds_gws_ ds_bvh_ ds_param_load ds_direct_load lds_param_load \
         lds_direct_load",
    ),
    (Class::Salu, "s_"),
    (Class::LaneExchange, "ds_bpermute ds_permute ds_swizzle"),
    (
        Class::LdsAtomic,
        "ds_add ds_sub ds_rsub ds_inc ds_dec ds_min ds_max ds_and ds_or ds_xor ds_mskor ds_cmpst \
         ds_wrxchg ds_storexchg ds_pk_add ds_cond_sub ds_condxchg ds_wrap ds_append ds_consume \
         ds_atomic_ ds_ordered_count",
    ),
    (Class::LdsLoad, "ds_read ds_load"),
    (Class::LdsStore, "ds_write ds_store"),
    (Class::Tensor, "tensor_"),
    (
        Class::DirectToLds,
        "global_load_lds_ scratch_load_lds_ buffer_load_lds_ global_load_async_to_lds \
         cluster_load_async_to_lds",
    ),
    (
        Class::DirectFromLds,
        "global_store_async_from_lds buffer_store_lds_",
    ),
    (Class::GlobalAtomic, "global_atomic_"),
    (Class::FlatAtomic, "flat_atomic_"),
    (Class::BufferAtomic, "buffer_atomic_"),
    (Class::ImageAtomic, "image_atomic_"),
    (Class::Scratch, "scratch_"),
    (
        Class::VmemStore,
        "global_store flat_store buffer_store tbuffer_store image_store",
    ),
    (
        Class::VmemLoad,
        "global_load flat_load buffer_load tbuffer_load cluster_load image_ global_prefetch \
         flat_prefetch",
    ),
];

impl Class {
    pub(super) fn of(mnemonic: &str) -> Self {
        match mnemonic {
            "s_barrier" => Self::Barrier,
            "exp" | "export" => Self::Other,
            _ => {
                let found = PREFIXES
                    .iter()
                    .find(|(_, prefixes)| starts_with_any(mnemonic, prefixes));
                found.map_or(Self::Unknown, |(class, _)| *class)
            }
        }
    }
}

/// `prefixes` are separated by spaces.
pub(super) fn starts_with_any(text: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| text.starts_with(prefix))
}

pub(super) fn has_relative_target(mnemonic: &str) -> bool {
    starts_with_any(mnemonic, "s_branch s_cbranch s_call s_subvector_loop")
        && !starts_with_any(mnemonic, "s_cbranch_g_fork s_cbranch_join")
}

/// The type that a VALU instruction computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F16,
    Bf16,
    F32,
    F64,
    Integer,
    Conversion,
    /// Moves, selects and bit operations.
    Untyped,
}

impl Precision {
    pub const ALL: [Self; 7] = [
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
        Self::Integer,
        Self::Conversion,
        Self::Untyped,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Integer => "int",
            Self::Conversion => "convert",
            Self::Untyped => "untyped",
        }
    }

    /// The last type in a mnemonic is that of its inputs.
    pub(super) fn of(mnemonic: &str) -> Self {
        if mnemonic.starts_with("v_cvt_") {
            return Self::Conversion;
        }
        let named = mnemonic.rsplit('_').find_map(|part| match part {
            "f16" => Some(Self::F16),
            "bf16" => Some(Self::Bf16),
            "f32" => Some(Self::F32),
            "f64" => Some(Self::F64),
            _ => {
                let bits = part.strip_prefix("iu").or(part.strip_prefix(['i', 'u']))?;
                bits.parse::<u8>().ok().map(|_| Self::Integer)
            }
        });
        named.unwrap_or(Self::Untyped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookalikes_part_ways() {
        for (mnemonic, class) in [
            ("ds_storexchg_rtn_b32", Class::LdsAtomic),
            ("ds_store_addtid_b32", Class::LdsStore),
            ("ds_gws_barrier", Class::Other),
            ("ds_or_b32", Class::LdsAtomic),
            ("ds_bpermute_fi_b32", Class::LaneExchange),
            ("s_barrier_signal_isfirst", Class::BarrierSignal),
            ("s_barrier_leave", Class::Other),
            ("s_buffer_atomic_add", Class::Smem),
            ("s_setreg_b32", Class::Salu),
            ("scratch_load_lds_dword", Class::DirectToLds),
            ("v_swmmac_f32_16x16x32_f16", Class::Wmma),
            ("global_wbinv", Class::CacheFence),
            ("ds_novel", Class::Unknown),
        ] {
            assert_eq!(Class::of(mnemonic), class, "{mnemonic}");
        }
    }

    #[test]
    fn precision_is_that_of_the_inputs() {
        for (mnemonic, precision) in [
            ("v_dot2_f32_bf16", Precision::Bf16),
            ("v_pk_fma_f32", Precision::F32),
            ("v_mad_u64_u32", Precision::Integer),
            ("v_cvt_f32_f64", Precision::Conversion),
            ("v_pk_mov_b32", Precision::Untyped),
        ] {
            assert_eq!(Precision::of(mnemonic), precision, "{mnemonic}");
        }
    }
}
