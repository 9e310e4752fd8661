//! The flags that choose report blocks, shared by several commands.
