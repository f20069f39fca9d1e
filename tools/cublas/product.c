#include "tools/cublas/product.h"

#include <math.h>

#include "tools/cublas/cublas_api.h"

static const char INVALID[] = "its arguments are invalid, or it is empty";

int gj_scale_type_of(int compute) {
    switch (compute) {
    case NV_CUBLAS_COMPUTE_16F:
    case NV_CUBLAS_COMPUTE_16F_PEDANTIC:
        return NV_CUDA_R_16F;
    case NV_CUBLAS_COMPUTE_64F:
    case NV_CUBLAS_COMPUTE_64F_PEDANTIC:
        return NV_CUDA_R_64F;
    case NV_CUBLAS_COMPUTE_32I:
    case NV_CUBLAS_COMPUTE_32I_PEDANTIC:
        return NV_CUDA_R_32I;
    default:
        return NV_CUDA_R_32F;
    }
}

gemm_jit_dtype gj_dtype_of(int type) {
    static const gemm_jit_dtype dtypes[] = {
        [NV_CUDA_R_32F] = GEMM_JIT_F32,      [NV_CUDA_R_64F] = GEMM_JIT_F64,     [NV_CUDA_R_16F] = GEMM_JIT_F16,
        [NV_CUDA_R_8I] = GEMM_JIT_I8,        [NV_CUDA_R_32I] = GEMM_JIT_I32,     [NV_CUDA_R_16BF] = GEMM_JIT_BF16,
        [NV_CUDA_R_8F_E4M3] = GEMM_JIT_E4M3, [NV_CUDA_R_8F_E5M2] = GEMM_JIT_E5M2};
    return type >= 0 && (size_t)type < sizeof dtypes / sizeof *dtypes ? dtypes[type] : 0;
}

static double half_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size =
        exponent == 31 ? (fraction ? NAN : INFINITY) : ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
    return bits >> 15 ? -size : size;
}

static double read_factor(const void *factor, int type) {
    return type == NV_CUDA_R_16F   ? half_to_double(*(const uint16_t *)factor)
           : type == NV_CUDA_R_64F ? *(const double *)factor
           : type == NV_CUDA_R_32I ? (double)*(const int32_t *)factor
                                   : *(const float *)factor;
}

// cuBLAS asks this of inputs of 8 bits.
static bool has_aligned_rows_along_k(const gj_cublas_product *p) {
    uintptr_t sizes = (uintptr_t)(p->a.ld | p->b.ld | p->a.stride | p->b.stride | p->d.ld | p->m | p->k);
    return p->a.operation == NV_CUBLAS_OP_T && p->b.operation == NV_CUBLAS_OP_N && !p->a.is_by_rows &&
           !p->b.is_by_rows && !p->d.is_by_rows &&
           (sizes | (uintptr_t)p->a.data | (uintptr_t)p->b.data | (uintptr_t)p->d.data) % 16 == 0;
}

bool gj_is_fp8(gemm_jit_dtype dtype) {
    return dtype == GEMM_JIT_E4M3 || dtype == GEMM_JIT_E5M2;
}

// Only what cuBLAS itself has, so that it still refuses the rest.
static bool has_known_types(const gj_cublas_product *p) {
    gemm_jit_dtype a = gj_dtype_of(p->a.type), b = gj_dtype_of(p->b.type), d = gj_dtype_of(p->d.type);
    bool is_half = a == GEMM_JIT_F16 || a == GEMM_JIT_BF16;
    if (p->scale_type != gj_scale_type_of(p->compute) || p->c.type != p->d.type)
        return false;
    if (gj_is_fp8(a) && gj_is_fp8(b))
        return p->takes_fp8 && p->compute == NV_CUBLAS_COMPUTE_32F && (a == GEMM_JIT_E4M3 || b == GEMM_JIT_E4M3) &&
               (d == GEMM_JIT_F16 || d == GEMM_JIT_BF16 || d == GEMM_JIT_F32) && has_aligned_rows_along_k(p);
    switch (a == b ? p->compute : 0) {
    case NV_CUBLAS_COMPUTE_16F:
    case NV_CUBLAS_COMPUTE_16F_PEDANTIC:
        return a == GEMM_JIT_F16 && d == a;
    case NV_CUBLAS_COMPUTE_32F:
    case NV_CUBLAS_COMPUTE_32F_PEDANTIC:
        return (is_half || a == GEMM_JIT_F32) && (d == a || d == GEMM_JIT_F32);
    case NV_CUBLAS_COMPUTE_32F_FAST_16F:
    case NV_CUBLAS_COMPUTE_32F_FAST_16BF:
    case NV_CUBLAS_COMPUTE_32F_FAST_TF32:
        return a == GEMM_JIT_F32 && d == a;
    case NV_CUBLAS_COMPUTE_64F:
    case NV_CUBLAS_COMPUTE_64F_PEDANTIC:
        return a == GEMM_JIT_F64 && d == a;
    case NV_CUBLAS_COMPUTE_32I:
    case NV_CUBLAS_COMPUTE_32I_PEDANTIC:
        return a == GEMM_JIT_I8 && d == GEMM_JIT_I32 && has_aligned_rows_along_k(p);
    default:
        return false;
    }
}

// `rows` and `columns` are those after its operation. The result describes the transpose of that.
static bool translate_matrix(const gj_cublas_matrix *given, int64_t rows, int64_t columns, gemm_jit_matrix *matrix) {
    bool is_turned = (given->operation != NV_CUBLAS_OP_N) != given->is_by_rows;
    *matrix = (gemm_jit_matrix){.data = given->data,
                                .dtype = gj_dtype_of(given->type),
                                .transposed = is_turned,
                                .ld = given->ld,
                                .batch_stride = given->stride};
    return given->data && given->operation >= NV_CUBLAS_OP_N && given->operation <= NV_CUBLAS_OP_C &&
           given->ld >= (is_turned ? columns : rows) && given->stride >= 0;
}

const char *gj_translate(const gj_cublas_product *p, gemm_jit_args *args) {
    *args = (gemm_jit_args)GEMM_JIT_ARGS_INIT;
    if (p->m < 1 || p->n < 1 || p->k < 1 || p->batch < 1 || !p->alpha || !p->beta)
        return INVALID;
    if (!has_known_types(p))
        return "its types, or the layout of inputs of 8 bits, are not understood";
    args->m = p->n, args->n = p->m, args->k = p->k, args->batch = p->batch;
    args->alpha = read_factor(p->alpha, p->scale_type), args->beta = read_factor(p->beta, p->scale_type);
    if (args->alpha == 0) // with which BLAS reads neither input
        return "its alpha is 0";
    if (!translate_matrix(&p->b, p->k, p->n, &args->a) || !translate_matrix(&p->a, p->m, p->k, &args->b) ||
        !translate_matrix(&p->d, p->m, p->n, &args->d) ||
        (args->beta != 0 && !translate_matrix(&p->c, p->m, p->n, &args->c)))
        return INVALID;
    if (args->d.dtype == GEMM_JIT_I32 && (args->alpha != 1 || (args->beta != 0 && args->beta != 1)))
        return "its integers are scaled";
    bool is_fast = p->compute >= NV_CUBLAS_COMPUTE_32F_FAST_16F;
    args->fixed_choice = p->is_pedantic || (!is_fast && p->compute % 2); // the pedantic types are the odd ones
    // TF32 is at least as precise as either type of 16 bits.
    if (args->a.dtype == GEMM_JIT_F32 && (is_fast || p->allows_tf32) && !args->fixed_choice)
        args->math = GEMM_JIT_MATH_TF32;
    return NULL;
}
