#include "tuner/effort.h"

#include <math.h>

#include "core/problem/dtype.h"
#include "core/problem/extent.h"

static const double LAUNCH_SECONDS = 3e-6;
// For each core, or SM.
static const double CORE_MULTIPLY_ADDS = 2e10, SM_MULTIPLY_ADDS = 2e12, CORE_BYTES = 5e9, SM_BYTES = 2e10;

static double slowdown_of_type(const gj_problem *problem, bool on_host) {
    int bytes = gj_dtype_size(problem->format[GJ_A].dtype);
    if (on_host)
        return bytes == 8 ? 2 : 1;
    return bytes <= 2 ? 1 : problem->math == GEMM_JIT_MATH_TF32 ? 2 : 12;
}

double gj_seconds_to_move(const gj_device *device, double bytes) {
    return bytes / (device->backend->is_host ? CORE_BYTES : SM_BYTES) / device->machine.sms;
}

double gj_rough_seconds(const gj_device *device, const gj_problem *problem) {
    bool on_host = device->backend->is_host;
    double multiplying = gj_multiply_adds(problem) * slowdown_of_type(problem, on_host) /
                         (on_host ? CORE_MULTIPLY_ADDS : SM_MULTIPLY_ADDS);
    return LAUNCH_SECONDS +
           fmax(multiplying / device->machine.sms, gj_seconds_to_move(device, gj_bytes_moved(problem)));
}
