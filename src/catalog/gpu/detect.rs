//! The GPUs of this machine, from the driver's topology in sysfs. No ROCm library is needed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::recording::dispatch::Agent;

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";

/// Properties of a KFD node that are fields as they stand.
const RENAMED: [(&str, &str); 7] = [
    ("device_id", "chip_id"),
    ("num_xcc", "num_xcd"),
    ("simd_per_cu", "simd_per_cu"),
    ("wave_front_size", "wave_size"),
    ("max_engine_clk_fcompute", "max_sclk"),
    ("lds_size_in_kb", "lds_per_cu"),
    ("drm_render_minor", "drm_render_minor"),
];

const DEVICE_FILES: [(&str, &str); 5] = [
    ("product_name", "gpu_model"),
    ("current_compute_partition", "compute_partition"),
    ("current_memory_partition", "memory_partition"),
    ("power_dpm_force_performance_level", "performance_level"),
    ("vbios_version", "vbios"),
];

/// The GPUs whose nodes can be read, in the driver's order.
pub fn detect(sysroot: &Path) -> Vec<Agent> {
    let topology = sysroot.join(NODES);
    let entries = fs::read_dir(&topology).into_iter().flatten().flatten();
    let mut nodes: Vec<u32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    nodes.sort_unstable();
    let host = line(&sysroot.join("proc/sys/kernel/hostname")).unwrap_or_default();
    let gpus = nodes
        .into_iter()
        .filter_map(|node| read_node(sysroot, &topology, node));
    let agent = |((arch, fields), gpu_id)| Agent {
        host: host.clone(),
        gpu_id,
        arch,
        fields,
    };
    gpus.zip(0..).map(agent).collect()
}

/// The number by which the driver knows a detected GPU, and the bytes of its memory.
#[allow(dead_code, reason = "only the emulated GPU asks")]
pub fn driver_id_and_memory(sysroot: &Path, gpu: &Agent) -> Option<(u32, u64)> {
    let folder = sysroot.join(NODES).join(gpu.fields.get("node_id")?);
    let bytes = *properties(&folder.join("mem_banks/0")).get("size_in_bytes")?;
    Some((line(&folder.join("gpu_id"))?.parse().ok()?, bytes))
}

/// A GPU's architecture and fields; `None` for a CPU.
fn read_node(
    sysroot: &Path,
    topology: &Path,
    node: u32,
) -> Option<(String, BTreeMap<String, String>)> {
    let folder = topology.join(node.to_string());
    let (own, memory) = (properties(&folder), properties(&folder.join("mem_banks/0")));
    let get = |name: &str| own.get(name).copied();
    let version = get("gfx_target_version")?;
    let arch = format!(
        "gfx{}{:x}{:x}",
        version / 10_000,
        version / 100 % 100,
        version % 100
    );
    let pair = |a, b| get(a).zip(get(b));
    let derived = [
        ("node_id", Some(node.into())),
        (
            "cu_per_gpu",
            pair("simd_count", "simd_per_cu").map(|(simds, per_cu)| simds / per_cu),
        ),
        (
            "se_per_gpu",
            pair("array_count", "simd_arrays_per_engine")
                .map(|(arrays, per_engine)| arrays / per_engine),
        ),
        (
            "max_waves_per_cu",
            pair("max_waves_per_simd", "simd_per_cu")
                .map(|(waves, simds)| waves.saturating_mul(simds)),
        ),
        ("max_mclk", memory.get("mem_clk_max").copied()),
        ("memory_bus_width", memory.get("width").copied()),
    ];
    let numbers = RENAMED
        .iter()
        .map(|(property, field)| (*field, get(property)))
        .chain(derived);
    let mut fields: BTreeMap<String, String> = numbers
        .filter_map(|(field, value)| Some((field.to_owned(), value?.to_string())))
        .collect();
    if let Some(minor) = get("drm_render_minor") {
        let device = sysroot.join(format!("sys/class/drm/renderD{minor}/device"));
        let read =
            |(file, field): &(&str, &str)| Some(((*field).to_owned(), line(&device.join(file))?));
        fields.extend(DEVICE_FILES.iter().filter_map(read));
    }
    Some((arch, fields))
}

/// The driver writes 0 for what it does not know, so those are left out.
fn properties(folder: &Path) -> BTreeMap<String, u64> {
    let text = fs::read_to_string(folder.join("properties")).unwrap_or_default();
    let pairs = text.lines().filter_map(|line| {
        let (name, value) = line.split_once(' ')?;
        Some((
            name.to_owned(),
            value.trim().parse().ok().filter(|&value| value > 0)?,
        ))
    });
    pairs.collect()
}

fn line(path: &Path) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
