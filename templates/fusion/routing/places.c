// A slot is one of a token's choices of expert. The product has a row for each slot that names an expert, sorted by
// expert and then by slot.
@ inputs("problem")
enum { TOP_K = ${problem.top_k} };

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

// Of a slot that names an expert. A few are quicker to count than to sort.
DEVICE int row_of_slot(const struct Params *p, int slot) {
    return p->has_few_slots ? count_slots_before(p, expert_of(p, slot), slot) : p->slot_rows[slot];
}

// There may be fewer rows than slots.
DEVICE int is_written(const struct Params *p, int row) {
    return row < (p->has_few_slots ? count_slots_before(p, p->group_count, 0) : p->group_ends[p->group_count - 1]);
}
