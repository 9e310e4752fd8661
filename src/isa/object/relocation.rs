//! Doing the linker's and the loader's work, so that calls and tables point where they should.

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::{Rela, SectionHeader};
use object::{LittleEndian as LE, SectionIndex};

use super::Image;
use super::elf::{Layout, is_loaded};
use crate::isa::error::Fault;

/// Where symbols of other files are taken to be: outside any image.
pub const UNDEFINED: u64 = 0x7ead_0000_0000;

const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
const ABS64: u32 = 3;
const REL32: u32 = 4;
const REL64: u32 = 5;
const ABS32: u32 = 6;
const GOTPCREL: u32 = 7;
const GOTPCREL32_LO: u32 = 8;
const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;
const RELATIVE64: u32 = 13;
const REL16: u32 = 14;

pub(super) struct Relocation {
    kind: u32,
    address: u64,
    /// In a relocatable file, the bytes from there to the section's end.
    bytes: Option<Range<usize>>,
    symbol: u64,
    addend: i64,
}

pub(super) fn read(layout: &Layout<'_>) -> Result<Vec<Relocation>, Fault> {
    let mut relocations = Vec::new();
    let mut tables = HashMap::new();
    for section in layout.sections.iter() {
        // A linked file may keep the relocations that the linker has applied.
        let is_pending = layout.is_relocatable || is_loaded(section);
        let Some((entries, link)) = section.rela(LE, layout.file)?.filter(|_| is_pending) else {
            continue;
        };
        let table = tables
            .entry(link.0)
            .or_insert_with(|| layout.sections.symbol_table_by_index(LE, layout.file, link));
        let (mut base, mut patched) = (0, None);
        if layout.is_relocatable {
            let index = SectionIndex(section.sh_info(LE) as usize);
            patched = Some(layout.range(layout.sections.section(index)?)?);
            base = layout.addresses[index.0];
        }
        for entry in entries {
            let offset = entry.r_offset(LE);
            let symbol = match entry.symbol(LE, false) {
                Some(index) => layout.address_of(table.as_ref().map_err(|error| *error)?, index)?,
                None => Some(0),
            };
            relocations.push(Relocation {
                kind: entry.r_type(LE, false).0,
                address: base.wrapping_add(offset),
                bytes: patched
                    .as_ref()
                    .map(|all| all.start.saturating_add(offset as usize)..all.end),
                symbol: symbol.unwrap_or(UNDEFINED),
                addend: entry.r_addend(LE),
            });
        }
    }
    Ok(relocations)
}

pub(super) fn apply(relocations: &[Relocation], image: &mut Image) {
    let (table_address, mut table) = (image.end(), Vec::new());
    for relocation in relocations {
        let mut symbol = relocation.symbol;
        if matches!(relocation.kind, GOTPCREL | GOTPCREL32_LO | GOTPCREL32_HI) {
            // The two halves of an address come in a row, and must name one entry.
            if table.last() != Some(&symbol) {
                table.push(symbol);
            }
            symbol = table_address.wrapping_add(8 * (table.len() as u64 - 1));
        }
        let absolute = symbol.wrapping_add_signed(relocation.addend);
        let relative = absolute.wrapping_sub(relocation.address);
        let (value, width) = match relocation.kind {
            ABS32_LO | ABS32 => (absolute, 4),
            ABS32_HI => (absolute >> 32, 4),
            ABS64 | RELATIVE64 => (absolute, 8),
            REL32 | REL32_LO | GOTPCREL | GOTPCREL32_LO => (relative, 4),
            REL32_HI | GOTPCREL32_HI => (relative >> 32, 4),
            REL64 => (relative, 8),
            REL16 => (relative.wrapping_sub(4) / 4, 2),
            _ => continue,
        };
        if matches!(relocation.kind, ABS64 | RELATIVE64)
            && image.position(relocation.address, 8).is_some()
        {
            image.pointers.push(absolute);
        }
        let bytes = relocation
            .bytes
            .clone()
            .or_else(|| image.position(relocation.address, width as u64));
        if let Some(bytes) = bytes.and_then(|range| image.bytes.get_mut(range)?.get_mut(..width)) {
            bytes.copy_from_slice(&value.to_le_bytes()[..width]);
        }
    }
    image.append_table(&table);
}
