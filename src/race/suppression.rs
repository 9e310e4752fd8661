//! A file that names the reports which a user has seen and accepts.

use std::path::Path;

use regex_lite::Regex;

use super::Report;
use crate::emulator::program::Location;
use crate::recording::dispatch::ReadError;
use crate::recording::import::read_text;

const KINDS: [&str; 4] = ["race", "fault", "warning", "incomplete"];

struct Rule {
    line: String,
    kind: &'static str,
    pattern: Regex,
    /// A bare word is a kernel's name, though a folder or a file may be called the same.
    may_name_place: bool,
    uses: usize,
}

#[derive(Default)]
pub struct Suppressions(Vec<Rule>);

impl Suppressions {
    pub fn read(file: &Path) -> Result<Self, ReadError> {
        let text = read_text(file)?;
        let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let rules = lines.map(|(number, line)| {
            Rule::parse(line).ok_or_else(|| {
                let kinds = KINDS.join(", ");
                let problem = format!(
                    "line {number} is not KIND:PATTERN, such as `race:gemm.hip:40` or `fault:my_kernel*`. The kinds are {kinds}"
                );
                ReadError::new(file, problem)
            })
        });
        Ok(Self(rules.collect::<Result<_, _>>()?))
    }

    /// Takes out of the report what a rule names. Returns how many entries that were.
    pub(super) fn apply(&mut self, report: &mut Report) -> usize {
        let (before, names) = (
            report.entries(),
            [report.kernel.clone(), report.symbol.clone()],
        );
        let mut keeps = |kind: &str, places: [Option<&Location>; 2]| {
            let lines = places
                .into_iter()
                .flatten()
                .filter_map(|it| Some(format!("{}:{}", it.file.as_ref()?, it.line?)));
            let lines = Vec::from_iter(lines);
            let applies = |rule: &&mut Rule| {
                let mut texts = names
                    .iter()
                    .chain(lines.iter().filter(|_| rule.may_name_place));
                rule.kind == kind && texts.any(|text| rule.pattern.is_match(text))
            };
            self.0
                .iter_mut()
                .find(applies)
                .map(|rule| rule.uses += 1)
                .is_none()
        };
        report.races.retain(|it| {
            keeps(
                "race",
                [Some(&it.first.location), Some(&it.second.location)],
            )
        });
        report.warnings.retain(|it| {
            keeps(
                if it.fails { "fault" } else { "warning" },
                [it.location.as_ref(), it.other.as_ref()],
            )
        });
        report
            .incomplete
            .retain(|it| keeps("incomplete", [it.location.as_ref(), it.origin.as_ref()]));
        before - report.entries()
    }

    pub fn unused(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|rule| rule.uses == 0)
            .map(|rule| &*rule.line)
    }
}

impl Rule {
    /// A pattern matches whole words, so that `a.hip:4` hides nothing on line 40.
    fn parse(line: &str) -> Option<Self> {
        let (kind, pattern) = line.split_once(':')?;
        let pattern = Some(pattern.trim()).filter(|pattern| !pattern.is_empty())?;
        let parts = Vec::from_iter(pattern.split('*').map(regex_lite::escape));
        let edge = |letter: Option<char>| match letter {
            Some(letter) if letter.is_ascii_alphanumeric() || letter == '_' => r"\b",
            _ => "",
        };
        let (start, end) = (edge(pattern.chars().next()), edge(pattern.chars().last()));
        Some(Self {
            line: line.to_owned(),
            kind: KINDS
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(kind.trim()))?,
            pattern: Regex::new(&format!("{start}{}{end}", parts.join(".*"))).ok()?,
            may_name_place: pattern.contains(['.', '/', ':']),
            uses: 0,
        })
    }
}
