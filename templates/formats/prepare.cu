// Makes the copy of an input that the main loop reads, with its rows along k and padded with zeros: converted to 8
// bits, or in the order of sorted weights, or split in two, or else just moved. A CTA makes one row.
constexpr int PREPARE_THREADS = ${prepare_threads};

// Eight steps of a row, each in 16 bits.
template <bool IS_WIDE, class Element> DEVICE Vec128 load_steps(const Element *row, int64 step, int k, int end) {
    if (IS_WIDE && k + VEC_LENGTH <= end)
        return load_global_if(true, row + k);
    Vec128 run = {};
#pragma unroll
    for (int i = 0; i < VEC_LENGTH; i++)
        run.word[i / 2] |= uint32(k + i < end ? row[(k + i) * step] : 0) << i % 2 * 16;
    return run;
}

DEVICE uint16 step_of(const Vec128 &run, int i) {
    return run.word[i / 2] >> i % 2 * 16;
}

// The bits of a float's size rise with it.
DEVICE uint32 largest_in_run(const Vec128 &run, uint32 largest) {
#pragma unroll
    for (int i = 0; i < VEC_LENGTH; i++)
        largest = max(largest, step_of(run, i) & 0x7FFFu);
    return largest;
}

// The largest of every thread's `own`, in two rounds of 16.
DEVICE uint32 largest_in_cta(uint32 own) {
    for (int round = 0; round < 2; round++) {
        const uint32 board = shared_base() + round * PREPARE_THREADS * sizeof(Vec128);
        store_shared(board + threadIdx.x * sizeof(Vec128), Vec128{{own}});
        __syncthreads();
        for (int i = 0; i < 16; i++)
            own = max(own, uint32(load_shared_element(board + (round ? i : i * 16 + threadIdx.x % 16) * sizeof(Vec128))));
    }
    return own;
}
@ if problem.split_into then

// Of the four products of two split numbers, the smallest is below f32's last place. The other three lie one after
// another along k, the small ones first.
@     include(("formats/split/%s.cu"):format(problem.split_into.name))
@ elseif problem.microscales then

@     include("formats/microscales/prepare.cu")
@ end
@ for _, input in ipairs(problem.microscales and {} or prepared) do
@     local name, given = input.name, problem[input.name]
@     local from = given.dtype.name

DEVICE void prepare_${name}(const Params &p, int line) {
    constexpr bool IS_WIDE = ${given.k_major and given.alignment == 16 and given.dtype.bits >= 16};
    const int batch = line / p.${input.axis}, channel = line % p.${input.axis};
    const int64 step = ${given.k_major and 1 or "p." .. name .. "_given_ld"};
    const auto *row = p.${name}_given + batch * p.${name}_given_stride;
    row += channel * ${given.k_major and "p." .. name .. "_given_ld" or "int64(1)"};
    uint16 *copy = const_cast<uint16 *>(p.${name}) + line * p.${name}_ld;
@     if problem.weights then

    // No load can pass a store, so a batch's loads go first. No step, -1 or a damaged one, leads outside A.
    constexpr int BATCH = 16;
#pragma unroll 1
    for (int first = threadIdx.x; first < p.k; first += BATCH * PREPARE_THREADS) {
        uint32 loaded[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            loaded[i] = p.order[min(first + i * PREPARE_THREADS, p.k - 1)];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            loaded[i] = loaded[i] < uint32(p.given_k) ? row[loaded[i] * step] : 0;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            store_global_if(first + i * PREPARE_THREADS < p.k, copy + first + i * PREPARE_THREADS, uint16(loaded[i]));
    }
@     elseif problem.split_into then
    split_row<${name == "a"}, IS_WIDE>(p, row, step, copy, line);
@     elseif given.dtype.bits > 16 then

    Sum *elements = reinterpret_cast<Sum *>(copy);
    const int length = p.k / ${given.dtype.bits // 16};
#pragma unroll 4
    for (int k = threadIdx.x; k < length; k += PREPARE_THREADS)
        elements[k] = k < p.given_k ? row[k * step] : 0;
@     else
@         local scale = given.converted_to and given.scale
@         local guards = scale and scale.derived and not scale.dynamic
@         if scale and scale.dynamic then

    uint32 largest = 0;
    for (int k = threadIdx.x * VEC_LENGTH; k < p.given_k; k += PREPARE_THREADS * VEC_LENGTH)
        largest = largest_in_run(load_steps<IS_WIDE>(row, step, k, p.given_k), largest);
    const float scale = ${name}_dynamic_scale(${from}_to_float(largest_in_cta(largest)));
    if (threadIdx.x == 0)
        const_cast<float *>(p.${name}_scale)[line] = scale;
@         elseif guards then
    const float *scales = p.${name}_given_scale + batch * p.${name}_given_scale_stride;
    const float scale = scales[${scale.per == "row" and "channel" or 0}];
    uint32 largest = 0;
@         elseif scale then
    const float scale = ${name}_scale_of(&p, batch, channel);
@         end

    for (int k = threadIdx.x * VEC_LENGTH; k < 2 * p.k; k += PREPARE_THREADS * VEC_LENGTH) {
        const Vec128 run = load_steps<IS_WIDE>(row, step, k, p.given_k);
        uint64 bytes = 0;
#pragma unroll
        for (int i = 0; i < VEC_LENGTH; i++) {
@         if given.converted_to then
            const uint8 byte = k + i < p.given_k ? convert_${name}(${from}_to_float(step_of(run, i)), scale) : 0;
@         else
            const uint8 byte = step_of(run, i);
@         end
            bytes |= uint64(byte) << 8 * i;
        }
        store_global_if(true, copy + k / 2, bytes);
@         if guards then
        largest = largest_in_run(run, largest);
@         end
    }
@         if guards then
    largest = largest_in_cta(largest);
    if (threadIdx.x == 0)
        const_cast<float *>(p.${name}_scale)[line] = nan_unless_finite(${from}_to_float(largest), scale);
@         end
@     end
}
@ end

extern "C" __global__ void __launch_bounds__(PREPARE_THREADS, 1) prepare(const __grid_constant__ Params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    int line = blockIdx.x;
@ for _, input in ipairs(prepared) do
@     if input.prepared then
    if (line < p.${input.name}_lines)
        return prepare_${input.name}(p, line);
    line -= p.${input.name}_lines;
@     end
@     if view.microscales then
    if (line < p.${input.name}_tiling_ctas)
        return tile_${input.name}_microscales(p, line);
    line -= p.${input.name}_tiling_ctas;
@     end
@ end
}
