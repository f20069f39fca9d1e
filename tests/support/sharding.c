#include "tests/support/sharding.h"

#include "tests/support/elements.h"

enum {
    COLLECTIVES = 3,
    SHARD_N = 24,
    SHARD_K = 48
};

enum {
    BARE,
    WHOLE_EPILOGUE,
    FEW_ROWS_IN_PLACE,
    GATED,
    SCALED_FP8,
    EXACT,
    WIDE,
    KINDS
};

int sharding_case_count(void) {
    return COLLECTIVES * KINDS;
}

static void apply_kind(int kind, test_spec *spec) {
    test_storage *matrix = spec->matrix;
    if (kind == WHOLE_EPILOGUE || kind == FEW_ROWS_IN_PLACE) {
        spec->alpha = 0.5, spec->beta = -2;
        spec->c_is_d = kind == FEW_ROWS_IN_PLACE;
        spec->activation = spec->c_is_d ? NULL : "gelu";
        matrix[TEST_D].dtype = matrix[TEST_C].dtype = spec->c_is_d ? GEMM_JIT_F32 : GEMM_JIT_BF16;
        matrix[TEST_BIAS].dtype = GEMM_JIT_F16;
        matrix[TEST_C].transposed = !spec->c_is_d;
        matrix[TEST_D].padding = spec->c_is_d ? 0 : 3;
    } else if (kind == GATED) {
        spec->gated = true, spec->activation = "silu", spec->alpha = 0.125;
        matrix[TEST_BIAS].dtype = GEMM_JIT_F32;
    } else if (kind == SCALED_FP8) {
        matrix[TEST_A].dtype = matrix[TEST_B].dtype = matrix[TEST_D].dtype = GEMM_JIT_E4M3;
        spec->scale[TEST_A].per = GEMM_JIT_PER_CHANNEL;
        spec->scale[TEST_B].per = spec->scale[TEST_SCALES - 1].per = GEMM_JIT_PER_TENSOR;
    } else if (kind == EXACT || kind == WIDE) {
        matrix[TEST_A].dtype = matrix[TEST_B].dtype = kind == EXACT ? GEMM_JIT_I8 : GEMM_JIT_F64;
        matrix[TEST_D].dtype = kind == EXACT ? GEMM_JIT_I32 : GEMM_JIT_F64;
        matrix[TEST_D].padding = 1;
    }
}

sharding_case sharding_case_at(int number, int ranks) {
    int kind = number / COLLECTIVES;
    sharding_case chosen = {(gemm_jit_collective)(GEMM_JIT_ALL_GATHER + number % COLLECTIVES), {0}, 0};
    int64_t rows = kind == FEW_ROWS_IN_PLACE ? 1 : kind <= WHOLE_EPILOGUE ? 2 * 128 + 120 : 8;
    int64_t m = chosen.collective == GEMM_JIT_REDUCE_SCATTER ? rows * ranks : rows;
    chosen.chunks = (int)(rows + 127) / 128;
    chosen.spec = spec_plain(m, SHARD_N * ranks, SHARD_K * ranks, GEMM_JIT_BF16);
    apply_kind(kind, &chosen.spec);
    return chosen;
}

static void advance(gemm_jit_matrix *matrix, int64_t elements) {
    if (matrix->data)
        matrix->data = (const char *)matrix->data + elements * element_size(matrix->dtype);
}

gemm_jit_args sharding_args(const sharding_case *chosen, gemm_jit_args whole, int rank, int ranks) {
    gemm_jit_args args = whole;
    args.a.ld = args.a.ld ? args.a.ld : whole.k;
    args.b.ld = args.b.ld ? args.b.ld : whole.k;
    if (chosen->collective == GEMM_JIT_ALL_GATHER) {
        args.n /= ranks;
        advance(&args.b, rank * args.n * args.b.ld);
        advance(&args.bias, rank * args.n);
        return args;
    }
    args.k /= ranks;
    advance(&args.a, rank * args.k);
    advance(&args.b, rank * args.k);
    if (chosen->collective == GEMM_JIT_REDUCE_SCATTER) {
        int64_t first_row = rank * whole.m / ranks;
        args.c.ld = args.c.ld ? args.c.ld : args.c.transposed ? whole.m : whole.n;
        args.d.ld = args.d.ld ? args.d.ld : args.gating ? whole.n / 2 : whole.n;
        advance(&args.c, first_row * (args.c.transposed ? 1 : args.c.ld));
        advance(&args.d, first_row * args.d.ld);
    }
    return args;
}
