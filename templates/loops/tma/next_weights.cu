// Memory would idle from a kernel's last load until the next one's first, so the last CTAs prefetch some of that one's
// weights into L2. The runs are spread evenly over them, so that all its CTAs gain alike.
@ inputs("next_run_bytes")

// For a whole warp. One request a line has measured best, and a bulk prefetch would fault on a wrong address.
DEVICE void prefetch_next_weights(const Params &p) {
    constexpr uint32 LINE_BYTES = 128, RUN_LINES = ${next_run_bytes} / LINE_BYTES;
    const uint32 cta = gridDim.x - 1 - blockIdx.x, ctas = min(gridDim.x, uint32(p.sms));
    const uint32 lines = cta < ctas ? p.next_runs * RUN_LINES : 0;
#pragma unroll 1
    for (uint32 line = cta * WARP_SIZE + lane_index(); line < lines; line += ctas * WARP_SIZE)
        prefetch_sector(p.next_weights + line / RUN_LINES * p.next_stride + line % RUN_LINES * LINE_BYTES);
}
