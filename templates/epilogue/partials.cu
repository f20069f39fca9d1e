// A warp stores a partial result for each chunk of a row or column of D, so that nothing is added atomically. Along the
// instruction's rows a chunk is all the warp's fragments, through which each lane carries its own result. Down its
// columns it is one fragment.
@ inputs("chunk", "problem", "swapped", "view")
@ include("epilogue/reducers.c")

// A lane's elements of a fragment are so many of the instruction's rows, one after another.
constexpr int LANE_ROWS = ${view.instruction.lane_rows};
constexpr int LANE_COLUMNS = FRAGMENT_VALUES / LANE_ROWS;

// The bits of a lane's number that leave it in the same one of the instruction's rows, or else of its columns.
DEVICE int lanes_in_line(bool is_row) {
    int lanes = 0;
#pragma unroll
    for (int bit = 1; bit < WARP_SIZE; bit *= 2)
        lanes |= (is_row ? fragment_row(bit, 0) : fragment_column(bit, 0)) == 0 ? bit : 0;
    return lanes;
}

@ local function is_carried(output)
@     return (output.columns ~= false) == swapped
@ end
@ for _, output in ipairs(problem.epilogue.reductions) do
@     local name, by_column = output.name, output.columns ~= false
// Reduces these terms of each lane in the line of a fragment's element.
DEVICE void store_partial_${name}(const Params &p, const Tile &tile, int warp, int fragment, int element, float *terms,
                             int count) {
    const int lanes = lanes_in_line(${is_carried(output)});
    const float partial = reduce_${output.reducer}(terms, count, lanes);
    const Position origin = position_in_d(tile, fragment_origin(warp, fragment));
    const Position lane = lane_in_d(tile, warp), offset = element_offset(fragment, element);
    const bool stores = !(lane_index() & lanes) && origin.row < end_row(p, tile) && origin.column < p.n;
@     if by_column then
    const int column = lane.column + offset.column, fold = ${output.is_half and 2 or 1};
    store_global_if(stores && column < p.n && column % fold == 0,
                    ${name}_partial_at(&p, tile.batch, column / fold, uint32(origin.row) / ${chunk.rows}), bits_of(partial));
@     else
    const int row = lane.row + offset.row;
    store_global_if(stores && row < end_row(p, tile),
                    ${name}_partial_at(&p, tile.batch, row, uint32(origin.column) / ${chunk.columns}), bits_of(partial));
@     end
}

@ end
struct PartialResults {
@ for _, output in ipairs(problem.epilogue.reductions) do
@     if is_carried(output) then
    float ${output.name}[LANE_ROWS] = {};
@     end
@ end

    template <int COUNT>
    DEVICE void add(const Params &p, const Tile &tile, int warp, int first, const Outputs (&outputs)[COUNT][FRAGMENT_SPANS]) {
        const Position lane = lane_in_d(tile, warp);
        const auto [rows, columns] = extent_from(p, tile, lane);
@ for _, output in ipairs(problem.epilogue.reductions) do
@     local name, by_column, is_row = output.name, output.columns ~= false, is_carried(output)
@     local counts = by_column and "at.row < rows" or "at.column < columns"
@     counts = counts .. (output.is_half and not by_column and " && (lane.column | at.column) % 2 == 0" or "")
#pragma unroll
        for (int line = 0; line < ${is_row and "LANE_ROWS" or "COUNT * LANE_COLUMNS"}; line++) {
            constexpr int LENGTH = ${is_row and "COUNT * LANE_COLUMNS" or "LANE_ROWS"};
            float terms[LENGTH + 1];
#pragma unroll
            for (int i = 0; i < LENGTH; i++) {
                const int own_row = ${is_row and "line" or "i"}, own_column = ${is_row and "i" or "line"};
                const int f = own_column / LANE_COLUMNS, element = own_row * LANE_COLUMNS + own_column % LANE_COLUMNS;
                const Position at = element_offset(first + f, element);
                terms[i] = ${counts} ? outputs[f][element / SPAN].${name}[element % SPAN] : ${output.identity};
            }
@     if is_row then
            terms[LENGTH] = first % COLUMN_BLOCKS ? ${name}[line] : ${output.identity};
            ${name}[line] = reduce_${output.reducer}(terms, LENGTH + 1, 0);
@     else
            store_partial_${name}(p, tile, warp, first + line / LANE_COLUMNS, line % LANE_COLUMNS, terms, LENGTH);
@     end
        }
@ end
    }

    // For after each batch of fragments, even one that lies outside D.
    DEVICE void store_if_complete(const Params &p, const Tile &tile, int warp, int end) {
@ for _, output in ipairs(problem.epilogue.reductions) do
@     if is_carried(output) then
#pragma unroll
        for (int line = 0; line < LANE_ROWS; line++)
            if (end % COLUMN_BLOCKS == 0)
                store_partial_${output.name}(p, tile, warp, end - COLUMN_BLOCKS, line * LANE_COLUMNS, &${output.name}[line], 1);
@     end
@ end
    }
};
