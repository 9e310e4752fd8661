//! Tests of `isa`.
