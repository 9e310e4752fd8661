// The first workgroup hands data to the second through a flag. They take 128 work-items.
#include "device.h"

#define HAND_OVER(name, release, acquire, scope)                          \
  KERNEL name(GLOBAL u32 *data, GLOBAL u32 *flag, GLOBAL u32 *out) {      \
    if (__builtin_amdgcn_workgroup_id_x() == 0) {                         \
      data[thread()] = thread() + 1;                                      \
      sync();                                                             \
      if (thread() == 0)                                                  \
        __scoped_atomic_store_n(flag, 1, release, scope);                 \
    } else {                                                              \
      while (!__scoped_atomic_load_n(flag, acquire, scope))               \
        ;                                                                 \
      out[thread()] = data[127 - thread()];                               \
    }                                                                     \
  }

HAND_OVER(in_order, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)
HAND_OVER(system_wide, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM)
HAND_OVER(no_release, __ATOMIC_RELAXED, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)
HAND_OVER(no_acquire, __ATOMIC_RELEASE, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
HAND_OVER(too_narrow, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP)

KERNEL same_cells(GLOBAL u32 *out) { out[thread()] = __builtin_amdgcn_workgroup_id_x() / 9; }

// The wave that draws the first ticket writes, and the others read with no barrier between.
// If the first wave wins, only it takes part.
KERNEL by_ticket(GLOBAL u32 *out) {
  SHARED u32 tickets, cell;
  if (thread() == 0)
    tickets = cell = 0;
  sync();
  if (thread() % 64 != 0)
    return;
  u32 ticket = __atomic_fetch_add(&tickets, 1, __ATOMIC_RELAXED);
  if (thread() == 64 && ticket == 0)
    cell = 5;
  if (thread() == 0)
    out[0] = *(volatile LOCAL u32 *)&cell + ticket;
}

#define DEVICE __MEMORY_SCOPE_DEVICE

KERNEL locked(GLOBAL u32 *sum, GLOBAL u32 *lock) {
  if (thread() % 64 != 0)
    return;
  while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, DEVICE))
    ;
  *sum += 1;
  __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, DEVICE);
}

// The last to arrive clears the counter for the next launch.
KERNEL cleared(GLOBAL u32 *counter, GLOBAL u32 *unused) {
  if (thread() == 0 && __scoped_atomic_fetch_add(counter, 1, __ATOMIC_RELAXED, DEVICE) == 3)
    *counter = 0;
}

// The fault lies on the path of one that finds the lock taken.
KERNEL contended(GLOBAL u32 *sum, GLOBAL u32 *lock) {
  if (thread() != 0)
    return;
  u32 is_taken = __scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, DEVICE);
  *sum += 1;
  if (!is_taken)
    __scoped_atomic_exchange_n(lock, 0, __ATOMIC_RELEASE, DEVICE);
}

KERNEL narrow_atomic(GLOBAL u32 *sum, GLOBAL u32 *unused) {
  __scoped_atomic_fetch_add(sum + thread(), 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

// Three workgroups raise flags in one dword, and the fourth waits for them all.
KERNEL byte_flags(GLOBAL u32 *data, GLOBAL unsigned char *flags) {
  u32 own = __builtin_amdgcn_workgroup_id_x();
  if (thread() != 0)
    return;
  if (own < 3) {
    data[own] = own + 1;
    __scoped_atomic_store_n(flags + own, 1, __ATOMIC_RELEASE, DEVICE);
    return;
  }
  for (u32 other = 0; other < 3; other++) {
    while (!__scoped_atomic_load_n(flags + other, __ATOMIC_ACQUIRE, DEVICE))
      ;
    data[3] += data[other];
  }
}

// The second wave hands a value to the first through a flag in LDS.
KERNEL through_lds(GLOBAL u32 *out) {
  SHARED u32 flag, cell;
  if (thread() == 0)
    flag = 0;
  sync();
  if (thread() == 64) {
    cell = out[1] + 5;
    __scoped_atomic_fetch_add(&flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_WRKGRP);
  } else if (thread() == 0) {
    while (!__scoped_atomic_load_n(&flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP))
      ;
    out[0] = cell;
  }
}

// The first try of the loop comes from an atomic that changes nothing, which compiles to a read.
KERNEL swap_loop(GLOBAL u32 *out) {
  SHARED u32 most;
  if (thread() == 0)
    most = 0;
  sync();
  u32 old = __scoped_atomic_fetch_add(&most, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  while (!__atomic_compare_exchange_n(&most, &old, old * 3 + out[thread()], 0, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED))
    ;
  sync();
  out[thread()] = most;
}
