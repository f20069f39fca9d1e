// Rows beyond the last end are left as they were.
DEVICE int is_written(const struct Params *p, int row) {
    int group = p->group_count - 1;
    while (group >= 0 && p->group_ends[group] <= row)
        group--;
    return group >= 0;
}
