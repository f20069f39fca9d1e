// Memory would idle from a kernel's last load until the next one's first, so the last CTAs prefetch some of that one's
// weights into L2. The runs are spread evenly over them, so that all its CTAs gain alike.
@ inputs("next_run_bytes")

// For a whole warp, which works out its addresses and then waits for the producer: the idle time is about a
// microsecond. One request a line has measured best, and a bulk prefetch would fault on a wrong address.
DEVICE void prefetch_next_weights(const Params &p) {
    constexpr uint32 LINE_BYTES = 128, RUN_LINES = ${next_run_bytes} / LINE_BYTES, WARP_RUNS = WARP_SIZE / RUN_LINES;
    constexpr uint32 MOST_CTAS = 48; // with more, some start while memory is still busy; fewer are too slow
    const uint32 cta = gridDim.x - 1 - blockIdx.x, ctas = min(gridDim.x, MOST_CTAS);
    uint32 run = cta < ctas ? cta * WARP_RUNS + lane_index() / RUN_LINES : p.next_runs;
    const char *line = p.next_weights + run * p.next_stride + lane_index() % RUN_LINES * LINE_BYTES;
    named_barrier_wait<2 * WARP_SIZE>(PREFETCH_BARRIER);
#pragma unroll 4
    for (; run < p.next_runs; run += ctas * WARP_RUNS, line += ctas * WARP_RUNS * p.next_stride)
        prefetch_sector(line);
}
