//! `--fail-if`: a limit on the change of the time or of a metric.

use std::fmt;
use std::str::FromStr;

use super::{Change, Comparison, FALSE_ALARM_RATE, Pair, Verdict};
use crate::analysis::Missing;
use crate::catalog::Binary;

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
    /// The kernels that passed the threshold, with their changes.
    pub failures: Vec<(&'a Pair<'a>, Change)>,
    /// The kernels for which it could not be decided, and why.
    pub undecided: Vec<(&'a Pair<'a>, Missing)>,
    /// How many kernels had one launch, so that the threshold alone decided.
    pub without_noise: usize,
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

    /// A kernel fails if its change passes the threshold and also differs from zero beyond noise.
    /// The test of noise allows for all kernels and all `gate_count` gates.
    pub fn judge<'a>(
        &'a self,
        comparison: &'a Comparison<'a>,
        gate_count: usize,
    ) -> GateOutcome<'a> {
        let false_alarm_rate =
            FALSE_ALARM_RATE / (comparison.pairs.len() * gate_count).max(1) as f64;
        let mut outcome = GateOutcome {
            gate: self,
            judgement: Judgement::Passed,
            failures: Vec::new(),
            undecided: Vec::new(),
            without_noise: 0,
        };
        let mut decided = 0;
        for pair in &comparison.pairs {
            let Some(change) = self.change_in(pair) else {
                outcome.undecided.push((pair, Missing::NoCounter));
                continue;
            };
            let change = Change::new([change.base, change.new], false_alarm_rate);
            if change.verdict == Verdict::Missing {
                // A kernel that uses no LDS has no conflict rate, and that is no gap in the data.
                let reasons = [change.base, change.new]
                    .into_iter()
                    .filter_map(|side| side.value.number.err());
                outcome.undecided.extend(
                    reasons
                        .filter(|&reason| reason != Missing::ZeroDivisor)
                        .min()
                        .map(|reason| (pair, reason)),
                );
                continue;
            }
            decided += 1;
            outcome.without_noise += usize::from(change.noise.is_none());
            let amount = match self.limited {
                Limited::Value => change.new.value.get(),
                _ if !change.verdict.is_change() => None,
                Limited::Difference => change.difference(),
                Limited::Percentage => change.pct(),
            };
            if amount.is_some_and(|amount| self.comparison.apply(amount, self.threshold) != 0.0) {
                outcome.failures.push((pair, change));
            }
        }
        if !outcome.failures.is_empty() {
            outcome.judgement = Judgement::Failed;
        } else if decided == 0 || !outcome.undecided.is_empty() {
            outcome.judgement = Judgement::Undecided;
        }
        outcome
    }

    fn change_in(&self, pair: &Pair<'_>) -> Option<Change> {
        let Some(subject) = self.metric() else {
            return Some(pair.time);
        };
        let found = pair
            .metrics
            .iter()
            .find(|(metric, _)| metric.key == subject || metric.id.to_string() == subject);
        found.map(|(_, change)| *change)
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
