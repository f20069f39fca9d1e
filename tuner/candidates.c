#include "tuner/candidates.h"

#include <stdio.h>
#include <string.h>

#include "codegen/compiler.h"
#include "core/problem/extent.h"
#include "core/problem/problem_text.h"
#include "core/util/array.h"
#include "tuner/relay.h"

static const double HEAVY_PRODUCT = 0x1p33; // multiply-adds
static const double MEMORY_BOUND = 0.75;    // the time of the multiplies at their peak, below this share of memory's

gemm_jit_status gj_candidates_open(gj_tuner *tuner, const gj_problem *problem, bool verifies, bool timed,
                                   gj_candidates *candidates) {
    *candidates = (gj_candidates){.tuner = tuner, .problem = *problem, .verifies = verifies, .timed = timed};
    candidates->builds.tuner = tuner;
    GJ_TRY(gj_generator_open(tuner->templates, &tuner->device->machine, problem, &candidates->generator));
    if (!verifies)
        return GEMM_JIT_OK;
    gj_rendered checker;
    GJ_TRY(gj_generator_render_checker(candidates->generator, &checker));
    return gj_builds_request(&candidates->builds, &checker, true, &candidates->checker_build);
}

void gj_candidates_close(gj_candidates *candidates) {
    gj_verification_destroy(&candidates->verification);
    gj_checker_unload(&candidates->checker);
    for (size_t i = 0; i < candidates->count; i++) {
        free(candidates->items[i]->recipe);
        free(candidates->items[i]);
    }
    free(candidates->items);
    gj_builds_free(&candidates->builds);
    gj_generator_close(candidates->generator);
}

double gj_candidates_timed_share(const gj_candidates *candidates) {
    double whole = gj_multiply_adds(&candidates->problem);
    return whole ? gj_multiply_adds(&candidates->verification.normal.problem) / whole : 1;
}

static bool is_heavy(const gj_problem *problem) {
    return gj_multiply_adds(problem) > HEAVY_PRODUCT;
}

bool gj_candidates_are_heavy(const gj_candidates *candidates) {
    return !candidates->tuner->device->backend->is_host && is_heavy(&candidates->problem);
}

gj_candidate *gj_candidates_find(const gj_candidates *candidates, const char *variant) {
    for (size_t i = 0; i < candidates->count; i++)
        if (strcmp(candidates->items[i]->variant.text, variant) == 0)
            return candidates->items[i];
    return NULL;
}

void gj_candidates_announce(const gj_candidates *candidates, const gj_candidate *candidate) {
    gj_watch *watch = candidates->tuner->watch;
    if (!watch)
        return;
    if (candidate) {
        watch->variant = candidate->variant;
        watch->kernel = candidate->kernel_hash;
    }
    atomic_fetch_add(&watch->steps, 1); // first, or an old silence could count against this candidate
    atomic_store(&watch->is_trying, candidate != NULL);
}

static gj_candidate *add_candidate(gj_candidates *candidates) {
    gj_candidate **grown = gj_array_grow(candidates->items, candidates->count, sizeof(gj_candidate *));
    if (!grown)
        return NULL;
    candidates->items = grown;
    gj_candidate *candidate = calloc(1, sizeof *candidate);
    if (candidate)
        candidates->items[candidates->count++] = candidate;
    return candidate;
}

static gemm_jit_status check_proof(const gj_candidates *candidates, const gj_rendered *rendered) {
    gj_hash binary;
    GJ_TRY(gj_binary_id(rendered, &binary));
    gj_hash kernel = gj_kernel_hash(&binary, rendered->recipe);
    if (gj_hash_equal(&kernel, &candidates->proven))
        return GEMM_JIT_OK;
    return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                   "%s is of an unproven main loop, and no sweep has verified this build of it here",
                   rendered->variant.text);
}

gemm_jit_status gj_candidates_add(gj_candidates *candidates, const char *variant, bool may_compile) {
    gj_rendered rendered;
    gj_build *build = NULL;
    GJ_TRY(gj_generator_render(candidates->generator, variant, &rendered));
    bool is_unproven = rendered.recipe && gj_recipe_is_unproven(rendered.recipe);
    gemm_jit_status status =
        is_unproven && !candidates->risks_unproven ? check_proof(candidates, &rendered) : GEMM_JIT_OK;
    if (!status)
        status = gj_builds_request(&candidates->builds, &rendered, may_compile, &build);
    gj_candidate *candidate = !status && rendered.recipe ? add_candidate(candidates) : NULL;
    if (!candidate) {
        gj_rendered_free(&rendered);
        return status ? status : GJ_FAIL_MEMORY();
    }
    *candidate = (gj_candidate){.owner = candidates,
                                .variant = rendered.variant,
                                .recipe = rendered.recipe,
                                .build = build,
                                .slice_bias = 1,
                                .throttling = 1,
                                .is_unproven = is_unproven};
    memcpy(candidate->compiler, rendered.compiler, sizeof candidate->compiler);
    if (build)
        candidate->kernel_hash = gj_kernel_hash(&build->binary.id, candidate->recipe);
    else
        candidate->state = GJ_DROPPED;
    return GEMM_JIT_OK;
}

static gemm_jit_status set_up_verification(gj_candidates *candidates) {
    GJ_TRY(gj_build_status(candidates->checker_build));
    gj_verification_destroy(&candidates->verification);
    gj_checker_unload(&candidates->checker);
    gemm_jit_status status = gj_checker_load(candidates->tuner->device, candidates->tuner->keeper,
                                             &candidates->checker_build->binary, &candidates->checker);
    if (!status)
        status = gj_verification_create(&candidates->checker, &candidates->problem, candidates->timed,
                                        &candidates->verification);
    candidates->checks_are_ready = !status;
    if (status != GEMM_JIT_OUT_OF_MEMORY || candidates->must_verify)
        return status;
    GJ_WARN(&candidates->tuner->log, "%s runs neither tuned nor verified: %s",
            gj_problem_format(&candidates->problem).text, gemm_jit_last_error());
    gj_verification_destroy(&candidates->verification);
    candidates->verifies = candidates->timed = false;
    return GEMM_JIT_OK;
}

static gemm_jit_status verify(gj_candidates *candidates, gj_candidate *candidate) {
    gj_verdict verdict;
    GJ_TRY(gj_verification_verify(&candidates->verification, &candidate->kernel, &verdict));
    if (verdict.right)
        return GEMM_JIT_OK;
    candidate->state = GJ_WRONG;
    memcpy(candidate->fault, verdict.fault, sizeof candidate->fault);
    return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "it gives a wrong result: %s", verdict.fault);
}

static gemm_jit_status load(void *user) {
    gj_candidate *candidate = user;
    GJ_TRY(gj_builds_load(&candidate->owner->builds, candidate->build));
    return gj_kernel_bind(candidate->owner->tuner->device, candidate->build->module, candidate->recipe,
                          &candidate->kernel);
}

bool gj_candidate_has_failed_before(const gj_candidate *candidate) {
    const gj_tuner *tuner = candidate->owner->tuner;
    return gj_store_knows_fault(tuner->store, &tuner->device->machine, &candidate->owner->problem,
                                &candidate->kernel_hash);
}

// What timing misses. A slice's tiles fill their last wave differently from the whole's, by another amount for each
// candidate, and turns hide which candidate draws more power. Where memory is the limit, nothing is corrected: the
// clock matters little, and idle SMs cost less than the model says, so its corrections have measured worse than none.
static gemm_jit_status predict_corrections(gj_candidates *candidates, gj_candidate *candidate) {
    double of_work = gj_candidates_timed_share(candidates), of_time;
    if (!candidates->timed || (of_work == 1 && !is_heavy(&candidates->problem)))
        return GEMM_JIT_OK;
    gj_limits limits;
    GJ_TRY(gj_generator_limits(candidates->generator, &limits));
    if (gj_multiply_adds(&candidates->problem) / limits.multiply_adds_per_second <
        MEMORY_BOUND * gj_bytes_moved(&candidates->problem) / limits.bytes_per_second)
        return GEMM_JIT_OK;
    if (is_heavy(&candidates->problem))
        GJ_TRY(gj_generator_throttling(candidates->generator, candidate->variant.text, &candidate->throttling));
    if (of_work == 1)
        return GEMM_JIT_OK;
    GJ_TRY(gj_generator_share_of_slice(candidates->generator, candidate->variant.text,
                                       &candidates->verification.normal.problem, &of_time));
    candidate->slice_bias = of_time / of_work;
    return GEMM_JIT_OK;
}

static gemm_jit_status make_ready(gj_candidates *candidates, gj_candidate *candidate) {
    gj_tuner *tuner = candidates->tuner;
    gj_build *build = candidate->build;
    GJ_TRY(gj_build_status(build));
    if (build->binary.spill_bytes || build->binary.serialized)
        GJ_INFORM(&tuner->log, "%s %s", candidate->variant.text,
                  build->binary.serialized ? "has its wgmma serialised" : "spills registers");
    if (gj_candidate_has_failed_before(candidate))
        return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "it has crashed, hung or given a wrong result before");
    if (!candidates->verifies)
        return GEMM_JIT_OK;
    GJ_TRY(predict_corrections(candidates, candidate));
    gj_candidates_announce(candidates, candidate);
    GJ_TRY(gj_on_device(tuner->device, NULL, load, candidate));
    return verify(candidates, candidate);
}

// Whether a candidate's failure ends the search, where another candidate could otherwise serve.
static bool is_fatal(const gj_candidates *candidates, const gj_candidate *candidate, gemm_jit_status status) {
    if (status == GEMM_JIT_DEVICE_ERROR || status == GEMM_JIT_NO_COMPILER)
        return true;
    // Whoever is editing templates wants to hear that they do not compile.
    return candidate->build->status == GEMM_JIT_TEMPLATE_ERROR && candidates->tuner->templates->overlaid;
}

gemm_jit_status gj_candidates_prepare(gj_candidates *candidates) {
    GJ_TRY(gj_builds_compile(&candidates->builds));
    if (gj_in_background()) // which the process may end at any time
        gj_builds_save(&candidates->builds, &candidates->problem, (gj_findings){0}, true);
    if (candidates->verifies && !candidates->checks_are_ready)
        GJ_TRY(set_up_verification(candidates));
    for (; candidates->prepared < candidates->count; candidates->prepared++) {
        gj_candidate *candidate = candidates->items[candidates->prepared];
        if (candidate->state != GJ_QUEUED)
            continue;
        gemm_jit_status status = make_ready(candidates, candidate);
        if (status != GEMM_JIT_DEVICE_ERROR) // after which the blame stays with it
            gj_candidates_announce(candidates, NULL);
        if (!status) {
            candidate->state = GJ_READY;
            continue;
        }
        gj_set_message("%s: %s", candidate->variant.text, gemm_jit_last_error());
        if (is_fatal(candidates, candidate, status))
            return status;
        if (candidate->state != GJ_WRONG)
            candidate->state = GJ_DROPPED;
        candidates->last_failure = status;
        snprintf(candidates->last_message, sizeof candidates->last_message, "%s", gemm_jit_last_error());
        bool is_routine = status == GEMM_JIT_OUT_OF_MEMORY && gj_in_background();
        gj_log_write(&candidates->tuner->log, is_routine ? GEMM_JIT_LOG_INFO : GEMM_JIT_LOG_WARNING, "rejected %s",
                     candidates->last_message);
    }
    return GEMM_JIT_OK;
}
