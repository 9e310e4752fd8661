// Measures the bandwidths and FLOP rates that each GPU reaches, and writes them as a roofline.csv
// for `rocpmc analyze`.      usage: ceilings [FILE]
//
// Each figure is the best of several runs of a kernel that does little else.
#include "example.h"

using Quad = float __attribute__((ext_vector_type(4)));
using Halves = _Float16 __attribute__((ext_vector_type(4)));
using Accumulators = float __attribute__((ext_vector_type(16)));

constexpr unsigned ROUNDS = 4096;
constexpr unsigned CHAINS = 8;

// Reads ROUNDS times 4 KiB. `mask` keeps the reads within a power of two of Quads, and so chooses
// the level of memory that serves them. `step` is one more than the number of workgroups, so that
// together they sweep through all of it before they read anything again.
__global__ void read_global(const Quad* data, Quad* out, unsigned mask, unsigned step) {
    Quad sum = {};
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS; n++) {
        sum += data[((n * step + blockIdx.x) * 256 + threadIdx.x) & mask];
    }
    out[blockIdx.x * 256 + threadIdx.x] = sum;
}

// The same from LDS. The mask is an argument so that the compiler cannot merge the reads.
__global__ void read_lds(Quad* out, unsigned mask) {
    __shared__ Quad data[256];
    data[threadIdx.x] = out[blockIdx.x * 256 + threadIdx.x];
    __syncthreads();
    Quad sum = {};
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS; n++) sum += data[(threadIdx.x + n) & mask];
    out[blockIdx.x * 256 + threadIdx.x] = sum;
}

// Each work-item does ROUNDS * CHAINS multiply-adds.
template <typename T>
__device__ void multiply_add(T* out, T factor) {
    T values[CHAINS];
    for (unsigned i = 0; i < CHAINS; i++) values[i] = threadIdx.x + i;
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS; n++) {
        for (T& value : values) value = value * factor + factor;
    }
    T sum = 0;
    for (T value : values) sum += value;
    out[blockIdx.x * 256 + threadIdx.x] = sum;
}

__global__ void fma_f32(float* out, float factor) { multiply_add(out, factor); }
__global__ void fma_f64(double* out, double factor) { multiply_add(out, factor); }

// Each wave does ROUNDS products of 32 x 32 x 2, which is 64 operations for each work-item.
__global__ __launch_bounds__(256) void mfma_f32(float* out, float value) {
    Accumulators sums = {};
#ifdef __GFX9__
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS; n++) {
        sums = __builtin_amdgcn_mfma_f32_32x32x2f32(value, value, sums, 0, 0, 0);
    }
#endif
    out[blockIdx.x * 256 + threadIdx.x] = sums[0];
}

// The same with 32 x 32 x 8, which is 256 operations. gfx950 has an instruction twice as deep.
__global__ __launch_bounds__(256) void mfma_f16(float* out, float value) {
    Accumulators sums = {};
#if defined(__gfx950__)
    const _Float16 __attribute__((ext_vector_type(8))) halves = _Float16(value);
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS / 2; n++) {
        sums = __builtin_amdgcn_mfma_f32_32x32x16_f16(halves, halves, sums, 0, 0, 0);
    }
#elif defined(__GFX9__)
    const Halves halves = _Float16(value);
#pragma unroll 8
    for (unsigned n = 0; n < ROUNDS; n++) {
        sums = __builtin_amdgcn_mfma_f32_32x32x8f16(halves, halves, sums, 0, 0, 0);
    }
#endif
    out[blockIdx.x * 256 + threadIdx.x] = sums[0];
}

#ifdef WITH_HOST_CODE
#include <algorithm>
#include <cstring>

// Billions per second, if each work-item does `amount` in each round.
template <typename... Arguments>
double rate(double amount, unsigned workgroups, void (*kernel)(Arguments...), Arguments... values) {
    hipEvent_t start, end;
    check(hipEventCreate(&start));
    check(hipEventCreate(&end));
    float best_ms = 1e30f;
    for (unsigned run = 0; run < 10; run++) {
        float ms = 0;
        check(hipEventRecord(start, nullptr));
        kernel<<<workgroups, 256>>>(values...);
        check(hipGetLastError());
        check(hipEventRecord(end, nullptr));
        check(hipEventSynchronize(end));
        check(hipEventElapsedTime(&ms, start, end));
        best_ms = std::min(best_ms, ms);
    }
    check(hipEventDestroy(start));
    check(hipEventDestroy(end));
    return amount * ROUNDS * workgroups * 256 / best_ms / 1e6;
}

void measure(int device, std::FILE* file) {
    hipDeviceProp_t gpu;
    check(hipSetDevice(device));
    check(hipGetDeviceProperties(&gpu, device));
    // 4 GiB is far more than any cache holds, 2 MiB fits into L2 but not L1, and 8 KiB into L1.
    const unsigned in_memory = 1 << 28, in_l2 = 1 << 17, in_l1 = 1 << 9;
    const unsigned workgroups = gpu.multiProcessorCount * 8;
    Quad* data = nullptr;
    check(hipMalloc(&data, in_memory * sizeof(Quad)));
    check(hipMemset(data, 0, in_memory * sizeof(Quad)));
    Quad* out = zeros<Quad>(workgroups * 256);
    float* floats = reinterpret_cast<float*>(out);
    std::fprintf(file, "%d", device);
    for (unsigned quads : {in_memory, in_l2, in_l1}) {
        const Quad* source = data;
        const unsigned mask = quads - 1, step = workgroups + 1;
        std::fprintf(file, ",%.1f", rate(16, workgroups, read_global, source, out, mask, step));
    }
    std::fprintf(file, ",%.1f", rate(16, workgroups, read_lds, out, 255u));
    std::fprintf(file, ",%.1f", rate(2 * CHAINS, workgroups, fma_f32, floats, 0.5f));
    double* doubles = reinterpret_cast<double*>(out);
    std::fprintf(file, ",%.1f", rate(2 * CHAINS, workgroups, fma_f64, doubles, 0.5));
    if (std::strncmp(gpu.gcnArchName, "gfx9", 4) == 0) {
        std::fprintf(file, ",%.1f", rate(64, workgroups, mfma_f32, floats, 0.5f));
        std::fprintf(file, ",%.1f\n", rate(256, workgroups, mfma_f16, floats, 0.5f));
    } else {
        std::fputs(",,\n", file);
    }
    check(hipFree(data));
    check(hipFree(out));
}

int main(int argc, char** argv) {
    int devices = 0;
    check(hipGetDeviceCount(&devices));
    const char* path = argc > 1 ? argv[1] : "roofline.csv";
    std::FILE* file = std::fopen(path, "w");
    if (file) {
        std::fputs("device,HBMBw,L2Bw,L1Bw,LDSBw,FP32Flops,FP64Flops,MFMAF32Flops,MFMAF16Flops\n", file);
        for (int device = 0; device < devices; device++) measure(device, file);
    }
    if (!file || std::fclose(file) != 0) {
        std::perror(path);
        return 2;
    }
    std::printf("wrote %s\n", path);
}
#endif
