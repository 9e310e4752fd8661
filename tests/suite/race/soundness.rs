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
    report(file, "unknown_detour", "--args buf,0", "clean");
    report(file, "unknown_detour", "--args buf,1", "race");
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
    let folder = scratch();
    let file = folder.path().join("k.s");
    for (body, status) in cases {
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
}
