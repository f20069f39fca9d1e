// Tiles of D: the order in which they are visited, and which lane holds which of a tile's sums.
@ inputs("column_blocks", "column_warps", "extra_blocks", "has_interior_epilogue", "problem", "row_blocks", "row_unit",
@     "row_warps", "swapped", "target", "team", "tile")

constexpr int TILE_M = ${tile.m};
constexpr int TILE_N = ${tile.n};
constexpr int TILE_K = ${tile.k};

// A team is a multicast cluster: CTAs that share their inputs, and so go through the same work together. Schedulers
// hand out a team's tile; without multicast a team is one CTA.
constexpr int TEAM_M = ${team.m};
constexpr int TEAM_N = ${team.n};
constexpr int TEAM_SIZE = TEAM_M * TEAM_N;

DEVICE int team_index() {
@ if target.dies then
    // The dies take CTAs in turn. Each gets a run of adjacent work instead, which shares inputs in its own L2.
    constexpr uint32 DIES = ${target.dies};
    const uint32 die = blockIdx.x % DIES;
    return die * (gridDim.x / DIES) + min(die, gridDim.x % DIES) + blockIdx.x / DIES;
@ else
    return blockIdx.x / TEAM_SIZE;
@ end
}

DEVICE int team_count() {
    return gridDim.x / TEAM_SIZE;
}

DEVICE int team_member() {
    return blockIdx.x % TEAM_SIZE;
}

struct Position {
    int row, column;
};

struct Tile {
    int index; // of the team's tile
    int batch, row, column;
@ if problem.groups then
    int end_row; // of its part of the group whose number is in `batch`
@ end
@ if row_unit then
    int height; // the rows to multiply
@ end
@ if problem.route == "dispatch" then
    int row_of_a;
@ elseif problem.k_grouped then
    int first_k, depth; // of its stretch
@ end
    // It touches no edge of D, and its operands are aligned. This is always a constant, so tests of it vanish.
    ${has_interior_epilogue and "" or "static constexpr "}bool is_interior = false;
};

DEVICE int first_row_of_a(const Tile &tile) {
    return tile.${problem.route == "dispatch" and "row_of_a" or "row"};
}

// The tile writes no row from this one on.
DEVICE int end_row(const Params &p, const Tile &tile) {
    return ${problem.groups and "tile.end_row" or "p.m"};
}

// How many rows and columns the tile may write from `at` on.
DEVICE Position extent_from(const Params &p, const Tile &tile, Position at) {
    return tile.is_interior ? Position{TILE_M, TILE_N} : Position{end_row(p, tile) - at.row, p.n - at.column};
}

// Steps of k for one tile. A tile whose k is cut up has several pieces, numbered in order of k.
struct Work {
    Tile tile;
    int k_begin, k_end;
    int piece;
};

// Rasterisation: tiles go down bands of rows, and the bands go to and fro, so that concurrent CTAs share inputs in L2.
DEVICE Tile locate_tile(const Params &p, uint32 index, uint32 member) {
@ local batched = problem.batch > 1
    const auto [batch, in_batch] = ${batched and "divide(index, p.batch_tiles)" or "Division{0, index}"};
    const auto [band, in_band] = divide(in_batch, p.band_tiles);
    const uint32 top = band * p.band_rows.value;
    const auto [across, down] = divide(in_band, top + p.band_rows.value > p.tiles_m ? p.last_band_rows : p.band_rows);
    const uint32 column = band % 2 ? p.tiles_n - 1 - across : across;
    return {int(index), int(batch), int((top + down) * TEAM_M + member % TEAM_M) * TILE_M,
            int(column * TEAM_N + member / TEAM_M) * TILE_N};
}

// The matrix instruction's rows run along m, or along n where the operands are swapped. A tile's sums are held by a
// grid of warps. Warps take turns at the rows, 16 at a time; a warp's columns are adjacent.
constexpr bool SWAPPED = ${swapped};
constexpr int ROW_WARPS = ${row_warps};
constexpr int TILE_WARPS = ROW_WARPS * ${column_warps};
constexpr int ROW_BLOCKS = ${row_blocks};
constexpr int COLUMN_BLOCKS = ${column_blocks};
constexpr int FRAGMENTS = ROW_BLOCKS * COLUMN_BLOCKS;
constexpr int SUMMED_FRAGMENTS = FRAGMENTS + ${extra_blocks}; // with those of a fused adapter

struct Accumulator {
    Fragment fragment[SUMMED_FRAGMENTS];
};

// Where a warp's fragment lies in the tile, in the instruction's rows and columns.
DEVICE Position fragment_origin(uint32 warp, uint32 fragment) {
    return {int(fragment / COLUMN_BLOCKS * ROW_WARPS + warp % ROW_WARPS) * FRAGMENT_ROWS,
            int(warp / ROW_WARPS * COLUMN_BLOCKS + fragment % COLUMN_BLOCKS) * FRAGMENT_COLUMNS};
}

DEVICE Position position_in_d(const Tile &tile, Position in_tile) {
    if (SWAPPED)
        return {tile.row + in_tile.column, tile.column + in_tile.row};
    return {tile.row + in_tile.row, tile.column + in_tile.column};
}

// Where this lane's first sum lies in D.
DEVICE Position lane_in_d(const Tile &tile, int warp) {
    const Position origin = fragment_origin(warp, 0);
    const int lane = lane_index();
    return position_in_d(tile, {origin.row + fragment_row(lane, 0), origin.column + fragment_column(lane, 0)});
}

// How far another of its sums lies from that one, which is the same in every lane.
DEVICE Position element_offset(int fragment, int element) {
    const Position origin = fragment_origin(0, fragment);
    return position_in_d({}, {origin.row + fragment_row(0, element), origin.column + fragment_column(0, element)});
}

// What a lane's number differs by from that of the lane whose sums lie so many columns of D further on; 0 if none do.
DEVICE int lanes_to_column(int columns) {
#pragma unroll
    for (int lanes = 1; lanes < WARP_SIZE; lanes *= 2)
        if ((SWAPPED ? fragment_row(lanes, 0) : fragment_column(lanes, 0)) == columns)
            return lanes;
    return 0;
}

DEVICE void add(Fragment &sums, const Fragment &more) {
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i++)
        sums.value[i] += more.value[i];
}
