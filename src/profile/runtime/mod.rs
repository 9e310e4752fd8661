//! What a library needs that ROCr loads as a tool: its function table, and the code that it loads.
#![allow(unsafe_code)]

pub mod loaded;
mod table;

pub use table::Entry;
