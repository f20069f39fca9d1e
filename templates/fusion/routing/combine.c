// Sums each token's rows, times their weights, in the order of its slots. The main kernel has left them in scratch.
@ inputs("problem", "target")
@ local type, weights = problem.d.dtype, problem.operands.route_weights
@ local unroll = target.kind == "gpu" and "#pragma unroll" or ""
enum { RUN_LENGTH = 8, COMBINED_COLUMNS = ${problem.pass_columns} };

struct __attribute__((aligned(16))) CombinedRun {
    ${type.storage} element[RUN_LENGTH];
};

DEVICE struct CombinedRun run_at(const struct Params *p, int row, int column) {
    return *(const struct CombinedRun *)(p->d + row * p->d_ld + column);
}

DEVICE float weight_of(const struct Params *p, int slot) {
    return ${weights and weights.dtype.name .. "_to_float(p->route_weights[slot])" or "1.0f"};
}

DEVICE void combine_run(const struct Params *p, int token, int column) {
    float sums[RUN_LENGTH] = {0};
    for (int first = 0; first < TOP_K; first += CHOICES_AT_ONCE) {
        int rows[CHOICES_AT_ONCE];
        float weights[CHOICES_AT_ONCE];
        struct CombinedRun runs[CHOICES_AT_ONCE];
${unroll}
        for (int choice = 0; choice < CHOICES_AT_ONCE; choice++)
            weights[choice] = weight_of(p, token * TOP_K + min(first + choice, TOP_K - 1));
        find_rows(p, token, first, rows);
${unroll}
        for (int choice = 0; choice < CHOICES_AT_ONCE; choice++)
            runs[choice] = run_at(p, rows[choice] == NO_ROW ? 0 : rows[choice], column);
${unroll}
        for (int choice = 0; choice < CHOICES_AT_ONCE; choice++)
${unroll}
            for (int i = 0; i < RUN_LENGTH; i++)
                sums[i] += rows[choice] == NO_ROW ? 0.0f
                                                  : weights[choice] * ${type.name}_to_float(runs[choice].element[i]);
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
