//! Holding a comparison against gates. A gate passes only on evidence.

use std::collections::BTreeSet;

use super::gate::Limited;
use super::pairing::name_of;
use super::{Change, Comparison, Estimate, FALSE_ALARM_RATE, Gate, Verdict};
use crate::analysis::group::EQUALLY;
use crate::analysis::{Group, Missing};

/// Without `--min-share`, a kernel is left out if it stays below both of these.
const TRIFLING_PCT: f64 = 1.0;
const FEW_LAUNCHES: u64 = 10;
/// Kernels that both sides have must hold this share of each side's time.
const LEAST_PAIRED: f64 = 0.5;
const ALL_KERNELS: &str = "all GPU time";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Judgement {
    Passed,
    Undecided,
    Failed,
}

pub struct GateOutcome<'a> {
    pub gate: &'a Gate,
    pub failures: Vec<Failure>,
    /// The kernels for which it could not be decided, and why.
    pub undecided: Vec<(String, &'static str)>,
    /// Why the sides as a whole cannot pass it.
    pub doubts: Vec<String>,
    /// How many kernels were too small to be judged.
    pub left_out: usize,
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

impl Judgement {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Undecided => "undecided",
        }
    }
}

/// `min_share_pct` leaves out the kernels below that share of the time on both sides.
pub fn judge<'a>(
    gates: &'a [Gate],
    comparison: &Comparison<'_>,
    min_share_pct: Option<f64>,
) -> Vec<GateOutcome<'a>> {
    let is_left_out = |gate: &Gate, groups: &[&Group]| {
        let is_below = |pct| {
            groups
                .iter()
                .all(|group| group.share_pct().is_some_and(|share| share < pct))
        };
        // A limit on a metric's value, such as one on scratch, needs no second launch.
        let is_exact = comparison.new.workload.is_emulated();
        let needs_launches =
            !is_exact && (gate.limited != Limited::Value || gate.metric().is_none());
        let has_few = groups
            .iter()
            .any(|group| group.compared_count() < FEW_LAUNCHES);
        min_share_pct.map_or(
            needs_launches && has_few && is_below(TRIFLING_PCT),
            is_below,
        )
    };
    let judged = |gate: &'a Gate| {
        let mut outcome = GateOutcome {
            gate,
            failures: Vec::new(),
            undecided: Vec::new(),
            doubts: doubts(gate, comparison),
            left_out: 0,
            without_noise: 0,
            decided: 0,
        };
        let false_alarm_rate = FALSE_ALARM_RATE / gates.len() as f64;
        let is_left_out = |groups: &[&Group]| is_left_out(gate, groups);
        let total = &comparison.total;
        match (gate.is_on_total(), gate.limited) {
            (true, Limited::Value) => outcome.judge_value(ALL_KERNELS, total.new),
            (true, _) => outcome.judge_change(
                ALL_KERNELS.into(),
                Change::new([total.base, total.new], false_alarm_rate),
                true,
            ),
            (false, Limited::Value) => outcome.judge_values(comparison, &is_left_out),
            (false, _) => outcome.judge_changes(comparison, &is_left_out, false_alarm_rate),
        }
        outcome
    };
    gates.iter().map(judged).collect()
}

fn doubts(gate: &Gate, comparison: &Comparison<'_>) -> Vec<String> {
    let is_on_change = gate.limited != Limited::Value;
    let sides = [
        ("base", comparison.base, &comparison.gone),
        ("new side", comparison.new, &comparison.added),
    ];
    let mut doubts = Vec::new();
    let (needs_pairs, names) = (
        is_on_change && !gate.is_on_total(),
        BTreeSet::from_iter(comparison.gone.iter().map(|it| name_of(it))),
    );
    for (name, side, unpaired) in &sides[usize::from(!is_on_change)..] {
        let losses = side.workload.recording().warnings.losses();
        doubts.extend(
            losses
                .iter()
                .map(|loss| format!("the {name} is not whole: {loss}")),
        );
        let groups = &side.analysis.groups;
        let weight = |it: &Group| it.time.sum() + it.instructions;
        let share = unpaired.iter().map(|it| weight(it)).sum::<f64>()
            / groups.iter().map(weight).sum::<f64>();
        if needs_pairs && share > 1.0 - LEAST_PAIRED {
            doubts.push(format!(
                "{:.0}% of the {name}'s {} is in kernels that the other lacks; a gate on `total` covers them",
                100.0 * share,
                if side.workload.is_emulated() { "work" } else { "time" }
            ));
        }
        let untimed: u64 = groups
            .iter()
            .map(|group| group.launch_count - group.time.count())
            .sum();
        if gate.is_on_total() && untimed > 0 {
            doubts.push(format!(
                "the {name} has no time for {untimed} of its launches"
            ));
        }
    }
    if needs_pairs
        && comparison
            .added
            .iter()
            .any(|group| names.contains(&name_of(group)))
    {
        doubts.push(
            "builds that share a name could not be paired; a gate on `total` covers them".into(),
        );
    }
    doubts
}

impl GateOutcome<'_> {
    pub fn judgement(&self) -> Judgement {
        if !self.failures.is_empty() {
            Judgement::Failed
        } else if self.decided == 0 || !self.undecided.is_empty() || !self.doubts.is_empty() {
            Judgement::Undecided
        } else {
            Judgement::Passed
        }
    }

    /// Every kernel of the new side counts, also one that the base lacks.
    fn judge_values(
        &mut self,
        comparison: &Comparison<'_>,
        is_left_out: &dyn Fn(&[&Group]) -> bool,
    ) {
        let analysis = &comparison.new.analysis;
        let metric = analysis
            .metrics()
            .find(|(_, metric)| self.gate.is_on(metric));
        for group in &analysis.groups {
            match (self.gate.metric(), metric) {
                _ if is_left_out(&[group]) => self.left_out += 1,
                (None, _) => self.judge_value(&group.label, Estimate::of_mean_time(group)),
                (_, Some((index, _))) => {
                    self.judge_value(&group.label, Estimate::of_metric(group, index, EQUALLY))
                }
                (_, None) => self
                    .undecided
                    .push((group.label.clone(), Missing::NoCounter.meaning())),
            }
        }
    }

    fn judge_value(&mut self, kernel: &str, new: Estimate) {
        let ends = new
            .value
            .interval
            .or(new.value.get().map(|value| [value; 2]));
        match ends.map(|ends| ends.map(|end| self.gate.holds_for(end))) {
            Some([false, false]) => self.decided += 1,
            Some([true, true]) => self.failures.push(Failure { kernel: kernel.to_owned(), new, change: None }),
            Some(_) => self.undecided.push((kernel.to_owned(), "the limit lies within the interval of its estimate; --mode replay counts every launch")),
            None => self.note_gap(kernel.to_owned(), &[new]),
        }
    }

    fn judge_changes(
        &mut self,
        comparison: &Comparison<'_>,
        is_left_out: &dyn Fn(&[&Group]) -> bool,
        false_alarm_rate: f64,
    ) {
        let pairs = Vec::from_iter(
            comparison
                .pairs
                .iter()
                .filter(|pair| !is_left_out(&pair.groups)),
        );
        self.left_out = comparison.pairs.len() - pairs.len();
        let small = comparison
            .pairs
            .iter()
            .filter(|pair| is_left_out(&pair.groups));
        let left_out_pct: f64 = small.filter_map(|pair| pair.groups[1].share_pct()).sum();
        if left_out_pct > 100.0 * (1.0 - LEAST_PAIRED) {
            self.doubts.push(format!("the kernels that are left out have {left_out_pct:.0}% of the time; a gate on `total` covers them"));
        }
        let metric = comparison
            .shared_metrics
            .iter()
            .find(|(metric, _)| self.gate.is_on(metric));
        for pair in &pairs {
            let has_other_shapes = pair.time.new.value.number == Err(Missing::OtherShapes);
            let (sides, follows_time) =
                match (self.gate.metric().filter(|_| !has_other_shapes), metric) {
                    (None, _) => ([pair.time.base, pair.time.new], true),
                    (_, Some((_, indexes))) => (
                        pair.estimates(*indexes),
                        pair.groups[1].follows_time(indexes[1]),
                    ),
                    (_, None) => {
                        self.undecided
                            .push((pair.label(), Missing::NoCounter.meaning()));
                        continue;
                    }
                };
            self.judge_change(
                pair.label(),
                Change::new(sides, false_alarm_rate / pairs.len() as f64),
                follows_time,
            );
        }
    }

    /// It fails if the change passes the threshold and also differs from zero beyond noise. One
    /// launch can tell that only of a count that does not follow the time.
    fn judge_change(&mut self, kernel: String, change: Change, follows_time: bool) {
        let amount = if self.gate.limited == Limited::Percentage {
            change.pct()
        } else {
            change.difference()
        };
        let Some(amount) = amount else {
            return self.note_gap(kernel, &[change.base, change.new]);
        };
        self.decided += 1;
        self.without_noise += usize::from(change.noise.is_none() && !follows_time);
        let reach = change
            .reach_pct()
            .filter(|_| self.gate.limited == Limited::Percentage);
        let unseen = reach.map_or(0.0, |reach| (reach - self.gate.slack_pct()).max(0.0));
        let may_hide = [amount - unseen, amount + unseen]
            .iter()
            .any(|&end| self.gate.holds_for(end));
        match change.verdict {
            _ if may_hide && !self.gate.holds_for(amount) => self.undecided.push((
                kernel,
                "its noise could hide a change far beyond the limit; more launches would settle it",
            )),
            _ if !self.gate.holds_for(amount) => {}
            Verdict::Noise => self.undecided.push((
                kernel,
                "its change passes the limit, but not the noise; more launches would settle it",
            )),
            Verdict::OneLaunch if follows_time => self.undecided.push((
                kernel,
                "its change passes the limit, but one launch cannot tell that from noise",
            )),
            _ => self.failures.push(Failure {
                kernel,
                new: change.new,
                change: Some(change),
            }),
        }
    }

    /// A kernel that uses no LDS has no conflict rate, and that is no gap in the data.
    fn note_gap(&mut self, kernel: String, sides: &[Estimate]) {
        let reasons = sides.iter().filter_map(|side| side.value.number.err());
        let reason = reasons
            .filter(|&reason| reason != Missing::ZeroDivisor)
            .min();
        self.undecided
            .extend(reason.map(|reason| (kernel, reason.meaning())));
    }
}
