// The integer expressions of a launch recipe: numbers, names, + - * // %, brackets, min, max and ceil_div.
// They compile to steps over one array of slots, which holds inputs, constants and results alike.
#pragma once

#include <stdbool.h>

#include "core/util/status.h"

enum {
    GJ_MAX_SLOTS = 488,
    GJ_MAX_NAMES = 312
};

typedef uint16_t gj_slot;

typedef struct gj_step {
    uint8_t operation;
    gj_slot left, right, result;
} gj_step;

typedef struct gj_program {
    int64_t initial[GJ_MAX_SLOTS];
    gj_step steps[GJ_MAX_SLOTS];
    int slot_count, step_count;
} gj_program;

// What is needed only while a program is being written. It borrows the names.
typedef struct gj_program_writer {
    gj_program *program;
    const char *names[GJ_MAX_NAMES];
    gj_slot named[GJ_MAX_NAMES];
    int name_count;
    bool constant[GJ_MAX_SLOTS];
} gj_program_writer;

// Inputs take slots 0, 1, 2 and so on, and must be added before anything else.
void gj_program_add_input(gj_program_writer *writer, const char *name);
gemm_jit_status gj_program_add_expression(gj_program_writer *writer, const char *text, gj_slot *slot);
gemm_jit_status gj_program_name(gj_program_writer *writer, const char *name, gj_slot slot);

// `slots` starts as a copy of `initial` with the inputs filled in. False on an overflow or a division by zero.
bool gj_program_run(const gj_program *program, int64_t *slots);
