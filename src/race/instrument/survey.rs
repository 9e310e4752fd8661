//! What the patcher must know of a kernel: where its LDS addresses are, where SCC matters, and where jumps lead.

use super::assembler::Data;
use crate::emulator::program::Program;
use crate::emulator::step::{
    Access, AccessKind, Action, Address, Motion, Role, Scope, SiteId, Span,
};
use crate::isa::{Operand, RegisterFile, Site, Special, Value};
use crate::race::model::Model;

/// Where the addresses of an access to LDS are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locator {
    Register(u16),
    /// A pair of registers, which leads to LDS only in some lanes.
    Flat(u16),
    /// The lanes lie side by side from M0 on, each with 2 to this power of bytes.
    AfterM0(u32),
}

pub struct LdsSite<'a> {
    pub locator: Locator,
    /// Each access, and of a store the first register of its data.
    pub parts: Vec<(&'a Access, Option<Data>)>,
    pub kind: AccessKind,
    pub scope: Scope,
    pub is_copy: bool,
    /// The bit at which the data starts in its register.
    pub shift: u32,
}

pub struct Survey<'a> {
    pub program: &'a Program,
    pub model: &'a Model,
    /// By site.
    pub lds: Vec<Option<LdsSite<'a>>>,
    /// The accesses to LDS whose addresses no probe can find.
    pub uncovered: Vec<SiteId>,
    /// By site: whether SCC, as it is before the site, may still be read.
    pub needs_scc: Vec<bool>,
    /// The sites that a jump may lead to.
    pub jump_targets: Vec<SiteId>,
}

pub fn is_get_pc(site: &Site) -> bool {
    matches!(site.mnemonic(), "s_getpc_b64" | "s_get_pc_i64")
}

impl<'a> Survey<'a> {
    pub fn new(program: &'a Program, model: &'a Model) -> Self {
        let lds = Vec::from_iter(program.ids().map(|site| lds_site(program, site)));
        let may_be_in_lds =
            |site| program.action(site).is_lds_site() || program.action(site).is_flat();
        let functions = program.functions[1..].iter().map(|function| function.start);
        let mut jump_targets = Vec::from_iter(
            program
                .ids()
                .filter_map(|site| named_by(program, site))
                .chain(functions),
        );
        jump_targets.sort_unstable();
        jump_targets.dedup();
        Self {
            program,
            model,
            uncovered: program
                .ids()
                .filter(|&site| may_be_in_lds(site) && lds[site as usize].is_none())
                .collect(),
            lds,
            needs_scc: scc_liveness(program),
            jump_targets,
        }
    }

    /// The instructions, without the preload header and the steps between functions.
    pub fn sites(&self) -> impl Iterator<Item = SiteId> {
        let all = self.program.functions.iter().cloned().flatten();
        all.filter(|&site| site >= self.program.entry)
    }

    pub fn lds_sites(&self) -> impl Iterator<Item = (SiteId, &LdsSite<'a>)> {
        (0..)
            .zip(&self.lds)
            .filter_map(|(site, lds)| Some((site, lds.as_ref()?)))
    }

    /// Only one, if the jump's registers were just set.
    pub fn targets_of(&self, jump: SiteId) -> Vec<SiteId> {
        let (program, source) = (self.program, self.program.site(jump).operands().last());
        let before = (jump.saturating_sub(12)..jump).rev();
        let mut before = before.take_while(|&site| {
            program.facts(site).queue.is_none() && !self.jump_targets.contains(&(site + 1))
        });
        let setter = before.find(|&site| {
            is_get_pc(program.site(site)) && program.site(site).operands().first() == source
        });
        (setter.and_then(|site| named_by(program, site)))
            .map_or_else(|| self.jump_targets.clone(), |only| vec![only])
    }

    /// Whether a site may read a flag that orders accesses to LDS, and whether it may raise one.
    pub fn flag_roles(&self, site: SiteId) -> (bool, bool) {
        let memory = match self.program.action(site) {
            Action::ScalarLoad(load) => return (load.scope > Scope::Plain, false),
            Action::Memory(memory) if !memory.is_copy => memory,
            _ => return (false, false),
        };
        let (access, [in_lds, in_memory]) = (&memory.accesses[0], self.model.has_flags);
        let in_lds = in_lds && self.lds[site as usize].is_some();
        let in_memory =
            in_memory && !matches!(access.address, Address::Lds(_) | Address::Scratch(_));
        let (learns, tells) = match access.motion {
            Motion::Atomic { role, result, .. } => {
                (result.is_some() && role != Role::Float, role != Role::Float)
            }
            Motion::Load(_) => (
                memory.scope > Scope::Plain || self.model.flow.polls[site as usize],
                false,
            ),
            Motion::Store(_) => (
                false,
                access.bytes <= 8
                    && (in_lds || memory.scope.max(self.model.unmarked_stores) > Scope::Plain),
            ),
        };
        (
            learns && (in_lds || in_memory),
            tells && (in_lds || in_memory),
        )
    }

    pub fn writes(&self, site: SiteId, registers: Span) -> bool {
        self.program
            .facts(site)
            .writes
            .iter()
            .any(|span| span.overlaps(registers))
    }
}

fn vector(operand: Option<&Operand>, count: Option<u16>) -> Option<Data> {
    match operand?.value {
        Value::Register(register) if count.is_none_or(|count| count == register.count) => {
            Some(Data {
                number: register.first,
                is_accumulator: match register.file {
                    RegisterFile::Vgpr => false,
                    RegisterFile::Agpr => true,
                    _ => return None,
                },
            })
        }
        _ => None,
    }
}

fn lds_site(program: &Program, site: SiteId) -> Option<LdsSite<'_>> {
    let Action::Memory(memory) = program.action(site) else {
        return None;
    };
    let (mnemonic, operands) = (program.site(site).mnemonic(), program.site(site).operands());
    let may_be_in_lds = |access: &&Access| {
        matches!(
            access.address,
            Address::Lds(_) | Address::Pointer { is_flat: true, .. }
        )
    };
    let accesses = Vec::from_iter(memory.accesses.iter().filter(may_be_in_lds));
    let first = accesses.first().filter(|access| access.lanes.is_none())?;
    let returns = matches!(
        first.motion,
        Motion::Load(_)
            | Motion::Atomic {
                result: Some(_),
                ..
            }
    );
    let (place, is_by_lane) = (usize::from(returns), mnemonic.contains("addtid"));
    let locator = match first.address {
        _ if is_by_lane => Locator::AfterM0(2),
        _ if memory.is_copy && !mnemonic.contains("async") => {
            Locator::AfterM0(if first.bytes > 4 { 4 } else { 2 })
        }
        Address::Lds(_) => Locator::Register(vector(operands.get(place), Some(1))?.number),
        _ => Locator::Flat(vector(operands.get(place), Some(2))?.number),
    };
    let is_store = matches!(first.motion, Motion::Store(_)) && !memory.is_copy;
    let data = |part| match is_store {
        true => vector(operands.get(part + usize::from(!is_by_lane)), None).map(Some),
        false => Some(None),
    };
    let parts = accesses
        .iter()
        .enumerate()
        .map(|(part, &access)| Some((access, data(part)?)));
    Some(LdsSite {
        locator,
        parts: parts.collect::<Option<_>>()?,
        kind: first.motion.kind(),
        scope: memory.scope,
        is_copy: memory.is_copy,
        shift: if mnemonic.ends_with("_hi") { 16 } else { 0 },
    })
}

/// The site whose address `s_getpc` and the addition after it compute.
fn named_by(program: &Program, site: SiteId) -> Option<SiteId> {
    is_get_pc(program.site(site)).then_some(())?;
    let mut following = program
        .ids()
        .skip(site as usize + 1)
        .take(4)
        .map(|next| program.site(next));
    let addition = following.find(|next| next.mnemonic().starts_with("s_add"))?;
    let numbers = addition
        .operands()
        .iter()
        .map(|operand| match operand.value {
            Value::Int(number) => i64::from(number as i32),
            _ => 0,
        });
    program.at(program.site(site).end().wrapping_add_signed(numbers.sum()))
}

/// An instruction that is not listed counts as leaving SCC alone, which only costs a save.
fn scc_liveness(program: &Program) -> Vec<bool> {
    const READERS: [&str; 7] = [
        "s_cbranch_scc",
        "s_cselect",
        "s_cmov",
        "s_addc",
        "s_subb",
        "s_add_co_ci",
        "s_sub_co_ci",
    ];
    const WRITERS: [&str; 19] = [
        "s_cmp",
        "s_bitcmp",
        "s_and",
        "s_or",
        "s_xor",
        "s_not",
        "s_lshl_b",
        "s_lshr",
        "s_ashr",
        "s_bfe",
        "s_add_u32",
        "s_add_i32",
        "s_add_co",
        "s_addk",
        "s_sub_u32",
        "s_sub_i32",
        "s_sub_co",
        "s_min_u",
        "s_min_i",
    ];
    let own = Vec::from_iter(program.ids().map(|id| {
        let site = program.site(id);
        let is_among = |starts: &[&str]| {
            starts
                .iter()
                .any(|start| site.mnemonic().starts_with(start))
        };
        let names_it = site
            .operands()
            .iter()
            .any(|operand| operand.value == Value::Special(Special::Scc));
        match program.action(id) {
            Action::End | Action::Halt(_) => Some(false),
            Action::Jump { .. } => Some(true),
            _ if is_among(&READERS) || names_it => Some(true),
            _ => is_among(&WRITERS).then_some(false),
        }
    }));
    let (mut live, mut has_grown) = (vec![false; own.len() + 1], true);
    while std::mem::take(&mut has_grown) {
        for site in program.ids().rev() {
            let elsewhere = matches!(*program.action(site), Action::Branch { target, .. } if live[target as usize]);
            let now = own[site as usize].unwrap_or(live[site as usize + 1] || elsewhere);
            has_grown |= now != std::mem::replace(&mut live[site as usize], now);
        }
    }
    live
}
