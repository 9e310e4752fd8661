//! A kernel and the functions that it calls, lowered once and then shared by all threads.

use std::fmt;
use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;

use super::lower::{Context, Modes, lower, settings};
use super::registers::{RowId, row};
use super::semantics::Micro;
use super::step::{Action, Facts, Halt, SiteId, Space, Span, Step};
use super::stretch::{self, Stretch};
use crate::isa::{self, CodeObject, Family, Kernel, Site, Symbol};
use crate::recording::dispatch::probed::SUFFIX;

pub struct Program {
    pub family: Family,
    pub entry: SiteId,
    /// A step that halts follows each function.
    pub(super) steps: Vec<Step>,
    pub(super) stretches: Vec<Stretch>,
    pub(super) micros: Vec<Micro>,
    facts: Vec<Facts>,
    sites: Vec<Site>,
    by_address: HashMap<u64, SiteId>,
    /// The kernel comes first.
    pub functions: Vec<Range<SiteId>>,
    /// The sites from here on are in functions that only tables in memory point to.
    pub end_of_named: SiteId,
    /// The rows that a wave needs.
    pub(super) rows: RowId,
}

impl Program {
    /// `None` if there is no code at the kernel's entry point.
    pub fn new(
        object: &CodeObject,
        symbol: &Symbol,
        kernel: &Kernel,
    ) -> Result<Option<Self>, isa::Error> {
        super::vectors::choose();
        let mut bodies = vec![object.instructions(symbol)?];
        add_callees(object, &mut bodies, 0);
        let named = bodies.len();
        if bodies
            .iter()
            .flatten()
            .any(|site| site.mnemonic().starts_with("s_swap"))
        {
            add_functions(object, &mut bodies, object.functions_in_data());
            add_callees(object, &mut bodies, named);
        }
        let (mut functions, mut by_address, mut end) = (Vec::new(), HashMap::default(), 0);
        for body in &bodies {
            by_address.extend(body.iter().map(|site| site.address).zip(end..));
            functions.push(end..end + body.len() as SiteId);
            end += body.len() as SiteId + 1;
        }
        let Some(&entry) = by_address.get(&kernel.entry) else {
            return Ok(None);
        };
        let context = Context {
            family: object.target.family,
            wave_size: kernel.descriptor.wave_size(),
            modes: Modes::of(kernel.descriptor.float_mode, bodies.iter().flatten()),
            by_address: &by_address,
        };
        let (mut steps, mut facts, mut sites) = (Vec::new(), Vec::new(), Vec::new());
        for body in bodies {
            for (site, setting) in body.iter().zip(settings(&body, context.family)) {
                let (step, own) = lower(site, setting, &context);
                steps.push(step);
                facts.push(own);
            }
            let action = Action::Halt(Halt::Other("the wave ran past the end of its function"));
            steps.push(Step {
                micros: Box::default(),
                action,
            });
            facts.push(Facts::default());
            sites.extend(body.iter().chain(body.last()).cloned());
        }
        let spans = facts
            .iter()
            .flat_map(|facts| facts.reads.iter().chain(&facts.writes));
        let used = spans
            .map(|span| span.numbers().end.saturating_sub(Span::VECTORS))
            .max()
            .unwrap_or(0);
        let (stretches, micros) = stretch::of(&steps);
        Ok(Some(Self {
            family: object.target.family,
            entry,
            rows: row::FIRST_VGPR
                + used.max(kernel.descriptor.allocated_vgprs.clamp(4, 256) as RowId),
            end_of_named: functions[named - 1].end,
            steps,
            stretches,
            micros,
            facts,
            sites,
            by_address,
            functions,
        }))
    }

    pub fn at(&self, address: u64) -> Option<SiteId> {
        self.by_address.get(&address).copied()
    }

    pub fn ids(&self) -> Range<SiteId> {
        0..self.steps.len() as SiteId
    }

    #[inline(always)]
    pub fn action(&self, id: SiteId) -> &Action {
        &self.steps[id as usize].action
    }

    /// For seeding a fault.
    pub fn action_mut(&mut self, id: SiteId) -> &mut Action {
        &mut self.steps[id as usize].action
    }

    #[inline(always)]
    pub fn facts(&self, id: SiteId) -> &Facts {
        &self.facts[id as usize]
    }

    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id as usize]
    }

    /// In the order of the code, without the functions that only tables point to.
    pub fn sites_where(&self, wanted: impl Fn(&Action) -> bool) -> Vec<SiteId> {
        (0..self.end_of_named)
            .filter(|&id| wanted(self.action(id)))
            .collect()
    }

    pub fn locate(&self, object: &CodeObject, id: SiteId) -> Location {
        let site = self.site(id);
        let symbol = object.symbol_at(site.address);
        let line = object.line(site.address);
        Location {
            instruction: site.text().to_owned(),
            function: symbol.map(|symbol| symbol.name.clone()),
            offset: site.address - symbol.map_or(0, |symbol| symbol.address),
            pc: site.address,
            line: line.as_ref().map(|line| line.line),
            file: line.map(|line| line.file),
        }
    }
}

/// Adds the functions whose addresses are computed by the bodies from `first` on, and by those in turn.
fn add_callees(object: &CodeObject, bodies: &mut Vec<Vec<Site>>, mut first: usize) {
    while let Some(body) = bodies.get(first) {
        let named: Vec<u64> = (0..body.len())
            .filter_map(|index| named_code(object, &body[index..]))
            .collect();
        add_functions(object, bodies, named);
        first += 1;
    }
}

/// A function that cannot be decoded is left out, and a call of it halts its wave.
fn add_functions(object: &CodeObject, bodies: &mut Vec<Vec<Site>>, addresses: Vec<u64>) {
    // A copy with probes goes on in its original, in the workgroups that it does not watch.
    let own = bodies[0]
        .first()
        .and_then(|site| object.symbol_at(site.address));
    let is_original = |symbol: &Symbol| {
        own.is_some_and(|own| own.name.strip_suffix(SUFFIX) == Some(&symbol.name))
    };
    for address in addresses {
        let holds = |body: &Vec<Site>| {
            body.binary_search_by_key(&address, |site| site.address)
                .is_ok()
        };
        let body = match object.symbol_at(address) {
            _ if bodies.iter().any(holds) => continue,
            Some(symbol) if symbol.kernel.is_some() && !is_original(symbol) => continue,
            Some(symbol) => object.instructions(symbol),
            None => object.instructions_from(address),
        };
        bodies.extend(body.ok().filter(holds));
    }
}

/// The code that `s_getpc` and the addition after it point to, directly or through the global
/// offset table.
fn named_code(object: &CodeObject, sites: &[Site]) -> Option<u64> {
    let (site, following) = sites.split_first()?;
    if site.mnemonic().starts_with("s_call") {
        return site.branch_target();
    }
    if !matches!(site.mnemonic(), "s_getpc_b64" | "s_get_pc_i64") {
        return None;
    }
    let addition = following
        .iter()
        .take(4)
        .find(|site| site.mnemonic().starts_with("s_add"))?;
    let isa::Value::Int(distance) = addition.operands().last()?.value else {
        return None;
    };
    let address = site.end().wrapping_add_signed(i64::from(distance as i32));
    let mut entry = [0; 8];
    let stored = object
        .read(address, &mut entry)
        .then(|| u64::from_le_bytes(entry));
    [Some(address), stored]
        .into_iter()
        .flatten()
        .find(|&address| object.is_code(address))
}

/// An instruction.
#[derive(Clone, Debug, Serialize)]
pub struct Location {
    pub instruction: String,
    pub function: Option<String>,
    /// In bytes, from the start of the function.
    pub offset: u64,
    /// The address in the code object.
    pub pc: u64,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Halt {
    pub const GIVEN_UP: Self = Self::Other("the launch was given up");

    /// In words. `beyond` describes an address at which there is no memory.
    pub fn reason(self, at: &Location, beyond: impl Fn(Space, u64) -> String) -> String {
        match self {
            Self::Unknown if at.instruction.starts_with("unknown") => {
                "it cannot be decoded; a newer LLVM may know it".into()
            }
            Self::Unknown => "the emulator does not know this instruction".into(),
            Self::Trap => "the kernel aborts here, as after a failed assertion".into(),
            Self::Address {
                space,
                lane,
                address,
            } => format!("lane {lane} accesses {}", beyond(space, address)),
            Self::Steps(steps) => {
                format!("its workgroup has taken {steps} steps; raise --max-steps")
            }
            Self::Other(reason) => reason.into(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` at {:#x}", self.instruction, self.pc)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, " ({file}:{line})"),
            _ => Ok(()),
        }
    }
}
