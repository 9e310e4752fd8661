// One wave adds 1 to 64 numbers. It takes a few microseconds, so its cycle counts are mostly the
// cost of counting.
//
// Per launch, with waves of 64:
//   waves   1, with one load and one store
#include "example.h"

__global__ void advance_step(unsigned* steps) { steps[threadIdx.x] += 1; }

#ifdef WITH_HOST_CODE
int main() {
    unsigned* steps = zeros<unsigned>(64);
    for (unsigned n = 0; n < LAUNCHES; n++) advance_step<<<1, 64>>>(steps);
    return verify(steps, 64, [](size_t) { return LAUNCHES; });
}
#endif
