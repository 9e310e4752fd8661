//! What the names in formulas stand for, on one architecture.
//!
//! Built-in files see only built-in names, so no user file can change a block that it does not
//! replace. A user's files see their own names first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use toml::Spanned;

use super::arch::Architecture;
use super::formula::{self, Fault, Meaning, Part, Scope};
use super::lexer::{Token, tokens};
use super::spec::{Archs, File, Formulas, MetricSpec, Written, written};
use super::{Catalog, CatalogError, Expr, FormulaError, suggest};

const LONGEST_SAME_AS_CHAIN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Origin {
    BuiltIn,
    User,
}

/// Something written in a block file.
pub(super) struct Defined<'a, T> {
    pub origin: Origin,
    pub file: &'a File,
    pub spec: &'a T,
}

impl<T> Clone for Defined<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Defined<'_, T> {}

impl<'a, T> Defined<'a, T> {
    pub fn with<U>(self, spec: &'a U) -> Defined<'a, U> {
        let Self { origin, file, .. } = self;
        Defined { origin, file, spec }
    }
}

/// A metric, followed by those that it is the `same_as`.
pub(super) struct Lineage<'a>(Vec<Defined<'a, MetricSpec>>);

impl<'a> Lineage<'a> {
    pub fn field<T>(
        &self,
        field: impl Fn(&'a MetricSpec) -> &'a Option<T>,
    ) -> Option<Defined<'a, T>> {
        self.0
            .iter()
            .find_map(|metric| Some(metric.with(field(metric.spec).as_ref()?)))
    }
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    Variable(Defined<'a, Spanned<Formulas>>),
    Metric {
        metric: Defined<'a, MetricSpec>,
        /// The `only` lists of the metric, its table and its block admit the architecture.
        is_here: bool,
    },
}

/// Parses each name's formula once, when it is first needed.
pub(super) struct Resolver<'a> {
    arch: &'a Architecture,
    entries: HashMap<Origin, HashMap<&'a str, Entry<'a>>>,
    meanings: HashMap<(Origin, &'a str, Part), Meaning>,
}

impl<'a> Resolver<'a> {
    pub fn new(arch: &'a Architecture) -> Self {
        Self {
            arch,
            entries: HashMap::default(),
            meanings: HashMap::default(),
        }
    }

    pub fn admits(&self, lists: [&Option<Archs>; 3]) -> bool {
        lists
            .into_iter()
            .flatten()
            .all(|only| only.contains(self.arch))
    }

    pub fn declare(&mut self, origin: Origin, file: &'a File) -> Result<(), CatalogError> {
        for (name, spec) in &file.spec.variables {
            check_variable_name(file, name)?;
            let variable = Entry::Variable(Defined { origin, file, spec });
            if self
                .entries
                .entry(origin)
                .or_default()
                .insert(name.get_ref(), variable)
                .is_some()
            {
                return Err(file.mistake(name, "another file already defines this variable"));
            }
        }
        for table in &file.spec.tables {
            for spec in &table.metrics {
                let is_here = self.admits([&file.spec.only, &table.only, &spec.only]);
                self.declare_metric(Defined { origin, file, spec }, is_here)?;
            }
        }
        Ok(())
    }

    /// Metrics for different architectures may share a key.
    fn declare_metric(
        &mut self,
        metric: Defined<'a, MetricSpec>,
        is_here: bool,
    ) -> Result<(), CatalogError> {
        let key = &metric.spec.key;
        if !key.get_ref().contains('.') || !key.get_ref().split('.').all(is_word) {
            let message = "a key is lower-case words joined by dots, such as `mine.bytes_per_wave`";
            return Err(metric.file.mistake(key, message));
        }
        let entries = self.entries.entry(metric.origin).or_default();
        let earlier = entries.get(key.get_ref().as_str());
        if !matches!(earlier, Some(Entry::Metric { is_here: true, .. })) {
            entries.insert(key.get_ref(), Entry::Metric { metric, is_here });
        } else if is_here {
            return Err(metric
                .file
                .mistake(key, "another metric already has this key"));
        }
        Ok(())
    }

    fn visible(
        &self,
        from: Origin,
    ) -> impl Iterator<Item = (Origin, &HashMap<&'a str, Entry<'a>>)> {
        let origins = [Origin::User, Origin::BuiltIn]
            .into_iter()
            .filter(move |origin| *origin <= from);
        origins.filter_map(|origin| Some((origin, self.entries.get(&origin)?)))
    }

    fn names(&self, from: Origin) -> Vec<&'a str> {
        self.visible(from)
            .flat_map(|(_, entries)| entries.keys().copied())
            .collect()
    }

    fn entry(&self, name: &str, from: Origin) -> Option<(Origin, &'a str, Entry<'a>)> {
        self.visible(from).find_map(|(origin, entries)| {
            let (name, entry) = entries.get_key_value(name)?;
            Some((origin, *name, *entry))
        })
    }

    pub fn lineage(
        &self,
        mut metric: Defined<'a, MetricSpec>,
    ) -> Result<Lineage<'a>, CatalogError> {
        let mut lineage = vec![metric];
        while let Some(other) = &metric.spec.same_as {
            if lineage.len() > LONGEST_SAME_AS_CHAIN {
                return Err(metric
                    .file
                    .mistake(other, "`same_as` goes round in a circle"));
            }
            // A user's metric may take the key of a built-in one, and the rest from it.
            let from = if *other == metric.spec.key {
                Origin::BuiltIn
            } else {
                metric.origin
            };
            let Some((.., Entry::Metric { metric: next, .. })) = self.entry(other.get_ref(), from)
            else {
                let hint = suggest::hint(&suggest::nearest(other.get_ref(), self.names(from)));
                return Err(metric
                    .file
                    .mistake(other, format!("no metric has this key{hint}")));
            };
            metric = next;
            lineage.push(metric);
        }
        Ok(Lineage(lineage))
    }

    fn formula(
        &self,
        entry: Entry<'a>,
        part: Part,
    ) -> Result<Option<Defined<'a, Spanned<Formulas>>>, CatalogError> {
        Ok(match (entry, part) {
            (Entry::Variable(variable), Part::Value) => Some(variable),
            (Entry::Variable(_), Part::Peak) | (Entry::Metric { is_here: false, .. }, _) => None,
            (Entry::Metric { metric, .. }, Part::Peak) => self.lineage(metric)?.field(|m| &m.peak),
            (Entry::Metric { metric, .. }, Part::Value) => {
                let lacking = || {
                    metric
                        .file
                        .mistake(&metric.spec.key, "this metric needs `formula` or `same_as`")
                };
                Some(
                    self.lineage(metric)?
                        .field(|m| &m.formula)
                        .ok_or_else(lacking)?,
                )
            }
        })
    }

    pub fn meaning(
        &mut self,
        name: &str,
        part: Part,
        from: Origin,
        nesting: usize,
    ) -> Result<Meaning, CatalogError> {
        let Some((origin, name, entry)) = self.entry(name, from) else {
            return Ok(Meaning::Unknown);
        };
        if let Some(known) = self.meanings.get(&(origin, name, part)) {
            return Ok(known.clone());
        }
        self.meanings
            .insert((origin, name, part), Meaning::Circular);
        let meaning = match self.formula(entry, part)? {
            Some(formulas) => self.parse(formulas, nesting)?,
            None => Meaning::Absent,
        };
        self.meanings.insert((origin, name, part), meaning.clone());
        Ok(meaning)
    }

    fn parse(
        &mut self,
        formulas: Defined<'a, Spanned<Formulas>>,
        nesting: usize,
    ) -> Result<Meaning, CatalogError> {
        let Some(formula) = written(formulas.spec, self.arch) else {
            return Ok(Meaning::Absent);
        };
        match formula::parse(formula.text, &mut SeenFrom(formulas.origin, self), nesting) {
            Ok(tree) => Ok(Meaning::Formula(tree)),
            Err(Fault::Here(error)) if error.is_absent => Ok(Meaning::Absent),
            Err(Fault::Here(error)) => Err(formulas.file.formula_mistake(&formula, &error)),
            Err(Fault::Elsewhere(error)) => Err(error),
        }
    }

    /// Resolves every name, so that a mistake shows even where nothing uses it.
    pub fn finish(mut self) -> Result<Names, CatalogError> {
        let mut names = BTreeMap::new();
        for name in BTreeSet::from_iter(self.names(Origin::User)) {
            let value = self.definition(name, Part::Value)?;
            let peak = self.definition(name, Part::Peak)?;
            names.insert(name.to_owned(), [value, peak]);
        }
        Ok(Names(names))
    }

    fn definition(&mut self, name: &str, part: Part) -> Result<Option<Definition>, CatalogError> {
        let meaning = self.meaning(name, part, Origin::User, 0)?;
        let (Meaning::Formula(tree), Some((.., entry))) = (meaning, self.entry(name, Origin::User))
        else {
            return Ok(None);
        };
        let formula = self
            .formula(entry, part)?
            .and_then(|formulas| written(formulas.spec, self.arch));
        Ok(formula.map(|Written { text, .. }| Definition {
            tree,
            text: text.to_owned(),
        }))
    }
}

fn is_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .bytes()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_')
}

fn check_variable_name(file: &File, name: &Spanned<String>) -> Result<(), CatalogError> {
    let word = name.get_ref().as_str();
    if !is_word(word) {
        Err(file.mistake(
            name,
            "a variable's name is lower-case letters, digits and `_`",
        ))
    } else if formula::primitive(word).is_some() || ["and", "or", "not"].contains(&word) {
        Err(file.mistake(name, "this name already has a meaning in formulas"))
    } else {
        Ok(())
    }
}

struct SeenFrom<'r, 'a>(Origin, &'r mut Resolver<'a>);

impl Scope for SeenFrom<'_, '_> {
    fn meaning(&mut self, name: &str, part: Part, nesting: usize) -> Result<Meaning, CatalogError> {
        self.1.meaning(name, part, self.0, nesting)
    }

    fn names(&self) -> Vec<&str> {
        self.1.names(self.0)
    }
}

#[derive(Debug)]
struct Definition {
    tree: formula::Tree,
    text: String,
}

/// The value and the peak of every variable and key, once all are resolved.
#[derive(Debug)]
pub(super) struct Names(BTreeMap<String, [Option<Definition>; 2]>);

/// A caller's own names, in front of the catalog's.
struct WithLocals<'a>(&'a BTreeMap<String, Expr>, &'a Names);

impl Scope for WithLocals<'_> {
    fn meaning(&mut self, name: &str, part: Part, _: usize) -> Result<Meaning, CatalogError> {
        let Self(locals, Names(shared)) = *self;
        if let (Some(local), Part::Value) = (locals.get(name), part) {
            return Ok(Meaning::Formula(formula::Tree::of(local)));
        }
        Ok(match shared.get(name).map(|parts| &parts[part as usize]) {
            Some(Some(definition)) => Meaning::Formula(definition.tree.clone()),
            Some(None) => Meaning::Absent,
            None => Meaning::Unknown,
        })
    }

    fn names(&self) -> Vec<&str> {
        let Self(locals, Names(shared)) = *self;
        locals
            .keys()
            .chain(shared.keys())
            .map(String::as_str)
            .collect()
    }
}

impl Catalog {
    /// Parses a formula that may use the shared variables, `KEY` and `peak(KEY)`, also those of
    /// metrics that a selection has left out.
    pub fn parse_formula(&self, text: &str) -> Result<Expr, FormulaError> {
        self.parse_formula_with(text, &BTreeMap::new())
    }

    /// The same, with further names. They hide variables and keys that are spelled alike.
    pub fn parse_formula_with(
        &self,
        text: &str,
        locals: &BTreeMap<String, Expr>,
    ) -> Result<Expr, FormulaError> {
        match formula::parse(text, &mut WithLocals(locals, &self.names), 0) {
            Ok(tree) => Ok(Arc::unwrap_or_clone(tree.expr)),
            Err(Fault::Here(error)) => Err(error),
            Err(Fault::Elsewhere(error)) => {
                Err(FormulaError::new(error.to_string(), 0..text.len()))
            }
        }
    }

    /// The formula of a variable or a key, as its block file has it.
    pub fn written_formula(&self, name: &str) -> Option<&str> {
        self.written(name, Part::Value)
    }

    pub fn written_peak(&self, key: &str) -> Option<&str> {
        self.written(key, Part::Peak)
    }

    fn written(&self, name: &str, part: Part) -> Option<&str> {
        Some(&self.names.0.get(name)?[part as usize].as_ref()?.text)
    }

    /// The names that these formulas use, directly or not, each with its own formula.
    pub fn terms<'a>(&'a self, formulas: &[&'a str]) -> Vec<(String, &'a str)> {
        let mut terms: Vec<(String, &str)> = Vec::new();
        let mut pending: Vec<&str> = formulas.iter().rev().copied().collect();
        while let Some(text) = pending.pop() {
            let tokens = tokens(text).unwrap_or_default();
            for (position, (token, _)) in tokens.iter().enumerate() {
                let Token::Name(name) = *token else { continue };
                let (term, part) = match tokens[..position] {
                    [.., (Token::Name("peak"), _), (Token::Symbol("("), _)] => {
                        (format!("peak({name})"), Part::Peak)
                    }
                    _ => (name.to_owned(), Part::Value),
                };
                if let Some(formula) = self.written(name, part)
                    && terms.iter().all(|known| known.0 != term)
                {
                    terms.push((term, formula));
                    pending.push(formula);
                }
            }
        }
        terms
    }
}
