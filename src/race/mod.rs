//! The LDS race check.
