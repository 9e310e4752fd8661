//! Reading a code object from its ELF file, linked or relocatable.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex};

use super::{
    CodeObject, Descriptor, Document, Image, Kernel, Lines, Origin, Segment, Symbol, extent,
    relocation,
};
use crate::isa::Target;
use crate::isa::error::Fault;

const NT_AMDGPU_METADATA: u32 = 32;
const OS_ABI_HSA: u8 = 64;
/// Where the first section of a relocatable file goes. DWARF takes address 0 for dead code.
const FIRST_ADDRESS: u64 = 0x1000;

pub(super) type Symbols<'a> = SymbolTable<'a, FileHeader64<LE>>;

/// The file's sections, each with an address.
pub(super) struct Layout<'a> {
    pub file: &'a [u8],
    pub sections: SectionTable<'a, FileHeader64<LE>>,
    pub is_relocatable: bool,
    /// By section index. 0 for a section that is not loaded.
    pub addresses: Vec<u64>,
}

pub fn read(file: Vec<u8>, origin: &Origin) -> Result<CodeObject, Fault> {
    let header = FileHeader64::<LE>::parse(&*file)?;
    let layout = Layout::new(header, &file)?;
    let document = layout.metadata()?;
    let target = target(header, &file, &document)?;
    let (mut symbols, descriptors) = layout.symbols()?;
    let lines = Lines::in_dwarf(layout.debug_sections());
    let segments = layout.segments()?;
    let relocations = relocation::read(&layout)?;
    let mut image = Image::new(file, segments);
    relocation::apply(&relocations, &mut image);
    // Assembly that was written by hand often has no .size.
    for index in 0..symbols.len() {
        if symbols[index].size == 0 {
            symbols[index].size = extent(&symbols, &image, symbols[index].address);
        }
    }
    Kernel::attach(&mut symbols, document, target.family, |symbol| {
        let address = *descriptors.get(&symbol.name)?;
        let bytes = image.stored(address, 64)?.first_chunk()?;
        Some((Descriptor::from_bytes(bytes, target.family), address))
    })?;
    Ok(CodeObject {
        origin: origin.clone(),
        target,
        symbols,
        image,
        lines,
        written: None,
    })
}

fn target(header: &FileHeader64<LE>, file: &[u8], document: &Document) -> Result<Target, Fault> {
    let (os_abi, abi_version, flags) = (file[7], file[8], header.e_flags(LE).0);
    if os_abi == OS_ABI_HSA && abi_version == 0 {
        let reason = "code object version 2 is not supported; compile it with ROCm 4 or later";
        return Err(Fault::Unsupported(reason.into()));
    }
    let named = || Target::parse(document.target.as_ref()?);
    Target::from_elf_flags(flags, abi_version)
        .or_else(named)
        .ok_or_else(|| {
            Fault::Unsupported(format!(
                "its processor, number {:#x}, is not known",
                flags & 0xff
            ))
        })
}

pub(super) fn is_loaded(section: &SectionHeader64<LE>) -> bool {
    section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0
}

impl<'a> Layout<'a> {
    fn new(header: &FileHeader64<LE>, file: &'a [u8]) -> Result<Self, Fault> {
        let sections = header.sections(LE, file)?;
        if sections.is_empty() {
            return Err(Fault::damaged("it has no section table"));
        }
        let is_relocatable = header.e_type(LE) == elf::ET_REL;
        let mut next = FIRST_ADDRESS;
        let place = |section: &SectionHeader64<LE>| match (is_loaded(section), is_relocatable) {
            (false, _) => 0,
            (true, false) => section.sh_addr(LE),
            (true, true) => {
                let address = next;
                next = (next.saturating_add(section.sh_size(LE)) | 0xff).saturating_add(1);
                address
            }
        };
        let addresses = sections.iter().map(place).collect();
        Ok(Self {
            file,
            sections,
            is_relocatable,
            addresses,
        })
    }

    /// The section's bytes in the file.
    pub fn range(&self, section: &SectionHeader64<LE>) -> Result<Range<usize>, Fault> {
        let size = section.data(LE, self.file)?.len();
        let start = if size == 0 {
            0
        } else {
            section.sh_offset(LE) as usize
        };
        Ok(start..start + size)
    }

    fn segments(&self) -> Result<Vec<Segment>, Fault> {
        let placed = self.sections.iter().zip(&self.addresses);
        let segment = |(section, &address): (&SectionHeader64<LE>, &u64)| {
            if address.checked_add(section.sh_size(LE)).is_none() {
                return Err(Fault::damaged("a section runs past the last address"));
            }
            Ok(Segment {
                address,
                size: section.sh_size(LE),
                stored: self.range(section)?,
            })
        };
        placed
            .filter(|(section, _)| is_loaded(section))
            .map(segment)
            .collect()
    }

    fn debug_sections(&self) -> HashMap<String, Range<usize>> {
        let named = |section| {
            let name = str::from_utf8(self.sections.section_name(LE, section).ok()?).ok()?;
            name.starts_with(".debug_").then_some(())?;
            Some((name.to_owned(), self.range(section).ok()?))
        };
        self.sections.iter().filter_map(named).collect()
    }

    fn metadata(&self) -> Result<Document, Fault> {
        let mut document = Document::default();
        for section in self.sections.iter() {
            let Some(mut notes) = section.notes(LE, self.file)? else {
                continue;
            };
            while let Some(note) = notes.next()? {
                if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    document.append(Document::from_message_pack(note.desc())?);
                }
            }
        }
        Ok(document)
    }

    /// `None` for a symbol that no section of this file defines.
    pub fn address_of(
        &self,
        table: &Symbols<'a>,
        index: SymbolIndex,
    ) -> Result<Option<u64>, Fault> {
        let symbol = table.symbol(index)?;
        let Some(section) = table.symbol_section(LE, symbol, index)? else {
            return Ok(None);
        };
        let base = self.addresses.get(section.0);
        let base =
            base.ok_or_else(|| Fault::damaged("a symbol is in a section that does not exist"))?;
        Ok(Some(
            symbol
                .st_value(LE)
                .wrapping_add(if self.is_relocatable { *base } else { 0 }),
        ))
    }

    /// The functions by address, and the addresses of the descriptors by kernel.
    fn symbols(&self) -> Result<(Vec<Symbol>, HashMap<String, u64>), Fault> {
        let (mut candidates, mut descriptors) = (Vec::new(), HashMap::new());
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.sections.symbols(LE, self.file, kind)?;
            for (index, symbol) in table.enumerate().skip(1) {
                let Some(address) = self.address_of(&table, index)? else {
                    continue;
                };
                let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?);
                let is_function = symbol.st_type() == elf::STT_FUNC;
                match name.strip_suffix(".kd").filter(|_| !is_function) {
                    Some(kernel) => drop(descriptors.insert(kernel.to_owned(), address)),
                    None => candidates.push((address, name, symbol.st_size(LE), is_function)),
                }
            }
        }
        candidates
            .retain(|(_, name, _, is_function)| *is_function || descriptors.contains_key(&**name));
        candidates.sort();
        candidates.dedup();
        let symbols = candidates
            .into_iter()
            .map(|(address, name, size, _)| Symbol {
                name: name.into_owned(),
                address,
                size,
                kernel: None,
            });
        Ok((symbols.collect(), descriptors))
    }
}
