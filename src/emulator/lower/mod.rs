//! Turns a printed instruction into its step. `None` anywhere means that it is not known.

mod arithmetic;
mod builder;
mod control;
mod conversion;
mod data_share;
mod exchange;
mod matrix;
mod memory;
mod modes;
mod name;
mod packed;
mod scalar;
mod scalar_memory;
mod vector_memory;

use foldhash::HashMap;

use self::builder::Builder;
pub use self::modes::{Modes, Setting, settings};
use super::step::{Action, Facts, Halt, SiteId, Step};
use crate::isa::{Family, Site};

/// What holds for all instructions of a program.
pub struct Context<'a> {
    pub family: Family,
    pub wave_size: u32,
    pub modes: Modes,
    pub by_address: &'a HashMap<u64, SiteId>,
}

pub fn lower(site: &Site, setting: Setting, context: &Context) -> (Step, Facts) {
    let mut builder = Builder::new(site, setting, context);
    let unit = site.mnemonic().split('_').next().unwrap_or_default();
    let action = match unit {
        "s" => builder.scalar_instruction(site),
        "v" => builder.vector_instruction().map(|()| Action::Continue),
        "ds" => builder.data_share(),
        "global" | "flat" | "scratch" | "buffer" | "cluster" => builder.vector_memory(),
        "tensor" => builder.tensor(),
        _ => None,
    };
    let unknown = || {
        let step = Step {
            micros: Box::default(),
            action: Action::Halt(Halt::Unknown),
        };
        (step, Facts::default())
    };
    action
        .and_then(|action| builder.finish(action))
        .unwrap_or_else(unknown)
}
