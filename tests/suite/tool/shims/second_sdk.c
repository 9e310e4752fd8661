/* A second rocprofiler-sdk, as a Python wheel may bring, which finds the preloaded tool late. */
#include <stdint.h>
#include <unistd.h>

void *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *client);

__attribute__((destructor)) static void configure_again(void) {
  uint64_t client[3];
  if (rocprofiler_configure(10000, "1.0.0", 0, client)) _exit(99);
}
