//! Packing counters into passes.
