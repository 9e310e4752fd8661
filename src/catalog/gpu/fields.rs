//! The fields that describe a GPU and its machine, in the order of the System Info table.

pub(super) struct Field {
    pub name: &'static str,
    pub label: &'static str,
    /// A positive number that formulas can use.
    pub is_fact: bool,
}

const fn fact(name: &'static str, label: &'static str) -> Field {
    Field {
        name,
        label,
        is_fact: true,
    }
}

const fn text(name: &'static str, label: &'static str) -> Field {
    Field {
        name,
        label,
        is_fact: false,
    }
}

pub(super) static FIELDS: &[Field] = &[
    text("gpu_model", "GPU model"),
    text("gpu_arch", "Architecture"),
    text("gpu_series", "Series"),
    text("chip_id", "Chip id"),
    text("compute_partition", "Compute partition"),
    text("memory_partition", "Memory partition"),
    fact("num_xcd", "XCDs"),
    fact("se_per_gpu", "Shader engines"),
    fact("cu_per_gpu", "Compute units"),
    fact("simd_per_cu", "SIMDs per CU"),
    fact("wave_size", "Wave size"),
    fact("max_waves_per_cu", "Most waves per CU"),
    fact("workgroup_max_size", "Largest workgroup"),
    fact("max_sclk", "Peak shader clock, MHz"),
    fact("max_mclk", "Peak memory clock, MHz"),
    text("cur_sclk", "Shader clock when read, MHz"),
    text("cur_mclk", "Memory clock when read, MHz"),
    text("performance_level", "Performance level"),
    fact("lds_per_cu", "LDS per CU, KiB"),
    fact("lds_banks_per_cu", "LDS banks per CU"),
    fact("gpu_l1", "Vector L1 cache, KiB"),
    fact("gpu_l2", "L2 cache, KiB"),
    fact("l2_banks", "L2 channels per XCD"),
    fact("total_l2_chan", "L2 channels"),
    fact("sqc_per_gpu", "Scalar and instruction caches"),
    fact("pipes_per_gpu", "Scheduler pipes"),
    fact("memory_bus_width", "Memory bus, bits"),
    fact("num_hbm_channels", "Memory channels"),
    fact("hbm_bw", "Peak memory bandwidth, GB/s"),
    text("gpu_memory", "GPU memory"),
    text("vbios", "VBIOS"),
    text("node_id", "KFD node"),
    text("drm_render_minor", "DRM render node"),
    text("workload_name", "Workload"),
    text("command", "Command"),
    text("ip_blocks", "Hardware blocks"),
    text("timestamp", "Recorded at"),
    text("version", "Recorder's format"),
    text("hostname", "Host"),
    text("cpu_model", "CPU"),
    text("cpu_memory", "CPU memory, KiB"),
    text("sbios", "System BIOS"),
    text("linux_distro", "Linux distribution"),
    text("linux_kernel_version", "Linux kernel"),
    text("amd_gpu_kernel_version", "amdgpu driver"),
    text("rocm_version", "ROCm"),
];

pub(super) fn field(name: &str) -> Option<&'static Field> {
    FIELDS.iter().find(|field| field.name == name)
}

/// rocprof-compute has spelled the chip id in two ways.
pub(super) fn current_name(name: &str) -> &str {
    if name == "gpu_chip_id" {
        "chip_id"
    } else {
        name
    }
}

/// The facts that formulas can use.
pub fn fact_names() -> impl Iterator<Item = &'static str> {
    FIELDS
        .iter()
        .filter(|field| field.is_fact)
        .map(|field| field.name)
}

pub(super) fn positive(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value > 0.0)
}

/// Into how many parts a mode such as `QPX` cuts a GPU of `xcds` XCDs.
pub(super) fn compute_partitions(mode: &str, xcds: f64) -> Option<f64> {
    let modes = [
        ("SPX", 1.0),
        ("DPX", 2.0),
        ("TPX", 3.0),
        ("QPX", 4.0),
        ("CPX", xcds),
    ];
    let found = modes
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(mode))?;
    Some(found.1)
}

/// Into how many parts a mode such as `NPS4` cuts the memory.
pub(super) fn memory_partitions(mode: &str) -> Option<f64> {
    positive(mode.to_ascii_uppercase().strip_prefix("NPS")?)
        .filter(|parts| [1.0, 2.0, 3.0, 4.0, 6.0, 8.0].contains(parts))
}
