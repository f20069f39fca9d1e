#include "core/problem/weight_formats.h"

#include <string.h>

#include "core/util/status.h"

const gj_weight_format *gj_weight_format_named(const char *name) {
    static const gj_weight_format formats[] = {
        {"mxfp4", 32, GEMM_JIT_E8M0, 2}, {"nvfp4", 16, GEMM_JIT_E4M3, 1}, {"nf4", 64, 0, 4}};
    for (size_t i = 0; name && name[0] && i < GJ_COUNT(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}
