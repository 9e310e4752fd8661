//! The build script's half of the `bindgen` feature.

pub fn generate() {}
