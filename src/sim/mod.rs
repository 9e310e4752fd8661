//! The simulated SDK and GPU.
