#include "python/native/arrays.h"

#include <string.h>

#include "python/native/exchange.h"
#include "python/native/tensors.h"

static const struct {
    uint8_t code, bits;
    const char *name;
} dtypes[] = {
    [GEMM_JIT_F64] = {GJ_DL_FLOAT, 64, "float64"},
    [GEMM_JIT_F32] = {GJ_DL_FLOAT, 32, "float32"},
    [GEMM_JIT_F16] = {GJ_DL_FLOAT, 16, "float16"},
    [GEMM_JIT_BF16] = {GJ_DL_BFLOAT, 16, "bfloat16"},
    [GEMM_JIT_E4M3] = {GJ_DL_E4M3, 8, "float8_e4m3fn"},
    [GEMM_JIT_E5M2] = {GJ_DL_E5M2, 8, "float8_e5m2"},
    [GEMM_JIT_E4M3_FNUZ] = {GJ_DL_E4M3_FNUZ, 8, "float8_e4m3fnuz"},
    [GEMM_JIT_E5M2_FNUZ] = {GJ_DL_E5M2_FNUZ, 8, "float8_e5m2fnuz"},
    [GEMM_JIT_I8] = {GJ_DL_INT, 8, "int8"},
    [GEMM_JIT_I32] = {GJ_DL_INT, 32, "int32"},
    [GEMM_JIT_U4] = {GJ_DL_UINT, 8, "uint8"},
    [GJ_PY_I64] = {GJ_DL_INT, 64, "int64"},
};

static const char known_dtypes[] = "gemm-jit takes float64, float32, float16, bfloat16, FP8, int8 and int32";

const char *gj_py_dtype_name(gemm_jit_dtype dtype) {
    return dtypes[dtype].name;
}

static bool takes(const gj_py_loan *loan, gemm_jit_dtype dtype) {
    return dtype == GJ_PY_I64 ? loan->takes_int64 : dtypes[dtype].name != NULL;
}

static bool read_dtype(const gj_py_loan *loan, const gj_dl_tensor *tensor, gj_py_array *array) {
    for (array->dtype = GEMM_JIT_F64; array->dtype <= GJ_PY_I64; array->dtype++)
        if (dtypes[array->dtype].code == tensor->type_code && dtypes[array->dtype].bits == tensor->bits &&
            tensor->lanes == 1 && takes(loan, array->dtype))
            return true;
    const char *kind = tensor->type_code == GJ_DL_INT ? "int" : tensor->type_code == GJ_DL_UINT ? "uint" : NULL;
    return kind ? gj_py_foreign("%s is %s%d: %s", array->name, kind, tensor->bits, known_dtypes)
                : gj_py_foreign("%s is of DLPack's type %d, in %d bits: %s", array->name, tensor->type_code,
                                tensor->bits, known_dtypes);
}

static gj_py_device device_of(int type, int number) {
    if (type == GJ_DL_CPU || type == GJ_DL_CUDA_HOST || type == GJ_DL_ROCM_HOST)
        return (gj_py_device){GEMM_JIT_BACKEND_CPU, 0};
    if (type == GJ_DL_CUDA || type == GJ_DL_CUDA_MANAGED)
        return (gj_py_device){GEMM_JIT_BACKEND_CUDA, number};
    return (gj_py_device){type == GJ_DL_ROCM ? GEMM_JIT_BACKEND_HIP : GEMM_JIT_BACKEND_DEFAULT, number};
}

static bool join_device(gj_py_loan *loan, const char *name, const gj_dl_tensor *tensor) {
    static const char *const names[] = {
        [GEMM_JIT_BACKEND_CUDA] = "cuda", [GEMM_JIT_BACKEND_HIP] = "hip", [GEMM_JIT_BACKEND_CPU] = "cpu"};
    gj_py_device device = device_of(tensor->device_type, tensor->device_id);
    if (!device.backend)
        return gj_py_foreign("%s is on DLPack's device type %d: gemm-jit serves CUDA, ROCm and the CPU", name,
                             tensor->device_type);
    if (!loan->first) {
        loan->first = name;
        loan->device = device;
    }
    if (device.backend == loan->device.backend && device.number == loan->device.number)
        return true;
    return gj_py_invalid("%s is on %s:%d, but %s is on %s:%d", name, names[device.backend], device.number, loan->first,
                         names[loan->device.backend], loan->device.number);
}

static bool read_tensor(gj_py_loan *loan, const gj_dl_tensor *tensor, gj_py_array *array) {
    if (tensor->dimensions > GJ_PY_MOST_DIMENSIONS)
        return gj_py_invalid("%s has %d dimensions, and may have %d", array->name, tensor->dimensions,
                             GJ_PY_MOST_DIMENSIONS);
    array->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    array->needs_copy = tensor->bits >= 8 && (uintptr_t)array->data % (tensor->bits / 8) != 0;
    array->dimensions = tensor->dimensions;
    int64_t dense = 1;
    for (int i = tensor->dimensions - 1; i >= 0; dense *= tensor->shape[i--]) {
        array->shape[i] = tensor->shape[i];
        array->strides[i] = tensor->strides ? tensor->strides[i] : dense;
    }
    return join_device(loan, array->name, tensor) && read_dtype(loan, tensor, array);
}

static bool borrow_directly(gj_py_loan *loan, const gj_dl_exchange *exchange, PyObject *object, gj_py_array *array) {
    gj_dl_tensor tensor;
    bool is_first = !loan->first;
    GJ_PY_TRY(exchange->borrow(object, &tensor) == 0 && read_tensor(loan, &tensor, array));
    return !is_first || loan->device.backend == GEMM_JIT_BACKEND_CPU ||
           exchange->current_stream(tensor.device_type, tensor.device_id, &loan->stream) == 0;
}

// What tells a producer where its work must have ended: None on the CPU, and 1 for CUDA's default stream.
static PyObject *stream_argument(const gj_py_loan *loan, PyObject *object) {
    int type, number;
    PyObject *place = PyObject_CallMethod(object, "__dlpack_device__", NULL);
    bool is_known = place && PyArg_ParseTuple(place, "ii", &type, &number);
    Py_XDECREF(place);
    if (!is_known)
        return NULL;
    gemm_jit_backend backend = device_of(type, number).backend;
    if (backend == GEMM_JIT_BACKEND_CPU)
        Py_RETURN_NONE;
    return backend == GEMM_JIT_BACKEND_CUDA && !loan->stream ? PyLong_FromLong(1) : PyLong_FromVoidPtr(loan->stream);
}

// Takes `keywords`.
static PyObject *call_with(PyObject *function, PyObject *keywords) {
    PyObject *none = keywords ? PyTuple_New(0) : NULL;
    PyObject *result = none ? PyObject_Call(function, none, keywords) : NULL;
    Py_XDECREF(none);
    Py_XDECREF(keywords);
    return result;
}

static PyObject *export_capsule(const gj_py_loan *loan, const char *name, PyObject *object) {
    PyObject *export = PyObject_GetAttrString(object, "__dlpack__");
    if (!export) {
        PyErr_Clear();
        return PyErr_Format(PyExc_TypeError, "%s must be an array with __dlpack__, not %R", name, Py_TYPE(object));
    }
    PyObject *stream = stream_argument(loan, object), *capsule = NULL;
    if (stream)
        capsule = call_with(export, Py_BuildValue("{sOs(ii)sO}", "stream", stream, "max_version",
                                                  GJ_DLPACK_MAJOR_VERSION, GJ_DLPACK_MINOR_VERSION, "copy", Py_False));
    if (stream && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) { // a producer from before version 1
        PyErr_Clear();
        capsule = call_with(export, Py_BuildValue("{sO}", "stream", stream));
    }
    Py_XDECREF(stream);
    Py_DECREF(export);
    return capsule;
}

// The capsule is never marked as used, so letting go of it frees what it holds.
static bool borrow_by_capsule(gj_py_loan *loan, PyObject *object, gj_py_array *array) {
    PyObject *capsule = export_capsule(loan, array->name, object);
    GJ_PY_TRY(capsule);
    loan->capsules[loan->capsule_count++] = capsule;
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return read_tensor(loan, PyCapsule_GetPointer(capsule, "dltensor"), array);
    const gj_dl_managed_tensor *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    GJ_PY_TRY(managed);
    if (managed->major != GJ_DLPACK_MAJOR_VERSION)
        return gj_py_invalid("%s comes in DLPack %u, and gemm-jit reads version 1", array->name, managed->major);
    array->read_only = managed->flags & GJ_DLPACK_READ_ONLY;
    return read_tensor(loan, &managed->tensor, array);
}

static bool read_sizes(const char *name, PyObject *tuple, int count, int64_t *sizes) {
    if (PyTuple_Size(tuple) != count || count > GJ_PY_MOST_DIMENSIONS)
        return gj_py_invalid("%s must have a stride for each of at most %d dimensions", name, GJ_PY_MOST_DIMENSIONS);
    for (int i = 0; i < count && !PyErr_Occurred(); i++)
        sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return !PyErr_Occurred();
}

static bool read_layout(gj_py_loan *loan, PyObject *layout, gj_py_array *array) {
    int64_t shape[GJ_PY_MOST_DIMENSIONS], strides[GJ_PY_MOST_DIMENSIONS];
    gj_dl_tensor tensor = {.lanes = 1, .shape = shape, .strides = strides};
    PyObject *given_shape, *given_strides;
    const char *dtype;
    unsigned long long address;
    GJ_PY_TRY(PyArg_ParseTuple(layout, "O!O!s(ii)K", &PyTuple_Type, &given_shape, &PyTuple_Type, &given_strides, &dtype,
                               &tensor.device_type, &tensor.device_id, &address));
    tensor.data = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    tensor.dimensions = (int32_t)PyTuple_Size(given_shape);
    GJ_PY_TRY(read_sizes(array->name, given_shape, tensor.dimensions, shape));
    GJ_PY_TRY(read_sizes(array->name, given_strides, tensor.dimensions, strides));
    for (gemm_jit_dtype known = GEMM_JIT_F64; known <= GJ_PY_I64; known++) {
        if (takes(loan, known) && strcmp(dtypes[known].name, dtype) == 0) {
            tensor.type_code = dtypes[known].code;
            tensor.bits = dtypes[known].bits;
            return read_tensor(loan, &tensor, array);
        }
    }
    return gj_py_foreign("%s is %s: %s", array->name, dtype, known_dtypes);
}

bool gj_py_open_loan(PyObject *stream, gj_py_loan *loan) {
    loan->first = NULL;
    loan->takes_layouts = loan->takes_int64 = false;
    loan->device = (gj_py_device){0};
    loan->array_count = loan->capsule_count = 0;
    loan->stream = stream ? PyLong_AsVoidPtr(stream) : NULL;
    return !stream || !PyErr_Occurred();
}

bool gj_py_borrow_memory(gj_py_loan *loan, const char *name, PyObject *object, gj_py_array *array) {
    array->name = name;
    array->read_only = false;
    if (loan->takes_layouts && PyTuple_Check(object))
        return read_layout(loan, object, array);
    const gj_dl_exchange *exchange = gj_py_exchange_of(object);
    return exchange ? borrow_directly(loan, exchange, object, array) : borrow_by_capsule(loan, object, array);
}

gj_py_bounds gj_py_bounds_of(const gj_py_array *array) {
    uintptr_t size = dtypes[array->dtype].bits / 8;
    gj_py_bounds bounds = {array->name, (uintptr_t)array->data, (uintptr_t)array->data + size};
    for (int i = 0; i < array->dimensions; i++) {
        uintptr_t reach = (uintptr_t)(array->shape[i] - 1) * (uintptr_t)array->strides[i] * size;
        *(array->strides[i] < 0 ? &bounds.start : &bounds.end) += reach;
    }
    return bounds;
}

bool gj_py_borrow(gj_py_loan *loan, const char *name, PyObject *object, gj_py_array *array) {
    bool is_lazy;
    GJ_PY_TRY(gj_py_borrow_memory(loan, name, object, array) && gj_py_find_lazy(object, array->data, &is_lazy));
    array->needs_copy |= is_lazy;
    loan->bounds[loan->array_count++] = gj_py_bounds_of(array);
    return true;
}

bool gj_py_borrow_typed(gj_py_loan *loan, const char *name, PyObject *given, gemm_jit_dtype dtype, gj_py_array *array) {
    GJ_PY_TRY(gj_py_borrow(loan, name, given, array));
    return array->dtype == dtype ||
           gj_py_invalid("%s is %s: it must be %s", name, gj_py_dtype_name(array->dtype), gj_py_dtype_name(dtype));
}

bool gj_py_may_overlap(const gj_py_loan *loan, const char *name) {
    const gj_py_bounds *end = loan->bounds + loan->array_count;
    for (const gj_py_bounds *own = loan->bounds; own < end; own++)
        for (const gj_py_bounds *other = loan->bounds; other < end && strcmp(own->name, name) == 0; other++)
            if (other != own && other->start < own->end && own->start < other->end)
                return true;
    return false;
}

// A producer's destructor may run Python code, which must not find an exception set.
void gj_py_close_loan(gj_py_loan *loan) {
    if (!loan->capsule_count)
        return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    for (int i = 0; i < loan->capsule_count; i++)
        Py_DECREF(loan->capsules[i]);
    PyErr_Restore(type, error, traceback);
}

static PyObject *shape_of(const gj_py_array *array) {
    PyObject *shape = PyTuple_New(array->dimensions);
    for (int i = 0; shape && i < array->dimensions; i++) {
        PyObject *size = PyLong_FromLongLong(array->shape[i]);
        if (!size || PyTuple_SetItem(shape, i, size) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

PyObject *gj_py_describe(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count) {
    static PyObject *dtype_names[GJ_PY_I64 + 1];
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "describe() takes 3 arguments");
    const char *name = PyUnicode_AsUTF8AndSize(values[1], NULL);
    gj_py_loan loan;
    gj_py_array array;
    array.dimensions = 0, array.dtype = 0;
    if (!name || !gj_py_open_loan(values[2], &loan))
        return NULL;
    PyObject *shape = gj_py_borrow_memory(&loan, name, values[0], &array) ? shape_of(&array) : NULL;
    if (shape && !dtype_names[array.dtype])
        dtype_names[array.dtype] = PyUnicode_InternFromString(gj_py_dtype_name(array.dtype));
    PyObject *result = shape && dtype_names[array.dtype] ? PyTuple_Pack(2, shape, dtype_names[array.dtype]) : NULL;
    Py_XDECREF(shape);
    gj_py_close_loan(&loan);
    return result;
}
