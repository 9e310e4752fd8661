//! `--specs`: this machine's GPUs.

use anyhow::ensure;

use crate::cli::{Exit, terminal};
use crate::gpu::{self, Corrections};
use crate::log;
use crate::output::{Cell, Format, Table};

pub fn print_specs(format: Format) -> anyhow::Result<Exit> {
    let agents = gpu::detect(&gpu::sysroot());
    ensure!(
        !agents.is_empty(),
        "--specs found no AMD GPU on this machine; `rocpmc doctor` tells why. For a workload's GPU, use `rocpmc analyze -b 1`"
    );
    let mut table = Table::new(["gpu", "field", "value", "flags"]);
    for agent in &agents {
        let gpu = gpu::resolve(agent, &Corrections::default());
        gpu.warnings.iter().for_each(log::warn);
        for row in gpu.system_info() {
            let name = if format == Format::Text {
                row.label
            } else {
                row.field
            };
            table.push([
                Cell::Integer(agent.gpu_id.into()),
                Cell::Text(name.to_string()),
                Cell::Text(row.value),
                if row.assumed {
                    "assumed".into()
                } else {
                    Cell::Empty
                },
            ]);
        }
    }
    terminal::print(|out| table.write(format, out))?;
    Ok(Exit::Fine)
}
