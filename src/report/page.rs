//! Text for a terminal or as Markdown: headings, paragraphs and tables of one width.

use std::io::{self, Write};

use anstyle::{AnsiColor, Effects, Style};

use super::markdown;
use crate::analysis::StandIn;
use crate::base::table::{Table, display_width, shorten, wrap};
use crate::base::text::printable;

pub struct Page<'a> {
    out: &'a mut dyn Write,
    pub width: usize,
    has_colour: bool,
    is_markdown: bool,
    is_started: bool,
}

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const ALERT: Style = AnsiColor::Yellow.on_default().bold();
/// What a comment on a pull request has room for.
const MARKDOWN_WIDTH: usize = 120;
const BANNER: Style = AnsiColor::Cyan.on_default().bold();

impl<'a> Page<'a> {
    pub fn new(out: &'a mut dyn Write, width: usize, has_colour: bool) -> Self {
        Self {
            out,
            width,
            has_colour,
            is_markdown: false,
            is_started: false,
        }
    }

    pub fn markdown(out: &'a mut dyn Write) -> Self {
        Self {
            is_markdown: true,
            ..Self::new(out, MARKDOWN_WIDTH, false)
        }
    }

    /// One line, with its control characters made visible.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        if self.is_markdown {
            self.open_block()?;
            let mark = if style.get_effects().contains(Effects::BOLD) {
                "**"
            } else {
                ""
            };
            let bullet = if text.starts_with(' ') { "- " } else { "" };
            return writeln!(
                self.out,
                "{bullet}{mark}{}{mark}",
                markdown::escaped(text.trim())
            );
        }
        self.is_started = true;
        let style = if self.has_colour { style } else { PLAIN };
        writeln!(self.out, "{style}{}{style:#}", printable(text))
    }

    fn open_block(&mut self) -> io::Result<()> {
        self.out
            .write_all(&b"\n"[..usize::from(std::mem::replace(&mut self.is_started, true))])
    }

    /// An empty line, unless the page is still empty.
    pub fn gap(&mut self) -> io::Result<()> {
        if self.is_started && !self.is_markdown {
            writeln!(self.out)
        } else {
            Ok(())
        }
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        self.gap()?;
        self.line(STRONG, &shorten(&printable(text), self.width))
    }

    /// A heading that starts a part of the report.
    pub fn banner(&mut self, text: &str) -> io::Result<()> {
        self.gap()?;
        let text = printable(text);
        let text = shorten(&text, self.width - 7);
        let rule = "━".repeat(self.width - 4 - display_width(&text));
        self.line(BANNER, &format!("━━ {text} {rule}"))
    }

    /// Wrapped prose. `lead` starts the first line, and the others are indented as far.
    pub fn paragraph(&mut self, style: Style, lead: &str, text: &str) -> io::Result<()> {
        if self.is_markdown {
            return self.line(style, &format!("{lead}{text}"));
        }
        let indent = " ".repeat(display_width(lead));
        let room = self.width.saturating_sub(indent.len()).max(20);
        let text = text
            .split_whitespace()
            .map(printable)
            .collect::<Vec<_>>()
            .join(" ");
        for (number, line) in wrap(&text, room).iter().enumerate() {
            self.line(
                style,
                &format!("{}{line}", if number == 0 { lead } else { &indent }),
            )?;
        }
        Ok(())
    }

    /// Says what stood in for a GPU.
    pub fn notice(&mut self, stand_in: Option<StandIn>) -> io::Result<()> {
        stand_in.map_or(Ok(()), |it| self.line(ALERT, it.notice()))
    }

    pub fn note(&mut self, text: &str) -> io::Result<()> {
        self.paragraph(FAINT, "", text)
    }

    pub fn table(&mut self, table: Table) -> io::Result<()> {
        self.annotated_table(table, |_, _| Ok(()))
    }

    /// A table whose names get `name_width` columns, or fewer if it would not fit. Cutting them
    /// afterwards could take what tells them apart.
    pub fn named_table(
        &mut self,
        name_width: usize,
        table: impl Fn(usize) -> Table,
    ) -> io::Result<()> {
        const NARROWEST: usize = 16;
        let fits = |table: &Table| {
            let lines = table.text_lines();
            lines.iter().all(|line| display_width(line) <= self.width)
        };
        let fitting = (NARROWEST..=name_width).rev().map(&table).find(fits);
        self.table(fitting.unwrap_or_else(|| table(NARROWEST)))
    }

    /// Calls `after_row` with the position of each row once it is written.
    pub fn annotated_table(
        &mut self,
        table: Table,
        mut after_row: impl FnMut(&mut Self, usize) -> io::Result<()>,
    ) -> io::Result<()> {
        const HEADING_LINES: usize = 2;
        if self.is_markdown {
            self.open_block()?;
            markdown::heading(&table.columns, |column| table.is_numeric(column), self.out)?;
            return table
                .texts()
                .try_for_each(|row| markdown::row(&row, self.out));
        }
        for (number, line) in table.fit(self.width).text_lines().iter().enumerate() {
            self.line(if number < HEADING_LINES { FAINT } else { PLAIN }, line)?;
            if let Some(row) = number.checked_sub(HEADING_LINES) {
                after_row(self, row)?;
            }
        }
        Ok(())
    }
}
