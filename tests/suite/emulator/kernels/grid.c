// Kernels whose workgroups depend on each other. They take 64 work-items.
#include "device.h"

#define group() __builtin_amdgcn_workgroup_id_x()

// No workgroup ends before the last has started.
KERNEL meet(GLOBAL u32 *out, GLOBAL u32 *cells, GLOBAL u32 *arrived, u32 groups) {
  if (thread() != 0)
    return;
  cells[group()] = 3 * group();
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE);
  while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < groups)
    ;
  out[group()] = cells[groups - 1 - group()];
}

KERNEL count(GLOBAL u32 *totals) { __atomic_fetch_add(&totals[thread() % 4], group(), __ATOMIC_RELAXED); }
