//! What the shape of the code says: its loops, the reads that poll, and the paths that only abort.
//!
//! An atomic load of LDS is a plain read in machine code. It shows only in what the code does with
//! it: it reads one place again and again, until the value lets it go on.

use crate::emulator::program::Program;
use crate::emulator::step::{AccessKind, Action, Address, Halt, Motion, Role, SiteId, Span};

/// A longer loop does more than wait.
const LONGEST_SPIN: usize = 96;
/// How far before its loop a compiler puts the first turn.
const PEELED: SiteId = 32;

pub struct Loop {
    pub header: SiteId,
    /// The sites from which it goes round.
    pub latches: Vec<SiteId>,
    /// In the order of a turn, from the header on.
    pub body: Vec<SiteId>,
    /// It goes round only for other waves or lanes: it polls, retries or serves lanes one by one.
    pub is_waiting: bool,
}

pub struct Flow {
    pub loops: Vec<Loop>,
    /// By site: a read or an atomic that waits for a flag or a lock.
    pub polls: Vec<bool>,
    /// By site: a compare-and-swap that is tried until it succeeds.
    pub retries: Vec<bool>,
    /// By site: whether the wave can get there, and from there to a regular end.
    pub is_live: Vec<bool>,
}

fn successors(program: &Program, site: SiteId) -> Vec<SiteId> {
    match *program.action(site) {
        Action::Branch { condition, target } if condition.bits == 0 => vec![target],
        Action::Branch { target, .. } => vec![site + 1, target],
        Action::End
        | Action::Jump { is_call: false }
        | Action::Halt(Halt::Trap | Halt::Other(_)) => Vec::new(),
        _ => vec![site + 1],
    }
}

impl Flow {
    pub fn of(program: &Program) -> Self {
        let count = program.ids().len();
        let (mut from, mut back_edges) = (vec![Vec::new(); count], Vec::new());
        let (mut seen, mut is_open) = (vec![false; count], vec![false; count]);
        let starts = program.functions[1..].iter().map(|function| function.start);
        for start in [program.entry].into_iter().chain(starts) {
            let mut path = vec![(start, successors(program, start))];
            (seen[start as usize], is_open[start as usize]) = (true, true);
            while let Some((site, rest)) = path.last_mut() {
                let site = *site;
                let Some(next) = rest.pop() else {
                    is_open[site as usize] = false;
                    path.pop();
                    continue;
                };
                from[next as usize].push(site);
                if is_open[next as usize] {
                    back_edges.push((next, site));
                } else if !std::mem::replace(&mut seen[next as usize], true) {
                    is_open[next as usize] = true;
                    path.push((next, successors(program, next)));
                }
            }
        }
        let ends = program.ids().filter(|&site| {
            seen[site as usize]
                && matches!(
                    program.action(site),
                    Action::End | Action::Jump { is_call: false }
                )
        });
        let mut flow = Self {
            loops: Vec::new(),
            polls: vec![false; count],
            retries: vec![false; count],
            is_live: vec![false; count],
        };
        leading_to(&from, ends.collect(), SiteId::MAX)
            .into_iter()
            .for_each(|site| flow.is_live[site as usize] = true);
        back_edges.sort_unstable();
        for edges in back_edges.chunk_by(|a, b| a.0 == b.0) {
            let (header, latches) = (edges[0].0, Vec::from_iter(edges.iter().map(|edge| edge.1)));
            let mut body = leading_to(&from, latches.clone(), header);
            body.sort_unstable_by_key(|site| site.wrapping_sub(header));
            let is_waiting = body.len() <= LONGEST_SPIN && flow.find_waits(program, &body);
            flow.loops.push(Loop {
                header,
                latches,
                body,
                is_waiting,
            });
        }
        flow
    }

    /// Returns whether the loop only waits.
    fn find_waits(&mut self, program: &Program, body: &[SiteId]) -> bool {
        let stores = |site: &SiteId| {
            let mut accesses = program.action(*site).accesses().iter();
            accesses.any(|access| {
                access.motion.kind() == AccessKind::Write
                    && !matches!(access.address, Address::Scratch(_))
            })
        };
        let is_waterfall = |site: &SiteId| {
            program
                .site(*site)
                .mnemonic()
                .starts_with("v_readfirstlane")
        };
        if body
            .iter()
            .any(|&site| matches!(program.action(site), Action::Barrier(_)))
        {
            return false;
        }
        let mut varying: Vec<Span> = body
            .iter()
            .flat_map(|&site| &program.facts(site).writes)
            .copied()
            .collect();
        let mut is_waiting = body.len() < 24
            && body.iter().any(is_waterfall)
            && body
                .last()
                .is_some_and(|&site| program.site(site).mnemonic() == "s_cbranch_execnz");
        for (place, &site) in body.iter().enumerate() {
            let (facts, motion) = (
                program.facts(site),
                program
                    .action(site)
                    .accesses()
                    .first()
                    .map(|access| access.motion),
            );
            let is_steady = !overlap(&facts.reads, &varying);
            let returns = matches!(
                motion,
                Some(
                    Motion::Load(_)
                        | Motion::Atomic {
                            result: Some(_),
                            ..
                        }
                )
            );
            let rest = body[place + 1..].iter().chain(&body[..place]).copied();
            if returns && decides_branch(program, site, rest) {
                let is_swap = matches!(
                    motion,
                    Some(Motion::Atomic {
                        role: Role::CompareAndSwap,
                        ..
                    })
                );
                let is_poll = is_steady && (is_swap || !body.iter().any(stores));
                self.retries[site as usize] |= is_swap && !is_poll;
                is_waiting |= is_poll || is_swap;
                if is_poll {
                    self.add_poll(program, site, body[0]);
                }
            }
            spread(
                &mut varying,
                &facts.writes,
                !is_steady || facts.queue.is_some(),
            );
        }
        is_waiting
    }

    fn add_poll(&mut self, program: &Program, site: SiteId, header: SiteId) {
        self.polls[site as usize] = true;
        let form = |site: SiteId| {
            (
                program.site(site).mnemonic(),
                program.site(site).modifiers(),
            )
        };
        let before = (header.saturating_sub(PEELED)..header)
            .rev()
            .take_while(|&earlier| !program.action(earlier).is_barrier());
        if let Some(peeled) = before
            .into_iter()
            .find(|&earlier| form(earlier) == form(site))
        {
            self.polls[peeled as usize] |= decides_branch(program, peeled, peeled + 1..header);
        }
    }
}

/// The sites from which one of `open` is reached without passing `barrier`, and those themselves.
fn leading_to(from: &[Vec<SiteId>], mut open: Vec<SiteId>, barrier: SiteId) -> Vec<SiteId> {
    let mut found: foldhash::HashSet<SiteId> = open.iter().copied().collect();
    while let Some(site) = open.pop() {
        if site != barrier {
            open.extend(
                from[site as usize]
                    .iter()
                    .filter(|&&earlier| found.insert(earlier)),
            );
        }
    }
    found.into_iter().collect()
}

fn overlap(some: &[Span], others: &[Span]) -> bool {
    some.iter()
        .any(|one| others.iter().any(|other| one.overlaps(*other)))
}

/// Registers that are written join the set, or leave it.
fn spread(set: &mut Vec<Span>, written: &[Span], joins: bool) {
    let single = |span: &Span| {
        span.numbers()
            .map(|first| Span {
                first,
                count: 1,
                half: None,
            })
            .collect::<Vec<_>>()
    };
    *set = set
        .iter()
        .flat_map(single)
        .filter(|span| !overlap(&[*span], written))
        .collect();
    set.extend(written.iter().filter(|_| joins));
}

/// Whether a branch among `following` depends on what `site` has read.
fn decides_branch(
    program: &Program,
    site: SiteId,
    mut following: impl Iterator<Item = SiteId>,
) -> bool {
    let mut dependent = program.facts(site).writes.clone();
    following.any(|next| {
        let facts = program.facts(next);
        let depends = overlap(&facts.reads, &dependent);
        spread(&mut dependent, &facts.writes, depends);
        depends && matches!(program.action(next), Action::Branch { .. })
    })
}
