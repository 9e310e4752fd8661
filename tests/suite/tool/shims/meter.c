/* Meters the preloaded tool library. At exit it prints how often the library has allocated on
 * threads other than its own, and the most heap that the process had in use at any journal write. */
#define _GNU_SOURCE
#include <link.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);

static char *code_start, *code_end;
static atomic_long allocations;
static size_t most_heap_bytes;

static int find_code(struct dl_phdr_info *library, size_t size, void *unused) {
  for (int i = 0; strstr(library->dlpi_name, "tool-library") && i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    code_start = (char *)library->dlpi_addr + segment->p_vaddr;
    code_end = code_start + segment->p_memsz;
  }
  return 0;
}

static void count(char *caller) {
  char thread[16];
  if (caller < code_start || caller >= code_end) return;
  prctl(PR_GET_NAME, thread);
  if (strncmp(thread, "rocpmc-", 7) != 0) allocations++;
}

void *malloc(size_t size) {
  count(__builtin_return_address(0));
  return __libc_malloc(size);
}

void *calloc(size_t items, size_t size) {
  count(__builtin_return_address(0));
  return __libc_calloc(items, size);
}

void *realloc(void *old, size_t size) {
  count(__builtin_return_address(0));
  return __libc_realloc(old, size);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  struct mallinfo heap = mallinfo();
  size_t in_use = (size_t)heap.uordblks + heap.hblkhd;
  if (in_use > most_heap_bytes) most_heap_bytes = in_use;
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}

__attribute__((constructor)) static void start(void) { dl_iterate_phdr(find_code, NULL); }

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "meter: %ld %zu\n", (long)allocations, most_heap_bytes);
}
