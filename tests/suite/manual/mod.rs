//! The README, the pages under `docs/` and the help texts say only what is true.

mod readme;
mod shell_examples;
mod words;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::cli::Cli;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::support::{
    Run, Runnable, in_repository, installed, program, rocpmc, scratch, with_rocpmc_on_path,
};

const MOST_WORDS: usize = 16_000;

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

/// `...` stands for any text, and alone on its line for any lines.
fn matches(expected: &[String], got: &[String]) -> bool {
    match expected.split_first() {
        None => got.is_empty(),
        Some((skip, rest)) if skip == "..." => {
            (0..=got.len()).any(|skipped| matches(rest, &got[skipped..]))
        }
        Some((line, rest)) => {
            let fits = |got: &String| match line.split_once("...") {
                Some((start, end)) => got.strip_prefix(start).is_some_and(|it| it.ends_with(end)),
                None => got == line,
            };
            got.first().is_some_and(fits) && matches(rest, &got[1..])
        }
    }
}

/// An empty folder in which the examples' paths into the checkout lead somewhere.
fn readers_folder() -> tempfile::TempDir {
    let folder = scratch();
    symlink(in_repository("examples"), folder.path().join("examples")).unwrap();
    folder
}

fn run_as_written(line: &str, folder: &Path) -> Run {
    with_rocpmc_on_path(program("sh").args(["-c", line]).current_dir(folder)).run()
}

fn can_run_hip_programs() -> bool {
    installed(&["hipcc"]).is_some() && crate::suite::isa::llvm().is_some()
}

#[test]
fn console_examples_print_what_the_pages_show() {
    let (mut examples, mut faults) = (0, Vec::new());
    for (page, text) in pages() {
        let folder = readers_folder();
        for block in blocks(&text, "console") {
            if block.contains("$ hipcc") && !can_run_hip_programs() {
                continue;
            }
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
                let Run {
                    status,
                    stdout,
                    stderr,
                } = run_as_written(line, folder.path());
                // A page may show what goes to stderr, before or after the results.
                let forms = [
                    stdout.clone(),
                    format!("{stderr}{stdout}"),
                    format!("{stdout}{stderr}"),
                ];
                let is_shown = |got: &String| matches(&squeezed(shown), &squeezed(got));
                let expected_status = i32::from(shown.contains("Race:"));
                if status.code() != Some(expected_status) || !forms.iter().any(is_shown) {
                    let page = page.display();
                    faults.push(format!("{page}: {line}: {status}\n{stdout}{stderr}"));
                }
                examples += 1;
            }
        }
    }
    assert!(faults.is_empty() && examples >= 6, "{}", faults.join("\n"));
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

/// What a link to this line ends with, if it is a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim();
    let kept = title.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
    Some(kept.to_lowercase().replace(' ', "-"))
}

#[test]
fn links_lead_to_files_and_headings_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    let changelog = in_repository("CHANGELOG.md");
    let changelog = (changelog.clone(), fs::read_to_string(changelog).unwrap());
    for (page, text) in pages().into_iter().chain([changelog]) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            !page.starts_with(in_repository("docs")) || readme.contains(&format!("(docs/{name})")),
            "the README lacks {name}"
        );
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = page.with_file_name(if file.is_empty() { name } else { file });
            let has_heading = || {
                let text = fs::read_to_string(&file).unwrap();
                text.lines().filter_map(anchor).any(|it| it == heading)
            };
            assert!(
                file.exists() && (heading.is_empty() || has_heading()),
                "{name} links to {link}"
            );
        }
    }
}

#[test]
fn the_manual_is_short() {
    let written = pages().into_iter();
    let written = written.filter(|(page, _)| !page.ends_with("metrics.md"));
    let words: usize = written
        .map(|(_, text)| text.split_whitespace().count())
        .sum();
    assert!(words < MOST_WORDS, "the manual has {words} words");
}

#[test]
fn only_contributors_hear_of_the_reference_folder() {
    for (page, text) in pages() {
        assert!(
            page.ends_with("architecture.md") || !text.contains("../shared"),
            "{}",
            page.display()
        );
    }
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
