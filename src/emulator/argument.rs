//! The values of a kernel's arguments, as `--args` spells them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use super::LaunchError;
use super::semantics::formats::F16;
use crate::isa;

const LARGEST_FILE: u64 = 1 << 30;
const LARGEST_BUFFER: u64 = 1 << 36;

/// One word of `--args`. Without a name it is for the argument after that of the word before.
#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    /// A name from the metadata, or a number from 1.
    pub name: Option<String>,
    pub value: Argument,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer(Buffer),
    Null,
    Integer(i128),
    Float(f64),
    /// The bytes of a structure that is passed by value.
    Bytes(File),
    Structure(Structure),
    /// Left to be guessed.
    Open,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    /// Every dword holds this, or with `is_wide` every second one.
    pub number: u32,
    pub is_wide: bool,
    /// By their offsets. A pointer takes 8 bytes, and a number 4.
    pub fields: BTreeMap<u32, Argument>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub fill: Fill,
    /// `None` if it has no end.
    pub bytes: Option<u64>,
}

/// What a buffer holds when the kernel starts.
#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    /// In every dword.
    Constant(u32),
    /// The 32-bit integers from 0 on, by this step.
    Iota(u32),
    /// The same bytes in every run.
    Random,
    /// Likewise, but below 2 in size and not tiny, whether read as singles, halves or brain floats.
    Floats,
    File(File),
}

impl From<Fill> for Argument {
    fn from(fill: Fill) -> Self {
        Self::Buffer(Buffer { fill, bytes: None })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub path: PathBuf,
    pub bytes: Arc<[u8]>,
}

impl File {
    fn read(path: &str) -> Result<Self, LaunchError> {
        let failed = |cause: &dyn fmt::Display| LaunchError(format!("cannot read {path}: {cause}"));
        let metadata = Path::new(path).metadata().map_err(|error| failed(&error))?;
        if !metadata.is_file() || metadata.len() > LARGEST_FILE {
            return Err(failed(&"give a regular file of at most 1 GiB"));
        }
        let bytes = std::fs::read(path).map_err(|error| failed(&error))?;
        Ok(Self {
            path: path.into(),
            bytes: bytes.into(),
        })
    }
}

impl FromStr for Given {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let named = text
            .split_once('=')
            .filter(|(name, _)| is_name(name.trim()));
        Ok(Self {
            name: named.map(|(name, _)| name.trim().to_owned()),
            value: named.map_or(text, |(_, value)| value).parse()?,
        })
    }
}

pub fn is_name(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "_.".contains(c))
}

impl FromStr for Argument {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let text = text.trim();
        match text.split_once('@') {
            Some(("", path)) => return File::read(path).map(Self::Bytes),
            Some((start, path)) if start.eq_ignore_ascii_case("buf:") => {
                let file = File::read(path)?;
                let bytes = Some(file.bytes.len() as u64);
                return Ok(Self::Buffer(Buffer {
                    fill: Fill::File(file),
                    bytes,
                }));
            }
            _ => {}
        }
        Self::spelled(&text.to_ascii_lowercase()).ok_or_else(|| {
            LaunchError(format!(
                "`{text}` is no argument; use buf, buf:iota, buf:random, buf:floats or buf:NUMBER, each with /BYTES for an end of up to 64 GiB, \
                 or buf:@FILE, null, a number, @FILE or fill:N for a structure, or _ to have it guessed"
            ))
        })
    }
}

impl Argument {
    fn spelled(text: &str) -> Option<Self> {
        if let Some(rest) = text.strip_prefix("buf") {
            let (fill, bytes) = match rest.split_once('/') {
                Some((fill, bytes)) => (
                    fill,
                    Some(
                        bytes
                            .parse()
                            .ok()
                            .filter(|&bytes| bytes <= LARGEST_BUFFER)?,
                    ),
                ),
                None => (rest, None),
            };
            let fill = match fill {
                "" => Fill::Constant(0),
                ":iota" => Fill::Iota(1),
                ":random" => Fill::Random,
                ":floats" => Fill::Floats,
                _ => match fill.strip_prefix(":iota:") {
                    Some(step) => Fill::Iota(step.parse().ok()?),
                    None => Fill::Constant(Self::number(fill.strip_prefix(':')?)?.dword()?),
                },
            };
            return Some(Self::Buffer(Buffer { fill, bytes }));
        }
        if let Some((kind @ ("fill" | "fill64"), rest)) = text.split_once(':') {
            let mut parts = rest.split('+');
            let number = Self::number(parts.next()?)?.dword()?;
            let field = |part: &str| {
                let (offset, value) = part.split_once('=')?;
                Some((offset.parse().ok()?, Self::spelled(value)?))
            };
            let fields = parts.map(field).collect::<Option<_>>()?;
            return Some(Self::Structure(Structure {
                number,
                is_wide: kind == "fill64",
                fields,
            }));
        }
        match text {
            "null" => Some(Self::Null),
            "_" => Some(Self::Open),
            _ => Self::number(text),
        }
    }

    fn number(text: &str) -> Option<Self> {
        match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16).ok().map(Self::Integer),
            None => text
                .parse()
                .map(Self::Integer)
                .or(text.parse().map(Self::Float))
                .ok(),
        }
    }

    fn dword(&self) -> Option<u32> {
        match *self {
            Self::Integer(number) if (i32::MIN.into()..=u32::MAX.into()).contains(&number) => {
                Some(number as u32)
            }
            Self::Float(number) => Some((number as f32).to_bits()),
            _ => None,
        }
    }

    /// It, and the fields of a structure.
    pub fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Structure(structure) => structure.fields.values_mut().collect(),
            other => vec![other],
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Buffer(Buffer { fill, bytes }) => {
                match fill {
                    Fill::Constant(0) => out.write_str("buf"),
                    Fill::Constant(number) => write!(out, "buf:{number}"),
                    Fill::Iota(1) => out.write_str("buf:iota"),
                    Fill::Iota(step) => write!(out, "buf:iota:{step}"),
                    Fill::Random => out.write_str("buf:random"),
                    Fill::Floats => out.write_str("buf:floats"),
                    Fill::File(file) => return write!(out, "buf:@{}", file.path.display()),
                }?;
                bytes.map_or(Ok(()), |bytes| write!(out, "/{bytes}"))
            }
            Self::Null => out.write_str("null"),
            Self::Integer(number) => write!(out, "{number}"),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Bytes(file) => write!(out, "@{}", file.path.display()),
            Self::Structure(Structure {
                number,
                is_wide,
                fields,
            }) => {
                write!(out, "fill{}:{number}", if *is_wide { "64" } else { "" })?;
                fields
                    .iter()
                    .try_for_each(|(offset, value)| write!(out, "+{offset}={value}"))
            }
            Self::Open => out.write_str("_"),
        }
    }
}

/// What the metadata says that an argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Pointer,
    LdsOffset,
    Integer,
    Float,
    /// As wide as a number. HIP's metadata does not say of which kind.
    Untyped,
    Structure,
}

impl Slot {
    pub fn of(declared: &isa::Argument) -> Self {
        let type_name = declared
            .type_name
            .as_deref()
            .map(|name| name.trim_start_matches("unsigned "));
        match (declared.value_kind.as_str(), declared.size, type_name) {
            ("dynamic_shared_pointer", ..) => Self::LdsOffset,
            ("by_value", 2 | 4 | 8, Some("half" | "float" | "double")) => Self::Float,
            (
                "by_value",
                1 | 2 | 4 | 8,
                Some("char" | "uchar" | "short" | "ushort" | "int" | "uint" | "long" | "ulong"),
            ) => Self::Integer,
            ("by_value", 1 | 2 | 4 | 8, _) => Self::Untyped,
            (kind, 8, _) if kind != "by_value" => Self::Pointer,
            _ => Self::Structure,
        }
    }

    fn wanted(self, size: u32) -> String {
        match self {
            Self::Pointer => "a pointer; give buf, buf:iota, buf:random, buf:@FILE or null".into(),
            Self::LdsOffset => "a pointer to dynamic LDS; give its offset in bytes".into(),
            Self::Integer => format!("an integer of {} bits", 8 * size),
            Self::Float => format!("a float of {} bits", 8 * size),
            Self::Untyped => format!("a number of {} bits", 8 * size),
            Self::Structure => {
                format!("a structure; give @FILE with its {size} bytes, fill:N or _")
            }
        }
    }
}

impl Argument {
    /// The bytes of argument number `index`, if this value suits its declaration. `place` gives the
    /// address of a buffer, which for a field comes with the field's offset.
    pub fn bytes(
        &self,
        index: usize,
        declared: &isa::Argument,
        place: &mut dyn FnMut(&Buffer, Option<u32>) -> u64,
    ) -> Result<Vec<u8>, LaunchError> {
        let (slot, size) = (Slot::of(declared), declared.size as usize);
        let width = declared.size.min(8) * 8;
        let takes_pointer = slot == Slot::Pointer || (slot == Slot::Untyped && size == 8);
        let takes_float = matches!(slot, Slot::Float | Slot::Untyped) && size > 1;
        let as_float = |number: f64| match width {
            16 => F16.nearest(number).into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        let bits = match *self {
            Self::Bytes(ref file) if file.bytes.len() == size => return Ok(file.bytes.to_vec()),
            Self::Structure(ref structure) if slot != Slot::Pointer => {
                match structure.bytes(size, place) {
                    Some(bytes) => return Ok(bytes),
                    None => None,
                }
            }
            Self::Buffer(ref buffer) if takes_pointer => Some(place(buffer, None)),
            Self::Null if takes_pointer => Some(0),
            Self::Float(number) if takes_float => Some(as_float(number)),
            Self::Integer(number) if slot == Slot::Float => Some(as_float(number as f64)),
            Self::Integer(number) if !matches!(slot, Slot::Pointer | Slot::Structure) => {
                (-(1 << width) / 2..1 << width)
                    .contains(&number)
                    .then_some(number as u64)
            }
            _ => None,
        };
        let bits = bits.ok_or_else(|| {
            let name = [&declared.type_name, &declared.name]
                .into_iter()
                .flatten()
                .map(String::as_str);
            let name = name.collect::<Vec<_>>().join(" ");
            let name = if name.is_empty() {
                name
            } else {
                format!(" ({name})")
            };
            LaunchError(format!(
                "argument {}{name} cannot be `{self}`: it is {}",
                index + 1,
                slot.wanted(declared.size)
            ))
        })?;
        Ok(bits.to_le_bytes().into_iter().take(size).collect())
    }
}

impl Structure {
    /// `None` if a field lies beyond `size`, or is no pointer or number.
    fn bytes(
        &self,
        size: usize,
        place: &mut dyn FnMut(&Buffer, Option<u32>) -> u64,
    ) -> Option<Vec<u8>> {
        let pair = u64::from(self.number) * if self.is_wide { 1 } else { 0x1_0000_0001 };
        let mut bytes = Vec::from_iter(pair.to_le_bytes().into_iter().cycle().take(size));
        for (&offset, value) in &self.fields {
            let (bits, length) = match value {
                Argument::Buffer(buffer) => (place(buffer, Some(offset)), 8),
                Argument::Null => (0, 8),
                number => (number.dword()?.into(), 4),
            };
            bytes
                .get_mut(offset as usize..)?
                .get_mut(..length)?
                .copy_from_slice(&bits.to_le_bytes()[..length]);
        }
        Some(bytes)
    }
}
