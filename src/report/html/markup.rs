//! The parts that pages are made of.

use maud::{Markup, Render, html};

use crate::analysis::glossary::term;
use crate::base::table::Table;
use crate::base::text::printable;

/// Users' text. maud escapes its markup, and this its control characters.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, out: &mut String) {
        let lines = self.0.split('\n').map(printable);
        Vec::from_iter(lines).join("\n").render_to(out);
    }
}

/// Our own text, in which backticks mark code.
pub fn prose(text: &str) -> Markup {
    html! { @for (number, part) in text.split('`').enumerate() { @if number % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn note(text: &str) -> Markup {
    html! { p.note { (Text(text)) } }
}

pub fn fold(title: &str, is_open: bool, content: Markup) -> Markup {
    html! { "\n" details open[is_open] { summary { (Text(title)) } (content) } }
}

pub fn table(table: &Table) -> Markup {
    rows(table, None, None)
}

/// A table whose rows are the page's sections, in order. The cells of one column link to them.
pub fn linked_table(table: &Table, column: usize) -> Markup {
    html! { .list tabindex="0" { (rows(table, None, Some(column))) } }
}

/// A table whose rows start with a metric's id, by which the script finds its meaning.
pub fn metric_fold(title: &str, table: &Table, is_open: bool) -> Markup {
    html! { @if !table.rows.is_empty() { (fold(title, is_open, rows(table, Some("metrics"), None))) } }
}

/// End tags that HTML lets one leave out are left out: tables are most of the file.
fn rows(table: &Table, class: Option<&str>, link_column: Option<usize>) -> Markup {
    let is_numeric = |column: usize| table.rows.iter().any(|row| row[column].is_numeric());
    let classes = Vec::from_iter((0..table.columns.len()).map(|at| is_numeric(at).then_some("n")));
    html! {
        table class=[class] {
            thead; tr;
            @for (name, class) in table.columns.iter().zip(&classes) { th class=[class] title=[link_column.and(term(name)).map(|term| &term.meaning)]; (Text(name)) }
            tbody;
            @for (number, row) in table.rows.iter().enumerate() {
                tr;
                @for (column, cell) in row.iter().enumerate() {
                    td class=[classes[column]];
                    @if link_column == Some(column) {
                        a href={ "#section-" (number) } { (cell.for_terminal(2)) }
                    } @else {
                        (cell.for_terminal(2))
                    }
                }
            }
        }
    }
}

/// A picture of this size in its own units, with a text alternative.
pub fn svg(class: &str, [width, height]: [f64; 2], label: &str, content: Markup) -> Markup {
    let frame = format!("0 0 {width} {height}");
    html! { svg class=(class) viewBox=(frame) role="img" aria-label=(label) { (content) } }
}

/// `class` is `start`, `middle` or `end`, and may go on with others.
pub fn svg_text([x, y]: [f64; 2], class: &str, text: &str) -> Markup {
    html! { text x=(x.round()) y=(y.round()) class=(class) { (Text(text)) } }
}

pub fn svg_path(class: &str, steps: &str) -> Markup {
    html! { path class=(class) d=(steps) {} }
}
