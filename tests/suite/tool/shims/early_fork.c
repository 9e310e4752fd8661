/* Forks a worker just before HSA starts, as a Python program does that has imported torch.
 * The worker goes on with the application; the parent waits for it and exits normally. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int hsa_init(void) {
  pid_t worker = fork();
  if (worker == 0) return ((int (*)(void))dlsym(RTLD_NEXT, "hsa_init"))();
  int status;
  waitpid(worker, &status, 0);
  exit(WIFEXITED(status) ? WEXITSTATUS(status) : 99);
}
