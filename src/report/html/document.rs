//! The frame of a page: its head, the way to each view, the views that all pages have, its data.

use std::collections::BTreeMap;
use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::markup::{Text, note, prose};
use super::pages::Pages;
use crate::analysis::glossary::TERMS;
use crate::analysis::{Finding, StandIn};

const STYLE: &str = include_str!("page.css");
/// Each comes after those that it imports.
const MODULES: [&str; 14] = [
    include_str!("script/dom.js"),
    include_str!("script/data.js"),
    include_str!("script/address.js"),
    include_str!("script/glossary.js"),
    include_str!("script/tables.js"),
    include_str!("script/kernel.js"),
    include_str!("script/metric.js"),
    include_str!("script/search.js"),
    include_str!("script/tree.js"),
    include_str!("script/chart.js"),
    include_str!("script/timeline.js"),
    include_str!("script/roofline.js"),
    include_str!("script/theme.js"),
    include_str!("script/main.js"),
];
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub struct Document<'a> {
    pub title: String,
    pub stand_in: Option<StandIn>,
    /// The page opens with the first.
    pub views: Vec<View>,
    /// The glossary explains these too.
    pub findings: Vec<&'a Finding>,
    pub pages: Pages<'a>,
}

pub struct View {
    /// Its address, without the `#`.
    pub id: &'static str,
    pub title: String,
    pub content: Markup,
    /// What the script draws it from.
    pub data: Value,
}

impl View {
    pub fn new(id: &'static str, title: &str, content: Markup) -> Self {
        Self {
            id,
            title: title.into(),
            content,
            data: Value::Null,
        }
    }
}

impl Document<'_> {
    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.views.push(glossary(&self.findings));
        let mut data = self.pages.data();
        for view in self.views.iter_mut().filter(|view| !view.data.is_null()) {
            data[view.id] = view.data.take();
        }
        let page = html! {
            (DOCTYPE) "\n"
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { "rocpmc: " (Text(&self.title)) }
                    style { "\n" (PreEscaped(STYLE)) }
                }
                body {
                    (self.header())
                    (self.main())
                    (self.pages.templates())
                    "\n" script #data type="application/json" { (embedded(&data)) }
                    "\n" script type="module" { "\n" (script()) }
                }
            }
        };
        writeln!(out, "{}", page.0)
    }

    fn header(&self) -> Markup {
        html! {
            header {
                h1 { (Text(&self.title)) }
                @if let Some(stand_in) = self.stand_in { p.alert { (stand_in.notice()) } }
                noscript { (note("The charts and each kernel's details need JavaScript.")) }
            }
            .bar {
                nav aria-label="Views" { @for view in &self.views { a href={ "#" (view.id) } { (view.title) } } }
                .controls {
                    input #query type="search" autocomplete="off" aria-label="Search" placeholder="Search ( / )";
                    button #theme type="button" { "Light / dark" }
                }
            }
        }
    }

    fn main(&self) -> Markup {
        html! {
            main {
                @for view in &self.views {
                    "\n" section id=(view.id) { h2 tabindex="-1" { (view.title) } (view.content) }
                }
                section #kernel .scripted {
                    .controls {
                        select #picker autocomplete="off" aria-label="Details of" {}
                        input.filter type="search" autocomplete="off" aria-label="Filter the metrics" placeholder="Filter the metrics";
                        label { input #meanings type="checkbox" autocomplete="off"; " Show meanings" }
                        output {}
                    }
                    .body {}
                }
                section #metric .scripted {}
                section #search .scripted { h2 tabindex="-1" { "Search" } output {} .body {} }
            }
        }
    }
}

fn glossary(findings: &[&Finding]) -> View {
    // A finding's title and advice differ with the kernel, so the first one met stands for all.
    let findings = BTreeMap::from_iter(findings.iter().rev().map(|it| (it.key, it)));
    let entry = |word: &str, meaning: &str| html! { div data-at=(word) { dt { (word) } dd { (prose(meaning)) } } };
    let content = html! {
        dl {
            @for term in &*TERMS { (entry(&term.word, &term.meaning)) }
            @for (key, finding) in findings { (entry(key, &format!("A finding: {}.", finding.title))) }
        }
    };
    View::new("glossary", "Glossary", content)
}

/// Without a `<`, no name can end the element that holds the data.
fn embedded(data: &Value) -> Markup {
    PreEscaped(data.to_string().replace('<', "\\u003c"))
}

/// The modules as one, in which they need not import each other.
fn script() -> Markup {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'));
    PreEscaped(lines.filter(|line| !line.starts_with("import ")).collect())
}
