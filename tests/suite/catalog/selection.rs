//! What `-b` selects.

use crate::catalog::{Definitions, Selection, SelectionError};

use super::{catalog, selection};

fn ids(arch: &str, words: &str) -> Vec<String> {
    let chosen = catalog(arch).select(&selection(words));
    chosen
        .metrics()
        .map(|metric| metric.id.to_string())
        .collect()
}

fn parse(arguments: &[&str]) -> Result<Selection, SelectionError> {
    Selection::parse(arguments, &Definitions::default())
}

#[test]
fn matching_is_exact() {
    assert_eq!(ids("gfx942", "2.1.1"), ["2.1.1"]);
    assert_eq!(ids("gfx942", "18.1"), ["18.1.0"]);
    assert_eq!(ids("gfx942", "1"), [""; 0]);
    assert_eq!(ids("gfx942", "l2.hit_rate 2.1.10"), ["2.1.10", "17.1.2"]);
    assert_eq!(ids("gfx942", "sol"), ids("gfx942", "2"));
    assert_eq!(ids("gfx942", "10.1").len(), 7);
}

#[test]
fn words_are_split_as_people_type_them() {
    for typed in [
        &["2,", "7.1,", "10"][..],
        &["2,7.1,10"],
        &["2 , 7.1", "10", "2"],
    ] {
        assert_eq!(parse(typed).unwrap().words(), ["2", "7.1", "10"]);
    }
    assert!(matches!(parse(&[","]), Err(SelectionError::Empty)));
}

#[test]
fn an_unknown_word_names_the_nearest() {
    for (word, expected) in [
        ("99", "20 18 17"),
        ("8", "7 6 10"),
        ("10.9", "10.4 10.3 10.2"),
        ("2.1.99", "2.1.32 2.1.31 2.1.30"),
        ("18.11", "18.10 18.12 18.9"),
        ("18.2.999", "18.2"),
        ("2.1.1.1", "2.1.1 2.1.0 2.1.2"),
        ("LDS", "lds"),
        ("tcc", "TCC"),
        ("l2.hitrate", "l2.hit_rate"),
    ] {
        let Err(SelectionError::Unknown { nearest, .. }) = parse(&["2", word]) else {
            panic!("{word} was accepted");
        };
        assert!(
            nearest.join(" ").starts_with(expected),
            "{word}: {nearest:?}"
        );
    }
}

#[test]
fn an_id_of_one_architecture_is_unmatched_on_another() {
    let chosen = selection("16.6 2 21");
    assert_eq!(chosen.unmatched(catalog("gfx950")), [""; 0]);
    assert_eq!(chosen.unmatched(catalog("gfx942")), ["16.6"]);
}

#[test]
fn a_row_of_a_channel_table_is_a_channel() {
    let metric = catalog("gfx942").metric_by_key("channel.hit_rate").unwrap();
    assert_eq!(ids("gfx942", "18.2.37"), ["18.2.N"]);
    assert_eq!(
        selection("18.2.37 18.2.5 18.3.1").channels(metric),
        Some(vec![5, 37])
    );
    for all in ["18.2.37 18.2", "18.2.N", "l2_per_channel", ""] {
        assert_eq!(selection(all).channels(metric), None);
    }
}

#[test]
fn hardware_blocks_select_the_metrics_that_they_alone_give() {
    let chosen = ids("gfx942", "TA 7.1.0");
    let has = |id: &str| chosen.iter().any(|found| found == id);
    // Coalescing, 16.1.3, also needs a TCP counter.
    assert!(has("15.1.0") && has("10.3.1") && has("7.1.0") && !has("16.1.3") && !has("7.1.1"));
    assert_eq!(selection("SQ TCC 2").warnings().len(), 1);
    assert!(selection("cpc spi").warnings().is_empty());
}

#[test]
fn selections_are_stored_as_words_and_add_up() {
    let both = selection("2 triage").union(&selection("10.1 2"));
    let stored = serde_json::to_string(&both).unwrap();
    assert_eq!(stored, r#"["2","triage","10.1"]"#);
    assert_eq!(serde_json::from_str::<Selection>(&stored).unwrap(), both);
    assert!(both.union(&selection("")).is_everything());
}
