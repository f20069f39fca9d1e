@ -- The microscales of test data, and what the elements under them stand for.
@ local is_mx, type = problem.fields.microscaling == "mx", problem.microscales.dtype

enum { MICROSCALE_BLOCK = ${problem.microscales.block} };
@ for number, input in ipairs({ problem.a, problem.b }) do
@     local name, to = input.name, input.converted_to
@     if to then

// Of the block that starts at `first`. Each step of NVFP4's rule is rounded to a float.
FUNCTION double microscale_${name}(const struct Request *r, int64 batch, int64 channel, int64 first, double factor) {
    union Double largest = {0};
    for (int64 k = first; k < first + MICROSCALE_BLOCK; k++) {
        const double size = size_of(stored_${name}(r, batch, channel, k));
        largest.value = size > largest.value ? size : largest.value;
    }
@         if is_mx then
    const int exponent = (int)(largest.bits >> 52) - 1023 - ${math.floor(math.log(to.largest, 2))};
    return power_of_two(exponent < -127 ? -127 : exponent);
@         else
    const double wanted = (float)(largest.value / (float)(${to.largest} * factor));
    return decode_e4m3(encode_e4m3(wanted < 0x1p-9 ? 0x1p-9 : wanted));
@         end
}

FUNCTION double value_of_${name}(const struct Request *r, int64 batch, int64 channel, int64 k, double scale) {
    return decode_${to.name}(encode_${to.name}((float)(stored_${name}(r, batch, channel, k) / (float)scale))) * scale;
}
@     else

// From a half to 2. For the exact checks they are powers of two.
KERNEL(fill_${name}_microscales) {
    const struct View *view = &REQUEST->${name}_microscales;
    FOR_EACH(i, view->planes * view->rows * view->columns) {
        const int64 line = i / view->columns, index = index_in(view, line / view->rows, line % view->rows, i % view->columns);
        const uint64 seed = ((uint64)${64 + number} << 56) + i;
@         if is_mx then
        ((uint8 *)view->data)[index] = 126 + scramble(seed) % 3;
@         else
        ((uint8 *)view->data)[index] = encode_e4m3(random_scale(seed, REQUEST->small_integers, 1));
@         end
    }
}

FUNCTION double microscale_${name}(const struct Request *r, int64 batch, int64 channel, int64 first, double factor) {
    const struct View *view = &r->${name}_microscales;
    return decode_${type.name}(((const uint8 *)view->data)[index_in(view, batch, channel, first / MICROSCALE_BLOCK)]);
}

FUNCTION double value_of_${name}(const struct Request *r, int64 batch, int64 channel, int64 k, double scale) {
    return stored_${name}(r, batch, channel, k) * scale;
}
@     end
@ end
