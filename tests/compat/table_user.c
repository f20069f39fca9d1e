// Multiplies with a release's table, compiled in. data_test.sh builds it, beside the file that includes the table.
#include <stdio.h>
#include <stdlib.h>

#include <gemm_jit.h>

gemm_jit_status register_tables(void);

enum {
    M = 2,
    N = 8,
    K = 32
};

static void check(gemm_jit_status status) {
    if (status != GEMM_JIT_OK) {
        fprintf(stderr, "%s\n", gemm_jit_last_error());
        exit(EXIT_FAILURE);
    }
}

// Prints D.
static void multiply(gemm_jit_matrix a, gemm_jit_matrix b) {
    _Alignas(16) float d[M * N] = {0};
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.m = M, args.n = N, args.k = K;
    args.a = a, args.b = b, args.d = (gemm_jit_matrix){.data = d, .dtype = GEMM_JIT_F32};
    check(gemm_jit(NULL, &args));
    for (int i = 0; i < M * N; i++)
        printf("%g%c", d[i], i + 1 < M * N ? ' ' : '\n');
}

// Row i of A is all i + 1, and column j of B all j.
int main(void) {
    static _Alignas(16) float a[M * K], b[N * K], scales[N];
    static _Alignas(16) uint16_t a_f16[M * K];
    static _Alignas(16) int8_t b_i8[N * K], memory[1 << 15];
    for (int step = 0; step < K; step++) {
        a[step] = 1, a[K + step] = 2;
        a_f16[step] = 0x3C00, a_f16[K + step] = 0x4000;
        for (int j = 0; j < N; j++)
            b[j * K + step] = j, b_i8[j * K + step] = 2 * j, scales[j] = 0.5f;
    }
    check(register_tables());
    multiply((gemm_jit_matrix){.data = a, .dtype = GEMM_JIT_F32},
             (gemm_jit_matrix){.data = b, .dtype = GEMM_JIT_F32, .transposed = 1});

    gemm_jit_weights weights = GEMM_JIT_WEIGHTS_INIT;
    weights.n = N, weights.k = K, weights.groups = 1;
    weights.dtype = GEMM_JIT_I8, weights.a_dtype = GEMM_JIT_F16, weights.scale_dtype = GEMM_JIT_F32;
    weights.values = b_i8, weights.scales = scales;
    gemm_jit_matrix packed;
    check(gemm_jit_pack(NULL, &weights, memory, sizeof memory, NULL, &packed));
    multiply((gemm_jit_matrix){.data = a_f16, .dtype = GEMM_JIT_F16}, packed);
    return EXIT_SUCCESS;
}
