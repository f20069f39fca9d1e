@ inputs("lhs_type", "rhs_type", "view")
@ local block = view.microscales and view.microscales.block or 32
template <int BYTE>
DEVICE void multiply_add_scaled(Fragment &sums, const Vec128 &lhs, uint32 rhs_low, uint32 rhs_high, uint32 lhs_scales,
                                uint32 rhs_scales) {
    sim::mma_block_scaled({sim::Element::${lhs_type.name}, sim::Element::${rhs_type.name}}, sums.value, lhs.word, rhs_low,
                          rhs_high, {sim::Element::${block == 16 and "ue4m3" or "ue8m0"}, ${block}, BYTE, lhs_scales, rhs_scales});
}
