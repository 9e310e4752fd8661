// Transposes a matrix of 16-bit values through a tile in LDS. A row of the tile is 128 bytes, as
// wide as the 32 banks, so a whole column lies in one bank. -DFIXED pads each row by one bank.
//
// Per launch, with waves of 64:
//   waves            256 * 256 workgroups * 4 = 262,144
//   per wave         16 loads, 16 LDS writes, 16 LDS reads, 16 stores
//   bytes read       16,384^2 * 2 = 536,870,912
//   bytes written    the same
//   conflict cycles  262,144 * 16 * 62 = 260,046,848 with 32 banks, as a read takes 64 cycles
//                    instead of 2. With -DFIXED, 0
#include "example.h"

constexpr unsigned SIDE = 16384;
constexpr unsigned TILE = 64;
#ifdef FIXED
constexpr unsigned PADDING = 2;
#else
constexpr unsigned PADDING = 0;
#endif

__global__ void transpose(const unsigned short* in, unsigned short* out) {
    __shared__ unsigned short tile[TILE][TILE + PADDING];
    const unsigned x = threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
#pragma unroll
    for (unsigned rows = 0; rows < TILE; rows += 4) {
        const unsigned y = rows + threadIdx.y;
        tile[y][x] = in[(top + y) * SIDE + left + x];
    }
    __syncthreads();
#pragma unroll
    for (unsigned rows = 0; rows < TILE; rows += 4) {
        const unsigned y = rows + threadIdx.y;
        out[(left + y) * SIDE + top + x] = tile[x][y];
    }
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr size_t count = SIDE * SIDE;
    const auto value = [](size_t i) { return i % 65521; };
    unsigned short* in = upload<unsigned short>(count, value);
    unsigned short* out = zeros<unsigned short>(count);
    const dim3 workgroups(SIDE / TILE, SIDE / TILE), workgroup(TILE, 4);
    for (unsigned n = 0; n < LAUNCHES; n++) transpose<<<workgroups, workgroup>>>(in, out);
    return verify(out, count, [&](size_t i) { return value(i % SIDE * SIDE + i / SIDE); });
}
#endif
