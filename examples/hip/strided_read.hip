// Reads one 4-byte field from each record of 128 bytes, so every lane needs a cache line of its
// own. With -DFIXED the field has an array to itself.
//
// Per launch, with waves of 64:
//   waves           2^23 / 64 = 131,072, each with one load and one store
//   bytes used      2^23 * 4 = 33,554,432, which is all that -DFIXED reads
//   bytes read      2^23 * 128 = 1,073,741,824; half of that on gfx908 and gfx90a, which fetch 64
//   bytes written   33,554,432
#include "example.h"

#ifdef FIXED
constexpr unsigned FIELDS = 1;
#else
constexpr unsigned FIELDS = 32;
#endif

__global__ void strided_read(const float* records, float* out) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    out[i] = records[i * FIELDS];
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 23;
    float* records = upload<float>(count * FIELDS, [](size_t i) { return i % 1009; });
    float* out = zeros<float>(count);
    for (unsigned n = 0; n < LAUNCHES; n++) strided_read<<<count / 256, 256>>>(records, out);
    return verify(out, count, [](size_t i) { return i * FIELDS % 1009; });
}
#endif
