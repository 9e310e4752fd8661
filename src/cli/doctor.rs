//! `rocpmc doctor`.

use std::io::{self, Write};

use super::{Exit, terminal};
use crate::launch::doctor::{self, Check, Status};
use crate::output::{Cell, Format, Table};
use crate::text::{counted, printable};

/// Check whether this machine can be profiled, and say what to do if not
#[derive(Debug, clap::Args)]
#[command(after_help = "\
The exit status is 1 if a check failed.

Examples:
  rocpmc doctor
  srun --gpus=1 rocpmc doctor --format json")]
pub struct Args {
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let checks = doctor::examine();
    let failed = checks.iter().filter(|c| c.status == Status::Failed).count();
    terminal::print(|out| match args.format {
        Format::Text => write_text(&checks, failed, out),
        format => table(&checks).write(format, out),
    })?;
    Ok(if failed == 0 {
        Exit::Fine
    } else {
        Exit::Finding
    })
}

fn table(checks: &[Check]) -> Table {
    let mut table = Table::new(["check", "status", "detail", "remedy"]);
    for check in checks {
        table.push([
            check.name.into(),
            check.status.name().into(),
            check.detail.as_str().into(),
            check.remedy.clone().map_or(Cell::Empty, Cell::Text),
        ]);
    }
    table
}

/// Lines are not wrapped, so that paths and commands can be copied whole.
fn write_text(checks: &[Check], failed: usize, out: &mut dyn Write) -> io::Result<()> {
    for check in checks {
        let (status, detail) = (check.status.name(), printable(&check.detail));
        writeln!(out, "{status:8} {:18} {detail}", check.name)?;
        if let Some(remedy) = &check.remedy {
            writeln!(out, "{:8} Remedy: {}.", "", printable(remedy))?;
        }
    }
    match failed {
        0 => writeln!(out, "\nThis machine can be profiled."),
        _ => writeln!(out, "\n{} failed.", counted(failed, "check")),
    }
}
