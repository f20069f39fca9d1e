// A program that knows only cuBLAS. drop_in_test.sh runs it under `gemm-jit exec`. Usage: program CASE [PLUGIN]
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cublas/stand_in.h"
#include "tests/support/elements.h"

enum {
    M = 16,
    N = 5,
    K = 32,
    LD = 48,
    STRIDE = LD * K + 16,
    BATCH = 2,
    ELEMENTS = BATCH * STRIDE,
    THREADS = 4,
    REAL = FORWARDED + 13
};

// Small integers, whose sums are exact in every type.
typedef struct product {
    _Alignas(16) double a[ELEMENTS], b[ELEMENTS], c[ELEMENTS], before[ELEMENTS];
    gemm_jit_dtype input, output;
    int transa, transb, batch;
    double alpha, beta;
    bool has_bias_and_relu;
    stand_in_handle handle;
} product;

static product *fresh(product *p, gemm_jit_dtype input, gemm_jit_dtype output, int transposes, int batch) {
    *p = (product){.input = input, .output = output, transposes & 1, transposes >> 1, batch, 1, 1};
    for (int i = 0; i < ELEMENTS; i++) {
        element_write(input, p->a, i, i * 7 % 5 - 2);
        element_write(input, p->b, i, i * 11 % 13 % 3 - 1);
        element_write(output, p->c, i, i % 7 - 3);
    }
    memcpy(p->before, p->c, sizeof p->c);
    return p;
}

static double expected_at(const product *p, int plane, int row, int column) {
    double sum = 0, old = element_read(p->output, p->before, plane * STRIDE + row + column * LD);
    if (plane >= p->batch || row >= M || column >= N)
        return old;
    for (int k = 0; k < K; k++)
        sum += element_read(p->input, p->a, plane * STRIDE + (p->transa ? k + row * LD : row + k * LD)) *
               element_read(p->input, p->b, plane * STRIDE + (p->transb ? column + k * LD : k + column * LD));
    sum = p->alpha * sum + p->beta * old;
    return p->has_bias_and_relu ? fmax(sum + element_read(p->output, p->before, row), 0) : sum;
}

static bool is_right(const product *p, int status) {
    bool is_same = status == 0;
    for (int i = 0; i < BATCH * LD * K; i++) {
        int plane = i / (LD * K), row = i % LD, column = i / LD % K;
        is_same &=
            element_read(p->output, p->c, plane * STRIDE + row + column * LD) == expected_at(p, plane, row, column);
    }
    return is_same;
}

static bool is_forwarded(const product *p, int status) {
    return status == REAL && memcmp((const char *)p->c, (const char *)p->before, sizeof p->c) == 0;
}

static int type_of(gemm_jit_dtype dtype) {
    return (int[]){
        [GEMM_JIT_F64] = NV_CUDA_R_64F,   [GEMM_JIT_F32] = NV_CUDA_R_32F,      [GEMM_JIT_F16] = NV_CUDA_R_16F,
        [GEMM_JIT_BF16] = NV_CUDA_R_16BF, [GEMM_JIT_E4M3] = NV_CUDA_R_8F_E4M3, [GEMM_JIT_I8] = NV_CUDA_R_8I,
        [GEMM_JIT_I32] = NV_CUDA_R_32I}[dtype];
}

typedef enum entry {
    PLAIN,
    STRIDED,
    SGEMM_EX,
    GEMM_EX,
    STRIDED_EX,
    MATMUL,
    ENTRIES
} entry;

typedef struct descriptors {
    stand_in_descriptor *operation, *layouts[3];
} descriptors;

static descriptors describe(const product *p, int compute, gemm_jit_dtype factors) {
    descriptors made;
    const int sizes[][2] = {{M, K}, {K, N}, {M, N}}, turns[] = {p->transa, p->transb, 0};
    cublasLtMatmulDescCreate((void **)&made.operation, compute, type_of(factors));
    made.operation->values[NV_CUBLASLT_MATMUL_DESC_TRANSA] = (uint64_t)p->transa;
    made.operation->values[NV_CUBLASLT_MATMUL_DESC_TRANSB] = (uint64_t)p->transb;
    made.operation->values[NV_CUBLASLT_MATMUL_DESC_POINTER_MODE] = (uint64_t)p->handle.pointer_mode;
    made.operation->values[NV_CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET] = (uint64_t)p->handle.sm_count;
    for (int i = 0; i < 3; i++) {
        cublasLtMatrixLayoutCreate((void **)&made.layouts[i], type_of(i < 2 ? p->input : p->output),
                                   (uint64_t)sizes[i][turns[i] & 1], (uint64_t)sizes[i][!(turns[i] & 1)], LD);
        made.layouts[i]->values[NV_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = (uint64_t)p->batch;
        made.layouts[i]->values[NV_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] = STRIDE;
    }
    return made;
}

// It destroys the descriptors.
static int matmul(product *p, descriptors given, const void *alpha, const void *beta) {
    int status = cublasLtMatmul(&p->handle, given.operation, alpha, p->a, given.layouts[0], p->b, given.layouts[1],
                                beta, p->before, given.layouts[2], p->c, given.layouts[2], NULL, NULL, 0, NULL);
    cublasLtMatmulDescDestroy(given.operation);
    for (int i = 0; i < 3; i++)
        cublasLtMatrixLayoutDestroy(given.layouts[i]);
    return status;
}

static int call(product *p, entry way, int lda) {
    bool is_typed = way <= STRIDED, is_wide = p->input == GEMM_JIT_F64, is_half = p->input == GEMM_JIT_F16;
    gemm_jit_dtype factors = is_typed || is_wide || p->output == GEMM_JIT_I32 ? p->output : GEMM_JIT_F32;
    int compute = is_wide                   ? NV_CUBLAS_COMPUTE_64F
                  : factors == GEMM_JIT_I32 ? NV_CUBLAS_COMPUTE_32I
                                            : NV_CUBLAS_COMPUTE_32F;
    int in = type_of(p->input), out = type_of(p->output);
    double alpha[1], beta[1];
    element_write(factors, alpha, 0, p->alpha);
    element_write(factors, beta, 0, p->beta);
#define START &p->handle, p->transa, p->transb, M, N, K, alpha, p->a
    switch (way) {
    case PLAIN:
        return (is_wide   ? cublasDgemm_v2
                : is_half ? cublasHgemm
                          : cublasSgemm_v2)(START, lda, p->b, LD, beta, p->c, LD);
    case STRIDED:
        return (is_wide   ? cublasDgemmStridedBatched
                : is_half ? cublasHgemmStridedBatched
                          : cublasSgemmStridedBatched)(START, lda, STRIDE, p->b, LD, STRIDE, beta, p->c, LD, STRIDE,
                                                       p->batch);
    case SGEMM_EX:
        return cublasSgemmEx(START, in, lda, p->b, in, LD, beta, p->c, out, LD);
    case GEMM_EX:
        return cublasGemmEx(START, in, lda, p->b, in, LD, beta, p->c, out, LD, compute,
                            NV_CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    case STRIDED_EX:
        return cublasGemmStridedBatchedEx(START, in, lda, STRIDE, p->b, in, LD, STRIDE, beta, p->c, out, LD, STRIDE,
                                          p->batch, compute, NV_CUBLAS_GEMM_DEFAULT);
    default: {
        descriptors given = describe(p, compute, factors);
        given.layouts[0]->values[NV_CUBLASLT_MATRIX_LAYOUT_LD] = (uint64_t)lda;
        return matmul(p, given, alpha, beta);
    }
    }
}

static int batch_of(entry way) {
    return way == STRIDED || way >= STRIDED_EX ? BATCH : 1;
}

static void check_entry(product *p, entry way, gemm_jit_dtype dtype) {
    for (int transposes = 0; transposes < 4; transposes++) {
        fresh(p, dtype, dtype, transposes, batch_of(way));
        p->alpha = 2, p->beta = -1;
        REQUIRE(is_right(p, call(p, way, LD)));
        fresh(p, dtype, dtype, transposes, batch_of(way));
        REQUIRE(is_forwarded(p, call(p, way, (p->transa ? K : M) - 1)));
        REQUIRE(way == MATMUL || p->handle.forwarded_ldc == LD);
    }
    p->handle.pointer_mode = 1;
    REQUIRE(is_forwarded(p, call(p, way, LD)));
    p->handle = (stand_in_handle){.sm_count = 8};
    REQUIRE(is_forwarded(p, call(p, way, LD)));
    p->handle.sm_count = 0, p->transa = 3;
    REQUIRE(is_forwarded(p, call(p, way, LD)));
}

static void check_entries(product *p) {
    for (entry way = 0; way < ENTRIES; way++)
        check_entry(p, way, GEMM_JIT_F16);
    for (entry way = PLAIN; way <= STRIDED; way++) {
        check_entry(p, way, GEMM_JIT_F32);
        check_entry(p, way, GEMM_JIT_F64);
    }
    REQUIRE(is_right(p, call(fresh(p, GEMM_JIT_I8, GEMM_JIT_I32, 1, 1), GEMM_EX, LD)));
    REQUIRE(is_forwarded(p, call(fresh(p, GEMM_JIT_BF16, GEMM_JIT_F16, 0, 1), GEMM_EX, LD)));
    REQUIRE(is_forwarded(p, call(fresh(p, GEMM_JIT_E4M3, GEMM_JIT_BF16, 1, 1), GEMM_EX, LD)));
}

static void check_matmul(product *p) {
    static const float one = 1, zero = 0, scales[] = {2, 0.25F};
    descriptors given = describe(fresh(p, GEMM_JIT_E4M3, GEMM_JIT_BF16, 1, 1), NV_CUBLAS_COMPUTE_32F, GEMM_JIT_F32);
    uint64_t *values = given.operation->values;
    values[NV_CUBLASLT_MATMUL_DESC_EPILOGUE] = NV_CUBLASLT_EPILOGUE_BIAS | NV_CUBLASLT_EPILOGUE_RELU;
    values[NV_CUBLASLT_MATMUL_DESC_BIAS_POINTER] = (uintptr_t)p->before;
    values[NV_CUBLASLT_MATMUL_DESC_A_SCALE_POINTER] = (uintptr_t)&scales[0];
    values[NV_CUBLASLT_MATMUL_DESC_B_SCALE_POINTER] = (uintptr_t)&scales[1];
    p->alpha = 0.5, p->beta = 0, p->has_bias_and_relu = true;
    REQUIRE(is_right(p, matmul(p, given, &one, &zero)));

    // A transposed A that is stored by rows is the same bytes as a plain one by columns.
    given = describe(fresh(p, GEMM_JIT_F32, GEMM_JIT_F32, 1, 1), NV_CUBLAS_COMPUTE_32F, GEMM_JIT_F32);
    given.layouts[0]->values[NV_CUBLASLT_MATRIX_LAYOUT_ORDER] = NV_CUBLASLT_ORDER_ROW;
    p->transa = 0;
    REQUIRE(is_right(p, matmul(p, given, &one, &one)));

    for (int change = 0; change < 4; change++) {
        given = describe(fresh(p, GEMM_JIT_F32, GEMM_JIT_F32, 0, 1), NV_CUBLAS_COMPUTE_32F, GEMM_JIT_F32);
        uint64_t *changed[] = {&given.operation->values[ATTRIBUTE_OF_THE_FUTURE],
                               &given.layouts[1]->values[ATTRIBUTE_OF_THE_FUTURE],
                               &given.operation->values[NV_CUBLASLT_MATMUL_DESC_EPILOGUE],
                               &given.layouts[1]->values[NV_CUBLASLT_MATRIX_LAYOUT_ROWS]};
        *changed[change] = 130;
        REQUIRE(is_forwarded(p, matmul(p, given, &one, &one)));
    }
}

static void *multiply_often(void *own) {
    static _Thread_local _Alignas(256) char workspace[4096];
    for (int i = 0; i < 20; i++) {
        product *p = fresh(own, GEMM_JIT_F32, GEMM_JIT_F32, i % 4, 1);
        cublasSetWorkspace_v2(&p->handle, workspace, sizeof workspace);
        REQUIRE(is_right(p, call(p, PLAIN, LD)));
        cublasDestroy_v2(&p->handle);
    }
    return NULL;
}

static void check_threads(product *products) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, multiply_often, &products[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

// The report shows what each of these came to.
static void call_with_settings(product *p) {
    static _Alignas(256) char workspace[8192];
    cublasSetWorkspace_v2(&fresh(p, GEMM_JIT_F32, GEMM_JIT_F32, 0, 1)->handle, workspace, sizeof workspace);
    REQUIRE(is_forwarded(p, call(p, PLAIN, LD)));
    cublasSetStream_v2(&p->handle, NULL);
    REQUIRE(is_forwarded(p, call(p, PLAIN, LD)));
    p->handle.math_mode = NV_CUBLAS_TF32_TENSOR_OP_MATH;
    REQUIRE(is_forwarded(p, call(p, PLAIN, LD)));
    REQUIRE(is_forwarded(p, call(fresh(p, GEMM_JIT_BF16, GEMM_JIT_BF16, 0, 1), GEMM_EX, LD)));
}

static int offers_of_a_thousand(product *p, int math_mode) {
    fresh(p, GEMM_JIT_F32, GEMM_JIT_F32, 0, 1)->handle.math_mode = math_mode;
    for (int i = 0; i < 1000; i++)
        REQUIRE(is_forwarded(p, call(p, PLAIN, LD)));
    return p->handle.times_read;
}

static void check_skipping(product *p) {
    int offers = offers_of_a_thousand(p, NV_CUBLAS_DEFAULT_MATH);
    REQUIRE(offers > 1000 / 64 && offers < 100);
    REQUIRE(offers_of_a_thousand(p, NV_CUBLAS_PEDANTIC_MATH) == 1000);
}

static void check_plugin(const char *path) {
    int (*multiply)(int, float *);
    float result = 0;
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin && (*(void **)&multiply = dlsym(plugin, "plugin_multiply")));
    REQUIRE(multiply(0, &result) == FORWARDED + 12);
    REQUIRE(multiply(1, &result) == 0 && result == 9);
}

int main(int count, char **words) {
    static product products[THREADS];
    REQUIRE(count >= 2);
    if (strcmp(words[1], "entries") == 0) {
        check_entries(products);
        check_matmul(products);
    } else if (strcmp(words[1], "threads") == 0) {
        check_threads(products);
    } else if (strcmp(words[1], "skipping") == 0) {
        check_skipping(products);
    } else if (strcmp(words[1], "plugin") == 0) {
        check_plugin(words[2]);
    } else {
        call_with_settings(products);
    }
    return 0;
}
