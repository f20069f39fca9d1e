#include "device/rival/blaslt_library.h"

#include <stdio.h>
#include <string.h>

#include "core/util/libraries.h"
#include "device/hip/libraries.h"
#include "device/rival/vendor.h"

gj_blaslt gj_cuda_lt = {
    .is_cuda = true,
    .prefix = "cu",
    .compute_f32 = GJ_CUBLAS_COMPUTE_32F,
    .transpose_a = GJ_CUBLASLT_MATMUL_DESC_TRANSA,
    .transpose_b = GJ_CUBLASLT_MATMUL_DESC_TRANSB,
    .epilogue = GJ_CUBLASLT_MATMUL_DESC_EPILOGUE,
    .bias_pointer = GJ_CUBLASLT_MATMUL_DESC_BIAS_POINTER,
    .batch_count = GJ_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
    .batch_stride = GJ_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
    .heuristic_bytes = sizeof(gj_cublaslt_heuristic),
    .workspace_offset = offsetof(gj_cublaslt_heuristic, workspace_size),
};

gj_blaslt gj_hip_lt = {
    .prefix = "hip",
    .compute_f32 = 2,
    .not_transposed = 111,
    .transpose_a = 0,
    .transpose_b = 1,
    .epilogue = 2,
    .bias_pointer = 3,
    .batch_count = 0,
    .batch_stride = 1,
    .heuristic_bytes = 56,
    .workspace_offset = 24,
};

gemm_jit_status gj_blaslt_check(int result, const char *function) {
    return result ? GJ_RIVAL_LACKS("%s fails with status %d", function, result) : GEMM_JIT_OK;
}

static void *search(const void *lt) {
    static const char *const cublaslt[] = {"libcublasLt.so.13", "libcublasLt.so.12",
                                           "/usr/local/cuda/lib64/libcublasLt.so", NULL};
    static const gj_rocm_library hipblaslt = {"libhipblaslt.so", 0, 1};
    return ((const gj_blaslt *)lt)->is_cuda ? gj_open_library(cublaslt) : gj_open_rocm_library(&hipblaslt);
}

static gemm_jit_status load(gj_blaslt *lt) {
#define SYMBOL(name, ...) {#name, offsetof(gj_blaslt, name)},
    static const gj_symbol symbols[] = {GJ_CUBLASLT_FUNCTIONS(SYMBOL)};
    lt->library = gj_open_vendor_library(search, lt);
    if (!lt->library)
        return GEMM_JIT_UNSUPPORTED;
    for (size_t i = 0; i < GJ_COUNT(symbols); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", lt->prefix, symbols[i].name + strlen(gj_cuda_lt.prefix));
        if (gj_bind_symbols(lt->library, &(gj_symbol){name, symbols[i].offset}, 1, lt))
            return GJ_RIVAL_LACKS("it lacks %s", name);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status load_cuda(void) {
    return load(&gj_cuda_lt);
}

static gemm_jit_status load_hip(void) {
    return load(&gj_hip_lt);
}

gemm_jit_status gj_blaslt_open(gj_blaslt *lt) {
    static gj_once cuda = GJ_ONCE_INIT, hip = GJ_ONCE_INIT;
    return lt->is_cuda ? gj_run_once(&cuda, load_cuda) : gj_run_once(&hip, load_hip);
}

gemm_jit_status gj_blaslt_handle(gj_blaslt *lt, const gj_device *device, void **handle) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (device->index >= GJ_MOST_LT_DEVICES)
        return GJ_RIVAL_LACKS("it is timed only on the first %d devices", GJ_MOST_LT_DEVICES);
    pthread_mutex_lock(&lock);
    *handle = lt->handles[device->index];
    gemm_jit_status status = *handle ? GEMM_JIT_OK : GJ_LT(lt, cublasLtCreate, handle);
    if (!status)
        lt->handles[device->index] = *handle;
    pthread_mutex_unlock(&lock);
    return status;
}

gemm_jit_status gj_blaslt_version(gj_blaslt *lt, const gj_device *device, char *version, size_t size) {
    union {
        int (*get_property)(int, int *);
        int (*get_version)(void *, int *);
    } ask;
    const gj_symbol symbol = {lt->is_cuda ? "cublasLtGetProperty" : "hipblasLtGetVersion", 0};
    if (gj_bind_symbols(lt->library, &symbol, 1, &ask))
        return GJ_RIVAL_LACKS("it lacks %s", symbol.name);
    int parts[3] = {0};
    void *handle = NULL;
    GJ_TRY(lt->is_cuda ? GEMM_JIT_OK : gj_blaslt_handle(lt, device, &handle));
    for (int i = 0; i < (lt->is_cuda ? 3 : 1); i++)
        GJ_TRY(gj_blaslt_check(lt->is_cuda ? ask.get_property(i, &parts[i]) : ask.get_version(handle, parts),
                               symbol.name));
    snprintf(version, size, lt->is_cuda ? "%d.%d.%d" : "build %d", parts[0], parts[1], parts[2]);
    return GEMM_JIT_OK;
}
