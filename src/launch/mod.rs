//! Running applications with the tool library inside.
