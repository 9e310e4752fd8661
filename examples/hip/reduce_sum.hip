// Sums each 256 values in a tree in LDS. Its waves spend most of their time waiting, for memory
// and at barriers.
//
// Per launch, with waves of 64:
//   waves             2^26 / 64 = 1,048,576, each with one load
//   FP32 additions    9 instructions per workgroup (two waves in the first step, then one in each
//                     of seven), so 2^18 * 9 = 2,359,296
//   bytes read        2^26 * 4 = 268,435,456
//   conflict cycles   0
#include "example.h"

__global__ void reduce_sum(const float* in, float* sums) {
    __shared__ float partial[256];
    const unsigned lane = threadIdx.x;
    partial[lane] = in[blockIdx.x * 256 + lane];
#pragma unroll
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (lane < half) partial[lane] += partial[lane + half];
    }
    if (lane == 0) sums[blockIdx.x] = partial[0];
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 26, workgroups = count / 256;
    float* in = upload<float>(count, [](size_t i) { return i % 256 + i / 256 % 5; });
    float* sums = zeros<float>(workgroups);
    for (unsigned n = 0; n < LAUNCHES; n++) reduce_sum<<<workgroups, 256>>>(in, sums);
    return verify(sums, workgroups, [](size_t i) { return 255 * 128 + 256 * (i % 5); });
}
#endif
