//! `rocpmc matrix`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Exit;
use crate::base::log;
use crate::base::terminal;
use crate::matrix::{self, Choice, Error, Kit, Matrix, Plan, Session, Status, report};

const EXAMPLES: &str = "\
Examples:
  rocpmc matrix --self-test                       Can the numbers be trusted on this machine?
  rocpmc matrix team.toml                         Run every cell
  rocpmc matrix team.toml --resume                Run the cells that lack current evidence
  rocpmc matrix team.toml --show --format junit   The same table for CI, without running anything

A small FILE:
  [[workload]]
  name = \"gemm\"
  command = [\"./gemm\", \"4096\"]
  output = \"PASSED\"
  time_limit = 60
  known = [{ metric = \"launch.waves\", value = 16384 }]

  [[profile]]
  name = \"whole report\"";

/// Validate workloads against profiles
///
/// Runs each workload (a row) under each profile (a column), and gives every cell its own status.
/// The exit status is 1 if a cell failed, and otherwise 3 if one has no verdict, is stale or was
/// not run.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A TOML file of workloads and profiles
    #[arg(required_unless_present_any = ["self_test", "one_run"])]
    file: Option<PathBuf>,
    /// Run the built-in acceptance kit: on the GPU or else the emulated one, and without hipcc on the simulated one
    #[arg(long, conflicts_with = "file")]
    self_test: bool,
    /// Keep the evidence here [default: FILE with the ending .evidence, or rocpmc's cache]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// Run nothing, and show the evidence that there is
    #[arg(long, conflicts_with_all = ["fresh", "resume", "workloads", "profiles"])]
    show: bool,
    /// Keep the cells whose evidence is current. Changed libraries and variables go unnoticed
    #[arg(long, overrides_with = "fresh")]
    resume: bool,
    /// Run every chosen cell, which is the default
    #[arg(long)]
    fresh: bool,
    /// Run only this row; may be repeated
    #[arg(long = "workload", value_name = "NAME")]
    workloads: Vec<String>,
    /// Run only this column; may be repeated
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// In text, also show what the accepted cells recorded
    #[arg(long)]
    detail: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Form,
    /// How a cell starts each profiled run: its folder, the program and each argument
    #[arg(long, hide = true, value_name = "WORD")]
    one_run: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Form {
    Text,
    Markdown,
    Csv,
    Json,
    Junit,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match &args.one_run[..] {
        [] => {}
        [_] => bail!("--one-run names no program"),
        [folder, program, arguments @ ..] => {
            let error = matrix::become_run(Path::new(folder), program, arguments);
            return Err(error).with_context(|| format!("cannot start {}", program.display()));
        }
    }
    let outcome = match &args.file {
        Some(file) => args.validate(file).map(|matrix| (matrix, Exit::Fine)),
        None => args.test_self(),
    };
    let (matrix, of_kit) = match outcome {
        Err(error @ Error::Interrupted { signal }) => {
            log::warn(error);
            return Ok(Exit::Application(128 + signal));
        }
        outcome => outcome?,
    };
    terminal::print(|out| match args.format {
        Form::Text => report::write_text(&matrix, args.detail, terminal::width(), out),
        Form::Markdown => report::write_markdown(&matrix, out),
        Form::Csv => report::write_csv(&matrix, out),
        Form::Json => report::write_json(&matrix, out),
        Form::Junit => report::write_junit(&matrix, out),
    })?;
    Ok(
        if of_kit == Exit::Finding || matrix.count(|it| it == Status::Failed) > 0 {
            Exit::Finding
        } else if matrix.count(Status::is_open) > 0 {
            Exit::NoVerdict
        } else {
            of_kit
        },
    )
}

impl Args {
    fn session(&self, folder: &Path) -> Result<Session, Error> {
        match self.show {
            true => Session::showing(folder),
            false => Session::running(folder),
        }
    }

    fn choice(&self) -> Choice {
        Choice {
            workloads: self.workloads.clone(),
            profiles: self.profiles.clone(),
            resumes: self.resume,
        }
    }

    fn validate(&self, file: &Path) -> Result<Matrix, Error> {
        let plan = Plan::read(file)?;
        let beside = file.with_extension("evidence");
        let session = self.session(self.evidence.as_ref().unwrap_or(&beside))?;
        session.run(&plan, &self.choice())
    }

    /// Also gives the status that the kit itself earns.
    fn test_self(&self) -> Result<(Matrix, Exit), Error> {
        let folder = self.evidence.clone().map_or_else(Kit::default_folder, Ok)?;
        let session = self.session(&folder)?;
        let kit = Kit::prepare(&session, &self.choice())?;
        let mut matrix = session.run(&kit.plan, &self.choice())?;
        kit.note_proven_engines(&matrix);
        let ceilings = kit.ceilings(&session, self.resume)?;
        let exit = match ceilings {
            Some(Err(_)) => Exit::Finding,
            _ if kit.misses_gpu => Exit::NoVerdict,
            _ => Exit::Fine,
        };
        let note = kit
            .stand_in
            .map(str::to_owned)
            .or(ceilings.map(|outcome| match outcome {
                Ok(file) => format!("Measured ceilings: {}", file.display()),
                Err(reason) => format!("The ceilings program failed: {reason}"),
            }));
        if let (Some(note), Form::Csv | Form::Junit) = (&note, self.format) {
            log::warn(note);
        }
        matrix.notes.extend(note);
        Ok((matrix, exit))
    }
}
