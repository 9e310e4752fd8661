// A matrix product in which four workgroups share the depth of each tile. Each leaves its partial
// sums and counts its arrival, and the last to arrive adds them up.
#include "example.h"

constexpr unsigned SIZE = 64, DEPTH = 256, TILE = 16, SPLITS = 4, TILES = SIZE / TILE;

__global__ __launch_bounds__(256) void stream_k(const float* a, const float* b, float* partial, unsigned* arrivals, float* c) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    __shared__ unsigned earlier;
    const unsigned x = threadIdx.x % TILE, y = threadIdx.x / TILE, tile = blockIdx.x / SPLITS;
    const unsigned row = tile / TILES * TILE + y, column = tile % TILES * TILE + x;
    float sum = 0;
#pragma nounroll
    for (unsigned start = blockIdx.x % SPLITS * TILE; start < DEPTH; start += SPLITS * TILE) {
        a_tile[y][x] = a[row * DEPTH + start + x];
        b_tile[y][x] = b[(start + y) * SIZE + column];
        __syncthreads();
        for (unsigned k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    partial[blockIdx.x * 256 + threadIdx.x] = sum;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) earlier = atomicAdd(&arrivals[tile], 1u);
    __syncthreads();
    if (earlier != SPLITS - 1) return;
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    sum = 0;
    for (unsigned split = 0; split < SPLITS; split++) sum += partial[(tile * SPLITS + split) * 256 + threadIdx.x];
    c[row * SIZE + column] = sum;
}

size_t a_at(size_t i) { return i % 7; }
size_t b_at(size_t i) { return i % 5; }

int main() {
    float* c = zeros<float>(SIZE * SIZE);
    stream_k<<<TILES * TILES * SPLITS, 256>>>(
        upload<float>(SIZE * DEPTH, a_at), upload<float>(DEPTH * SIZE, b_at), zeros<float>(SIZE * SIZE * SPLITS), zeros<unsigned>(TILES * TILES), c);
    return verify(c, SIZE * SIZE, [](size_t i) {
        size_t sum = 0;
        for (size_t k = 0; k < DEPTH; k++) sum += a_at(i / SIZE * DEPTH + k) * b_at(k * SIZE + i % SIZE);
        return sum;
    });
}
