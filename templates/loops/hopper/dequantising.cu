@ inputs("batch_depth", "instruction", "multiplied_columns", "problem", "reads_stage_first")
@ include("loops/hopper/in_flight_mma.cu")
@ if problem.weights.looked_up then
@     include("loops/hopper/shared_codebook.cu")
@ end

// Weights are dequantised in registers, a batch at a time, while the batch before is being multiplied.
struct Multiplier : InFlightMma {
    using InFlightMma::InFlightMma;

    static constexpr int COLUMNS = ${multiplied_columns}, BATCH_K = ${batch_depth};
    static constexpr int BATCH_STEPS = BATCH_K / ${instruction.k};
    static_assert(TILE_K / BATCH_K % 2 == 0, "a stage must leave the two sets of registers as it found them");

    // Words 0 and 2 of an lhs belong to the lane's first channel, and 1 and 3 to the one eight further on.
    Vec128 lhs[2][ROW_BLOCKS][BATCH_STEPS];

    // The steps of k that one read serves, and how many reads are made together. Small groups would take many registers.
    static constexpr int UNITS_K = 2 * UNIT_K, ENTRY_K = GROUP_K > 0 && GROUP_K < TILE_K ? GROUP_K : TILE_K;
    static constexpr int UNIT_READS = ${reads_stage_first} ? TILE_K / UNITS_K : 1;
    static constexpr int GROUP_READS = ${reads_stage_first} && ENTRY_K >= 128 ? TILE_K / ENTRY_K : 1;

    // What has been read of the stage, for one block of channels.
    struct Read {
        Vec128 units[UNIT_READS], entries;
        Group groups[GROUP_READS][2];
    };

    static DEVICE Vec128 dequantise(uint32 stage, uint32 first, int k, Read &read) {
        if (k % (UNIT_READS * UNITS_K) == 0)
            for (int i = 0; i < UNIT_READS; i++)
                read.units[i] = Lhs::units(stage, first, k + i * UNITS_K);
        if (k % (GROUP_READS * ENTRY_K) == 0)
            for (int i = 0; i < GROUP_READS; i++)
                Lhs::read_groups(stage, first, k + i * ENTRY_K, read.entries, read.groups[i]);
        const Vec128 &units = read.units[k / UNITS_K % UNIT_READS];
        const Group *groups = read.groups[k / ENTRY_K % GROUP_READS];
        Vec128 vec;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32 word = units.word[k / UNIT_K % 2 * 2 + i % 2];
            const int pair = k % UNIT_K / VEC_LENGTH + i / 2;
@ if problem.weights.looked_up then
            vec.word[i] = scaled_pair(shared_pair(word, pair), groups[i % 2], k);
@ else
            vec.word[i] = weight_pair(word, pair, groups[i % 2], k);
@ end
        }
        return vec;
    }

    template <class Meanwhile>
    DEVICE void multiply(const PipelineState &state, uint32 warp, bool is_first, Accumulator &acc, Meanwhile meanwhile) {
        state.wait_until_full();
        const uint64 rhs = Rhs::describe(state.address());
        Read read[ROW_BLOCKS];
#pragma unroll
        for (int first = 0; first < TILE_K; first += BATCH_K) {
            auto &batch = lhs[first / BATCH_K % 2];
#pragma unroll
            for (int i = 0; i < BATCH_STEPS * ROW_BLOCKS; i++) {
                const int block = i % ROW_BLOCKS, k = first + i / ROW_BLOCKS * ${instruction.k};
                const uint32 channel = fragment_origin(warp, block * COLUMN_BLOCKS).row;
                batch[block][i / ROW_BLOCKS] = dequantise(state.address(), channel, k, read[block]);
            }
            warpgroup_arrive();
#pragma unroll
            for (int i = 0; i < BATCH_STEPS * ROW_BLOCKS; i++) {
                const int block = i % ROW_BLOCKS, k = first + i / ROW_BLOCKS * ${instruction.k};
                wgmma_async<COLUMNS>(&acc.fragment[block * COLUMN_BLOCKS], batch[block][i / ROW_BLOCKS],
                                     advance_tile(rhs, Rhs::offset(0, k)), !is_first || k > 0);
            }
            warpgroup_commit_batch();
            warpgroup_wait<1>();
            if (first == 0)
                release_previous(state, is_first);
        }
        meanwhile();
    }
};
