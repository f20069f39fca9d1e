@ inputs("problem", "target", "view")
@ local is_mx = problem.microscales.dtype.name == "e8m0"
@ include("formats/microscales/blocks.c")

@ include("formats/microscales/widening.c")

// Packs panels of microscaled inputs, a block at a time.
@ for _, input in ipairs({ view.a, view.b }) do
@     local name, is_a = input.name, input.name == "a"
@     if input.scale and input.scale.derived then

// Finds the scales of one task's channels, and points the task's own `p` at them.
static void find_${name}_scales(struct Params *p, int batch, int first, int count, float *scales) {
    for (int i = 0; i < count; i++) {
@         if is_mx then
        struct Range range = {0};
        for (int index = 0; index < p->k / BLOCK_STEPS; index++) {
            const struct ScaledBlock block = ${name}_block(p, batch, first + i, index, 1);
            add_to_range(&range, &block);
        }
        scales[i] = ${name}_range_scale(range);
@         else
        uint32 largest = 0, words[BLOCK_STEPS / 2];
        for (int index = 0; index < p->k / BLOCK_STEPS; index++) {
            load_${name}_block(p, batch, first + i, index, words);
            const uint32 size = largest_size_in_${name}(words);
            largest = size > largest ? size : largest;
        }
        scales[i] = ${name}_dynamic_scale(${input.dtype.name}_to_float(largest));
@         end
    }
    p->${name}_scale = scales - first;
    p->${name}_scale_stride = 0;
}
@     end

// The part of ${name:upper()} at (row, column).
static void pack_${name}(const struct Params *p, int batch, int row, int column, int rows, int columns, float *to,
                   int to_ld) {
    const int first_channel = ${is_a and "row" or "column"}, first_k = ${is_a and "column" or "row"};
    for (int i = 0; i < ${is_a and "rows" or "columns"}; i++) {
        const float scale = ${input.scale and name .. "_scale_of(p, batch, first_channel + i)" or 1};
        const float inverse = ${is_mx and "1 / scale" or 1};
        for (int k = 0; k < ${is_a and "columns" or "rows"}; k += BLOCK_STEPS) {
            const struct ScaledBlock block = ${name}_block(p, batch, first_channel + i, (first_k + k) / BLOCK_STEPS, scale);
            for (int step = 0; step < BLOCK_STEPS; step++)
                to[${is_a and "i * to_ld + k + step" or "(k + step) * to_ld + i"}] = widen_${name}(&block, step, inverse);
        }
    }
}
@ end
