// A HIP program with one scenario for each thing that programs ask of a GPU. Each prints PASSED
// if its results equal those that the host works out.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define OK(call) \
    if (int status = (call)) std::printf("line %d: error %d\n", __LINE__, status), std::exit(2)

// The headers that CI has lack those of hiprtc and of cooperative groups.
using hiprtcProgram = void*;
extern "C" {
int hiprtcCreateProgram(hiprtcProgram*, const char*, const char*, int, const char**, const char**);
int hiprtcCompileProgram(hiprtcProgram, int, const char**);
int hiprtcGetCodeSize(hiprtcProgram, size_t*);
int hiprtcGetCode(hiprtcProgram, char*);
}

constexpr int N = 256;
int wrong = 0;

template <typename T = int>
T* numbers(int count = N) {
    T* host = new T[count];
    for (int i = 0; i < count; i++) host[i] = i;
    T* device;
    OK(hipMalloc(&device, count * sizeof(T)));
    OK(hipMemcpy(device, host, count * sizeof(T), hipMemcpyHostToDevice));
    return device;
}

template <typename T, typename Expected>
void expect(const T* device, Expected expected, int count = N) {
    T* host = new T[count];
    OK(hipMemcpy(host, device, count * sizeof(T), hipMemcpyDefault));
    for (int i = 0; i < count; i++) wrong += host[i] != T(expected(i));
}

__device__ int offset = 5;

__global__ void add(int* values, int step) { values[blockIdx.x * blockDim.x + threadIdx.x] += step; }
__global__ void add_offset(int* values) { values[threadIdx.x] += offset; }

__global__ void look_up(int* values, int turn) {
    volatile int table[200];
    for (int i = 0; i < 200; i++) table[i] = i * 3;
    values[threadIdx.x] = table[(values[threadIdx.x] + turn) % 200];
}

__global__ void greet(int number) {
    if (threadIdx.x == 3) printf("lane %d says %d\n", int(threadIdx.x), number);
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

__global__ void stray(int* values, long stride) {
    values[threadIdx.x == 7 ? stride : 0] = 1;  // the bad address
}

// The barrier is left out where the data say so, which no guess would find.
__global__ void reverse(int* values, const int* const* mode) {
    __shared__ int tile[N];
    tile[threadIdx.x] = values[threadIdx.x];  // the racing write
    if (**mode != 12345) __syncthreads();
    values[threadIdx.x] = tile[N - 1 - threadIdx.x];  // the racing read
}

__global__ void rotate(int* values) {
    const int own = values[blockIdx.x * 64 + threadIdx.x];
    __ockl_grid_sync();
    values[(blockIdx.x + 1) % 4 * 64 + threadIdx.x] = own;
}

__global__ void vcopy(double* a, double* b, double* c, int n, int stride) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id < n) c[id] = a[id];
}

__global__ void transpose(float* out, const float* in, int width, int height) {
    __shared__ float tile[32][32];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    if (x < width && y < height) tile[threadIdx.y][threadIdx.x] = in[y * width + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    if (x < height && y < width) out[y * height + x] = tile[threadIdx.x][threadIdx.y];  // the conflict
}

void plain() {
    int* values = numbers();
    add<<<4, 64>>>(values, 1);
    add_offset<<<1, N>>>(values);
    OK(hipMemset(values, 0, 8));
    expect(values, [](int i) { return i < 2 ? 0 : i + 6; });
}

void streams() {
    hipStream_t first, second;
    hipEvent_t done;
    OK(hipStreamCreate(&first));
    OK(hipStreamCreate(&second));
    OK(hipEventCreate(&done));
    int *values = numbers(), *copy;
    OK(hipMallocAsync(&copy, N * 4, second));
    for (int turn = 0; turn < 20; turn++) add<<<4, 64, 0, first>>>(values, 1);
    OK(hipEventRecord(done, first));
    OK(hipStreamWaitEvent(second, done));
    OK(hipMemcpyAsync(copy, values, N * 4, hipMemcpyDeviceToDevice, second));
    add<<<4, 64, 0, second>>>(copy, 100);
    OK(hipStreamSynchronize(second));
    expect(copy, [](int i) { return i + 120; });
}

void peers() {
    int count, *here = numbers();
    OK(hipGetDeviceCount(&count));
    wrong += count != 2;
    OK(hipSetDevice(1));
    OK(hipDeviceEnablePeerAccess(0, 0));
    int* there = numbers();
    add<<<4, 64>>>(here, 7);
    OK(hipDeviceSynchronize());
    OK(hipMemcpyPeer(there, 1, here, 0, N * 4));
    expect(there, [](int i) { return i + 7; });
}

void memories() {
    int *managed, *pinned, *mapped, *own = new int[N];
    OK(hipMallocManaged(&managed, N * 4));
    OK(hipHostMalloc(&pinned, N * 4));
    OK(hipHostRegister(own, N * 4, hipHostRegisterMapped));
    OK(hipHostGetDevicePointer((void**)&mapped, own, 0));
    for (int i = 0; i < N; i++) managed[i] = pinned[i] = own[i] = i;
    for (int* values : {managed, pinned, mapped}) add<<<4, 64>>>(values, 2);
    OK(hipDeviceSynchronize());
    for (int i = 0; i < N; i++) wrong += managed[i] != i + 2 || pinned[i] != i + 2 || own[i] != i + 2;
}

void virtual_memory() {
    hipMemAllocationProp kind{};
    kind.type = hipMemAllocationTypePinned, kind.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{kind.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t handle;
    const size_t bytes = 2 << 20;
    void* values;
    OK(hipMemAddressReserve(&values, bytes, 0, nullptr, 0));
    OK(hipMemCreate(&handle, bytes, &kind, 0));
    OK(hipMemMap(values, bytes, 0, handle, 0));
    OK(hipMemSetAccess(values, bytes, &access, 1));
    OK(hipMemcpy(values, numbers(), N * 4, hipMemcpyDeviceToDevice));
    add<<<4, 64>>>((int*)values, 9);
    expect((int*)values, [](int i) { return i + 9; });
}

void graph() {
    hipStream_t stream;
    hipGraph_t recorded;
    hipGraphExec_t ready;
    int* values = numbers();
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    add<<<4, 64, 0, stream>>>(values, 1);
    add_offset<<<1, N, 0, stream>>>(values);
    OK(hipStreamEndCapture(stream, &recorded));
    OK(hipGraphInstantiate(&ready, recorded, nullptr, nullptr, 0));
    for (int turn = 0; turn < 3; turn++) OK(hipGraphLaunch(ready, stream));
    OK(hipStreamSynchronize(stream));
    expect(values, [](int i) { return i + 18; });
}

void scratch() {
    int* values = numbers();
    look_up<<<1, 64>>>(values, 150);
    expect(values, [](int i) { return (i + 150) % 200 * 3; }, 64);
}

void compiled() {
    const char* source = "extern \"C\" __global__ void square(int* v) { v[threadIdx.x] *= v[threadIdx.x]; }";
    hiprtcProgram program;
    size_t bytes;
    hipModule_t module;
    hipFunction_t kernel;
    OK(hiprtcCreateProgram(&program, source, "square.hip", 0, nullptr, nullptr));
    OK(hiprtcCompileProgram(program, 0, nullptr));
    OK(hiprtcGetCodeSize(program, &bytes));
    char* code = new char[bytes];
    OK(hiprtcGetCode(program, code));
    OK(hipModuleLoadData(&module, code));
    OK(hipModuleGetFunction(&kernel, module, "square"));
    int* values = numbers();
    void* arguments[] = {&values};
    OK(hipModuleLaunchKernel(kernel, 1, 1, 1, N, 1, 1, 0, nullptr, arguments, nullptr));
    expect(values, [](int i) { return i * i; });
}

void cooperative() {
    int* values = numbers();
    void* arguments[] = {&values};
    OK(hipLaunchCooperativeKernel((void*)rotate, 4, 64, arguments, 0, nullptr));
    expect(values, [](int i) { return (i + 192) % N; });
}

void forks() {
    plain();
    if (fork() == 0) _exit(0);
    wait(nullptr);
    plain();
}

// The mode lies behind two pointers. A race leaves the values open, so only the sound case is verified.
void reversed(int mode) {
    int *values = numbers(), *word = numbers(), **pointer;
    OK(hipMalloc(&pointer, 8));
    OK(hipMemcpy(word, &mode, 4, hipMemcpyHostToDevice));
    OK(hipMemcpy(pointer, &word, 8, hipMemcpyHostToDevice));
    for (int turn = 0; turn < 3; turn++) reverse<<<1, N>>>(values, pointer);
    if (mode != 12345) expect(values, [](int i) { return N - 1 - i; });
}

void counted() {
    double *a = numbers<double>(1024), *c = numbers<double>(1024);
    vcopy<<<4, 256>>>(a, a, c, 1024, 1);
    float *in = numbers<float>(64 * 64), *out = numbers<float>(64 * 64);
    transpose<<<dim3(2, 2), dim3(32, 32)>>>(out, in, 64, 64);
    expect(out, [](int i) { return i % 64 * 64 + i / 64; }, 64 * 64);
}

int main(int count, char** words) {
    const int number = count > 2 ? std::atoi(words[2]) : 0;
    const auto is = [&](const char* name) { return !std::strcmp(words[1], name); };
    if (is("plain")) plain();
    else if (is("streams")) streams();
    else if (is("peers")) peers();
    else if (is("memories")) memories();
    else if (is("virtual")) virtual_memory();
    else if (is("graph")) graph();
    else if (is("scratch")) scratch();
    else if (is("compiled")) compiled();
    else if (is("cooperative")) cooperative();
    else if (is("fork")) forks();
    else if (is("reverse")) reversed(number);
    else if (is("counted")) counted();
    else if (is("printf")) greet<<<1, 64>>>(42);
    else if (is("assert")) insist<<<1, 64>>>(63);
    else if (is("stray")) stray<<<1, 64>>>(numbers(), 1L << 38);
    else if (is("name")) {
        hipDeviceProp_t gpu;
        OK(hipGetDeviceProperties(&gpu, 0));
        std::printf("%s, %s, %d CUs\n", gpu.name, gpu.gcnArchName, gpu.multiProcessorCount);
    } else return 3;
    OK(hipDeviceSynchronize());
    std::puts(wrong ? "FAILED" : "PASSED");
    return wrong != 0;
}
