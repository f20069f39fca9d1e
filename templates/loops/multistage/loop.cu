// The multistage main loop. All warps copy later steps of k into a ring of stages in shared memory, and multiply the
// oldest. Fragments are double-buffered: a block is loaded while the one before it is multiplied, also across steps.
@ inputs("grid", "problem", "ring", "scheduler", "swapped", "threads", "view")
@ local lhs, rhs = swapped and "b" or "a", swapped and "a" or "b"
@ include("gpu/inputs.cu")

constexpr int THREADS = ${threads};
constexpr int STAGES = ${ring.stages};

// Warps share out the instruction's rows, 16 at a time in turns, and its columns, and the boxes along k.
constexpr int LHS_WARPS = ${grid.lhs_warps}, RHS_WARPS = ${grid.rhs_warps}, K_WARPS = ${grid.k_warps};
constexpr int LHS_BLOCKS = ${grid.lhs_blocks}, RHS_BLOCKS = ${grid.rhs_blocks};
constexpr int WARP_K = TILE_K / K_WARPS;
constexpr int BLOCK_FRAGMENTS = 16 / FRAGMENT_COLUMNS;

struct WarpCorner {
    uint32 row, column, k;

    DEVICE explicit WarpCorner(uint32 warp)
        : row(warp % LHS_WARPS * FRAGMENT_ROWS), column(warp / LHS_WARPS % RHS_WARPS * RHS_BLOCKS * 16),
          k(warp / (LHS_WARPS * RHS_WARPS) % K_WARPS * WARP_K) {}
};

// The same in one input: along m or n, and along k.
struct WarpStart {
    uint32 outer, k;
};

struct WarpSums {
    Fragment fragment[LHS_BLOCKS][RHS_BLOCKS * BLOCK_FRAGMENTS];
};

@ include("loops/multistage/conversions.cu")
@ include("loops/multistage/loads.cu")
@ include("loops/multistage/copy.cu")
@ include("loops/multistage/dense.cu")
@ if view.a.alignment < 16 or view.b.alignment < 16 then
@     include("loops/multistage/unaligned.cu")
@ end
@ if problem.weights then
@     include("loops/multistage/packed.cu")
@ end
@ if problem.k_grouped then

template <class Source> DEVICE Source stretch_in(Source matrix, const Tile &tile) {
    matrix.data = matrix.address(tile.first_k, 0);
    matrix.rows = tile.depth;
    return matrix;
}
@ end
@ for _, input in ipairs({ view.a, view.b }) do
@     local name, upper = input.name, input.name:upper()
@     if input.storage.dequantised then

typedef PackedInput InputB;
@     else
@         local outer = name == "a" and "first_row_of_a(work.tile)" or "work.tile.column"
@         local matrix = problem.k_grouped and "stretch_in(matrix_%s(p, 0), work.tile)" or "matrix_%s(p, work.tile.batch)"
@         local base = input.alignment < 16 and "UnalignedInput" or "AlignedInput"

struct Input${upper} : ${base}<Matrix${upper}, ${ring[name].extent}, Conversion${upper}> {
    DEVICE Input${upper}(const Params &p, const Work &work)
        : ${base}(${matrix:format(name)}, ${outer}, work${name == "b" and problem.interleaves_b and ", true" or ""}) {}
};
@     end
@ end

typedef Input${lhs:upper()} Lhs;
typedef Input${rhs:upper()} Rhs;

@ include("loops/multistage/promotion.cu")

constexpr int A_OFFSET = 0, B_OFFSET = InputA::BYTES, SCALES_OFFSET = B_OFFSET + InputB::BYTES;
constexpr int STAGE_BYTES = ${ring.stage_bytes};
constexpr int STEP_BLOCKS = WARP_K / BLOCK_K * STORED_PARTS;
static_assert(SCALES_OFFSET + BlockScales::BYTES <= STAGE_BYTES);

// A warp's fragments of one block of k.
struct Operands {
    Lhs::Loaded lhs[LHS_BLOCKS];
    Rhs::Loaded rhs[RHS_BLOCKS];

    DEVICE void load(const Lhs &left, const Rhs &right, uint32 stage, WarpCorner corner, int block) {
#pragma unroll
        for (int j = 0; j < RHS_BLOCKS; j++)
            right.load<false>(rhs[j], stage + ${rhs:upper()}_OFFSET, {corner.column, corner.k}, 16 * j, block);
#pragma unroll
        for (int i = 0; i < LHS_BLOCKS; i++)
            left.load<true>(lhs[i], stage + ${lhs:upper()}_OFFSET, {corner.row, corner.k}, 16 * LHS_WARPS * i, block);
    }

    DEVICE void multiply(int block, WarpSums &sums) const {
#pragma unroll
        for (int part = 0; part < LOADED_PARTS; part++) {
            Block right[RHS_BLOCKS];
#pragma unroll
            for (int j = 0; j < RHS_BLOCKS; j++)
                right[j] = Rhs::operand<false>(rhs[j], block, part);
#pragma unroll
            for (int i = 0; i < LHS_BLOCKS; i++) {
                const Block left = Lhs::operand<true>(lhs[i], block, part);
#pragma unroll
                for (int j = 0; j < RHS_BLOCKS; j++)
                    multiply_blocks(&sums.fragment[i][j * BLOCK_FRAGMENTS], left, right[j]);
            }
        }
    }
};

@ include("loops/multistage/hand_over.cu")

// One piece of work on its way through the ring.
struct Pipeline {
    InputA a;
    InputB b;
    BlockScales scales;
    const WarpCorner corner;
    uint32 filling = (STAGES - 1) * STAGE_BYTES, reading = 0;
    Operands pending = {}; // loaded, and not yet multiplied
    WarpSums sums = {}, partial = {};

    DEVICE Pipeline(const Params &p, const Work &work, int warp)
        : a(p, work), b(p, work), scales(p, work), corner(warp) {}

    DEVICE void start(bool has_b) {
        static_assert(STAGES == 2 || REGISTER_SETS == 1);
#pragma unroll 1
        for (int step = 0; step < STAGES - 1; step++) {
            const uint32 stage = shared_base() + step * STAGE_BYTES;
            a.copy(stage + A_OFFSET, Share{0});
            if (has_b)
                b.skip();
            else
                b.copy(stage + B_OFFSET, Share{0});
            scales.copy(stage + SCALES_OFFSET, Share{0});
            commit_stage();
        }
    }

    DEVICE void multiply_pending(int block) {
        pending.multiply(block, PROMOTES ? partial : sums);
        if (PROMOTES && block == STEP_BLOCKS - 1)
            promote(shared_base() + reading + SCALES_OFFSET, corner, partial, sums);
    }

    // After the barrier every warp sees this step's stage, and has read the last of the one before, which is refilled.
    DEVICE void take_step(int turn) {
        wait_for_stages<STAGES - 2, InputA::ASYNC_COPIES + InputB::ASYNC_COPIES>();
        __syncthreads();
#pragma unroll
        for (int block = 0; block < STEP_BLOCKS; block++) {
            Operands loaded = pending;
            loaded.load(${lhs}, ${rhs}, shared_base() + reading, corner, block);
            const Share share = {turn, block, ${ring.copying_blocks}};
            a.copy(shared_base() + filling + A_OFFSET, share);
            b.copy(shared_base() + filling + B_OFFSET, share);
            scales.copy(shared_base() + filling + SCALES_OFFSET, share);
            multiply_pending((block + STEP_BLOCKS - 1) % STEP_BLOCKS);
            pending = loaded;
            interleave<${ring.block_multiplies}, LHS_BLOCKS + RHS_BLOCKS, ${ring.block_copies}>();
        }
        commit_stage();
        filling = reading;
        reading = reading == (STAGES - 1) * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
    }

    // The copies beyond the work's end are of zeros, and must land before the ring is put to other use.
    DEVICE void finish() {
        wait_for_stages<0, 0>();
        if (BlockScales::BYTES > 0)
            __syncthreads();
        multiply_pending(STEP_BLOCKS - 1);
    }
};

struct MainLoop {
    bool has_first_b = false;

    // Such a piece loads nothing, since an empty input may have any address.
    static DEVICE bool is_empty(const Params &p, const Work &work) {
        return work.k_begin * TILE_K >= p.k;
    }

    DEVICE void prefetch(const Params &p, const Work &work, int) {
@ if ring.prefetches then
        if (is_empty(p, work))
            return;
        InputB b(p, work);
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++)
            b.copy(shared_base() + stage * STAGE_BYTES + B_OFFSET, Share{0});
        has_first_b = true;
@ end
    }

    DEVICE void run(const Params &p, const Work &work, int warp, Accumulator &acc) {
        if (is_empty(p, work))
            return;
        if (${not scheduler.one_tile_each})
            __syncthreads(); // every warp has done with the ring
        Pipeline pipeline(p, work, warp);
        pipeline.start(has_first_b);
        has_first_b = false;
        // Sets of registers cannot be indexed, so the loop takes them all in turn, even if that ends in steps of zeros.
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step += ${ring.turns})
#pragma unroll
            for (int turn = 0; turn < ${ring.turns}; turn++)
                pipeline.take_step(STAGES - 1 + turn);
        pipeline.finish();
        hand_over(warp, pipeline.sums, acc);
    }
};

@ include("gpu/unspecialised.cu")
