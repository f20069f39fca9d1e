#include "runtime/background/jobs.h"

#include <math.h>

#include "runtime/foreground.h"
#include "runtime/making.h"
#include "runtime/stored.h"

enum {
    MOST_UNFINISHED = 1024
};

static const double STORE_PATIENCE = 0.1; // seconds

static gemm_jit_status predict(gemm_jit_context *context, gj_dispatch_entry *entry, gj_selection **made) {
    *made = gj_borrow_unlimited(context, entry, GEMM_JIT_TIER_PREDICTED);
    if (!*made)
        *made = gj_find_stored(context, entry, (gj_wanted){0});
    if (!*made)
        *made = gj_rebuild_winner(context, entry, false);
    if (*made)
        return GEMM_JIT_OK;
    GJ_TRY(gj_modules_check_room(&context->selections.modules, 2)); // with the checker
    return gj_make_own(context, entry, (gj_search_request){0}, made);
}

static gemm_jit_status search_unless_stored(gemm_jit_context *context, gj_dispatch_entry *entry, gj_selection **made) {
    gj_background *background = &context->background;
    *made = gj_find_stored(context, entry, (gj_wanted){.only_searched = true});
    if (*made)
        return GEMM_JIT_OK;
    // Its candidates stay loaded, and must leave room for the kernels that calls need.
    if (gj_modules_check_room(&context->selections.modules, (context->selections.modules.limit + 1) / 2)) {
        atomic_store(&background->seconds_left, 0);
        return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "half of GEMM_JIT_MODULE_LIMIT is loaded, so searches have ended");
    }
    double start = gj_tuning_clock(), left = atomic_load(&background->seconds_left);
    gj_search_request request = {.budget = fmin(gj_job_price(background, GJ_SEARCH), left),
                                 .races = atomic_load(&entry->demand.wants_outcome)};
    gemm_jit_status status = gj_make_own(context, entry, request, made);
    atomic_store(&background->seconds_left, left - (gj_tuning_clock() - start));
    if (!status && (*made)->origin != GEMM_JIT_ORIGIN_TUNED)
        return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "there is too little free memory to time its candidates");
    return status;
}

static gemm_jit_status search(gemm_jit_context *context, gj_dispatch_entry *entry, gj_selection **made) {
    gj_problem problem = gj_entry_problem(entry);
    int claim;
    if (!gj_store_try_claim(context->store, &context->device->machine, &problem, &claim))
        return GEMM_JIT_NOT_TUNED;
    gemm_jit_status status = search_unless_stored(context, entry, made);
    gj_store_drop_claim(claim);
    return status;
}

gemm_jit_status gj_run_job(void *user, gj_dispatch_entry *entry, gj_background_job job) {
    gemm_jit_context *context = user;
    bool has_rival = atomic_load(&entry->demand.wants_outcome) && gj_has_rival(context, entry);
    if (!has_rival && (job == GJ_RACE || !atomic_load(&entry->demand.wants_kernel)))
        return GEMM_JIT_OK;
    gj_selection *made = NULL;
    gemm_jit_status status = job == GJ_PREDICT ? predict(context, entry, &made)
                             : job == GJ_RACE  ? gj_race(context, entry, atomic_load(&entry->current), &made)
                                               : search(context, entry, &made);
    if (status == GEMM_JIT_UNSUPPORTED && job == GJ_PREDICT) {
        atomic_store(&entry->has_no_kernel, true);
        return GEMM_JIT_OK;
    }
    GJ_TRY(status);
    if (entry->demand.is_typical)
        gj_entry_promote(entry, made);
    else
        gj_install(context, entry, made, false);
    return GEMM_JIT_OK;
}

typedef struct unfinished {
    const gj_background *background;
    gj_problem *problems;
    size_t count;
} unfinished;

static void list_if_unfinished(void *user, const gj_dispatch_entry *entry) {
    unfinished *list = user;
    if (list->count == MOST_UNFINISHED || atomic_load(&entry->is_recorded) || !gj_awaits_race(list->background, entry))
        return;
    if (list->problems || (list->problems = malloc(MOST_UNFINISHED * sizeof *list->problems)))
        list->problems[list->count++] = gj_entry_problem(entry);
}

void gj_record_unfinished(void *user) {
    gemm_jit_context *context = user;
    unfinished list = {.background = &context->background};
    gj_dispatch_visit(&context->dispatch, list_if_unfinished, &list);
    if (list.count && gj_store_hold(context->store, STORE_PATIENCE)) {
        gj_store_add_misses(context->store, &context->device->machine, list.problems, list.count);
        gj_store_release(context->store);
    }
    free(list.problems);
}
