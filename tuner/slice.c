#include "tuner/slice.h"

#include <math.h>

#include "core/problem/dtype.h"
#include "core/problem/extent.h"
#include "core/util/integers.h"
#include "tuner/effort.h"
#include "tuner/relay.h"

enum {
    FEWEST_REDUCED_ROWS = 40,
    REPRESENTATIVE_DEPTH = 2048, // k is cut first, down to this, since that keeps the tiles and their waves
    REPRESENTATIVE_ROWS = 512,   // of a group; up to about this many, they decide which tile is best
    SLICE_MULTIPLE = 256         // a slice keeps each size's remainder, on which a kernel's source may depend
};

// Of the background's allowance. The rest is for scratch, the rival's workspace and the other thread.
static const double TIMED_SHARE = 0.27, UNTIMED_SHARE = 0.02, COLD_SHARE = 0.15;

typedef struct limits {
    double multiply_adds, elements, bytes, seconds;
    double depth;     // the reference sums each sample in one thread
    double kept_rows; // up to this many, m is cut only once n and k cannot be
} limits;

static int64_t halved(int64_t size) {
    return size - size / 2 / SLICE_MULTIPLE * SLICE_MULTIPLE;
}

static bool is_too_deep(const gj_problem *problem, limits most) {
    return (double)problem->k * (double)(problem->rank + 1) > most.depth && halved(problem->k) < problem->k;
}

// Of each element of A and B, where a kernel copies them into more bytes than they have.
static double widened_bytes(const gj_problem *problem) {
    return problem->math == GEMM_JIT_MATH_3XTF32  ? 3 * sizeof(float)
           : problem->math == GEMM_JIT_MATH_3XF16 ? 3 * sizeof(uint16_t)
           : problem->microscaling                ? sizeof(uint16_t)
                                                  : 0;
}

// What can outgrow the operands: such copies, rows in their experts' order, and sums that are yet to be gated.
static double scratch_bytes(const gj_problem *problem) {
    double rows = (double)gj_rows_in(problem) * (double)problem->batch, n = (double)problem->n, k = (double)problem->k;
    double widened = (rows + n * (double)gj_planes_of(problem, GJ_B)) * k * widened_bytes(problem);
    double sorted = problem->route == GEMM_JIT_DISPATCH  ? k * gj_dtype_size(problem->format[GJ_A].dtype)
                    : problem->route == GEMM_JIT_COMBINE ? n * gj_dtype_size(problem->format[GJ_D].dtype)
                                                         : 0;
    double ungated = problem->gating == GEMM_JIT_GATED_HALVES ? n * sizeof(float) : 0;
    return widened + rows * (sorted + ungated);
}

static bool exceeds(const gj_device *device, const gj_problem *problem, limits most) {
    double m = (double)gj_rows_in(problem), n = (double)problem->n, k = (double)problem->k;
    double largest_matrix = fmax(m * fmax(n * (double)problem->batch, k * (double)gj_planes_of(problem, GJ_A)),
                                 n * k * (double)gj_planes_of(problem, GJ_B));
    double weights = (double)problem->groups * n * k * gj_dtype_bits(problem->format[GJ_B].dtype) / 8; // used or not
    double bytes = fmax(fmax(gj_bytes_moved(problem), weights), scratch_bytes(problem));
    return gj_multiply_adds(problem) > most.multiply_adds || largest_matrix > most.elements || bytes > most.bytes ||
           gj_rough_seconds(device, problem) > most.seconds || is_too_deep(problem, most);
}

static gj_problem slice_of(const gj_device *device, const gj_problem *problem, limits most) {
    gj_problem slice = *problem;
    while (exceeds(device, &slice, most)) {
        int64_t *longest = slice.k >= slice.n ? &slice.k : &slice.n;
        bool keeps_rows = (double)gj_rows_in(&slice) <= most.kept_rows && halved(*longest) < *longest;
        longest = gj_rows_in(&slice) > *longest && halved(slice.m) < slice.m && !keeps_rows ? &slice.m : longest;
        if (is_too_deep(&slice, most) || slice.k >= 2 * (int64_t)REPRESENTATIVE_DEPTH)
            slice.k = halved(slice.k);
        else if (slice.batch > 2)
            slice.batch = gj_ceil_div(slice.batch, 2);
        else if (halved(*longest) < *longest)
            *longest = halved(*longest);
        else
            break;
    }
    return slice;
}

// In the background every launch and every fill is a step that some call waits for.
static gj_slices slices_in_background(const gj_device *device, const gj_problem *problem, bool timed,
                                      double allowance) {
    bool on_host = device->backend->is_host;
    double depth = on_host ? 0x1p11 : problem->rank ? 0x1p18 : 0x1p15;
    limits small = {INFINITY, on_host ? 0x1p18 : INFINITY, allowance * UNTIMED_SHARE, on_host ? 2e-3 : 3e-4, depth, 0};
    limits large = {INFINITY, on_host ? 0x1p20 : INFINITY, allowance * TIMED_SHARE, on_host ? 6e-3 : 1.5e-3, depth, 0};
    large.kept_rows = fmin((double)problem->groups * REPRESENTATIVE_ROWS, depth); // one thread also scans them all
    gj_slices slices = {slice_of(device, problem, timed ? large : small), slice_of(device, problem, small), 0};
    gj_extent b = gj_stored_extent(&slices.normal, GJ_B);
    double b_bytes = (double)b.rows * (double)b.columns * (double)gj_planes_of(&slices.normal, GJ_B) *
                     gj_dtype_size(problem->format[GJ_B].dtype);
    if (timed && !on_host && b_bytes < allowance * COLD_SHARE)
        slices.cold_bytes = (int64_t)(allowance * COLD_SHARE);
    return slices;
}

static gj_slices slices_in_foreground(const gj_device *device, const gj_problem *problem, bool timed, double share) {
    bool on_host = gj_tunes_in_host_memory(device);
    limits most = {on_host ? 0x1p30
                   : timed ? 0x1p40
                           : 0x1p36,
                   (on_host ? 0x1p22
                    : timed ? 0x1p29
                            : 0x1p26) *
                       share,
                   INFINITY,
                   INFINITY,
                   INFINITY,
                   timed && !on_host ? (double)problem->groups * REPRESENTATIVE_ROWS : 0};
    gj_problem slice = slice_of(device, problem, most);
    return (gj_slices){slice, slice, timed && !on_host ? (int64_t)((double)GJ_COLD_BYTES * share) : 0};
}

// The reference of a reduction needs every sum that goes into it, and one lost term shows only among few enough.
static gj_problem slice_for_reductions(const gj_device *device, const gj_problem *problem) {
    double most = !gj_tunes_in_host_memory(device) ? 0x1p27 : gj_in_background() ? 0x1p21 : 0x1p23;
    gj_problem slice = slice_of(device, problem, (limits){most, 0x1p17, INFINITY, INFINITY, INFINITY, 0});
    while (gj_multiply_adds(&slice) * (double)(slice.rank + 1) > most && slice.m >= 2 * (int64_t)FEWEST_REDUCED_ROWS)
        slice.m /= 2;
    return slice;
}

gj_slices gj_choose_slices(const gj_device *device, const gj_problem *problem, bool timed, int64_t allowance,
                           int attempt) {
    double share = ldexp(1, -3 * attempt);
    gj_slices slices = allowance ? slices_in_background(device, problem, timed, (double)allowance * share)
                                 : slices_in_foreground(device, problem, timed, share);
    if (problem->epilogue && problem->epilogue->reduces)
        slices.integers = slice_for_reductions(device, &slices.integers);
    return slices;
}
