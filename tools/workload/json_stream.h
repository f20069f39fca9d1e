// A JSON document of any size, read a value at a time. The input's `line` follows, for gj_input_blame().
#pragma once

#include <jansson.h>

#include "tools/workload/input.h"

enum {
    GJ_LONGEST_JSON_VALUE = 1 << 16 // docs/tables.md states it
};

typedef struct gj_json_stream {
    gj_input *input;
    uint64_t *unread; // unless NULL, the bytes that are left of a document that ends before its file
    size_t start, end;
    bool ended;
    char window[2 * GJ_LONGEST_JSON_VALUE];
} gj_json_stream;

typedef gemm_jit_status (*gj_json_reader)(void *user);

// Calls `read_item`, which must read all of it, for each item of the array ("[]") or object ("{}") that comes next.
gemm_jit_status gj_json_read_list(gj_json_stream *stream, const char *brackets, gj_json_reader read_item, void *user);

// A member's name and its colon, or a whole value. The caller releases either.
gemm_jit_status gj_json_read_name(gj_json_stream *stream, json_t **name);
gemm_jit_status gj_json_read_value(gj_json_stream *stream, json_t **value);

// Fails unless only white space is left.
gemm_jit_status gj_json_read_end(gj_json_stream *stream);
