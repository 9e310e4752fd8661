//! `rocpmc isa`, and the library's reading of machine code.

use crate::support;

/// Whether binaries can be decoded here; `None` after a visible skip.
pub fn llvm() -> Option<()> {
    support::installed(&["llvm-objdump-22"]).map(drop)
}
