#include "tools/workload/tokens.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/problem/problem_text.h"
#include "core/util/integers.h"
#include "core/util/text.h"

// Reads `LOW`, `LOW-HIGH` or `LOW..HIGH`. `rest` becomes NULL after the last.
static bool next_tokens(const char **rest, gj_range *tokens) {
    char *end;
    tokens->low = tokens->high = strtoll(*rest, &end, 10);
    if (*end == '-' || gj_starts_with(end, ".."))
        tokens->high = strtoll(end + (*end == '-' ? 1 : 2), &end, 10);
    *rest = *end == ',' ? end + 1 : NULL;
    return (*rest || !*end) && tokens->low >= 1 && tokens->low <= tokens->high && tokens->high <= GJ_MAX_SIZE;
}

gemm_jit_status gj_check_tokens(const char *tokens) {
    gj_range range;
    for (const char *rest = tokens; rest;)
        if (!next_tokens(&rest, &range))
            return GJ_INVALID("--tokens is '%s': it must be numbers or ranges, such as 1-256,512,1024", tokens);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_add_for_tokens(gj_workload *workload, const char *tokens, const gj_workload_entry *layer,
                                  int64_t rows_per_token) {
    gj_range range;
    for (const char *rest = tokens; rest && next_tokens(&rest, &range);) {
        int64_t last = range.high * rows_per_token;
        if (last > GJ_MAX_SIZE)
            return GJ_INVALID("%" PRId64 " tokens give %s more rows than a product can have", range.high, layer->name);
        for (int64_t low = range.low * rows_per_token, m; low <= last; low = gj_round_up(m + 1, rows_per_token)) {
            gj_workload_entry entry = *layer;
            entry.problem.m = m = gj_min(gj_range_of(low).high, last) / rows_per_token * rows_per_token;
            GJ_TRY(gj_problem_complete(&entry.problem));
            GJ_TRY(gj_workload_add(workload, &entry));
        }
    }
    return GEMM_JIT_OK;
}
