// The warp-wide matrix instruction that scales blocks of k.
@ inputs("lhs_type", "rhs_type", "view")
@ local microscales, is_fp4 = view.microscales, lhs_type.bits == 4
@ local scales = is_fp4 and 64 // microscales.block or 1

// As mma.sync's plain form. Lane t gives the scales of row t / 4 + t % 2 * 8 and of column t / 4, from BYTE on.
template <int BYTE>
DEVICE void multiply_add_scaled(Fragment &sums, const Vec128 &lhs, uint32 rhs_low, uint32 rhs_high, uint32 lhs_scales,
                                uint32 rhs_scales) {
    asm("mma.sync.aligned.m16n8k${256 // lhs_type.bits}.row.col.kind::${is_fp4 and "mxf4nvf4" or "mxf8f6f4"}.block_scale"
        ".scale_vec::${scales}X.f32.${lhs_type.ptx}.${rhs_type.ptx}.f32.u${microscales and microscales.dtype.name or "e8m0"} "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}, %10, {%12, 0}, %11, {%12, 0};"
        : ${repeated('"+f"(sums.value[#])', 4)}
        : ${repeated('"r"(lhs.word[#])', 4)}, "r"(rhs_low), "r"(rhs_high), "r"(lhs_scales), "r"(rhs_scales), "n"(BYTE));
}
