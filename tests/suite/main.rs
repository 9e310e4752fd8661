//! Tests that use rocpmc from outside, most of them through the program. They share one binary,
//! which keeps linking short.

mod analyze;
mod catalog;
mod diff;
mod findings;
mod html;
mod import;
mod isa;
mod launch;
mod manual;
mod matrix;
mod race;
mod sim;
mod store;
pub mod support;
mod synthetic;
mod tool;
