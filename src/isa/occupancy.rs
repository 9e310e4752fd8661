//! How many waves a SIMD can hold, given what each needs. The rules are those of LLVM's backend.

use super::{Family, Target};

const SMALL_FILE_RDNA3: [&str; 6] = [
    "gfx1102",
    "gfx1103",
    "gfx1150",
    "gfx1152",
    "gfx1153",
    "gfx11-generic",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The metadata's `vgpr_count`, which takes in the AGPRs.
    pub vgprs: u32,
    pub sgprs: u32,
    /// Per workgroup, static and dynamic.
    pub lds_bytes: u32,
    pub workgroup_size: u32,
    pub wave_size: u32,
    /// On RDNA, whether a workgroup may use both compute units of a workgroup processor.
    pub wgp_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// On the fullest SIMD. 0 if a workgroup needs more LDS than there is.
    pub waves_per_simd: u32,
    /// What the hardware has slots for.
    pub most: u32,
    pub limiter: Limiter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    None,
    Vgprs,
    Sgprs,
    Lds,
    /// Whole workgroups do not fill the slots, or the barriers run out.
    WorkgroupSize,
}

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Vgprs => "vgpr",
            Self::Sgprs => "sgpr",
            Self::Lds => "lds",
            Self::WorkgroupSize => "workgroup",
        }
    }
}

pub fn occupancy(target: &Target, usage: &Usage) -> Occupancy {
    let most = match target.family {
        Family::Gcn | Family::Cdna1 => 10,
        Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => 8,
        Family::Rdna1 => 20,
        Family::Rdna2 | Family::Rdna3 | Family::Rdna4 | Family::Gfx1250 => 16,
    };
    let unit = Unit::of(target.family, usage.wgp_mode);
    let waves = usage.workgroup_size.div_ceil(usage.wave_size.max(1)).max(1);
    // A workgroup of one wave needs no barrier.
    let by_slots =
        (most * unit.simds / waves).min(if waves == 1 { u32::MAX } else { unit.barriers });
    let granules = usage.lds_bytes.div_ceil(unit.lds_granule);
    let by_lds = (unit.lds_bytes / unit.lds_granule)
        .checked_div(granules)
        .unwrap_or(u32::MAX);
    let per_simd = |workgroups: u32| workgroups.saturating_mul(waves).div_ceil(unit.simds);
    let limits = [
        (most, Limiter::None),
        (by_vgprs(target, usage), Limiter::Vgprs),
        (by_sgprs(target.family, usage.sgprs), Limiter::Sgprs),
        (per_simd(by_lds), Limiter::Lds),
        (per_simd(by_slots), Limiter::WorkgroupSize),
    ];
    let (waves_per_simd, limiter) = limits
        .into_iter()
        .min_by_key(|limit| limit.0)
        .unwrap_or(limits[0]);
    Occupancy {
        waves_per_simd,
        most,
        limiter,
    }
}

/// What the waves of a workgroup share: a compute unit, or a workgroup processor.
struct Unit {
    simds: u32,
    barriers: u32,
    lds_bytes: u32,
    lds_granule: u32,
}

impl Unit {
    fn of(family: Family, wgp_mode: bool) -> Self {
        let (simds, barriers, lds_kib, lds_granule) = match family {
            Family::Gcn | Family::Cdna1 | Family::Cdna2 | Family::Cdna3 => (4, 16, 64, 512),
            Family::Cdna4 => (4, 16, 160, 1280),
            Family::Gfx1250 => (4, 16, 320, 2048),
            _ if wgp_mode => (4, 32, 128, 512),
            _ => (2, 16, 64, 512),
        };
        Self {
            simds,
            barriers,
            lds_bytes: lds_kib << 10,
            lds_granule,
        }
    }
}

fn by_vgprs(target: &Target, usage: &Usage) -> u32 {
    let is_small = SMALL_FILE_RDNA3.contains(&target.name.as_str());
    let (registers, granule) = match target.family {
        Family::Gcn | Family::Cdna1 => (256, 4),
        Family::Cdna2 | Family::Cdna3 | Family::Cdna4 => (512, 8),
        Family::Rdna1 => (1024, 8),
        Family::Rdna3 | Family::Rdna4 if !is_small => (1536, 24),
        _ => (1024, 16),
    };
    // On RDNA a wave of 64 takes two registers for one.
    let width = if target.family >= Family::Rdna1 && usage.wave_size == 64 {
        2
    } else {
        1
    };
    (registers / granule / usage.vgprs.div_ceil(granule / width).max(1)).max(1)
}

fn by_sgprs(family: Family, sgprs: u32) -> u32 {
    match sgprs {
        _ if family >= Family::Rdna1 => u32::MAX,
        ..=80 => 10,
        81..=88 => 9,
        89..=100 => 8,
        _ => 7,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resource_can_be_the_limit() {
        for (arch, vgprs, sgprs, lds_bytes, workgroup_size, waves, limiter) in [
            ("gfx942", 64, 100, 8192, 256, 8, Limiter::None),
            // 512 / 136
            ("gfx942", 129, 20, 0, 256, 3, Limiter::Vgprs),
            ("gfx90a", 8, 102, 0, 256, 7, Limiter::Sgprs),
            ("gfx942", 8, 20, 32_768, 256, 2, Limiter::Lds),
            ("gfx950", 8, 20, 40_960, 256, 4, Limiter::Lds),
            ("gfx942", 8, 20, 65_537, 256, 0, Limiter::Lds),
            // Two workgroups of 16 waves leave 8 of 40 slots empty.
            ("gfx908", 8, 20, 0, 1024, 8, Limiter::WorkgroupSize),
        ] {
            let usage = Usage {
                vgprs,
                sgprs,
                lds_bytes,
                workgroup_size,
                wave_size: 64,
                wgp_mode: false,
            };
            let found = occupancy(&Target::parse(arch).unwrap(), &usage);
            assert_eq!(
                (found.waves_per_simd, found.limiter),
                (waves, limiter),
                "{arch} {usage:?}"
            );
        }
    }
}
