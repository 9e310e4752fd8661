//! The format of a report and the file that takes it, shared by `analyze` and `diff`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::inputs::Inputs;
use crate::base::log;
use crate::base::table::Format;
use crate::base::terminal;
use crate::report::Page;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    Text,
    Csv,
    Json,
    Html,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Destination {
    /// [default: what the ending of -o names, else text]
    #[arg(long, value_enum)]
    format: Option<ReportFormat>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Destination {
    pub fn file(path: &std::path::Path) -> Self {
        Self {
            format: None,
            output: Some(path.to_owned()),
        }
    }

    pub fn format(&self) -> ReportFormat {
        let from_ending =
            || ReportFormat::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        self.format
            .or_else(from_ending)
            .unwrap_or(ReportFormat::Text)
    }

    /// For output that is one table, and has no HTML form.
    pub fn table_format(&self) -> Format {
        match self.format() {
            ReportFormat::Csv => Format::Csv,
            ReportFormat::Json => Format::Json,
            ReportFormat::Text | ReportFormat::Html | ReportFormat::Markdown => Format::Text,
        }
    }

    pub fn spare(&self, inputs: &Inputs) -> io::Result<()> {
        self.output.iter().try_for_each(|file| inputs.spare(file))
    }

    pub fn is_file(&self) -> bool {
        self.output.is_some()
    }

    pub fn write(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(path) = &self.output else {
            return Ok(terminal::print(write)?);
        };
        let written = File::create(path).and_then(|file| {
            let mut out = BufWriter::new(file);
            write(&mut out).and_then(|()| out.flush())
        });
        written.with_context(|| {
            format!(
                "cannot write {}; choose another file with -o",
                path.display()
            )
        })?;
        log::info(format_args!("wrote {}", path.display()));
        Ok(())
    }

    pub fn write_page(
        &self,
        write: impl FnOnce(&mut Page<'_>) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if self.format() == ReportFormat::Markdown {
            return self.write(|out| write(&mut Page::markdown(out)));
        }
        match self.output {
            Some(_) => self.write(|out| write(&mut Page::new(out, terminal::FILE_WIDTH, false))),
            None => Ok(super::pager::print(|out| {
                write(&mut Page::new(
                    out,
                    terminal::width(),
                    terminal::has_colour(),
                ))
            })?),
        }
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Text, Self::Csv, Self::Json]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Text => "text",
            Self::Csv => "csv",
            Self::Json => "json",
        }))
    }
}
