//! Seeded trials of the gates.

use rayon::prelude::*;

use crate::analysis::diff::{Comparison, Gate, Judgement, Side, judge};
use crate::analysis::{Query, Workload};
use crate::suite::analyze::estimates::{KINDS, normal, seeds};
use crate::synthetic::{Launch, Synthetic};

/// Time alone is compared, and a GPU without a report spares loading one for each trial.
pub fn timed(launches: Vec<Launch>) -> Workload {
    let mut source = Synthetic::new(launches);
    source.recording.agents[0].arch = "gfx0".into();
    source.open()
}

pub fn side(workload: &Workload) -> Side<'_> {
    Side::new(workload, Query::default()).unwrap()
}

pub fn judged(gate: &str, comparison: &Comparison<'_>) -> Judgement {
    let gates: [Gate; 1] = [gate.parse().unwrap()];
    judge(&gates, comparison, None)[0].judgement()
}

#[test]
fn unchanged_jobs_pass_and_those_a_tenth_slower_fail() {
    let mut failed = [0; 4];
    for (number, (name, kind)) in KINDS.into_iter().enumerate() {
        let trial = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed << 8 | number as u64);
            let jobs = [1.0, 1.0, 1.1].map(|factor| {
                let launch = |n| {
                    let (work, delay) = kind(n, &mut random);
                    Launch::of(
                        "k",
                        1e5 * factor * work * delay * (1.0 + 0.02 * normal(&mut random)),
                    )
                };
                timed(
                    (0..if name == "steady" { 15 } else { 480 })
                        .map(launch)
                        .collect(),
                )
            });
            let [base, same, slower] = jobs.each_ref().map(side);
            let pairs = [&same, &slower].map(|new| Comparison::new(&base, new, false));
            [(0, "time"), (0, "total"), (1, "time"), (1, "total")]
                .map(|(pair, subject)| judged(&format!("{subject} > 5%"), &pairs[pair]))
        };
        let trials: Vec<_> = seeds(43).into_par_iter().map(trial).collect();
        let count =
            |gate: usize, judgement| trials.iter().filter(|it| it[gate] == judgement).count();
        println!(
            "| {name} | {} | failed {:?} | undecided {:?} |",
            trials.len(),
            [0, 1, 2, 3].map(|gate| count(gate, Judgement::Failed)),
            [0, 1, 2, 3].map(|gate| count(gate, Judgement::Undecided))
        );
        (0..4).for_each(|gate| failed[gate] += count(gate, Judgement::Failed));
        assert!(
            100 * count(2, Judgement::Failed).min(count(3, Judgement::Failed)) >= 95 * trials.len(),
            "{name}"
        );
    }
    assert!(
        100 * failed[0].max(failed[1]) <= KINDS.len() * seeds(43).count(),
        "{failed:?}"
    );
}

fn judged_on(gate: &str, sides: [Vec<Launch>; 2]) -> Judgement {
    let jobs = sides.map(timed);
    let [base, new] = jobs.each_ref().map(side);
    judged(gate, &Comparison::new(&base, &new, false))
}

#[test]
fn a_long_prefill_is_no_cold_start() {
    let job = |first_ns| {
        Vec::from_iter((0..320).map(|n| Launch::of("k", if n < 32 { first_ns } else { 1e5 })))
    };
    for gate in ["time > 5%", "total > 5%"] {
        assert_eq!(judged_on(gate, [job(5e6), job(1e7)]), Judgement::Failed);
    }
}

#[test]
fn noise_that_could_hide_twice_the_limit_is_no_pass() {
    let job = |times: [f64; 4]| times.map(|ns| Launch::of("k", ns)).to_vec();
    let (base, new) = (
        job([70.0, 130.0, 80.0, 120.0]),
        job([120.0, 80.0, 70.0, 134.0]),
    );
    assert_eq!(judged_on("time > 5%", [base, new]), Judgement::Undecided);
}

#[test]
fn small_kernels_that_hold_most_of_the_time_are_no_pass() {
    let job = |ns| {
        let small = (0..1000).map(|n| Launch::of(&format!("k{}", n % 200), ns));
        Vec::from_iter(small.chain((0..30).map(|_| Launch::of("same", 1e5))))
    };
    assert_eq!(
        judged_on("time > 5%", [job(1e5), job(2e5)]),
        Judgement::Undecided
    );
}

#[test]
fn few_launches_seldom_fail_even_a_limit_of_zero() {
    let mut random = fastrand::Rng::with_seed(1);
    for (kernels, launches) in [(1, 2), (1, 5), (1, 30), (10, 3)] {
        let mut fails = || {
            let jobs = [0, 1].map(|_| {
                let launch = |n| {
                    Launch::of(
                        &format!("k{}", n % kernels),
                        1e5 * (1.0 + 0.05 * normal(&mut random)),
                    )
                };
                timed((0..kernels * launches).map(launch).collect())
            });
            let [base, new] = jobs.each_ref().map(side);
            judged("time > 0%", &Comparison::new(&base, &new, false)) == Judgement::Failed
        };
        let failed = (0..200).filter(|_| fails()).count();
        assert!(
            failed <= 5,
            "{failed} with {kernels} kernels of {launches} launches"
        );
    }
}
