//! The ways into the collector: all that the SDK, ROCr, the guard and PyTorch call.
#![allow(unsafe_code)]

mod catching;
mod entry;
mod hooks;
mod queues;
mod runtime;
mod sampling;
mod services;
mod startup;
mod torch;

use super::sdk::{Context, Sdk, SdkError, array, signal_thread, text};
