
// Routed products. A slot is one of a token's choices, and the rows are the slots sorted by expert.
enum { TOP_K = ${problem.top_k}, EXPERTS = ${problem.groups} };
typedef ${problem.has_wide_ids and "int64" or "int"} Id;

// For timing, a token's experts all differ. For exact checks some repeat, and in a sum some ids are no expert's.
KERNEL(fill_route_ids) {
    const struct Request *r = REQUEST;
    FOR_EACH(slot, r->m * TOP_K) {
        const uint64 drawn = scramble(slot + 1) >> 8;
        const int64 first = slot % TOP_K * EXPERTS / TOP_K, end = (slot % TOP_K + 1) * EXPERTS / TOP_K;
        int64 id = r->small_integers || end == first ? drawn % EXPERTS : first + drawn % (end - first);
@ if problem.route == "combine" then
        if (r->small_integers && slot % 5 == 3)
            id = slot % 3 == 0 ? -1 : slot % 3 == 1 ? EXPERTS : id + ${problem.has_wide_ids and "0x100000000" or "0x40000000"};
@ end
        int *words = integers_of(&r->route_ids) + slot * (sizeof(Id) / 4);
        for (int word = 0; word < sizeof(Id) / 4; word++)
            words[word] = (int)(id >> 32 * word);
    }
}

FUNCTION int64 id_of(const struct Request *r, int64 slot) {
    const int *words = integers_of(&r->route_ids) + slot * (sizeof(Id) / 4);
    return ${problem.has_wide_ids and "words[1] * 0x100000000ll + (uint32)words[0]" or "words[0]"};
}

FUNCTION int64 row_of(const struct Request *r, int64 expert, int64 slot) {
    int64 row = 0;
    for (int64 other = 0; other < r->m * TOP_K; other++) {
        const int64 id = id_of(r, other);
        row += id >= 0 && (id < expert || (id == expert && other < slot));
    }
    return row;
}
@ if problem.route == "dispatch" then

FUNCTION int64 group_of(const struct Request *r, int64 row) {
    int64 low = 0, high = EXPERTS;
    while (high - low > 1) {
        const int64 middle = (low + high) / 2;
        *(row_of(r, middle, 0) <= row ? &low : &high) = middle;
    }
    return low;
}

FUNCTION int64 token_of(const struct Request *r, int64 expert, int64 row) {
    int64 slot = 0;
    for (int64 next = row_of(r, expert, 0); id_of(r, slot) != expert || next++ != row;)
        slot++;
    return slot / TOP_K;
}
@ end
