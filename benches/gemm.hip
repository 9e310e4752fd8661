// usage: gemm tiled|single|half N
// Multiplies square matrices on the GPU, checks some sums, and prints the seconds of the launch alone.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstring>

// The kernel of gemm.cl.
__global__ void tiled(const float* a, const float* b, float* c, int n) {
    __shared__ float left[16][16], right[16][16];
    const int x = threadIdx.x, y = threadIdx.y, column = 16 * blockIdx.x + x, row = 16 * blockIdx.y + y;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

template <typename T, int COUNT>
using Vector = T __attribute__((ext_vector_type(COUNT)));

// A wave has 64 x 64 sums in four blocks, as in a library's GEMM. b is transposed.
template <typename T>
__global__ __launch_bounds__(64) void on_matrix_cores(const T* a, const T* b, float* c, int n) {
    const int lane = threadIdx.x % 32, half = threadIdx.x / 32, top = 64 * blockIdx.y, left = 64 * blockIdx.x;
    Vector<float, 16> sums[2][2] = {};
    for (int k = 4 * half; k < n; k += 8)
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++) {
                const auto x = *(const Vector<T, 4>*)&a[(top + 32 * i + lane) * n + k];
                const auto y = *(const Vector<T, 4>*)&b[(left + 32 * j + lane) * n + k];
                if constexpr (sizeof(T) == 2) sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, sums[i][j], 0, 0, 0);
                else for (int e = 0; e < 4; e++) sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x2f32(x[e], y[e], sums[i][j], 0, 0, 0);
            }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int e = 0; e < 16; e++) c[(top + 32 * i + e / 4 * 8 + half * 4 + e % 4) * n + left + 32 * j + lane] = sums[i][j][e];
}

template <typename T>
int run(void (*kernel)(const T*, const T*, float*, int), int n, int tile, dim3 workgroup) {
    T *a, *b;
    float* c;
    if (hipMallocManaged(&a, n * n * sizeof(T)) || hipMallocManaged(&b, n * n * sizeof(T)) || hipMallocManaged(&c, n * n * 4)) return 2;
    // b is symmetric, so both kernels give the same.
    for (int i = 0; i < n * n; i++) a[i] = i % 7 - 3, b[i] = (i / n + i % n) % 5 - 2;
    kernel<<<1, workgroup>>>(a, b, c, n);
    if (hipDeviceSynchronize()) return 2;
    const auto start = std::chrono::steady_clock::now();
    kernel<<<dim3(n / tile, n / tile), workgroup>>>(a, b, c, n);
    if (hipDeviceSynchronize()) return 2;
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    for (int i = 0; i < n * n; i += 997) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += float(a[i / n * n + k]) * float(b[k * n + i % n]);
        if (sum != c[i]) return 1;
    }
    return 0;
}

int main(int, char** words) {
    const int n = std::atoi(words[2]);
    if (!std::strcmp(words[1], "tiled")) return run<float>(tiled, n, 16, dim3(16, 16));
    if (!std::strcmp(words[1], "single")) return run<float>(on_matrix_cores, n, 64, 64);
    return run<_Float16>(on_matrix_cores, n, 64, 64);
}
