//! What bounds a kernel, judged by the load of each unit.

use super::observations::Observations;
use super::rules::Unit;
use super::spec::{SPEC, Side};
use super::{Diagnosis, Rules};
use crate::analysis::{Flags, Group, Missing, Value};
use crate::catalog::Bounds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Memory,
    Compute,
    /// No unit is busy: the kernel waits, or gives the GPU too little to do.
    Latency,
    Unknown,
}

/// How busy one unit is.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub unit: &'static str,
    /// Under which rules know it.
    pub(super) variable: &'static str,
    /// Of the unit's peak, at the clock at which the kernel ran.
    pub pct: f64,
    pub flags: Flags,
    /// Half the width of its 95% interval, if it is an estimate.
    pub margin_pct: Option<f64>,
    /// It is the busiest measured unit of a side that has an unmeasured one.
    pub may_be_exceeded: bool,
    side: Side,
    backs_up: bool,
    attainable_pct: f64,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Latency => "latency",
            Self::Unknown => "unknown",
        }
    }
}

impl Rules {
    pub(super) fn verdict(&self, group: &Group, observations: &Observations) -> Diagnosis {
        let (mut loads, mut gaps) = (Vec::new(), Vec::new());
        if self.units.is_empty() {
            gaps.push((Side::Compute, Missing::NoFormulas));
        }
        for Unit {
            spec,
            load,
            floor,
            has_other_title,
        } in &self.units
        {
            let value_of = |formula: &Option<_>| match formula {
                _ if group.counters_are_dead => Value::missing(Missing::Withheld),
                Some(formula) => observations.value(group, *formula),
                None => Value::missing(Missing::NoCounter),
            };
            let mut value = value_of(load);
            // A load that is surely low need not be known well.
            if let Some([low, high]) = value
                .interval
                .filter(|[_, high]| *high < SPEC.verdict.bound_from_pct)
            {
                value.number = value.number.or(Ok((low + high) / 2.0));
            }
            if let Err(reason) = value.number {
                gaps.push((spec.side, reason));
                value = value_of(floor);
            }
            let value = value.within(Some(Bounds {
                min: 0.0,
                max: 100.0,
                clamp: true,
            }));
            if let Ok(pct) = value.number {
                let has_other_title = pct >= SPEC.verdict.bound_from_pct
                    && has_other_title
                        .is_some_and(|it| observations.value(group, it).get() == Some(1.0));
                loads.push(Load {
                    unit: spec
                        .other_title
                        .as_ref()
                        .filter(|_| has_other_title)
                        .unwrap_or(&spec.title),
                    variable: &spec.name,
                    pct,
                    flags: value.flags,
                    margin_pct: value.interval.map(|_| value.margin()),
                    may_be_exceeded: false,
                    side: spec.side,
                    backs_up: spec.backs_up,
                    attainable_pct: spec.attainable_pct.unwrap_or(100.0),
                });
            }
        }
        // A gap that the user can close comes before one that the GPU always has.
        let reasons = gaps.iter().map(|&(_, reason)| reason);
        let gap = reasons.min_by_key(|&reason| (reason == Missing::NoCounter, reason));
        let mut diagnosis = judge(loads, gap);
        diagnosis.counts_every_unit = self.counts_every_unit;
        for load in diagnosis.compute.iter_mut().chain(&mut diagnosis.memory) {
            load.may_be_exceeded = gaps.iter().any(|&(side, _)| side == load.side);
        }
        diagnosis
    }
}

fn judge(loads: Vec<Load>, gap: Option<Missing>) -> Diagnosis {
    let busiest = |side| {
        loads
            .iter()
            .copied()
            .filter(|load| load.side == side)
            .max_by(|a, b| a.pct.total_cmp(&b.pct))
    };
    let (compute, memory) = (busiest(Side::Compute), busiest(Side::Memory));
    let saturated_pct = SPEC.verdict.saturated_from_pct;
    // A unit that was not measured may be busier, unless this one leaves it little room.
    let needed_pct = |load: &Load| match gap {
        Some(_) => saturated_pct * load.attainable_pct / 100.0,
        None => SPEC.verdict.bound_from_pct,
    };
    let leader = [compute, memory]
        .into_iter()
        .flatten()
        .max_by(|a, b| a.pct.total_cmp(&b.pct));
    let leader = leader.filter(|load| load.pct >= needed_pct(load));
    // A saturated unit holds up those before it, which then look busy too.
    let limiter = |leader: Load| {
        let least_pct = if leader.backs_up {
            SPEC.verdict.bound_from_pct
        } else {
            saturated_pct
        };
        *loads
            .iter()
            .find(|load| load.side == leader.side && load.pct >= least_pct)
            .unwrap_or(&leader)
    };
    let limiter = leader.map(limiter);
    // Another run of the same code may put either first.
    let is_close = |load: &&Load| {
        limiter.is_some_and(|it| {
            load.unit == it.unit
                || !load.backs_up && (load.pct - it.pct).abs() <= SPEC.verdict.close_within_pct
        })
    };
    let shown = |busiest: Option<Load>| {
        busiest.map(|own| limiter.filter(|it| it.side == own.side).unwrap_or(own))
    };
    Diagnosis {
        bound: match leader.map(|load| load.side) {
            Some(Side::Memory) => Bound::Memory,
            Some(Side::Compute) => Bound::Compute,
            None if gap.is_none() => Bound::Latency,
            None => Bound::Unknown,
        },
        compute: shown(compute),
        memory: shown(memory),
        busiest_pct: [compute, memory].map(|load| load.map(|it| it.pct)),
        limiter: limiter.map(|load| load.unit),
        limiters: loads.iter().filter(is_close).copied().collect(),
        gap,
        counts_every_unit: true,
        findings: Vec::new(),
        code: None,
        figures: Default::default(),
        matrix_work: Default::default(),
        ruled_out: Vec::new(),
        loads,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict([hbm, l1, valu]: [f64; 3], gap: Option<Missing>) -> (Bound, Option<&'static str>) {
        let loads = [
            ("HBM", hbm, Side::Memory),
            ("L1", l1, Side::Memory),
            ("VALU", valu, Side::Compute),
        ];
        let diagnosis = judge(
            loads
                .map(|(unit, pct, side)| Load {
                    unit,
                    variable: unit,
                    pct,
                    flags: Flags::default(),
                    margin_pct: None,
                    may_be_exceeded: false,
                    side,
                    backs_up: false,
                    attainable_pct: if unit == "HBM" { 85.0 } else { 100.0 },
                })
                .into(),
            gap,
        );
        (diagnosis.bound, diagnosis.limiter)
    }

    #[test]
    fn the_busiest_side_bounds_and_the_deepest_saturated_unit_limits() {
        assert_eq!(
            verdict([85.0, 95.0, 10.0], None),
            (Bound::Memory, Some("HBM"))
        );
        assert_eq!(
            verdict([30.0, 65.0, 10.0], None),
            (Bound::Memory, Some("L1"))
        );
        assert_eq!(
            verdict([82.0, 10.0, 90.0], None),
            (Bound::Compute, Some("VALU"))
        );
        assert_eq!(verdict([30.0, 59.0, 10.0], None), (Bound::Latency, None));
    }

    #[test]
    fn with_a_unit_unmeasured_only_saturation_settles_it() {
        let gap = Some(Missing::NotCollected);
        assert_eq!(verdict([67.0, 10.0, 10.0], gap), (Bound::Unknown, None));
        assert_eq!(verdict([10.0, 79.0, 10.0], gap), (Bound::Unknown, None));
        assert_eq!(
            verdict([69.0, 10.0, 10.0], gap),
            (Bound::Memory, Some("HBM"))
        );
    }
}
