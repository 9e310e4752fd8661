//! Tables as text, CSV and JSON: the one way in which commands print rows.

mod cell;
mod columns;
mod table;

pub use cell::{Cell, grouped};
pub use columns::{display_width, shorten, wrap};
pub use table::{CsvRows, Format, Object, Table, write_json};
