// A single-precision matrix product on the matrix cores: c[m][n] is the sum of a[k][m] * b[k][n].
// A workgroup computes 64 x 64 of the result, and each of its four waves 32 x 32. A GPU without
// MFMA instructions uses plain multiply-adds.
//
// Per launch, with waves of 64:
//   waves               64 * 64 workgroups * 4 = 16,384
//   MFMA instructions   16,384 * 512 / 2 = 4,194,304
//   FP32 matrix FLOPs   4,096^2 * 512 * 2 = 17,179,869,184
//   bytes written       4,096^2 * 4 = 67,108,864
//   conflict cycles     0
#include "example.h"

constexpr unsigned WIDTH = 4096;
constexpr unsigned DEPTH = 512;
constexpr unsigned SLICE = 16;

using Sums = float __attribute__((ext_vector_type(16)));

// The row, within a wave's 32, of a lane's sum number i. Its column is lane % 32.
__device__ inline unsigned row_of(unsigned lane, unsigned i) {
    return i / 4 * 8 + lane / 32 * 4 + i % 4;
}

__global__ __launch_bounds__(256) void gemm_mfma(const float* a, const float* b, float* c) {
    __shared__ float a_slice[SLICE][64], b_slice[SLICE][64];
    const unsigned lane = threadIdx.x % 64, wave = threadIdx.x / 64;
    const unsigned top = blockIdx.y * 64, left = blockIdx.x * 64;
    const unsigned rows = wave / 2 * 32, column = wave % 2 * 32 + lane % 32;
    Sums sums = {};
#pragma nounroll
    for (unsigned start = 0; start < DEPTH; start += SLICE) {
#pragma unroll
        for (unsigned step = 0; step < SLICE; step += 4) {
            const unsigned k = step + wave;
            a_slice[k][lane] = a[(start + k) * WIDTH + top + lane];
            b_slice[k][lane] = b[(start + k) * WIDTH + left + lane];
        }
        __syncthreads();
#ifdef __GFX9__
#pragma unroll
        for (unsigned step = 0; step < SLICE; step += 2) {
            const unsigned k = step + lane / 32;
            sums = __builtin_amdgcn_mfma_f32_32x32x2f32(
                a_slice[k][rows + lane % 32], b_slice[k][column], sums, 0, 0, 0);
        }
#else
#pragma nounroll
        for (unsigned k = 0; k < SLICE; k++) {
#pragma unroll
            for (unsigned i = 0; i < 16; i++) {
                sums[i] += a_slice[k][rows + row_of(lane, i)] * b_slice[k][column];
            }
        }
#endif
        __syncthreads();
    }
#pragma unroll
    for (unsigned i = 0; i < 16; i++) {
        c[(top + rows + row_of(lane, i)) * WIDTH + left + column] = sums[i];
    }
}

#ifdef WITH_HOST_CODE
int main() {
    // With a[k][m] = m % 7 and b[k][n] = n % 5 + k % 2, each sum is a small whole number.
    float* a = upload<float>(DEPTH * WIDTH, [](size_t i) { return i % WIDTH % 7; });
    float* b = upload<float>(DEPTH * WIDTH, [](size_t i) { return i % WIDTH % 5 + i / WIDTH % 2; });
    float* c = zeros<float>(WIDTH * WIDTH);
    const dim3 workgroups(WIDTH / 64, WIDTH / 64);
    for (unsigned n = 0; n < LAUNCHES; n++) gemm_mfma<<<workgroups, 256>>>(a, b, c);
    return verify(c, WIDTH * WIDTH, [](size_t i) {
        return i / WIDTH % 7 * (i % WIDTH % 5 * DEPTH + DEPTH / 2);
    });
}
#endif
