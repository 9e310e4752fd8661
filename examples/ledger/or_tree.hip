// Which of 32 classes occur in each quarter of an array, by a tree of atomic ORs: work-items into
// 16 leaves in LDS, those into the workgroup's root, and the roots into global memory.
#include "example.h"

constexpr unsigned WORKGROUPS = 64, EACH = 16, COUNT = WORKGROUPS * 256 * EACH;

__global__ __launch_bounds__(256) void or_tree(const unsigned* classes, unsigned* found) {
    __shared__ unsigned leaves[16], root;
    if (threadIdx.x < 16) leaves[threadIdx.x] = 0;
    if (threadIdx.x == 255) root = 0;
    __syncthreads();
    unsigned own = 0;
    for (unsigned i = 0; i < EACH; i++) own |= 1u << classes[(blockIdx.x * EACH + i) * 256 + threadIdx.x];
    atomicOr(&leaves[threadIdx.x % 16], own);
    __syncthreads();
    if (threadIdx.x % 16 == 0) atomicOr(&root, leaves[threadIdx.x / 16]);
    __syncthreads();
    if (threadIdx.x == 0) atomicOr(&found[blockIdx.x * 4 / WORKGROUPS], root);
}

// Each class but 0 occurs once.
size_t class_at(size_t i) { return i % 8209 == 77 ? i / 8209 : 0; }

int main() {
    unsigned* found = zeros<unsigned>(4);
    or_tree<<<WORKGROUPS, 256>>>(upload<unsigned>(COUNT, class_at), found);
    return verify(found, 4, [](size_t quarter) {
        unsigned all = 0;
        for (size_t i = 0; i < COUNT / 4; i++) all |= 1u << class_at(quarter * COUNT / 4 + i);
        return all;
    });
}
