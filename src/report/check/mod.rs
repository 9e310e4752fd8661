//! Renderings of the race check.

mod engine;
mod json;
pub mod sarif;
mod table;
mod text;

use std::io::{self, Write};

use crate::base::table::{Format, write_json};
use crate::race::Summary;

pub fn write(summary: &Summary, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => text::write(summary, out),
        Format::Csv => table::table(summary).write(format, out),
        Format::Json => write_json(&json::Document::of(summary), out),
    }
}

/// The verdict, and below it the text, whose columns of machine code must stay aligned.
pub fn write_markdown(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "**{}**\n", text::totals(summary))?;
    super::markdown::fenced(|out| text::write(summary, out), out)
}
