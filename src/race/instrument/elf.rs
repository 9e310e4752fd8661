//! Adds the copies to a linked code object: one section in a segment of its own, and their symbols.
//!
//! All that the file held stays at its place. The tables that grow are written anew at the end.

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, U16, U32, U64, pod};

use super::patcher::{Copy, HEAD_WORDS};
use crate::recording::dispatch::probed::SUFFIX;

const PAGE: u64 = 0x1000;
/// The distances from a copy to its original have 32 bits and a sign.
const LARGEST_IMAGE: u64 = 1 << 31;

pub fn is_linked(file: &[u8]) -> bool {
    FileHeader64::<LE>::parse(file).is_ok_and(|header| header.e_type(LE) == elf::ET_DYN)
}

/// Returns the offset and the size.
fn append(file: &mut Vec<u8>, bytes: &[u8], alignment: u64) -> (U64<LE>, U64<LE>) {
    let start = (file.len() as u64).next_multiple_of(alignment);
    file.resize(start as usize, 0);
    file.extend(bytes);
    (U64::new(LE, start), U64::new(LE, bytes.len() as u64))
}

fn add_name(names: &mut Vec<u8>, name: &str) -> U32<LE> {
    let start = names.len() as u32;
    names.extend(name.bytes().chain([0]));
    U32::new(LE, start)
}

/// `None` if the file's tables are damaged.
pub fn with_copies(original: &[u8], copies: &[Copy]) -> Option<Vec<u8>> {
    let mut header = *FileHeader64::<LE>::parse(original).ok()?;
    let mut segments: Vec<ProgramHeader64<LE>> = header.program_headers(LE, original).ok()?.into();
    let mut sections: Vec<SectionHeader64<LE>> = header.section_headers(LE, original).ok()?.into();
    let ends = segments
        .iter()
        .map(|it| it.p_vaddr(LE).saturating_add(it.p_memsz(LE)));
    let start = ends
        .max()
        .filter(|&end| end < LARGEST_IMAGE)?
        .next_multiple_of(PAGE);

    let of_kind = |kind| sections.iter().position(|it| it.sh_type(LE) == kind);
    let (own, text) = (of_kind(elf::SHT_SYMTAB), sections.len());
    let mut table = sections[own.or(of_kind(elf::SHT_DYNSYM))?];
    let mut strings = *sections.get(table.sh_link(LE) as usize)?;
    let mut symbols: Vec<Sym64<LE>> = table.data_as_array(LE, original).ok()?.into();
    let mut names = strings.data(LE, original).ok()?.to_vec();
    let (mut code, mut added) = (Vec::new(), Vec::new());
    for copy in copies {
        let (address, head) = (start + code.len() as u64, 4 * HEAD_WORDS as u64);
        let both = [
            (".kd", elf::STT_OBJECT, address, 64),
            ("", elf::STT_FUNC, address + head, copy.code_bytes()),
        ];
        for (ending, kind, address, bytes) in both.into_iter().filter(|it| it.3 > 0) {
            let mut symbol = Sym64::<LE> {
                st_name: add_name(&mut names, &format!("{}{SUFFIX}{ending}", copy.symbol)),
                st_value: U64::new(LE, address),
                st_size: U64::new(LE, bytes),
                ..*symbols.first()?
            };
            symbol.set_st_info(elf::STB_LOCAL, kind);
            pod::bytes_of_mut(&mut symbol.st_shndx).copy_from_slice(&(text as u16).to_le_bytes());
            added.push(symbol);
        }
        code.extend(copy.bytes_at(address));
    }
    (start + (code.len() as u64) < LARGEST_IMAGE && !code.is_empty()).then_some(())?;
    // Local symbols come first. The runtime does not look at them.
    table
        .sh_info
        .set(LE, table.sh_info(LE) + added.len() as u32);
    symbols.splice(1..1, added);

    let mut file = original.to_vec();
    let names_at = header.shstrndx(LE, original).ok()? as usize;
    let mut section_names = sections.get(names_at)?.data(LE, original).ok()?.to_vec();
    let is_code = |it: &&SectionHeader64<LE>| it.sh_flags(LE).0 & elf::SHF_EXECINSTR.0 != 0;
    let mut section = *sections.iter().find(is_code)?;
    (section.sh_offset, section.sh_size) = append(&mut file, &code, PAGE);
    (section.sh_name, section.sh_addr) = (
        add_name(&mut section_names, ".text.probed"),
        U64::new(LE, start),
    );
    sections.push(section);
    (table.sh_offset, table.sh_size) = append(&mut file, pod::bytes_of_slice(&symbols), 8);
    (strings.sh_offset, strings.sh_size) = append(&mut file, &names, 1);
    if let Some(own) = own {
        (sections[own], sections[table.sh_link(LE) as usize]) = (table, strings);
    } else {
        for (section, name) in [(&mut table, ".symtab"), (&mut strings, ".strtab")] {
            (section.sh_name, section.sh_addr) =
                (add_name(&mut section_names, name), U64::new(LE, 0));
            section.sh_flags = sections[0].sh_flags;
        }
        table.sh_type.set(LE, elf::SHT_SYMTAB);
        table.sh_link.set(LE, text as u32 + 2);
        sections.extend([table, strings]);
    }
    (sections[names_at].sh_offset, sections[names_at].sh_size) =
        append(&mut file, &section_names, 1);

    let is_loaded = |it: &ProgramHeader64<LE>| it.p_type(LE) == elf::PT_LOAD;
    segments.retain(|it| it.p_type(LE) != elf::PT_PHDR);
    let runs = segments
        .iter()
        .find(|it| is_loaded(it) && it.p_flags(LE).0 & elf::PF_X.0 != 0)?;
    let segment = ProgramHeader64 {
        p_offset: section.sh_offset,
        p_vaddr: section.sh_addr,
        p_paddr: section.sh_addr,
        p_filesz: section.sh_size,
        p_memsz: section.sh_size,
        ..*runs
    };
    segments.insert(segments.iter().rposition(is_loaded)? + 1, segment);
    header.e_phoff = append(&mut file, pod::bytes_of_slice(&segments), 8).0;
    header.e_shoff = append(&mut file, pod::bytes_of_slice(&sections), 8).0;
    header.e_phnum = U16::new(LE, segments.len().try_into().ok()?);
    header.e_shnum = U16::new(LE, sections.len().try_into().ok()?);
    file[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Some(file)
}
