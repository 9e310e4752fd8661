//! The report in SARIF 2.1.0, which code hosts show beside the source.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::text::advice;
use crate::base::table::write_json;
use crate::emulator::program::Location;
use crate::race::{Report, Summary};

const OUTSIDE_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'_')
    .remove(b'-');

/// Paths below `root` are given relative to it, which is how a host finds them in a repository.
pub fn write(summary: &Summary, root: &Path, out: &mut dyn Write) -> io::Result<()> {
    let results = Vec::from_iter(
        summary
            .reports
            .iter()
            .flat_map(|report| results(report, root)),
    );
    let rules = BTreeSet::from_iter(
        results
            .iter()
            .filter_map(|result| result["ruleId"].as_str()),
    );
    let notes = summary
        .skipped
        .iter()
        .map(|why| json!({"level": "error", "message": message(why)}));
    let run = json!({
        "tool": {"driver": {
            "name": "rocpmc",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(rules.into_iter().map(|id| json!({"id": id}))),
        }},
        "invocations": [{
            "executionSuccessful": summary.skipped.is_empty(),
            "toolExecutionNotifications": Vec::from_iter(notes),
        }],
        "results": results,
    });
    write_json(&json!({"version": "2.1.0", "runs": [run]}), out)
}

/// Square brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn results(report: &Report, root: &Path) -> Vec<Value> {
    let result = |rule: Value, level: &str, text: &str, [own, other]: [Option<&Location>; 2]| {
        json!({
            "ruleId": rule,
            "level": level,
            "message": message(&format!("{}: {text}", report.kernel)),
            "locations": [location(report, own, root)],
            "relatedLocations": Vec::from_iter(other.map(|_| location(report, other, root))),
        })
    };
    let races = report.races.iter().map(|race| {
        let [first, second] = [&race.first.location, &race.second.location];
        let text = format!(
            "{} on {}, from {first} to {second}. {}",
            race.kind.name(),
            race.place(),
            advice(race)
        );
        result("race".into(), "error", &text, [Some(second), Some(first)])
    });
    let warnings = report.warnings.iter().map(|it| {
        let level = if it.fails { "error" } else { "warning" };
        result(
            json!(it.kind),
            level,
            &it.message,
            [it.location.as_ref(), it.other.as_ref()],
        )
    });
    let gaps = report.incomplete.iter();
    let gaps = gaps.map(|it| {
        result(
            "incomplete".into(),
            "note",
            &it.message,
            [it.location.as_ref(), it.origin.as_ref()],
        )
    });
    races.chain(warnings).chain(gaps).collect()
}

fn location(report: &Report, at: Option<&Location>, root: &Path) -> Value {
    let kernel = json!({"name": report.kernel, "decoratedName": report.symbol, "kind": "function"});
    let mut location = json!({"logicalLocations": [kernel]});
    if let Some((file, line)) = at.and_then(|at| at.file.as_deref().zip(at.line)) {
        let path = Path::new(file)
            .strip_prefix(root)
            .unwrap_or(Path::new(file));
        let scheme = if path.is_absolute() { "file://" } else { "" };
        let uri = format!(
            "{scheme}{}",
            utf8_percent_encode(&path.to_string_lossy(), OUTSIDE_PATHS)
        );
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    }
    location
}
