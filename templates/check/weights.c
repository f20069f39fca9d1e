@ local weights, half = problem.weights, problem.a.dtype.name
@ local round = "decode_" .. half .. "(encode_" .. half .. "(%s))"

@ include("weights/layout.c", { qualifiers = "FUNCTION" })

@ include("weights/value.c", { qualifiers = "FUNCTION", type = "double", expression = "reference", rounded = round })

// Packed weights, read and written one element at a time.
enum { BITS = ${weights.dtype.bits}, CHANNEL_ENTRIES = ${weights.entry_bytes // 2}, ENTRY_K = ${weights.entry_depth or 1} };

FUNCTION uint8 random_byte(uint64 seed, int64 small) {
    return ${weights.format.random_byte};
}

FUNCTION uint8 *part_of(const struct Request *r, int64 plane, int64 offset) {
    return (uint8 *)r->b.data + plane * r->b.batch_stride + offset;
}

FUNCTION uint16 *scale_entry(const struct Request *r, int64 plane, int64 channel, int64 k) {
    uint16 *entries = (uint16 *)part_of(r, plane, r->packed.scales);
    entries += start_of_group(CHANNEL_ENTRIES, r->packed.depth / ENTRY_K, channel / PANEL_CHANNELS, k / ENTRY_K);
    return entries + channel % PANEL_CHANNELS;
}

FUNCTION float *channel_scales_of(const struct Request *r, int64 plane) {
    return (float *)part_of(r, plane, r->packed.order) - r->packed.channels;
}

@ if weights.byte_scales then
// From a half to 2, and if `small` a power of two.
FUNCTION uint32 random_byte_scale(uint64 seed, int64 small) {
    const uint32 above = (uint32)(scramble(seed) % 24);
    return (14 - BYTE_SCALE_EXPONENT) * 8 + (small ? above / 8 * 8 : above % 17);
}

// Test data has no zero, subnormal or NaN there.
FUNCTION double decode_byte_scale(uint32 byte) {
    return (1 + byte % 8 / 8.0) * power_of_two((int)byte / 8 - 15 + BYTE_SCALE_EXPONENT);
}

@ end
FUNCTION void fill_plane(const struct Request *r, int64 plane, int64 block, int64 blocks) {
    const int64 small = r->small_integers;
    const uint64 seed = ((uint64)2 << 56) + plane * r->packed.bytes;
    const double typical = ${weights.format.typical_scale};
    FOR_EACH(i, r->packed.scales)
        *part_of(r, plane, i) = random_byte(seed + i, small);
@ if weights.group then
    FOR_EACH(i, r->packed.channels * (r->packed.depth / ENTRY_K)) {
        uint16 *entry = scale_entry(r, plane, i % r->packed.channels, i / r->packed.channels * ENTRY_K);
@     if weights.byte_scales then
        entry[0] = random_byte_scale(i + plane, small) | random_byte_scale(seed - i, small) << 8;
@     else
        entry[0] = encode_${half}(random_scale(i + plane, small, typical));
@     end
@     if weights.zero_points then
        entry[PANEL_CHANNELS] = scramble(seed - i) % 16;
@     elseif weights.remainders then
        // Larger than real ones, so that a kernel which ignored them would fail.
        entry[PANEL_CHANNELS] = encode_${half}(small ? 0 : random_scale(seed - i, 0, typical / 8));
@     end
    }
@ end
@ if weights.channel_scales then
    FOR_EACH(channel, r->packed.channels)
        channel_scales_of(r, plane)[channel] = (float)random_scale(channel + plane, small, ${weights.group and 1 or "typical"});
@ end
@ if weights.sorted then
    FOR_EACH(place, r->packed.depth) // backwards from a third of the way along
        ((int *)part_of(r, 0, r->packed.order))[place] = place < r->k ? (int)((r->k + r->k / 3 - place) % r->k) : -1;
@ end
}

KERNEL(fill_b) {
    for (int64 plane = 0; plane < REQUEST->b.planes; plane++)
        fill_plane(REQUEST, plane, BLOCK, BLOCKS);
}

FUNCTION double channel_scale_b(const struct Request *r, int64 batch, int64 channel) {
    return ${weights.channel_scales and "channel_scales_of(r, batch)[channel]" or 1};
}

FUNCTION double value_of_b(const struct Request *r, int64 batch, int64 channel, int64 k, double scale) {
    const uint32 word = ((const uint32 *)part_of(r, batch, 0))[word_of_value(BITS, r->packed.depth, channel, k)];
    const double value = weight_value(word >> shift_of_value(BITS, k) & ((1 << BITS) - 1));
@ if weights.byte_scales then
    return value * decode_byte_scale(byte_scale_of(*scale_entry(r, batch, channel, k), k / ${weights.group})) * scale;
@ elseif weights.group then
    const uint16 *entry = scale_entry(r, batch, channel, k);
    const double centred = value${weights.zero_points and " + 8 - entry[PANEL_CHANNELS]" or ""};
    const double rest = ${weights.remainders and round:format("centred * decode_" .. half .. "(entry[PANEL_CHANNELS])") or "-0.0"};
    return ${round:format("centred * decode_" .. half .. "(entry[0]) + rest")} * scale;
@ else
    return value * scale;
@ end
}
