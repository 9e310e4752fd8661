//! The files with which the driver describes a machine, and the variables that put a program on it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::base::digest::digest;
use crate::base::embedded::{EMULATED_GPU, UnpackError};
use crate::base::installation::{EMULATED_MACHINE, EMULATING_PROGRAM};
use crate::catalog::gpu::{Product, products};
use crate::recording::dispatch::Agent;

const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
const FIRST_RENDER_NODE: u64 = 128;
/// The newest kind of doorbell, and for CDNA memory that corrects its errors.
const CAPABILITIES: u64 = 0x2000_2000;
const CORRECTS_ERRORS: u64 = 0x0400_0000;

pub struct Machine {
    pub product: Product,
    pub gpus: u32,
    /// Of each GPU.
    pub memory_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unpack(#[from] UnpackError),
    #[error("the emulated machine cannot be written to {}: {cause}", folder.display())]
    Write { folder: PathBuf, cause: io::Error },
    #[error("this program cannot find its own file: {0}")]
    Program(io::Error),
}

/// A model by its name, or the largest model of an architecture.
pub fn product(name: &str) -> Result<Product, String> {
    let of_arch = products().filter(|product| product.arch().eq_ignore_ascii_case(name));
    let largest = of_arch.min_by_key(|product| std::cmp::Reverse(product.fact("cu_per_gpu")));
    let named = products().find(|product| product.is_named(name));
    named.or(largest).ok_or_else(|| {
        let archs = std::collections::BTreeSet::from_iter(products().map(|it| it.arch()));
        let models = Vec::from_iter(products().map(|it| it.name()));
        format!(
            "give one of {}, or a model: {}",
            Vec::from_iter(archs).join(", "),
            models.join(", ")
        )
    })
}

/// Half of the host's, so that a program which asks how much there is does not exhaust it.
pub fn usual_memory_bytes() -> u64 {
    use procfs::Current;
    let host = procfs::Meminfo::current().map_or(0, |info| info.mem_total);
    (host >> 31).max(1) << 30
}

type Files = Vec<(String, String)>;

fn properties(pairs: &[(&str, u64)]) -> String {
    String::from_iter(
        pairs
            .iter()
            .map(|(name, value)| format!("{name} {value}\n")),
    )
}

impl Machine {
    /// Unpacks the library and writes the files.
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>, Error> {
        let library = EMULATED_GPU.unpack()?;
        let files = self.files();
        let folder =
            library.with_file_name(format!("machine-{}", digest(format!("{files:?}"), 16)));
        write_once(&folder, &files).map_err(|cause| Error::Write {
            folder: folder.clone(),
            cause,
        })?;
        // A sanitizer's library must stay the first.
        let mut preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        preloaded.extend(
            [
                (!preloaded.is_empty()).then_some(":".into()),
                Some(library.into_os_string()),
            ]
            .into_iter()
            .flatten(),
        );
        Ok(vec![
            ("LD_PRELOAD", preloaded),
            (EMULATED_MACHINE, folder.into()),
            (
                EMULATING_PROGRAM,
                env::current_exe().map_err(Error::Program)?.into(),
            ),
            // Otherwise ROCr loads no tool while rocprofiler-sdk has one.
            ("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into()),
        ])
    }

    fn files(&self) -> Files {
        let system = properties(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]);
        let mut files = vec![
            (format!("{TOPOLOGY}/generation_id"), "1\n".into()),
            (format!("{TOPOLOGY}/system_properties"), system),
            ("sys/module/amdgpu/initstate".into(), "live\n".into()),
            ("dev/kfd".into(), String::new()),
        ];
        let cores = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
        self.add_node(
            &mut files,
            0,
            &[
                ("cpu_cores_count", cores),
                ("simd_count", 0),
                ("max_engine_clk_ccompute", 2000),
            ],
        );
        (1..=self.gpus.into()).for_each(|node| self.add_gpu(&mut files, node));
        files
    }

    /// Node 0 is the host, and each node has a link to every other.
    fn add_node(&self, files: &mut Files, node: u64, own: &[(&str, u64)]) {
        const PCIE: u64 = 2;
        const XGMI: u64 = 11;
        let mut put =
            |name: &str, text| files.push((format!("{TOPOLOGY}/nodes/{node}/{name}"), text));
        let counts = [("mem_banks_count", 1), ("io_links_count", self.gpus.into())];
        put("properties", properties(&[own, &counts].concat()));
        put("gpu_id", format!("{}\n", 1000 * node));
        put("name", "\n".into());
        let fact = |name| self.product.fact(name).unwrap_or(0);
        let bank = [
            ("heap_type", node.min(1)),
            ("size_in_bytes", self.memory_bytes),
            ("flags", 0),
            (
                "width",
                fact("num_hbm_channels") * self.product.channel_bits(),
            ),
            ("mem_clk_max", fact("max_mclk")),
        ];
        put("mem_banks/0/properties", properties(&bank));
        for (number, other) in (0..=self.gpus.into())
            .filter(|&other| other != node)
            .enumerate()
        {
            let (kind, weight) = if node * other == 0 {
                (PCIE, 20)
            } else {
                (XGMI, 15)
            };
            let link = [
                ("type", kind),
                ("node_from", node),
                ("node_to", other),
                ("weight", weight),
                ("max_bandwidth", 64_000),
                ("flags", 1),
            ];
            put(&format!("io_links/{number}/properties"), properties(&link));
        }
    }

    fn add_gpu(&self, files: &mut Files, node: u64) {
        let fact = |name| self.product.fact(name).unwrap_or(0);
        let (units, simds, is_cdna) = (
            fact("cu_per_gpu"),
            fact("simd_per_cu"),
            fact("wave_size") == 64,
        );
        let arrays_in_engine = if is_cdna { 1 } else { 2 };
        let arrays = arrays_in_engine
            * self
                .product
                .fact("se_per_gpu")
                .unwrap_or(units.div_ceil(20));
        let (render_node, first_simd) = (FIRST_RENDER_NODE + node - 1, 0x8000_0000 + 0x1000 * node);
        let own = [
            ("cpu_cores_count", 0),
            ("simd_count", units * simds),
            ("simd_per_cu", simds),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", fact("max_waves_per_cu") / simds),
            ("lds_size_in_kb", fact("lds_per_cu")),
            ("num_gws", 64),
            ("wave_front_size", fact("wave_size")),
            ("array_count", arrays),
            ("simd_arrays_per_engine", arrays_in_engine),
            ("cu_per_simd_array", units.div_ceil(arrays)),
            ("num_xcc", fact("num_xcd")),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", target_version(self.product.arch())),
            ("vendor_id", 0x1002),
            ("device_id", self.product.chip_id().into()),
            ("location_id", node << 8),
            ("drm_render_minor", render_node),
            ("hive_id", u64::from(self.gpus > 1)),
            ("unique_id", node),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", if self.gpus > 1 { 6 } else { 0 }),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            (
                "max_engine_clk_fcompute",
                self.product.fact("max_sclk").unwrap_or(2000),
            ),
            ("fw_version", if is_cdna { 600 } else { 2500 }),
            ("sdma_fw_version", 24),
            (
                "capability",
                CAPABILITIES | if is_cdna { CORRECTS_ERRORS } else { 0 },
            ),
            ("caches_count", 2),
        ];
        self.add_node(files, node, &own);
        for (level, kib) in [(1, 32), (2, 4096)] {
            let cache = [
                ("processor_id_low", first_simd),
                ("level", level),
                ("size", kib),
                ("cache_line_size", 128),
                ("type", 9),
            ];
            let text = properties(&cache) + "sibling_map 1\n";
            files.push((
                format!("{TOPOLOGY}/nodes/{node}/caches/{}/properties", level - 1),
                text,
            ));
        }
        let name = format!("{}{}\n", self.product.name(), Agent::EMULATED);
        files.push((
            format!("sys/class/drm/renderD{render_node}/device/product_name"),
            name,
        ));
        files.push((format!("dev/dri/renderD{render_node}"), String::new()));
    }
}

/// 90010 for gfx90a.
fn target_version(arch: &str) -> u64 {
    let number = arch.trim_start_matches("gfx");
    let (major, rest) = number.split_at(number.len() - 2);
    let rest = u64::from_str_radix(rest, 16).unwrap_or(0);
    major.parse().unwrap_or(0) * 10_000 + rest / 16 * 100 + rest % 16
}

/// Several programs may start at once, so the folder appears whole or not at all.
fn write_once(folder: &Path, files: &Files) -> io::Result<()> {
    if files.iter().all(|(name, _)| folder.join(name).exists()) {
        return Ok(());
    }
    // A cleaner of the cache may have taken some of the files.
    let _ = fs::remove_dir_all(folder);
    let draft = tempfile::tempdir_in(folder.with_file_name(""))?;
    for (name, text) in files {
        let path = draft.path().join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    std::os::unix::fs::symlink("../devices/virtual/kfd", draft.path().join("sys/class/kfd"))?;
    fs::rename(draft.path(), folder).or_else(|error| folder.is_dir().then_some(()).ok_or(error))
}
