// usage: gemm_peers c|opencl N SOURCE A B C
// Multiplies the matrices in the files A and B into the file C, and prints the seconds of that alone.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void *contents(const char *path, size_t bytes) {
  void *data = calloc(bytes + 1, 1);
  FILE *file = fopen(path, "rb");
  if (!file || !fread(data, 1, bytes, file))
    exit(2);
  return data;
}

// The kernel's loops, with the work-items of a row innermost.
static double in_c(const float *restrict a, const float *restrict b, float *restrict c, int n) {
  double start = now();
  for (int row = 0; row < n; row += 16)
    for (int column = 0; column < n; column += 16) {
      float sums[16][16] = {0};
      for (int first = 0; first < n; first += 16)
        for (int y = 0; y < 16; y++)
          for (int k = first; k < first + 16; k++)
            for (int x = 0; x < 16; x++)
              sums[y][x] += a[(row + y) * n + k] * b[k * n + column + x];
      for (int y = 0; y < 16; y++)
        memcpy(c + (row + y) * n + column, sums[y], sizeof sums[y]);
    }
  return now() - start;
}

static double in_opencl(const char *source, float *matrices[3], int n) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    exit(2);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, "", NULL, NULL))
    exit(2);
  cl_kernel kernel = clCreateKernel(program, "gemm", NULL);
  size_t bytes = sizeof(float) * n * n, grid[] = {n, n}, tile[] = {16, 16};
  cl_mem buffers[3];
  for (int i = 0; i < 3; i++) {
    buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, matrices[i], NULL);
    clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
  }
  // PoCL compiles at the first launch, so one with an empty loop goes before.
  double start = 0;
  for (int size = 0; size <= n; size += n) {
    clSetKernelArg(kernel, 3, sizeof size, &size);
    start = now();
    if (clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size ? grid : tile, tile, 0, NULL, NULL) || clFinish(queue))
      exit(2);
  }
  double seconds = now() - start;
  clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, bytes, matrices[2], 0, NULL, NULL);
  return seconds;
}

int main(int count, char **words) {
  if (count != 7)
    return 2;
  int n = atoi(words[2]);
  size_t bytes = sizeof(float) * n * n;
  float *matrices[] = {contents(words[4], bytes), contents(words[5], bytes), calloc(bytes, 1)};
  double seconds = strcmp(words[1], "c") ? in_opencl(contents(words[3], 1 << 16), matrices, n)
                                         : in_c(matrices[0], matrices[1], matrices[2], n);
  fwrite(matrices[2], 1, bytes, fopen(words[6], "wb"));
  printf("%.9f\n", seconds);
}
