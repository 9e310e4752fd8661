//! The frame of a page: head, controls, a section for each kernel, and the metrics' meanings.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::markup::{Text, fold, note, prose};
use crate::analysis::glossary::TERMS;
use crate::catalog::Metric;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// Sections are added until the page has this many bytes, which keeps it small enough to mail.
const SIZE_BUDGET: usize = 4_000_000;
/// The most rows of a list.
pub const MOST_LISTED: usize = 500;

pub fn alerts(warnings: &[String]) -> Markup {
    html! { @for warning in warnings.iter().take(MOST_LISTED) { p.alert { (Text(warning)) } } }
}

/// Adds sections, each with its name, for as long as the budget lasts. There are `count` in all.
pub fn with_sections(
    top: Markup,
    all: impl Iterator<Item = (String, Markup)>,
    count: usize,
) -> Markup {
    let (mut size, mut is_first) = (top.0.len(), true);
    let fits = |(_, section): &(String, Markup)| {
        size += section.0.len();
        std::mem::take(&mut is_first) || size <= SIZE_BUDGET
    };
    let taken = Vec::from_iter(all.take_while(fits));
    html! {
        (top)
        h2 { "Details" }
        @if taken.len() < count {
            (note(&format!("The first {} of {count} are here; -k chooses others.", taken.len())))
        }
        nav #controls hidden {
            label { "Kernel " select #picker autocomplete="off" { @for (name, _) in &taken { option { (Text(name)) } } } }
            label { "Search " input #search type="search" placeholder="kernel, metric or word ( / )"; }
            label { input #explain type="checkbox"; " Show meanings" }
            output #found {}
        }
        @for (number, (_, content)) in taken.iter().enumerate() {
            "\n" section id={ "section-" (number) } tabindex="-1" { (content) }
        }
    }
}

pub fn write_page<'a>(
    title: &str,
    stand_in: Option<crate::analysis::StandIn>,
    content: Markup,
    metrics: impl Iterator<Item = &'a Metric>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let meanings = html! {
        dl.meanings {
            @for metric in metrics {
                @let texts = [Some(&metric.description), metric.caveat.as_ref(), metric.advice.as_ref()];
                dt { (metric.id) " " (Text(&metric.title)) }
                dd { @for text in texts.into_iter().flatten() { (Text(text)) " " } "(" (metric.key) ")" }
            }
        }
    };
    let page = html! {
        (DOCTYPE) "\n"
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "rocpmc: " (Text(title)) }
                style { "\n" (PreEscaped(STYLE)) }
            }
            body {
                main {
                    header { h1 { (Text(title)) } button #theme type="button" hidden { "Light / dark" } }
                    @if let Some(stand_in) = stand_in { p.alert { (stand_in.notice()) } }
                    (content)
                    (fold("What each metric means", false, meanings))
                    (fold("Glossary", false, html! { dl.glossary { @for term in &*TERMS { dt { (term.word) } dd { (prose(&term.meaning)) } } } }))
                }
                script { "\n" (PreEscaped(SCRIPT)) }
            }
        }
    };
    writeln!(out, "{}", page.0)
}
