//! The flags that describe a kernel's launch, for `check` and `run`.

use crate::emulator::argument::Given;
use crate::emulator::launch::LaunchSpec;

#[derive(Debug, clap::Args)]
pub struct LaunchFlags {
    /// Work-items in a workgroup
    #[arg(long, value_name = "X,Y,Z", value_parser = extent, help_heading = "Launch")]
    workgroup_size: Option<[u32; 3]>,
    /// Workgroups in the grid
    #[arg(long, value_name = "X,Y,Z", value_parser = extent, help_heading = "Launch")]
    workgroups: Option<[u32; 3]>,
    /// Bytes of dynamic LDS
    #[arg(long, value_name = "N", help_heading = "Launch")]
    dynamic_lds: Option<u32>,
    /// The kernel's arguments, in order or as NAME=VALUE: buf (zeros), buf:NUMBER, buf:iota,
    /// buf:random, buf:floats, buf:@FILE, null or a number; @FILE or fill:N for a structure
    #[arg(
        long,
        value_name = "A,B,...",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Launch"
    )]
    args: Vec<Given>,
    /// Give up when the launch has touched this much memory
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    max_memory: u32,
}

impl LaunchFlags {
    pub fn most_bytes(&self) -> u64 {
        u64::from(self.max_memory) << 20
    }
}

impl From<LaunchFlags> for LaunchSpec {
    fn from(flags: LaunchFlags) -> Self {
        Self {
            workgroup_size: flags.workgroup_size,
            workgroups: flags.workgroups,
            dynamic_lds: flags.dynamic_lds,
            args: flags.args,
        }
    }
}

pub fn triple(text: &str, missing: u32) -> Result<[u32; 3], String> {
    let numbers: Result<Vec<u32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    match numbers {
        Ok(numbers) if numbers.len() <= 3 => {
            Ok([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(missing)))
        }
        _ => Err("give one to three whole numbers, separated by commas".into()),
    }
}

fn extent(text: &str) -> Result<[u32; 3], String> {
    match triple(text, 1)? {
        extent if extent.contains(&0) => Err("each number must be at least 1".into()),
        extent => Ok(extent),
    }
}
