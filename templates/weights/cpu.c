@ local weights, half = problem.weights, problem.a.dtype.name
@ local round = half .. "_to_float(float_to_" .. half .. "(%s))"
@ include("weights/layout.c", { qualifiers = "DEVICE" })

@ include("weights/value.c", { qualifiers = "DEVICE", type = "float", expression = "kernel", rounded = round })

@ if weights.remainders then
// Rounding that to 16 bits then gives what one rounding would.
DEVICE float rounded_to_odd(double value) {
    const uint32 bits = bits_of((float)value);
    if (float_of(bits) == value || bits & 1 || value != value)
        return float_of(bits);
    return float_of((float_of(bits) < value) == (value > 0) ? bits + 1 : bits - 1);
}

@ end
// One packed weight, dequantised.
DEVICE float value_of_b(const struct Params *p, int batch, uint32 channel, uint32 k) {
    enum { BITS = ${weights.dtype.bits} };
    const int64 plane = ${problem.groups and "batch * p->packed_stride" or 0};
    const uint32 word = ((const uint32 *)(p->packed + plane))[word_of_value(BITS, p->depth, channel, k)];
    const float value = weight_value(word >> shift_of_value(BITS, k) & ((1 << BITS) - 1));
@ if weights.group then
    enum { GROUP_K = ${weights.entry_depth}, CHANNEL_ENTRIES = ${weights.entry_bytes // 2} };
    const int64 group = start_of_group(CHANNEL_ENTRIES, p->depth / GROUP_K, channel / PANEL_CHANNELS, k / GROUP_K);
    const uint16 *entry = p->groups + plane * 8 + group + channel % PANEL_CHANNELS;
    const float centred = value${weights.zero_points and " + 8 - entry[PANEL_CHANNELS]" or ""};
@     if weights.remainders then
    const float rest = ${round:format("centred * " .. half .. "_to_float(entry[PANEL_CHANNELS])")};
    return ${round:format("rounded_to_odd((double)centred * " .. half .. "_to_float(entry[0]) + rest)")};
@     elseif weights.byte_scales then
    const float scale = f16_to_float(byte_scale_of(entry[0], k / ${weights.group}) << BYTE_SCALE_SHIFT);
    return centred * scale / (1 << -BYTE_SCALE_EXPONENT);
@     else
    return ${round:format("centred * " .. half .. "_to_float(entry[0])")};
@     end
@ else
    return value;
@ end
}
