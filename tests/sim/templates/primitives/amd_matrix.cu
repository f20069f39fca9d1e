struct Operand {
    uint32 word[${instruction.operand_elements // 2}];
};

DEVICE void multiply_add(Fragment &sums, const Operand &lhs, const Operand &rhs) {
@ local type = job.a.dtype.name
    sim::amd_multiply("${instruction.builtins[type]}", sim::Element::${type}, sums.value, lhs.word, rhs.word);
}

DEVICE uint32 from_other_half(uint32 word) { return sim::exchange(word)[lane_index() ^ 16][0]; }
