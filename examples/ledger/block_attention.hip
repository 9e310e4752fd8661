// Attention by blocks, with a running softmax. A workgroup takes 32 queries, with eight work-items
// for each, and brings the keys and values through LDS in blocks of 32.
#include "example.h"

constexpr unsigned QUERIES = 512, KEYS = 128, WIDTH = 32, BLOCK = 32;

__global__ __launch_bounds__(256) void block_attention(const float* q, const float* k, const float* v, float* out) {
    __shared__ float keys[BLOCK][WIDTH + 1], values[BLOCK][WIDTH], scores[BLOCK][BLOCK + 1];
    const unsigned row = threadIdx.x / 8, part = threadIdx.x % 8, query = blockIdx.x * BLOCK + row;
    float own[WIDTH], sums[4] = {}, largest = -INFINITY, weight = 0;
    for (unsigned d = 0; d < WIDTH; d++) own[d] = q[query * WIDTH + d];
#pragma nounroll
    for (unsigned start = 0; start < KEYS; start += BLOCK) {
        for (unsigned d = part; d < WIDTH; d += 8) {
            keys[row][d] = k[(start + row) * WIDTH + d];
            values[row][d] = v[(start + row) * WIDTH + d];
        }
        __syncthreads();
#pragma nounroll
        for (unsigned key = part; key < BLOCK; key += 8) {
            float score = 0;
            for (unsigned d = 0; d < WIDTH; d++) score += own[d] * keys[key][d];
            scores[row][key] = score;
        }
        __syncthreads();
#pragma unroll 4
        for (unsigned key = 0; key < BLOCK; key++) {
            const float score = scores[row][key], top = fmaxf(largest, score);
            const float kept = expf(largest - top), share = expf(score - top);
            largest = top, weight = weight * kept + share;
            for (unsigned i = 0; i < 4; i++) sums[i] = sums[i] * kept + share * values[key][part * 4 + i];
        }
        __syncthreads();
    }
    for (unsigned i = 0; i < 4; i++) out[query * WIDTH + part * 4 + i] = sums[i] / weight;
}

double q_at(size_t i) { return double(i * 7 % 13) / 16 - 0.4; }
double k_at(size_t i) { return double(i * 5 % 11) / 8 - 0.6; }
double v_at(size_t i) { return double(i % 17) / 4; }

int main() {
    float* out = zeros<float>(QUERIES * WIDTH);
    block_attention<<<QUERIES / BLOCK, 256>>>(
        upload<float>(QUERIES * WIDTH, q_at), upload<float>(KEYS * WIDTH, k_at), upload<float>(KEYS * WIDTH, v_at), out);
    const auto expected = [](size_t i) {
        double sum = 0, weight = 0;
        for (size_t key = 0; key < KEYS; key++) {
            double score = 0;
            for (size_t d = 0; d < WIDTH; d++) score += q_at(i / WIDTH * WIDTH + d) * k_at(key * WIDTH + d);
            weight += std::exp(score), sum += std::exp(score) * v_at(key * WIDTH + i % WIDTH);
        }
        return sum / weight;
    };
    return verify(out, QUERIES * WIDTH, expected, 1e-4);
}
