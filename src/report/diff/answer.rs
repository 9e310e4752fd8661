//! What a comparison opens with: the answer, its cause, and the gates.

use super::{DiffReport, number, short_label, signed_duration, signed_pct, time_word};
use crate::analysis::Group;
use crate::analysis::diff::{Change, Estimate, GateOutcome, Judgement, Pair, Verdict};
use crate::base::text::counted;
use crate::report::plural_title;
use crate::report::units::duration;

const NAME_WIDTH: usize = 50;

/// A change of this many percent is not called none, even if noise explains it.
const NOTABLE_PCT: f64 = 5.0;

fn is_blurred(change: &Change) -> bool {
    change.verdict == Verdict::Noise && change.pct().is_some_and(|pct| pct.abs() > NOTABLE_PCT)
}

impl DiffReport<'_> {
    /// The plain sums, where cold launches and stalls set them apart from the headline.
    fn plain_sums(&self) -> Option<String> {
        let [base, new] = self.sides().map(|(_, side)| {
            side.analysis
                .groups
                .iter()
                .map(|it| it.time.sum())
                .sum::<f64>()
        });
        let pct = 100.0 * (new / base - 1.0);
        ((pct - self.comparison.total.pct()?).abs() > NOTABLE_PCT).then(|| {
            format!("With cold launches and single stalls counted in full, it is {} -> {} ({pct:+.1}%).", duration(base), duration(new))
        })
    }

    /// What became of all GPU time.
    pub(super) fn headline(&self) -> String {
        if self.is_emulated() {
            return self.work_headline();
        }
        let total = &self.comparison.total;
        let Some((base, new)) = total.base.value.get().zip(total.new.value.get()) else {
            return "No verdict: a side has no times.".into();
        };
        let answer = match time_word(total) {
            "faster" => "Faster",
            "slower" => "Slower",
            "one_launch" => "No verdict from one launch",
            _ if is_blurred(total) => "No verdict within the noise",
            _ if self
                .comparison
                .pairs
                .iter()
                .any(|pair| pair.time.verdict == Verdict::Changed) =>
            {
                "No change in total beyond noise"
            }
            _ => "No change beyond noise",
        };
        let noise = total.noise.map_or_else(String::new, |_| {
            format!(", noise {}", super::noise_pct(total))
        });
        format!(
            "{answer}: GPU time {} -> {} ({}{noise}).",
            duration(base),
            duration(new),
            signed_pct(total)
        )
    }

    /// The kernel that moved the most time, and why. Then how the others fared.
    pub(super) fn causes(&self) -> Vec<String> {
        if self.is_emulated() {
            return Vec::new();
        }
        let comparison = self.comparison;
        let is_moved = |pair: &&Pair<'_>| {
            pair.time.verdict == Verdict::Changed
                || pair.has_other_shapes()
                || pair.groups[0].compared_count() != pair.groups[1].compared_count()
        };
        let pairs = comparison.pairs.iter().filter(is_moved);
        let pair = pairs.max_by(|a, b| a.moved_ns().abs().total_cmp(&b.moved_ns().abs()));
        let unpaired = |groups: &[&Group], sign: f64, word| {
            let group = groups
                .iter()
                .max_by(|a, b| a.time.sum().total_cmp(&b.time.sum()))?;
            Some((
                sign * group.time.sum(),
                format!("{} is {word}", self.labels.get(&group.label, NAME_WIDTH)),
            ))
        };
        let causes = [
            pair.map(|pair| (pair.moved_ns(), self.cause_in(pair))),
            unpaired(&comparison.gone, -1.0, "gone"),
            unpaired(&comparison.added, 1.0, "new"),
        ];
        // What pushes the way that the total went comes first.
        let direction = comparison
            .total
            .difference()
            .filter(|_| comparison.total.verdict == Verdict::Changed);
        let weight = |ns: f64| direction.map_or(ns.abs(), |direction| ns * direction.signum());
        let largest = causes
            .into_iter()
            .flatten()
            .max_by(|a, b| weight(a.0).total_cmp(&weight(b.0)));
        let largest = largest
            .map(|(ns, cause)| format!("Largest change ({}): {cause}.", signed_duration(ns)));
        self.plain_sums()
            .into_iter()
            .chain(largest)
            .chain([self.tally()])
            .collect()
    }

    fn cause_in(&self, pair: &Pair<'_>) -> String {
        let (name, [base, new]) = (
            short_label(self, pair, NAME_WIDTH),
            pair.groups.map(Group::compared_count),
        );
        if pair.time.verdict != Verdict::Changed && pair.has_other_shapes() {
            return format!("{name} runs in other shapes");
        } else if pair.time.verdict != Verdict::Changed {
            return format!(
                "{name} has {} in the place of {base}",
                counted(new, self.timed_unit())
            );
        }
        let metrics = self.comparison.metrics(pair);
        let cause = metrics.explanations.first().map_or_else(String::new, |it| {
            format!(
                ", as {} [{}] went from {} to {}",
                it.metric.title,
                it.metric.id,
                number(&it.change.base),
                number(&it.change.new)
            )
        });
        format!(
            "{name} is {} ({}){cause}",
            time_word(&pair.time),
            signed_pct(&pair.time)
        )
    }

    fn tally(&self) -> String {
        let comparison = self.comparison;
        let with = |word| {
            comparison
                .pairs
                .iter()
                .filter(|pair| time_word(&pair.time) == word)
                .count()
        };
        let blurred = comparison
            .pairs
            .iter()
            .filter(|pair| is_blurred(&pair.time))
            .count();
        let counts = [
            (with("faster"), "faster"),
            (with("slower"), "slower"),
            (with("same") + with("noise") - blurred, "as fast as before"),
            (blurred, "too noisy to tell"),
            (with("one_launch"), "with too few launches to tell"),
            (with("other_shapes"), "in other shapes"),
            (with("missing"), "without a time"),
            (comparison.gone.len(), "gone"),
            (comparison.added.len(), "new"),
        ];
        let parts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        let title = plural_title(comparison.new.analysis.by);
        format!("{title}: {}.", Vec::from_iter(parts).join(", "))
    }

    /// A line for each gate, and for the kernels that failed it or left it undecided.
    pub fn gate_lines(&self) -> Vec<String> {
        self.gates
            .iter()
            .flat_map(|outcome| self.lines_of(outcome))
            .collect()
    }

    fn lines_of(&self, outcome: &GateOutcome<'_>) -> Vec<String> {
        let shown = |side: &Estimate| match outcome.gate.metric() {
            None => side.value.get().map_or("-".into(), duration),
            Some(_) => number(side),
        };
        let failures = outcome.failures.iter().map(|failure| {
            let (kernel, new) = (
                self.labels.get(&failure.kernel, NAME_WIDTH),
                shown(&failure.new),
            );
            match &failure.change {
                Some(change) => format!(
                    "{kernel}: {} -> {new} ({})",
                    shown(&change.base),
                    signed_pct(change)
                ),
                None => format!("{kernel}: {new}"),
            }
        });
        let undecided = outcome.undecided.iter().map(|(kernel, reason)| {
            format!(
                "{}: undecided, since {reason}",
                self.labels.get(kernel, NAME_WIDTH)
            )
        });
        let mut lines = Vec::from_iter(failures.chain(undecided).take(self.listed_kernels));
        let more = outcome.failures.len() + outcome.undecided.len() - lines.len();
        lines.extend((more > 0).then(|| format!("{more} more; --format json lists all")));
        lines.extend(outcome.doubts.iter().cloned());
        if outcome.judgement() == Judgement::Undecided && lines.is_empty() {
            lines.push("no kernel has the values that it needs".into());
        }
        if outcome.left_out > 0 {
            lines.push(format!(
                "{} left out as too small; --min-share 0 judges all",
                counted(outcome.left_out, "kernel")
            ));
        }
        if outcome.without_noise > 0 {
            lines.push(format!(
                "{} had one launch on a side, so the threshold alone decides",
                counted(outcome.without_noise, "kernel")
            ));
        }
        let word = match outcome.judgement() {
            Judgement::Failed => "FAILED",
            other => other.name(),
        };
        let head = format!("--fail-if '{}': {word}", outcome.gate);
        [head]
            .into_iter()
            .chain(lines.iter().map(|line| format!("  {line}")))
            .collect()
    }
}
