// The real cuBLAS, and the symbols that take its place. A process may have both of its major versions at once.
#pragma once

#include "tools/cublas/cublas_api.h"

typedef enum gj_cublas_version {
    GJ_CUBLAS_12,
    GJ_CUBLAS_13,
    GJ_CUBLAS_VERSIONS
} gj_cublas_version;

typedef enum gj_cublas_function {
#define GJ_NUMBER(name, ...) GJ_FUNCTION_##name,
    GJ_DROP_IN_FUNCTIONS(GJ_NUMBER)
#undef GJ_NUMBER
    GJ_CUBLAS_FUNCTIONS
} gj_cublas_function;

#define GJ_TYPE(name, ...) typedef int (*gj_##name##_type)(__VA_ARGS__);
GJ_DROP_IN_FUNCTIONS(GJ_TYPE)
#undef GJ_TYPE

// Where the program has loaded no cuBLAS, a function that says so.
void (*gj_real_function(gj_cublas_version version, gj_cublas_function function))(void);

#define GJ_REAL(version, name) ((gj_##name##_type)gj_real_function(version, GJ_FUNCTION_##name))

// While it is not 0, a product comes from within another that this thread has begun, and is forwarded unseen.
extern _Thread_local int gj_drop_in_depth;

// Defines `name` for callers of either version. `call` gives its status, and may use `version`.
#define GJ_EXPORT(library, name, parameters, call)                                                                     \
    __attribute__((visibility("default"))) int gj_##name##_12 parameters {                                             \
        const gj_cublas_version version = GJ_CUBLAS_12;                                                                \
        return call;                                                                                                   \
    }                                                                                                                  \
    __attribute__((visibility("default"))) int gj_##name##_13 parameters {                                             \
        const gj_cublas_version version = GJ_CUBLAS_13;                                                                \
        return call;                                                                                                   \
    }                                                                                                                  \
    __asm__(".symver gj_" #name "_12, " #name "@" library ".so.12\n.symver gj_" #name "_13, " #name "@@" library       \
            ".so.13");

static inline int gj_leave(int status) {
    gj_drop_in_depth--;
    return status;
}

// The same for a product. `offer` gives its status, or GJ_FORWARD.
#define GJ_EXPORT_PRODUCT(library, name, parameters, arguments, offer)                                                 \
    static int serve_##name(gj_cublas_version version, parameters) {                                                   \
        const char *function = #name;                                                                                  \
        int status = gj_drop_in_depth++ ? GJ_FORWARD : (offer);                                                        \
        return gj_leave(status == GJ_FORWARD ? GJ_REAL(version, name)(arguments) : status);                            \
    }                                                                                                                  \
    GJ_EXPORT(library, name, (parameters), serve_##name(version, arguments))

enum {
    GJ_FORWARD = -1
};
