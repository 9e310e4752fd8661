//! The frame of a page: head, controls, a section for each kernel, and the metrics' meanings.

use std::io::{self, Write};

use super::Html;
use crate::catalog::Metric;
use crate::report::SIMULATED_NOTICE;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// Sections are added until the page has this many bytes, which keeps it small enough to mail.
const SIZE_BUDGET: usize = 4_000_000;

pub(in crate::report) struct Document {
    title: String,
    pub body: Html,
}

impl Document {
    /// The most rows of a list.
    pub const MOST_LISTED: usize = 500;

    pub fn new(title: &str, is_simulated: bool) -> Self {
        let mut body = Html::default();
        body.within("header", "", |html| {
            html.element("h1", "", title);
            html.raw(format_args!(
                "<button id=theme type=button hidden>Light / dark</button>"
            ));
        });
        if is_simulated {
            body.element("p", "alert", SIMULATED_NOTICE);
        }
        Self {
            title: title.to_owned(),
            body,
        }
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        warnings
            .iter()
            .take(Self::MOST_LISTED)
            .for_each(|warning| self.body.element("p", "alert", warning));
    }

    /// Takes sections, each with its name, for as long as the budget lasts. There are `count` in all.
    pub fn add_sections(&mut self, sections: impl Iterator<Item = (String, Html)>, count: usize) {
        let (mut options, mut all, mut taken) = (Html::default(), Html::default(), 0);
        for (name, section) in sections {
            if taken > 0
                && self.body.as_str().len() + all.as_str().len() + section.as_str().len()
                    > SIZE_BUDGET
            {
                break;
            }
            options.element("option", "", &name);
            all.raw(format_args!(
                "\n<section id=\"section-{taken}\" tabindex=-1>"
            ));
            all.append(&section);
            all.raw(format_args!("</section>"));
            taken += 1;
        }
        let html = &mut self.body;
        html.element("h2", "", "Details");
        if taken < count {
            html.element(
                "p",
                "note",
                &format!("The first {taken} of {count} are here; -k chooses others."),
            );
        }
        html.raw(format_args!(
            "<nav id=controls hidden><label>Kernel <select id=picker>"
        ));
        html.append(&options);
        html.raw(format_args!(
            "</select></label><label>Search <input id=search type=search placeholder=\"name, id or meaning ( / )\"></label>\
             <label><input id=explain type=checkbox> Show meanings</label><output id=found></output></nav>"
        ));
        html.append(&all);
    }

    pub fn write<'a>(
        mut self,
        metrics: impl Iterator<Item = &'a Metric>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.body.fold("What each metric means", false, |html| {
            html.within("dl", "meanings", |html| {
                for metric in metrics {
                    html.element("dt", "", &format!("{} {}", metric.id, metric.title));
                    let texts = [
                        Some(&metric.description),
                        metric.caveat.as_ref(),
                        metric.advice.as_ref(),
                    ];
                    let meaning: Vec<&str> =
                        texts.into_iter().flatten().map(String::as_str).collect();
                    html.element("dd", "", &format!("{} ({})", meaning.join(" "), metric.key));
                }
            });
        });
        let mut title = Html::default();
        title.element("title", "", &format!("rocpmc: {}", self.title));
        writeln!(
            out,
            "<!doctype html>\n<html lang=en><head><meta charset=utf-8>\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\
             {}<style>\n{STYLE}</style></head>\n<body><main>{}</main>\n<script>\n{SCRIPT}</script></body></html>",
            title.as_str(),
            self.body.as_str(),
        )
    }
}
