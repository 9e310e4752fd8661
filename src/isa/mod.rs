//! The inventory of AMDGPU machine code.
//!
//! [`scan`] finds the code objects in files of any kind. A [`CodeObject`] gives the same
//! [`Instruction`]s whether it was a binary, which LLVM decodes, or assembly text.

#[cfg(feature = "analyzer")]
mod assembly;
#[cfg(feature = "analyzer")]
mod container;
mod error;
#[cfg(feature = "analyzer")]
mod filter;
mod instruction;
#[cfg(feature = "analyzer")]
mod inventory;
pub mod llvm;
mod object;
mod occupancy;
mod target;

#[cfg(feature = "analyzer")]
pub use container::{Found, holds_machine_code, load, scan};
pub use error::Error;
#[cfg(feature = "analyzer")]
pub use filter::KernelFilter;
pub use instruction::{
    Class, Half, Instruction, ModifierValue, Operand, Precision, Register, RegisterFile, Site,
    Special, Value,
};
#[cfg(feature = "analyzer")]
pub use inventory::{
    Column, Condition, Inventory, Listing, Loop, Mix, ObjectInventory, Pair, Resources, ShortName,
    Survey, pair_up, waits_for_vector_memory, without_twins,
};
pub use object::{Argument, CodeObject, Descriptor, Kernel, Origin, SourceLine, Symbol, UNDEFINED};
pub use occupancy::{Limiter, Occupancy, Usage, occupancy};
pub use target::{Family, Target};
