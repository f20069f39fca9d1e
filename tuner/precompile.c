// Compiling that is no part of a search: ahead of one, and of the checker alone.
#include "tuner/candidates.h"
#include "tuner/tuner.h"

enum {
    MOST_RANKED = 64,    // to look through for what is not compiled yet
    MOST_NEIGHBOURS = 32 // of the nearest stored winner, whose neighbours a search is likely to walk to
};

static gemm_jit_status add_some(gj_candidates *candidates, gj_ranking ranking, size_t count, size_t most_builds) {
    gemm_jit_status status = GEMM_JIT_OK;
    for (size_t i = 0; i < ranking.count && i < count && candidates->builds.waiting < most_builds && !status; i++)
        status = gj_candidates_add(candidates, ranking.items[i].variant.text, true);
    free(ranking.items);
    return status;
}

typedef struct guess {
    gj_candidates *candidates;
    gj_ranking neighbours;
} guess;

static bool add_guess(void *user, const gj_winner *winner) {
    guess *g = user;
    if (gj_candidates_add(g->candidates, winner->variant, true) == GEMM_JIT_OK)
        gj_generator_neighbours(g->candidates->generator, winner->variant, &g->neighbours);
    return true;
}

static gemm_jit_status compile_ahead(gj_candidates *candidates, size_t most) {
    const gj_tuner *tuner = candidates->tuner;
    gj_ranking ranking;
    guess g = {.candidates = candidates};
    GJ_TRY(gj_generator_rank_for(candidates->generator, GJ_FOR_SWEEP, false, &ranking));
    gj_store_visit_winners(tuner->store, &tuner->device->machine, &candidates->problem, add_guess, &g);
    gemm_jit_status status = add_some(candidates, ranking, most > MOST_RANKED ? most : MOST_RANKED, most);
    gemm_jit_status of_neighbours = add_some(candidates, g.neighbours, MOST_NEIGHBOURS, most);
    GJ_TRY(status ? status : of_neighbours);
    GJ_TRY(gj_builds_compile(&candidates->builds));
    gj_builds_save(&candidates->builds, &candidates->problem, (gj_findings){0}, true);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_tuner_precompile(gj_tuner *tuner, const gj_problem *problem, size_t most) {
    gj_candidates candidates;
    gemm_jit_status status = gj_candidates_open(tuner, problem, true, false, &candidates);
    candidates.risks_unproven = true; // as nothing runs
    if (!status)
        status = compile_ahead(&candidates, most);
    gj_candidates_close(&candidates);
    return status;
}

static gemm_jit_status load_checker(gj_candidates *candidates, bool may_compile, gj_checker *checker) {
    if (candidates->builds.waiting && !may_compile)
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "the checker is not stored, and frozen mode never compiles");
    GJ_TRY(gj_builds_compile(&candidates->builds));
    GJ_TRY(gj_build_status(candidates->checker_build));
    return gj_checker_load(candidates->tuner->device, candidates->tuner->keeper, &candidates->checker_build->binary,
                           checker);
}

gemm_jit_status gj_tuner_load_checker(gj_tuner *tuner, const gj_problem *problem, bool may_compile,
                                      gj_checker *checker) {
    gj_candidates candidates;
    *checker = (gj_checker){0};
    gemm_jit_status status = gj_candidates_open(tuner, problem, true, false, &candidates);
    if (!status)
        status = load_checker(&candidates, may_compile, checker);
    gj_candidates_close(&candidates);
    return status;
}
