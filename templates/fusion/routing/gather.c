// Copies a token to the row of each of its slots, a block to a token.
@ inputs("problem", "target")
@ local type = problem.a.dtype
@ local is_in_vectors = problem.a.alignment == 16 and problem.k * type.bytes % 16 == 0
@ local bytes = is_in_vectors and 16 or type.bytes
struct __attribute__((aligned(${bytes}))) TokenPiece {
    ${type.storage} element[${bytes // type.bytes}];
};

DEVICE void gather_rows_in(const struct Params *p, int token, int thread) {
    const struct TokenPiece *__restrict__ from = (const struct TokenPiece *)(p->tokens_of_a + token * p->tokens_ld);
    for (int first = 0; first < TOP_K; first += CHOICES_AT_ONCE) {
        int rows[CHOICES_AT_ONCE];
        find_rows(p, token, first, rows);
        for (int place = thread; place < p->token_length / ${bytes // type.bytes}; place += PASS_THREADS) {
            const struct TokenPiece piece = from[place];
${target.kind == "gpu" and "#pragma unroll" or ""}
            for (int choice = 0; choice < CHOICES_AT_ONCE; choice++)
                if (rows[choice] != NO_ROW)
                    ((struct TokenPiece *)(p->gathered + rows[choice] * p->gathered_ld))[place] = piece;
        }
    }
}

@ include("lib/pass.c", { name = "gather_rows" })
