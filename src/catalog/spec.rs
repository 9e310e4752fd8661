//! A block file as it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use toml::Spanned;

use super::arch::{Architecture, KNOWN};
use super::{CatalogError, FormulaError, Stat};

/// A parsed file, with its text so that mistakes can be shown.
pub(super) struct File {
    pub path: String,
    text: String,
    pub spec: BlockSpec,
}

/// Without an `id`, the file only defines variables.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BlockSpec {
    pub id: Option<Spanned<u32>>,
    pub title: Option<String>,
    #[serde(default)]
    pub aliases: Vec<Spanned<String>>,
    pub only: Option<Archs>,
    #[serde(default)]
    pub on_request: bool,
    #[serde(default)]
    pub variables: BTreeMap<Spanned<String>, Spanned<Formulas>>,
    #[serde(default, rename = "table")]
    pub tables: Vec<TableSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TableSpec {
    pub id: Spanned<u32>,
    pub title: Option<String>,
    pub stats: Option<Spanned<Vec<Stat>>>,
    pub only: Option<Archs>,
    #[serde(default, rename = "metric")]
    pub metrics: Vec<MetricSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MetricSpec {
    pub key: Spanned<String>,
    /// The metric that supplies each field left out here, except `only`.
    pub same_as: Option<Spanned<String>>,
    pub only: Option<Archs>,
    /// Where the row exists, but its counters are not collected.
    pub uncollected: Option<Archs>,
    pub title: Option<String>,
    pub unit: Option<String>,
    pub formula: Option<Spanned<Formulas>>,
    pub peak: Option<Spanned<Formulas>>,
    pub bounds: Option<Spanned<(f64, f64)>>,
    pub clamp: Option<bool>,
    pub description: Option<String>,
    pub caveat: Option<String>,
    pub advice: Option<String>,
}

/// The name of an architecture or of a group of them.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Label(String);

#[derive(Deserialize)]
pub(super) struct Archs(Vec<Label>);

/// One formula, or a table of them by architecture.
pub(super) enum Formulas {
    Everywhere(String),
    ByArch(Vec<(Label, Spanned<Formulas>)>),
}

/// A formula's text, and the bytes of the file that hold it with its quotes.
pub(super) struct Written<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

impl File {
    pub fn parse(path: &str, text: &str) -> Result<Self, CatalogError> {
        let spec = toml::from_str(text).map_err(|error: toml::de::Error| {
            CatalogError::at(path, text, error.span().unwrap_or(0..0), error.message())
        })?;
        Ok(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            spec,
        })
    }

    pub fn mistake<T>(&self, place: &Spanned<T>, message: impl AsRef<str>) -> CatalogError {
        CatalogError::at(&self.path, &self.text, place.span(), message.as_ref())
    }

    pub fn formula_mistake(&self, formula: &Written<'_>, error: &FormulaError) -> CatalogError {
        // Escapes shift the positions; the caret then covers the whole formula.
        let quoted = self.text.get(formula.span.clone());
        let span = match quoted.and_then(|quoted| quoted.find(formula.text)) {
            Some(quotes) => {
                let start = formula.span.start + quotes;
                start + error.span.start..start + error.span.end
            }
            None => formula.span.clone(),
        };
        CatalogError::at(&self.path, &self.text, span, &error.message)
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let known = || KNOWN.all.iter().flat_map(Architecture::labels);
        if known().any(|known| known == label) {
            return Ok(Self(label));
        }
        let mut valid: Vec<&str> = known().collect();
        valid.sort_unstable();
        valid.dedup();
        Err(format!(
            "unknown architecture `{label}`; there are {}",
            valid.join(", ")
        ))
    }
}

impl Archs {
    pub fn contains(&self, arch: &Architecture) -> bool {
        arch.labels()
            .any(|label| self.0.iter().any(|listed| listed.0 == label))
    }
}

/// The formula for this architecture: that of the narrowest label that fits.
pub(super) fn written<'a>(
    formulas: &'a Spanned<Formulas>,
    arch: &Architecture,
) -> Option<Written<'a>> {
    match formulas.get_ref() {
        Formulas::Everywhere(text) => Some(Written {
            text,
            span: formulas.span(),
        }),
        Formulas::ByArch(choices) => {
            let choice = |label| choices.iter().find(|(listed, _)| listed.0 == label);
            written(&arch.labels().find_map(choice)?.1, arch)
        }
    }
}

impl<'de> Deserialize<'de> for Formulas {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormulasVisitor)
    }
}

struct FormulasVisitor;

impl<'de> Visitor<'de> for FormulasVisitor {
    type Value = Formulas;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a formula in quotes, a number, or a table of them by architecture")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Formulas, E> {
        Ok(Formulas::Everywhere(text.to_owned()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Formulas, E> {
        Ok(Formulas::Everywhere(number.to_string()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Formulas, E> {
        Ok(Formulas::Everywhere(number.to_string()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Formulas, A::Error> {
        let choices = std::iter::from_fn(|| map.next_entry().transpose());
        choices.collect::<Result<_, _>>().map(Formulas::ByArch)
    }
}
