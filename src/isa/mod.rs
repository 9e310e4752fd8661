//! The inventory of AMDGPU machine code.
//!
//! [`scan`] finds the code objects in files of any kind. A [`CodeObject`] gives the same
//! [`Instruction`]s whether it was a binary, which LLVM decodes, or assembly text.

mod assembly;
mod container;
mod error;
mod filter;
mod instruction;
mod llvm;
mod object;
mod target;

pub use container::{Found, holds_machine_code, load, scan};
pub use error::Error;
pub use filter::KernelFilter;
pub use instruction::{
    Class, Half, Instruction, Modifier, ModifierValue, Operand, Precision, Register, RegisterFile,
    Site, Special, Value,
};
pub use object::{
    Argument, CodeObject, Descriptor, Kernel, Metadata, Origin, SourceLine, Symbol, TritonLaunch,
};
pub use target::{Family, Target};
