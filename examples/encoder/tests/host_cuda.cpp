// Enough of libcuda to run the encoder with its CUDA C compiled for the host. It checks the kernels'
// arithmetic, grids and arguments. It says nothing about a GPU: the PTX is not run.

#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

static struct { unsigned x, y; } threadIdx, blockIdx;

// A block's threads are coroutines, which take turns from barrier to barrier.
static ucontext_t scheduler, threads[64];
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

#define __global__
#define __device__
#define __shared__ static
using std::min;
#include "../kernels/kernels.cu"

using Kernel = void (*)(const float *, float *, Args);
static Kernel kernel;
static void **parameters;
static unsigned finished;

static void run_thread() {
    kernel(*(float **)parameters[0], *(float **)parameters[1], *(Args *)parameters[2]);
    finished++;
}

// False if the threads do not all reach the same barriers.
static bool run_block() {
    static char stacks[THREADS][1 << 16];
    for (unsigned i = 0; i < THREADS; i++) {
        getcontext(&threads[i]);
        threads[i].uc_stack = {.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        threads[i].uc_link = &scheduler;
        makecontext(&threads[i], run_thread, 0);
    }
    for (finished = 0; finished == 0;) {
        for (threadIdx.x = 0; threadIdx.x < THREADS; threadIdx.x++) {
            swapcontext(&scheduler, &threads[threadIdx.x]);
        }
    }
    return finished == THREADS;
}

using Time = std::chrono::steady_clock::time_point;
constexpr int SUCCESS = 0, INVALID_VALUE = 1, NOT_FOUND = 500, LAUNCH_FAILED = 719;
static void *const HANDLE = &scheduler;

extern "C" {

int cuLaunchKernel(Kernel function, uint x, uint y, uint z, uint block_x, uint block_y,
                   uint block_z, uint, void *, void **arguments, void **) {
    if (!x || !y || z != 1 || block_x != THREADS || block_y * block_z != 1) return INVALID_VALUE;
    kernel = function;
    parameters = arguments;
    for (blockIdx.y = 0; blockIdx.y < y; blockIdx.y++) {
        for (blockIdx.x = 0; blockIdx.x < x; blockIdx.x++) {
            if (!run_block()) return LAUNCH_FAILED;
        }
    }
    return SUCCESS;
}

int cuModuleLoadData(const char **module, const char *ptx) { return *module = strdup(ptx), SUCCESS; }

int cuModuleGetFunction(Kernel *function, const char *ptx, const char *name) {
    std::map<std::string, Kernel> kernels = {
        {"embedding", embedding}, {"layer_norm", layer_norm}, {"matmul", matmul},
        {"attention", attention}, {"gelu", gelu},             {"pooling", pooling}};
    *function = kernels[name];
    return *function && strstr(ptx, (".entry " + std::string(name) + "(").c_str()) ? SUCCESS : NOT_FOUND;
}

int cuMemAlloc_v2(void **memory, size_t bytes) { return *memory = malloc(bytes), SUCCESS; }
int cuMemFree_v2(void *memory) { return free(memory), SUCCESS; }
int cuMemsetD8Async(void *to, unsigned char value, size_t n, void *) { return memset(to, value, n), SUCCESS; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t n, void *) { return memcpy(to, from, n), SUCCESS; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t n, void *) { return memcpy(to, from, n), SUCCESS; }

int cuEventCreate(Time **event, uint) { return *event = new Time, SUCCESS; }
int cuEventDestroy_v2(Time *event) { return delete event, SUCCESS; }
int cuEventRecord(Time *event, void *) { return *event = std::chrono::steady_clock::now(), SUCCESS; }
int cuEventElapsedTime(float *ms, Time *from, Time *to) {
    return *ms = std::chrono::duration<float, std::milli>(*to - *from).count(), SUCCESS;
}

// The rest do nothing, but for one result in their first or second parameter.
#define NOTHING(name) int name() { return SUCCESS; }
#define FIRST(name, value) int name(decltype(+value) *out) { return *out = value, SUCCESS; }
#define SECOND(name, value) int name(void *, decltype(+value) *out) { return *out = value, SUCCESS; }
FIRST(cuCtxGetCurrent, HANDLE)
FIRST(cuCtxGetDevice, 0)
FIRST(cuDeviceGet, 0)
FIRST(cuDeviceGetAttribute, 0)
FIRST(cuDeviceGetCount, 1)
FIRST(cuDevicePrimaryCtxRetain, HANDLE)
FIRST(cuDriverGetVersion, 12040)
FIRST(cuStreamCreate, HANDLE)
SECOND(cuGetErrorString, "an error of the host driver")
SECOND(cuStreamGetCtx, HANDLE)
SECOND(cuStreamIsCapturing, 0)
NOTHING(cuCtxPopCurrent_v2)
NOTHING(cuCtxPushCurrent_v2)
NOTHING(cuCtxSetCurrent)
NOTHING(cuDevicePrimaryCtxRelease_v2)
NOTHING(cuEventQuery)
NOTHING(cuEventSynchronize)
NOTHING(cuInit)
NOTHING(cuModuleUnload)
NOTHING(cuStreamDestroy_v2)
NOTHING(cuStreamQuery)
NOTHING(cuStreamSynchronize)
NOTHING(cuStreamWaitEvent)
NOTHING(cuThreadExchangeStreamCaptureMode)
}
