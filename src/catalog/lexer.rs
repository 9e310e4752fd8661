//! Splits a formula into tokens.

use std::ops::Range;

use super::FormulaError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

pub(super) type Located<'a> = (Token<'a>, Range<usize>);

/// Longer ones first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 13] = [
    "<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "(", ")", ",",
];

/// The last token is always [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Located<'_>>, FormulaError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (token, length) = first_token(rest)
            .map_err(|(message, length)| FormulaError::new(message, start..start + length))?;
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

/// A token or a complaint, each with its length.
fn first_token(text: &str) -> Result<(Token<'_>, usize), (String, usize)> {
    let word = &text[..word_length(text)];
    if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return number(text, word);
    }
    if !word.is_empty() {
        return Ok((Token::Name(word), word.len()));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let stray = text.chars().next().unwrap_or_default();
    let remedy = match stray {
        '$' => ": write names without it",
        '[' => ": use channel(COUNTER), which stands for each L2 channel in turn",
        '=' => ": compare with ==",
        '&' | '|' | '!' => ": use the words and, or, not",
        _ => "",
    };
    let message = format!("`{stray}` has no meaning in a formula{remedy}");
    Err((message, stray.len_utf8()))
}

fn word_length(text: &str) -> usize {
    let ends_word = |c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.');
    text.find(ends_word).unwrap_or(text.len())
}

fn number<'a>(text: &str, word: &str) -> Result<(Token<'a>, usize), (String, usize)> {
    let mut length = word.len();
    if word.ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
        length += 1 + word_length(&text[length + 1..]);
    }
    let written = &text[..length];
    match written.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((Token::Number(value), length)),
        _ if written.matches('.').count() == 2 => Err((
            format!("`{written}` is not a number: name a metric by its key, not its id"),
            length,
        )),
        _ => Err((format!("`{written}` is not a number"), length)),
    }
}
