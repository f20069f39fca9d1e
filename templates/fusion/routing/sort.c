// A task for each expert numbers the rows of its slots, and notes where they end.
void sort_slots(const struct Params *p, int64 expert, int64 blocks, void *shared) {
    int row = count_slots_before(p, expert, 0);
    for (int slot = 0; slot < p->m; slot++)
        if (expert_of(p, slot) == expert)
            p->slot_rows[slot] = row++;
    p->sorted_ends[expert] = row;
}
