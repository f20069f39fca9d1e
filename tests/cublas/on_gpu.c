// A program that knows only cuBLAS and CUDA's runtime, and is linked to the real ones by tests/python/drop_in_test.py.
#include "tests/cublas/stand_in.h"

int cublasCreate_v2(void **handle);
int cudaMalloc(void **memory, size_t bytes);
int cudaMemcpy(void *to, const void *from, size_t bytes, int kind);
int cudaStreamCreate(void **stream);

enum {
    M = 75,
    N = 41,
    K = 133,
    LD = 139,
    ELEMENTS = LD * K,
    INFERRED_DIRECTION = 4
};

// Small integers, whose sums are exact.
static float a[ELEMENTS], b[ELEMENTS], c[ELEMENTS], found[ELEMENTS];

static void *on_device(const float *values) {
    void *copy = NULL;
    REQUIRE(!cudaMalloc(&copy, sizeof a) && !cudaMemcpy(copy, values, sizeof a, INFERRED_DIRECTION));
    return copy;
}

static float expected_at(int transa, int transb, int row, int column) {
    float sum = 0, old = c[row + column * LD];
    if (row >= M || column >= N)
        return old;
    for (int k = 0; k < K; k++)
        sum += a[transa ? k + row * LD : row + k * LD] * b[transb ? column + k * LD : k + column * LD];
    return 2 * sum - old;
}

int main(void) {
    for (int i = 0; i < ELEMENTS; i++)
        a[i] = (float)(i * 7 % 5 - 2), b[i] = (float)(i * 11 % 13 % 3 - 1), c[i] = (float)(i % 7 - 3);
    const float alpha = 2, beta = -1;
    void *handle = NULL, *stream = NULL, *left = on_device(a), *right = on_device(b);
    REQUIRE(!cublasCreate_v2(&handle) && !cudaStreamCreate(&stream) && !cublasSetStream_v2(handle, stream));
    for (int transposes = 0; transposes < 4; transposes++) {
        int transa = transposes & 1, transb = transposes >> 1;
        void *result = on_device(c);
        REQUIRE(!cublasSgemm_v2(handle, transa, transb, M, N, K, &alpha, left, LD, right, LD, &beta, result, LD));
        REQUIRE(!cudaMemcpy(found, result, sizeof found, INFERRED_DIRECTION));
        for (int i = 0; i < ELEMENTS; i++)
            REQUIRE(found[i] == expected_at(transa, transb, i % LD, i / LD));
    }
    REQUIRE(cublasSgemm_v2(handle, 0, 0, M, N, K, &alpha, left, M - 1, right, LD, &beta, left, LD));
    return cublasDestroy_v2(handle);
}
