// Timing the candidates of a search: in rounds against the leader, and then the best of them in a final.
#pragma once

#include "tuner/candidates.h"

// Times those prepared since the last round against the leader.
gemm_jit_status gj_candidates_run_round(gj_candidates *candidates, double deadline);

// Fills `leaders` with at most `most` ready candidates, best first. Those not timed come last, in the order added.
size_t gj_candidates_best(const gj_candidates *candidates, gj_candidate **leaders, size_t most);

typedef enum gj_conditions {
    GJ_STEADY,
    GJ_UNSTEADY, // the turns were few, or far apart
    GJ_BUSY      // something else was using the GPU
} gj_conditions;

typedef struct gj_final {
    gj_candidate *winner;
    gj_conditions conditions;
    double gain; // the rival's time over the winner's; 0 if it was not timed
} gj_final;

// Times the leaders and the first choice again, for longer. If it `races`, the vendor's library takes turns with them.
gemm_jit_status gj_candidates_run_final(gj_candidates *candidates, double deadline, bool races, gj_final *final);

// Drops all but those that the final would take, to make room. Every candidate must have been through a round.
void gj_candidates_keep_finalists(gj_candidates *candidates);
