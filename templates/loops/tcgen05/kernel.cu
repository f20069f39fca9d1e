// The tcgen05 main loop, warp-specialised. The first warps are the epilogue's; one thread of the next produces, and
// one of the warp after that issues the MMAs.
@ inputs("ctas_per_sm", "problem", "registers", "scheduler", "threads", "warms")
@ include("loops/tma/pipeline.cu")
@ include("loops/tcgen05/accumulators.cu")
@ include("loops/tcgen05/issuer.cu")
@ include("loops/tcgen05/reader.cu")

constexpr bool ONE_TILE = ${scheduler.one_tile_each};

// Allocating waits for whoever has the SM's tensor memory. So a CTA never holds it while it waits for the previous
// kernel or for a cluster's partial sums, and lets the next kernel start only once it has it.
DEVICE void write_tiles(const Params &p, uint32 warp, Scheduler scheduler, Work work) {
    allocate_accumulators(warp);
    if (p.start_next_early || team_member() > 0)
        let_next_kernel_start();
    Reader reader(warp);
    Output output;
    do {
        Accumulator acc;
        prefetch_epilogue_operands<TILE_WARPS * WARP_SIZE>(p, work.tile, threadIdx.x);
        if (!BESIDE_SHRINK) // or it is too early, since one of them may be D
            prefetch_matrix_inputs<TILE_WARPS * WARP_SIZE>(p, work.tile, threadIdx.x);
        reader.read(work, acc);
        if (ONE_TILE)
            free_accumulators(warp);
        if (reduce(p, work, reader.tile_warp, acc))
            output.write(p, work.tile, reader.tile_warp, acc);
    } while (!ONE_TILE && scheduler.next(p, work));
    if (!ONE_TILE)
        free_accumulators(warp);
    output.drain(p);
}

DEVICE void consume(const Params &p, uint32 warp) {
    Scheduler scheduler(p);
    Work work;
    const bool has_work = scheduler.next(p, work);
@ if warms then
    if (p.warm && has_work)
        prefetch_b_to_l2<TILE_WARPS * WARP_SIZE>(p, work);
@ end
    wait_for_previous_kernel();
    if (has_work)
        write_tiles(p, warp, scheduler, work);
}

DEVICE void feed(const Params &p, int role) {
    Scheduler scheduler(p);
    Work work;
    const bool has_work = scheduler.next(p, work);
    if (role == 0 && elect_one())
        wait_for_team(produce(p, scheduler, work, has_work));
    if (role == 1 && has_work && team_member() == 0 && elect_one())
        issue(p, scheduler, work);
@ if problem.block_scaled then
    if (role == 2)
        produce_scales(p, scheduler, work, has_work);
@ end
}

extern "C" __global__ void __launch_bounds__(${threads}, ${ctas_per_sm}) gemm(const __grid_constant__ Params p) {
    const int warp = warp_index();
    if (warp == 0 && elect_one()) {
        set_up_accumulators();
        set_up_ring();
    }
    if (warp == 1 && elect_one())
        prefetch_maps(p);
    announce_ring();
    wait_for_ring();

    // Each side has a scheduler of its own, since one that is made before registers are redistributed spills.
    if (warp >= TILE_WARPS) {
@ if registers then
        warpgroup_reg_dealloc<${registers.producer}>();
@ end
        feed(p, warp - TILE_WARPS);
    } else {
@ if registers then
        warpgroup_reg_alloc<${registers.consumer}>();
@ end
        consume(p, warp);
    }
}
