//! Telling a change from noise, by a t-test.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::shift::joint_freedom;
use super::timing::Sums;
use crate::analysis::means::Weigh;
use crate::analysis::value::ROUNDING;
use crate::analysis::{Flag, Flags, Group, MetricIndex, Missing, Value};

/// A mean, and how well it is known.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: Value,
    /// The variance of the mean and its degrees of freedom. One launch has neither.
    uncertainty: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub base: Estimate,
    pub new: Estimate,
    pub verdict: Verdict,
    /// The largest difference that noise explains.
    pub noise: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    Noise,
    Changed,
    /// It differs, but a side has one launch, so the noise is unknown.
    OneLaunch,
    /// A side has no value.
    Missing,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Noise => "noise",
            Self::Changed => "changed",
            Self::OneLaunch => "one_launch",
            Self::Missing => "missing",
        }
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::Changed | Self::OneLaunch)
    }
}

impl Estimate {
    fn of_time(
        number: Result<f64, Missing>,
        launches: u64,
        uncertainty: Option<(f64, f64)>,
    ) -> Self {
        Self {
            value: Value {
                number,
                samples: launches,
                flags: Flags::default(),
                interval: None,
            },
            uncertainty,
        }
    }

    pub(super) fn of_mean_time(group: &Group) -> Self {
        let mean_ns = group.time.mean().filter(|&mean_ns| mean_ns > 0.0);
        Self::of_time(
            mean_ns.ok_or(Missing::ZeroDuration),
            group.time.count(),
            None,
        )
    }

    /// The base stands as exact, since the variance is that of the difference.
    pub(super) fn of_sums(sums: Sums, launches: [u64; 2], knows_noise: bool) -> [Self; 2] {
        let uncertainties = [(0.0, f64::INFINITY), (sums.variance, sums.freedom())];
        [0, 1].map(|side| {
            let number = Some(sums.ns[side])
                .filter(|&ns| ns > 0.0)
                .ok_or(Missing::ZeroDuration);
            Self::of_time(
                number,
                launches[side],
                knows_noise.then_some(uncertainties[side]),
            )
        })
    }

    /// A value stitched from unmatched launches has no spread, so it borrows that of the duration.
    pub(super) fn of_metric(group: &Group, index: MetricIndex, weigh: Weigh<'_>) -> Self {
        let stats = group.weighted_metric(index, weigh)[0];
        let value = stats.avg();
        let between_launches = match stats.spread {
            // Emulated launches may differ, but another run would repeat them all.
            _ if group.instructions_pct.is_some() => Some((0.0, f64::INFINITY)),
            Some(spread) => spread
                .std_dev()
                .and_then(|deviation| uncertainty_of(deviation, spread.count())),
            None => value
                .get()
                .zip(time_variance(group))
                .map(|(number, (variance, freedom))| (variance * number * number, freedom)),
        };
        // A 95% interval is two deviations wide on each side.
        let of_estimate = (value.margin() / 2.0).powi(2);
        let uncertainty =
            between_launches.map(|(variance, freedom)| (variance.max(of_estimate), freedom));
        Self { value, uncertainty }
    }
}

/// The relative variance of the mean duration. Shapes differ by design, so that is no noise.
fn time_variance(group: &Group) -> Option<(f64, f64)> {
    let shapes = group.launches().filter_map(|launches| {
        let count = launches.time.count() as f64;
        Some((
            count * (launches.time.std_dev()? / group.time.sum()).powi(2),
            count - 1.0,
        ))
    });
    shapes
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1))
        .filter(|(variance, _)| variance.is_finite())
}

fn uncertainty_of(deviation: f64, count: u64) -> Option<(f64, f64)> {
    (count > 1).then(|| (deviation.powi(2) / count as f64, count as f64 - 1.0))
}

impl Change {
    pub(super) fn new([base, new]: [Estimate; 2], false_alarm_rate: f64) -> Self {
        let (Some(before), Some(after)) = (base.value.get(), new.value.get()) else {
            return Self {
                base,
                new,
                verdict: Verdict::Missing,
                noise: None,
            };
        };
        let noise = base
            .uncertainty
            .zip(new.uncertainty)
            .map(|(a, b)| margin(a, b, false_alarm_rate));
        let difference = (after - before).abs();
        let verdict = match noise {
            _ if difference <= ROUNDING * before.abs().max(after.abs()) => Verdict::Same,
            None => Verdict::OneLaunch,
            Some(noise) if difference > noise => Verdict::Changed,
            Some(_) => Verdict::Noise,
        };
        Self {
            base,
            new,
            verdict,
            noise,
        }
    }

    pub(super) fn missing(base: Estimate, new: Estimate, reason: Missing) -> Self {
        let lacking = |side: Estimate| Estimate {
            value: Value {
                number: side.value.number.and(Err(reason)),
                ..side.value
            },
            ..side
        };
        let sides = if reason == Missing::ZeroDuration {
            [base, new]
        } else {
            [base, new].map(lacking)
        };
        Self::new(sides, 1.0)
    }

    pub fn difference(&self) -> Option<f64> {
        let difference = self.new.value.get()? - self.base.value.get()?;
        Some(if self.verdict == Verdict::Same {
            0.0
        } else {
            difference
        })
    }

    /// The difference as a share of the base. It is infinite where something came from nothing.
    pub fn pct(&self) -> Option<f64> {
        self.pct_of_base(self.difference()?)
    }

    pub fn noise_pct(&self) -> Option<f64> {
        self.pct_of_base(self.noise?)
    }

    /// How far the true change may lie to one side, with 95% confidence.
    pub(super) fn reach_pct(&self) -> Option<f64> {
        self.pct_of_base(margin(self.base.uncertainty?, self.new.uncertainty?, 0.1))
    }

    fn pct_of_base(&self, amount: f64) -> Option<f64> {
        let base = self.base.value.get()?;
        Some(if amount == 0.0 {
            0.0
        } else {
            amount / base.abs() * 100.0
        })
    }

    pub fn flags(&self) -> Flags {
        self.base.value.flags | self.new.value.flags
    }

    pub(super) fn is_trusted(&self) -> bool {
        !self.flags().has(Flag::Short)
    }
}

/// Half the width of the two-sided confidence interval of a difference of means.
fn margin((a, a_freedom): (f64, f64), (b, b_freedom): (f64, f64), false_alarm_rate: f64) -> f64 {
    let freedom = joint_freedom([(a, a_freedom), (b, b_freedom)].into_iter());
    // Beyond this the distribution hardly changes, and its inverse grows slow.
    let distribution = StudentsT::new(0.0, 1.0, freedom.min(1e4))
        .ok()
        .filter(|_| a + b > 0.0);
    distribution.map_or(0.0, |t| {
        t.inverse_cdf(1.0 - false_alarm_rate / 2.0) * (a + b).sqrt()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(mean: f64, deviation: f64, count: u64) -> Estimate {
        let value = Value {
            number: Ok(mean),
            samples: count,
            flags: Flags::default(),
            interval: None,
        };
        Estimate {
            value,
            uncertainty: uncertainty_of(deviation, count),
        }
    }

    #[test]
    fn the_margin_follows_the_table_of_students_t() {
        // Six launches a side give 10 degrees of freedom, for which the table has 2.228.
        let change = Change::new([estimate(100.0, 3.0, 6), estimate(103.0, 3.0, 6)], 0.05);
        assert!((change.noise.unwrap() - 2.228 * 3.0_f64.sqrt()).abs() < 1e-3);
        assert_eq!(change.verdict, Verdict::Noise);
        assert_eq!(
            Change::new([estimate(100.0, 3.0, 6), estimate(104.0, 3.0, 6)], 0.05).verdict,
            Verdict::Changed
        );
    }

    #[test]
    fn exact_counts_and_single_launches() {
        let verdict = |base, new| Change::new([base, new], 0.05).verdict;
        assert_eq!(
            verdict(estimate(7.0, 0.0, 5), estimate(7.0, 0.0, 5)),
            Verdict::Same
        );
        assert_eq!(
            verdict(estimate(7.0, 0.0, 5), estimate(8.0, 0.0, 5)),
            Verdict::Changed
        );
        assert_eq!(
            verdict(estimate(7.0, 0.0, 1), estimate(8.0, 1.0, 5)),
            Verdict::OneLaunch
        );
    }
}
