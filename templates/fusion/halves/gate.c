// Gates a product whose halves the main kernel has left in scratch, in f32.
@ inputs("problem", "target")
@ local gate = problem.gate
enum { GATED_COLUMNS = ${problem.pass_columns} };

DEVICE float activated(float x) {
    ${gate.activation and gate.activation.setup or ""}
    return ${gate.activation and gate.activation.kernel or "x"};
}

DEVICE void gate_halves_in(const struct Params *p, int block, int thread) {
    const int line = block / p->row_blocks, batch = line / p->m, row = line % p->m, half = p->n / 2;
@ if problem.groups then
    if (!is_written(p, row))
        return;
@ end
    const float *__restrict__ from = p->d + line * p->d_ld;
    ${gate.dtype.storage} *__restrict__ to = p->gated + batch * p->gated_stride + row * p->gated_ld;
    const int first = block % p->row_blocks * GATED_COLUMNS, end = min(first + GATED_COLUMNS, half);
${target.kind == "gpu" and "#pragma unroll 8" or ""}
    for (int column = first + thread; column < end; column += PASS_THREADS)
        to[column] = float_to_${gate.dtype.name}(activated(from[column]) * from[half + column]);
}

@ include("lib/pass.c", { name = "gate_halves" })
