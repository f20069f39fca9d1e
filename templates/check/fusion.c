
// Adapters and groups. For exact checks, some ids and ranks are out of range, and some groups are empty.

FUNCTION int *integers_of(const struct View *view) {
    return (int *)view->data;
}
@ if problem.operands.lora_ids then

// As in serving: a request's rows share an adapter, and a small batch has a row for each request.
KERNEL(fill_lora_ids) {
    const struct Request *r = REQUEST;
    FOR_EACH(row, r->m) {
        const int64 run = r->small_integers ? (2 * row < r->m ? 1 : 64) : (r->m + 63) / 64;
        const int64 choices = r->lora_up.planes + (r->small_integers ? 2 : 0);
        integers_of(&r->lora_ids)[row] = (int)(scramble(row / run + 1) % choices) - (r->small_integers != 0);
    }
}

KERNEL(fill_lora_ranks) {
    const struct Request *r = REQUEST;
    const int rank = (int)r->lora_up.columns;
    FOR_EACH(slot, r->lora_up.planes) {
        const int any = (int)(scramble(slot + 1) % (rank + 3)) - 1, halved = (rank - 1 >> slot % 3) + 1;
        integers_of(&r->lora_ranks)[slot] = r->small_integers && slot % 2 ? any : halved;
    }
}
@ end
@ if problem.operands.group_ends or problem.k_grouped then

// Each row goes to a group at random.
FUNCTION void draw_ends(const struct Request *r, const struct View *ends, int64 rows, int64 block, int64 blocks) {
    const int64 groups = ends->columns;
    FOR_EACH(group, groups) {
        const int64 like = r->small_integers && group % 4 == 1 && group + 1 < groups ? group - 1 : group;
        int end = 0;
        for (int64 row = 0; row < rows; row++)
            end += (int64)((scramble(row + 1) >> 32) * groups >> 32) <= like;
        integers_of(ends)[group] = end;
    }
}
@ end
@ if problem.route then
@     include("check/routing.c")
@ elseif problem.k_grouped then

KERNEL(fill_k_ends) {
    draw_ends(REQUEST, &REQUEST->k_ends, REQUEST->k, BLOCK, BLOCKS);
}
@ elseif problem.groups then

KERNEL(fill_group_ends) {
    draw_ends(REQUEST, &REQUEST->group_ends, REQUEST->m, BLOCK, BLOCKS);
}

FUNCTION int64 group_of(const struct Request *r, int64 row) {
    int64 group = 0;
    while (row >= integers_of(&r->group_ends)[group])
        group++;
    return group;
}
@ end
@ if problem.lora then
@     local type, has_slots = problem.a.dtype, problem.lora.slots > 0

// What a row takes of the adapters. With none, its rank is 0.
struct Adapter {
    int64 slot, rank, first_row; // `first_row` is that of the column's segment in lora_down
    double scale;
};

FUNCTION struct Adapter adapter_of(const struct Request *r, int64 row, int64 column) {
    const int64 rank = r->lora_up.columns;
    struct Adapter own = {0, rank, 0, (float)r->lora_scale};
@     if has_slots then
    own.slot = integers_of(&r->lora_ids)[row];
    if (own.slot < 0 || own.slot >= r->lora_up.planes) {
        own.rank = 0;
        return own;
    }
    own.rank = integers_of(&r->lora_ranks)[own.slot] < rank ? integers_of(&r->lora_ranks)[own.slot] : rank;
    own.scale = read_lora_scales(r, own.slot);
@     end
    for (int segment = 0; own.first_row + rank < r->lora_down.rows && column >= r->segment_ends[segment]; segment++)
        own.first_row += rank;
    return own;
}

// `rounding` gets what may come of an intermediate that is rounded the other way.
FUNCTION void add_adapter(const struct Request *r, int64 row, int64 column, double *sum, double *terms,
                          double *rounding) {
    const struct Adapter own = adapter_of(r, row, column);
    for (int64 j = 0; j < own.rank; j++) {
        double shrunk = 0, sizes = 0;
        for (int64 k = 0; k < r->k; k++) {
            const double down = read_lora_down(r, index_in(&r->lora_down, own.slot, own.first_row + j, k));
            shrunk += own.scale * stored_a(r, 0, row, k) * down;
            sizes += size_of(own.scale * stored_a(r, 0, row, k) * down);
        }
        const double up = read_lora_up(r, index_in(&r->lora_up, own.slot, column, j));
        *sum += decode_${type.name}(encode_${type.name}(shrunk)) * up;
        *terms += sizes * size_of(up);
        *rounding += size_of(shrunk * up) * power_of_two(-${type.fraction_bits});
    }
}
@ end
