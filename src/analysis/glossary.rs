//! What the words of a report mean.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Flag, Missing};

pub struct Term {
    pub word: String,
    pub meaning: String,
}

/// In the order of the alphabet.
pub static TERMS: LazyLock<Vec<Term>> = LazyLock::new(|| {
    let mut all: BTreeMap<String, String> =
        toml::from_str(include_str!("../../configs/glossary.toml"))
            .expect("a test reads the glossary");
    let flags = Flag::ALL.map(|flag| (flag.name(), "A flag of a value", flag.meaning()));
    let reasons = Missing::ALL
        .iter()
        .map(|reason| (reason.name(), "Why a value is missing", reason.meaning()));
    for (word, kind, meaning) in flags.into_iter().chain(reasons) {
        let known = all.entry(word.into()).or_default();
        *known = format!("{known} {kind}: {meaning}.").trim_start().into();
    }
    let mut terms = Vec::from_iter(
        all.into_iter()
            .map(|(word, meaning)| Term { word, meaning }),
    );
    terms.sort_by_key(|term| term.word.to_lowercase());
    terms
});

/// In any letter case, and in the plural too.
pub fn term(word: &str) -> Option<&'static Term> {
    let forms = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    forms.into_iter().flatten().find_map(|form| {
        TERMS
            .iter()
            .find(|term| term.word.eq_ignore_ascii_case(form))
    })
}
