//! `--fail-if`: a limit on the change of the time or of a metric.

use std::fmt;
use std::str::FromStr;

use super::{Change, Comparison, Estimate, FALSE_ALARM_RATE, Pair, Verdict};
use crate::analysis::Missing;
use crate::catalog::{Binary, Metric};

const TIME: &str = "time";

/// `time > 5%` limits the change as a share of the base, `time > +500` the change in the metric's
/// own unit, and `time > 500` the new value itself.
#[derive(Clone, Debug)]
pub struct Gate {
    text: String,
    /// `time`, or a metric's key or id.
    subject: String,
    comparison: Binary,
    threshold: f64,
    limited: Limited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limited {
    Value,
    Difference,
    Percentage,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum GateError {
    #[error(
        "`{0}` is no condition; write one such as 'time > 5%' or 'l2.hit_rate < -2%', in quotes"
    )]
    Syntax(String),
    #[error(
        "`{0}` would hold for a kernel that did not change, since the number is a change; a fall is written 'KEY < -5%' and a rise 'KEY > 5%'"
    )]
    HoldsUnchanged(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Passed,
    Failed,
    /// A value that it needs is missing.
    Undecided,
}

pub struct GateOutcome<'a> {
    pub gate: &'a Gate,
    pub judgement: Judgement,
    pub failures: Vec<Failure>,
    /// The kernels for which it could not be decided, and why.
    pub undecided: Vec<(String, Missing)>,
    /// How many kernels had one launch, so that the threshold alone decided.
    pub without_noise: usize,
    decided: usize,
}

/// A kernel that passed the threshold.
pub struct Failure {
    pub kernel: String,
    pub new: Estimate,
    /// A limit on the value does not look at the base.
    pub change: Option<Change>,
}

impl FromStr for Gate {
    type Err = GateError;

    fn from_str(text: &str) -> Result<Self, GateError> {
        let syntax = || GateError::Syntax(text.to_owned());
        let operators = [
            (">=", Binary::GreaterOrEqual),
            ("<=", Binary::LessOrEqual),
            (">", Binary::Greater),
            ("<", Binary::Less),
        ];
        let split = operators
            .iter()
            .find_map(|&(symbol, comparison)| Some((text.split_once(symbol)?, comparison)));
        let ((subject, limit), comparison) = split
            .filter(|((subject, _), _)| !subject.trim().is_empty())
            .ok_or_else(syntax)?;
        let relative = limit.trim().strip_suffix('%');
        let threshold = relative
            .unwrap_or(limit)
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .ok_or_else(syntax)?;
        let limited = match relative {
            Some(_) => Limited::Percentage,
            None if limit.trim().starts_with(['+', '-']) => Limited::Difference,
            None => Limited::Value,
        };
        if limited != Limited::Value && comparison.apply(0.0, threshold) != 0.0 {
            return Err(GateError::HoldsUnchanged(text.to_owned()));
        }
        Ok(Self {
            text: text.trim().to_owned(),
            subject: subject.trim().to_owned(),
            comparison,
            threshold,
            limited,
        })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Gate {
    /// The metric that it needs, unless it is about time.
    pub fn metric(&self) -> Option<&str> {
        (self.subject != TIME).then_some(&self.subject)
    }

    pub fn is_on(&self, metric: &Metric) -> bool {
        metric.key == self.subject || metric.id.to_string() == self.subject
    }

    /// The test of noise allows for all kernels and all `gate_count` gates.
    pub fn judge(&self, comparison: &Comparison<'_>, gate_count: usize) -> GateOutcome<'_> {
        let mut outcome = GateOutcome {
            gate: self,
            judgement: Judgement::Passed,
            failures: Vec::new(),
            undecided: Vec::new(),
            without_noise: 0,
            decided: 0,
        };
        if self.limited == Limited::Value {
            outcome.judge_values(comparison);
        } else {
            let tests = comparison.pairs.len() * gate_count;
            for pair in &comparison.pairs {
                outcome.judge_change(pair, FALSE_ALARM_RATE / tests.max(1) as f64);
            }
        }
        if !outcome.failures.is_empty() {
            outcome.judgement = Judgement::Failed;
        } else if outcome.decided == 0 || !outcome.undecided.is_empty() {
            outcome.judgement = Judgement::Undecided;
        }
        outcome
    }

    fn holds_for(&self, amount: f64) -> bool {
        self.comparison.apply(amount, self.threshold) != 0.0
    }

    fn change_in(&self, pair: &Pair<'_>) -> Option<Change> {
        if self.metric().is_none() {
            return Some(pair.time);
        }
        let found = pair.metrics.iter().find(|(metric, _)| self.is_on(metric));
        found.map(|(_, change)| *change)
    }
}

impl GateOutcome<'_> {
    /// Every kernel of the new side counts, also one that the base lacks.
    fn judge_values(&mut self, comparison: &Comparison<'_>) {
        let (gate, analysis) = (self.gate, &comparison.new.analysis);
        let metric = analysis.metrics().find(|(_, metric)| gate.is_on(metric));
        for group in &analysis.groups {
            let kernel = group.label.clone();
            let new = match (gate.metric(), metric) {
                (None, _) => Estimate::of_time(group),
                (_, Some((index, _))) => Estimate::of_metric(group, index),
                (_, None) => {
                    self.undecided.push((kernel, Missing::NoCounter));
                    continue;
                }
            };
            let Some(value) = new.value.get() else {
                self.note_gap(kernel, &[new]);
                continue;
            };
            self.decided += 1;
            if gate.holds_for(value) {
                self.failures.push(Failure {
                    kernel,
                    new,
                    change: None,
                });
            }
        }
    }

    /// A kernel fails if its change passes the threshold and also differs from zero beyond noise.
    fn judge_change(&mut self, pair: &Pair<'_>, false_alarm_rate: f64) {
        let Some(Change { base, new, .. }) = self.gate.change_in(pair) else {
            return self.undecided.push((pair.label(), Missing::NoCounter));
        };
        let change = Change::new([base, new], false_alarm_rate);
        if change.verdict == Verdict::Missing {
            return self.note_gap(pair.label(), &[base, new]);
        }
        self.decided += 1;
        self.without_noise += usize::from(change.noise.is_none());
        let amount = match self.gate.limited {
            Limited::Percentage => change.pct(),
            _ => change.difference(),
        };
        if change.verdict.is_change() && amount.is_some_and(|amount| self.gate.holds_for(amount)) {
            self.failures.push(Failure {
                kernel: pair.label(),
                new,
                change: Some(change),
            });
        }
    }

    /// A kernel that uses no LDS has no conflict rate, and that is no gap in the data.
    fn note_gap(&mut self, kernel: String, sides: &[Estimate]) {
        let reasons = sides.iter().filter_map(|side| side.value.number.err());
        let reason = reasons
            .filter(|&reason| reason != Missing::ZeroDivisor)
            .min();
        self.undecided.extend(reason.map(|reason| (kernel, reason)));
    }
}

impl Judgement {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Undecided => "undecided",
        }
    }
}
