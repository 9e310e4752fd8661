//! Makes a copy of a kernel and its functions, with probes between the instructions.
//!
//! The original stays as it is, so a launch or a workgroup that is not chosen runs at full speed. The
//! copy has a descriptor of its own, and uses only registers that the kernel leaves free. It computes
//! the original's addresses, and turns them into its own where it jumps.

use super::Subject;
use super::assembler::Source::{Literal, N, S};
use super::assembler::{CODE_END, NOP, s, test};
use super::pen::{Pen, Probe};
use super::survey::{Survey, is_get_pc};
use crate::emulator::registers::scalar::VCC;
use crate::emulator::step::{Action, Barrier, Halt, SiteId, Span};
use crate::isa::Family;
use crate::recording::dispatch::probed::{TERMS_AT, Terms};

/// The descriptor, the terms and the parameters. Code starts at a multiple of this.
pub const HEAD_WORDS: usize = 64;

/// Why a kernel gets no probes. The messages follow "since".
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the probes are for gfx942, gfx950, gfx1201 and gfx1250")]
    Processor,
    #[error("its code is assembly text or is not linked")]
    Unlinked,
    #[error("it leaves too few {0} registers free")]
    Registers(&'static str),
    #[error("its workgroups may span compute units that share no cache")]
    Split,
    #[error("no probe can follow `{0}`")]
    Instruction(String),
    #[error("with probes, a branch would not reach its target")]
    Reach,
    #[error("it has more than {0} accesses to LDS")]
    Sites(usize),
    #[error("its waves cannot tell their place in this launch")]
    Anonymous,
    #[error(
        "the runtime has loaded it in a way that leaves no probes, or two queues run it at once"
    )]
    Unswapped,
}

/// What follows the original's sections.
pub struct Copy {
    pub symbol: String,
    words: Vec<u32>,
    /// The words from which the copy's address must be taken away.
    distances: Vec<usize>,
}

impl Copy {
    pub fn bytes_at(&self, address: u64) -> Vec<u8> {
        let mut words = self.words.clone();
        for &at in &self.distances {
            words[at] = words[at].wrapping_sub(address as u32);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub fn code_bytes(&self) -> u64 {
        4 * (self.words.len() - HEAD_WORDS) as u64
    }
}

/// Words of the descriptor.
const ENTRY: usize = 4;
const RESOURCES_3: usize = 11;
const RESOURCES_1: usize = 12;

pub fn patch(
    subject: &Subject,
    survey: &Survey,
    terms: Terms,
    probe: &dyn Probe,
) -> Result<Copy, Refusal> {
    let (symbol, kernel) = (subject.symbol, subject.kernel);
    let mut head = subject.words(kernel.descriptor_address, 64);
    head.resize(TERMS_AT as usize / 4, 0);
    head.extend(terms.words());
    head.resize(HEAD_WORDS, 0);
    let name = symbol.name.clone();
    if terms.cell_bytes == 0 && survey.uncovered.is_empty() {
        (head[ENTRY], head[ENTRY + 1]) = (symbol.address as u32, u32::MAX);
        return Ok(Copy {
            symbol: name,
            words: head,
            distances: vec![ENTRY],
        });
    }
    (head[ENTRY], head[ENTRY + 1]) = (4 * HEAD_WORDS as u32, 0);
    let (scalars, vectors) = reserve(subject, probe.registers(), &mut head)?;
    let mut pen = Pen::new(survey, !kernel.descriptor.wave32, scalars, vectors);
    // Firmware that does not preload arguments starts in a header, which branches to its own end.
    pen.words = [
        head,
        subject.words(symbol.address, kernel.entry - symbol.address),
    ]
    .concat();
    pen.prologue(terms.engine, &kernel.descriptor, kernel.entry, probe);
    let mut writer = Writer {
        subject,
        pen,
        branches: Vec::new(),
        jumps: Vec::new(),
    };
    let mut starts = vec![0; survey.lds.len()];
    for site in survey.sites() {
        starts[site as usize] = writer.pen.words.len();
        probe.before(&mut writer.pen, site);
        if matches!(survey.program.action(site), Action::End) {
            writer.pen.epilogue(probe);
        }
        writer.copy(site)?;
        probe.after(&mut writer.pen, site);
    }
    let Writer {
        mut pen,
        branches,
        jumps,
        ..
    } = writer;
    for (branch, target) in branches {
        pen.aim(branch, starts[target as usize])
            .ok_or(Refusal::Reach)?;
    }
    for (literal, target) in jumps {
        pen.words[literal] = pen.words[literal].wrapping_add(4 * starts[target as usize] as u32);
    }
    // The hardware fetches ahead.
    let (length, fill) = (
        pen.words.len().next_multiple_of(HEAD_WORDS) + 4 * HEAD_WORDS,
        if pen.is_gfx12() { CODE_END } else { NOP },
    );
    pen.words.resize(length, fill);
    Ok(Copy {
        symbol: name,
        words: std::mem::take(&mut pen.words),
        distances: pen.distances,
    })
}

/// Returns the first scalar and the first vector register of the probes, and asks for them in the descriptor.
fn reserve(
    subject: &Subject,
    (scalars, vectors): (u8, u16),
    head: &mut [u32],
) -> Result<(u8, u16), Refusal> {
    let (program, descriptor) = (&subject.runner.program, &subject.kernel.descriptor);
    let (family, vectors) = (program.family, u32::from(vectors));
    let spans = program.ids().flat_map(|site| {
        program
            .facts(site)
            .reads
            .iter()
            .chain(&program.facts(site).writes)
    });
    let used = spans
        .filter(|span| span.first < VCC.into())
        .map(|span: &Span| span.numbers().end)
        .max();
    let first_scalar = if family >= Family::Rdna4 { VCC } else { 102 } - scalars;
    if used.unwrap_or(0) > first_scalar.into() {
        return Err(Refusal::Registers("scalar"));
    }
    let allocated = descriptor.allocated_vgprs;
    let granule = allocated / (head[RESOURCES_1] % 64 + 1);
    let total = (allocated + vectors).next_multiple_of(granule);
    let mut first_vector = allocated;
    if family < Family::Rdna4 {
        // The accumulators follow the vector registers, and move up.
        first_vector = 4 * (head[RESOURCES_3] % 64 + 1);
        head[RESOURCES_3] = head[RESOURCES_3] & !63 | ((first_vector + vectors) / 4 - 1) & 63;
        head[RESOURCES_1] = head[RESOURCES_1] & !(15 << 6) | 13 << 6;
    }
    head[RESOURCES_1] = head[RESOURCES_1] & !63 | (total / granule - 1) & 63;
    let target = &subject.runner.object.target;
    let core = crate::catalog::gpu::Core::of_processor(&target.name).unwrap_or(family.core());
    let unit = core
        .wgp
        .as_ref()
        .filter(|_| descriptor.wgp_mode)
        .unwrap_or(&core.unit);
    let items = subject
        .kernel
        .metadata
        .max_flat_workgroup_size
        .unwrap_or(1024);
    let width = if family >= Family::Rdna4 {
        descriptor.wave_size() / 32
    } else {
        1
    };
    let waves = items.div_ceil(descriptor.wave_size()).div_ceil(unit.simds);
    let fits = waves * (total * width).next_multiple_of(core.vgprs.granule) <= core.vgprs.count;
    match fits && first_vector + vectors <= 256 {
        true => Ok((first_scalar, first_vector as u16)),
        false => Err(Refusal::Registers("vector")),
    }
}

struct Writer<'a> {
    subject: &'a Subject<'a>,
    pen: Pen<'a>,
    /// The words that wait for a site's place: branches, and the literals of jumps.
    branches: Vec<(usize, SiteId)>,
    jumps: Vec<(usize, SiteId)>,
}

impl Writer<'_> {
    fn copy(&mut self, id: SiteId) -> Result<(), Refusal> {
        let (subject, pen) = (self.subject, &mut self.pen);
        let (site, action) = (
            subject.runner.program.site(id),
            subject.runner.program.action(id),
        );
        let mut words = subject.words(site.address, site.size().into());
        let refusal = || Refusal::Instruction(site.text().to_owned());
        let is_named_barrier = |barrier: &Barrier| {
            !matches!(
                barrier,
                Barrier::Meet
                    | Barrier::Signal {
                        number: Some(0),
                        ..
                    }
                    | Barrier::Wait { is_named: false }
            )
        };
        match action {
            Action::Halt(Halt::Unknown) => return Err(refusal()),
            Action::Barrier(barrier) if is_named_barrier(barrier) => return Err(refusal()),
            // A probe would break a clause, and needs its registers to the end.
            _ if site.mnemonic() == "s_clause" || site.text().contains("DEALLOC_VGPRS") => {}
            _ if subject.left_out.contains(&id) => {}
            _ if site.branch_target().is_some() => {
                let target = site
                    .branch_target()
                    .and_then(|address| subject.runner.program.at(address));
                self.branches
                    .push((pen.words.len(), target.ok_or_else(refusal)?));
                pen.words.extend(words);
            }
            Action::Branch { target, .. } => {
                self.branches.push((pen.branch(test::ALWAYS), *target))
            }
            Action::Jump { .. } => self.jump(id, words[0]),
            _ if is_get_pc(site) => {
                pen.words.extend(&words);
                let (pair, here) = ((words[0] >> 16 & 127) as u8, pen.words.len());
                pen.probe(id + 1, |pen| pen.point_back(pair, here, site.end()));
            }
            _ => {
                if subject.narrowed == Some(id) {
                    pen.narrow(&mut words);
                }
                pen.words.extend(words);
            }
        }
        Ok(())
    }

    /// An address in the original becomes that of its copy. Any other, such as that of a return, stays.
    fn jump(&mut self, id: SiteId, word: u32) {
        let (pair, distance, program) = (
            self.pen.mask,
            self.pen.temporary,
            &self.subject.runner.program,
        );
        let (targets, jumps) = (self.pen.survey.targets_of(id), &mut self.jumps);
        self.pen.probe(id, |pen| {
            let here = pen.get_pc(pair);
            pen.scalar(s::SUB, distance, S(word as u8), S(pair));
            for target in targets {
                pen.compare(
                    test::EQUAL,
                    S(distance),
                    Literal(program.site(target).address as u32),
                );
                pen.note_distance(here);
                pen.scalar(
                    s::SELECT,
                    distance,
                    Literal((4 * here as u32).wrapping_neg()),
                    S(distance),
                );
                jumps.push((pen.words.len() - 1, target));
            }
            let sign = pen.saved;
            pen.scalar(s::SIGNED_RIGHT, sign, S(distance), N(31));
            pen.scalar(s::ADD, pair, S(pair), S(distance));
            pen.scalar(s::ADD_CARRY, pair + 1, S(pair + 1), S(sign));
        });
        self.pen.jump_like(word, pair);
    }
}
