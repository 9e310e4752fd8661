//! System calls of the tool library, which is a guest in the application's process.
