// Where no warpgroup instruction takes the inputs, each warp loads its blocks from the stage and multiplies them itself.
@ inputs("lhs", "multiplier", "rhs")
constexpr int BLOCK_FRAGMENTS = 16 / FRAGMENT_COLUMNS;
@ for _, operand in ipairs({ lhs, rhs }) do
@     local side, is_lhs = operand == lhs and "Lhs" or "Rhs", operand == lhs

// The block that goes with one of the warp's fragments, at `k` of the box that begins at `first_k`.
DEVICE Block load_${side:lower()}(uint32 stage, int first_k, int warp, int fragment, int k) {
    const int outer = fragment_origin(warp, fragment).${is_lhs and "row" or "column"};
@     if operand.k_major then
    return load_block<BOX_ROW_BYTES, ${is_lhs}>(stage + ${side}::offset(0, first_k), outer, k);
@     else
    const uint32 box = stage + ${side}::offset(outer, first_k);
    return load_block_across_k<BOX_ROW_BYTES, ${is_lhs}, ${side}::BOX_BYTES>(box, outer % BOX_WIDTH, 0, k);
@     end
}
@ end

@ include(multiplier.box_source)

struct Multiplier {
@ if multiplier.is_pipelined then
    LoadedBlocks loaded;

@ end
    DEVICE Multiplier(uint32, const PipelineState &, Accumulator &acc) {
        acc = {};
    }

    template <class Meanwhile>
    DEVICE void multiply(const PipelineState &state, uint32 warp, bool, Accumulator &acc, Meanwhile meanwhile) {
        state.wait_until_full();
#pragma unroll ${multiplier.is_pipelined and 2 or 1}
        for (int k = 0; k < TILE_K; k += BOX_WIDTH)
            multiply_box(state, k, warp, acc${multiplier.is_pipelined and ", loaded" or ""});
        fence_proxy_async(); // or it could refill the stage under loads that are still in flight
        __syncwarp();
        release_stage(state.stage);
        meanwhile();
    }

    DEVICE void finish(Accumulator &acc) {
@ if multiplier.is_pipelined then
        loaded.multiply(COLUMN_BLOCKS - BLOCK_FRAGMENTS, acc);
@ end
    }
};
