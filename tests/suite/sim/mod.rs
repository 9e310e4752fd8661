//! Tests of the simulated SDK, the simulated application and `demo`.

mod application;
mod demo;
mod examples;
mod probe;
mod traps;
