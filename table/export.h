// Writing tuned tables. The same winners always give the same bytes.
#pragma once

#include <stdio.h>

#include "table/builder.h"

void gj_export_csv(const gj_catalogue *catalogue, FILE *to);
void gj_export_json(const gj_catalogue *catalogue, FILE *to);

// Both hold the binaries, which come from the builder's store. Winners that have none are built.
gemm_jit_status gj_export_database(gj_builder *builder, gj_catalogue *catalogue, FILE *to);
// `name` begins the names that the header defines.
gemm_jit_status gj_export_header(gj_builder *builder, gj_catalogue *catalogue, const char *name, FILE *to);
