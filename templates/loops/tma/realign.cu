@ inputs("realigned")
@ include("gpu/inputs.cu")

// One block's share of a copy that is `vecs` vectors long, with `row_vecs` to a row.
template <class Source>
DEVICE void realign_block(Source source, int64 batch_stride, Vec128 *copy, uint32 row_vecs, uint32 vecs, int block) {
    const uint32 vec = block * blockDim.x + threadIdx.x, line = vec / row_vecs;
    if (vec >= vecs)
        return;
    const int row = line % source.rows, column = vec % row_vecs * VEC_LENGTH;
    source.data += line / source.rows * batch_stride;
    copy[vec] = source.assemble(source.fetch(row, column), row, column);
}

extern "C" __global__ void realign(const __grid_constant__ Params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    int block = blockIdx.x;
@ for _, input in ipairs(realigned) do
@     local name, copy = input.name, "p." .. input.name .. "_copy"
    if (block < ${copy}_blocks)
        return realign_block(matrix_${name}(p, 0), p.${name}_stride, ${copy}, ${copy}_row_vecs, ${copy}_vecs, block);
    block -= ${copy}_blocks;
@ end
}
