//! Report blocks and their metrics, read from `configs/`.

mod expr;
mod model;

pub use expr::{Binary, Expr, LaunchField, Reduction, Unary};
pub use model::{Block, Bounds, Catalog, Metric, MetricId, Row, Stat, Table};
