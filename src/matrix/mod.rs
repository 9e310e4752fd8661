//! Validation of workloads against profiles.
