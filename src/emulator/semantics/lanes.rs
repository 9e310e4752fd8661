//! Which lane each lane reads under DPP, `ds_swizzle` and transposing loads.

use crate::isa::{Family, Instruction, ModifierValue};

/// For each lane, the lane that it reads, if that one exists.
pub type LaneMap = [Option<u8>; 64];

fn map(from: impl Fn(i64) -> Option<i64>) -> Option<LaneMap> {
    let valid = |lane: &i64| (0..64).contains(lane);
    Some(std::array::from_fn(|lane| {
        from(lane as i64).filter(valid).map(|lane| lane as u8)
    }))
}

/// A pattern within each row of 16 lanes.
fn in_rows(from: impl Fn(i64) -> i64) -> Option<LaneMap> {
    map(|lane| {
        let source = from(lane & 15);
        (0..16).contains(&source).then_some((lane & !15) | source)
    })
}

/// A pattern that repeats in groups as long as the list.
fn in_groups(list: &[i64]) -> Option<LaneMap> {
    let size = list.len() as i64;
    map(|lane| Some(lane - lane % size + (list[(lane % size) as usize] & (size - 1))))
}

pub fn dpp(instruction: &Instruction) -> Option<LaneMap> {
    instruction
        .modifiers()
        .iter()
        .find_map(|modifier| match (&*modifier.name, &modifier.value) {
            ("quad_perm", ModifierValue::List(list)) if list.len() == 4 => in_groups(list),
            ("dpp8", ModifierValue::List(list)) if list.len() == 8 => in_groups(list),
            ("row_mirror", _) => in_rows(|i| 15 - i),
            ("row_half_mirror", _) => in_rows(|i| i ^ 7),
            (name, &ModifierValue::Int(n @ 0..32)) => dpp_with_count(name, n),
            _ => None,
        })
}

fn dpp_with_count(name: &str, n: i64) -> Option<LaneMap> {
    match (name, n) {
        ("row_shl", _) => in_rows(|i| i + n),
        ("row_shr", _) => in_rows(|i| i - n),
        ("row_ror", _) => in_rows(|i| (i - n) & 15),
        ("row_share" | "row_newbcast", _) => in_rows(|_| n),
        ("row_xmask", _) => in_rows(|i| i ^ n),
        ("wave_shl", 1) => map(|lane| Some(lane + 1)),
        ("wave_shr", 1) => map(|lane| Some(lane - 1)),
        ("wave_rol", 1) => map(|lane| Some((lane + 1) & 63)),
        ("wave_ror", 1) => map(|lane| Some((lane - 1) & 63)),
        ("row_bcast", 15) => map(|lane| Some((lane & !15) - 1)),
        ("row_bcast", 31) => map(|lane| (lane >= 32).then_some(31)),
        _ => None,
    }
}

/// The lanes that DPP's `row_mask` and `bank_mask` let write.
pub fn dpp_enabled(instruction: &Instruction) -> u64 {
    let [rows, banks] =
        ["row_mask", "bank_mask"].map(|name| instruction.number(name).unwrap_or(15));
    let enabled = (0..64).filter(|lane| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 != 0);
    enabled.fold(0, |mask, lane| mask | 1 << lane)
}

pub fn swizzle(offset: Option<&ModifierValue>) -> Option<LaneMap> {
    match offset {
        None => masked(0, 0, 0),
        Some(&ModifierValue::Int(n @ 0..0x8000)) => masked(n & 31, n >> 5 & 31, n >> 10),
        Some(&ModifierValue::Int(n @ 0x8000..0xc000)) => in_groups(&[n, n >> 2, n >> 4, n >> 6]),
        Some(&ModifierValue::Int(n @ 0xc000..0xe000)) => rotated(n >> 10 & 1, n >> 5 & 31, n & 31),
        Some(ModifierValue::Text(text)) => named_swizzle(text),
        Some(_) => None,
    }
}

fn named_swizzle(text: &str) -> Option<LaneMap> {
    let (mode, rest) = text
        .strip_prefix("swizzle(")?
        .strip_suffix(')')?
        .split_once(',')?;
    if mode == "BITMASK_PERM" {
        let letters = rest.trim().trim_matches('"');
        let bits = |set: &str| {
            letters
                .chars()
                .take(5)
                .fold(0, |all, c| all << 1 | i64::from(set.contains(c)))
        };
        return masked(bits("pi"), bits("1"), bits("i"));
    }
    let numbers = rest
        .split(',')
        .map(|n| n.trim().parse::<u8>().ok().map(i64::from));
    match (mode, &numbers.collect::<Option<Vec<_>>>()?[..]) {
        ("QUAD_PERM", list @ [_, _, _, _]) => in_groups(list),
        ("SWAP", &[size]) => masked(31, 0, size),
        ("REVERSE", &[size]) => masked(31, 0, size - 1),
        ("ROTATE", &[rightwards, count]) => rotated(rightwards, count, 0),
        ("BROADCAST", &[size, lane]) => masked(32 - size, lane, 0),
        _ => None,
    }
}

fn masked(and: i64, or: i64, xor: i64) -> Option<LaneMap> {
    map(|lane| Some((lane & 32) | ((((lane & and) | or) ^ xor) & 31)))
}

/// The bits of `kept` in a lane's number stay.
fn rotated(rightwards: i64, count: i64, kept: i64) -> Option<LaneMap> {
    let count = if rightwards == 1 { -count } else { count };
    map(|lane| Some((lane & (32 | kept)) | ((lane + count) & 31 & !kept)))
}

/// For a lane and the number of an element in it, the lane that has loaded that element. Its number
/// there is the first lane's, modulo the elements of a lane.
pub type Transposition = fn(usize, usize) -> usize;

pub fn transposition(family: Family, is_lds: bool, width: u32) -> Option<Transposition> {
    Some(match (family, width) {
        (Family::Cdna4, 16) => |lane, n| (lane & !15) + lane / 4 % 4 + 4 * n,
        (Family::Cdna4, 8) => |lane, n| (lane & !15) + lane / 8 % 2 + 2 * n,
        (Family::Cdna4, 4) => |lane, n| (lane & !15) + n,
        (_, 8) if is_lds => |lane, n| (lane & !15) + lane / 8 % 2 * 4 + n % 4 + n / 4 * 8,
        (_, 16 | 8) => |lane, n| (lane & !7) + n,
        (_, 6) => |lane, n| (lane & 32) + lane / 16 % 2 * 4 + n % 4 + n / 4 * 8,
        (_, 4) => |lane, n| lane / 16 * 8 + n % 8 + n / 8 * 16,
        _ => return None,
    })
}
