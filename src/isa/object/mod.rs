//! A code object as a loader would leave it: symbols, kernels and a relocated image.

mod descriptor;
mod elf;
mod image;
mod lines;
mod metadata;
mod relocation;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

pub use descriptor::Descriptor;
pub(super) use elf::read as read_elf;
pub(super) use image::{Image, Segment};
pub use lines::SourceLine;
pub(super) use lines::{LineRow, Lines};
pub(super) use metadata::Document;
pub use metadata::{Argument, Metadata, TritonLaunch};
pub use relocation::UNDEFINED;

use super::error::Fault;
use super::{Error, Family, Site, Target, llvm};

/// With preloaded arguments, the hardware skips this much of a kernel.
const PRELOAD_HEADER_BYTES: u64 = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: PathBuf,
    /// The archive member, the bundle entry id, or both with `/` between them. Empty when the
    /// file is no container.
    pub member: String,
}

impl Origin {
    pub(super) fn inside(&self, name: &str) -> Self {
        let separator = if self.member.is_empty() { "" } else { "/" };
        Self {
            file: self.file.clone(),
            member: format!("{}{separator}{name}", self.member),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.member.as_str() {
            "" => write!(f, "{}", self.file.display()),
            member => write!(f, "{} ({member})", self.file.display()),
        }
    }
}

/// A kernel or a function.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// As stored, not demangled.
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub kernel: Option<Kernel>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub metadata: Metadata,
    pub descriptor: Descriptor,
    /// Zero in assembly text.
    pub descriptor_address: u64,
    /// The address of the first instruction that runs.
    pub entry: u64,
    pub triton: Option<TritonLaunch>,
}

impl Kernel {
    /// Makes kernels of the symbols that have a descriptor. All that the metadata lists must.
    pub(super) fn attach(
        symbols: &mut [Symbol],
        document: Document,
        family: Family,
        descriptor: impl Fn(&Symbol) -> Option<(Descriptor, u64)>,
    ) -> Result<(), Fault> {
        let kernels = document.kernels.into_iter();
        let mut listed: HashMap<_, _> = kernels
            .map(|kernel| (kernel.function().to_owned(), kernel))
            .collect();
        for symbol in symbols {
            symbol.kernel = descriptor(symbol)
                .map(|it| Self::new(symbol, listed.remove(&symbol.name), it, family));
        }
        match listed.keys().min() {
            Some(name) => Err(Fault::damaged(format_args!(
                "kernel {name} has no code or no descriptor"
            ))),
            None => Ok(()),
        }
    }

    fn new(
        symbol: &Symbol,
        metadata: Option<Metadata>,
        (descriptor, descriptor_address): (Descriptor, u64),
        family: Family,
    ) -> Self {
        // gfx1250 preloads without a header.
        let has_header = descriptor.preload_dwords > 0 && family != Family::Gfx1250;
        Self {
            metadata: metadata.unwrap_or_else(|| Metadata::implied(&symbol.name, &descriptor)),
            entry: symbol
                .address
                .wrapping_add(PRELOAD_HEADER_BYTES * u64::from(has_header)),
            descriptor,
            descriptor_address,
            triton: None,
        }
    }
}

#[derive(Debug)]
pub struct CodeObject {
    pub origin: Origin,
    pub target: Target,
    /// By address.
    pub symbols: Vec<Symbol>,
    pub(super) image: Image,
    pub(super) lines: Lines,
    /// The instructions of assembly text, by address. A binary has them in its image.
    pub(super) written: Option<Vec<Site>>,
}

impl CodeObject {
    pub fn from_elf(file: Vec<u8>, origin: &Origin) -> Result<Self, Error> {
        elf::read(file, origin).map_err(|fault| fault.at(origin))
    }

    /// A kernel without a file, as the runtime makes its own: a descriptor, and code that follows it.
    pub fn bare(name: &str, bytes: Vec<u8>, target: Target) -> Option<Self> {
        let head: &[u8; 64] = bytes.first_chunk()?;
        let descriptor = Descriptor::from_bytes(head, target.family);
        let address = Descriptor::distance_to_code(head);
        let end = bytes.iter().rposition(|&byte| byte != 0)? as u64 / 4 * 4 + 4;
        let mut symbol = Symbol {
            name: name.to_owned(),
            address,
            size: end.checked_sub(address)?,
            kernel: None,
        };
        symbol.kernel = Some(Kernel::new(&symbol, None, (descriptor, 0), target.family));
        let whole = Segment {
            address: 0,
            size: bytes.len() as u64,
            stored: 0..bytes.len(),
        };
        Some(Self {
            origin: Origin::default(),
            target,
            symbols: vec![symbol],
            image: Image::new(bytes, vec![whole]),
            lines: Lines::in_dwarf(HashMap::new()),
            written: None,
        })
    }

    /// The kernel whose descriptor lies at this address.
    pub fn kernel_described_at(&self, address: u64) -> Option<(&Symbol, &Kernel)> {
        let mut bytes = [0; 64];
        self.read(address, &mut bytes).then_some(())?;
        let symbol = self.symbol_at(address.wrapping_add(Descriptor::distance_to_code(&bytes)))?;
        Some((symbol, symbol.kernel.as_ref()?))
    }

    pub fn kernels(&self) -> impl Iterator<Item = (&Symbol, &Kernel)> {
        self.symbols
            .iter()
            .filter_map(|symbol| Some((symbol, symbol.kernel.as_ref()?)))
    }

    /// The bytes of a binary, with its relocations applied.
    pub fn file(&self) -> &[u8] {
        &self.image.bytes
    }

    pub fn is_assembly(&self) -> bool {
        self.written.is_some()
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let after = self
            .symbols
            .partition_point(|symbol| symbol.address <= address);
        self.symbols[..after]
            .last()
            .filter(|symbol| address - symbol.address < symbol.size)
    }

    /// The symbol's instructions by address, without padding. Each call decodes them anew.
    pub fn instructions(&self, symbol: &Symbol) -> Result<Vec<Site>, Error> {
        let is_wave64 = match &symbol.kernel {
            Some(kernel) => !kernel.descriptor.wave32,
            None => self.is_all_wave64(),
        };
        self.instructions_in(symbol.address, symbol.size, is_wave64)
    }

    /// For a function that lost its symbol: the code up to the next symbol or the section's end.
    pub fn instructions_from(&self, address: u64) -> Result<Vec<Site>, Error> {
        let size = extent(&self.symbols, &self.image, address);
        self.instructions_in(address, size, self.is_all_wave64())
    }

    /// Fills `out` from the image, which is loaded at address 0. False if that lies outside it.
    pub fn read(&self, address: u64, out: &mut [u8]) -> bool {
        self.image.read(address, out)
    }

    /// The addresses of what is loaded, in their order.
    pub fn sections(&self) -> impl Iterator<Item = Range<u64>> {
        let segments = self.image.segments().iter();
        segments.map(|segment| segment.address..segment.end())
    }

    /// Whether the address lies in a function, or in a section that has functions.
    pub fn is_code(&self, address: u64) -> bool {
        let has_functions = |segment: &Segment| {
            let first = self
                .symbols
                .partition_point(|symbol| symbol.address < segment.address);
            self.symbols
                .get(first)
                .is_some_and(|symbol| symbol.address < segment.end())
        };
        self.symbol_at(address).is_some()
            || self.image.segment_at(address).is_some_and(has_functions)
    }

    /// The functions that tables point to, such as those of virtual methods.
    pub fn functions_in_data(&self) -> Vec<u64> {
        let mut functions = self.image.pointers.clone();
        functions.retain(|&address| self.is_code(address));
        functions
    }

    pub fn line(&self, address: u64) -> Option<SourceLine> {
        self.lines.find(address, &self.image.bytes)
    }

    /// For each address its line, then those of the calls that it was inlined into.
    pub fn frames(&self, addresses: impl Iterator<Item = u64>) -> Vec<Vec<SourceLine>> {
        self.lines.frames(addresses, &self.image.bytes)
    }

    fn is_all_wave64(&self) -> bool {
        self.kernels().next().is_some()
            && self.kernels().all(|(_, kernel)| !kernel.descriptor.wave32)
    }

    fn instructions_in(
        &self,
        address: u64,
        size: u64,
        is_wave64: bool,
    ) -> Result<Vec<Site>, Error> {
        if let Some(sites) = &self.written {
            let position = |address| sites.partition_point(|site| site.address < address);
            return Ok(sites[position(address)..position(address.saturating_add(size))].to_vec());
        }
        let code = self.image.stored(address, size).ok_or_else(|| {
            Fault::damaged(format_args!(
                "the function at {address:#x} lies outside its section"
            ))
            .at(&self.origin)
        })?;
        let mut sites = llvm::decode(code, address, &self.target, is_wave64, &self.origin)?;
        drop_padding(&mut sites, address);
        Ok(sites)
    }
}

/// The bytes from `address` to the next symbol or the end of the section.
fn extent(symbols: &[Symbol], image: &Image, address: u64) -> u64 {
    let next = symbols.get(symbols.partition_point(|symbol| symbol.address <= address));
    let to_section_end = image
        .segment_at(address)
        .map_or(0, |segment| segment.end() - address);
    next.map_or(to_section_end, |next| {
        to_section_end.min(next.address - address)
    })
}

/// Drops the fill of a kernarg preload header, and the fill at the end.
fn drop_padding(sites: &mut Vec<Site>, start: u64) {
    let is_fill = |site: &Site| site.text() == "s_nop 0";
    let header = sites.partition_point(|site| site.address - start < PRELOAD_HEADER_BYTES);
    if let Some(last) = sites[..header].iter().rposition(|site| !is_fill(site))
        && matches!(sites[last].mnemonic(), "s_branch" | "s_trap" | "s_endpgm")
    {
        sites.drain(last + 1..header);
    }
    while sites
        .last()
        .is_some_and(|site| is_fill(site) || site.text() == "s_code_end")
    {
        sites.pop();
    }
}
