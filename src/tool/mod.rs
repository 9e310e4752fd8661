//! All that runs inside the application.

mod rank;
mod settings;

pub use rank::{rank, rank_from};
pub use settings::{Filters, Gap, Schedule, Settings, SettingsError};
