//! The inventory of AMDGPU machine code.
//!
//! [`scan`] finds the code objects in files of any kind. A [`CodeObject`] gives the same
//! [`Instruction`]s whether it was a binary, which LLVM decodes, or assembly text.

mod assembly;
mod container;
mod error;
mod filter;
mod instruction;
mod inventory;
pub mod llvm;
mod object;
mod occupancy;
mod target;

pub use container::{Found, holds_machine_code, load, scan};
pub use error::Error;
pub use filter::KernelFilter;
pub use instruction::{
    Class, Half, Instruction, ModifierValue, Operand, Precision, Register, RegisterFile, Site,
    Special, Value,
};
pub use inventory::{
    Column, Condition, Inventory, Listing, Loop, Mix, ObjectInventory, Pair, Resources, ShortName,
    Survey, pair_up, waits_for_vector_memory, without_twins,
};
pub use object::{Argument, CodeObject, Descriptor, Kernel, Origin, SourceLine, Symbol, UNDEFINED};
pub use occupancy::{Limiter, Occupancy, Usage, occupancy};
pub use target::{Family, Target};
