//! Finding the metrics and rules that a user names, and an architecture that has them.

use super::glossary::{TERMS, Term, term};
use super::roofline::Roofline;
use super::{AnalysisError, RuleText};
use crate::base::installation::sysroot;
use crate::catalog::{Catalog, Definitions, Metric, Selection, gpu, suggest};

/// What was asked for, by where it is defined.
pub struct Words<'a> {
    pub rules: Vec<&'a str>,
    pub terms: Vec<&'static Term>,
    /// The terms that are spelled as the blocks or sets of the selection are.
    pub homonyms: Vec<&'static Term>,
    roofline: Vec<&'a str>,
    pub selection: Option<Selection>,
}

impl<'a> Words<'a> {
    pub fn sort(arguments: &'a [String], definitions: &Definitions) -> Result<Self, AnalysisError> {
        // A column's heading may have several words, with quotes round them or without.
        let phrase = Some(arguments.join(" ")).filter(|it| it.contains(' '));
        let phrase = phrase.and_then(|it| term(&it));
        let arguments = arguments.iter().filter(|_| phrase.is_none());
        let words = arguments.flat_map(|text| match term(text) {
            Some(_) => vec![&**text],
            None => text.split([',', ' ']).collect(),
        });
        let (rules, others): (Vec<&str>, Vec<&str>) = words
            .filter(|word| !word.is_empty())
            .partition(|word| RuleText::keys().any(|key| key == *word));
        let (roofline, others): (Vec<&str>, Vec<&str>) = others
            .into_iter()
            .partition(|word| Roofline::is_meant_by(word));
        // A word such as `lds` also names a block, and then stands for that.
        let is_term =
            |word: &&str| term(word).is_some() && Selection::parse(&[word], definitions).is_err();
        let (terms, others): (Vec<&str>, Vec<&str>) = others.into_iter().partition(is_term);
        let terms = Vec::from_iter(phrase.into_iter().chain(terms.into_iter().filter_map(term)));
        let homonyms = others.iter().copied().filter_map(term).collect();
        let parse = || {
            Selection::parse(&others, definitions).map_err(|error| {
                let undotted = others
                    .iter()
                    .filter(|word| word.contains('_') && !word.contains('.'));
                let near: Vec<String> = undotted
                    .flat_map(|word| suggest::nearest(word, RuleText::keys()))
                    .collect();
                let words = others
                    .iter()
                    .flat_map(|word| suggest::nearest(word, TERMS.iter().flat_map(Term::words)));
                let words = Vec::from_iter(words).join(", ");
                if near.is_empty() && !words.is_empty() {
                    AnalysisError::Request(format!(
                        "{error}. Words like it in the glossary: {words}"
                    ))
                } else if near.is_empty() {
                    AnalysisError::from(error)
                } else {
                    AnalysisError::Request(format!(
                        "{error}. Findings with such a name: {}",
                        near.join(", ")
                    ))
                }
            })
        };
        let selection = (!others.is_empty()).then(parse).transpose()?;
        Ok(Self {
            rules,
            terms,
            homonyms,
            roofline,
            selection,
        })
    }

    pub fn roofline_metrics(&self, catalog: &Catalog) -> Result<Vec<Metric>, AnalysisError> {
        if self.roofline.is_empty() {
            return Ok(Vec::new());
        }
        let takes = |word: &str, metric: &Metric| {
            metric.key == word || format!("{}.", metric.id).starts_with(&format!("{word}."))
        };
        let mut metrics = Roofline::metrics_of(catalog);
        for word in &self.roofline {
            if !metrics.iter().any(|metric| takes(word, metric)) {
                let near = suggest::nearest(word, metrics.iter().map(|metric| &metric.key));
                return Err(AnalysisError::Request(format!(
                    "the roofline of {} has no `{word}`{}. `rocpmc explain 4` lists what it has",
                    catalog.arch,
                    suggest::hint(&near)
                )));
            }
        }
        metrics.retain(|metric| self.roofline.iter().any(|word| takes(word, metric)));
        Ok(metrics)
    }
}

/// That of this machine's GPU if it has all that was asked for; else the first one that does.
pub fn likeliest_catalog(
    definitions: &Definitions,
    words: &Words<'_>,
) -> Result<Catalog, AnalysisError> {
    let gpus = gpu::detect(&sysroot());
    let local = gpus
        .iter()
        .filter_map(|gpu| definitions.catalog(&gpu.arch).ok());
    let mut problem = None;
    for catalog in local.chain(definitions.catalogs().flatten()) {
        if words
            .selection
            .iter()
            .all(|selection| selection.unmatched(&catalog).is_empty())
        {
            match words.roofline_metrics(&catalog) {
                Ok(_) => return Ok(catalog),
                Err(error) => problem = problem.or(Some(error)),
            }
        }
    }
    Err(problem.unwrap_or_else(|| {
        AnalysisError::Request(
            "no one architecture has all of these; choose one with --arch".into(),
        )
    }))
}
