// What the examples share. With hipcc, each one is a whole program. With a plain clang and
// `-nogpuinc -nogpulib --cuda-device-only`, only its kernel is compiled, and no ROCm is needed.
#pragma once

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__)

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(size) __attribute__((amdgpu_flat_work_group_size(1, size)))

struct Index {
    unsigned x, y;
};
#define threadIdx (Index{__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y()})
#define blockIdx (Index{__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y()})

__device__ inline void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline unsigned atomicAdd(unsigned* sum, unsigned value) {
    return __hip_atomic_fetch_add(sum, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

#else

#define WITH_HOST_CODE

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// Enough launches for one run of the profiler to go through all its passes.
#ifndef LAUNCHES
#define LAUNCHES 40u
#endif

inline void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
        std::exit(2);
    }
}

// An array on the GPU whose element i is value(i).
template <typename T, typename Value>
T* upload(size_t count, Value value) {
    std::vector<T> host(count);
    for (size_t i = 0; i < count; i++) host[i] = static_cast<T>(value(i));
    T* array = nullptr;
    check(hipMalloc(&array, count * sizeof(T)));
    check(hipMemcpy(array, host.data(), count * sizeof(T), hipMemcpyHostToDevice));
    return array;
}

template <typename T>
T* zeros(size_t count) {
    return upload<T>(count, [](size_t) { return 0; });
}

// Waits for the GPU and holds each element against expected(i). Returns the exit status.
template <typename T, typename Expected>
int verify(const T* array, size_t count, Expected expected, double tolerance = 0) {
    check(hipGetLastError());
    check(hipDeviceSynchronize());
    std::vector<T> host(count);
    check(hipMemcpy(host.data(), array, count * sizeof(T), hipMemcpyDeviceToHost));
    for (size_t i = 0; i < count; i++) {
        const T wanted = static_cast<T>(expected(i));
        if (!(std::fabs(double(host[i]) - double(wanted)) <= tolerance)) {
            std::printf("FAILED: element %zu is %g, not %g\n", i, double(host[i]), double(wanted));
            return 1;
        }
    }
    std::puts("PASSED");
    return 0;
}

#endif
