// Kernels whose verdicts and warnings follow from how they are written. They take 128 work-items
// unless the test says otherwise, and are compiled for gfx942.
#include "device.h"

SHARED u32 s[128];
SHARED u32 tile[64 * 33];

typedef VECTOR(float, 4) F32x4;

// A value that the checker cannot know.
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
  out[thread()] = s[0];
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

KERNEL unknown_data(GLOBAL u32 *out) {
  s[thread()] = product(thread());
  sync();
  out[thread()] = s[127 - thread()];
}

KERNEL unknown_address(GLOBAL u32 *out) {
  s[product(thread()) % 128] = thread();
  sync();
  out[thread()] = s[thread()];
}

KERNEL unknown_through_memory(volatile GLOBAL u32 *out) {
  out[product(thread()) % 128] = 1;
  sync();
  s[out[thread()] + thread()] = 1;
  sync();
  out[thread()] = s[0];
}

KERNEL unknown_guard(GLOBAL u32 *out) {
  if (product(thread()) > 5)
    *(volatile LOCAL u32 *)s = thread();
}

KERNEL unknown_barrier(GLOBAL u32 *out) {
  s[thread()] = thread();
  if (__builtin_amdgcn_readfirstlane(product(thread())))
    sync();
  out[thread()] = s[127 - thread()];
}

// Neither side of the branch, nor the loop, touches LDS.
KERNEL unknown_detour(volatile GLOBAL u32 *out, u32 with_race) {
  u32 x = product(thread());
  if (x > 5)
    out[0] = x / (with_race + 3);
  else
    out[1] = out[2] + out[3];
#pragma nounroll
  for (u32 n = __builtin_amdgcn_readfirstlane(x); n > 0; n--)
    out[4] = n;
  s[thread() >> with_race << with_race & 127 >> with_race] = thread();
  sync();
  out[thread()] = s[thread() & 62];
}

// Each side of the branch narrows EXEC further.
KERNEL unknown_nested_detour(volatile GLOBAL u32 *out, u32 with_race) {
  u32 x = product(thread());
  if (x > 5) {
    if (x & 1)
      out[0] = x / (with_race + 3);
    else
      out[1] = out[2] + out[3];
  } else {
    while (out[x] > 1 && x != 77)
      x += 3;
  }
  s[thread() & 127 >> with_race] = thread();
  sync();
  out[thread()] = s[thread() & 62];
}

KERNEL unknown_after_detour(volatile GLOBAL u32 *out) {
  u32 at = thread();
  if (__builtin_amdgcn_readfirstlane(product(thread())))
    at = out[0];
  *(volatile LOCAL u32 *)&s[at] = 1;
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

KERNEL unmodelled_lds(GLOBAL u32 *out) {
  out[thread()] = __builtin_amdgcn_ds_append((LOCAL i32 *)s);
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

// A load without semantics is the one that may stay in flight, so the copy has ended.
KERNEL copy_then_formatted_load(GLOBAL u32 *in, GLOBAL u32 *out) {
  __builtin_amdgcn_global_load_lds(in + thread(), tile + __builtin_amdgcn_readfirstlane(thread()), 4, 0, 0);
  u32 address = (u32)(u64)&tile[127 - thread()], value, other;
  __asm__ volatile("buffer_load_format_x %1, off, %3, 0\n s_waitcnt vmcnt(1)\n s_barrier\n ds_read_b32 %0, %2\n s_waitcnt 0"
                   : "=&v"(value), "=&v"(other)
                   : "v"(address), "s"((VECTOR(u32, 4)){0}));
  out[thread()] = value + other;
}
