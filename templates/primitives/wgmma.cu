// The warpgroup-wide matrix instruction, which reads both inputs from shared memory and runs asynchronously.

// sums (+)= lhs (64 x 16) * rhs (16 x ${rhs.extent})
@ local count = rhs.extent // 2
DEVICE void multiply_async(Fragment *sums, uint64 lhs, uint64 rhs, bool accumulate) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %${count + 2}, 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n${rhs.extent}k16.f32.${lhs.dtype.name}.${rhs.dtype.name} "
                 "{${repeated('%#', count)}}, "
                 "%${count}, %${count + 1}, p, 1, 1, ${lhs.k_major and 0 or 1}, ${rhs.k_major and 0 or 1}; }"
                 : ${repeated('"+f"(sums[# / 4].value[# % 4])', count)}
                 : "l"(lhs), "l"(rhs), "r"(int(accumulate)));
}

DEVICE void begin_multiplies() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void commit_multiplies() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> DEVICE void wait_for_multiplies() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of the sums across this point.
DEVICE void pin(Fragment &sums) {
    asm volatile("" : ${repeated('"+f"(sums.value[#])', 4)}::"memory");
}
