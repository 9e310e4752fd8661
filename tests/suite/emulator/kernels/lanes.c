// Moves between lanes, and LDS and memory instructions of every width. The test says in plain
// loops what each row of `out` must hold. One wave runs them.
#include "device.h"

#define ROW(n) out[(n) * 64 + i]
#define RELAXED __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP

SHARED u32 cells[6];
SHARED u64 wide;
SHARED u32 words[256];

KERNEL moves(GLOBAL u32 *out, const GLOBAL u32 *in) {
  u32 i = thread(), v = in[i];
  ROW(0) = __builtin_amdgcn_ds_bpermute(4 * (i ^ 21), v);
  ROW(1) = __builtin_amdgcn_ds_permute(4 * (i & 32 | (i + 3) & 31), v);
  ROW(2) = __builtin_amdgcn_ds_swizzle(v, 0x101f);
  ROW(3) = __builtin_amdgcn_ds_swizzle(v, 0x801b);
  ROW(4) = __builtin_amdgcn_ds_swizzle(v, 0x0456);
  ROW(5) = __builtin_amdgcn_readlane(v, 19) + __builtin_amdgcn_readfirstlane(v);
  ROW(6) = __builtin_amdgcn_update_dpp(7u, v, 0x102, 0xf, 0xf, 0); // row_shl:2
  ROW(7) = __builtin_amdgcn_update_dpp(7u, v, 0x123, 0x5, 0xe, 0); // row_ror:3
  ROW(8) = __builtin_amdgcn_update_dpp(7u, v, 0x141, 0xf, 0xf, 1); // row_half_mirror
  ROW(9) = __builtin_amdgcn_mbcnt_hi(0x0f0f0f0f, __builtin_amdgcn_mbcnt_lo(0x55555555, 0));
  ROW(10) = __builtin_popcountll(__builtin_amdgcn_ballot_w64(v & 1));
}

// The compiler turns each of these atomics into a scan across the wave, made of DPP, permlane,
// readlane and writelane instructions, and one atomic.
KERNEL scans(GLOBAL u32 *out, const GLOBAL u32 *in) {
  u32 i = thread(), v = in[i];
  cells[0] = 5, cells[1] = 0, cells[2] = 0, cells[3] = 0, cells[4] = 0, wide = 0;
  sync();
  ROW(0) = __scoped_atomic_fetch_add(&cells[0], v, RELAXED);
  ROW(1) = __scoped_atomic_fetch_max((LOCAL i32 *)&cells[1], v, RELAXED);
  ROW(2) = i % 3 ? __scoped_atomic_fetch_xor(&cells[2], v, RELAXED) : 0;
  ROW(3) = __scoped_atomic_fetch_add(&wide, v, RELAXED) >> 32;
  ROW(4) = __scoped_atomic_exchange_n(&cells[3], v, RELAXED);
  u32 expected = i;
  ROW(5) = __scoped_atomic_compare_exchange_n(&cells[4], &expected, i + 2, 0, __ATOMIC_RELAXED, RELAXED);
  ROW(6) = __scoped_atomic_fetch_sub(&out[7 * 64], v, RELAXED);
}

typedef VECTOR(u32, 4) U32x4;
typedef VECTOR(u16, 2) U16x2;
typedef u32 __attribute__((aligned(1))) Unaligned;

KERNEL widths(GLOBAL u32 *out, const GLOBAL u32 *in) {
  u32 i = thread(), v = in[i];
  *(LOCAL U32x4 *)&words[4 * i] = (U32x4){v, ~v, v + 1, v * 3};
  sync();
  ROW(0) = ((LOCAL i8 *)words)[16 * i + 3];
  ROW(1) = ((LOCAL u16 *)words)[8 * i + 3];
  ROW(2) = words[4 * i + 1] - words[4 * i + 3];
  ROW(3) = *(LOCAL Unaligned *)((LOCAL u8 *)words + 16 * i + 1);
  ROW(4) = __builtin_bit_cast(u32, (U16x2){((volatile LOCAL u16 *)words)[8 * i + 4], ((volatile LOCAL u8 *)words)[16 * i]});
  ROW(5) = ((const GLOBAL i16 *)in)[2 * i + 1];
  sync();
  ((LOCAL u8 *)words)[16 * i + 1] = v >> 16;
  ((LOCAL u16 *)words)[8 * i + 1] = v;
  sync();
  ROW(6) = words[4 * i];
}
