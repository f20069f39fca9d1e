// Inputs that run along the rows of D are loaded several elements at a time, and stay packed until they are used.
@ inputs("streams_d", "wide_inputs")

// A lane's elements of one fragment.
struct WideInputs {
@ for _, input in ipairs(wide_inputs) do
    uint32 ${input.name}[FRAGMENT_VALUES * ${input.dtype.bytes} / 4];
@ end
};
@ for _, input in ipairs(wide_inputs) do
@     local name, type = input.name, input.dtype
@     local address = "start + " .. (input.has_rows and "at.row * p." .. name .. "_ld + " or "") .. "at.column"

DEVICE auto ${name}_in(const WideInputs &loaded, int element) {
    const uint${type.bits} bits = loaded.${name}[element * ${type.bytes} / 4] >> element * ${type.bits} % 32;
    return widen_${name}(${type.name == "f32" and "float_of(bits)" or "bits"});
}

template <int COUNT>
DEVICE void load_${name}_by_elements(const Params &p, const Tile &tile, int warp, int first, WideInputs (&loaded)[COUNT]) {
    const Position lane = lane_in_d(tile, warp);
    const int rows = p.m - lane.row, columns = p.n - lane.column;
    const auto *start = ${name}_at(&p, tile.batch, lane.row, lane.column);
#pragma unroll
    for (int i = 0; i < COUNT * FRAGMENT_VALUES; i++) {
        const int f = i / FRAGMENT_VALUES, element = i % FRAGMENT_VALUES, shift = element * ${type.bits} % 32;
        const Position at = element_offset(first + f, element);
        const bool is_inside = ${input.has_rows and "at.row < rows && " or ""}at.column < columns;
        uint32 &word = loaded[f].${name}[element * ${type.bytes} / 4];
        word = (shift ? word : 0) | load_element_if<uint${type.bits}>(is_inside, ${address}) << shift;
    }
}

template <int COUNT>
DEVICE void load_${name}(const Params &p, const Tile &tile, int warp, int first, WideInputs (&loaded)[COUNT]) {
@     if input.has_rows then
    typedef Runs<${type.bytes}> Own;
    const Position corner = Own::corner(tile, warp);
    const auto *start = ${name}_at(&p, tile.batch, corner.row, corner.column);
#pragma unroll
    for (int f = 0; f + Own::TRADING_LANES <= COUNT; f += Own::TRADING_LANES)
#pragma unroll
        for (int run = 0; run < FRAGMENT_VALUES / Own::LENGTH; run++) {
            const Position at = element_offset(first + f, run * Own::LENGTH);
            Vec128 vec = ${streams_d and "load_streaming" or "load_global<Vec128>"}(${address});
            Own::trade(vec);
#pragma unroll
            for (int word = 0; word < 4; word++)
                loaded[f + word / Own::WORDS].${name}[run * Own::WORDS + word % Own::WORDS] = vec.word[word];
        }
    if (COUNT % Own::TRADING_LANES)
        load_${name}_by_elements(p, tile, warp, first, loaded);
@     else
    // All rows read the same few bytes, so wider loads would save nothing.
    const Position lane = lane_in_d(tile, warp);
    const auto *start = ${name}_at(&p, tile.batch, 0, lane.column);
#pragma unroll
    for (int i = 0; i < COUNT * FRAGMENT_VALUES; i += ${4 // type.bytes}) {
        const Position at = element_offset(first + i / FRAGMENT_VALUES, i % FRAGMENT_VALUES);
        loaded[i / FRAGMENT_VALUES].${name}[i % FRAGMENT_VALUES * ${type.bytes} / 4] = load_global<uint32>(${address});
    }
@     end
}
@ end

@ local has_rows = false
@ for _, input in ipairs(wide_inputs) do
@     has_rows = has_rows or input.has_rows
@ end
// Every load is at a constant offset from one of a lane's few rows. At D's edges, or if any operand is unaligned, the
// elements come one by one.
template <int COUNT>
DEVICE void load_wide_inputs(const Params &p, const Tile &tile, int warp, int first, WideInputs (&loaded)[COUNT]) {
    const Position origin = position_in_d(tile, fragment_origin(warp, first));
    const bool has_all_rows = ${has_rows and "origin.row + FRAGMENT_ROWS <= p.m" or "true"};
    if (tile.is_interior ||
        (p.operands_are_aligned && has_all_rows && origin.column + COUNT * FRAGMENT_COLUMNS <= p.n)) {
@ for _, input in ipairs(wide_inputs) do
        load_${input.name}(p, tile, warp, first, loaded);
@ end
    } else {
@ for _, input in ipairs(wide_inputs) do
        load_${input.name}_by_elements(p, tile, warp, first, loaded);
@ end
    }
}
