// The BLAS of the CPU: the one that the process uses itself, if it has one.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/problem/dtype.h"
#include "core/problem/extent.h"
#include "core/util/libraries.h"
#include "core/util/system.h"
#include "device/rival/vendor.h"

enum {
    ROW_MAJOR = 101,
    NOT_TRANSPOSED = 111 // transposed is the next
};

// A BLAS has integers of 32 or 64 bits, under the same names. On our little-endian targets, one of 64 bits that holds
// a small number passes for either, in a register, on the stack or behind a pointer.
typedef int64_t blas_int;

typedef void (*fortran_gemm)(const char *, const char *, const blas_int *, const blas_int *, const blas_int *,
                             const void *, const void *, const blas_int *, const void *, const blas_int *, const void *,
                             void *, const blas_int *, size_t, size_t);

// Any may be absent. PyTorch exports only Fortran's interface of the MKL inside it.
typedef struct blas_api {
    void (*cblas_sgemm)(int, int, int, blas_int, blas_int, blas_int, float, const void *, blas_int, const void *,
                        blas_int, float, void *, blas_int);
    void (*cblas_dgemm)(int, int, int, blas_int, blas_int, blas_int, double, const void *, blas_int, const void *,
                        blas_int, double, void *, blas_int);
    fortran_gemm sgemm_, dgemm_;
    void (*openblas_set_num_threads)(int);
    const char *(*openblas_get_config)(void), *(*openblas_get_corename)(void);
    void (*MKL_Get_Version_String)(char *, int);
} blas_api;

static blas_api api;

// Only if it is loaded, and has a BLAS in it or among what it needs. NULL is the program.
static void *open_loaded(const char *name) {
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library || dlsym(library, "cblas_sgemm") || dlsym(library, "sgemm_"))
        return library;
    gj_close_library(library);
    return NULL;
}

static void *search(const void *unused) {
    (void)unused;
    void *library = open_loaded("libtorch_cpu.so"); // ahead of any that NumPy has brought
    for (size_t i = 0; !library; i++) {
        char path[PATH_MAX];
        if (!gj_name_loaded_object(i, path, sizeof path))
            return gj_open_library((const char *const[]){"libopenblas.so.0", NULL});
        library = open_loaded(*path ? path : NULL);
    }
    return library;
}

static gemm_jit_status load(void) {
#define SYMBOL(name)                                                                                                   \
    { #name, offsetof(blas_api, name) }
    static const gj_symbol symbols[] = {SYMBOL(cblas_sgemm),
                                        SYMBOL(cblas_dgemm),
                                        SYMBOL(sgemm_),
                                        SYMBOL(dgemm_),
                                        SYMBOL(openblas_set_num_threads),
                                        SYMBOL(openblas_get_config),
                                        SYMBOL(openblas_get_corename),
                                        SYMBOL(MKL_Get_Version_String)};
    void *library = gj_open_vendor_library(search, NULL);
    if (!library)
        return GEMM_JIT_UNSUPPORTED;
    for (size_t i = 0; i < GJ_COUNT(symbols); i++)
        gj_bind_symbols(library, &symbols[i], 1, &api);
    bool has_gemm = api.cblas_sgemm || api.cblas_dgemm || api.sgemm_ || api.dgemm_;
    return has_gemm ? GEMM_JIT_OK : GJ_RIVAL_LACKS("it lacks cblas_sgemm");
}

static gemm_jit_status open_blas(void) {
    static gj_once once = GJ_ONCE_INIT;
    return gj_run_once(&once, load);
}

static const char *name(void) {
    return api.openblas_get_config ? "OpenBLAS" : api.MKL_Get_Version_String ? "MKL" : "BLAS";
}

static gemm_jit_status read_version(gj_device *device, char *version, size_t size) {
    (void)device;
    char text[256] = "";
    if (api.openblas_get_config && api.openblas_get_corename) {
        sscanf(api.openblas_get_config(), "OpenBLAS %31s", text);
        snprintf(version, size, "%s (%s kernels)", text, api.openblas_get_corename());
    } else if (api.MKL_Get_Version_String) {
        api.MKL_Get_Version_String(text, sizeof text - 1);
        const char *number = text + strcspn(text, "0123456789");
        snprintf(version, size, "%.*s", (int)strspn(number, "0123456789."), number);
    }
    return GEMM_JIT_OK;
}

static void set_threads(int threads) {
    if (api.openblas_set_num_threads)
        api.openblas_set_num_threads(threads);
}

static gemm_jit_status takes(const gj_problem *problem) {
    gemm_jit_dtype dtype = problem->format[GJ_D].dtype;
    bool is_plain = (dtype == GEMM_JIT_F32 || dtype == GEMM_JIT_F64) && !problem->activation[0];
    GJ_FOR_EACH_OPERAND (operand, gj_operands_present(problem))
        is_plain &= gj_is_among(operand, GJ_MATRICES) && problem->format[operand].dtype == dtype;
    if (!is_plain)
        return GJ_RIVAL_LACKS("it takes only f32 or f64 throughout, with no activation or scales");
    GJ_TRY(open_blas());
    bool is_there = dtype == GEMM_JIT_F32 ? api.cblas_sgemm || api.sgemm_ : api.cblas_dgemm || api.dgemm_;
    return is_there ? GEMM_JIT_OK : GJ_RIVAL_LACKS("it has no GEMM for %s", gj_dtype_name(dtype));
}

static gemm_jit_status fill(struct gj_rival_plan *plan, const gj_operands *operands, int most_algorithms,
                            size_t workspace_bytes) {
    (void)most_algorithms, (void)workspace_bytes;
    GJ_FOR_EACH_OPERAND (operand, GJ_ONLY(GJ_A) | GJ_ONLY(GJ_B) | GJ_ONLY(GJ_D)) {
        int64_t ld = gj_vendor_ld(&plan->problem, operands, operand);
        if (ld > INT_MAX || ld < gj_stored_extent(&plan->problem, operand).columns)
            return GJ_RIVAL_LACKS("it takes no such leading dimension of %s", gj_operand_table[operand].field);
    }
    plan->algorithms = 1;
    return GEMM_JIT_OK;
}

// One matrix of a batch, as a function of D's row and column. Steps are in elements.
typedef struct plane {
    void *data;
    int64_t row_step, column_step;
} plane;

static plane plane_of(const gj_problem *problem, const gj_operands *operands, int operand, int64_t index) {
    const gj_format *format = &problem->format[operand];
    const gj_placement *at = &operands->matrix[operand];
    char *data = (char *)at->data + index * at->batch_stride * gj_dtype_size(format->dtype);
    int64_t ld = operand == GJ_BIAS ? 0 : at->ld;
    return format->transposed ? (plane){data, 1, ld} : (plane){data, ld, 1};
}

// D = from, or with `adds` D = from + weight * D. A whole row is copied where it can be, as a caller would.
#define DEFINE_PRELOAD(name, real)                                                                                     \
    static void name(const gj_problem *problem, plane d, plane from, real weight, bool adds) {                         \
        typedef real element;                                                                                          \
        for (int64_t row = 0; row < problem->m; row++) {                                                               \
            element *to = (element *)d.data + row * d.row_step;                                                        \
            const element *source = (const element *)from.data + row * from.row_step;                                  \
            if (!adds && from.column_step == 1)                                                                        \
                memmove(to, source, (size_t)problem->n * sizeof *to);                                                  \
            else                                                                                                       \
                for (int64_t column = 0; column < problem->n; column++)                                                \
                    to[column] = source[column * from.column_step] + (adds ? weight * to[column] : 0);                 \
        }                                                                                                              \
    }

DEFINE_PRELOAD(preload_f32, float)
DEFINE_PRELOAD(preload_f64, double)

// Puts C and the bias into D, and returns the beta that the BLAS should then be given.
static double preload(const gj_problem *problem, const gj_operands *operands, int64_t index) {
    bool is_wide = problem->format[GJ_D].dtype == GEMM_JIT_F64;
    plane d = plane_of(problem, operands, GJ_D, index);
    double beta = 0;
    GJ_FOR_EACH_OPERAND (operand, gj_operands_present(problem) & (GJ_ONLY(GJ_C) | GJ_ONLY(GJ_BIAS))) {
        plane from = plane_of(problem, operands, operand, index);
        if (from.data != d.data && is_wide)
            preload_f64(problem, d, from, beta, beta != 0);
        else if (from.data != d.data)
            preload_f32(problem, d, from, (float)beta, beta != 0);
        beta = operand == GJ_C ? operands->beta : 1;
    }
    return beta;
}

static void multiply_plane(const gj_problem *problem, const gj_operands *operands, int64_t index) {
    double alpha = operands->alpha, beta = preload(problem, operands, index);
    float narrow_alpha = (float)alpha, narrow_beta = (float)beta;
    void *a = plane_of(problem, operands, GJ_A, index).data, *b = plane_of(problem, operands, GJ_B, index).data;
    void *d = plane_of(problem, operands, GJ_D, index).data;
    blas_int m = problem->m, n = problem->n, k = problem->k, ld_a = gj_vendor_ld(problem, operands, GJ_A);
    blas_int ld_b = gj_vendor_ld(problem, operands, GJ_B), ld_d = gj_vendor_ld(problem, operands, GJ_D);
    bool turns_a = problem->format[GJ_A].transposed, turns_b = problem->format[GJ_B].transposed;
    bool is_wide = problem->format[GJ_D].dtype == GEMM_JIT_F64;
    if (is_wide && api.cblas_dgemm)
        api.cblas_dgemm(ROW_MAJOR, NOT_TRANSPOSED + turns_a, NOT_TRANSPOSED + turns_b, m, n, k, alpha, a, ld_a, b, ld_b,
                        beta, d, ld_d);
    else if (!is_wide && api.cblas_sgemm)
        api.cblas_sgemm(ROW_MAJOR, NOT_TRANSPOSED + turns_a, NOT_TRANSPOSED + turns_b, m, n, k, narrow_alpha, a, ld_a,
                        b, ld_b, narrow_beta, d, ld_d);
    else if (is_wide) // Fortran is column-major, so it is asked for the transpose of D
        api.dgemm_(turns_b ? "T" : "N", turns_a ? "T" : "N", &n, &m, &k, &alpha, b, &ld_b, a, &ld_a, &beta, d, &ld_d, 1,
                   1);
    else
        api.sgemm_(turns_b ? "T" : "N", turns_a ? "T" : "N", &n, &m, &k, &narrow_alpha, b, &ld_b, a, &ld_a,
                   &narrow_beta, d, &ld_d, 1, 1);
}

static gemm_jit_status multiply(const struct gj_rival_plan *plan, int algorithm, const gj_operands *operands) {
    (void)algorithm;
    for (int64_t i = 0; i < plan->problem.batch; i++)
        multiply_plane(&plan->problem, operands, i);
    return GEMM_JIT_OK;
}

const gj_vendor gj_blas = {.backend = GEMM_JIT_BACKEND_CPU,
                           .plan_bytes = sizeof(struct gj_rival_plan),
                           .open = open_blas,
                           .name = name,
                           .read_version = read_version,
                           .set_threads = set_threads,
                           .takes = takes,
                           .fill = fill,
                           .multiply = multiply};
