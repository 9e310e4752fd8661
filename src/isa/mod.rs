//! The inventory of AMDGPU machine code.
