// The STREAM triad in double precision: two operations for 24 bytes.
//
// Per launch, with waves of 64:
//   waves           2^25 / 64 = 524,288, each with two loads, one FMA and one store
//   FP64 FLOPs      2^25 * 2 = 67,108,864
//   bytes read      2^25 * 16 = 536,870,912
//   bytes written   2^25 * 8 = 268,435,456
#include "example.h"

__global__ void triad_f64(const double* a, const double* b, double* out, double scale) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    out[i] = __builtin_fma(scale, b[i], a[i]);
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 25;
    double* a = upload<double>(count, [](size_t i) { return i; });
    double* b = upload<double>(count, [](size_t i) { return i % 7; });
    double* out = zeros<double>(count);
    for (unsigned n = 0; n < LAUNCHES; n++) triad_f64<<<count / 256, 256>>>(a, b, out, 3.0);
    return verify(out, count, [](size_t i) { return i + 3 * (i % 7); });
}
#endif
