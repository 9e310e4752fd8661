//! `rocpmc run`.

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::Exit;
use super::inputs::Inputs;
use super::launch::LaunchFlags;
use super::progress::while_busy;
use crate::base::table::grouped;
use crate::base::text::{counted, printable};
use crate::base::{log, terminal};
use crate::emulator::argument::{Argument, Buffer, Fill};
use crate::emulator::launch::{Dispatch, LaunchSpec, position, spelled};
use crate::emulator::machine::{Order, Schedule};
use crate::emulator::memory::Port;
use crate::emulator::program::Program;
use crate::isa::{self, CodeObject, Kernel, Symbol};
use crate::recording::dispatch::kernel_display_name;

/// Run one kernel on the CPU, and save what it computes
///
/// The kernel is emulated, with no GPU and no ROCm. Nothing is guessed and nothing is checked:
/// `rocpmc check` does that. The exit status is 3 if a wave could not go on.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Anything that `rocpmc isa` reads
    file: PathBuf,
    /// The kernel's name [default: the only one]
    #[arg(short, long)]
    kernel: Option<String>,
    /// Only code for this processor, such as gfx942
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Write the buffer of an argument, by its name or its number from 1, to a file; may be repeated
    #[arg(long, value_name = "ARGUMENT=FILE", value_parser = saved)]
    save: Vec<(String, PathBuf)>,
    /// Give up after the waves of a workgroup have executed this many instructions
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_steps: Option<u64>,
}

const EXAMPLES: &str = "\
Example:
  rocpmc run gemm.hsaco --workgroup-size 16,16 --workgroups 4,4 \\
      --args buf:@a.bin,buf:@b.bin,buf/16384,64 --save 3=c.bin";

fn saved(text: &str) -> Result<(String, PathBuf), String> {
    let (argument, file) = text
        .split_once('=')
        .ok_or("give an argument and a file, as in 3=out.bin")?;
    Ok((argument.trim().to_owned(), file.into()))
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let objects = isa::load(&args.file, args.arch.as_deref())?.items;
    let (object, symbol, kernel) = only_kernel(&objects, args.kernel.as_deref())?;
    let name = format!(
        "{} ({})",
        kernel_display_name(&symbol.name),
        object.target.name
    );
    let most_bytes = args.launch.most_bytes();
    let launch = LaunchSpec::from(args.launch)
        .complete(kernel)
        .context(name.clone())?;
    let dispatch = Dispatch::new(kernel, object.target.family, launch).context(name.clone())?;
    let outputs = outputs(&dispatch, &args.save, &args.file)?;
    let program = Program::new(object, symbol, kernel)?
        .with_context(|| format!("{name} has no code at its entry point"))?;
    let memory = dispatch.memory(object, most_bytes);
    let schedule = Schedule {
        threads: rayon::current_num_threads(),
        chosen: None,
        max_steps: args.max_steps.unwrap_or(u64::MAX),
        order: Order::Forward,
        enough_steps: u64::MAX,
        stale_lds: 0,
    };
    let outcome = while_busy("emulating", || {
        dispatch.grid(&program, &memory).run(schedule, || ())
    });
    let too_much = || {
        format!(
            "{name} needs more than {} MiB of memory; raise --max-memory",
            most_bytes >> 20
        )
    };
    if let Some(stop) = outcome.stops.first() {
        let here = program.locate(object, stop.site);
        let (workgroup, reason) = (spelled(stop.workgroup), dispatch.reason(stop.halt, &here));
        log::error(if memory.is_full() {
            too_much()
        } else {
            format!(
                "{name}: wave {} of workgroup {workgroup} reached {here}: {reason}",
                stop.wave
            )
        });
        return Ok(Exit::NoVerdict);
    }
    for (address, size, file) in outputs {
        let mut bytes = vec![0; size.min(most_bytes + 1) as usize];
        anyhow::ensure!(
            size == 0 || Port::shared(&memory).read(address, &mut bytes),
            too_much()
        );
        std::fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let (workgroups, steps) = (
        counted(outcome.workgroups, "workgroup"),
        grouped(outcome.steps as f64, 0),
    );
    terminal::print(|out| {
        writeln!(
            out,
            "{}: emulated {workgroups} in {steps} steps",
            printable(&name)
        )
    })?;
    Ok(Exit::Fine)
}

fn only_kernel<'a>(
    objects: &'a [CodeObject],
    wanted: Option<&str>,
) -> anyhow::Result<(&'a CodeObject, &'a Symbol, &'a Kernel)> {
    let all: Vec<_> = objects
        .iter()
        .flat_map(|object| {
            object
                .kernels()
                .map(move |(symbol, kernel)| (object, symbol, kernel))
        })
        .collect();
    let named: Vec<_> = all
        .iter()
        .filter(|(_, symbol, _)| {
            wanted.is_none_or(|wanted| crate::race::is_named(&symbol.name, wanted))
        })
        .collect();
    let names = crate::race::some_of(&Vec::from_iter(
        all.iter().map(|(_, symbol, _)| symbol.name.clone()),
    ));
    match (&named[..], wanted) {
        ([only], _) => Ok(**only),
        ([], Some(wanted)) => bail!("no kernel is named `{wanted}`; the file has {names}"),
        ([], None) => bail!("the file holds no kernel"),
        _ => bail!(
            "the file has {} that could be meant; choose one with --kernel and --arch: {names}",
            counted(named.len(), "kernel")
        ),
    }
}

/// The address, the size and the file of each buffer to save.
fn outputs<'a>(
    dispatch: &Dispatch,
    saved: &'a [(String, PathBuf)],
    code: &std::path::Path,
) -> anyhow::Result<Vec<(u64, u64, &'a PathBuf)>> {
    let files = dispatch
        .launch
        .args
        .iter()
        .filter_map(|argument| match argument {
            Argument::Bytes(file)
            | Argument::Buffer(Buffer {
                fill: Fill::File(file),
                ..
            }) => Some(file.path.as_path()),
            _ => None,
        });
    let inputs = Inputs {
        files: files.chain([code]).map(Into::into).collect(),
        roots: Vec::new(),
    };
    let output = |(name, file): &'a (String, PathBuf)| {
        inputs.spare(file)?;
        let (position, count) = (position(dispatch.kernel, name)?, dispatch.launch.args.len());
        anyhow::ensure!(
            position < count,
            "there is no argument {name} to save; the kernel takes {}",
            counted(count, "argument")
        );
        match dispatch.buffer(position) {
            Some((
                address,
                &Buffer {
                    bytes: Some(bytes), ..
                },
            )) => Ok((address, bytes, file)),
            None => bail!("argument {name} is no buffer, so it cannot be saved"),
            _ => bail!(
                "argument {name} is no buffer with an end, so it cannot be saved; give it as buf/BYTES or buf:@FILE"
            ),
        }
    };
    saved.iter().map(output).collect()
}
