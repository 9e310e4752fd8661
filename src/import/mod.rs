//! Other tools' files, read as dispatches.
