//! Users' text (kernel names, paths, arguments), made safe for the place where it is shown.

use std::borrow::Cow;

/// For a terminal: control and text-direction characters become visible escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if acts(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// For a CSV cell: an apostrophe goes before text that a spreadsheet would run as a formula.
pub fn spreadsheet_safe(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        Cow::Owned(format!("'{text}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// For a POSIX shell: one word, whatever it holds.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:,@%".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")))
    }
}

/// For HTML and XML, in content and in quoted attributes.
pub fn markup_safe(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            '\'' => safe.push_str("&#39;"),
            '\n' | '\t' => safe.push(c),
            // XML 1.0 cannot hold these at all.
            c if c.is_control() => safe.extend(c.escape_default()),
            c => safe.push(c),
        }
    }
    safe
}

/// `1 launch`, `2 launches`.
pub fn counted(count: impl TryInto<u64>, singular: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let ending = match count {
        1 => "",
        _ if ["ch", "s", "sh", "x"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            "es"
        }
        _ => "s",
    };
    format!("{count} {singular}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_reach_the_terminal_as_text() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
    }

    #[test]
    fn formulas_reach_the_spreadsheet_as_text() {
        assert_eq!(spreadsheet_safe("=1+1"), "'=1+1");
        assert_eq!(spreadsheet_safe("a=1"), "a=1");
    }

    #[test]
    fn shell_words_are_quoted_only_if_needed() {
        assert_eq!(shell_word("./a.out"), "./a.out");
        assert_eq!(shell_word(""), "''");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            markup_safe("<a b=\"c\">&\0"),
            r"&lt;a b=&quot;c&quot;&gt;&amp;\u{0}"
        );
    }

    #[test]
    fn plurals() {
        assert_eq!(
            [counted(1, "pass"), counted(2, "pass"), counted(0, "run")],
            ["1 pass", "2 passes", "0 runs"]
        );
    }
}
