//! HTML in the making. Text enters only through methods that escape it.

use std::fmt::Write;

use crate::output::{Cell, Table};
use crate::text::{markup_safe, printable};

#[derive(Default)]
pub(in crate::report) struct Html(String);

fn escaped(text: &str) -> String {
    markup_safe(
        &text
            .split('\n')
            .map(printable)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

impl Html {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// For markup that holds nothing but literals and numbers.
    pub(super) fn raw(&mut self, markup: std::fmt::Arguments<'_>) {
        // Writing to a String cannot fail.
        let _ = self.0.write_fmt(markup);
    }

    pub(super) fn text(&mut self, text: &str) {
        self.0.push_str(&escaped(text));
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.0.push_str(&other.0);
    }

    pub fn within(
        &mut self,
        tag: &'static str,
        class: &'static str,
        content: impl FnOnce(&mut Self),
    ) {
        match class {
            "" => self.raw(format_args!("<{tag}>")),
            _ => self.raw(format_args!("<{tag} class=\"{class}\">")),
        }
        content(self);
        self.raw(format_args!("</{tag}>"));
    }

    pub fn element(&mut self, tag: &'static str, class: &'static str, text: &str) {
        self.within(tag, class, |html| html.text(text));
    }

    pub fn fold(&mut self, title: &str, is_open: bool, content: impl FnOnce(&mut Self)) {
        self.raw(format_args!(
            "\n<details{}>",
            if is_open { " open" } else { "" }
        ));
        self.element("summary", "", title);
        content(self);
        self.raw(format_args!("</details>"));
    }

    pub fn meter(&mut self, label: &str, pct: f64, figure: &str) {
        self.within("label", "meter", |html| {
            html.element("span", "", label);
            html.raw(format_args!("<meter max=100 value={pct:.1}></meter>"));
            html.element("span", "", figure);
        });
    }

    pub fn table(&mut self, table: &Table) {
        self.rows(table, "", None);
    }

    /// A table whose rows are the page's sections, in order. The cells of one column link to them.
    pub fn linked_table(&mut self, table: &Table, column: usize) {
        self.raw(format_args!("<div class=list tabindex=0>"));
        self.rows(table, "", Some(column));
        self.raw(format_args!("</div>"));
    }

    /// A table whose rows start with a metric's id, by which the script finds its meaning.
    pub fn metric_table(&mut self, title: &str, table: &Table, is_open: bool) {
        if !table.rows.is_empty() {
            self.fold(title, is_open, |html| html.rows(table, "metrics", None));
        }
    }

    /// End tags that HTML lets one leave out are left out: tables are most of the file.
    fn rows(&mut self, table: &Table, class: &'static str, link_column: Option<usize>) {
        let is_numeric = |column: usize| table.rows.iter().any(|row| row[column].is_numeric());
        let attributes: Vec<&str> = (0..table.columns.len())
            .map(|column| if is_numeric(column) { " class=n" } else { "" })
            .collect();
        self.within("table", class, |html| {
            html.raw(format_args!("<thead><tr>"));
            for (name, attribute) in table.columns.iter().zip(&attributes) {
                html.raw(format_args!("<th{attribute}>"));
                html.text(name);
            }
            html.raw(format_args!("<tbody>"));
            for (number, row) in table.rows.iter().enumerate() {
                html.raw(format_args!("<tr>"));
                for (column, (cell, attribute)) in row.iter().zip(&attributes).enumerate() {
                    html.raw(format_args!("<td{attribute}>"));
                    html.cell(cell, (link_column == Some(column)).then_some(number));
                }
            }
        });
    }

    fn cell(&mut self, cell: &Cell, section: Option<usize>) {
        let text = cell.for_terminal(2);
        match section {
            Some(section) => self.raw(format_args!(
                "<a href=\"#section-{section}\">{}</a>",
                escaped(&text)
            )),
            None => self.text(&text),
        }
    }
}
