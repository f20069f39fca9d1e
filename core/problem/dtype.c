#include "core/problem/dtype.h"

#include <strings.h>

#include "core/util/status.h"

static const struct {
    const char *name;
    int bits;
    gemm_jit_dtype natural_output;
} dtypes[] = {
    [0] = {"none", 0, 0},
    [GEMM_JIT_F64] = {"f64", 64, GEMM_JIT_F64},
    [GEMM_JIT_F32] = {"f32", 32, GEMM_JIT_F32},
    [GEMM_JIT_F16] = {"f16", 16, GEMM_JIT_F16},
    [GEMM_JIT_BF16] = {"bf16", 16, GEMM_JIT_BF16},
    [GEMM_JIT_E4M3] = {"e4m3", 8, GEMM_JIT_BF16},
    [GEMM_JIT_E5M2] = {"e5m2", 8, GEMM_JIT_BF16},
    [GEMM_JIT_E4M3_FNUZ] = {"e4m3_fnuz", 8, GEMM_JIT_BF16},
    [GEMM_JIT_E5M2_FNUZ] = {"e5m2_fnuz", 8, GEMM_JIT_BF16},
    [GEMM_JIT_I8] = {"i8", 8, GEMM_JIT_I32},
    [GEMM_JIT_I32] = {"i32", 32, GEMM_JIT_I32},
    [GEMM_JIT_U4] = {"u4", 4, GEMM_JIT_F16},
    [GEMM_JIT_E8M0] = {"e8m0", 8, GEMM_JIT_BF16},
    [GEMM_JIT_E2M1] = {"e2m1", 4, GEMM_JIT_BF16},
};

bool gj_dtype_valid(int64_t dtype) {
    return dtype > 0 && dtype < (int64_t)GJ_COUNT(dtypes);
}

const char *gj_dtype_name(gemm_jit_dtype dtype) {
    return dtypes[dtype].name;
}

gemm_jit_dtype gj_dtype_from_name(const char *name) {
    for (size_t dtype = 1; dtype < GJ_COUNT(dtypes); dtype++)
        if (strcasecmp(name, dtypes[dtype].name) == 0)
            return (gemm_jit_dtype)dtype;
    return 0;
}

int gj_dtype_size(gemm_jit_dtype dtype) {
    return (dtypes[dtype].bits + 7) / 8;
}

int gj_dtype_bits(gemm_jit_dtype dtype) {
    return dtypes[dtype].bits;
}

gemm_jit_dtype gj_dtype_natural_output(gemm_jit_dtype input) {
    return dtypes[input].natural_output;
}
