//! Mistakes in block files and formulas, and where they are.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use super::ARCHITECTURES;

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("unknown architecture `{0}`. Valid ones: {valid}, and gfx906 for old recordings", valid = ARCHITECTURES.join(", "))]
    UnknownArchitecture(String),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    Unusable { path: PathBuf, problem: String },
    /// A message with the file, the line and a caret.
    #[error("{0}")]
    Mistake(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FormulaError {
    pub message: String,
    /// Bytes of the formula.
    pub span: Range<usize>,
    /// The formula is sound, but uses a name that has no value on this architecture.
    pub is_absent: bool,
}

impl FormulaError {
    pub(super) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self {
            message: message.into(),
            span,
            is_absent: false,
        }
    }
}

impl CatalogError {
    /// A mistake in the bytes `span` of a file's `text`.
    pub fn at(path: &str, text: &str, span: Range<usize>, message: &str) -> Self {
        let boundary = |at: usize| (0..=at.min(text.len())).rfind(|&i| text.is_char_boundary(i));
        let [start, end] = [span.start, span.end].map(|at| boundary(at).unwrap_or(0));
        let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
        Self::Mistake(render(
            path,
            text,
            start..end.clamp(start, line_end),
            message,
        ))
    }
}

#[cfg(feature = "analyzer")]
fn render(path: &str, text: &str, span: Range<usize>, message: &str) -> String {
    use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

    let snippet = Snippet::source(text)
        .path(path)
        .annotation(AnnotationKind::Primary.span(span));
    let title = Level::ERROR.no_name().primary_title(message);
    Renderer::plain().render(&[title.element(snippet)])
}

/// The launcher has already shown the caret; the tool library only needs to name the place.
#[cfg(not(feature = "analyzer"))]
fn render(path: &str, text: &str, span: Range<usize>, message: &str) -> String {
    let line = 1 + text[..span.start].matches('\n').count();
    format!("{path}:{line}: {message}")
}
