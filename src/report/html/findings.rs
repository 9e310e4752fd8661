//! A finding as a card, whose evidence leads to the metrics and whose lines lead to the source.

use std::collections::HashSet;

use maud::{Markup, html};

use super::markup::{Text, at, link, prose};
use super::source;
use crate::analysis::Finding;
use crate::analysis::hot_lines::HotLines;
use crate::report::Report;
use crate::report::summary::{basis_text, evidence_part, gain_text, line_texts};

pub(super) struct Cards<'a> {
    pub report: &'a Report<'a>,
    pub lines: Option<&'a HotLines>,
    /// The ids of the metrics that the report has.
    pub metrics: HashSet<String>,
}

impl Cards<'_> {
    /// The place of a group's kernel in the source view.
    pub fn sampled(&self, index: usize) -> Option<usize> {
        let name = self.report.analysis.groups[index].main_kernel()?.name;
        source::listed(self.lines?).position(|kernel| kernel.name == name)
    }

    /// `page` is the address of the page of the group at `index`, and `subject` names that group.
    pub fn card(
        &self,
        index: usize,
        finding: &Finding,
        page: Option<&str>,
        subject: Option<&str>,
    ) -> Markup {
        let sampled = self.sampled(index);
        html! {
            article.card.finding.done[finding.is_done] data-at=(finding.key) {
                p.note { @if let Some(subject) = subject { (link(page, subject)) ": " } span.word { (finding.key) } }
                h4 { (finding.title) }
                p {
                    @for (number, evidence) in finding.evidence.iter().enumerate() {
                        @let id = evidence.metric.as_ref().map(|(id, _)| id.to_string());
                        @let metric = page.zip(id.filter(|id| self.metrics.contains(id))).map(|(page, id)| at(page, &id));
                        @if number > 0 { "; " }
                        (link(metric.as_deref(), &evidence_part(evidence)))
                    }
                    " " (Text(&basis_text(finding)))
                }
                @for (place, text) in finding.lines.iter().zip(line_texts(finding)) {
                    @let line = sampled.map(|kernel| at("#source", &source::key(kernel, place)));
                    p { code { (link(line.as_deref(), &text)) } }
                }
                p.advice { b { "Try: " } (prose(finding.advice)) }
                @if let Some(gain) = gain_text(finding) { p.gain { "Gain: " (gain) } }
            }
        }
    }
}
