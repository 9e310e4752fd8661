/* A disk that misbehaves once the journal has reached DISK_GOOD_BYTES. By DISK_FAULT it is
 * "full", "read-only" or "stalled". Only the journal is written with pwrite. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  if (offset + count <= (size_t)atol(getenv("DISK_GOOD_BYTES")))
    return syscall(SYS_pwrite64, file, bytes, count, offset);
  const char *fault = getenv("DISK_FAULT");
  while (strcmp(fault, "stalled") == 0) pause();
  errno = strcmp(fault, "full") == 0 ? ENOSPC : EROFS;
  return -1;
}
