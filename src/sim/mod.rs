//! The stand-ins for a GPU. No other stage knows that they exist.
//!
//! [`driver`] is built as a shared library. It plays the kernel driver of a [`machine`] under AMD's
//! own runtime, and executes the kernels.
//!
//! [`sdk`] is built as a shared library. The application, which is `rocpmc sim`, opens it and
//! drives it through [`interface`], with values from the model or from a recording.

#[cfg(feature = "cli")]
pub mod app;
#[cfg(any(feature = "cli", feature = "emulated-gpu"))]
#[allow(dead_code, reason = "only the library exports its entry points")]
pub mod driver;
#[allow(dead_code, reason = "each side uses a part")]
pub mod interface;
#[cfg(feature = "cli")]
pub mod machine;
#[cfg(feature = "cli")]
pub mod model;
#[cfg(feature = "cli")]
pub mod program;
#[cfg(any(test, feature = "simulated-sdk"))]
#[allow(dead_code, reason = "only the library exports its entry points")]
pub mod sdk;
