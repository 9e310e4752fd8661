//! What the words of a report mean.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Flag, Missing};

pub struct Term {
    /// Several words that one text explains have commas between them.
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

impl Term {
    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.word.split(", ")
    }
}

/// What is left of a word when its letter case, its joints and a column's `%` are set aside.
fn plain(word: &str) -> String {
    let word = word.to_lowercase().replace(['_', '-'], " ");
    let bare = word.trim().trim_end_matches(" %");
    bare.to_owned()
}

/// In any spelling that `plain` allows, and in the plural too.
pub fn term(word: &str) -> Option<&'static Term> {
    static BY_WORD: LazyLock<BTreeMap<String, &Term>> = LazyLock::new(|| {
        let each = |term: &'static Term| term.words().map(move |word| (plain(word), term));
        TERMS.iter().flat_map(each).collect()
    });
    let word = plain(word);
    let forms = [
        Some(&*word),
        word.strip_suffix('s'),
        word.strip_suffix("es"),
    ];
    forms
        .into_iter()
        .flatten()
        .find_map(|form| BY_WORD.get(form).copied())
}
