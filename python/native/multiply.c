// Runs a product without the interpreter's lock, since a first call may tune for seconds.
#include "python/native/multiply.h"

#include "python/native/contexts.h"
#include "python/native/product.h"
#include "python/native/weight_order.h"

// The framework's memory for one call. Letting go of it afterwards frees it in the order of its stream.
typedef struct workspace {
    const gj_py_fields *fields;
    gj_py_loan *loan;
    PyThreadState *thread;
    PyObject *array;
} workspace;

// An exception stays set until the library has returned.
static void *allocate(void *user, size_t size) {
    workspace *own = user;
    gj_py_array array;
    PyEval_RestoreThread(own->thread);
    if (!own->array && !PyErr_Occurred())
        own->array = PyObject_CallFunction(own->fields->allocate, "On", own->fields->a, (Py_ssize_t)size);
    bool is_lent = !PyErr_Occurred() && gj_py_borrow(own->loan, "the workspace", own->array, &array);
    own->thread = PyEval_SaveThread();
    return is_lent ? array.data : NULL;
}

static bool run(gemm_jit_context *context, const gj_py_fields *fields, gj_py_product *product, bool *has_run) {
    workspace own = {fields, &product->loan, NULL, NULL};
    product->args.allocate = fields->allocate ? allocate : NULL;
    product->args.allocate_user = &own;
    if (fields->learns_order)
        gj_py_follow_weights(&product->args, product->b_bytes);
    own.thread = PyEval_SaveThread();
    gemm_jit_status status = gemm_jit(context, &product->args);
    PyEval_RestoreThread(own.thread);
    Py_XDECREF(own.array);
    *has_run = !status;
    if (status == GEMM_JIT_DECLINED)
        status = GEMM_JIT_OK;
    if (!status && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear(); // a kernel that needs no workspace has served, or the caller's own library will
    // Only the library can tell arrays that share elements from ones that interleave. Any other fault will come again.
    if (status == GEMM_JIT_INVALID_ARGUMENT && !PyErr_Occurred() && gj_py_may_overlap(&product->loan, "out"))
        return gj_py_needs_copy("out");
    return !PyErr_Occurred() && (!status || gj_py_fail(status));
}

static bool warm_up(gemm_jit_context *context, PyObject *rows, const gemm_jit_args *args) {
    long long fewest, most;
    GJ_PY_TRY(PyArg_ParseTuple(rows, "LL", &fewest, &most));
    PyThreadState *thread = PyEval_SaveThread();
    gemm_jit_status status = gemm_jit_warm_up(context, args, fewest, most);
    PyEval_RestoreThread(thread);
    gj_py_begin_epoch();
    return !status || gj_py_fail(status);
}

static bool may_decline(const gemm_jit_args *args) {
    return args->only_if_faster && !args->batch_invariant;
}

static bool serve(const gj_py_fields *fields, gj_py_product *product, bool *has_run) {
    gj_py_hold hold;
    GJ_PY_TRY(gj_py_describe_product(fields, product));
    bool is_served =
        (may_decline(&product->args) ? gj_py_hold_context_if_any : gj_py_hold_context)(&product->loan, &hold);
    if (is_served && hold.context)
        is_served = fields->warm_up ? warm_up(hold.context, fields->warm_up, &product->args)
                                    : run(hold.context, fields, product, has_run);
    return gj_py_let_go(&hold) && is_served;
}

PyObject *gj_py_multiply(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional,
                         PyObject *keywords) {
    gj_py_fields fields;
    gj_py_product product;
    if (!gj_py_read_fields(values, positional, keywords, &fields) || !gj_py_open_loan(fields.stream, &product.loan))
        return NULL;
    product.loan.takes_layouts = fields.warm_up != NULL;
    bool has_run = false, is_served = serve(&fields, &product, &has_run);
    if (!is_served && may_decline(&product.args)) // a copy would cost more than a kernel saves
        is_served = gj_py_forget_error("NeedsCopy") || gj_py_forget_error("ForeignArrayError");
    gj_py_close_loan(&product.loan);
    if (is_served && has_run && product.made_out)
        return product.made_out;
    Py_XDECREF(product.made_out);
    return is_served ? PyBool_FromLong(has_run) : NULL;
}
