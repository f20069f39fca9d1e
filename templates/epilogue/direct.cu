// Writes D straight from registers. It suits any type and alignment.
@ local d = problem.d.dtype
@ local adjacent = view.instruction.adjacent > 1 and not swapped
@ local is_even = problem.d.alignment >= 2 * d.bytes and problem.n % 2 == 0
@ local in_pairs = adjacent and not problem.gated and d.bits < 64 and is_even
@ if problem.epilogue.d then

DEVICE uint${d.bits} bits_in_d(Result x) {
@ if d.name == "f64" then
    union {
        double value;
        uint64 bits;
    } both = {x};
    return both.bits;
@ else
    return ${d.name == "f32" and "bits_of(x)" or "round_to_d(x)"};
@ end
}
@ end
@ if in_pairs and problem.epilogue.d then

DEVICE uint${2 * d.bits} bits_in_d(Result low, Result high) {
@     if d.bits == 16 then
    return pack_${d.name}(low, high);
@     else
    return bits_in_d(low) | uint${2 * d.bits}(bits_in_d(high)) << ${d.bits};
@     end
}
@ end

@ if not problem.epilogue.d then
DEVICE void store_fragment(const Params &, const Tile &, int, int, const Results &) {}
@ elseif problem.gated then
@     include("epilogue/gated.cu")
@ else
DEVICE void store_fragment(const Params &p, const Tile &tile, int warp, int fragment, const Results &values) {
    const Position first = lane_in_d(tile, warp);
    const auto [rows, columns] = extent_from(p, tile, first);
    ${d.storage} *corner = p.d + tile.batch * p.d_stride + first.row * p.d_ld + first.column;
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += ${in_pairs and 2 or 1}) {
        const Position at = element_offset(fragment, i);
        const auto packed = bits_in_d(values.value[i]${in_pairs and ", values.value[i + 1]" or ""});
        store_global_if(at.row < rows && at.column < columns, corner + at.row * p.d_ld + at.column, packed);
    }
}
@ end
@ if stores_vectors then

@     include("epilogue/wide.cu")
@ end

struct DirectOutput {
    static constexpr int BATCH = ${direct_batch};

    static DEVICE void write_batch(const Params &p, const Tile &tile, int warp, int first, const Accumulator &acc,
                                   PartialResults &partials) {
        Results batch[BATCH];
        finish_batch(p, tile, warp, first, &acc.fragment[first], batch, partials);
#pragma unroll
@ if stores_vectors then
        for (int i = 0; i < BATCH; i += RunsOfD::TRADING_LANES)
            store_wide(p, tile, warp, first + i, &batch[i]);
@ else
        for (int i = 0; i < BATCH; i++)
            store_fragment(p, tile, warp, first + i, batch[i]);
@ end
    }

    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
        PartialResults partials;
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += BATCH) {
            // The branch also keeps the compiler from working out every address at once, which spills.
            const Position at = position_in_d(tile, fragment_origin(warp, first));
            if (at.row < end_row(p, tile) && at.column < p.n)
                write_batch(p, tile, warp, first, acc, partials);
            partials.store_if_complete(p, tile, warp, first + BATCH);
        }
    }

    DEVICE void begin_tile() {}
    DEVICE void between_steps(const Params &, const Tile &, int, int) {}
    DEVICE void drain(const Params &) {}
};
