//! What is unknown never ends in `clean`, and stops the check only where LDS depends on it.

use serde_json::Value;

use super::{each, hazards, report};
use crate::support::{Runnable, rocpmc, scratch};

#[track_caller]
fn first_gap(kernel: &str, flags: &str) -> Option<Value> {
    Some(report(hazards()?, kernel, flags, "incomplete")["incomplete"][0].take())
}

#[test]
fn unknown_data_is_harmless() {
    let Some(file) = hazards() else { return };
    let report = report(file, "unknown_data", "--args buf", "clean");
    assert_eq!(
        report["coverage"]["lds_sites"],
        serde_json::json!({"executed": 2, "present": 2})
    );
}

#[test]
fn a_load_without_semantics_counts_for_waits() {
    let Some(file) = hazards() else { return };
    report(file, "copy_then_formatted_load", "--args buf,buf", "clean");
}

#[test]
fn what_depends_on_a_matrix_product_names_it() {
    let cases = [
        ("unknown_address", "unknown_address"),
        ("unknown_through_memory", "unknown_address"),
        ("unknown_after_detour", "unknown_address"),
        ("unknown_guard", "unknown_lanes"),
        ("unknown_barrier", "unknown_branch"),
    ];
    for (kernel, kind) in cases {
        let Some(gap) = first_gap(kernel, "--args buf") else {
            return;
        };
        assert_eq!(gap["kind"], kind, "{kernel}");
        assert!(
            gap["origin"]["instruction"]
                .as_str()
                .unwrap()
                .starts_with("v_mfma"),
            "{gap}"
        );
    }
}

#[test]
fn an_unknown_branch_without_lds_is_passed_by() {
    let Some(file) = hazards() else { return };
    for kernel in ["unknown_detour", "unknown_nested_detour"] {
        report(file, kernel, "--args buf,0", "clean");
        report(file, kernel, "--args buf,1", "race");
    }
}

#[test]
fn only_the_read_that_starts_a_swap_loop_may_meet_atomics() {
    let Some(file) = hazards() else { return };
    let atomic = report(file, "swap_until_done", "--args buf,0", "clean");
    assert_eq!(each(&atomic["warnings"], "kind"), ["swap_loop"]);
    report(file, "swap_until_done", "--args buf,1", "race");
    report(file, "swap_once", "--args buf", "race");
    report(file, "swap_elsewhere", "--args buf", "race");
}

#[test]
fn a_guess_does_not_avoid_lds_to_stay_in_bounds() {
    let Some(file) = hazards() else { return };
    report(file, "maybe_in_lds", "--dynamic-lds 0", "race");
}

#[test]
fn instructions_that_may_touch_lds_are_named() {
    let Some(gap) = first_gap("unmodelled_lds", "--args buf") else {
        return;
    };
    assert!(
        gap["instruction"]
            .as_str()
            .unwrap()
            .starts_with("ds_append")
    );
    let gap = first_gap("undecodable", "--args buf").unwrap();
    assert!(
        gap["message"]
            .as_str()
            .unwrap()
            .contains("cannot be decoded")
    );
}

#[test]
fn steps_and_memory_have_limits() {
    let Some(file) = hazards() else { return };
    let endless = report(file, "endless", "--args buf --max-steps 3000", "incomplete");
    assert_eq!(each(&endless["incomplete"], "kind"), ["step_limit"]);
    assert_eq!(endless["coverage"]["steps"], 3000);
    assert_eq!(
        first_gap("memory_hog", "--args buf").unwrap()["kind"],
        "memory_limit"
    );
}

#[test]
fn a_run_without_lds_accesses_is_no_all_clear() {
    let Some(file) = hazards() else { return };
    assert_eq!(first_gap("only_if", "").unwrap()["kind"], "no_lds_access");
    let given = report(file, "only_if", "--args buf,1", "clean");
    assert_eq!(each(&given["warnings"], "kind"), ["no_lds_access"]);
    assert_eq!(given["not_executed"].as_array().unwrap().len(), 2);
    super::check(file, "only_if", "--args buf,1").prints("clean, but no LDS access ran");
}

/// A kernel in assembly, which needs no LLVM. It ends by storing to LDS at `4 * v1`.
fn assembled(body: &str) -> String {
    format!(
        r#"
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.text
	.globl k
	.type k,@function
k:
	v_mov_b32_e32 v1, v0
	{body}
	v_lshlrev_b32_e32 v1, 2, v1
	ds_write_b32 v1, v0
	s_endpgm
.Lfunc_end0:
	.rodata
	.amdhsa_kernel k
		.amdhsa_group_segment_fixed_size 512
		.amdhsa_next_free_vgpr 8
		.amdhsa_next_free_sgpr 8
		.amdhsa_accum_offset 8
	.end_amdhsa_kernel
	.amdgpu_metadata
---
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .group_segment_fixed_size: 512
    .kernarg_segment_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
amdhsa.target: amdgcn-amd-amdhsa--gfx942
...
	.end_amdgpu_metadata
"#
    )
}

#[test]
fn an_instruction_without_semantics_makes_all_that_it_writes_unknown() {
    let cases = [
        ("v_future_b32 v2, v1, s0", 0),
        ("v_future_b32 v1, v2", 3),
        ("v_future_b64 v[0:1], v2", 3),
        ("v_future_swap_b32 v2, v1", 3),
        (
            "s_mov_b64 vcc, 0\nv_future_co_u32 v2, vcc, v0\nv_cndmask_b32_e32 v1, v0, v2, vcc",
            3,
        ),
        ("v_cmpx_future_u32 vcc, v0, v0", 3),
        ("s_future_saveexec_b64 s[2:3], -1", 3),
        (
            "s_cmp_eq_u32 0, 0\ns_future_b32 s2, 0\ns_cselect_b32 s3, 0, 1\nv_add_u32_e32 v1, s3, v1",
            3,
        ),
        ("v_add_u32_e64 v1, v0, 0 future:1", 3),
        ("ds_future_b32 v0, v0", 3),
        ("s_cbranch_future 0", 3),
        // Unknown bits that are masked away do no harm, and known ones still race.
        (
            "v_future_b32 v2, v0\nv_lshl_or_b32 v1, v2, 16, v0\nv_and_b32_e32 v1, 0xffff, v1",
            0,
        ),
        (
            "v_future_b32 v2, v0\nv_lshl_or_b32 v1, v2, 6, v0\nv_and_b32_e32 v1, 63, v1",
            1,
        ),
    ];
    for (body, status) in cases {
        assert_status(body, status);
    }
}

#[test]
fn exec_outlives_an_unknown_branch_only_if_every_path_restores_it() {
    let cases = [
        ("s_or_b64 exec, exec, s[2:3]", 0),
        ("s_mov_b64 exec, s[2:3]", 0),
        ("s_nop 0", 3),
        ("s_or_b32 exec_lo, exec_lo, s2", 3),
        ("s_xor_b64 exec, exec, s[2:3]", 3),
        ("s_cbranch_vccz .Ljoin\ns_mov_b64 exec, s[2:3]", 3),
        ("s_lshl_b64 s[2:3], s[2:3], 1\ns_mov_b64 exec, s[2:3]", 3),
    ];
    for (ending, status) in cases {
        let body = format!(
            "v_future_b32 v2, v0\nv_cmp_eq_u32_e32 vcc, 0, v2\ns_cbranch_vccz .Ljoin\n\
             s_and_saveexec_b64 s[2:3], vcc\n{ending}\n.Ljoin:"
        );
        assert_status(&body, status);
    }
}

/// The results are those that IEEE 754 and the instruction set manuals give.
#[test]
fn conversions_and_mixed_products_have_their_known_results() {
    #[rustfmt::skip]
    let cases: [(&str, [u32; 2], u32); 16] = [
        // 1 + 2^-10 - 2^-23 lies just below a half, and 65536 beyond the largest.
        ("v_cvt_pk_f16_f32 v2, v3, v4", [0x3f80_1fff, 0x4780_0000], 0x7c00_3c01),
        ("v_cvt_pkrtz_f16_f32 v2, v3, v4", [0x3f80_1fff, 0xc780_0000], 0xfbff_3c00),
        // Both are ties.
        ("v_cvt_pk_bf16_f32 v2, v3, v4", [0x3f80_8000, 0x3f81_8000], 0x3f82_3f80),
        ("v_cvt_f32_bf16_e32 v2, v3", [0x1234_4049, 0], 0x4049_0000),
        ("v_cvt_pk_u16_u32 v2, v3, v4", [7, 0xffff_0000], 0xffff_0007),
        ("v_cvt_pk_i16_i32 v2, v3, v4", [40000, 0xffff_0000], 0x8000_7fff),
        // v3 holds the halves 2 and 3, and v4 the float 0.5.
        ("v_fma_mix_f32 v2, v3, v3, v4 op_sel:[0,1,0] op_sel_hi:[1,1,0]", [0x4200_4000, 0x3f00_0000], 6.5f32.to_bits()),
        ("v_fma_mixlo_f16 v2, -v3, v4, 0 op_sel_hi:[1,0,0]", [0x4200_4000, 0x3f00_0000], 0x1111_bc00),
        ("v_fma_mixhi_f16 v2, v4, v4, v3 op_sel:[0,0,1] op_sel_hi:[0,0,1]", [0x4200_4000, 0x3f00_0000], 0x4280_1111),
        // Angles are in turns.
        ("v_sin_f32_e32 v2, v3", [0.75f32.to_bits(), 0], (-1f32).to_bits()),
        ("v_cos_f32_e32 v2, v3", [0.125f32.to_bits(), 0], std::f32::consts::FRAC_1_SQRT_2.to_bits()),
        ("v_maximum3_f32 v2, v3, v4, 1.0", [0x4000_0000, 0xc080_0000], 0x4000_0000),
        ("v_dot4_i32_iu8 v2, v3, v4, 1 neg_lo:[0,1,0]", [0x02ff, 0x03fe], -503i32 as u32),
        ("v_dot4_i32_iu8 v2, v3, v4, 1 neg_lo:[1,1,0]", [0x02ff, 0x03fe], 9),
        ("v_sad_u8 v2, v3, v4, 1", [0xff00_0509, 0x00ff_0702], 520),
        ("v_sad_u16 v2, v3, v4, 1", [0xffff_0001, 0x0000_0003], 65538),
    ];
    for (instruction, [a, b], result) in cases {
        // With any other result, all lanes store to one cell.
        let body = format!(
            "v_mov_b32_e32 v2, 0x11111111\nv_mov_b32_e32 v3, {a:#x}\nv_mov_b32_e32 v4, {b:#x}\n\
             {instruction}\nv_cmp_eq_u32_e32 vcc, {result:#x}, v2\nv_cndmask_b32_e32 v1, 0, v0, vcc"
        );
        assert_status(&body, 0);
    }
}

#[track_caller]
fn assert_status(body: &str, status: i32) {
    let folder = scratch();
    let file = folder.path().join("k.s");
    std::fs::write(&file, assembled(body)).unwrap();
    let run = rocpmc(["check", "--workgroup-size", "128"])
        .arg(&file)
        .run();
    assert_eq!(
        run.status.code(),
        Some(status),
        "{body}\n{}{}",
        run.stdout,
        run.stderr
    );
}
