//! What rules know of a kernel beyond its counters. `configs/rules.toml` describes each name.

use std::collections::BTreeMap;

use super::{Bound, Diagnosis};
use crate::analysis::{Analysis, ExtraIndex, Group, ProcessOnGpu, Timeline, Value, Workload};
use crate::isa::{self, Limiter, Target, Usage};
use crate::recording::dispatch::Site;

use super::Basis;
use crate::analysis::hot_lines::HotKernel;
use crate::recording::dispatch::is_known_collective;

/// The last three kinds come from the verdict, from the machine code and from samples.
#[rustfmt::skip]
pub(super) const OBSERVATIONS: [&str; 42] = [
    "clock_ghz", "compute_pct", "memory_pct", "is_latency_bound", "is_collective", "launches", "gpu_idle_pct",
    "ranks", "rank_max_over_mean", "gpus", "gpu_max_over_mean", "shapes",
    "first_over_later", "cold_pct", "slow_launches_pct", "slow_over_fast",
    "wave_limit_per_simd", "wave_slots_per_simd", "allocated_vgprs",
    "vgprs_limit_waves", "sgprs_limit_waves", "lds_limits_waves", "workgroup_size_limits_waves",
    "hbm_limits", "l2_limits", "l1_limits", "lds_limits", "address_limits", "mfma_limits", "valu_limits", "salu_limits",
    "spilled_vgprs", "spilled_sgprs", "packed_pct_of_valu", "fp16_packing", "fp32_packing",
    "knows_scratch_path", "has_hot_scratch", "reaches_lds_by_flat",
    "samples", "memory_wait_pct", "barrier_wait_pct",
];

pub(super) fn basis_of(name: &str) -> Basis {
    let place = |name| OBSERVATIONS.iter().position(|it| *it == name);
    match place(name) {
        own if own >= place("samples") => Basis::Sampled,
        own if own >= place("spilled_vgprs") => Basis::Code,
        own if own >= place("hbm_limits") || name == "is_latency_bound" => Basis::Counted,
        _ => Basis::Timed,
    }
}

pub struct Observations(BTreeMap<&'static str, f64>);

/// What holds for all kernels of an analysis.
pub(super) struct Run {
    gpu_idle_pct: Option<f64>,
}

impl Run {
    pub fn of(workload: &Workload, analysis: &Analysis, sees_all_launches: bool) -> Self {
        let mut places = BTreeMap::<ProcessOnGpu, Timeline>::new();
        for (place, timeline) in analysis.groups.iter().flat_map(|group| &group.timelines) {
            places.entry(*place).or_default().merge(*timeline);
        }
        let busy_ns: f64 = places.values().map(|timeline| timeline.busy_ns).sum();
        let span_ns: f64 = places
            .values()
            .map(|timeline| {
                timeline
                    .last_end_ns
                    .saturating_sub(timeline.first_start_ns)
                    .max(0) as f64
            })
            .sum();
        // Counting holds each kernel back until the last one is read out, which makes gaps of its own.
        let gaps_are_real = sees_all_launches && workload.recording().counters.is_empty();
        Self {
            gpu_idle_pct: (gaps_are_real && span_ns > 0.0)
                .then(|| (100.0 - busy_ns / span_ns * 100.0).max(0.0)),
        }
    }
}

impl Observations {
    /// The clock at which the kernel ran: the measured one if it can be trusted, else the peak.
    pub fn of_clock(group: &Group) -> Self {
        let measured = group
            .effective_clock_mhz
            .get()
            .filter(|&mhz| mhz > 0.0 && !group.is_short);
        let clock_mhz = measured
            .into_iter()
            .chain(group.peak_clock_mhz())
            .reduce(f64::min);
        let clock = clock_mhz.map(|mhz| ("clock_ghz", mhz / 1e3));
        // Until the machine code says otherwise, a counted operation is one.
        let packing = [("fp16_packing", 1.0), ("fp32_packing", 1.0)];
        Self(clock.into_iter().chain(packing).collect())
    }

    pub fn value(&self, group: &Group, formula: ExtraIndex) -> Value {
        group.extra_observing(formula, &|name| self.0.get(name).copied())
    }

    fn add(&mut self, name: &'static str, value: Option<impl Into<f64>>) {
        assert!(OBSERVATIONS.contains(&name));
        self.0.extend(value.map(|value| (name, value.into())));
    }

    pub(super) fn add_all(
        &mut self,
        workload: &Workload,
        group: &Group,
        diagnosis: &Diagnosis,
        run: &Run,
    ) {
        self.add("compute_pct", diagnosis.busiest_pct[0]);
        self.add("memory_pct", diagnosis.busiest_pct[1]);
        for name in OBSERVATIONS
            .into_iter()
            .filter(|_| diagnosis.bound != Bound::Unknown)
        {
            let limits = |unit| {
                diagnosis
                    .limiters
                    .iter()
                    .any(|it| it.variable.strip_suffix("_pct") == Some(unit))
            };
            self.add(name, name.strip_suffix("_limits").map(limits));
        }
        self.add_kinds_of_launches(group);
        self.add(
            "is_latency_bound",
            (diagnosis.bound != Bound::Unknown).then_some(diagnosis.bound == Bound::Latency),
        );
        self.add(
            "is_collective",
            group
                .main_kernel()
                .map(|kernel| is_known_collective(&kernel.name)),
        );
        self.add("launches", Some(group.launch_count as f64));
        self.add("gpu_idle_pct", run.gpu_idle_pct);
        self.add_balance(["ranks", "rank_max_over_mean"], group, |place| {
            (place.rank as usize, 0)
        });
        self.add_balance(["gpus", "gpu_max_over_mean"], group, |place| {
            (place.agent, place.gpu_id)
        });

        let mut shapes: Vec<_> = group
            .launches()
            .map(|launches| launches.site.shape)
            .collect();
        shapes.dedup();
        self.add(
            "shapes",
            Some(shapes.len() as f64 + f64::from(group.has_many_shapes())),
        );
        let code = diagnosis.code.as_ref();
        self.add("spilled_vgprs", code.and_then(|code| code.spilled_vgprs));
        self.add("spilled_sgprs", code.and_then(|code| code.spilled_sgprs));
        self.add(
            "packed_pct_of_valu",
            code.and_then(|code| code.packed_pct_of_valu),
        );
        self.add("fp16_packing", code.map(|code| code.packing[0]));
        self.add("fp32_packing", code.map(|code| code.packing[1]));
        self.add(
            "reaches_lds_by_flat",
            code.map(|code| code.reaches_lds_by_flat),
        );
        let has_hot_scratch = code.and_then(|code| code.has_hot_scratch);
        self.add("knows_scratch_path", Some(has_hot_scratch.is_some()));
        self.add("has_hot_scratch", has_hot_scratch);
        if let Some(heaviest) = group
            .launches()
            .max_by(|a, b| a.time.sum().total_cmp(&b.time.sum()))
        {
            self.add_occupancy(workload, heaviest.site, code.and_then(|code| code.vgprs));
        }
    }

    pub(super) fn add_samples(&mut self, kernel: &HotKernel) {
        let pct = |count: u64| Some(100.0 * count as f64 / kernel.samples as f64);
        let at_barriers = kernel
            .spots
            .iter()
            .filter(|spot| spot.place.instruction.starts_with("s_barrier"));
        self.add("samples", Some(kernel.samples as f64));
        self.add(
            "memory_wait_pct",
            pct(kernel.spots.iter().map(|spot| spot.memory_waits).sum()),
        );
        self.add(
            "barrier_wait_pct",
            pct(at_barriers.map(|spot| spot.samples).sum()),
        );
    }

    /// The share of the kernel's time by which its first launches exceed the later ones of their shape.
    pub(super) fn cold_pct(&self) -> f64 {
        self.0.get("cold_pct").copied().unwrap_or(0.0)
    }

    fn add_kinds_of_launches(&mut self, group: &Group) {
        let heaviest = group
            .cells
            .iter()
            .max_by(|a, b| a.time.sum().total_cmp(&b.time.sum()));
        let kinds = heaviest.and_then(|cell| cell.two_kinds());
        self.add("slow_launches_pct", kinds.map(|it| 100.0 * it.0));
        self.add("slow_over_fast", kinds.map(|it| it.1));
        let longest = group
            .timelines
            .values()
            .map(|it| it.first_duration_ns)
            .fold(0.0, f64::max);
        // A cell is one shape on one GPU. It holds a first launch if that is its longest.
        let cells = group
            .cells
            .iter()
            .filter(|cell| !cell.has_many_shapes && group.kernel.is_some());
        let cold = cells.filter_map(|cell| {
            let own = group.timelines.iter().filter(|(place, _)| {
                (place.agent, place.gpu_id) == (cell.site.agent, cell.site.gpu_id)
            });
            let firsts = Vec::from_iter(own.map(|(_, it)| it.first_duration_ns));
            let later = cell
                .time
                .count()
                .checked_sub(firsts.len() as u64)
                .filter(|&count| count > 0)?;
            let later_ns = (cell.time.sum() - firsts.iter().sum::<f64>()) / later as f64;
            (later_ns > 0.0 && firsts.contains(&cell.time.max()?))
                .then(|| (firsts.iter().map(|ns| ns - later_ns).sum::<f64>(), later_ns))
        });
        let (excess_ns, later_ns) = cold.fold((0.0_f64, 0.0_f64), |a, b| (a.0 + b.0, a.1.max(b.1)));
        if later_ns > 0.0 {
            self.add("first_over_later", Some(longest / later_ns));
            self.add(
                "cold_pct",
                Some((100.0 * excess_ns / group.time.sum()).max(0.0)),
            );
        }
    }

    fn add_balance(
        &mut self,
        [count, ratio]: [&'static str; 2],
        group: &Group,
        key: impl Fn(&ProcessOnGpu) -> (usize, u32),
    ) {
        let mut busy_ns = BTreeMap::<_, f64>::new();
        for (place, timeline) in &group.timelines {
            *busy_ns.entry(key(place)).or_default() += timeline.busy_ns;
        }
        let mean_ns = busy_ns.values().sum::<f64>() / busy_ns.len() as f64;
        self.add(count, Some(busy_ns.len() as f64));
        self.add(
            ratio,
            busy_ns
                .into_values()
                .reduce(f64::max)
                .map(|most_ns| most_ns / mean_ns),
        );
    }

    fn add_occupancy(
        &mut self,
        workload: &Workload,
        site: &Site,
        vgprs_in_code: Option<u32>,
    ) -> Option<()> {
        let gpu = &workload.gpus[site.agent];
        let usage = Usage {
            vgprs: vgprs_in_code.or_else(|| recorded_vgprs(workload, site))?,
            sgprs: site.registers.sgprs?,
            lds_bytes: site.shape.lds_bytes?,
            workgroup_size: site
                .shape
                .workgroup
                .iter()
                .try_fold(1_u32, |size, &extent| size.checked_mul(extent))?,
            wave_size: gpu.fact("wave_size")?.value as u32,
            wgp_mode: true,
        };
        let occupancy = isa::occupancy(&Target::parse(&gpu.arch)?, &usage);
        self.add("allocated_vgprs", Some(usage.vgprs));
        self.add("wave_limit_per_simd", Some(occupancy.waves_per_simd));
        self.add("wave_slots_per_simd", Some(occupancy.most));
        self.add(
            "vgprs_limit_waves",
            Some(occupancy.limiter == Limiter::Vgprs),
        );
        self.add(
            "sgprs_limit_waves",
            Some(occupancy.limiter == Limiter::Sgprs),
        );
        self.add("lds_limits_waves", Some(occupancy.limiter == Limiter::Lds));
        self.add(
            "workgroup_size_limits_waves",
            Some(occupancy.limiter == Limiter::WorkgroupSize),
        );
        Some(())
    }
}

/// Vector registers of both kinds, as the compiler's metadata counts them.
fn recorded_vgprs(workload: &Workload, site: &Site) -> Option<u32> {
    let (vgprs, agprs) = (site.registers.vgprs?, site.registers.agprs.unwrap_or(0));
    match workload.gpus[site.agent].arch.as_str() {
        // AGPRs are a file of their own there, and the SDK merely repeats the VGPR count.
        "gfx908" => Some(vgprs),
        // SDK 1.0 decodes the count wrongly there. Only our collector, which hashes the code, mends it.
        "gfx950" if !site.has_hashed_code() => None,
        _ => vgprs.checked_add(agprs),
    }
}
