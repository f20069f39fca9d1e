#include "tools/cublas/real.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

_Thread_local int gj_drop_in_depth;

static int is_not_loaded(void) {
    return NV_CUBLAS_STATUS_NOT_INITIALIZED;
}

// By its name a library is found also where it was opened privately. The handle is kept, so that it stays loaded.
static void *find_in(gj_cublas_version version, const char *name) {
    static const char *const libraries[][GJ_CUBLAS_VERSIONS] = {{"libcublas.so.12", "libcublas.so.13"},
                                                                {"libcublasLt.so.12", "libcublasLt.so.13"}};
    bool is_of_lt = strncmp(name, "cublasLt", strlen("cublasLt")) == 0;
    void *library = dlopen(libraries[is_of_lt][version], RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

void (*gj_real_function(gj_cublas_version version, gj_cublas_function function))(void) {
#define NAME(name, ...) #name,
    static const char *const names[] = {GJ_DROP_IN_FUNCTIONS(NAME)};
    static _Atomic(void *) known[GJ_CUBLAS_VERSIONS][GJ_CUBLAS_FUNCTIONS];
    void *found = atomic_load_explicit(&known[version][function], memory_order_acquire);
    if (!found) {
        // A caller that names no version comes as 13, whichever it has loaded.
        if (!(found = find_in(version, names[function])) && !(found = find_in(GJ_CUBLAS_12, names[function])))
            found = dlsym(RTLD_NEXT, names[function]);
        atomic_store_explicit(&known[version][function], found, memory_order_release);
    }
    return found ? (void (*)(void))found : (void (*)(void))is_not_loaded;
}
