//! Kernels that compute integers, emulated and held against the CPU.

use std::path::{Path, PathBuf};

use super::{clang, compile, results, run, source};
use crate::support::{Runnable, program, scratch};

const LANES: usize = 64;
/// As in `integers.c`.
const UNIFORM: usize = 6;

/// Three operands for each lane: edge cases, among random bits.
fn operands() -> Vec<u64> {
    let halves = [
        0,
        1,
        0x7fff,
        0x8000,
        0xffff,
        0x7fff_ffff,
        0x8000_0000,
        0xffff_ffff,
        0x7f80_0000,
    ];
    let mut random = fastrand::Rng::with_seed(8);
    let mut half = || match random.bool() {
        true => u64::from(random.u32(..)),
        false => halves[random.usize(..halves.len())],
    };
    (0..3 * LANES).map(|_| half() << 32 | half()).collect()
}

fn write_input(folder: &Path, bytes: impl Iterator<Item = u8>) -> PathBuf {
    let file = folder.join("input");
    std::fs::write(&file, bytes.collect::<Vec<_>>()).unwrap();
    file
}

/// The kernel's first argument is its results, and `args` are the others.
fn emulate(file: &Path, kernel: &str, items: usize, args: &str, dwords: usize) -> Vec<u32> {
    let flags = format!(
        "-k {kernel} --workgroup-size {items} --args buf/{},{args}",
        4 * dwords
    );
    let [best, others @ ..] = ["", "avx2", "portable"]
        .map(|level| results(run(file, &flags).env("ROCPMC_VECTORS", level)));
    assert!(
        others.iter().all(|other| *other == best),
        "{kernel} depends on the host's vectors"
    );
    best
}

fn on_the_cpu(folder: &Path, input: &Path) -> Option<Vec<(String, Vec<u64>)>> {
    let host = folder.join("host");
    let mut build = program(clang()?);
    build
        .args(["-w", "-fwrapv", "-ffp-contract=off"])
        .arg(source("kernels/integers.c"));
    build.args(["-lm", "-o"]).arg(&host).run().succeeds();
    let printed = program(host).arg(input).run().succeeds().stdout;
    let row = |line: &str| {
        let (name, results) = line.split_once(' ').unwrap();
        (
            name.to_owned(),
            results
                .split(' ')
                .map(|result| result.parse().unwrap())
                .collect(),
        )
    };
    Some(printed.lines().map(row).collect())
}

fn integers_agree(arch: &str, flags: &str) {
    let folder = scratch();
    let input = write_input(
        folder.path(),
        operands().into_iter().flat_map(u64::to_le_bytes),
    );
    let Some(expected) = on_the_cpu(folder.path(), &input) else {
        return;
    };
    assert!(expected.len() > 50);
    let file = folder.path().join("integers.hsaco");
    compile(
        &source("kernels/integers.c"),
        arch,
        &format!("-fwrapv {flags}"),
        &file,
    );
    let (args, dwords) = (
        format!("buf:@{}", input.display()),
        2 * LANES * expected.len(),
    );
    let runs = [
        (
            "per_lane",
            LANES,
            emulate(&file, "per_lane", LANES, &args, dwords),
        ),
        (
            "uniform",
            UNIFORM,
            emulate(&file, "uniform", 1, &format!("{args},0"), dwords),
        ),
    ];
    let mut wrong = Vec::new();
    for (kernel, lanes, got) in runs {
        for ((name, expected), got) in expected.iter().zip(got.chunks(2 * LANES)) {
            let got = |lane: usize| u64::from(got[2 * lane]) | u64::from(got[2 * lane + 1]) << 32;
            if let Some(lane) = (0..lanes).find(|&lane| got(lane) != expected[lane]) {
                wrong.push(format!(
                    "{kernel} {name}, lane {lane}: {:x?}, not {:x}",
                    got(lane),
                    expected[lane]
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{arch} {flags}:\n{}", wrong.join("\n"));
}

type Row<'a> = &'a dyn Fn(usize) -> u32;

fn rows_agree(file: &Path, kernel: &str, lanes: usize, input: &Path, rows: &[Row]) {
    let got = emulate(
        file,
        kernel,
        lanes,
        &format!("buf:@{}", input.display()),
        // One more row holds the cell of a global atomic.
        LANES * (rows.len() + 1),
    );
    for (number, (row, got)) in rows.iter().zip(got.chunks(LANES)).enumerate() {
        let expected: Vec<_> = (0..lanes).map(row).collect();
        assert_eq!(got[..lanes], expected, "{kernel}, row {number}");
    }
}

fn lanes_agree(arch: &str, flags: &str, lanes: usize) {
    let folder = scratch();
    let mut random = fastrand::Rng::with_seed(9);
    let v: Vec<u32> = (0..lanes).map(|_| random.u32(..)).collect();
    let input = write_input(folder.path(), v.iter().flat_map(|word| word.to_le_bytes()));
    let file = folder.path().join("lanes.hsaco");
    let flags = format!("{flags} -mllvm -amdgpu-atomic-optimizer-strategy=DPP");
    let Some(()) = compile(&source("kernels/lanes.c"), arch, &flags, &file) else {
        return;
    };
    let moves: &[Row] = &[
        &|i| v[i ^ 21],
        &|i| v[(i & 32) | ((i + 29) % 32)],
        &|i| v[i ^ 4],
        &|i| v[i ^ 3],
        &|i| v[((i & 0x36) | 2) ^ 1],
        &|_| v[19].wrapping_add(v[0]),
        &|i| if i % 16 < 14 { v[i + 2] } else { 7 },
        &|i| {
            if i & 16 == 0 && i % 16 >= 4 {
                v[i - 3]
            } else {
                7
            }
        },
        &|i| v[i / 8 * 8 + 7 - i % 8],
        &|i| (0x0f0f_0f0f_5555_5555_u64 & ((1 << i) - 1)).count_ones(),
        &|_| v.iter().map(|word| word & 1).sum(),
    ];
    rows_agree(&file, "moves", lanes, &input, moves);
    let sum = |i: usize| v[..i].iter().map(|&word| u64::from(word)).sum::<u64>();
    let scans: &[Row] = &[
        &|i| (5 + sum(i)) as u32,
        &|i| v[..i].iter().fold(0, |most, &word| most.max(word as i32)) as u32,
        &|i| {
            (0..i)
                .filter(|j| i % 3 != 0 && j % 3 != 0)
                .fold(0, |all, j| all ^ v[j])
        },
        &|i| (sum(i) >> 32) as u32,
        &|i| i.checked_sub(1).map_or(0, |before| v[before]),
        &|i| (i % 2 == 0).into(),
        &|i| (sum(i) as u32).wrapping_neg(),
    ];
    rows_agree(&file, "scans", lanes, &input, scans);
    let widths: &[Row] = &[
        &|i| (v[i] as i32 >> 24) as u32,
        &|i| !v[i] >> 16,
        &|i| (!v[i]).wrapping_sub(v[i].wrapping_mul(3)),
        &|i| v[i] >> 8 | !v[i] << 24,
        &|i| (v[i].wrapping_add(1) & 0xffff) | (v[i] & 0xff) << 16,
        &|i| (v[i] as i32 >> 16) as u32,
        &|i| (v[i] & 0xff) | (v[i] >> 8 & 0xff00) | v[i] << 16,
    ];
    rows_agree(&file, "widths", lanes, &input, widths);
}

macro_rules! targets {
    ($($test:ident: $arch:literal $flags:literal $lanes:literal,)*) => {$(
        #[test]
        fn $test() {
            integers_agree($arch, $flags);
            lanes_agree($arch, $flags, $lanes);
        }
    )*};
}

targets! {
    gfx908_with_old_code_objects: "gfx908" "-O2 -mcode-object-version=4" 64,
    gfx90a: "gfx90a" "-O3" 64,
    gfx942_unoptimized: "gfx942" "-O0" 64,
    gfx950: "gfx950" "-O2" 64,
    gfx1030: "gfx1030" "-Os" 32,
    gfx1100_in_wave64: "gfx1100" "-O2 -mwavefrontsize64" 64,
    gfx1201_with_true16: "gfx1201" "-O2 -Xclang -target-feature -Xclang +real-true16" 32,
    gfx1250: "gfx1250" "-O2" 32,
}
