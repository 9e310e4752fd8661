//! Dispatches as the analyzer sees them, whatever files they came from.
//!
//! A [`Source`] describes itself in a [`Recording`] and yields [`Batch`]es of launches. A launch
//! that several passes saw is one row: matching them is the source's job.

mod batch;
mod collectives;
#[cfg(feature = "analyzer")]
mod derived;
mod names;
mod packet;
mod pattern;
pub mod probed;
mod ranges;
mod samples;
mod source;
mod spelling;
#[cfg(feature = "analyzer")]
mod timing;

pub use batch::{
    Batch, ChannelColumn, Layout, PassLayout, PassValues, Registers, Shape, Site, Submission,
};
pub use collectives::is_known_collective;
#[cfg(feature = "analyzer")]
pub use derived::{Derived, is_hardware_counter};
pub use names::{canonical_counter, kernel_display_name};
pub use packet::DispatchPacket;
pub use pattern::{NamePattern, PatternError, in_ranges, parse_range};
pub use ranges::{BACKWARD, Label, Range, RangeKind, Ranges, write_input};
pub use samples::{ISSUED, Measure, STALL_REASONS, Sample, SampleLabel, Samples};
pub use source::{Agent, Chunk, Chunks, ReadError, Recording, Request, Source, Warnings};
#[cfg(feature = "analyzer")]
pub use spelling::respelled;
#[cfg(feature = "analyzer")]
pub use timing::{Timed, impossible_durations};
