// Copies a token to the row of each of its slots, a block to a slot.
@ inputs("problem")
@ local type = problem.a.dtype
@ local is_in_vectors = problem.a.alignment == 16 and problem.k * type.bytes % 16 == 0
@ local bytes = is_in_vectors and 16 or type.bytes
struct __attribute__((aligned(${bytes}))) TokenPiece {
    ${type.storage} element[${bytes // type.bytes}];
};

DEVICE void gather_rows_in(const struct Params *p, int slot, int thread) {
    if (expert_of(p, slot) == (uint32)p->group_count)
        return;
    const struct TokenPiece *__restrict__ from = (const struct TokenPiece *)(p->tokens_of_a + slot / TOP_K * p->tokens_ld);
    struct TokenPiece *__restrict__ to = (struct TokenPiece *)(p->gathered + row_of_slot(p, slot) * p->gathered_ld);
    for (int piece = thread; piece < p->token_length / ${bytes // type.bytes}; piece += PASS_THREADS)
        to[piece] = from[piece];
}

@ include("lib/pass.c", { name = "gather_rows" })
