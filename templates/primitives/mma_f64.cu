// The warp-wide matrix instruction for f64, and the load that feeds it.
@ inputs("instruction")

DEVICE double load_shared_double(uint32 from) {
    double value;
    asm volatile("ld.shared.f64 %0, [%1];" : "=d"(value) : "r"(from) : "memory");
    return value;
}

// sums += lhs (16 x 8) * rhs (8 x 8)
DEVICE void multiply_add(Fragment &sums, const double (&lhs)[4], const double (&rhs)[2]) {
@ if instruction.rows_at_once == 16 then
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : ${repeated('"+d"(sums.value[#])', 4)}
        : ${repeated('"d"(lhs[#])', 4)}, "d"(rhs[0]), "d"(rhs[1]));
@ else
#pragma unroll
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums.value[i % 2 * 2]), "+d"(sums.value[i % 2 * 2 + 1])
            : "d"(lhs[i]), "d"(rhs[i / 2]));
@ end
}
