// A long chain of fused multiply-adds, which only the vector ALU limits. Each one needs the
// result before it, so the compiler cannot pack two into an instruction that would count once.
//
// Per launch, with waves of 64:
//   waves           2^20 / 64 = 16,384, each with 4,096 FMAs
//   FP32 FLOPs      2^20 * 4,096 * 2 = 8,589,934,592
//   bytes written   2^20 * 4 = 4,194,304
#include "example.h"

constexpr unsigned CHAIN_LENGTH = 4096;

__global__ void fma_chain(float* out, float factor, float step) {
    float value = threadIdx.x;
#pragma unroll 64
    for (unsigned n = 0; n < CHAIN_LENGTH; n++) value = __builtin_fmaf(value, factor, step);
    out[blockIdx.x * 256 + threadIdx.x] = value;
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 20;
    float* out = zeros<float>(count);
    for (unsigned n = 0; n < LAUNCHES; n++) fma_chain<<<count / 256, 256>>>(out, 1.0f, 2.0f);
    return verify(out, count, [](size_t i) { return i % 256 + 2 * CHAIN_LENGTH; });
}
#endif
