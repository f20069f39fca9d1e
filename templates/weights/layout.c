// Where each value and scale of packed weights lies, in C that every target takes; docs/quantised.md has it in words.
// Kernels, the checker and the packer all go through this.
//
// A unit is 16 bytes of one channel. Its word t holds, as pair j, the steps 8j + 2t and 8j + 2t + 1 of k: what lane t
// of a quad gives a matrix instruction. `bits` is the width of a value.
enum { PANEL_CHANNELS = 64, CHUNK_K = 64, UNIT_WORDS = 4, UNIT_BITS = 32 * UNIT_WORDS };

${qualifiers} int steps_in_unit(int bits) {
    return UNIT_BITS / bits;
}

// Counted in units, from the start of the channel's panel.
${qualifiers} int unit_in_panel(int bits, int channel, int k) {
    const int block = k / CHUNK_K * (PANEL_CHANNELS / 16) + channel / 16;
    return (block * (CHUNK_K / steps_in_unit(bits)) + k % CHUNK_K / steps_in_unit(bits)) * 16 + channel % 16;
}

// `depth` is k with its padding.
${qualifiers} int units_in_panel(int bits, int depth) {
    return depth / steps_in_unit(bits) * PANEL_CHANNELS;
}

${qualifiers} int64 word_of_value(int bits, int depth, int channel, int k) {
    const int64 panel = (int64)(channel / PANEL_CHANNELS) * units_in_panel(bits, depth);
    return (panel + unit_in_panel(bits, channel % PANEL_CHANNELS, k)) * UNIT_WORDS + k % 8 / 2;
}

${qualifiers} int shift_of_value(int bits, int k) {
    return k % steps_in_unit(bits) / 8 * bits + k % 2 * 16;
}

// In entries of 16 bits. A group has one for each channel of a panel, its scale; with 2 `entries`, zero points follow.
${qualifiers} int64 start_of_group(int entries, int groups, int panel, int group) {
    return ((int64)panel * groups + group) * entries * PANEL_CHANNELS;
}

// NVFP4's scales are bytes, and two groups share an entry. Such a byte is an f16's exponent and its first three bits
// of fraction, and stands for that number times 2^BYTE_SCALE_EXPONENT.
enum { BYTE_SCALE_SHIFT = 7, BYTE_SCALE_EXPONENT = -14 };

${qualifiers} uint32 byte_scale_of(uint16 entry, int group) {
    return entry >> group % 2 * 8 & 0xFF;
}
