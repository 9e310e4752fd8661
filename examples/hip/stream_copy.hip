// Copies an array. Only the bandwidth of the GPU's memory limits it.
//
// Per launch, with waves of 64:
//   waves           2^25 / 64 = 524,288, each with one load and one store
//   bytes read      2^25 * 8 = 268,435,456
//   bytes written   the same
#include "example.h"

__global__ void stream_copy(const double* in, double* out) {
    const unsigned i = blockIdx.x * 256 + threadIdx.x;
    out[i] = in[i];
}

#ifdef WITH_HOST_CODE
int main() {
    constexpr unsigned count = 1 << 25;
    const auto value = [](size_t i) { return i; };
    double* in = upload<double>(count, value);
    double* out = zeros<double>(count);
    for (unsigned n = 0; n < LAUNCHES; n++) stream_copy<<<count / 256, 256>>>(in, out);
    return verify(out, count, value);
}
#endif
