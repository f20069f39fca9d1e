@ include("primitives/cpu.c")

@ include("lib/parameters.c")

@ include("epilogue/element.c")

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
    float a[TILE_M][TILE_K + PADDING];
    float b[TILE_N / MICRO_COLUMNS][TILE_K][MICRO_COLUMNS];
    float sums[TILE_M][TILE_N + PADDING];
} Shared;

typedef ${job.a.dtype.storage} Input;

DEVICE float widen(Input element) {
    return ${job.a.dtype.name}_to_float(element);
}

// to[row][column] = from[row][column]
DEVICE void pack(float *restrict to, int to_ld, const Input *restrict from, int64 ld, int rows, int columns) {
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            to[row * to_ld + column] = widen(from[row * ld + column]);
}

// Interleaving the two halves of a square's rows log2(LANES) times transposes it.
DEVICE void transpose_square(float *restrict to, int to_ld, const Input *restrict from, int64 ld) {
    Vector rows[LANES], mixed[LANES];
    for (int row = 0; row < LANES; row++)
        pack((float *)&rows[row], 0, from + row * ld, 0, 1, LANES);
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < LANES / 2; i++) {
@ local half = job.target.vector_lanes // 2
            const Vector upper = rows[i], lower = rows[i + LANES / 2];
            mixed[2 * i] = SHUFFLE(upper, lower, ${repeated("#, LANES + #", half)});
            mixed[2 * i + 1] = SHUFFLE(upper, lower, ${repeated("LANES / 2 + #, LANES * 3 / 2 + #", half)});
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            rows[i] = mixed[i];
    }
    for (int row = 0; row < LANES; row++)
        *(Vector *)(to + row * to_ld) = rows[row];
}

// to[row][column] = from[column][row]
DEVICE void pack_transposed(float *restrict to, int to_ld, const Input *restrict from, int64 ld, int rows,
                            int columns) {
    const int square_rows = rows / LANES * LANES, square_columns = columns / LANES * LANES;
    for (int column = 0; column < square_columns; column += LANES)
        for (int row = 0; row < square_rows; row += LANES)
            transpose_square(to + row * to_ld + column, to_ld, from + column * ld + row, ld);
    for (int column = 0; column < columns; column++)
        for (int row = column < square_columns ? square_rows : 0; row < rows; row++)
            to[row * to_ld + column] = widen(from[column * ld + row]);
}
@ for _, input in ipairs({ job.a, job.b }) do
@     local name = input.name

// The block of ${name:upper()} at (row, column).
static void pack_${name}(const struct Params *p, int batch, int row, int column, int rows, int columns, float *to,
                   int to_ld) {
    const Input *from = p->${name} + batch * p->${name}_stride;
@     if input.transposed then
    pack_transposed(to, to_ld, from + column * p->${name}_ld + row, p->${name}_ld, rows, columns);
@     else
    pack(to, to_ld, from + row * p->${name}_ld + column, p->${name}_ld, rows, columns);
@     end
}
@ end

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
        Vector *total = (Vector *)&shared->sums[row + i / MICRO_VECTORS][column] + i % MICRO_VECTORS;
        if (!is_first)
            sums[i / MICRO_VECTORS][i % MICRO_VECTORS] += *total;
        *total = sums[i / MICRO_VECTORS][i % MICRO_VECTORS];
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

void gemm(const struct Params *arguments, int64 block, int64 blocks, Shared *shared) {
    const struct Params copy = *arguments, *p = &copy; // which no store can alias
    const int batch = block / p->tiles_m / p->tiles_n;
    const int first_row = block % p->tiles_m * TILE_M, first_column = block / p->tiles_m % p->tiles_n * TILE_N;
    const int rows = min(TILE_M, p->m - first_row), columns = min(TILE_N, p->n - first_column);

    clear_margins(shared, rows, columns);
    for (int k = 0; k == 0 || k < p->k; k += TILE_K) {
        const int depth = min(TILE_K, p->k - k);
        pack_a(p, batch, first_row, k, rows, depth, shared->a[0], TILE_K + PADDING);
        for (int column = 0; column < columns; column += MICRO_COLUMNS)
            pack_b(p, batch, k, first_column + column, depth, min(MICRO_COLUMNS, columns - column),
                   shared->b[column / MICRO_COLUMNS][0], MICRO_COLUMNS);
        for (int row = 0; row < rows; row += MICRO_ROWS)
            for (int column = 0; column < columns; column += MICRO_COLUMNS)
                multiply_micro(shared, row, column, depth, k == 0);
    }

    for (int row = 0; row < rows; row++) {
        ${job.d.dtype.storage} *d = p->d + batch * p->d_stride + (first_row + row) * p->d_ld + first_column;
        for (int column = 0; column < columns; column++)
            d[column] = float_to_${job.d.dtype.name}(
                finish_element(p, batch, first_row + row, first_column + column, shared->sums[row][column]));
    }
}
