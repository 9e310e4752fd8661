//! Reading assembly text into a code object, as an assembler and a linker together would.
//!
//! Instructions get their sizes and addresses, and labels and symbol expressions become numbers.
//! Macros and conditionals are refused, since a count without them would be wrong.

mod expression;
mod listing;
mod source;
mod symbols;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use source::{bundled_parts, decode_text, is_amdgpu};

use super::error::Fault;
use super::instruction::Opcodes;
use super::object::{Document, Image, LineRow, Lines, Segment};
use super::{Class, CodeObject, Descriptor, Family, Kernel, Origin, Site, Symbol, Target};
use listing::{Listing, SectionOffset, Statement};
use source::split_word;
use symbols::Symbols;

const LARGEST_DATA_BYTES: u64 = 256 << 20;

/// `arch` stands in where the text does not name its target.
pub(super) fn read(text: &str, origin: &Origin, arch: Option<&str>) -> Result<CodeObject, Fault> {
    let (code, document) = split_off_metadata(text)?;
    let target = target(&code, &document, arch)?;
    let listing = listing::read(code.into_iter(), target.family)?;
    let values = Symbols::new(&listing);
    let mut image = image(&listing, &values)?;
    let mut symbols = functions(&listing, &values)?;
    attach_kernels(&mut symbols, document, &listing, &values, target.family)?;
    let (mut opcodes, table_address) = (Opcodes::default(), image.end());
    let link = |statement| {
        site(
            statement,
            &values,
            table_address,
            &mut opcodes,
            target.family,
        )
    };
    let mut sites: Vec<Site> = listing.statements.iter().map(link).collect();
    let lines = lines(&listing, &sites);
    sites.sort_by_key(|site| site.address);
    image.append_table(&values.into_table());
    Ok(CodeObject {
        origin: origin.clone(),
        target,
        symbols,
        image,
        lines,
        written: Some(sites),
    })
}

type NumberedLines<'a> = Vec<(usize, &'a str)>;

fn split_off_metadata(text: &str) -> Result<(NumberedLines<'_>, Document), Fault> {
    let (mut code, mut document, mut yaml) = (Vec::new(), Document::default(), None::<String>);
    for (index, line) in text.lines().enumerate() {
        match (split_word(line.trim_start()).0, &mut yaml) {
            (".amdgpu_metadata", None) => yaml = Some(String::new()),
            (".end_amdgpu_metadata", Some(_)) => {
                document.append(Document::from_yaml(&yaml.take().unwrap_or_default())?);
            }
            (_, Some(yaml)) => yaml.extend([line, "\n"]),
            (_, None) => code.push((index, line)),
        }
    }
    match yaml {
        Some(_) => Err(Fault::damaged("it ends inside its metadata")),
        None => Ok((code, document)),
    }
}

fn target(
    code: &NumberedLines<'_>,
    document: &Document,
    arch: Option<&str>,
) -> Result<Target, Fault> {
    let directive = code.iter().find_map(|(_, line)| {
        line.trim_start()
            .strip_prefix(".amdgcn_target")?
            .split('"')
            .nth(1)
    });
    let name = directive
        .or(document.target.as_deref())
        .or(arch)
        .ok_or_else(|| {
            Fault::Unsupported(
                "it has no .amdgcn_target line; name its processor with --arch".into(),
            )
        })?;
    Target::parse(name)
        .ok_or_else(|| Fault::Unsupported(format!("its target, {name}, is not known")))
}

fn image(listing: &Listing, values: &Symbols<'_>) -> Result<Image, Fault> {
    let mut stored_sizes = vec![0; listing.sections.len()];
    for datum in &listing.data {
        stored_sizes[datum.place.section] = datum.place.offset + datum.width as u64;
    }
    if stored_sizes.iter().sum::<u64>() > LARGEST_DATA_BYTES {
        let limit = LARGEST_DATA_BYTES >> 20;
        return Err(Fault::Unsupported(format!(
            "it has more than {limit} MiB of data"
        )));
    }
    let (mut segments, mut end) = (Vec::new(), 0);
    for (index, (section, stored)) in listing.sections.iter().zip(stored_sizes).enumerate() {
        let address = values.address(SectionOffset {
            section: index,
            offset: 0,
        });
        segments.push(Segment {
            address,
            size: section.size,
            stored: end..end + stored as usize,
        });
        end += stored as usize;
    }
    let mut bytes = vec![0; end];
    for datum in &listing.data {
        let value = datum
            .value
            .as_ref()
            .map_or_else(|text| values.value(text), |&value| Some(value));
        let start = segments[datum.place.section].stored.start + datum.place.offset as usize;
        bytes[start..][..datum.width]
            .copy_from_slice(&value.unwrap_or(0).to_le_bytes()[..datum.width]);
    }
    Ok(Image::new(bytes, segments))
}

/// A function runs to its `.Lfunc_end` label or `.size`, or else to the next function.
fn functions(listing: &Listing, values: &Symbols<'_>) -> Result<Vec<Symbol>, Fault> {
    let names: BTreeSet<&String> = listing
        .functions
        .iter()
        .chain(listing.descriptors.keys())
        .collect();
    let starts = names
        .iter()
        .filter_map(|&name| Some((name, *listing.labels.get(name)?)));
    let starts: Vec<(&String, SectionOffset)> = starts.collect();
    let ends = listing
        .ends
        .iter()
        .filter(|(name, _)| name.as_ref().is_none_or(|name| names.contains(name)));
    let places = starts
        .iter()
        .map(|(_, place)| place)
        .chain(ends.map(|(_, place)| place));
    let bounds: BTreeSet<u64> = places.map(|place| values.address(*place)).collect();
    let is_compiled = listing
        .labels
        .keys()
        .any(|label| label.starts_with(".Lfunc_"));
    let mut symbols = Vec::new();
    for (name, place) in starts {
        let address = values.address(place);
        let to_section_end = listing.sections[place.section].size - place.offset;
        let bound = bounds
            .range(address + 1..=address + to_section_end.max(1))
            .next();
        if bound.is_none() && (is_compiled || !ends_in_branch(listing, place.section)) {
            return Err(Fault::damaged(format_args!(
                "it ends inside the function {name}"
            )));
        }
        let size = bound.map_or(to_section_end, |bound| bound - address);
        symbols.push(Symbol {
            name: name.clone(),
            address,
            size,
            kernel: None,
        });
    }
    symbols.sort_by_key(|symbol| symbol.address);
    Ok(symbols)
}

fn ends_in_branch(listing: &Listing, section: usize) -> bool {
    let mut last_first = listing.statements.iter().rev();
    let last =
        last_first.find(|it| it.place.section == section && it.instruction.class() != Class::Other);
    last.is_some_and(|last| last.instruction.class() == Class::Branch)
}

fn attach_kernels(
    symbols: &mut [Symbol],
    document: Document,
    listing: &Listing,
    values: &Symbols<'_>,
    family: Family,
) -> Result<(), Fault> {
    let descriptor = |symbol: &Symbol| {
        let fields: &HashMap<String, String> = listing.descriptors.get(&symbol.name)?;
        let directive = |key: &str| values.value(fields.get(key)?)?.try_into().ok();
        Some((Descriptor::from_directives(directive, family), 0))
    };
    Kernel::attach(symbols, document, family, descriptor)
}

fn site(
    statement: &Statement,
    values: &Symbols<'_>,
    table_address: u64,
    opcodes: &mut Opcodes,
    family: Family,
) -> Site {
    let (address, instruction) = (values.address(statement.place), &statement.instruction);
    if !statement.is_unresolved {
        return Site {
            address,
            instruction: instruction.clone(),
        };
    }
    let end = address + u64::from(instruction.size());
    let resolve = |operand: &str| {
        if instruction.has_relative_target() {
            return Some(values.value(operand)?.wrapping_sub(end as i64) / 4);
        }
        values.literal(operand, address + 4, table_address)
    };
    let linked = opcodes.written(instruction.text(), family, &resolve);
    Site {
        address,
        instruction: Arc::new(linked.with_size(instruction.size())),
    }
}

/// `sites` are in the order of the statements.
fn lines(listing: &Listing, sites: &[Site]) -> Lines {
    let rows = listing
        .statements
        .iter()
        .zip(sites)
        .filter_map(|(statement, site)| {
            let [file, line, column] = statement.source?;
            let file = listing.files.get(&file)?.clone();
            Some(LineRow {
                addresses: site.address..site.end(),
                file,
                line,
                column,
            })
        });
    Lines::from_rows(rows.collect())
}
