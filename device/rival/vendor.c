#include "device/rival/vendor.h"

#include <signal.h>

#include "core/problem/extent.h"
#include "core/util/libraries.h"
#include "core/util/system.h"

void *gj_open_vendor_library(void *(*search)(const void *user), const void *user) {
    const char *named = gj_environment("GEMM_JIT_RIVAL");
    // Threads that it starts inherit this, and so take none of the application's signals.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    void *library = named ? gj_open_library((const char *const[]){named, NULL}) : search(user);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return library;
}

int64_t gj_vendor_ld(const gj_problem *problem, const gj_operands *operands, int operand) {
    gj_extent extent = gj_stored_extent(problem, operand);
    int64_t ld = operands->matrix[operand].ld;
    return extent.rows == 1 && ld < extent.columns ? extent.columns : ld;
}
