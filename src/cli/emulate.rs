//! `rocpmc emulate`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::bail;

use super::Exit;
use crate::base::log;
use crate::catalog::gpu::Product;
use crate::profile::launcher;
use crate::profile::launcher::doctor::runtime::{self, INSTALL};
use crate::sim::machine::{self, Machine};

/// Run any command with an emulated GPU in place of a real one
///
/// AMD's own runtime runs as it is, and the CPU executes the kernels. This needs no root and no
/// device. The exit status is the command's.
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "rocpmc emulate [OPTIONS] -- COMMAND [ARGS]...",
    after_help = "\
Examples:
  rocpmc emulate --arch gfx942 -- ./app                  Run a HIP program
  rocpmc emulate -- rocpmc check -- ./app                Find its races
  rocpmc emulate -- rocpmc profile -n gemm -- ./app      Count its instructions and accesses"
)]
pub struct Args {
    /// An architecture, which stands for its largest model, or a model such as MI355X
    #[arg(long, default_value = "gfx942", value_parser = machine::product)]
    arch: Product,
    /// How many GPUs the machine has
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=16))]
    gpus: u32,
    /// The memory of each GPU. Only what is written takes the host's [default: half of the host's]
    #[arg(long, value_name = "GIB", value_parser = clap::value_parser!(u32).range(1..=1024))]
    memory: Option<u32>,
    /// The command and its arguments, which reach it untouched
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let program = &args.command[0];
    launcher::check_startable(program)?;
    match runtime::finds_runtime(&args.command) {
        Some(true) => {}
        Some(false) => bail!("the program needs AMD's runtime, which is missing. {INSTALL}"),
        None => log::warn(format_args!(
            "AMD's runtime was not found, so the command needs one of its own. {INSTALL}"
        )),
    }
    let machine = Machine {
        product: args.arch,
        gpus: args.gpus,
        memory_bytes: args
            .memory
            .map_or_else(machine::usual_memory_bytes, |gib| u64::from(gib) << 30),
    };
    let mut command = Command::new(program);
    command.args(&args.command[1..]).envs(machine.variables()?);
    Err(launcher::start_failure(program, &command.exec()).into())
}
