//! The simulated SDK and GPU. No other stage knows that they exist.
//!
//! [`sdk`] is built as a shared library. The application, which is `rocpmc sim`, opens it and
//! drives it through [`interface`], with values from the model or from a recording.

#[cfg(feature = "cli")]
pub mod app;
pub mod interface;
#[cfg(feature = "cli")]
pub mod model;
pub mod sdk;
