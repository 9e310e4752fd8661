// Kernels whose verdicts and warnings follow from how they are written. They take 128 work-items
// unless the test says otherwise, and are compiled for gfx942.
#include "device.h"

SHARED u32 s[128];
SHARED u32 tile[64 * 33];

typedef VECTOR(float, 4) F32x4;

// Four times the square of `x`, if that is the same in all lanes.
INLINE u32 product(u32 x) { return __builtin_amdgcn_mfma_f32_16x16x4f32(x, x, (F32x4){0}, 0, 0, 0)[0]; }

INLINE void exchange(GLOBAL u32 *out) {
  s[thread()] = thread();
  sync();
  out[thread()] = s[127 - thread()];
}

KERNEL read_too_early(GLOBAL u32 *out) {
  s[thread()] = thread(); // early write
  out[thread()] = s[127 - thread()]; // early read
}

KERNEL write_too_early(GLOBAL u32 *out, u32 rounds) {
#pragma nounroll
  for (u32 r = 0; r < rounds; r++) {
    s[thread()] = r;
    sync();
    out[r * 128 + thread()] = s[127 - thread()];
  }
}

KERNEL spare_barrier(GLOBAL u32 *out) {
  exchange(out);
  sync();
  out[128 + thread()] = 1;
}

KERNEL one_cell(GLOBAL u32 *out, u32 step) {
  s[0] = thread() * step;
  sync();
  out[thread()] = s[0];
}

KERNEL overlap(GLOBAL u32 *data) {
  s[thread() % 127] = data[thread()];
  sync();
  data[thread()] = s[thread() / 2];
}

KERNEL in_third_workgroup(GLOBAL u32 *out) {
  s[__builtin_amdgcn_workgroup_id_y() == 2 ? thread() % 64 : thread()] = thread();
  sync();
  out[128 * __builtin_amdgcn_workgroup_id_y() + thread()] = s[0];
}

KERNEL scatter(GLOBAL u32 *out, GLOBAL u32 *to) {
  s[to[thread()] % 128] = thread();
  sync();
  out[thread()] = s[thread()];
}

KERNEL only_if(GLOBAL u32 *out, u32 key) {
  if (key == 12345)
    exchange(out);
}

KERNEL plain_exchange(GLOBAL u32 *out) { exchange(out); }

// With 1 the lanes are 4 cells apart, and with 0 they all meet.
KERNEL by_product(GLOBAL u32 *out, u32 x) {
  tile[product(x) * thread()] = thread();
  sync();
  out[thread()] = tile[0];
}

// No guess finds the key.
KERNEL behind_a_hash(GLOBAL u32 *out, u32 key) {
  if ((key * key >> 7 ^ key) * 0x9e3779b1 == 0x12345678)
    exchange(out);
}

// LDS has no such atomic, so the compiler makes a read and a compare-and-swap loop of it.
KERNEL swap_until_done(GLOBAL u32 *out, u32 cleared_late) {
  if (thread() == 0)
    s[0] = 0;
  if (!cleared_late)
    sync();
  out[thread()] = __atomic_fetch_nand(s, thread(), __ATOMIC_RELAXED);
}

KERNEL swap_once(GLOBAL u32 *out) {
  s[thread()] = 0;
  sync();
  u32 old = s[0];
  out[thread()] = __sync_bool_compare_and_swap(s, old, old + 1);
}

KERNEL swap_elsewhere(GLOBAL u32 *out) {
  s[thread()] = 0;
  sync();
  u32 old = s[thread() < 64];
  while (!__atomic_compare_exchange_n(&s[thread() >= 64], &old, old + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    ;
}

// Only a pointer leads to its LDS, and only if `count` is large.
KERNEL maybe_in_lds(u32 *out, u32 count) {
  volatile u32 *cells = count > 5 ? (u32 *)(LOCAL u32 *)16 : out;
  cells[thread() % 64] = thread();
}

KERNEL undecodable(GLOBAL u32 *out) {
  __asm__ volatile(".long 0xffffffff");
  exchange(out);
}

KERNEL endless(volatile GLOBAL u32 *flag) {
  while (!*flag)
    ;
  exchange((GLOBAL u32 *)flag);
}

KERNEL memory_hog(GLOBAL u32 *out) {
#pragma nounroll
  for (u64 i = 0; i < 1 << 20; i++)
    out[(i * 128 + thread()) * 64] = 1;
  exchange(out);
}

KERNEL bare_barrier(GLOBAL u32 *out) {
  s[thread()] = thread();
  __builtin_amdgcn_s_barrier();
  out[thread()] = s[127 - thread()];
}

KERNEL one_wave_leaves(GLOBAL u32 *out) {
  s[thread()] = thread();
  if (__builtin_amdgcn_readfirstlane(thread()) != 0)
    return;
  sync();
  out[thread()] = s[63 - thread()];
}

KERNEL past_the_end(GLOBAL u32 *out, u32 shift) {
  s[thread() + shift] = thread();
  sync();
  out[thread()] = s[thread() + shift];
}

KERNEL never_written(GLOBAL u32 *out, u32 count) {
  if (thread() < count)
    s[thread()] = thread();
  sync();
  out[thread()] = s[127 - thread()];
}

KERNEL column(GLOBAL u32 *out, u32 pitch) {
  tile[thread() * pitch] = thread();
  sync();
  out[thread()] = tile[(63 - thread()) * pitch];
}

// Two copies are in flight, and the wave waits only for the first.
KERNEL two_copies(GLOBAL u32 *in, GLOBAL u32 *out, u32 which) {
  LOCAL u32 *base = tile + __builtin_amdgcn_readfirstlane(thread());
  __builtin_amdgcn_global_load_lds(in + thread(), base, 4, 0, 0);
  __builtin_amdgcn_global_load_lds(in + thread(), base + 128, 4, 0, 0);
  u32 address = (u32)(u64)&tile[128 * which + 127 - thread()], value;
  __asm__ volatile("s_waitcnt vmcnt(1)\n s_barrier\n ds_read_b32 %0, %1\n s_waitcnt lgkmcnt(0)" : "=v"(value) : "v"(address));
  out[thread()] = value;
}
