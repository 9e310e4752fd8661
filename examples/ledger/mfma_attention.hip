// Attention on the matrix cores of CDNA. A workgroup takes 16 queries. Each of its four waves
// scores a quarter of the keys, and then computes a quarter of the result's columns.
#include "example.h"

constexpr unsigned QUERIES = 256, KEYS = 256, WIDTH = 64;

using Halves = _Float16 __attribute__((ext_vector_type(4)));
using Sums = float __attribute__((ext_vector_type(4)));

__global__ __launch_bounds__(256) void mfma_attention(const Halves* q, const Halves* k, const _Float16* v, float* out) {
    __shared__ Halves shares[16][KEYS / 4];
    __shared__ float weights[16][16];
    const unsigned wave = threadIdx.x / 64, line = threadIdx.x % 16, quarter = threadIdx.x % 64 / 16;
    const unsigned query = blockIdx.x * 16 + line;
    float weight = 0;
#pragma nounroll
    for (unsigned first = wave * 16; first < KEYS; first += 64) {
        // A lane gets one query's scores for four keys.
        Sums scores = {};
        for (unsigned d = quarter; d < WIDTH / 4; d += 4)
            scores = __builtin_amdgcn_mfma_f32_16x16x16f16(k[(first + line) * WIDTH / 4 + d], q[query * WIDTH / 4 + d], scores, 0, 0, 0);
        Halves own;
        for (unsigned i = 0; i < 4; i++) own[i] = expf(scores[i]), weight += own[i];
        shares[line][first / 4 + quarter] = own;
    }
    weights[line][wave * 4 + quarter] = weight;
    __syncthreads();
    Sums sums = {};
#pragma nounroll
    for (unsigned key = quarter * 4; key < KEYS; key += 16) {
        Halves column;
        for (unsigned i = 0; i < 4; i++) column[i] = v[(key + i) * WIDTH + wave * 16 + line];
        sums = __builtin_amdgcn_mfma_f32_16x16x16f16(column, shares[line][key / 4], sums, 0, 0, 0);
    }
    weight = 0;
    for (unsigned i = 0; i < 16; i++) weight += weights[line][i];
    for (unsigned i = 0; i < 4; i++) out[query * WIDTH + wave * 16 + quarter * 4 + i] = sums[i] / weight;
}

double q_at(size_t i) { return double(i * 7 % 13) / 16 - 0.375; }
double k_at(size_t i) { return double(i * 5 % 11) / 8 - 0.625; }
double v_at(size_t i) { return double(i % 17) / 4; }

int main() {
    float* out = zeros<float>(QUERIES * WIDTH);
    mfma_attention<<<QUERIES / 16, 256>>>(
        (Halves*)upload<_Float16>(QUERIES * WIDTH, q_at), (Halves*)upload<_Float16>(KEYS * WIDTH, k_at), upload<_Float16>(KEYS * WIDTH, v_at), out);
    const auto expected = [](size_t i) {
        double sum = 0, weight = 0;
        for (size_t key = 0; key < KEYS; key++) {
            double score = 0;
            for (size_t d = 0; d < WIDTH; d++) score += q_at(i / WIDTH * WIDTH + d) * k_at(key * WIDTH + d);
            weight += std::exp(score), sum += std::exp(score) * v_at(key * WIDTH + i % WIDTH);
        }
        return sum / weight;
    };
    return verify(out, QUERIES * WIDTH, expected, 2e-3);
}
