//! `explain` knows the words that reports print.

use std::collections::BTreeSet;

use super::simulate;
use crate::analysis::glossary::{TERMS, term};
use crate::suite::import::fixture::traced;
use crate::support::{Runnable, recording, rocpmc, scratch, shared};

/// Headings that mean what they say.
const PLAIN: [&str; 10] = [
    "#", "%", "code", "fact", "gpu", "id", "line", "name", "unit", "value",
];

/// The heading above each part of each table's rule.
fn headings(text: &str) -> Vec<String> {
    let lines = Vec::from_iter(text.lines());
    let tables = lines.windows(2).filter(|pair| pair[1].starts_with('─'));
    let each = tables.flat_map(|pair| pair[0].split("  ").map(str::trim));
    each.filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_column_of_a_report_is_in_the_glossary() {
    let (Some(operators), Some(samples), Some(torch)) = (
        shared("recordings/torch_operators_MI300X"),
        shared("recordings/pc_stochastic_lines"),
        recording("torch_gemm_MI325X"),
    ) else {
        return;
    };
    let folder = scratch();
    let [before, after] = [("before", "--seed=0"), ("after", "--fixed")].map(|(name, flag)| {
        simulate(
            folder.path(),
            name,
            &["-b", "triage", "12"],
            &["--kernels", "transpose", flag],
        )
    });
    let launches = (1..=20).map(|n| ("k", 1, 100 * n, 100 * n + if n == 7 { 70 } else { 5 }));
    let job = traced(launches.chain([("ncclDevKernel", 2, 3000, 3100)]));
    let commands = [
        (&["analyze", "-k", "0"][..], vec![&*torch]),
        (&["analyze", "--by", "gpu"], vec![&before]),
        (&["analyze"], vec![&before]),
        (&["diff"], vec![&before, &after]),
        (&["timeline"], vec![job.path()]),
        (&["operators"], vec![&operators]),
        (&["source", "--by", "instruction"], vec![&samples]),
    ];
    let printed = commands
        .iter()
        .map(|(words, paths)| rocpmc(*words).args(paths).run().succeeds().stdout);
    let all = BTreeSet::from_iter(printed.flat_map(|text| headings(&text)));
    assert!(all.len() > 60, "{all:?}");
    // Such as `OP/B HBM`, or `range, module or operator`.
    let is_compound = |heading: &str| {
        heading
            .split([' ', ','])
            .all(|word| ["", "or"].contains(&word) || term(word).is_some())
    };
    let is_known = |heading: &&String| {
        PLAIN.contains(&&***heading) || term(heading).is_some() || is_compound(heading)
    };
    assert_eq!(
        Vec::from_iter(all.iter().filter(|it| !is_known(it))),
        [""; 0]
    );
}

#[test]
fn headings_engines_and_the_emulators_words_are_explained() {
    let cases = [
        ("instr %", "emulated GPU"),
        ("lanes %", "active"),
        ("FLOPs", "floating-point"),
        ("extra", "cache lines"),
        ("conflicts", "cycles lost"),
        ("% of peak", "vendor"),
        ("TFLOP/s", "Trillions"),
        ("waits for", "could not issue"),
        ("cpu", "emulator"),
        ("record-replay", "full log"),
        ("sampled", "eighth"),
        ("inline-shadow", "little memory"),
        ("supercollider", "reads again"),
        ("incomplete", "too little"),
        ("unknown", "not measured"),
        ("vL1D", "vector cache"),
        ("UTCL1", "translations"),
        ("roofline", "lowest ceiling"),
    ];
    for (word, text) in cases {
        let run = rocpmc(["explain", word])
            .env("COLUMNS", "400")
            .run()
            .succeeds();
        let flowing = Vec::from_iter(run.stdout.split_whitespace()).join(" ");
        assert!(flowing.contains(text), "{word}: {flowing}");
    }
    rocpmc(["explain", "top", "finding"])
        .run()
        .succeeds()
        .prints("named cause");
    rocpmc(["explain", "supercolider"])
        .run()
        .exits(2)
        .says("glossary: supercollider");
}

#[test]
fn no_word_has_two_entries() {
    for entry in &*TERMS {
        for word in entry.words() {
            assert_eq!(term(word).unwrap().word, entry.word);
        }
    }
}
