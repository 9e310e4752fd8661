//! The report as one HTML file that works offline.
//!
//! Each view is written here as markup, and can be read without the script. The script shows the
//! view that the address names, draws the charts at the window's width, and unpacks the kernels'
//! metric tables, which as markup would be most of the file.

pub(super) mod charts;
pub(super) mod document;
mod findings;
mod kernel;
pub(super) mod markup;
mod operators;
mod overview;
pub(super) mod pages;
mod roofline;
mod source;
mod timeline;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use maud::html;

use self::document::{Document, View};
use self::pages::Pages;
use super::Report;
use super::text::title_line;
use crate::analysis::hot_lines::HotLines;
use crate::analysis::story::Story;
use crate::analysis::{GroupBy, Workload};
use crate::base::text::counted;

pub(super) const NAME_WIDTH: usize = 54;
/// The most rows of a list.
pub(super) const MOST_LISTED: usize = 1000;

/// Which groups have a page that a link can lead to.
#[derive(Default)]
struct Links<'a> {
    /// By the group's position, its number.
    numbers: HashMap<usize, usize>,
    /// Where the groups are kernels, the heaviest build of each name.
    kernels: HashMap<&'a str, usize>,
}

impl Links<'_> {
    fn to_group(&self, index: usize) -> Option<String> {
        self.numbers.get(&index).copied().map(pages::address)
    }

    fn to_kernel(&self, name: &str) -> Option<String> {
        self.to_group(*self.kernels.get(name)?)
    }
}

pub fn write_html(report: &Report<'_>, story: &Story, out: &mut dyn Write) -> io::Result<()> {
    let (analysis, heaviest) = (report.analysis, report.heaviest(MOST_LISTED));
    let cards = findings::Cards {
        report,
        lines: story.lines.as_ref(),
        metrics: HashSet::from_iter(analysis.metrics().map(|(_, metric)| metric.id.to_string())),
    };
    let (mut pages, mut links) = (Pages::new(analysis), Links::default());
    for &(index, group, _) in &heaviest {
        if pages.is_full() {
            break;
        }
        pages.add(kernel::page(&cards, index));
        links.numbers.insert(index, report.number_of(index));
        if let Some(kernel) = group
            .kernel
            .as_ref()
            .filter(|_| analysis.by == GroupBy::Kernel)
        {
            links.kernels.entry(&kernel.name).or_insert(index);
        }
    }
    let views = [
        Some(overview::summary(&cards, story, &links)),
        timeline::view(story, &links),
        story
            .operators
            .as_ref()
            .map(|tree| operators::view(report, tree, &links)),
        Some(overview::kernels(report, &heaviest, &links, &pages)),
        story
            .lines
            .as_ref()
            .map(|lines| source::view(report.workload, lines, &links)),
        roofline::view(report, &links),
        Some(overview::system(report)),
    ];
    let findings = heaviest.iter().flat_map(|(.., it)| &it.findings);
    let document = Document {
        title: title_line(report),
        stand_in: report.workload.stand_in(),
        views: views.into_iter().flatten().collect(),
        findings: findings.collect(),
        pages,
    };
    document.write(out)
}

/// For samples that come without launches.
pub fn write_samples_html(
    workload: &Workload,
    lines: &HotLines,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (recording, view) = (
        workload.recording(),
        source::view(workload, lines, &Links::default()),
    );
    let unit = source::unit(workload);
    let content = html! { (markup::alerts(&recording.warnings.to_vec())) (view.content) };
    let document = Document {
        title: format!(
            "{}: {}",
            recording.path.display(),
            counted(lines.samples, unit)
        ),
        stand_in: workload.stand_in(),
        views: vec![View { content, ..view }],
        findings: Vec::new(),
        pages: Pages::default(),
    };
    document.write(out)
}
