//! The forms of output, the filters and the gate.

use tempfile::TempDir;

use super::{assembled, columns, isa, kernel_of, rows, write};
use crate::support::{Runnable, rocpmc, scratch};

fn dumps() -> TempDir {
    let folder = scratch();
    write(
        folder.path(),
        "dumps/gemm_64_32_16_bf16/module_a.rocmasm",
        kernel_of("small", 3, 0),
    );
    write(
        folder.path(),
        "dumps/gemm_8_8_8_f16_tB/module_a.rocmasm",
        kernel_of("_Z5largePf", 12, 2),
    );
    folder
}

#[test]
fn counts_have_the_form_that_scripts_expect() {
    let folder = dumps();
    let counts = |flags: &[&str]| {
        rocpmc(["isa", "dumps/", "--counts"])
            .args(flags)
            .current_dir(&folder)
            .run()
            .succeeds()
            .stdout
    };
    let plain = "Filename,Instruction Count\n\
                 dumps/gemm_8_8_8_f16_tB/module_a.rocmasm,12\n\
                 dumps/gemm_64_32_16_bf16/module_a.rocmasm,3\n";
    assert_eq!(counts(&[]), plain);
    let short = "Filename,Instruction Count,Shape,Type,Variant\n\
                 gemm_8_8_8_f16_tB,12,8x8x8,f16,tB\n\
                 gemm_64_32_16_bf16,3,64x32x16,bf16,\n";
    assert_eq!(counts(&["--short-names"]), short);
}

#[test]
fn sums_count_a_module_once() {
    let folder = dumps();
    let module = folder.path().join("dumps/gemm_64_32_16_bf16");
    if assembled(&module, "module_a.hsaco", &kernel_of("small", 3, 0)).is_none() {
        return;
    }
    let keys = [
        "arch",
        "kernels",
        "instructions",
        "valu",
        "vgpr_spill_count",
    ];
    assert_eq!(
        columns(&rows(folder.path(), &["--totals"]), &keys),
        ["gfx90a 2 15 13 2"]
    );
    let histogram = rows(folder.path(), &["--mnemonics"]);
    assert_eq!(
        columns(&histogram, &["mnemonic", "class", "count"]),
        ["v_mov_b32 valu 13", "s_endpgm branch 2"]
    );
}

#[test]
fn rows_are_sorted_and_chosen() {
    let folder = dumps();
    let names = |flags: &[&str]| columns(&rows(folder.path(), flags), &["name"]);
    assert_eq!(
        names(&["--sort", "instructions"]),
        ["large(float*)", "small"]
    );
    assert_eq!(
        names(&["--sort", "valu", "--reverse"]),
        ["small", "large(float*)"]
    );
    assert_eq!(names(&["--sort", "name"]), ["large(float*)", "small"]);
    assert_eq!(names(&["-k", r"e\(float"]), ["large(float*)"]);
    isa(folder.path(), &["--sort", "vgpr_cont"])
        .exits(2)
        .says("Did you mean vgpr_count?");
    isa(folder.path(), &["-k", "absent"])
        .exits(2)
        .says("no kernel matches absent");
}

#[test]
fn the_gate_names_what_fails() {
    let folder = dumps();
    let gate = |condition| isa(folder.path(), &["--fail-if", condition]);
    gate("vgpr_spill_count > 0")
        .exits(1)
        .says("holds for 1 symbol")
        .says("large(float*) in ");
    gate("vgpr_spill_count>2").succeeds();
    gate("instructions > +5%")
        .exits(2)
        .says("only `rocpmc diff`");
    gate("instructions")
        .exits(2)
        .says("a column, a comparison and a number");
}

#[test]
fn text_fits_100_columns() {
    let folder = dumps();
    for index in 0..4 {
        let name = format!("{}{index}", "a_long_name_".repeat(12));
        write(
            folder.path(),
            &format!("{name}.s"),
            kernel_of(&name, 1000, 100).replace("gfx90a", "gfx1201"),
        );
    }
    for flags in [
        &[][..],
        &["--sort", "vgpr_spill_count"],
        &["--short-names"],
        &["--totals"],
        &["--detail"],
    ] {
        let text = isa(folder.path(), flags).succeeds().stdout;
        assert!(
            text.lines().all(|line| line.chars().count() <= 100),
            "{text}"
        );
    }
    isa(folder.path(), &[]).succeeds().prints("\nlarge  ");
    let one = isa(folder.path(), &["-k", "large"]).succeeds();
    one.prints("12 instructions in 48 bytes")
        .prints("spilled: 2 VGPRs")
        .prints("8 of 8 waves per SIMD");
}
