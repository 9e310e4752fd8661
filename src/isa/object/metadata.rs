//! What the compiler says about each kernel: MessagePack in a binary, YAML in assembly.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::{CodeObject, Descriptor};
use crate::isa::error::Fault;

#[derive(Debug, Default, Deserialize)]
pub struct Document {
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<Metadata>,
    #[serde(rename = "amdhsa.target")]
    pub target: Option<String>,
}

impl Document {
    pub fn from_message_pack(bytes: &[u8]) -> Result<Self, Fault> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(16);
        Self::deserialize(&mut reader).map_err(unreadable)
    }

    #[cfg(feature = "analyzer")]
    pub fn from_yaml(text: &str) -> Result<Self, Fault> {
        // The default budget is too small for a file of thousands of kernels.
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_events: usize::MAX,
                max_nodes: usize::MAX,
                max_total_scalar_bytes: usize::MAX,
            },
            with_snippet: false,
        };
        // LLVM tags names such as `n` and `y`, which YAML once read as booleans.
        serde_saphyr::from_str_with_options(&text.replace(" !str ", " "), options)
            .map_err(unreadable)
    }

    /// A linker keeps the document of each of its inputs.
    pub fn append(&mut self, other: Self) {
        self.kernels.extend(other.kernels);
        self.target = other.target;
    }
}

fn unreadable(error: impl std::fmt::Display) -> Fault {
    Fault::damaged(format_args!("its metadata is unreadable: {error}"))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Metadata {
    #[serde(rename = ".name")]
    pub name: String,
    /// The descriptor's symbol.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args", default)]
    pub args: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub group_segment_fixed_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub private_segment_fixed_size: u32,
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    pub reqd_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uses_dynamic_stack", default)]
    pub uses_dynamic_stack: bool,
    /// From gfx90a on, this includes the AGPRs.
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: Option<u32>,
    #[serde(rename = ".agpr_count")]
    pub agpr_count: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    pub vgpr_spill_count: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    pub sgpr_spill_count: Option<u32>,
}

impl Metadata {
    /// For a kernel that has only a descriptor.
    pub(super) fn implied(name: &str, descriptor: &Descriptor) -> Self {
        Self {
            name: name.to_owned(),
            symbol: format!("{name}.kd"),
            kernarg_segment_size: descriptor.kernarg_bytes,
            group_segment_fixed_size: descriptor.lds_bytes,
            private_segment_fixed_size: descriptor.scratch_bytes,
            wavefront_size: descriptor.wave_size(),
            ..Self::default()
        }
    }

    /// The symbol of the kernel's code.
    pub fn function(&self) -> &str {
        self.symbol.strip_suffix(".kd").unwrap_or(&self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Argument {
    #[serde(rename = ".name")]
    pub name: Option<String>,
    #[serde(rename = ".type_name")]
    pub type_name: Option<String>,
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    #[serde(rename = ".value_kind")]
    pub value_kind: String,
    #[serde(rename = ".address_space")]
    pub address_space: Option<String>,
    #[serde(rename = ".pointee_align")]
    pub pointee_align: Option<u32>,
}

impl Argument {
    /// Whether the runtime fills it in.
    pub fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }
}

/// How Triton launches a kernel, from the JSON file beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct TritonLaunch {
    /// Dynamic LDS, in bytes.
    pub shared: u32,
    pub num_warps: u32,
    #[serde(default)]
    pub warp_size: u32,
}

#[derive(Deserialize)]
struct TritonFile {
    name: Option<String>,
    #[serde(flatten)]
    launch: TritonLaunch,
}

impl CodeObject {
    /// A JSON file of another kind, or for another kernel, is none of our business.
    pub fn attach_triton_launch(&mut self) {
        let Some(file) = read_triton_file(&self.origin.file.with_extension("json")) else {
            return;
        };
        for symbol in &mut self.symbols {
            if let Some(kernel) = &mut symbol.kernel
                && file.name.as_ref().is_none_or(|name| *name == symbol.name)
            {
                let warp_size = kernel.descriptor.wave_size();
                kernel.triton = Some(TritonLaunch {
                    warp_size,
                    ..file.launch
                });
            }
        }
    }
}

fn read_triton_file(path: &Path) -> Option<TritonFile> {
    const LARGEST_BYTES: u64 = 1 << 20;
    fs::metadata(path)
        .ok()
        .filter(|file| file.is_file() && file.len() <= LARGEST_BYTES)?;
    serde_json::from_str(&crate::base::text::decoded(&fs::read(path).ok()?).ok()?).ok()
}
