#include "tools/cublas/attributes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    PROBED_NUMBERS = 256, // cuBLAS 13's last is 38
    LARGEST_VALUE = 64
};

#define BIT(name) (UINT64_C(1) << NV_CUBLASLT_##name)

static const uint64_t known_to_us[] = {
    [GJ_OPERATION] = BIT(MATMUL_DESC_COMPUTE_TYPE) | BIT(MATMUL_DESC_SCALE_TYPE) | BIT(MATMUL_DESC_POINTER_MODE) |
                     BIT(MATMUL_DESC_TRANSA) | BIT(MATMUL_DESC_TRANSB) | BIT(MATMUL_DESC_EPILOGUE) |
                     BIT(MATMUL_DESC_BIAS_POINTER) | BIT(MATMUL_DESC_BIAS_BATCH_STRIDE) |
                     BIT(MATMUL_DESC_SM_COUNT_TARGET) | BIT(MATMUL_DESC_A_SCALE_POINTER) |
                     BIT(MATMUL_DESC_B_SCALE_POINTER) | BIT(MATMUL_DESC_FAST_ACCUM) | BIT(MATMUL_DESC_BIAS_DATA_TYPE) |
                     BIT(MATMUL_DESC_A_SCALE_MODE) | BIT(MATMUL_DESC_B_SCALE_MODE),
    [GJ_LAYOUT] = BIT(MATRIX_LAYOUT_TYPE) | BIT(MATRIX_LAYOUT_ORDER) | BIT(MATRIX_LAYOUT_ROWS) |
                  BIT(MATRIX_LAYOUT_COLS) | BIT(MATRIX_LAYOUT_LD) | BIT(MATRIX_LAYOUT_BATCH_COUNT) |
                  BIT(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};

typedef struct attribute {
    int number;
    size_t size;
    uint64_t usual[LARGEST_VALUE / sizeof(uint64_t)];
} attribute;

// All that the loaded library has, including those that are younger than we are.
typedef struct survey {
    atomic_bool is_made;
    gj_cublasLtMatmulDescGetAttribute_type get;
    size_t count; // 0 if they cannot be read
    attribute items[PROBED_NUMBERS];
} survey;

static bool is_known(gj_descriptor_kind kind, int number) {
    return number < GJ_KNOWN_ATTRIBUTES && known_to_us[kind] >> number & 1;
}

static size_t list_attributes(survey *s, gj_descriptor_kind kind, void *fresh) {
    size_t count = 0, written;
    for (int number = 0; number < PROBED_NUMBERS; number++) {
        attribute *next = &s->items[count];
        if (s->get(fresh, number, NULL, 0, &next->size) || !next->size)
            continue;
        if (next->size > (is_known(kind, number) ? sizeof(uint64_t) : LARGEST_VALUE))
            return 0;
        *next = (attribute){number, .size = next->size};
        count += !s->get(fresh, number, next->usual, next->size, &written);
    }
    return count;
}

static void make_survey(gj_cublas_version version, gj_descriptor_kind kind, survey *s) {
    void *fresh;
    bool is_layout = kind == GJ_LAYOUT;
    s->get = is_layout ? GJ_REAL(version, cublasLtMatrixLayoutGetAttribute)
                       : GJ_REAL(version, cublasLtMatmulDescGetAttribute);
    if (is_layout ? GJ_REAL(version, cublasLtMatrixLayoutCreate)(&fresh, NV_CUDA_R_32F, 1, 1, 1)
                  : GJ_REAL(version, cublasLtMatmulDescCreate)(&fresh, NV_CUBLAS_COMPUTE_32F, NV_CUDA_R_32F))
        return;
    s->count = list_attributes(s, kind, fresh);
    (is_layout ? GJ_REAL(version, cublasLtMatrixLayoutDestroy) : GJ_REAL(version, cublasLtMatmulDescDestroy))(fresh);
}

static const survey *survey_of(gj_cublas_version version, gj_descriptor_kind kind) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static survey surveys[GJ_CUBLAS_VERSIONS][2];
    survey *s = &surveys[version][kind];
    if (!atomic_load_explicit(&s->is_made, memory_order_acquire)) {
        pthread_mutex_lock(&lock);
        if (!atomic_load(&s->is_made))
            make_survey(version, kind, s);
        atomic_store(&s->is_made, true);
        pthread_mutex_unlock(&lock);
    }
    return s;
}

bool gj_read_attributes(gj_cublas_version version, gj_descriptor_kind kind, void *descriptor,
                        uint64_t values[GJ_KNOWN_ATTRIBUTES]) {
    const survey *s = survey_of(version, kind);
    memset(values, 0, GJ_KNOWN_ATTRIBUTES * sizeof *values);
    for (const attribute *each = s->items; descriptor && each < s->items + s->count; each++) {
        uint64_t other[LARGEST_VALUE / sizeof(uint64_t)];
        other[0] = 0;
        size_t written;
        bool is_ours = is_known(kind, each->number);
        if (s->get(descriptor, each->number, is_ours ? &values[each->number] : other, each->size, &written) ||
            (!is_ours && (other[0] != each->usual[0] ||
                          (each->size > sizeof *other && memcmp(other, each->usual, each->size) != 0))))
            return false;
    }
    return descriptor && s->count;
}

int64_t gj_read_attribute(gj_cublas_version version, gj_descriptor_kind kind, void *descriptor, int number) {
    const survey *s = survey_of(version, kind);
    int64_t value = 0;
    size_t written;
    for (const attribute *each = s->items; descriptor && each < s->items + s->count && each->number <= number; each++)
        if (each->number == number)
            s->get(descriptor, number, &value, each->size, &written);
    return value;
}
