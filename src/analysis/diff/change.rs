//! Telling a change from noise, by Welch's t-test on the spread between launches.

use statrs::distribution::{ContinuousCDF, StudentsT};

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
    /// Launches in different shapes differ by design, so only the spread within a shape is noise.
    pub(super) fn of_time(group: &Group) -> Self {
        let time = &group.time;
        let number = time
            .mean()
            .filter(|&mean_ns| mean_ns > 0.0)
            .ok_or(Missing::ZeroDuration);
        let (mut relative_squares, mut freedom, mut squared_means) = (0.0, 0.0, 0.0);
        for shape in group
            .launches()
            .map(|launches| launches.time)
            .filter(|shape| shape.sum() > 0.0)
        {
            let (count, mean_ns) = (shape.count() as f64, shape.sum() / shape.count() as f64);
            relative_squares += shape.std_dev().map_or(0.0, |deviation| {
                (deviation / mean_ns).powi(2) * (count - 1.0)
            });
            freedom += count - 1.0;
            squared_means += count * mean_ns.powi(2);
        }
        let count = time.count() as f64;
        let within_shapes = (freedom > 0.0).then(|| {
            (
                relative_squares / freedom * squared_means / count.powi(2),
                freedom,
            )
        });
        let uncertainty = within_shapes.or_else(|| uncertainty_of(time.std_dev()?, time.count()));
        Self {
            value: Value {
                number,
                samples: time.count(),
                flags: Flags::default(),
            },
            uncertainty,
        }
    }

    /// A value stitched from unmatched launches has no spread, so it borrows that of the duration.
    pub(super) fn of_metric(group: &Group, index: MetricIndex) -> Self {
        let stats = group.metric(index)[0];
        let value = stats.avg();
        let uncertainty = match stats.spread {
            Some(spread) => spread
                .std_dev()
                .and_then(|deviation| uncertainty_of(deviation, spread.count())),
            None => Self::borrowed_uncertainty(group, value),
        };
        Self { value, uncertainty }
    }

    fn borrowed_uncertainty(group: &Group, value: Value) -> Option<(f64, f64)> {
        let time = Self::of_time(group);
        let (variance, freedom) = time.uncertainty?;
        let scale = (value.get()? / time.value.get()?).powi(2) * time.value.samples as f64
            / value.samples as f64;
        // A ratio of two inputs, each from launches of its own.
        Some((2.0 * variance * scale, freedom))
    }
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
    let freedom = (a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom);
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
