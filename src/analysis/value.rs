//! A number, with what limits the trust in it.

use std::fmt;
use std::ops::BitOr;

use crate::catalog::Bounds;

/// An average is shown if its interval reaches no further than this share of it.
const WIDEST_MARGIN: f64 = 0.1;
/// Room for rounding errors, as a share of the value.
pub(super) const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// Always finite.
    pub number: Result<f64, Missing>,
    /// The launches behind it: those of its scarcest input.
    pub samples: u64,
    pub flags: Flags,
    /// The 95% interval of an estimate, also of one that is withheld as too uncertain.
    pub interval: Option<[f64; 2]>,
}

/// Why a value is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Missing {
    Withheld,
    Uncertain,
    OtherShapes,
    NotCollected,
    NoCounter,
    NoFormulas,
    Stitched,
    ZeroDivisor,
    ZeroDuration,
    GpuFact,
    NotRecorded,
    OneLaunch,
    NoPeak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    Stitched,
    Unstable,
    Short,
    Clamped,
    OutOfRange,
    Assumed,
    Partial,
    Approximate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Missing {
    pub const ALL: [Self; 13] = [
        Self::Withheld,
        Self::Uncertain,
        Self::OtherShapes,
        Self::NotCollected,
        Self::NoCounter,
        Self::NoFormulas,
        Self::Stitched,
        Self::ZeroDivisor,
        Self::ZeroDuration,
        Self::GpuFact,
        Self::NotRecorded,
        Self::OneLaunch,
        Self::NoPeak,
    ];

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Withheld => (
                "withheld",
                "a counter that it needs read zero, which cannot be true",
            ),
            Self::Uncertain => (
                "uncertain",
                "too few launches have its counters to know it within 10%",
            ),
            Self::OtherShapes => (
                "other_shapes",
                "most of its time is in launch shapes that the other side lacks",
            ),
            Self::NotCollected => ("not_collected", "a counter that it needs was not collected"),
            Self::NoCounter => ("no_counter", "this GPU offers no counter for it"),
            Self::NoFormulas => (
                "no_formulas",
                "the GPU is not named, or rocpmc has no metrics for it",
            ),
            Self::Stitched => ("stitched", "no one launch has all of its inputs"),
            Self::ZeroDivisor => ("zero_divisor", "the kernel did none of what it divides by"),
            Self::ZeroDuration => ("zero_duration", "the recorded duration is zero or absent"),
            Self::GpuFact => (
                "gpu_fact",
                "a GPU fact is unknown; give it with --specs-correction",
            ),
            Self::NotRecorded => ("not_recorded", "the recording does not hold it"),
            Self::OneLaunch => ("one_launch", "one launch has no spread"),
            Self::NoPeak => ("no_peak", "it has no peak"),
        }
    }
}

impl Flag {
    pub const ALL: [Self; 8] = [
        Self::Stitched,
        Self::Unstable,
        Self::Short,
        Self::Clamped,
        Self::OutOfRange,
        Self::Assumed,
        Self::Partial,
        Self::Approximate,
    ];

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Stitched => ("stitched", "its inputs come from different launches"),
            Self::Unstable => (
                "unstable",
                "those launches differed by more than 10% in duration",
            ),
            Self::Short => (
                "short",
                "the kernel is so short that profiling inflates its cycle counts",
            ),
            Self::Clamped => (
                "clamped",
                "its inputs disagree, so it or a launch's value was moved into its possible range",
            ),
            Self::OutOfRange => (
                "out_of_range",
                "it lies outside its possible range, so its inputs disagree",
            ),
            Self::Assumed => (
                "assumed",
                "it rests on a GPU fact or a request size that was not recorded",
            ),
            Self::Partial => (
                "partial",
                "some launch shapes were only timed, and are left out",
            ),
            Self::Approximate => ("approximate", "a quantile of many launches, right to 0.2%"),
        }
    }
}

impl Flags {
    pub fn has(self, flag: Flag) -> bool {
        self.0 & (1 << flag as u8) != 0
    }

    #[must_use]
    pub fn with_if(self, flag: Flag, holds: bool) -> Self {
        Self(self.0 | (u8::from(holds) << flag as u8))
    }

    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::ALL.into_iter().filter(move |&flag| self.has(flag))
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Flag::name).collect::<Vec<_>>().join(" "))
    }
}

impl Value {
    pub fn missing(reason: Missing) -> Self {
        Self {
            number: Err(reason),
            samples: 0,
            flags: Flags::default(),
            interval: None,
        }
    }

    #[must_use]
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Self {
        Self {
            number: self.number.map(&scale),
            interval: self.interval.map(|ends| ends.map(scale)),
            ..self
        }
    }

    /// Half the width of its interval.
    pub fn margin(&self) -> f64 {
        self.interval.map_or(0.0, |[low, high]| (high - low) / 2.0)
    }

    /// Withholds an estimate that may be too far off.
    #[must_use]
    pub(super) fn if_supported(self) -> Self {
        let is_supported = |number: f64| self.margin() <= WIDEST_MARGIN * number.abs();
        Self {
            number: self.number.and_then(|number| {
                if is_supported(number) {
                    Ok(number)
                } else {
                    Err(Missing::Uncertain)
                }
            }),
            ..self
        }
    }

    pub fn get(&self) -> Option<f64> {
        self.number.ok()
    }

    /// The flags as `analyze --format csv` prints them.
    pub fn flag_text(&self) -> String {
        match self.number {
            Ok(_) => self.flags.to_string(),
            Err(reason) => format!("missing:{}", reason.name()),
        }
    }

    /// Flags a value that lies beyond its bounds, and moves it there if they say so.
    pub(super) fn within(self, bounds: Option<Bounds>) -> Self {
        let (Ok(number), Some(bounds)) = (self.number, bounds) else {
            return self;
        };
        let nearest = number.max(bounds.min).min(bounds.max);
        let is_beyond = is_beyond(number, bounds);
        let flag = if bounds.clamp {
            Flag::Clamped
        } else {
            Flag::OutOfRange
        };
        Self {
            number: Ok(if is_beyond && !bounds.clamp {
                number
            } else {
                nearest
            }),
            flags: self.flags.with_if(flag, is_beyond),
            interval: self.interval.map(|ends| {
                if is_beyond && !bounds.clamp {
                    ends
                } else {
                    ends.map(|end| end.clamp(bounds.min, bounds.max))
                }
            }),
            ..self
        }
    }
}

/// Whether a number lies outside its bounds by more than a rounding error.
pub(super) fn is_beyond(number: f64, bounds: Bounds) -> bool {
    let nearest = number.max(bounds.min).min(bounds.max);
    (number - nearest).abs() > ROUNDING * nearest.abs().max(1.0)
}
