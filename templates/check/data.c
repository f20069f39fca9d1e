// Random operands, and the values that their elements stand for.

FUNCTION uint64 scramble(uint64 x) {
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15ull;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93ull;
    return x ^ x >> 32;
}

// An integer from -2 to 2; or else close to a standard normal, as the sum of eight uniform numbers.
FUNCTION double random_value(uint64 seed, int64 small_integers) {
    const uint64 first = scramble(2 * seed + 1), second = scramble(2 * seed + 2);
    if (small_integers)
        return (int)((first & 0xFFFF) * 5 >> 16) - 2;
    int sum = 0;
    for (int shift = 0; shift < 64; shift += 16)
        sum += (int)(first >> shift & 0xFFFF) + (int)(second >> shift & 0xFFFF);
    return (sum - 4 * 65535) * (1.224744871 / 65536);
}

// A half, 1 or 2; or else near `typical`.
FUNCTION double random_scale(uint64 seed, int64 small_integers, double typical) {
    const uint64 bits = scramble(seed + 1);
    return small_integers ? power_of_two((int)(bits % 3) - 1) : typical * (0.5 + (double)(bits >> 40) * 0x1p-24);
}

// From `low` to `high`, in only a few steps for the exact checks.
FUNCTION double random_between(uint64 seed, int64 small_integers, double low, double high) {
    const uint64 bits = scramble(seed + 1);
    return low + (high - low) * (small_integers ? (double)(bits % 5) / 4 : (double)(bits >> 40) * 0x1p-24);
}

FUNCTION int64 index_in(const struct View *view, int64 batch, int64 row, int64 column) {
    return batch * view->batch_stride + (view->transposed ? column * view->ld + row : row * view->ld + column);
}
@ -- Bytes are filled to their width, as real ones are, unless an unscaled sum could then overflow an output.
@ local spread = 32
@ for _, output in ipairs(problem.epilogue.outputs) do
@     spread = output.dtype.name == "f16" and not (problem.a.scale or problem.b.scale) and 1 or spread
@ end
@ -- These have a structure, and so are filled by check/fusion.c, check/weights.c and check/microscales.c.
@ local filled_elsewhere = { lora_ids = true, lora_ranks = true, group_ends = true, k_ends = true, route_ids = true }
@ filled_elsewhere.b, filled_elsewhere.a_microscales, filled_elsewhere.b_microscales = problem.weights, true, true
@ for number, operand in ipairs(problem.operands) do
@     local name, type = operand.name, operand.dtype
@     local scaled, is_scale = operand.scales and problem[operand.scales], operand.scales or name == "lora_scales"
@     local own = problem.epilogue.is_callers and problem.epilogue.named[name] or {}
@     local bits = "uint" .. type.bytes * 8
@     if not filled_elsewhere[name] then

FUNCTION double read_${name}(const struct Request *r, int64 index) {
@         if type.bits == 4 then
    return decode_${type.name}(((const uint8 *)r->${name}.data)[index / 2] >> index % 2 * 4 & 15);
@         else
    return decode_${type.name}(((const ${bits} *)r->${name}.data)[index]);
@         end
}
@         if not operand.is_output then

KERNEL(fill_${name}) {
    const struct View *view = &REQUEST->${name};
    const int64 small = REQUEST->small_integers;
    for (int64 line = BLOCK; line < view->planes * view->rows; line += BLOCKS) {
        ${bits} *row = (${bits} *)view->data + line / view->rows * view->batch_stride + line % view->rows * view->ld;
        for (int64 column = THREAD; column < view->columns; column += THREADS) {
            const uint64 seed = ((uint64)${number} << 56) + line * view->columns + column;
@             if own.range then
            const int64 in_steps = ${type.name == "i32" and 0 or "small"};
            row[column] = encode_${type.name}(random_between(seed, in_steps, ${own.range[1]}, ${own.range[2]}));
@             elseif own.dtype and type.name == "i32" then
            row[column] = scramble(seed + 1) % REQUEST->${own.columns and not own.has_rows and "m" or "n"}; // as a label is
@             elseif name == "route_weights" then
            row[column] = encode_${type.name}(random_scale(seed, small, 1.0 / ${problem.top_k}));
@             elseif type.bits == 4 then
            const double first = random_value(seed, small), second = random_value(~seed, small), spread = small ? 1 : 2;
            row[column] = encode_${type.name}(first * spread) | encode_${type.name}(second * spread) << 4;
@             elseif is_scale then
@                 local whole = scaled and (scaled.converted_to or scaled.dtype).name == "i8"
            row[column] = encode_f32(random_scale(seed, small, ${whole and "1.0 / 32" or 1}));
@             else
            const float spread = small ? 1 : ${type.name == "i8" and spread or 1};
            row[column] = encode_${type.name}(random_value(seed, small) * spread);
@             end
        }
    }
}
@         end
@     end
@ end
@ if problem.weights then
@     include("check/weights.c")
@ end
@ for _, input in ipairs({ problem.a, problem.b }) do
@     local name, scale = input.name, not problem.weights and input.scale
@     if not (name == "b" and problem.weights) then

FUNCTION double stored_${name}(const struct Request *r, int64 batch, int64 channel, int64 k) {
@         if input.dtype.bits == 4 then
    return read_${name}(r, 2 * (batch * r->${name}.batch_stride + channel * r->${name}.ld) + k); // a view counts bytes
@         else
    return read_${name}(r, index_in(&r->${name}, batch, ${name == "a" and "channel, k" or "k, channel"}));
@         end
}

// The part of the scale that is the same all along k.
FUNCTION double channel_scale_${name}(const struct Request *r, int64 batch, int64 channel) {
@         if not scale or scale.block_channels then
    return 1;
@         elseif scale.dynamic then
    double largest = 0;
    for (int64 k = 0; k < r->k; k++) {
        const double size = size_of(stored_${name}(r, batch, channel, k));
        largest = size > largest ? size : largest;
    }
    return largest > 0 ? (float)(largest / ${input.converted_largest}) : 1;
@         else
    int64 index = ${scale.per == "row" and "channel" or 0};
    while (index + 1 < ${scale.segments} && channel >= r->segment_ends[index])
        index++;
    return read_${name}_scale(r, batch * r->${name}_scale.batch_stride + index);
@         end
}
@         if not problem.microscales then

FUNCTION double value_of_${name}(const struct Request *r, int64 batch, int64 channel, int64 k, double scale) {
    double value = stored_${name}(r, batch, channel, k);
@         if input.converted_to then
    value = decode_${input.converted_to.name}(encode_${input.converted_to.name}((float)(value / scale)));
@         elseif scale and scale.block_channels then
    value *= read_${name}_scale(r, index_in(&r->${name}_scale, batch, channel / ${scale.block_channels}, k / 128));
@         end
    return value * scale;
}
@         end
@     end
@ end
