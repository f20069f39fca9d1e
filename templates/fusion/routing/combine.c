// Sums each token's rows, times their weights, in the order of its slots. The main kernel has left them in scratch.
@ inputs("problem", "target")
@ local type, weights = problem.d.dtype, problem.operands.route_weights
@ local unroll = target.kind == "gpu" and "#pragma unroll 8" or ""
enum { RUN_LENGTH = 8, COMBINED_COLUMNS = ${problem.pass_columns} };

struct __attribute__((aligned(16))) CombinedRun {
    ${type.storage} element[RUN_LENGTH];
};

DEVICE void combine_run(const struct Params *p, int token, int column) {
    float sums[RUN_LENGTH] = {0};
${unroll}
    for (int choice = 0; choice < TOP_K; choice++) {
        // With no branch, the loads of all the choices overlap.
        const int slot = token * TOP_K + choice, counts = expert_of(p, slot) < (uint32)p->group_count;
        const int row = row_of_slot(p, slot);
        const float weight = ${weights and weights.dtype.name .. "_to_float(p->route_weights[slot])" or "1.0f"};
        const struct CombinedRun run = *(const struct CombinedRun *)(p->d + (counts ? row : 0) * p->d_ld + column);
${unroll}
        for (int i = 0; i < RUN_LENGTH; i++)
            sums[i] += counts ? weight * ${type.name}_to_float(run.element[i]) : 0.0f;
    }

    ${type.storage} *to = p->tokens_of_d + token * p->tokens_ld + column;
@ if problem.combines_in_vectors then
    struct CombinedRun rounded;
${unroll}
    for (int i = 0; i < RUN_LENGTH; i++)
        rounded.element[i] = float_to_${type.name}(sums[i]);
    *(struct CombinedRun *)to = rounded;
@ else
${unroll}
    for (int i = 0; i < RUN_LENGTH; i++)
        if (column + i < p->n)
            to[i] = float_to_${type.name}(sums[i]);
@ end
}

DEVICE void combine_rows_in(const struct Params *p, int block, int thread) {
    const int first = block % p->row_blocks * COMBINED_COLUMNS, end = min(first + COMBINED_COLUMNS, p->n);
    for (int column = first + thread * RUN_LENGTH; column < end; column += PASS_THREADS * RUN_LENGTH)
        combine_run(p, block / p->row_blocks, column);
}

@ include("lib/pass.c", { name = "combine_rows" })
