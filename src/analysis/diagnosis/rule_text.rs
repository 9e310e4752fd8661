//! The rules as they are written, for `explain`.

use std::collections::BTreeMap;

use super::rules::{columns_of, is_countable, locals};
use super::spec::{RuleSpec, SPEC};
use crate::analysis::builtin::FormulaText;
use crate::catalog::{Catalog, Expr};

/// One rule on one architecture.
pub struct RuleText {
    pub key: &'static str,
    pub title: &'static str,
    pub condition: String,
    /// Where its thresholds come from.
    pub reason: &'static str,
    pub gain_pct: Option<String>,
    pub advice: &'static str,
    /// The rule file's own variables in the condition and the gain, with their formulas.
    pub terms: Vec<(&'static str, String)>,
    /// Those that the condition reads. `None` if this architecture lacks one of its inputs.
    pub counters: Option<Vec<String>>,
}

impl RuleText {
    pub fn keys() -> impl Iterator<Item = &'static str> {
        SPEC.rule.iter().map(|spec| &*spec.key)
    }

    pub fn of(key: &str, catalog: &Catalog) -> Option<Self> {
        let spec: &'static RuleSpec = SPEC.rule.iter().find(|spec| spec.key == key)?;
        let condition = written(&spec.when, catalog);
        let gain_pct = spec.gain_pct.as_ref().map(|gain| written(gain, catalog));
        let when = spec.when.parse(catalog, &locals(catalog));
        let counters = when.filter(|when| is_countable(when, catalog)).map(|when| {
            let columns = columns_of(&when).into_iter();
            let mut names: Vec<String> = columns.map(|(name, _)| name.to_string()).collect();
            names.dedup();
            names
        });
        let both = format!("{condition} {}", gain_pct.as_deref().unwrap_or_default());
        Some(Self {
            key: &spec.key,
            title: &spec.title,
            reason: &spec.reason,
            advice: &spec.advice,
            terms: terms(both, catalog),
            condition,
            gain_pct,
            counters,
        })
    }
}

fn written(text: &FormulaText, catalog: &Catalog) -> String {
    if let FormulaText::Everywhere(text) = text {
        return text.clone();
    }
    let unexpanded = |name: String| (name.clone(), Expr::Fact(name.as_str().into()));
    let names: BTreeMap<_, _> = locals(catalog).into_keys().map(unexpanded).collect();
    text.parse(catalog, &names)
        .map_or_else(String::new, |formula| formula.to_string())
}

/// A definition uses only earlier ones, so one walk from the last finds them all.
fn terms(mut formulas: String, catalog: &Catalog) -> Vec<(&'static str, String)> {
    let mut terms = Vec::new();
    for (name, text) in SPEC.definitions().rev() {
        let mut words = formulas.split(|c: char| !c.is_alphanumeric() && c != '_');
        if words.any(|word| word == name) {
            let formula = written(text, catalog);
            formulas = format!("{formulas} {formula}");
            terms.push((name, formula));
        }
    }
    terms
}
