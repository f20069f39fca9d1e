// Memory would idle from a kernel's last load until the next one's first, so the last CTAs prefetch some of that one's
// weights into L2. The runs are spread evenly over them, so that all its CTAs gain alike.
@ inputs("next_run_bytes")

constexpr uint32 NEXT_RUN_BYTES = ${next_run_bytes};

// A stride is often whole rows. Runs at the start of each would all be read in the same steps, while memory idles.
DEVICE const char *next_run_address(const Params &p, uint32 run) {
    constexpr uint32 GOLDEN_RATIO = 0x9E3779B9;
    const uint32 place = uint64(run * GOLDEN_RATIO) * uint32(p.next_stride / NEXT_RUN_BYTES) >> 32;
    return p.next_weights + run * p.next_stride + place * NEXT_RUN_BYTES;
}

// For a whole warp. One request a line has measured best, and a bulk prefetch would fault on a wrong address.
DEVICE void prefetch_next_weights(const Params &p) {
    constexpr uint32 LINE_BYTES = 128, RUN_LINES = NEXT_RUN_BYTES / LINE_BYTES;
    const uint32 cta = gridDim.x - 1 - blockIdx.x, ctas = min(gridDim.x, uint32(p.sms));
    const uint32 lines = cta < ctas ? p.next_runs * RUN_LINES : 0;
#pragma unroll 1
    for (uint32 line = cta * WARP_SIZE + lane_index(); line < lines; line += ctas * WARP_SIZE)
        prefetch_sector(next_run_address(p, line / RUN_LINES) + line % RUN_LINES * LINE_BYTES);
}
