//! What a capture must know of a code object: its kernels, and where its variables lie.

use std::ops::Range;

use foldhash::HashMap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSegment, ObjectSymbol};

use crate::profile::runtime::loaded::Loaded;
use crate::recording::dispatch::kernel_display_name;
use crate::recording::dispatch::probed::{PARAMETERS_AT, SUFFIX, TERMS_AT, Terms};

/// Where a descriptor has the size of the arguments.
const ARGUMENT_BYTES_AT: u64 = 8;
/// For old code, whose descriptors leave that open.
const USUAL_ARGUMENT_BYTES: u32 = 4096;

pub struct Kernel {
    pub symbol: String,
    /// Empty until it has had a launch.
    pub name: String,
    pub argument_bytes: u32,
    pub copy: Option<Probed>,
}

/// A kernel's copy with probes.
#[derive(Clone, Copy)]
pub struct Probed {
    /// Its address in the file.
    pub descriptor: u64,
    pub terms: Terms,
}

/// HIP copies and fills with kernels of its own.
pub fn is_the_runtimes(symbol: &str) -> bool {
    symbol.starts_with("__amd_rocclr_")
}

/// By the hash of the code object, and the descriptor's address in it.
#[derive(Default)]
pub struct Symbols(HashMap<String, HashMap<u64, Kernel>>);

impl Symbols {
    pub fn kernel_at(&mut self, code: &Loaded, descriptor: u64) -> Option<&Kernel> {
        let kernels = self.0.entry(code.hash().to_owned());
        let kernels = kernels.or_insert_with(|| kernels_in(&code.file).unwrap_or_default());
        let kernel = kernels.get_mut(&descriptor.wrapping_sub(code.base))?;
        if kernel.name.is_empty() {
            kernel.name = kernel_display_name(&kernel.symbol).into_owned();
        }
        Some(kernel)
    }
}

fn kernels_in(file: &[u8]) -> Option<HashMap<u64, Kernel>> {
    let elf = ElfFile64::<LE>::parse(file).ok()?;
    let stored = |address: u64, count| {
        elf.segments()
            .find_map(|it| it.data_range(address, count).ok()?)
    };
    let copies = HashMap::from_iter(elf.symbols().filter_map(|symbol| {
        let name = symbol
            .name()
            .ok()?
            .strip_suffix(".kd")?
            .strip_suffix(SUFFIX)?;
        let (descriptor, room) = (symbol.address(), PARAMETERS_AT - TERMS_AT);
        let terms = Terms::from_bytes(stored(descriptor.checked_add(TERMS_AT)?, room)?)?;
        Some((name, Probed { descriptor, terms }))
    }));
    let kernels = elf.dynamic_symbols().filter_map(|symbol| {
        let name = symbol.name().ok()?.strip_suffix(".kd")?;
        let place = symbol.address().checked_add(ARGUMENT_BYTES_AT)?;
        let declared = u32::from_le_bytes(*stored(place, 4)?.first_chunk()?);
        let kernel = Kernel {
            symbol: name.to_owned(),
            name: String::new(),
            copy: copies.get(name).copied(),
            argument_bytes: if declared == 0 {
                USUAL_ARGUMENT_BYTES
            } else {
                declared
            },
        };
        Some((symbol.address(), kernel))
    });
    Some(kernels.collect())
}

/// The loaded segments that may differ from the file.
pub fn variables(code: &Loaded) -> Vec<Range<u64>> {
    let Ok(elf) = ElfFile64::<LE>::parse(&*code.file) else {
        return Vec::new();
    };
    let is_writable = |it: &object::read::elf::ElfSegment64<'_, '_, LE>| {
        it.elf_program_header().p_flags(LE).0 & object::elf::PF_W.0 != 0
    };
    let placed = elf.segments().filter(is_writable).map(|segment| {
        let start = code.base.wrapping_add(segment.address());
        start..start.saturating_add(segment.size())
    });
    placed.collect()
}
