@ inputs("problem", "target", "view")
@ include("formats/microscales/elements.c")
@ local is_mx, steps = problem.microscales.dtype.name == "e8m0", problem.microscales.block
@ local bits = (problem.a.converted_to or problem.a.dtype).bits

// Blocks of the inputs, as the caller stores them or as a 16-bit input is converted, in C that every target takes.
enum { BLOCK_STEPS = ${steps}, CODE_BITS = ${bits}, WORD_CODES = 32 / CODE_BITS, BLOCK_WORDS = BLOCK_STEPS / WORD_CODES };

struct ScaledBlock {
    uint32 word[BLOCK_WORDS];
    uint32 microscale;
};

DEVICE uint32 code_in(const struct ScaledBlock *block, int step) {
    return block->word[step / WORD_CODES] >> step % WORD_CODES * CODE_BITS & ((1 << CODE_BITS) - 1);
}
@ for _, input in ipairs({ problem.a, problem.b }) do
@     local name, given, to = input.name, input.dtype, input.converted_to
@     local type, base = to or given, "p->" .. name .. (target.kind == "gpu" and "_given" or "")
@     local words, unit_bits = steps * given.bits // 32, 8 * given.bytes
@     local top = math.floor(math.log(type.largest, 2))
@     if not to then

DEVICE uint32 ${name}_microscale(const struct Params *p, int batch, int channel, int index) {
    const uint8 *row = p->${name}_microscales + batch * p->${name}_microscales_stride + channel * p->${name}_microscales_ld;
    return row[index] < NAN_MICROSCALE ? row[index] : NAN_MICROSCALE;
}
@     end
@     if view[name].prepared or not view.microscales then

// The bits of a block of ${name:upper()}, as the caller has them.
DEVICE void load_${name}_block(const struct Params *p, int batch, int channel, int index, uint32 *words) {
    const int64 first = index * ${32 * words // unit_bits}, ld = ${base}_ld;
    const ${given.storage} *from = ${base} + batch * ${base}_stride + ${input.k_major and "channel * ld + first" or "first * ld + channel"};
@         if input.k_major and input.alignment == 16 and words % 4 == 0 then
    for (int i = 0; i < ${words // 4}; i++) {
        const Vec128 vec = ((const Vec128 *)from)[i];
        for (int j = 0; j < 4; j++)
            words[4 * i + j] = vec.word[j];
    }
@         else
    for (int i = 0; i < ${words}; i++) {
        words[i] = 0;
        for (int j = 0; j < ${32 // unit_bits}; j++)
            words[i] |= (uint32)from[(i * ${32 // unit_bits} + j)${input.k_major and "" or " * ld"}] << ${unit_bits} * j;
    }
@         end
}
@         if to then

// Of its 16 bits, which rise with it.
DEVICE uint32 largest_size_in_${name}(const uint32 *words) {
    uint32 largest = 0;
    for (int step = 0; step < BLOCK_STEPS; step++) {
        const uint32 size = words[step / 2] >> step % 2 * 16 & 0x7FFF;
        largest = size > largest ? size : largest;
    }
    return largest;
}

// `factor` is NVFP4's for the tensor. Saturation would hide an infinity, and E2M1 has no NaN, so the microscale says so.
DEVICE struct ScaledBlock ${name}_block(const struct Params *p, int batch, int channel, int index, float factor) {
    uint32 words[BLOCK_STEPS / 2];
    load_${name}_block(p, batch, channel, index, words);
    const float largest = ${given.name}_to_float(largest_size_in_${name}(words));
    struct ScaledBlock block = {{0}, NAN_MICROSCALE};
    if (bits_of(largest) >= 0x7F800000)
        return block;
@             if is_mx then
    // OCP's rule, which gives the largest value the type's highest exponent.
    const int exponent = bits_of(largest) >> 23;
    block.microscale = exponent > ${top} ? exponent - ${top} : 0;
    const float inverse = microscale_to_float(254 - block.microscale);
@             else
    // NVIDIA's rule, which takes the largest value to about the type's largest.
    const float wanted = largest / (${type.largest}.0f * factor);
    block.microscale = float_to_e4m3(wanted < 0x1p-9f ? 0x1p-9f : wanted);
    const float scale = microscale_to_float(block.microscale) * factor;
@             end
    for (int step = 0; step < BLOCK_STEPS; step++) {
        const float value = ${given.name}_to_float(words[step / 2] >> step % 2 * 16) ${is_mx and "* inverse" or "/ scale"};
        block.word[step / WORD_CODES] |= (uint32)float_to_${type.name}(value) << step % WORD_CODES * CODE_BITS;
    }
    return block;
}
@         else

DEVICE struct ScaledBlock ${name}_block(const struct Params *p, int batch, int channel, int index, float factor) {
    struct ScaledBlock block;
    load_${name}_block(p, batch, channel, index, block.word);
    block.microscale = ${name}_microscale(p, batch, channel, index);
    return block;
}
@         end
@     end
@ end
