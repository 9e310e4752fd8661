//! As much YAML as counter definitions use: maps and lists in block and flow style, and strings
//! on one line. The library that holds this links no parser.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, PartialEq)]
pub enum Node {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let entry = self.entries().iter().find(|(name, _)| name == key);
        entry.map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Self::Map(map) = self { map } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(all) = self { all } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Line<'a> {
    indent: usize,
    text: &'a str,
}

type Lines<'a> = Peekable<std::vec::IntoIter<Line<'a>>>;

/// `None` if the text is not well formed.
pub fn parse(text: &str) -> Option<Node> {
    let mut lines = split_lines(text).into_iter().peekable();
    let node = block(&mut lines)?;
    lines.next().is_none().then_some(node)
}

/// Each dash becomes a line of its own, and what follows it keeps its column.
fn split_lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for whole in text.lines().map(str::trim_end) {
        let mut text = whole.trim_start();
        while !text.is_empty() && !text.starts_with('#') && text != "---" {
            let indent = whole.len() - text.len();
            let (first, rest) = text
                .strip_prefix("- ")
                .map_or((text, ""), |rest| ("-", rest));
            lines.push(Line {
                indent,
                text: first,
            });
            text = rest.trim_start();
        }
    }
    lines
}

fn block(lines: &mut Lines) -> Option<Node> {
    let first = *lines.peek()?;
    if first.text == "-" {
        let mut items = Vec::new();
        let is_item = |line: &Line| line.indent == first.indent && line.text == "-";
        while lines.next_if(is_item).is_some() {
            items.push(block(lines)?);
        }
        return Some(Node::List(items));
    }
    if key_and_value(first.text).is_none() {
        lines.next();
        return inline(first.text, first.indent, lines);
    }
    let mut entries = Vec::new();
    while let Some(line) = lines.next_if(|line| line.indent == first.indent) {
        let (key, rest) = key_and_value(line.text)?;
        let is_below = |next: &Line| next.indent + usize::from(next.text == "-") > line.indent;
        let value = if rest.is_empty() && lines.peek().is_some_and(is_below) {
            block(lines)?
        } else {
            inline(rest, line.indent + 1, lines)?
        };
        entries.push((unquote(key), value));
    }
    Some(Node::Map(entries))
}

fn key_and_value(text: &str) -> Option<(&str, &str)> {
    if text.starts_with(['{', '[']) {
        return None;
    }
    let split = text.split_once(": ");
    let (key, value) = split.or_else(|| Some((text.strip_suffix(':')?, "")))?;
    Some((key, value.trim_start()))
}

/// A value that starts with `first`, and goes on in the lines that have at least this indent.
fn inline(first: &str, indent: usize, lines: &mut Lines) -> Option<Node> {
    let mut text = first.to_owned();
    while let Some(line) = lines.next_if(|line| line.indent >= indent) {
        text.extend([" ", line.text]);
    }
    if !text.starts_with(['{', '[', '"', '\'']) {
        return (!text.contains(": ")).then_some(Node::Text(text));
    }
    let mut chars = text.chars().peekable();
    let node = flow(&mut chars)?;
    chars.all(char::is_whitespace).then_some(node)
}

fn flow(chars: &mut Peekable<Chars>) -> Option<Node> {
    if take(chars, '[') {
        return sequence(chars, ']', flow).map(Node::List);
    }
    if take(chars, '{') {
        let entry = |chars: &mut Peekable<Chars>| {
            let key = flow(chars)?.text()?.to_owned();
            take(chars, ':').then_some(())?;
            Some((key, flow(chars)?))
        };
        return sequence(chars, '}', entry).map(Node::Map);
    }
    let quote = chars.next_if(|c| matches!(c, '"' | '\''));
    let inside = |c: &char| quote.map_or(!",:]}".contains(*c), |quote| *c != quote);
    let text: String = std::iter::from_fn(|| chars.next_if(inside)).collect();
    let closed = quote.is_none_or(|quote| take(chars, quote));
    closed.then(|| Node::Text(text.trim().to_owned()))
}

fn sequence<T>(
    chars: &mut Peekable<Chars>,
    end: char,
    item: impl Fn(&mut Peekable<Chars>) -> Option<T>,
) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while !take(chars, end) {
        items.push(item(chars)?);
        if !take(chars, ',') {
            return take(chars, end).then_some(items);
        }
    }
    Some(items)
}

fn take(chars: &mut Peekable<Chars>, wanted: char) -> bool {
    while chars.next_if(|c| c.is_whitespace()).is_some() {}
    chars.next_if_eq(&wanted).is_some()
}

fn unquote(text: &str) -> String {
    text.trim_matches(['"', '\'']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_and_flow_style_agree() {
        let block = "a:\n- b: f(X, Y)\n  c:\n  - 1\n  - '2'\n# note\nd: []\n";
        let flow = "{\"a\": [{b: \"f(X, Y)\",\n c: [1, 2]}], d: []}";
        let node = parse(block).unwrap();
        assert_eq!(Some(&node), parse(flow).as_ref());
        let first = &node.get("a").unwrap().items()[0];
        assert_eq!(first.get("b").unwrap().text(), Some("f(X, Y)"));
        assert_eq!(first.get("c").unwrap().items()[1].text(), Some("2"));
    }

    #[test]
    fn broken_text_is_refused() {
        for text in [
            "a: [1, 2",
            "a: \"x",
            "a: b: c",
            "a:\n    b: 1\n  c: 2",
            "- ",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
