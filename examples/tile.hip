// The example of the README and the tutorial: a transpose through LDS, with two faults.
// -DBARRIER mends its race, and -DPADDING=1 its bank conflicts.
#include <hip/hip_runtime.h>

#include <cstdio>

#ifndef PADDING
#define PADDING 0
#endif
constexpr unsigned SIDE = 32;

__global__ void transpose(const float* in, float* out) {
    __shared__ float tile[SIDE][SIDE + PADDING];
    const unsigned x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = in[y * SIDE + x];
#ifdef BARRIER
    __syncthreads();
#endif
    out[y * SIDE + x] = tile[x][y];
}

int main() {
    constexpr unsigned count = SIDE * SIDE;
    float* in = nullptr;
    if (hipMallocManaged(&in, 2 * count * sizeof(float)) != hipSuccess) {
        std::fputs("no GPU was found\n", stderr);
        return 2;
    }
    float* out = in + count;
    for (unsigned i = 0; i < count; i++) in[i] = i;
    transpose<<<1, dim3(SIDE, SIDE)>>>(in, out);
    bool is_right = hipDeviceSynchronize() == hipSuccess;
    for (unsigned i = 0; i < count; i++) is_right &= out[i] == in[i % SIDE * SIDE + i / SIDE];
    std::puts(is_right ? "right" : "wrong");
}
