// A table of shapes: one problem a row, in our columns, aiter's or DeepBench's.
#pragma once

#include "core/problem_text.h"
#include "workload/csv.h"
#include "workload/workload.h"

// Where its columns are, looked up once.
typedef struct gj_shape_columns {
    int sizes[3], fields[GJ_MOST_FIELDS];
    int problem, class_name, name, count;
    int dtype, out_dtype, scaled; // aiter's
    int transposed[2];            // DeepBench's
} gj_shape_columns;

// For gj_csv_begin().
bool gj_is_shapes_header(const gj_csv *csv);

gj_shape_columns gj_shape_columns_of(const gj_csv *csv);

// The table's current row. `defaults` is not completed.
gemm_jit_status gj_shape_of_row(const gj_csv *csv, const gj_shape_columns *columns, const gj_problem *defaults,
                                gj_demand *demand);
