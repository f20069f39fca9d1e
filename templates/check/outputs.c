@ -- Samples and inspects every output.
@ local program, rows = problem.epilogue, problem.route == "dispatch" and "r->m * TOP_K" or "r->m"

// One from each of `count` equal stretches of `total` things, the last thing among them.
FUNCTION int64 sampled_index(int64 total, int64 count, int64 i) {
    const int64 stretch = total / count, longer = total % count;
    const int64 first = i * stretch + (i < longer ? i : longer), length = stretch + (i < longer);
    return i == count - 1 ? total - 1 : first + (int64)(scramble(i) % length);
}
@ for _, output in ipairs(program.outputs) do
@     local name, type = output.name, output.dtype

// The elements of a stored row that the call writes.
FUNCTION int64 width_of_${name}(const struct Request *r) {
    return ${output.has_rows and not output.is_matrix and rows or "r->" .. name .. ".columns"};
}

FUNCTION struct Sample place_of_${name}(const struct Request *r, int64 i) {
    const int64 height = ${output.is_matrix and rows or 1}, width = width_of_${name}(r);
    const int64 index = sampled_index(r->batch * height * width, r->${name}.samples, i);
    const struct Sample at = {index / width / height, index / width % height, index % width, 0, 0, 0};
    return at;
}
@     if not output.is_matrix then
@         include("check/reductions.c", { output = output })
@     end

FUNCTION double round_like_${name}(double x) {
    return decode_${type.name}(encode_${type.name}(x));
}

FUNCTION struct Sample sample_of_${name}(const struct Request *r, int64 i) {
    struct Sample at = place_of_${name}(r, i);
@     if output.is_matrix then
    const struct Ball own = expect_${name}(r, at.batch, at.row, at.column);
@     else
    const struct Ball own = reduce_${name}(r, i);
@     end
    at.expected = own.value;
    at.low = own.slack == UNBOUNDED ? -UNBOUNDED : round_like_${name}(own.value - own.slack);
    at.high = own.slack == UNBOUNDED ? UNBOUNDED : round_like_${name}(own.value + own.slack);
@     if type.largest then
    at.expected = size_of(at.expected) > ${type.largest} ? round_like_${name}(at.expected) : at.expected;
@     end
    return at;
}

// Where the poison is a result too, only the samples can show that an element was written.
FUNCTION int is_wrong_in_${name}(const struct Request *r, int64 index, int is_inside) {
    const int is_poison = ((const uint${type.bits} *)r->${name}.data)[index] == (uint${type.bits})~0ull;
@     if program.is_callers then
    return is_inside ? ${type.bits > 8 and type.specials and "is_poison" or 0} : !is_poison;
@     else
    return is_inside ? !(size_of(read_${name}(r, index)) < 1e300) : !is_poison;
@     end
}
@ end

KERNEL(choose_samples) {
    const struct Request *r = REQUEST;
@ for place, output in ipairs(program.outputs) do
    FOR_EACH(i, r->${output.name}.samples)
        r->samples[${place - 1} * r->sample_count + i] = sample_of_${output.name}(r, i);
@ end
}

// Reads the samples' elements. Also goes through all of each output's memory, which was poisoned, and one row on either
// side: every element must have been written, and nothing else. A fault is the place of one that is wrong, plus one.
KERNEL(inspect) {
    const struct Request *r = REQUEST;
@ for place, output in ipairs(program.outputs) do
@     local name = output.name
    FOR_EACH(i, r->${name}.samples) {
        const int64 own = ${place - 1} * r->sample_count + i;
        const struct Sample *at = &r->samples[own];
        r->values[own] = read_${name}(r, index_in(&r->${name}, at->batch, at->row, at->column));
    }
    for (int64 line = BLOCK - 1, lines = r->batch * r->${name}.rows; line <= lines; line += BLOCKS) {
        const int64 written = line >= 0 && line < lines && line % r->${name}.rows < ${rows} ? width_of_${name}(r) : 0;
        for (int64 column = THREAD; column < r->${name}.ld; column += THREADS) {
            const int64 index = line * r->${name}.ld + column;
            if (is_wrong_in_${name}(r, index, column < written))
                r->faults[${place - 1}] = index + r->${name}.ld + 1;
        }
    }
@ end
}
