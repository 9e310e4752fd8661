//! Counter definitions, read from YAML in the format of one SDK version.

use super::yaml::{self, Node};
use crate::sim::interface::Version;

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub enum Source {
    Event { block: String, number: u32 },
    Expression(String),
    Constant(u32),
}

/// Those for `arch`, or `None` if the text is broken. Another version's format defines nothing.
pub fn parse(text: &str, version: Version, arch: &str) -> Option<Vec<Definition>> {
    let root = yaml::parse(text)?;
    let found = if version >= Version::V1_0 {
        from_list(&root, arch)?
    } else {
        from_map(&root, arch)
    };
    let definitions = found.into_iter().map(|(name, body)| {
        Some(Definition {
            name: name.to_owned(),
            source: source(body)?,
        })
    });
    definitions.collect()
}

fn from_list<'a>(root: &'a Node, arch: &str) -> Option<Vec<(&'a str, &'a Node)>> {
    let counters = root.get("rocprofiler-sdk").and_then(|n| n.get("counters"));
    let mut found = Vec::new();
    for counter in counters.map_or(&[][..], Node::items) {
        let name = counter.get("name")?.text()?;
        counter.get("description")?;
        for body in counter.get("definitions")?.items() {
            let architectures = body.get("architectures")?.items();
            if architectures.iter().any(|item| item.text() == Some(arch)) {
                found.push((name, body));
            }
        }
    }
    Some(found)
}

fn from_map<'a>(root: &'a Node, arch: &str) -> Vec<(&'a str, &'a Node)> {
    let found = root.entries().iter().filter_map(|(name, counter)| {
        let mut bodies = counter.get("architectures")?.entries().iter();
        let (_, body) = bodies.find(|(names, _)| names.split('/').any(|name| name == arch))?;
        Some((name.as_str(), body))
    });
    found.collect()
}

fn source(body: &Node) -> Option<Source> {
    if let Some(expression) = body.get("expression") {
        return Some(Source::Expression(expression.text()?.to_owned()));
    }
    Some(Source::Event {
        block: body.get("block")?.text()?.to_owned(),
        number: body.get("event")?.text()?.parse().ok()?,
    })
}
