// The matrices that a program stores beside D. They leave straight from registers, 16 bytes at a time where they can.
@ inputs("wide_operands", "problem")
@ for _, output in ipairs(problem.epilogue.matrices) do
@     local name, type = output.name, output.dtype
@     local function bits_of(value)
@         return (type.name == "f32" and "bits_of(%s)" or "uint" .. type.bits .. "(round_to_" .. name .. "(%s))"):format(value)
@     end

template <int COUNT>
DEVICE void store_${name}(const Params &p, const Tile &tile, int warp, int first,
                     const Outputs (&outputs)[COUNT][FRAGMENT_SPANS]) {
@     if wide_operands[name] then
    typedef Runs<${type.bytes}> Own;
    if (COUNT % Own::TRADING_LANES == 0 && (tile.is_interior || p.operands_are_aligned)) {
        const Position corner = Own::corner(tile, warp);
        const auto [rows, columns] = extent_from(p, tile, corner);
        auto *start = ${name}_at(&p, tile.batch, corner.row, corner.column);
#pragma unroll
        for (int f = 0; f + Own::TRADING_LANES <= COUNT; f += Own::TRADING_LANES)
#pragma unroll
            for (int i = 0; i < FRAGMENT_VALUES; i += Own::LENGTH) {
                Vec128 vec;
#pragma unroll
                for (int word = 0; word < 4; word++) {
                    const Outputs *spans = outputs[f + word / Own::WORDS];
                    const int element = i + word % Own::WORDS * ${4 // type.bytes};
                    const auto value = spans[element / SPAN].${name}[element % SPAN];
@         if type.bits == 16 then
                    vec.word[word] = pack_${type.name}(value, spans[(element + 1) / SPAN].${name}[SPAN - 1]);
@         else
                    vec.word[word] = ${bits_of("value")};
@         end
                }
                Own::trade(vec);
                const Position at = element_offset(first + f, i);
                store_global_if(at.row < rows && at.column < columns, start + at.row * p.${name}_ld + at.column, vec);
            }
        return;
    }
@     end
    const Position lane = lane_in_d(tile, warp);
    const auto [rows, columns] = extent_from(p, tile, lane);
    auto *corner = ${name}_at(&p, tile.batch, lane.row, lane.column);
#pragma unroll
    for (int i = 0; i < COUNT * FRAGMENT_VALUES; i++) {
        const int f = i / FRAGMENT_VALUES, element = i % FRAGMENT_VALUES;
        const Position at = element_offset(first + f, element);
        const auto value = outputs[f][element / SPAN].${name}[element % SPAN];
@     if output.is_half then
        if (at.column % 2 == 0)
            store_global_if(at.row < rows && at.column < columns && lane.column % 2 == 0,
                            corner + at.row * p.${name}_ld + at.column / 2, ${bits_of("value")});
@     else
        store_global_if(at.row < rows && at.column < columns, corner + at.row * p.${name}_ld + at.column, ${bits_of("value")});
@     end
    }
}
@ end

template <int COUNT>
DEVICE void store_matrix_outputs(const Params &p, const Tile &tile, int warp, int first,
                                 const Outputs (&outputs)[COUNT][FRAGMENT_SPANS]) {
@ for _, output in ipairs(problem.epilogue.matrices) do
    store_${output.name}(p, tile, warp, first, outputs);
@ end
}
