#include "python/native/offers.h"

#include "python/native/contexts.h"
#include "python/native/product.h"

bool gj_py_make_offer(const gj_py_loan *loan, const gemm_jit_args *args, bool is_lenient, double *saving) {
    gj_py_hold hold;
    gemm_jit_status status = GEMM_JIT_DECLINED;
    if (gj_py_hold_context_if_any(loan, &hold) && hold.context) {
        PyThreadState *thread = PyEval_SaveThread();
        status = gemm_jit_offer(hold.context, args, saving);
        PyEval_RestoreThread(thread);
    }
    if (status)
        *saving = -1;
    if (status && status != GEMM_JIT_DECLINED && !(is_lenient && status == GEMM_JIT_INVALID_ARGUMENT))
        gj_py_fail(status);
    return gj_py_let_go(&hold);
}

bool gj_py_make_query(const gj_py_loan *loan, const gemm_jit_args *args, bool is_lenient, gemm_jit_kernel_info *info,
                      bool *is_met) {
    gj_py_hold hold;
    gemm_jit_status status = GEMM_JIT_NOT_TUNED;
    if (gj_py_hold_context_if_any(loan, &hold) && hold.context) {
        PyThreadState *thread = PyEval_SaveThread();
        status = gemm_jit_query(hold.context, args, info);
        PyEval_RestoreThread(thread);
    }
    *is_met = !status;
    if (status && status != GEMM_JIT_NOT_TUNED && status != GEMM_JIT_UNSUPPORTED && !is_lenient)
        gj_py_fail(status);
    return gj_py_let_go(&hold);
}

static PyObject *offer(const gj_py_product *product) {
    double saving;
    if (!gj_py_make_offer(&product->loan, &product->args, false, &saving))
        return NULL;
    return saving < 0 ? Py_NewRef(Py_None) : PyFloat_FromDouble(saving);
}

static PyObject *query(const gj_py_product *product) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    bool is_met;
    if (!gj_py_make_query(&product->loan, &product->args, false, &info, &is_met))
        return NULL;
    if (!is_met)
        Py_RETURN_NONE;
    return Py_BuildValue("(idzNd)", (int)info.tier, info.gain, info.declined, PyBool_FromLong(info.is_settled),
                         info.microseconds);
}

static PyObject *sweep_would_help(const gj_py_product *product) {
    gj_py_hold hold;
    int32_t answer = 0;
    gemm_jit_status status = GEMM_JIT_OK;
    if (gj_py_hold_context_if_any(&product->loan, &hold) && hold.context) {
        PyThreadState *thread = PyEval_SaveThread();
        status = gemm_jit_sweep_would_help(hold.context, &product->args, &answer);
        PyEval_RestoreThread(thread);
    }
    if (status && status != GEMM_JIT_UNSUPPORTED)
        gj_py_fail(status);
    return gj_py_let_go(&hold) ? PyBool_FromLong(answer) : NULL;
}

static PyObject *problem(const gj_py_product *product) {
    char text[16384];
    int64_t last_m;
    gemm_jit_status status = gemm_jit_describe(&product->args, text, sizeof text, &last_m);
    return !status || gj_py_fail(status) ? Py_BuildValue("(sL)", text, (long long)last_m) : NULL;
}

static PyObject *ask(PyObject *(*question)(const gj_py_product *), PyObject *const *values, Py_ssize_t positional,
                     PyObject *keywords) {
    gj_py_fields fields;
    gj_py_product product;
    if (!gj_py_read_fields(values, positional, keywords, &fields) || !gj_py_open_loan(fields.stream, &product.loan))
        return NULL;
    product.loan.takes_layouts = true;
    PyObject *answer = gj_py_describe_product(&fields, &product) ? question(&product) : NULL;
    gj_py_close_loan(&product.loan);
    return answer;
}

PyObject *gj_py_offer(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional, PyObject *keywords) {
    return ask(offer, values, positional, keywords);
}

PyObject *gj_py_query(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional, PyObject *keywords) {
    return ask(query, values, positional, keywords);
}

PyObject *gj_py_sweep_would_help(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional,
                                 PyObject *keywords) {
    return ask(sweep_would_help, values, positional, keywords);
}

PyObject *gj_py_problem(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t positional,
                        PyObject *keywords) {
    return ask(problem, values, positional, keywords);
}
