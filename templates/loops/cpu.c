@ inputs("micro", "problem", "target", "tile", "view")
@ include("primitives/cpu.c")

@ include("lib/parameters.c")

@ include("formats/fp8.c")

@ include("formats/scales.c")

@ include("epilogue/evaluate.c")

@ if problem.lora then
@     include("fusion/lora/cpu.c")

@ end
@ if problem.groups then
@     include("fusion/groups/cursor.c")

@ elseif problem.k_grouped then
@     include("fusion/groups/stretches.c")

@ end
@ include("fusion/passes.c")
enum {
    TILE_M = ${tile.m},
    TILE_N = ${tile.n},
    TILE_K = ${tile.k},
    MICRO_ROWS = ${micro.m},
    MICRO_VECTORS = ${micro.n},
    MICRO_COLUMNS = MICRO_VECTORS * LANES,
    PADDING = 16 // keeps the rows of a power-of-two panel out of one set of the cache
};

typedef struct {
    Real a[TILE_M][TILE_K + PADDING];
    Real b[TILE_N / MICRO_COLUMNS][TILE_K][MICRO_COLUMNS];
    Sum sums[TILE_M][TILE_N + PADDING];
    float a_scales[TILE_M], b_scales[TILE_N]; // derived ones
} Shared;

@ local is_plain = view.b.dtype.bits > 8 and view.a.dtype.bits > 8
@ include(is_plain and "loops/cpu/plain.c" or problem.microscales and "loops/cpu/microscaled.c" or "loops/cpu/quantised.c")

DEVICE void multiply_micro(Shared *shared, int row, int column, int depth, int is_first) {
    const Vector *b = (const Vector *)shared->b[column / MICRO_COLUMNS];
    Vector sums[MICRO_ROWS][MICRO_VECTORS];
#pragma GCC unroll 32
    for (int i = 0; i < MICRO_ROWS * MICRO_VECTORS; i++)
        sums[i / MICRO_VECTORS][i % MICRO_VECTORS] = (Vector){0};
    for (int k = 0; k < depth; k++, b += MICRO_VECTORS)
#pragma GCC unroll 32
        for (int i = 0; i < MICRO_ROWS * MICRO_VECTORS; i++)
            sums[i / MICRO_VECTORS][i % MICRO_VECTORS] += shared->a[row + i / MICRO_VECTORS][k] * b[i % MICRO_VECTORS];
#pragma GCC unroll 32
    for (int i = 0; i < MICRO_ROWS * MICRO_VECTORS; i++) {
        // One panel's sums of i8 products are under 2^24, and so exact.
        Sums panel = __builtin_convertvector(sums[i / MICRO_VECTORS][i % MICRO_VECTORS], Sums);
        Sums *total = (Sums *)&shared->sums[row + i / MICRO_VECTORS][column] + i % MICRO_VECTORS;
        if (!is_first)
            panel += *total;
        *total = panel;
    }
}

// The micro-kernel reads whole rows and vectors. Their sums beyond the tile are never used, but leftovers there
// could be subnormal numbers, which are slow.
static void clear_margins(Shared *shared, int rows, int columns) {
    for (int row = rows; row % MICRO_ROWS; row++)
        __builtin_memset(shared->a[row], 0, sizeof shared->a[row]);
    if (columns % MICRO_COLUMNS)
        __builtin_memset(shared->b[columns / MICRO_COLUMNS], 0, sizeof shared->b[0]);
}

@ include("epilogue/cpu.c")

void gemm(const struct Params *arguments, int64 block, int64 blocks, Shared *shared) {
    struct Params copy = *arguments; // which no store can alias
    const struct Params *p = &copy;
@ if problem.groups then
    struct GroupCursor group = {0};
    if (!seek_group(p, &group, block % p->tiles_m, TILE_M))
        return;
    const int batch = group.next - 1, end_row = group.end;
    const int first_row = group.begin + (block % p->tiles_m - group.first_tile) * TILE_M;
@ else
    const int batch = block / p->tiles_m / p->tiles_n, first_row = block % p->tiles_m * TILE_M, end_row = p->m;
@ end
    const int first_column = block / p->tiles_m % p->tiles_n * TILE_N;
    const int rows = min(TILE_M, end_row - first_row), columns = min(TILE_N, p->n - first_column);

@ for _, input in ipairs({ view.a, view.b }) do
@     if input.scale and input.scale.derived then
@         local channel = input.name == "a" and "row" or "column"
    find_${input.name}_scales(&copy, batch, first_${channel}, ${channel}s, shared->${input.name}_scales);
@     end
@ end
    clear_margins(shared, rows, columns);
@ if problem.k_grouped then
    const struct Stretch stretch = stretch_of(p, batch);
    const int first_k = stretch.first, end_k = first_k + stretch.count;
@ else
    const int first_k = 0, end_k = p->k;
@ end
    for (int k = first_k; k == first_k || k < end_k; k += TILE_K) {
        const int depth = min(TILE_K, end_k - k);
        pack_a(p, batch, first_row, k, rows, depth, shared->a[0], TILE_K + PADDING);
        for (int column = 0; column < columns; column += MICRO_COLUMNS)
            pack_b(p, batch, k, first_column + column, depth, min(MICRO_COLUMNS, columns - column),
                   shared->b[column / MICRO_COLUMNS][0], MICRO_COLUMNS);
        for (int row = 0; row < rows; row += MICRO_ROWS)
            for (int column = 0; column < columns; column += MICRO_COLUMNS)
                multiply_micro(shared, row, column, depth, k == first_k);
    }

    for (int row = 0; row < rows; row += CHUNK_ROWS)
        finish_rows(p, batch, first_row + row, first_column, min(CHUNK_ROWS, rows - row), columns, shared->sums[row],
                    TILE_N + PADDING);
}
