// The warpgroup-wide matrix instruction, which runs asynchronously. It reads its inputs from shared memory; the lhs of
// packed weights it takes from registers.
@ inputs("lhs", "lhs_in_registers", "lhs_type", "problem", "rhs", "rhs_type", "sum_constraint", "view", "wgmma_widths")

// sums (+)= lhs (64 x 16) * rhs (16 x COLUMNS), in words
@ local lhs_parameter = lhs_in_registers and "const Vec128 &lhs" or "uint64 lhs"
template <int COLUMNS> DEVICE void wgmma_async(Fragment *sums, ${lhs_parameter}, uint64 rhs, bool accumulate);
@ local signs = problem.sum.name == "f32" and ", 1, 1" or ""
@ local lhs_transposed = lhs_in_registers and "" or lhs.k_major and ", 0" or ", 1"
@ local transposed = view.in_words and "" or lhs_transposed .. (rhs.k_major and ", 0" or ", 1")
@ for _, columns in ipairs(wgmma_widths) do
@     local count, lhs_words = columns // 2, lhs_in_registers and 4 or 1
@     local lhs_registers = ("{%%%d, %%%d, %%%d, %%%d}"):format(count, count + 1, count + 2, count + 3)
@     local lhs_operand = lhs_in_registers and lhs_registers or "%" .. count

template <> DEVICE void wgmma_async<${columns}>(Fragment *sums, ${lhs_parameter}, uint64 rhs, bool accumulate) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %${count + lhs_words + 1}, 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n${columns}k${256 // lhs_type.bits}"
                 ".${problem.sum.ptx}.${lhs_type.ptx}.${rhs_type.ptx} {${repeated('%#', count)}}, "
                 "${lhs_operand}, %${count + lhs_words}, p${signs}${transposed}; }"
                 : ${repeated('"+' .. sum_constraint .. '"(sums[# / 4].value[# % 4])', count)}
                 : ${lhs_in_registers and repeated('"r"(lhs.word[#])', 4) or '"l"(lhs)'}, "l"(rhs), "r"(int(accumulate)));
}
@ end

DEVICE void warpgroup_arrive() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void warpgroup_commit_batch() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> DEVICE void warpgroup_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of the sums across this point.
DEVICE void pin(Fragment &sums) {
    asm volatile("" : ${repeated('"+' .. sum_constraint .. '"(sums.value[#])', 4)}::"memory");
}
