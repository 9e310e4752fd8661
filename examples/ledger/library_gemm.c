// A product of two square matrices by rocBLAS: library_gemm f32|f64 SIZE.
// It declares the few functions that it calls, so it builds without ROCm's headers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TO_DEVICE = 1, TO_HOST = 2, AS_IT_IS = 111 };

int hipMalloc(void** memory, size_t bytes);
int hipMemcpy(void* to, const void* from, size_t bytes, int way);
int rocblas_create_handle(void** handle);
typedef int Gemm(void* handle, int form_a, int form_b, int m, int n, int k, const void* alpha, const void* a, int lda,
                 const void* b, int ldb, const void* beta, void* c, int ldc);
Gemm rocblas_sgemm, rocblas_dgemm;

static void check(int status) {
    if (status != 0) fprintf(stderr, "error %d\n", status), exit(2);
}

int main(int count, char** words) {
    if (count != 3) return fputs("usage: library_gemm f32|f64 SIZE\n", stderr), 2;
    const int is_double = !strcmp(words[1], "f64"), n = atoi(words[2]), periods[] = {7, 5, 1};
    const size_t bytes = (size_t)n * n * (is_double ? 8 : 4);
    void *host = malloc(bytes), *device[3], *handle;
    float* floats = host;
    double* doubles = host;
    for (int matrix = 0; matrix < 3; matrix++) {
        for (int i = 0; i < n * n; i++) is_double ? (doubles[i] = i % periods[matrix]) : (floats[i] = i % periods[matrix]);
        check(hipMalloc(&device[matrix], bytes));
        check(hipMemcpy(device[matrix], host, bytes, TO_DEVICE));
    }
    const void *one = is_double ? (void*)&(double){1} : &(float){1}, *zero = &(double){0};
    check(rocblas_create_handle(&handle));
    check((is_double ? rocblas_dgemm : rocblas_sgemm)(handle, AS_IT_IS, AS_IT_IS, n, n, n, one, device[0], n, device[1], n, zero, device[2], n));
    check(hipMemcpy(host, device[2], bytes, TO_HOST));
    for (int i = 0; i < n * n; i++) {
        int sum = 0;
        for (int k = 0; k < n; k++) sum += (k * n + i % n) % 7 * ((i / n * n + k) % 5);
        if (sum != (is_double ? doubles[i] : floats[i])) return printf("FAILED: element %d\n", i), 1;
    }
    return puts("PASSED"), 0;
}
