#include "core/problem/cover.h"

#include <string.h>

#include "core/problem/dtype.h"
#include "core/problem/operands.h"
#include "core/util/integers.h"

enum {
    LARGEST_DIVISOR = 16, // that any kernel relies on, but for the k of microscaled inputs
    LARGEST_TYPICAL = 1 << 14
};

// Sorted weights' padding follows from k, and so does the order in which LoRA's first product is summed.
static bool is_tied_to_sizes(const gj_problem *problem) {
    return problem->sorted || (problem->rank && problem->batch_invariant);
}

static int64_t divisor_of(int64_t size) {
    return gj_min(size & -size, LARGEST_DIVISOR);
}

// Each has kernels of its own.
static int kind_of_depth(const gj_problem *problem) {
    bool has_i8 = problem->format[GJ_A].dtype == GEMM_JIT_I8 || problem->format[GJ_B].dtype == GEMM_JIT_I8;
    return problem->k == 0 ? 0 : has_i8 && problem->k > GJ_LONGEST_I8_SUM ? 2 : 1;
}

// A row of NVFP4 with an odd number of blocks ends in half a vector.
static int64_t divisor_of_depth(const gj_problem *problem) {
    return problem->microscaling ? gj_min(problem->k & -problem->k, GJ_MX_BLOCK) : divisor_of(problem->k);
}

static bool covers_sizes(const gj_problem *made_for, const gj_problem *problem) {
    return divisor_of(made_for->n) <= divisor_of(problem->n) &&
           divisor_of_depth(made_for) <= divisor_of_depth(problem) &&
           kind_of_depth(made_for) == kind_of_depth(problem) && (made_for->batch > 1 || problem->batch == 1);
}

bool gj_problem_covers(const gj_problem *made_for, const gj_problem *problem, bool by_any_templates) {
    gj_problem weakened = *problem;
    weakened.m = made_for->m;
    weakened.workspace_limit = made_for->workspace_limit;
    if (!by_any_templates && !is_tied_to_sizes(problem) && covers_sizes(made_for, problem)) {
        weakened.n = made_for->n;
        weakened.k = made_for->k;
        weakened.batch = made_for->batch;
    }
    GJ_FOR_EACH_OPERAND (operand, GJ_MATRICES) {
        gj_format *format = &weakened.format[operand];
        format->alignment = (uint8_t)gj_min(format->alignment, made_for->format[operand].alignment);
        format->constant &= made_for->format[operand].constant;
    }
    return memcmp(&weakened, made_for, sizeof weakened) == 0;
}

static void forget_alignment(gj_problem *problem, int operand) {
    gj_format *format = &problem->format[operand];
    if (format->alignment && !(operand == GJ_B && gj_is_packed(problem)))
        format->alignment = (uint8_t)gj_dtype_size(format->dtype);
}

gj_problem gj_general_problem(const gj_problem *problem, int64_t m_and_n, int64_t k, bool by_any_templates) {
    gj_problem general = *problem;
    general.m = m_and_n / gj_max(problem->top_k, 1) + 1;
    general.workspace_limit = GJ_UNLIMITED;
    if (!by_any_templates && !is_tied_to_sizes(problem)) {
        general.n = m_and_n + (gj_pairs_columns(problem) ? 2 : 3);
        int64_t uneven = problem->microscaling ? gj_round_up(k, GJ_MX_BLOCK) + gj_microscale_block(problem) : k + 1;
        general.k = (int64_t[]){0, uneven, GJ_LONGEST_I8_SUM + 2}[kind_of_depth(problem)];
        general.batch = problem->rank || problem->groups ? 1 : 2;
    }
    GJ_FOR_EACH_OPERAND (operand, GJ_MATRICES) {
        forget_alignment(&general, operand);
        general.format[operand].constant = false;
    }
    return general;
}

static int64_t nearest_power_of_four(int64_t size) {
    int64_t power = 1;
    while (2 * power < size && power < LARGEST_TYPICAL)
        power *= 4;
    return power;
}

static int64_t typical_size(int64_t size, int64_t least_divisor) {
    return gj_max(nearest_power_of_four(size), LARGEST_DIVISOR) + (size % LARGEST_DIVISOR ? least_divisor : 0);
}

bool gj_typical_problem(const gj_problem *problem, gj_problem *typical) {
    *typical = *problem;
    typical->m = nearest_power_of_four(problem->m);
    typical->n = typical_size(problem->n, gj_pairs_columns(problem) ? 2 : 1);
    typical->k = typical_size(problem->k, 1);
    if (problem->microscaling)
        typical->k = gj_round_up(typical->k, GJ_MX_BLOCK) + problem->k % GJ_MX_BLOCK;
    typical->batch = problem->batch > 1 ? gj_max(nearest_power_of_four(problem->batch), 2) : 1;
    GJ_FOR_EACH_OPERAND (operand, GJ_MATRICES)
        if (typical->format[operand].alignment < GJ_FULL_ALIGNMENT)
            forget_alignment(typical, operand);
    return !is_tied_to_sizes(problem) && gj_problem_covers(typical, problem, false);
}
