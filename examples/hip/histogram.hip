// Counts values into 256 bins with one global atomic for each value, so all waves contend for the
// same few cache lines.
//
// Per launch, with waves of 64:
//   waves        2^22 / 64 = 65,536, each with one load and one atomic
//   bytes read   2^22 * 4 = 16,777,216
#include "example.h"

constexpr unsigned BINS = 256;

__global__ void histogram(const unsigned* values, unsigned* bins) {
    atomicAdd(&bins[values[blockIdx.x * 256 + threadIdx.x] % BINS], 1u);
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 22;
    // An odd factor scatters a wave over the bins and fills them all equally.
    unsigned* values = upload<unsigned>(count, [](size_t i) { return i * 37; });
    unsigned* bins = zeros<unsigned>(BINS);
    for (unsigned n = 0; n < LAUNCHES; n++) histogram<<<count / 256, 256>>>(values, bins);
    return verify(bins, BINS, [](size_t) { return count / BINS * LAUNCHES; });
}
#endif
