//! A page for each kernel, with its metric tables packed.
//!
//! A table is stored by columns, and each distinct column once. So all kernels share the ids,
//! titles and units, and a kernel costs little more than its figures.

use foldhash::HashMap;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::charts::memory_frame;
use super::markup::note;
use crate::analysis::Analysis;
use crate::base::table::Table;
use crate::base::text::printable;

/// Pages are added until they have this many bytes, which keeps the file small enough to mail.
const SIZE_BUDGET: usize = 3_500_000;

pub fn address(number: usize) -> String {
    format!("#kernel/{number}")
}

pub struct Page {
    /// What its address ends in.
    pub number: usize,
    pub label: String,
    pub full_name: String,
    /// What stands above the tables.
    pub top: Markup,
    pub folds: Vec<Fold>,
    /// What stands below them.
    pub notes: Vec<String>,
}

pub struct Fold {
    /// It starts with the table's id.
    pub title: String,
    pub is_open: bool,
    pub table: Table,
    pub picture: Option<Picture>,
}

pub enum Picture {
    /// The figures for the places of [`memory_frame`], after a caption.
    MemoryChart(Vec<String>),
    /// See `charts::heat_map`.
    HeatMap(Vec<String>),
}

#[derive(Default)]
pub struct Pages<'a> {
    analysis: Option<&'a Analysis>,
    /// Each distinct text, with its position in the data.
    texts: HashMap<String, usize>,
    groups: Vec<Value>,
    tops: Vec<Markup>,
    size: usize,
}

impl<'a> Pages<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        Self {
            analysis: Some(analysis),
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.size > SIZE_BUDGET
    }

    pub fn count(&self) -> usize {
        self.groups.len()
    }

    /// Says what a list of `count` groups leaves out.
    pub fn shortfall(&self, listed: usize, count: usize) -> Markup {
        let cut = format!("The first {listed} of {count} are listed.");
        let lacking = format!(
            "The first {} have details; -k chooses others.",
            self.count()
        );
        html! { @if listed < count { (note(&cut)) } @if self.count() < count { (note(&lacking)) } }
    }

    pub fn add(&mut self, page: Page) {
        let folds = Vec::from_iter(page.folds.iter().map(|fold| self.packed(fold)));
        let group = json!({
            "number": page.number,
            "label": page.label,
            "name": printable(&page.full_name),
            "folds": folds,
            "notes": self.stored(&page.notes),
        });
        self.size += page.top.0.len() + group.to_string().len();
        self.groups.push(group);
        self.tops.push(page.top);
    }

    /// In the form that `script/data.js` describes.
    fn packed(&mut self, fold: &Fold) -> Value {
        let (table, rows) = (&fold.table, Vec::from_iter(fold.table.texts()));
        let columns = Vec::from_iter(table.columns.iter().enumerate().map(|(at, name)| {
            let heading = format!("{}{name}", if table.is_numeric(at) { '#' } else { ' ' });
            let cells = rows.iter().map(|row| &*row[at]);
            self.stored(&Vec::from_iter([&*heading].into_iter().chain(cells)))
        }));
        let (kind, lines) = match &fold.picture {
            Some(Picture::MemoryChart(lines)) => ("memory", Some(lines)),
            Some(Picture::HeatMap(lines)) => ("heat", Some(lines)),
            None => ("", None),
        };
        let state = if fold.is_open { "open" } else { "" };
        let mut packed = vec![
            json!(self.stored(&[&*fold.title, state, kind])),
            json!(columns),
        ];
        packed.extend(lines.map(|lines| json!(self.stored(lines))));
        packed.into()
    }

    fn stored(&mut self, lines: &[impl AsRef<str>]) -> usize {
        let text = Vec::from_iter(lines.iter().map(|line| printable(line.as_ref()))).join("\n");
        let next = self.texts.len();
        *self.texts.entry(text).or_insert_with_key(|text| {
            self.size += text.len() + lines.len() + 2;
            next
        })
    }

    pub(super) fn templates(&self) -> Markup {
        html! {
            @for top in &self.tops { "\n" template.top { (top) } }
            "\n" template #memory { (memory_frame()) }
        }
    }

    pub(super) fn data(&self) -> Value {
        let mut texts = vec![""; self.texts.len()];
        for (text, &position) in &self.texts {
            texts[position] = text;
        }
        let metrics = self
            .analysis
            .iter()
            .flat_map(|it| it.metrics())
            .map(|(_, metric)| {
                let texts = [
                    Some(&metric.description),
                    metric.caveat.as_ref(),
                    metric.advice.as_ref(),
                ];
                let words = texts
                    .into_iter()
                    .flatten()
                    .flat_map(|it| it.split_whitespace());
                json!({
                    "id": metric.id.to_string(),
                    "key": metric.key,
                    "title": printable(&metric.title),
                    "meaning": printable(&Vec::from_iter(words).join(" ")),
                })
            });
        json!({
            "by": self.analysis.map_or("kernel", |it| it.by.name()),
            "metrics": Vec::from_iter(metrics),
            "groups": self.groups,
            "texts": texts,
        })
    }
}
