//! The HIP examples, their committed code objects, and the model agree.

use std::collections::BTreeMap;
use std::path::Path;

use super::probe::{lines, probed, sums};
use crate::support::{Runnable, in_repository, installed, program, rocpmc, scratch};

/// The mnemonics of each kernel up to its end, by symbol.
fn mnemonics(objdump: &Path, code: &Path) -> BTreeMap<String, Vec<String>> {
    let listing = program(objdump).arg("-d").arg(code).run().succeeds().stdout;
    let kernels = listing.split("\n\n").filter_map(|text| {
        let (heading, body) = text.split_once(">:\n")?;
        let words = body.lines().filter_map(|l| l.split_whitespace().next());
        let words = words.take_while(|&word| word != "s_endpgm");
        let symbol = heading.split_once('<')?.1.to_owned();
        Some((symbol, words.map(str::to_owned).collect()))
    });
    kernels.collect()
}

fn count(mnemonics: &[String], prefix: &str) -> u64 {
    mnemonics.iter().filter(|m| m.starts_with(prefix)).count() as u64
}

/// By code object and kernel, what the sources come to, in the order of [`MIX_COLUMNS`].
const MIX: [(&str, &str, [u32; 7]); 11] = [
    ("model", "stream_copy", [1, 1, 0, 0, 0, 0, 0]),
    ("model", "gemm_mfma", [8, 16, 0, 8, 0, 2, 2 * 16 * 64 * 4]),
    ("model", "transpose", [16, 16, 0, 0, 0, 1, 64 * 64 * 2]),
    ("model", "advance_step", [1, 1, 0, 0, 0, 0, 0]),
    ("model", "fma_chain", [0, 1, 0, 0, 64, 0, 0]),
    ("model", "triad_f64", [2, 1, 0, 0, 0, 0, 0]),
    ("model", "strided_read", [1, 1, 0, 0, 0, 0, 0]),
    ("model", "reduce_sum", [1, 1, 0, 0, 8, 8, 256 * 4]),
    ("model", "histogram", [1, 0, 1, 0, 0, 0, 0]),
    ("fixed", "transpose", [16, 16, 0, 0, 0, 1, 64 * 66 * 2]),
    ("fixed", "strided_read", [1, 1, 0, 0, 0, 0, 0]),
];
const MIX_COLUMNS: [&str; 7] = [
    "vmem_load",
    "vmem_store",
    "global_atomic",
    "mfma",
    "valu_f32",
    "barrier",
    "lds_bytes",
];

fn assert_mix(code: &Path, stem: &str) {
    let mut isa = rocpmc(["isa", "--format", "csv", "--fail-if", "scratch > 0"]);
    let rows = isa.arg(code).run().succeeds().csv();
    for (_, kernel, expected) in MIX.into_iter().filter(|entry| entry.0 == stem) {
        let row = rows.iter().find(|row| row["name"].starts_with(kernel));
        let found = MIX_COLUMNS.map(|column| row.unwrap()[column].parse::<u32>().unwrap());
        assert_eq!(found, expected, "{kernel} in {}", code.display());
    }
}

#[test]
fn the_committed_code_objects_do_what_the_sources_say() {
    let tools = ["clang-22", "ld.lld-22", "llvm-objdump-22"].map(|name| installed(&[name]));
    let [Some(_), Some(_), Some(objdump)] = tools else {
        return;
    };
    let (folder, archs) = (scratch(), ["gfx90a", "gfx942", "gfx950"]);
    let mut build = program("sh");
    build.arg(in_repository("examples/hip/build-code-objects.sh"));
    build.arg(folder.path()).args(archs).run().succeeds();
    // Another release of the compiler may schedule differently, but does the same work.
    let work = |code: &Path| {
        let kinds = [
            "global_load",
            "global_store",
            "global_atomic",
            "ds_",
            "v_mfma",
            "v_fma",
        ];
        let kernels = mnemonics(&objdump, code).into_iter();
        Vec::from_iter(kernels.map(|(name, all)| (name, kinds.map(|kind| count(&all, kind)))))
    };
    for arch in archs {
        for (stem, kernels) in [("model", 9), ("fixed", 2)] {
            let name = format!("{stem}-{arch}.hsaco");
            let committed = work(&in_repository("src/sim/code").join(&name));
            assert_eq!(committed.len(), kernels);
            assert_eq!(work(&folder.path().join(&name)), committed, "{name}");
            assert_mix(&folder.path().join(&name), stem);
        }
    }
}

#[test]
fn kernels_without_branches_execute_each_instruction_of_their_code_once() {
    let Some(objdump) = installed(&["llvm-objdump-22"]) else {
        return;
    };
    let kinds = [
        ("SQ_INSTS_VALU", "v_"),
        ("SQ_INSTS_VMEM", "global_"),
        ("SQ_INSTS_LDS", "ds_"),
        ("SQ_INSTS_SMEM", "s_load"),
    ];
    let counters = kinds.map(|(counter, _)| counter).join(" ") + " SQ_WAVES";
    for (stem, flags) in [
        (
            "model",
            "--dispatches 6 --kernels stream_copy advance_step triad_f64 histogram transpose strided_read",
        ),
        (
            "fixed",
            "--dispatches 2 --fixed --kernels transpose strided_read",
        ),
    ] {
        let file = in_repository(&format!("src/sim/code/{stem}-gfx942.hsaco"));
        let code = mnemonics(&objdump, &file);
        let run = probed(flags, &counters).run().succeeds();
        let waves = sums(&run, "SQ_WAVES");
        for (index, line) in lines(&run, "symbol").into_iter().enumerate() {
            let symbol = line.split_once(".kd").unwrap().0;
            for (counter, prefix) in kinds {
                let per_wave = sums(&run, counter)[index] / waves[index];
                assert_eq!(per_wave, count(&code[symbol], prefix), "{symbol} {counter}");
            }
        }
    }
}

#[test]
fn the_ceiling_kernels_keep_the_instructions_that_they_time() {
    let tools = ["clang-22", "ld.lld-22", "llvm-objdump-22"].map(|name| installed(&[name]));
    let [Some(clang), Some(_), Some(_)] = tools else {
        return;
    };
    let folder = scratch();
    let file = folder.path().join("ceilings.hsaco");
    for arch in ["gfx90a", "gfx942", "gfx950"] {
        let flags = "-x hip -O3 --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib";
        let mut compile = program(&clang);
        compile
            .args(flags.split(' '))
            .arg(format!("--offload-arch={arch}"));
        compile.arg(in_repository("examples/hip/ceilings.hip"));
        compile.arg("-o").arg(&file).run().succeeds();
        // Each loop is unrolled eight times. The FP32 chains are packed in pairs.
        for (kernel, prefix, expected) in [
            ("read_global", "global_load_dwordx4", 8),
            ("read_lds", "ds_read_b128", 8),
            ("fma_f32", "v_pk_fma_f32", 32),
            ("fma_f64", "v_fma", 64),
            ("mfma_f32", "v_mfma", 8),
            ("mfma_f16", "v_mfma", 8),
        ] {
            let mut isa = rocpmc(["isa", "--mnemonics", "--format", "csv", "-k"]);
            let rows = isa
                .arg(format!("^{kernel}"))
                .arg(&file)
                .run()
                .succeeds()
                .csv();
            let timed = rows
                .iter()
                .filter(|row| row["mnemonic"].starts_with(prefix));
            let found: u64 = timed.map(|row| row["count"].parse::<u64>().unwrap()).sum();
            assert_eq!(found, expected, "{arch} {kernel}");
        }
    }
}
