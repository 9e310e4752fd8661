//! The C interface of rocprofiler-sdk.
