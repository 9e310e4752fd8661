//! Tests of whole stages, most of them through the program.

mod analyze;
mod catalog;
mod diff;
mod emulate;
mod emulator;
mod findings;
mod html;
mod import;
mod isa;
mod launch;
mod layout;
mod library;
mod manual;
mod matrix;
mod operators;
mod race;
mod sim;
mod source;
mod store;
pub mod support;
pub mod synthetic;
mod tool;
