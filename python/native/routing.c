#include "python/native/routing.h"

#include <inttypes.h>

#include "python/native/views.h"

static bool read_weights(PyObject *given, gj_py_loan *loan, int64_t slots, gemm_jit_routing *routing) {
    gj_py_array weights;
    int64_t count;
    GJ_PY_TRY(gj_py_borrow(loan, "route_weights", given, &weights) && gj_py_count_dense(&weights, &count));
    routing->weights = weights.data;
    routing->weights_dtype = weights.dtype;
    return count == slots || gj_py_invalid("there are %" PRId64 " routing weights for %" PRId64 " ids", count, slots);
}

bool gj_py_read_routing(const gj_py_fields *fields, gj_py_loan *loan, gemm_jit_args *args) {
    gj_py_array ids;
    int64_t slots;
    args->route = (gemm_jit_route)PyLong_AsLong(fields->route);
    GJ_PY_TRY(!PyErr_Occurred() && (fields->route_ids || gj_py_invalid("a routed product needs ids")));
    loan->takes_int64 = true;
    bool is_borrowed = gj_py_borrow(loan, "route_ids", fields->route_ids, &ids);
    loan->takes_int64 = false;
    GJ_PY_TRY(is_borrowed && gj_py_count_dense(&ids, &slots));
    if (ids.dtype != GEMM_JIT_I32 && ids.dtype != GJ_PY_I64)
        return gj_py_invalid("ids is %s: it must be int32 or int64", gj_py_dtype_name(ids.dtype));
    if (!ids.dimensions || !ids.shape[ids.dimensions - 1])
        return gj_py_invalid("ids has the shape %s: each token needs an expert", gj_py_format_shape(&ids).text);
    args->routing = (gemm_jit_routing){
        .top_k = ids.shape[ids.dimensions - 1], .ids = ids.data, .id_bits = ids.dtype == GJ_PY_I64 ? 64 : 32};
    args->m = slots / args->routing.top_k;
    return !fields->route_weights || read_weights(fields->route_weights, loan, slots, &args->routing);
}

bool gj_py_read_k_ends(PyObject *given, gj_py_loan *loan, gemm_jit_args *args) {
    gj_py_array ends;
    if (args->batch != 1)
        return gj_py_invalid("with k_ends, b must be one matrix");
    GJ_PY_TRY(gj_py_borrow_typed(loan, "k_ends", given, GEMM_JIT_I32, &ends) && gj_py_count_dense(&ends, &args->batch));
    static const int32_t unread; // a Layout has no address, and the library would take NULL for no ends
    args->k_ends = ends.data ? ends.data : &unread;
    return true;
}
