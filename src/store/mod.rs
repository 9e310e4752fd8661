//! The disk format.
