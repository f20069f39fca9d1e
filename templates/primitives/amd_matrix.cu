// AMD's wave-wide matrix instruction. A builtin that the target lacks kills the compiler's process, so its name
// comes only from the target's row in the tables.

struct Operand {
    uint32 word[${instruction.operand_elements // 2}];
};

DEVICE void multiply_add(Fragment &sums, const Operand &lhs, const Operand &rhs) {
@ local element = job.a.dtype.name == "f16" and "_Float16" or "short"
    typedef ${element} Inputs __attribute__((ext_vector_type(${instruction.operand_elements})));
    typedef float Sums __attribute__((ext_vector_type(FRAGMENT_VALUES)));
    const Sums result = __builtin_amdgcn_${instruction.builtins[job.a.dtype.name]}(
        __builtin_bit_cast(Inputs, lhs), __builtin_bit_cast(Inputs, rhs),
        __builtin_bit_cast(Sums, sums)${instruction.lanes == 64 and ", 0, 0, 0" or ""});
    sums = __builtin_bit_cast(Fragment, result);
}
@ if instruction.lanes == 32 then

// The word of lane l ^ 16.
DEVICE uint32 from_other_half(uint32 word) {
    return __builtin_amdgcn_permlanex16(word, word, 0x76543210, 0xFEDCBA98, false, false);
}
@ end
