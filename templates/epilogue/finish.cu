// The epilogue of a warp's fragments: all of it but the stores of D.
@ inputs("expanding", "expansion", "fuses_adapter", "preloaded", "problem", "shrinking",
@     "stores_vectors", "uses_tma", "view", "wide_operands")
@ local program = problem.epilogue
@ include("epilogue/evaluate.c")

constexpr int FRAGMENT_SPANS = FRAGMENT_VALUES / SPAN;

// Of a gated D, only every second value counts: see epilogue/gated.cu.
struct Results {
    Result value[FRAGMENT_VALUES];
};

DEVICE Position element_in_d(const Tile &tile, int warp, int fragment, int element) {
    const Position first = lane_in_d(tile, warp), offset = element_offset(fragment, element);
    return {first.row + offset.row, first.column + offset.column};
}

// Positions outside D are clamped, not skipped, so that loads need no branch. They are never stored.
DEVICE Position clamped_element(const Params &p, const Tile &tile, int warp, int fragment, int element) {
    const Position at = element_in_d(tile, warp, fragment, element);
    return tile.is_interior ? at : Position{min(at.row, p.m - 1), min(at.column, p.n - 1)};
}

// A pair of columns lies in two elements of one lane, or else in two lanes. Those then trade an element, so that the
// even lane has the pair of their first elements, and the odd lane that of their second. Trading again undoes it.
template <class Value> DEVICE void trade_pair(Value (&values)[SPAN]) {
@ if program.span == 2 then
    const int lanes = lanes_to_column(1);
    if (!lanes)
        return;
    const bool is_odd = lane_index() & lanes;
    union {
        Value value;
        uint32 bits;
    } traded = {is_odd ? values[0] : values[1]};
    traded.bits = from_lane(traded.bits, lane_index() ^ lanes);
    values[0] = is_odd ? traded.value : values[0];
    values[1] = is_odd ? values[1] : traded.value;
@ end
}

@ if stores_vectors or #wide_operands > 0 then
@     include("epilogue/runs.cu")

@ end
@ local wide_inputs = {}
@ for _, operand in ipairs(wide_operands) do
@     wide_inputs[#wide_inputs + 1] = not operand.is_output and operand or nil
@ end
@ if #wide_inputs > 0 then
@     include("epilogue/loads.cu", { wide_inputs = wide_inputs })

@ end
@ if #program.matrices > 0 then
@     include("epilogue/matrices.cu")

@ end
@ if #program.reductions > 0 then
@     include("epilogue/partials.cu")

@ else
struct PartialResults {
    DEVICE void store_if_complete(const Params &, const Tile &, int, int) {}
};

@ end
@ if problem.lora then
@     include(("fusion/lora/%s.cu"):format(expansion and "terms" or shrinking and "expand" or "fused"))

@ end
@ local is_traded = { acc = false, row = false, column = false }
@ for _, step in ipairs(program.steps) do
@     is_traded[step.name] = is_traded[step.name] or step.kind == "built-in"
@ end
// Finishes COUNT fragments that lie side by side, from `first` on. An input may be an output, so no load can pass a
// store: a batch's loads go together, before its stores. A vector of `preloaded` has two fragments of that input.
template <int COUNT>
DEVICE void finish_batch(const Params &p, const Tile &tile, int warp, int first, const Fragment *sums,
                         Results (&batch)[COUNT], PartialResults &partials, const Vec128 *preloaded = nullptr) {
@ if #wide_inputs > 0 then
    WideInputs loaded[COUNT];
    load_wide_inputs(p, tile, warp, first, loaded);
@ end
    Fragment adapted[COUNT] = {};
    Outputs outputs[COUNT][FRAGMENT_SPANS];
#pragma unroll
    for (int f = 0; f < COUNT; f++) {
@ if expanding then
        constexpr int AT_ONCE = COUNT < 4 ? COUNT : 4;
        if (f % AT_ONCE == 0)
            expand<AT_ONCE>(p, tile, warp, first + f, &adapted[f]);
@ end
#pragma unroll
        for (int span = 0; span < FRAGMENT_SPANS; span++) {
            Inputs in;
#pragma unroll
            for (int side = 0, i = span * SPAN; side < SPAN; side++, i++) {
                const Position at = clamped_element(p, tile, warp, first + f, i);
                read_inputs(&p, tile.batch, at.row, at.column, sums[f].value[i], adapted[f].value[i], side, &in);
                const Position own = element_in_d(tile, warp, first + f, i); // unclamped, it needs no registers
                in.row[side] = own.row;
                in.column[side] = own.column;
@ for _, input in ipairs(wide_inputs) do
                in.${input.name}[side] = ${input.name}_in(loaded[f], i);
@ end
@ if preloaded then
                if (preloaded)
                    in.${preloaded.name}[side] = widen_${preloaded.name}(preloaded[f / 2].word[f % 2 * 2 + i / 2] >> i % 2 * 16);
@ end
            }
@ for _, name in ipairs({ "acc", "row", "column" }) do
@     if is_traded[name] then
            trade_pair(in.${name});
@     end
@ end
@ for _, input in ipairs(program.inputs) do
@     if input.has_rows or input.columns then
            trade_pair(in.${input.name});
@     end
@ end
            Outputs &out = outputs[f][span] = evaluate(&p, &in);
@ for _, output in ipairs(program.outputs) do
@     if output ~= program.d or not output.is_half then
            trade_pair(out.${output.name});
@     end
@ end
@ if program.d then
#pragma unroll
            for (int side = 0; side < SPAN; side++)
                batch[f].value[span * SPAN + side] = out.d[side];
@ end
        }
    }
@ if #program.reductions > 0 then
    partials.add(p, tile, warp, first, outputs);
@ end
@ if #program.matrices > 0 then
    store_matrix_outputs(p, tile, warp, first, outputs);
@ end
}

// Into L2. `thread` is one of THREADS, from 0.
template <int THREADS> DEVICE void prefetch_matrix_inputs(const Params &p, const Tile &tile, int thread) {
@ for _, input in ipairs(uses_tma and program.inputs or {}) do
@     if input.is_matrix and not input.transposed then
    {
        constexpr int LINE_COLUMNS = ${128 // input.dtype.bytes * (input.columns == "n/2" and 2 or 1)};
        constexpr int ROW_LINES = (TILE_N + LINE_COLUMNS - 1) / LINE_COLUMNS;
#pragma unroll 1
        for (uint32 line = thread; line < TILE_M * ROW_LINES; line += THREADS) {
            const int row = tile.row + line / ROW_LINES, column = tile.column + line % ROW_LINES * LINE_COLUMNS;
            if (row < p.m && column + LINE_COLUMNS <= p.n)
                prefetch_line(${input.name}_at(&p, tile.batch, row, column));
        }
    }
@     end
@ end
}

// While a tile is being multiplied, its scales and vectors are prefetched into L1.
template <int THREADS> DEVICE void prefetch_epilogue_operands(const Params &p, const Tile &tile, int thread) {
    constexpr int SECTOR_VALUES = 8;
@ if expanding or fuses_adapter then
    prefetch_adapters<THREADS>(p, tile, thread);
@ end
#pragma unroll
    for (int i = thread * SECTOR_VALUES; i < (TILE_M > TILE_N ? TILE_M : TILE_N); i += THREADS * SECTOR_VALUES) {
        const int row = min(tile.row + min(i, TILE_M - 1), p.m - 1);
        const int column = min(tile.column + min(i, TILE_N - 1), p.n - 1);
@ for _, input in ipairs({ view.a, view.b }) do
@     if input.scale and not input.scale.block_channels then
        prefetch_near(${input.name}_scale_at(&p, tile.batch, ${input.name == "a" and "row" or "column"}));
@     end
@ end
@ for _, input in ipairs(program.inputs) do
@     if not input.is_matrix and (input.has_rows or input.columns) then
        prefetch_near(${input.name}_at(&p, tile.batch, row, column));
@     end
@ end
    }
}
