//! Global memory, which all workgroups of a launch share.

mod pages;
mod port;
mod sparse;
mod spread;
mod untorn;
mod words;

pub use self::pages::Pages;
pub use self::port::{Port, Window, move_whole};
pub use self::sparse::{
    DISPATCH_PACKET, KERNEL_ARGUMENTS, QUEUE, RUNTIME, Sparse, buffer_address, buffer_at,
    is_runtime,
};
pub use self::words::Words;

/// No memory lies here. A buffer resource with this base leads to the wave's scratch.
pub const SCRATCH: u64 = 0xff00 << 32;

pub trait Memory: Sync {
    /// A stretch of memory that holds this address. The longer it is, the fewer are asked for.
    fn window(&self, address: u64) -> Option<Window<'_>>;

    /// A wave has left a message in memory, as `printf` does, and asks the host to look.
    fn interrupt(&self, _event: u32) {}
}
