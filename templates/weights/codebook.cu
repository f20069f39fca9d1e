// Looks pairs of 4-bit values up in a codebook in registers: one table for their low bytes, and one for the high.
@ inputs("half", "weights")
@ local tables = weights.format.tables_in(half)

// Each permutation chooses among eight bytes, by the nibbles in the low half of its last argument.
DEVICE uint32 look_up(const Vec128 &table, uint32 places, uint32 halves) {
    return permute_bytes(permute_bytes(in_register(table.word[0]), table.word[1], places),
                         permute_bytes(in_register(table.word[2]), table.word[3], places), halves);
}

// Pairs 0 and 1 share all but the last step, and so do 2 and 3.
DEVICE uint32 centred_pair(uint32 word, int pair, uint16) {
    const uint32 nibbles = permute_bytes(word, 0, 0x3120), shift = pair / 2 * 16;
    const uint32 places = (nibbles & twice(0x7777)) >> shift;
    const uint32 halves = select_bits(nibbles >> 1, twice(0x4444), in_register(twice(0x3210))) >> shift;
    return permute_bytes(look_up({{${tables.low}}}, places, halves),
                         look_up({{${tables.high}}}, places, halves), pair % 2 ? 0x7351 : 0x6240);
}
