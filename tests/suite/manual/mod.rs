//! The README, the pages under `docs/` and the help texts say only what is true.

mod shell_examples;
mod words;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::Cli;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::support::{ROCPMC, Runnable, in_repository, program, rocpmc, scratch};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(in_repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs
        .chain([in_repository("README.md")])
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The fenced blocks in one language, with continued lines joined.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(|block| block.replace("\\\n", " "))
        .collect()
}

/// Lines without their spacing, which follows the widest cell of a table.
fn squeezed(text: &str) -> Vec<String> {
    let lines = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}

/// A line `...` stands for any lines.
fn matches(expected: &[String], got: &[String]) -> bool {
    match expected.split_first() {
        None => got.is_empty(),
        Some((skip, rest)) if skip == "..." => {
            (0..=got.len()).any(|skipped| matches(rest, &got[skipped..]))
        }
        Some((line, rest)) => got.first() == Some(line) && matches(rest, &got[1..]),
    }
}

#[test]
fn console_examples_print_what_the_pages_show() {
    let folders = Path::new(ROCPMC).parent().map(PathBuf::from).into_iter();
    let path =
        env::join_paths(folders.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let (mut examples, mut faults) = (0, Vec::new());
    for (page, text) in pages() {
        let folder = scratch();
        for block in blocks(&text, "console") {
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
                let run = program("sh")
                    .args(["-c", line])
                    .current_dir(&folder)
                    .env("PATH", &path)
                    .run();
                // A page may show what goes to stderr, before or after the results.
                let forms = [
                    run.stdout.clone(),
                    format!("{}{}", run.stderr, run.stdout),
                    format!("{}{}", run.stdout, run.stderr),
                ];
                if run.status.code() == Some(2)
                    || !forms
                        .iter()
                        .any(|got| matches(&squeezed(shown), &squeezed(got)))
                {
                    faults.push(format!(
                        "{}: {line}\n{}{}",
                        page.display(),
                        run.stdout,
                        run.stderr
                    ));
                }
                examples += 1;
            }
        }
    }
    assert!(faults.is_empty() && examples >= 8, "{}", faults.join("\n"));
}

/// The words of a line's `rocpmc` command, without what starts it or takes its output.
fn rocpmc_words(line: &str) -> Option<Vec<String>> {
    let is_end = |word: &String| ["|", ">", "2>", "&&", ";"].contains(&word.as_str());
    let substituted = line
        .split_once("$(")
        .and_then(|(_, rest)| rest.split_once(')'));
    let from_name = shlex::split(substituted.map_or(line, |(inner, _)| inner))?
        .into_iter()
        .skip_while(|word| word != "rocpmc");
    let words: Vec<String> = from_name.take_while(|word| !is_end(word)).collect();
    (words.len() > 1).then_some(words)
}

/// Why a line's `rocpmc` command would be refused, if it has one.
fn usage_fault(line: &str) -> Option<String> {
    let error = Cli::try_parse_from(rocpmc_words(line)?).err()?;
    (error.kind() != ErrorKind::DisplayHelp).then(|| format!("{line}\n{error}"))
}

#[test]
fn every_help_has_a_valid_example() {
    Cli::command().debug_assert();
    assert!(usage_fault("mpirun rocpmc analyze w --no-such-flag").is_some());
    for command in Cli::command()
        .get_subcommands()
        .filter(|c| !c.is_hide_set())
    {
        let help = command
            .get_after_help()
            .or(command.get_after_long_help())
            .map(ToString::to_string)
            .unwrap_or_default();
        assert!(
            help.contains(&format!("rocpmc {}", command.get_name())),
            "{} has no example",
            command.get_name()
        );
        // A remark may follow an example, after two spaces.
        let examples = help
            .lines()
            .filter_map(|line| line.strip_prefix("  ")?.split("  ").next());
        assert_eq!(
            examples.filter_map(usage_fault).collect::<Vec<_>>(),
            [""; 0]
        );
    }
}

#[test]
fn links_lead_to_files_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    for (page, text) in pages() {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("(docs/{name})")),
            "the README lacks {name}"
        );
        let prose: String = text.split("```").step_by(2).collect();
        for target in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            assert!(
                target.contains("://") || page.with_file_name(target).exists(),
                "{name} links to {target}"
            );
        }
    }
}

#[test]
fn the_list_of_findings_is_that_of_the_rules() {
    let rules: toml::Table = fs::read_to_string(in_repository("configs/rules.toml"))
        .unwrap()
        .parse()
        .unwrap();
    let row = |rule: &toml::Value| {
        format!(
            "| `{}` | {} |\n",
            rule["key"].as_str().unwrap(),
            rule["title"].as_str().unwrap()
        )
    };
    let rows: String = rules["rule"].as_array().unwrap().iter().map(row).collect();
    assert!(
        fs::read_to_string(in_repository("docs/findings.md"))
            .unwrap()
            .ends_with(&rows),
        "docs/findings.md should end with:\n{rows}"
    );
}

#[test]
fn completions_and_man_pages_come_from_the_program() {
    rocpmc(["completions", "bash"])
        .run()
        .succeeds()
        .prints("--fail-if");
    rocpmc(["man"]).run().succeeds().prints(".TH rocpmc 1");
    let folder = scratch();
    rocpmc(["man", "-o"]).arg(folder.path()).run().succeeds();
    assert!(
        fs::read_to_string(folder.path().join("rocpmc-analyze.1"))
            .unwrap()
            .contains(".SH EXAMPLES\n.nf\nrocpmc analyze ")
    );
}
