// A slot is one of a token's choices of expert. The product has a row for each slot that names an expert, sorted by
// expert and then by slot.
@ inputs("problem", "target")
@ local unroll = target.kind == "gpu" and "#pragma unroll" or ""
enum { TOP_K = ${problem.top_k}, CHOICES_AT_ONCE = ${math.min(problem.top_k, 8)}, NO_ROW = -1 };

// The number of experts, for an id that is none of theirs.
DEVICE uint32 expert_of(const struct Params *p, uint32 slot) {
@ if problem.has_wide_ids then
    const uint32 *words = (const uint32 *)p->route_ids + 2 * slot;
    const uint32 id = words[0] | (words[1] ? ~0u : 0);
@ else
    const uint32 id = p->route_ids[slot];
@ end
    return id < (uint32)p->group_count ? id : p->group_count;
}

// Of the slots, those of an earlier expert, and this one's that come before `end`.
DEVICE int count_slots_before(const struct Params *p, uint32 expert, int end) {
    int count = 0;
    for (int slot = 0; slot < p->m; slot++)
        count += expert_of(p, slot) < expert + (slot < end);
    return count;
}

// Of a token's choices from `first` on, all loaded at once. A few slots are quicker to count than to sort.
DEVICE void find_rows(const struct Params *p, int token, int first, int rows[CHOICES_AT_ONCE]) {
    uint32 experts[CHOICES_AT_ONCE];
    const int slot = token * TOP_K + first;
${unroll}
    for (int i = 0; i < CHOICES_AT_ONCE; i++) {
        experts[i] = first + i < TOP_K ? expert_of(p, slot + i) : p->group_count;
        rows[i] = first + i < TOP_K && !p->has_few_slots ? p->slot_rows[slot + i] : 0;
    }
    for (int other = 0; p->has_few_slots && other < p->m; other++) {
        const uint32 expert = expert_of(p, other);
${unroll}
        for (int i = 0; i < CHOICES_AT_ONCE; i++)
            rows[i] += expert < experts[i] + (other < slot + i);
    }
${unroll}
    for (int i = 0; i < CHOICES_AT_ONCE; i++)
        rows[i] = experts[i] < (uint32)p->group_count ? rows[i] : NO_ROW;
}

// There may be fewer rows than slots.
DEVICE int is_written(const struct Params *p, int row) {
    return row < (p->has_few_slots ? count_slots_before(p, p->group_count, 0) : p->group_ends[p->group_count - 1]);
}
