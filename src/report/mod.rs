//! Renderings of an analysis.
