//! The parts that pages are made of.

use maud::{Markup, Render, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::MOST_LISTED;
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
    html! { @for (number, part) in text.split('`').enumerate() { @if number % 2 == 1 { code { (Text(part)) } } @else { (Text(part)) } } }
}

pub fn note(text: &str) -> Markup {
    html! { p.note { (prose(text)) } }
}

pub fn alerts(warnings: &[String]) -> Markup {
    html! { @for warning in warnings.iter().take(MOST_LISTED) { p.alert { (prose(warning)) } } }
}

/// `key` is what an address calls it.
pub fn fold(title: &str, key: &str, is_open: bool, content: Markup) -> Markup {
    html! { "\n" details data-at=(key) open[is_open] { summary { (Text(title)) } (content) } }
}

/// The address of the row or fold with this key, in the view at `address`.
pub fn at(address: &str, key: &str) -> String {
    const SPECIAL: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b':');
    format!("{address}?at={}", utf8_percent_encode(key, SPECIAL))
}

pub fn link(address: Option<&str>, text: &str) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (Text(text)) } } @else { (Text(text)) } }
}

/// A box that hides the rows of its view that lack its words.
pub fn row_filter(what: &str) -> Markup {
    html! {
        .controls { input.filter type="search" autocomplete="off" aria-label=(what) placeholder=(what); output {} }
    }
}

/// What a row has beyond its cells.
#[derive(Default)]
pub struct Row {
    /// Where its name leads.
    pub link: Option<String>,
    /// The length of the bar behind its name.
    pub share_pct: Option<f64>,
    /// What an address calls it.
    pub key: Option<String>,
    /// Its place in a tree.
    pub depth: Option<usize>,
}

impl Row {
    pub fn linked(link: Option<String>) -> Self {
        Self {
            link,
            ..Self::default()
        }
    }
}

pub fn table(table: &Table, name: &str) -> Markup {
    rows(table, None, name, [])
}

/// `name` is the heading of the column that says what a row is. End tags that HTML lets one leave
/// out are left out.
pub fn rows(
    table: &Table,
    class: Option<&str>,
    name: &str,
    extras: impl IntoIterator<Item = Row>,
) -> Markup {
    let class_of = |(at, heading): (usize, &String)| match heading == name {
        true => Some("name"),
        false => table.is_numeric(at).then_some("n"),
    };
    let classes = Vec::from_iter(table.columns.iter().enumerate().map(class_of));
    let extras = extras
        .into_iter()
        .chain(std::iter::repeat_with(Row::default));
    html! {
        .scroll { table class=[class] {
            thead; tr;
            @for (heading, class) in table.columns.iter().zip(&classes) { th class=[class]; (Text(heading)) }
            tbody;
            @for (cells, row) in table.texts().zip(extras) {
                @let bar = row.share_pct.filter(|pct| pct.is_finite()).map(|pct| format!("--share:{pct:.1}%"));
                tr data-at=[&row.key] data-depth=[row.depth] style=[bar];
                @for (cell, class) in cells.iter().zip(&classes) {
                    td class=[class];
                    (link(row.link.as_deref().filter(|_| *class == Some("name")), cell))
                }
            }
        } }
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
