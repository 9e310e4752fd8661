//! The first screen: its length, its names, its pager, and the words that it uses.

use std::{env, fs};

use clap::CommandFactory;

use crate::analysis::glossary::TERMS;
use crate::cli::Cli;
use crate::support::{
    ROCPMC, Runnable, in_repository, installed, program, recording, rocpmc, scratch,
};

#[test]
fn the_glossary_page_is_up_to_date() {
    let rows = String::from_iter(
        TERMS
            .iter()
            .map(|term| format!("| `{}` | {} |\n", term.word, term.meaning)),
    );
    let page = format!(
        "# Glossary\n\n`rocpmc explain WORD` prints one of these, a [finding](findings.md#findings) or a [metric](metrics.md).\n\n| Word | Meaning |\n|---|---|\n{rows}"
    );
    let path = in_repository("docs/glossary.md");
    if env::var_os("ROCPMC_UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/glossary.md is stale; run this test with ROCPMC_UPDATE_DOCS=1"
    );
}

#[test]
fn words_are_explained_and_near_ones_suggested() {
    let cases = [
        ("LDS", "__shared__"),
        ("VALU", "vector ALU"),
        ("XCDs", "compute die"),
        ("address", "vector memory instructions"),
        ("Limiter", "pace"),
        ("stitched", "different launches"),
        ("zero_divisor", "missing"),
        ("lds", "lds.conflicts_per_access"),
    ];
    for (word, text) in cases {
        rocpmc(["explain", word]).run().succeeds().prints(text);
    }
    rocpmc(["explain", "limitter"])
        .run()
        .exits(2)
        .says("glossary: limiter");
}

#[test]
fn the_demo_is_short_unless_it_is_asked_for_more() {
    let short = rocpmc(["demo"])
        .run()
        .succeeds()
        .prints("LDS bank conflicts");
    assert!(short.stdout.lines().count() + short.stderr.lines().count() <= 70);
    rocpmc(["demo", "-k", "transpose"])
        .run()
        .succeeds()
        .prints("Bank Conflicts/Access")
        .prints("System Info");
}

#[test]
fn the_demo_says_where_its_own_flags_go() {
    let run = rocpmc(["demo", "--tables", "1", "--fixed"]).run();
    run.exits(2).says("'--fixed'").says("flags of `demo` first");
}

#[test]
fn no_two_kernels_have_one_label() {
    let Some(workload) = recording("mixbench_MI200") else {
        return;
    };
    let mut command = rocpmc(["analyze", "--summary", "--max-stat-num=all"]);
    let text = command.arg(workload).run().succeeds().stdout;
    let rows = text.lines().skip(4).take(167);
    let labels = Vec::from_iter(rows.map(|row| row.trim().split("  ").nth(1).unwrap()));
    assert_eq!(std::collections::BTreeSet::from_iter(&labels).len(), 167);
    assert!(labels[0].ends_with("int,512u>"), "{labels:?}");
}

#[test]
fn only_a_long_report_at_a_terminal_goes_through_the_pager() {
    let Some(python) = installed(&["python3"]) else {
        return;
    };
    let folder = scratch();
    let workload = crate::suite::analyze::simulate(folder.path(), "w", &["-b", "12"], &[]);
    let at_terminal = |pager: &str, flag: &str| {
        let mut command = program(&python);
        let script = "import pty, sys; pty.spawn(['sh', '-c', 'stty rows 60 cols 100; exec \"$@\"', 'sh', *sys.argv[1:]])";
        command
            .args(["-c", script, ROCPMC, "analyze", flag])
            .arg(&workload);
        command
            .env("ROCPMC_PAGER", pager)
            .run()
            .succeeds()
            .prints("transpose")
            .stdout
    };
    let marking = "sed s/^/paged:/";
    assert!(at_terminal(marking, "--tables=3").contains("paged:0.1 Top Kernels"));
    assert!(!at_terminal(marking, "--summary").contains("paged:"));
    assert!(at_terminal("no-such-pager", "--tables=3").contains("Top Kernels"));
}

#[test]
fn completions_offer_nothing_hidden() {
    for shell in ["bash", "zsh", "fish"] {
        let script = rocpmc(["completions", shell])
            .run()
            .succeeds()
            .prints("max-stat-num")
            .prints("output-directory")
            .prints("markdown")
            .stdout;
        assert!(
            !script.contains("llvm-helper") && !script.contains("verify-deps"),
            "{shell}"
        );
    }
}

#[test]
fn help_lists_no_hidden_flag() {
    let mut hidden_flags = 0;
    for command in Cli::command().get_subcommands() {
        let help = rocpmc([command.get_name(), "--help"]).run().stdout;
        let hidden = command.get_arguments().filter(|flag| flag.is_hide_set());
        for name in hidden.filter_map(|flag| flag.get_long()) {
            let mut words = help.split([' ', '\n', ',', ']', '`']);
            assert!(!words.any(|word| word == format!("--{name}")), "{name}");
            hidden_flags += 1;
        }
    }
    assert!(hidden_flags > 0);
}
