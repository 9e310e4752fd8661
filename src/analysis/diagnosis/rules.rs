//! The rules as formulas of one architecture, entered into a query.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Basis;
use super::observations::{self, OBSERVATIONS};
use super::pointing::Culprit;
use super::spec::{EvidenceSpec, RuleSpec, SPEC, UnitSpec};
use crate::analysis::builtin::FormulaText;
use crate::analysis::{ExtraIndex, Normalization, Query, Workload};
use crate::catalog::{Bounds, Catalog, Counters, Expr, MetricId};

/// Add them to a query with [`Rules::prepare`], run it, and call [`Rules::diagnose`].
pub struct Rules {
    pub(super) units: Vec<Unit>,
    pub(super) rules: Vec<Rule>,
    /// For each row of the instruction mix, if there is machine code to set it beside.
    pub(super) executed_mix: Vec<Option<ExtraIndex>>,
    pub(super) figures: Vec<(&'static str, ExtraIndex)>,
    pub(super) sees_all_launches: bool,
    pub(super) counts_every_unit: bool,
}

/// Which counters the rules may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everything,
    /// Those of the query's metrics and of the verdict, so that a narrow report stays quick.
    Selection,
}

pub(super) struct Unit {
    pub spec: &'static UnitSpec,
    /// `None` without a formula on this architecture.
    pub load: Option<ExtraIndex>,
    pub floor: Option<ExtraIndex>,
    pub has_other_title: Option<ExtraIndex>,
}

pub(super) struct Rule {
    pub spec: &'static RuleSpec,
    /// Among all rules of the file.
    pub position: usize,
    /// The rule's own first, unless it cannot be known here.
    pub conditions: Vec<(ExtraIndex, Basis)>,
    pub gain: Option<ExtraIndex>,
    pub weight: Option<ExtraIndex>,
    pub points_at: Option<Culprit>,
    pub evidence: Vec<Witness>,
    pub variants: Vec<(ExtraIndex, Vec<Witness>, &'static str)>,
}

pub(super) struct Witness {
    pub metric: Option<(MetricId, String)>,
    pub label: String,
    pub unit: String,
    pub formula: ExtraIndex,
    pub bounds: Option<Bounds>,
}

/// The names that rules can use beyond the catalog's: observations, variables and units.
pub fn locals(catalog: &Catalog) -> BTreeMap<String, Expr> {
    let mut locals: BTreeMap<_, _> = OBSERVATIONS
        .iter()
        .map(|&name| (name.to_owned(), Expr::Fact(name.into())))
        .collect();
    for (name, text) in SPEC.definitions() {
        if let Some(formula) = text.parse(catalog, &locals) {
            locals.insert(name.to_owned(), formula);
        }
    }
    locals
}

impl Rules {
    /// Call it once the query has its blocks and its filter.
    pub fn prepare(workload: &Workload, query: &mut Query<'_>, scope: Scope) -> Self {
        let sees_all_launches = query.filter.is_open();
        let Some(catalog) = &workload.catalog else {
            return Self {
                units: Vec::new(),
                rules: Vec::new(),
                executed_mix: Vec::new(),
                figures: Vec::new(),
                counts_every_unit: false,
                sees_all_launches,
            };
        };
        let locals = locals(catalog);
        let mut counts_every_unit = true;
        let is_here = |spec: &&UnitSpec| !spec.except.iter().any(|label| catalog.is_called(label));
        let units = SPEC.unit.iter().filter(is_here).map(|spec| {
            let load = locals.get(&spec.name);
            let floor = spec
                .floor_pct
                .as_ref()
                .and_then(|text| text.parse(catalog, &locals));
            counts_every_unit &= load.is_some_and(|load| is_countable(load, catalog));
            Unit {
                spec,
                load: load.map(|load| query.add_extra(load)),
                floor: floor.map(|floor| query.add_extra(&floor)),
                has_other_title: spec
                    .other_title_when
                    .as_ref()
                    .and_then(|it| Some(query.add_extra(&it.parse(catalog, &locals)?))),
            }
        });
        let units = units.collect();
        let has_code =
            !(workload.recording().code_objects.is_empty() && workload.code_paths.is_empty());
        let executed = SPEC
            .mix
            .iter()
            .filter(|_| has_code)
            .map(|row| row.executed_per_wave.parse(catalog, &locals));
        let executed_mix = executed
            .map(|formula| Some(query.add_extra(&formula?)))
            .collect();
        let readable = (scope == Scope::Selection).then(|| {
            let metrics = query
                .blocks
                .iter()
                .flat_map(|block| &block.tables)
                .flat_map(|table| &table.metrics);
            metrics
                .map(|metric| &metric.formula)
                .chain(&query.extras)
                .flat_map(columns_of)
                .collect()
        });
        let mut builder = Builder {
            catalog,
            locals,
            readable,
            query,
            is_emulated: workload.is_emulated(),
        };
        let figures = SPEC.figure.iter();
        let figures = figures
            .filter_map(|it| Some((&*it.name, builder.formula(Some(&it.formula))?)))
            .collect();
        let rules = SPEC
            .rule
            .iter()
            .enumerate()
            .filter_map(|(position, spec)| builder.rule(position, spec))
            .collect();
        Self {
            units,
            rules,
            executed_mix,
            figures,
            counts_every_unit,
            sees_all_launches,
        }
    }
}

/// Whether the architecture has the counters for a formula.
pub fn is_countable(formula: &Expr, catalog: &Catalog) -> bool {
    let counters = Counters::of(&catalog.arch);
    formula
        .is_computable(&|name: &str| counters.is_some_and(|counters| counters.get(name).is_some()))
}

/// The counters that a formula reads, each with whether it reads it per channel.
pub(super) fn columns_of(formula: &Expr) -> BTreeSet<(Arc<str>, bool)> {
    let mut columns = BTreeSet::new();
    formula.walk(&mut |node| {
        if let Expr::Counter(name) | Expr::Channel(name) = node {
            columns.insert((name.clone(), matches!(node, Expr::Channel(_))));
        }
    });
    columns
}

fn basis_of(condition: &Expr) -> Basis {
    let mut basis = Basis::Timed;
    condition.walk(&mut |node| {
        basis = basis.max(match node {
            Expr::Counter(_) | Expr::Channel(_) => Basis::Counted,
            Expr::Fact(name) => observations::basis_of(name),
            _ => Basis::Timed,
        })
    });
    basis
}

struct Builder<'a, 'q> {
    catalog: &'a Catalog,
    locals: BTreeMap<String, Expr>,
    readable: Option<BTreeSet<(Arc<str>, bool)>>,
    query: &'a mut Query<'q>,
    is_emulated: bool,
}

impl Builder<'_, '_> {
    fn rule(&mut self, position: usize, spec: &'static RuleSpec) -> Option<Rule> {
        if let Some(emulated) = spec.emulated.as_ref().filter(|_| self.is_emulated) {
            return Some(Rule {
                spec,
                position,
                conditions: vec![(self.formula(Some(&emulated.when))?, Basis::Emulated)],
                gain: None,
                weight: self.formula(Some(&emulated.weight_pct)),
                points_at: emulated.points_at.or(spec.points_at),
                evidence: self.witnesses(&emulated.evidence),
                variants: Vec::new(),
            });
        }
        let conditions = [Some(&spec.when), spec.when_in_code.as_ref()]
            .into_iter()
            .flatten()
            .filter_map(|text| {
                let when = text.parse(self.catalog, &self.locals)?;
                Some((self.add(&when)?, basis_of(&when)))
            });
        let conditions = Some(Vec::from_iter(conditions)).filter(|all| !all.is_empty())?;
        let variants = spec.variant.iter().filter_map(|it| {
            Some((
                self.formula(Some(&it.when))?,
                self.witnesses(&it.evidence),
                &*it.advice,
            ))
        });
        Some(Rule {
            variants: variants.collect(),
            spec,
            position,
            conditions,
            gain: self.formula(spec.gain_pct.as_ref()),
            weight: self.formula(spec.weight_pct.as_ref()),
            points_at: spec.points_at,
            evidence: self.witnesses(&spec.evidence),
        })
    }

    fn formula(&mut self, text: Option<&FormulaText>) -> Option<ExtraIndex> {
        self.add(&text?.parse(self.catalog, &self.locals)?)
    }

    fn witnesses(&mut self, specs: &[EvidenceSpec]) -> Vec<Witness> {
        specs.iter().filter_map(|spec| self.witness(spec)).collect()
    }

    fn witness(&mut self, spec: &EvidenceSpec) -> Option<Witness> {
        Some(match spec {
            EvidenceSpec::MetricKey(key) => {
                let metric = self.catalog.metric_by_key(key)?;
                Witness {
                    metric: Some((metric.id, metric.key.clone())),
                    label: metric.title.clone(),
                    unit: Normalization::Kernel.unit(&metric.unit),
                    formula: self.add(&metric.formula)?,
                    bounds: metric.bounds,
                }
            }
            EvidenceSpec::Formula { label, value, unit } => {
                let formula = self.add(&value.parse(self.catalog, &self.locals)?)?;
                Witness {
                    metric: None,
                    label: label.clone(),
                    unit: unit.clone(),
                    formula,
                    bounds: None,
                }
            }
        })
    }

    fn add(&mut self, formula: &Expr) -> Option<ExtraIndex> {
        let may_read = self
            .readable
            .as_ref()
            .is_none_or(|readable| columns_of(formula).is_subset(readable));
        may_read.then(|| self.query.add_extra(formula))
    }
}
