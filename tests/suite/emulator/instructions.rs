//! Single instructions, in assembly that needs no LLVM.

use std::path::PathBuf;

use super::{results, run};
use crate::support::{Runnable, scratch};

/// A kernel that ends by storing `v2` of each lane. `v0` holds the lane's number.
fn assembled(folder: &std::path::Path, body: &str) -> PathBuf {
    let text = format!(
        r#"
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
	.text
	.globl k
	.type k,@function
k:
	s_load_dwordx2 s[0:1], s[0:1], 0x0
	s_waitcnt lgkmcnt(0)
	{body}
	v_lshlrev_b32_e32 v0, 2, v0
	global_store_dword v0, v2, s[0:1]
	s_endpgm
.Lfunc_end0:
	.rodata
	.amdhsa_kernel k
		.amdhsa_group_segment_fixed_size 256
		.amdhsa_kernarg_size 8
		.amdhsa_user_sgpr_count 2
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_next_free_vgpr 40
		.amdhsa_next_free_sgpr 8
		.amdhsa_accum_offset 40
	.end_amdhsa_kernel
	.amdgpu_metadata
---
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .args:
      - {{ .offset: 0, .size: 8, .value_kind: global_buffer }}
    .group_segment_fixed_size: 256
    .kernarg_segment_size: 8
    .private_segment_fixed_size: 0
    .wavefront_size: 64
amdhsa.target: amdgcn-amd-amdhsa--gfx950
...
	.end_amdgpu_metadata
"#
    );
    let file = folder.join("k.s");
    std::fs::write(&file, text).unwrap();
    file
}

const LAUNCH: &str = "--workgroup-size 64 --args buf/256";

#[track_caller]
fn lanes(body: &str) -> Vec<u32> {
    results(&mut run(&assembled(scratch().path(), body), LAUNCH))
}

#[test]
fn on_gfx1250_any_write_of_a_constant_to_the_mode_also_moves_the_registers() {
    let folder = scratch();
    // Bit 12 adds 256 to the destination, so the 9 goes to v258.
    let body = "v_mov_b32_e32 v2, 7\n\ts_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001\n\tv_mov_b32_e32 v2, 9\n\ts_set_vgpr_msb 0";
    let file = assembled(folder.path(), body);
    let mut text = std::fs::read_to_string(&file).unwrap();
    for (old, new) in [
        ("gfx950", "gfx1250"),
        ("dwordx2", "b64"),
        ("store_dword", "store_b32"),
        ("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0"),
        ("size: 64", "size: 32"),
    ] {
        text = text.replace(old, new);
    }
    std::fs::write(&file, text).unwrap();
    assert_eq!(
        results(&mut run(&file, "--workgroup-size 32 --args buf/128")),
        [7; 32]
    );
}

/// The results are those that IEEE 754, the OCP's formats and the instruction set manuals give.
#[test]
fn conversions_and_mixed_products_have_their_known_results() {
    #[rustfmt::skip]
    let cases: &[(&str, [u32; 2], u32)] = &[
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
        // 1 + 2^-30 rounds up only towards infinity, and 1 - 2^-30 down only towards zero.
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1\nv_add_f32_e32 v2, v3, v4", [0x3f80_0000, 0x3080_0000], 0x3f80_0001),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3\nv_sub_f32_e32 v2, v3, v4", [0x3f80_0000, 0x3080_0000], 0x3f7f_ffff),
        // Half of the least normal number is kept, or flushed.
        ("v_mul_f32_e32 v2, v3, v4", [0x0080_0000, 0x3f00_0000], 0x0040_0000),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\nv_mul_f32_e32 v2, v3, v4", [0x0080_0000, 0x3f00_0000], 0),
        // The second of 32 values of 6 bits is 0b011111: 7.5 in E2M3, and 28 in E3M2. The scale is 2.
        ("v_mov_b32_e32 v34, v3\nv_cvt_scalef32_pk32_f32_fp6 v[2:33], v[34:39], v4\nv_mov_b32_e32 v2, v3", [0x1f << 6, 0x4000_0000], 15f32.to_bits()),
        ("v_mov_b32_e32 v34, v3\nv_cvt_scalef32_pk32_f32_bf6 v[2:33], v[34:39], v4\nv_mov_b32_e32 v2, v3", [0x1f << 6, 0x4000_0000], 56f32.to_bits()),
        // The shift carries into the high half, and so does the sum.
        ("v_lshl_add_u64 v[6:7], v[3:4], 2, v[3:4]\nv_mov_b32_e32 v2, v7", [0xf000_0000, 1], 9),
    ];
    for (instruction, [a, b], result) in cases {
        let body = format!(
            "v_mov_b32_e32 v2, 0x11111111\nv_mov_b32_e32 v3, {a:#x}\nv_mov_b32_e32 v4, {b:#x}\n{instruction}"
        );
        assert_eq!(lanes(&body), [*result; 64], "{instruction}");
    }
}

#[test]
fn lds_serves_each_spread_of_addresses_and_drops_what_lies_beyond() {
    let stored = "v_lshlrev_b32_e32 v1, 2, v0\nv_add_u32_e32 v3, 100, v0\nds_write_b32 v1, v3";
    type Case = (&'static str, fn(u32) -> u32);
    let cases: [Case; 5] = [
        (
            "v_and_b32_e32 v2, 0xc0, v1\nds_read_b32 v2, v2 offset:4",
            |lane| 101 + lane / 16 * 16,
        ),
        ("v_xor_b32_e32 v2, 20, v1\nds_read_b32 v2, v2", |lane| {
            100 + (lane ^ 5)
        }),
        (
            "v_add_u32_e32 v2, -8, v1\nds_read_b32 v2, v2 offset:8",
            |lane| 100 + lane,
        ),
        // The load replaces its own addresses, and its last lanes leave LDS.
        (
            "v_mov_b32_e32 v2, v1\nds_read_b32 v2, v2 offset:80",
            |lane| if lane < 44 { 120 + lane } else { 0 },
        ),
        (
            "v_mov_b32_e32 v2, v1\nds_read2_b32 v[2:3], v2 offset1:3\nv_add_u32_e32 v2, v2, v3",
            |lane| {
                if lane < 61 {
                    203 + 2 * lane
                } else {
                    100 + lane
                }
            },
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(
            lanes(&format!("{stored}\n{body}")),
            Vec::from_iter((0..64).map(expected)),
            "{body}"
        );
    }
}

#[test]
fn an_unknown_instruction_is_named_and_never_skipped() {
    let folder = scratch();
    for instruction in [
        "v_future_b32 v2, v1, s0",
        "s_future_b32 s2, 0",
        "v_add_u32_e64 v1, v0, 0 future:1",
        "ds_future_b32 v0, v0",
        "s_cbranch_future 0",
    ] {
        let file = assembled(folder.path(), instruction);
        run(&file, LAUNCH).run().exits(3).says(instruction);
        let checked = crate::support::rocpmc(["check"]).arg(&file).run();
        checked.exits(3).prints(instruction);
    }
}
