#include "python/native/epilogue.h"

#include <inttypes.h>

#include "python/native/routing.h"

static const char CAPSULE_NAME[] = "gemm_jit.epilogue";

typedef struct operand {
    char label[48];
    gemm_jit_dtype dtype;
    gemm_jit_shape shape;
    bool is_output;
} operand;

typedef struct program {
    gemm_jit_epilogue *epilogue;
    Py_ssize_t count;
    operand operands[GEMM_JIT_MAX_OPERANDS];
} program;

static void destroy(PyObject *capsule) {
    program *own = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    gemm_jit_epilogue_destroy(own->epilogue);
    free(own);
}

static bool read_declaration(PyObject *given, gemm_jit_declaration *declaration) {
    const char *dtype;
    int shape;
    GJ_PY_TRY(PyArg_ParseTuple(given, "ssi", &declaration->name, &dtype, &shape));
    declaration->shape = (gemm_jit_shape)shape;
    static const gemm_jit_dtype allowed[] = {GEMM_JIT_F16, GEMM_JIT_BF16, GEMM_JIT_F32, GEMM_JIT_I32};
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++) {
        declaration->dtype = allowed[i];
        if (strcmp(dtype, gj_py_dtype_name(allowed[i])) == 0)
            return true;
    }
    return gj_py_invalid("operands['%s'] is %s: it must be float16, bfloat16, float32 or int32", declaration->name,
                         dtype);
}

static bool create(const char *text, PyObject *given, program *own) {
    gemm_jit_declaration declarations[GEMM_JIT_MAX_OPERANDS] = {{0}};
    own->count = PyTuple_Size(given);
    if (own->count > GEMM_JIT_MAX_OPERANDS)
        return gj_py_invalid("there are %zd operands, and an epilogue may have %d", own->count, GEMM_JIT_MAX_OPERANDS);
    for (Py_ssize_t i = 0; i < own->count; i++)
        GJ_PY_TRY(read_declaration(PyTuple_GetItem(given, i), &declarations[i]));
    gemm_jit_status status = gemm_jit_epilogue_create(text, declarations, (size_t)own->count, &own->epilogue);
    if (status)
        return gj_py_fail(status);
    for (Py_ssize_t i = 0; i < own->count; i++) {
        gemm_jit_shape as_output = gemm_jit_epilogue_output_shape(own->epilogue, declarations[i].name);
        own->operands[i] =
            (operand){"", declarations[i].dtype, as_output ? as_output : declarations[i].shape, as_output};
        snprintf(own->operands[i].label, sizeof own->operands[i].label, "operands['%s']", declarations[i].name);
    }
    return true;
}

static PyObject *shapes_of_outputs(const program *own) {
    PyObject *shapes = PyTuple_New(own->count);
    for (Py_ssize_t i = 0; shapes && i < own->count; i++) {
        PyObject *shape = PyLong_FromLong(own->operands[i].is_output ? (long)own->operands[i].shape : 0);
        if (!shape || PyTuple_SetItem(shapes, i, shape) != 0)
            Py_CLEAR(shapes);
    }
    return shapes;
}

PyObject *gj_py_epilogue(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *text;
    PyObject *declarations;
    if (!PyArg_ParseTuple(arguments, "sO!", &text, &PyTuple_Type, &declarations))
        return NULL;
    program *own = calloc(1, sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(own, CAPSULE_NAME, destroy);
    if (!capsule) {
        free(own);
        return NULL;
    }
    if (!create(text, declarations, own)) {
        Py_DECREF(capsule);
        return NULL;
    }
    return Py_BuildValue("(NiN)", capsule, gj_py_shape_of_d(capsule), shapes_of_outputs(own));
}

int gj_py_shape_of_d(PyObject *capsule) {
    const program *own = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return own ? (int)gemm_jit_epilogue_output_shape(own->epilogue, "d") : -1;
}

static int64_t columns_of(const gemm_jit_args *args, gemm_jit_shape shape) {
    if (shape == GEMM_JIT_SHAPE_MATRIX_OF_PAIRS || shape == GEMM_JIT_SHAPE_PER_PAIR)
        return args->n / 2;
    return shape == GEMM_JIT_SHAPE_MATRIX || shape == GEMM_JIT_SHAPE_PER_COLUMN ? args->n : 1;
}

static bool read_matrix(const gj_py_array *array, const operand *own, gj_py_operands into, gemm_jit_operand *placed) {
    gj_py_view view;
    GJ_PY_TRY(gj_py_view_by_rows(array, into.rows, &view));
    *placed = (gemm_jit_operand){view.matrix.data, view.matrix.ld, view.matrix.batch_stride};
    return gj_py_check_shape(array, &view, into.args->batch, gj_py_rows_of_d(into.args),
                             columns_of(into.args, own->shape));
}

// An input may be one for all of a batch, or for all groups.
static bool read_vector(const gj_py_array *array, const operand *own, const gemm_jit_args *args,
                        gemm_jit_operand *placed) {
    bool has_rows = own->shape == GEMM_JIT_SHAPE_PER_ROW;
    int64_t count, length = has_rows ? gj_py_rows_of_d(args) : columns_of(args, own->shape);
    int64_t planes = args->groups && !has_rows && !own->is_output ? args->groups : args->batch;
    GJ_PY_TRY(gj_py_count_dense(array, &count));
    if (count != planes * length && (own->is_output || count != length))
        return gj_py_invalid("%s has %" PRId64 " values, and must have %" PRId64, array->name, count, planes * length);
    *placed = (gemm_jit_operand){array->data, 0, count == length ? 0 : length};
    return true;
}

bool gj_py_read_operands(const gj_py_fields *fields, gj_py_operands into) {
    const program *own = PyCapsule_GetPointer(fields->epilogue, CAPSULE_NAME);
    GJ_PY_TRY(own);
    into.args->epilogue = own->epilogue;
    into.args->operands = into.placed;
    for (Py_ssize_t i = 0; i < own->count; i++) {
        const operand *each = &own->operands[i];
        PyObject *given = gj_py_find_operand(fields, each->label);
        gj_py_array array;
        if (!given)
            return gj_py_invalid("%s is missing", each->label);
        GJ_PY_TRY(gj_py_borrow_typed(into.loan, each->label, given, each->dtype, &array));
        if (each->is_output && array.read_only)
            return gj_py_invalid("%s is read-only", each->label);
        bool is_matrix = each->shape == GEMM_JIT_SHAPE_MATRIX || each->shape == GEMM_JIT_SHAPE_MATRIX_OF_PAIRS;
        GJ_PY_TRY(is_matrix ? read_matrix(&array, each, into, &into.placed[i])
                            : read_vector(&array, each, into.args, &into.placed[i]));
    }
    return true;
}
