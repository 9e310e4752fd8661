//! Tests of `findings`.
