#include "runtime/resolve.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compiler.h"
#include "core/problem_text.h"
#include "core/system.h"

static const double CLAIM_PATIENCE = 10; // seconds beyond the budget to wait for another process's tuning

typedef struct gj_open_miss {
    struct gj_open_miss *next;
    gj_problem key;
} open_miss;

typedef struct lookup {
    gemm_jit_context *context;
    const gj_problem *problem;
    gj_store *store;
    bool any_range;
    gj_dispatch_entry *entry;
} lookup;

const char *gj_origin_name(gemm_jit_origin origin) {
    static const char *const names[] = {
        [GEMM_JIT_ORIGIN_TUNED] = "tuned",   [GEMM_JIT_ORIGIN_DATABASE] = "database",
        [GEMM_JIT_ORIGIN_TABLE] = "table",   [GEMM_JIT_ORIGIN_NEAREST] = "nearest",
        [GEMM_JIT_ORIGIN_FORCED] = "forced", [GEMM_JIT_ORIGIN_PREDICTED] = "predicted",
    };
    return names[origin];
}

// With no compiler there is nothing to compare, and no way to make a fresher binary either.
static bool is_stale(const gemm_jit_context *context, const gj_winner *winner) {
    gj_compiler_identity identity;
    return !gj_hash_equal(&winner->templates, &context->library.hash) ||
           (gj_compiler_identify(winner->compiler, &identity) == GEMM_JIT_OK &&
            strcmp(identity.text, winner->compiler_identity) != 0);
}

static bool fits_workspace(const lookup *l, const char *json) {
    gj_recipe recipe;
    int64_t bytes;
    return l->problem->workspace_limit == GJ_UNLIMITED ||
           (gj_recipe_parse(json, &recipe) == GEMM_JIT_OK &&
            gj_recipe_scratch_bound(&recipe, l->problem, l->context->device->machine.sms, &bytes) == GEMM_JIT_OK &&
            bytes <= l->problem->workspace_limit);
}

// Returns true to end the visit: at a winner that loads, or once no acceptable one can follow.
static bool try_winner(void *user, const gj_winner *winner) {
    lookup *l = user;
    gemm_jit_context *context = l->context;
    bool is_table = l->store != context->store;
    if (!winner->exact && !l->any_range)
        return true;
    gj_binary binary;
    if ((!is_table && is_stale(context, winner)) || !fits_workspace(l, winner->recipe) ||
        !gj_store_find_binary(l->store, &winner->binary, &binary))
        return false;
    gemm_jit_status status = gj_dispatch_load(&context->dispatch, context->device, &binary, winner->recipe, &l->entry);
    gj_binary_free(&binary);
    if (status) {
        GJ_WARN(&context->log, "a winner in %s does not load: %s", gj_store_path(l->store), gemm_jit_last_error());
        return false;
    }
    snprintf(l->entry->variant.text, sizeof l->entry->variant.text, "%s", winner->variant);
    l->entry->origin = is_table ? GEMM_JIT_ORIGIN_TABLE : GEMM_JIT_ORIGIN_DATABASE;
    l->entry->microseconds = winner->microseconds;
    l->entry->provisional = winner->provisional;
    if (winner->exact)
        atomic_fetch_add(&context->database_hits, 1);
    else
        l->entry->origin = GEMM_JIT_ORIGIN_NEAREST;
    return true;
}

// Under a limit on workspace, the winner found without one is the best there is, if it fits.
static gj_dispatch_entry *find_stored(gemm_jit_context *context, const gj_problem *problem, bool any_range) {
    lookup l = {.context = context, .problem = problem, .any_range = any_range};
    gj_problem unlimited = *problem;
    unlimited.workspace_limit = GJ_UNLIMITED;
    for (size_t i = 0; i <= context->table_count && !l.entry; i++) {
        l.store = i < context->table_count ? context->tables[i] : context->store;
        gj_store_visit_winners(l.store, &context->device->machine, problem, try_winner, &l);
        if (!l.entry && problem->workspace_limit != GJ_UNLIMITED)
            gj_store_visit_winners(l.store, &context->device->machine, &unlimited, try_winner, &l);
    }
    return l.entry;
}

// The same for a kernel that this context holds but the database may not: a predicted or forced one.
static gj_dispatch_entry *borrow_unlimited(gemm_jit_context *context, const gj_problem *problem) {
    gj_problem key = gj_problem_key(problem);
    key.workspace_limit = GJ_UNLIMITED;
    const gj_dispatch_entry *held = gj_dispatch_find(&context->dispatch, &key);
    int64_t bytes;
    if (!held || held->capture_only || problem->workspace_limit == GJ_UNLIMITED ||
        gj_recipe_scratch_bound(&held->kernel.recipe, problem, context->device->machine.sms, &bytes) ||
        bytes > problem->workspace_limit)
        return NULL;
    gj_dispatch_entry *entry = malloc(sizeof *entry);
    return entry ? memcpy(entry, held, sizeof *entry) : NULL;
}

static void record_miss(gemm_jit_context *context, const gj_problem *problem) {
    atomic_fetch_add(&context->misses, 1);
    GJ_INFORM(&context->log, "miss: %s", gj_problem_format(problem).text);
    gj_store_add_miss(context->store, &context->device->machine, problem);
}

static gemm_jit_status ask_tuner(gemm_jit_context *context, const gj_problem *problem, gj_search_request request,
                                 gj_dispatch_entry **made) {
    gj_choice choice;
    GJ_TRY(gj_tuner_choose(&context->tuner, problem, request, &choice));
    gemm_jit_status status = gj_dispatch_load(&context->dispatch, context->device, &choice.binary, choice.recipe, made);
    gj_binary_free(&choice.binary);
    free(choice.recipe);
    GJ_TRY(status);
    gj_dispatch_entry *entry = *made;
    entry->variant = choice.variant;
    entry->microseconds = choice.microseconds;
    entry->provisional = choice.provisional;
    entry->capture_only = request.unverified;
    if (request.variant) {
        entry->origin = GEMM_JIT_ORIGIN_FORCED;
    } else if (choice.microseconds) {
        entry->origin = GEMM_JIT_ORIGIN_TUNED;
        atomic_fetch_add(&context->tunings, 1);
    } else {
        entry->origin = GEMM_JIT_ORIGIN_PREDICTED;
        record_miss(context, problem);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status tune(gemm_jit_context *context, const gj_problem *problem, bool afresh,
                            gj_dispatch_entry **entry) {
    int claim = gj_store_claim(context->store, &context->device->machine, problem, context->budget + CLAIM_PATIENCE);
    *entry = afresh ? NULL : find_stored(context, problem, false); // another process may just have tuned it
    double start = gj_now();
    gj_search_request request = {.budget = afresh ? context->budget : fmin(context->budget, context->seconds_left)};
    gemm_jit_status status = *entry ? GEMM_JIT_OK : ask_tuner(context, problem, request, entry);
    context->seconds_left -= gj_now() - start;
    gj_store_drop_claim(claim);
    return status;
}

static gemm_jit_status make_kernel(gemm_jit_context *context, const gj_problem *problem, gj_occasion occasion,
                                   gj_dispatch_entry **entry) {
    gj_search_request untimed = {.unverified = occasion == GJ_CAPTURED_CALL, .variant = context->variant};
    if (untimed.unverified)
        return ask_tuner(context, problem, untimed, entry);
    pthread_mutex_lock(&context->tuner_lock);
    bool may_tune = occasion == GJ_RETUNE || (context->mode == GEMM_JIT_MODE_TUNE && context->seconds_left > 0);
    gemm_jit_status status = may_tune && !context->variant ? tune(context, problem, occasion == GJ_RETUNE, entry)
                                                           : ask_tuner(context, problem, untimed, entry);
    pthread_mutex_unlock(&context->tuner_lock);
    return status;
}

static gemm_jit_status find_or_make(gemm_jit_context *context, const gj_problem *problem, gj_occasion occasion,
                                    gj_dispatch_entry **entry) {
    bool frozen = context->mode == GEMM_JIT_MODE_FROZEN;
    if (frozen && (occasion == GJ_RETUNE || context->variant))
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "frozen mode never compiles, so it cannot retune or force a variant");
    *entry = occasion == GJ_RETUNE ? NULL : borrow_unlimited(context, problem);
    if (!*entry && occasion != GJ_RETUNE && !context->variant)
        *entry = find_stored(context, problem, false);
    if (*entry)
        return GEMM_JIT_OK;
    if (!frozen)
        return make_kernel(context, problem, occasion, entry);
    record_miss(context, problem);
    *entry = find_stored(context, problem, true);
    if (!*entry)
        return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                       "frozen mode has no stored kernel for this problem; `gemm-jit run %s` tunes it",
                       gj_problem_format(problem).text);
    return GEMM_JIT_OK;
}

static gemm_jit_status resolve_alone(gemm_jit_context *context, const gj_problem *problem, gj_occasion occasion,
                                     const gj_dispatch_entry **resolved) {
    gj_device *device = context->device;
    gj_entry entered;
    gj_dispatch_entry *entry;
    GJ_TRY(device->backend->enter(device, true, &entered));
    gemm_jit_status status = find_or_make(context, problem, occasion, &entry);
    device->backend->leave(&entered);
    GJ_TRY(status);
    entry->key = gj_problem_key(problem);
    gj_dispatch_publish(&context->dispatch, entry);
    GJ_INFORM(&context->log, "%s runs %s (%s)", gj_problem_format(problem).text, entry->variant.text,
              gj_origin_name(entry->origin));
    *resolved = entry;
    return GEMM_JIT_OK;
}

static open_miss **link_to(gemm_jit_context *context, const gj_problem *key) {
    open_miss **link = &context->open_misses;
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->next;
    return link;
}

gemm_jit_status gj_resolve(gemm_jit_context *context, const gj_problem *problem, gj_occasion occasion,
                           const gj_dispatch_entry **entry) {
    open_miss own = {.key = gj_problem_key(problem)};
    pthread_mutex_lock(&context->misses_lock);
    while (*link_to(context, &own.key))
        pthread_cond_wait(&context->miss_resolved, &context->misses_lock);
    *link_to(context, &own.key) = &own;
    pthread_mutex_unlock(&context->misses_lock);

    *entry = occasion == GJ_RETUNE ? NULL : gj_dispatch_find(&context->dispatch, &own.key);
    bool usable = *entry && (!(*entry)->capture_only || occasion == GJ_CAPTURED_CALL);
    gemm_jit_status status = usable ? GEMM_JIT_OK : resolve_alone(context, problem, occasion, entry);

    pthread_mutex_lock(&context->misses_lock);
    *link_to(context, &own.key) = own.next;
    pthread_cond_broadcast(&context->miss_resolved);
    pthread_mutex_unlock(&context->misses_lock);
    return status;
}
