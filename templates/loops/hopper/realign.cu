@ include("gpu/inputs.cu")

constexpr int RUNS_EACH = 4;

// One block's share of a copy that is `runs` runs long, with `row_runs` to a row.
template <class Source>
DEVICE void realign_block(const Source &source, int64 batch_stride, Run *copy, uint32 row_runs, uint32 runs,
                          int block) {
    Source matrix[RUNS_EACH];
    Position at[RUNS_EACH];
    typename Source::Fetched fetched[RUNS_EACH];
    const uint32 first = block * RUNS_EACH * blockDim.x + threadIdx.x;
#pragma unroll
    for (int i = 0; i < RUNS_EACH; i++) {
        const uint32 run = min(first + i * blockDim.x, runs - 1), line = run / row_runs;
        matrix[i] = source;
        matrix[i].data += line / source.rows * batch_stride;
        at[i] = {int(line % source.rows), int(run % row_runs * RUN_LENGTH)};
        fetched[i] = matrix[i].fetch(at[i].row, at[i].column);
    }
#pragma unroll
    for (int i = 0; i < RUNS_EACH; i++)
        if (first + i * blockDim.x < runs)
            copy[first + i * blockDim.x] = matrix[i].assemble(fetched[i], at[i].row, at[i].column);
}

extern "C" __global__ void realign(const __grid_constant__ Params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    int block = blockIdx.x;
@ for _, input in ipairs(realigned) do
@     local name, copy = input.name, "p." .. input.name .. "_copy"
    if (block < ${copy}_blocks)
        return realign_block(matrix_${name}(p, 0), p.${name}_stride, ${copy}, ${copy}_row_runs, ${copy}_runs, block);
    block -= ${copy}_blocks;
@ end
}
