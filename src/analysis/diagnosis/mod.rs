//! Why a kernel is slow: a verdict on what bounds it, and findings from the rules in
//! `configs/rules.toml`.

mod observations;
mod pointing;
mod rule_text;
mod rules;
mod spec;
mod static_code;
mod verdict;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub(super) use self::observations::Observations;
use self::observations::Run;
pub use self::rule_text::RuleText;
use self::rules::{Rule, Witness};
pub use self::rules::{Rules, Scope};
pub(super) use self::rules::{is_countable, locals};
pub(super) use self::spec::SPEC;
pub use self::static_code::StaticCode;
pub use self::verdict::{Bound, Load};
use super::code::{Code, Wanted};
use super::hot_lines::{HotKernel, HotLines, Place};
use super::tally::Kernel;
use super::{Analysis, Filter, Flag, Flags, Group, MatrixWork, Missing, Value, Workload};
use crate::catalog::MetricId;
use crate::isa::Listing;

/// Lighter kernels are not worth the time of disassembling their code objects.
const HEAVIEST_KERNELS: usize = 64;
const COLD_START: &str = "slow_first_launch";

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub bound: Bound,
    /// The limiter on its side, and the busiest unit on the other.
    pub compute: Option<Load>,
    pub memory: Option<Load>,
    /// The unit that sets the pace, where one does.
    pub limiter: Option<&'static str>,
    /// That unit and those about as busy, in a fixed order.
    pub limiters: Vec<Load>,
    /// On the compute and on the memory side.
    busiest_pct: [Option<f64>; 2],
    /// The load of every unit that could be measured.
    pub loads: Vec<Load>,
    /// Why the load of some unit is unknown.
    pub gap: Option<Missing>,
    /// Whether this GPU has the counters for the load of every unit.
    pub counts_every_unit: bool,
    /// Best first.
    pub findings: Vec<Finding>,
    /// The kernel's machine code, where that is at hand.
    pub code: Option<StaticCode>,
    /// Those of the `figure` entries of the rule file that are known, for each launch.
    pub figures: BTreeMap<&'static str, f64>,
    /// Where the group is an operator.
    pub matrix_work: MatrixWork,
    /// For each rule of the file, whether its inputs were there and showed no such fault.
    ruled_out: Vec<bool>,
}

impl Diagnosis {
    /// Such as `HBM`, or `L1+VALU`.
    pub fn limiter_names(&self) -> Option<String> {
        self.limiter
            .map(|_| Vec::from_iter(self.limiters.iter().map(|load| load.unit)).join("+"))
    }

    /// From a matrix operator's shapes where those are known, and else from the counters.
    pub fn tflops(&self) -> Option<f64> {
        self.matrix_work
            .tflops()
            .or(self.figures.get("tflops").copied())
    }

    /// The traffic behind L2.
    pub fn gbps(&self) -> Option<f64> {
        self.figures.get("gbps").copied()
    }

    /// A rule that is silent for want of counters rules nothing out.
    pub fn rules_out(&self, key: &str) -> bool {
        let mut rules = SPEC.rule.iter().zip(&self.ruled_out);
        rules.any(|(spec, &is_ruled_out)| is_ruled_out && spec.key == key)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub key: &'static str,
    pub title: &'static str,
    pub advice: &'static str,
    pub evidence: Vec<Evidence>,
    /// At most this share of the kernel's time can be saved, in percent.
    pub gain_pct: Option<f64>,
    /// The same as a share of all GPU time.
    pub overall_gain_pct: Option<f64>,
    /// The gain, or where no bound is known a guess at it. Findings are ranked by it.
    pub weight_pct: Option<f64>,
    /// A unit is at its limit, and nothing else is wrong.
    pub is_done: bool,
    pub basis: Basis,
    pub lines: Vec<Place>,
    /// `samples`, `counts` or `loops`.
    pub lines_chosen_by: &'static str,
    /// Those of the values that it rests on.
    pub flags: Flags,
}

/// What a finding rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The times and shapes of its launches.
    Timed,
    Code,
    Sampled,
    Counted,
    Emulated,
}

impl Basis {
    pub fn name(self) -> &'static str {
        [
            "timed",
            "read from the code",
            "sampled",
            "counted",
            "emulated",
        ][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Evidence {
    /// Where it is a metric of the report: its id and key.
    pub metric: Option<(MetricId, String)>,
    pub label: String,
    pub number: f64,
    /// Half the width of its interval, if it is known too roughly for a table.
    pub margin: Option<f64>,
    pub unit: String,
}

impl Rules {
    /// One diagnosis for each group. Only a group with a main kernel gets findings.
    pub fn diagnose(&self, workload: &Workload, analysis: &Analysis) -> Vec<Diagnosis> {
        let run = Run::of(workload, analysis, self.sees_all_launches);
        let (code, recording) = (code_of_heaviest(workload, analysis), workload.recording());
        let samples = recording
            .has_samples
            .then(|| HotLines::new(workload, &Filter::default()))
            .transpose();
        let samples = samples.map_err(|error| {
            recording
                .warnings
                .add(format!("the samples are not used: {error}"))
        });
        let samples = samples.ok().flatten().unwrap_or_default();
        let diagnose = |group: &Group| {
            let mut observations = Observations::of_clock(group);
            let mut diagnosis = self.verdict(group, &observations);
            let Some(kernel) = group.main_kernel() else {
                diagnosis.figures = self.figures_of(group, &observations);
                return diagnosis;
            };
            // Samples cannot be shared out among builds of one name.
            let mut sampled = samples.kernels.iter().filter(|it| it.name == kernel.name);
            let sampled = sampled.next().filter(|_| sampled.next().is_none());
            let code = code
                .get(&kernel)
                .filter(|_| !sampled.is_some_and(|it| it.refutes_code));
            diagnosis.code =
                code.and_then(|(code, listing)| self.static_code(group, code, listing));
            observations.add_all(workload, group, &diagnosis, &run);
            diagnosis.figures = self.figures_of(group, &observations);
            sampled
                .filter(|_| !workload.is_emulated())
                .inspect(|it| observations.add_samples(it));
            diagnosis.ruled_out = vec![false; SPEC.rule.len()];
            for rule in &self.rules {
                let conditions = rule
                    .conditions
                    .iter()
                    .filter(|it| !(group.counters_are_dead && it.1 == Basis::Counted));
                let conditions = Vec::from_iter(
                    conditions.map(|&(formula, basis)| (observations.value(group, formula), basis)),
                );
                let holds = conditions
                    .iter()
                    .find(|it| trusted(it.0).is_some_and(|holds| holds != 0.0));
                let denies = |it: &(Value, Basis)| {
                    trusted(it.0) == Some(0.0) || it.0.number == Err(Missing::ZeroDivisor)
                };
                diagnosis.ruled_out[rule.position] =
                    holds.is_none() && conditions.iter().any(denies);
                let finding = holds.map(|&condition| {
                    rule.finding(
                        condition,
                        group,
                        &observations,
                        code.map(|it| &it.1),
                        sampled,
                    )
                });
                diagnosis.findings.extend(finding);
            }
            rank(&mut diagnosis.findings, observations.cold_pct());
            diagnosis
        };
        analysis.groups.par_iter().map(diagnose).collect()
    }

    /// They are printed without a margin, so they must be as precise as a metric.
    fn figures_of(
        &self,
        group: &Group,
        observations: &Observations,
    ) -> BTreeMap<&'static str, f64> {
        let figures = self.figures.iter().filter(|_| !group.counters_are_dead);
        let value = |formula| trusted(observations.value(group, formula).if_supported());
        figures
            .filter_map(|&(name, formula)| Some((name, value(formula)?)))
            .collect()
    }
}

fn code_of_heaviest(workload: &Workload, analysis: &Analysis) -> BTreeMap<Kernel, (Code, Listing)> {
    let has_code =
        !(workload.recording().code_objects.is_empty() && workload.code_paths.is_empty());
    let mut groups = Vec::from_iter(analysis.groups.iter().filter(|_| has_code));
    groups.sort_by(|a, b| b.time.sum().total_cmp(&a.time.sum()));
    let mut kernels = BTreeMap::new();
    for group in groups {
        let Some(kernel) = group
            .main_kernel()
            .filter(|_| kernels.len() < HEAVIEST_KERNELS)
        else {
            continue;
        };
        let site = group
            .launches()
            .filter(|it| it.site.kernel == kernel.name)
            .max_by(|a, b| a.time.sum().total_cmp(&b.time.sum()))
            .map(|it| it.site);
        kernels.entry(kernel).or_insert(site);
    }
    let wanted = Vec::from_iter(kernels.iter().map(|(kernel, &site)| Wanted {
        name: &kernel.name,
        code_hash: &kernel.code_hash,
        site,
    }));
    let found = kernels.keys().zip(workload.code_of(&wanted));
    found
        .filter_map(|(kernel, code)| {
            Some((
                kernel.clone(),
                (code.clone()?, static_code::listing(workload, &code?)?),
            ))
        })
        .collect()
}

/// Best first. A unit at its limit comes after the faults that may keep it busy, or else says that nothing is to fix.
fn rank(findings: &mut [Finding], cold_pct: f64) {
    let spec = |finding: &Finding| SPEC.rule.iter().find(|it| it.key == finding.key);
    let done_title = |finding: &Finding| spec(finding)?.done_title.as_deref();
    let is_symptom = |finding: &Finding| spec(finding).is_some_and(|it| it.is_symptom);
    let causes = findings
        .iter()
        .filter(|it| !is_symptom(it) && it.gain_pct.is_some());
    let cause_pct = causes.filter_map(|it| it.weight_pct).fold(0.0, f64::max);
    if cause_pct >= 2.0 * SPEC.verdict.trifle_below_pct {
        for symptom in findings.iter_mut().filter(|it| is_symptom(it)) {
            symptom.weight_pct = symptom.weight_pct.map(|pct| pct.min(cause_pct));
        }
    }
    if findings.iter().any(|it| it.key == COLD_START) {
        // The others can save only of what the first launch leaves.
        for finding in findings.iter_mut().filter(|it| it.key != COLD_START) {
            finding.weight_pct = finding.weight_pct.map(|pct| pct * (1.0 - cold_pct / 100.0));
        }
    }
    let is_fault = |it: &Finding| {
        done_title(it).is_none() && it.weight_pct >= Some(SPEC.verdict.trifle_below_pct)
    };
    let has_fault = findings.iter().any(is_fault);
    for finding in findings.iter_mut() {
        match done_title(finding) {
            // What is left of the peak bounds the gain only while the work stays the same.
            Some(_) if has_fault => (finding.gain_pct, finding.overall_gain_pct) = (None, None),
            Some(title) => (finding.title, finding.is_done) = (title, true),
            None => {}
        }
    }
    // Stable, so that among equals the file's order holds: causes before symptoms.
    let key = |it: &Finding| {
        (
            is_fault(it),
            done_title(it).is_some(),
            it.weight_pct.unwrap_or(-1.0),
        )
    };
    findings.sort_by(|a, b| {
        key(b)
            .partial_cmp(&key(a))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
}

/// A value that a finding may rest on.
fn trusted(value: Value) -> Option<f64> {
    value.get().filter(|_| !value.flags.has(Flag::Short))
}

impl Rule {
    fn finding(
        &self,
        (condition, basis): (Value, Basis),
        group: &Group,
        observations: &Observations,
        listing: Option<&Listing>,
        samples: Option<&HotKernel>,
    ) -> Finding {
        let value = |formula| trusted(observations.value(group, formula));
        let [gain_pct, weight_pct] =
            [self.gain, self.weight].map(|formula| Some(value(formula?)?.clamp(0.0, 100.0)));
        let variant = self.variants.iter().find(|it| value(it.0) == Some(1.0));
        let (evidence, advice) =
            variant.map_or((&self.evidence, &*self.spec.advice), |it| (&it.1, it.2));
        let places = self.points_at.map(|it| it.places(listing, samples));
        let (lines, lines_chosen_by) = places.unwrap_or((Vec::new(), "loops"));
        Finding {
            key: &self.spec.key,
            title: &self.spec.title,
            advice,
            evidence: evidence
                .iter()
                .filter_map(|witness| witness.evidence(group, observations))
                .collect(),
            gain_pct,
            overall_gain_pct: gain_pct
                .zip(group.time_pct)
                .map(|(gain, share)| gain * share / 100.0),
            // A rule that would have a weight, but for a missing counter, still is no trifle.
            weight_pct: weight_pct.or(gain_pct).or(self
                .spec
                .weight_pct
                .as_ref()
                .map(|_| SPEC.verdict.trifle_below_pct)),
            is_done: false,
            basis,
            lines,
            lines_chosen_by,
            flags: condition.flags,
        }
    }
}

impl Witness {
    fn evidence(&self, group: &Group, observations: &Observations) -> Option<Evidence> {
        let value = observations.value(group, self.formula).within(self.bounds);
        let number = trusted(value)?;
        Some(Evidence {
            metric: self.metric.clone(),
            label: self.label.clone(),
            number,
            margin: value.if_supported().get().is_none().then(|| value.margin()),
            unit: self.unit.clone(),
        })
    }
}
