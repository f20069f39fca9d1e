#include "runtime/stored.h"

#include <stdio.h>
#include <string.h>

#include "core/problem/problem_text.h"
#include "runtime/table_checks.h"
#include "runtime/tables.h"
#include "tuner/relay.h"

typedef struct lookup {
    gemm_jit_context *context;
    const gj_problem *problem;
    gj_problem sought;  // whose winner would serve
    gj_problem visited; // that, or the same with no limit on workspace
    gj_wanted wanted;
    bool any_range;
    bool is_for_others; // the kernel will serve problems other than the one whose winner it is
    gj_store *store;
    gj_selection *selection;
    bool is_verified;
} lookup;

static bool fits_workspace(const lookup *l, const char *json) {
    gj_recipe recipe;
    return l->problem->workspace_limit == GJ_UNLIMITED ||
           (gj_recipe_parse(json, &recipe) == GEMM_JIT_OK && gj_recipe_fits(&recipe, l->problem, l->context->device));
}

gemm_jit_status gj_check_selection(gemm_jit_context *context, const gj_problem *problem, const gj_selection *selection,
                                   gj_verdict *verdict) {
    gj_checker checker;
    gj_verification verification = {0};
    gemm_jit_status status = gj_context_load_checker(context, problem, context->mode != GEMM_JIT_MODE_FROZEN, &checker);
    if (!status)
        status = gj_verification_create(&checker, problem, false, &verification);
    if (!status)
        status = gj_verification_verify(&verification, &selection->kernel, verdict);
    gj_verification_destroy(&verification);
    gj_checker_unload(&checker);
    return status;
}

// For a kernel that was compiled away from any device. As with a predicted one, what cannot be checked still runs.
static gemm_jit_status verify(lookup *l) {
    l->selection->capture_only = l->wanted.in_capture;
    if (l->wanted.in_capture)
        return GEMM_JIT_OK;
    gj_verdict verdict = {.right = true};
    gj_context_take_device(l->context);
    gemm_jit_status status = gj_check_selection(l->context, l->problem, l->selection, &verdict);
    gj_context_give_device_back(l->context);
    l->is_verified = !status;
    if (status == GEMM_JIT_DEVICE_ERROR || (status && gj_in_background()))
        return status;
    if (status)
        GJ_WARN(&l->context->log, "%s runs unverified: %s", gj_problem_format(l->problem).text, gemm_jit_last_error());
    return verdict.right ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "it gives a wrong result: %s", verdict.fault);
}

// A kernel that loads an input early is safe on one that is not constant, if it starts only when the one ahead ends.
static void withhold_early_start(const lookup *l) {
    gj_recipe *recipe = &l->selection->kernel.recipe;
    GJ_FOR_EACH_OPERAND (input, GJ_OF_MAIN_LOOP)
        if (l->sought.format[input].constant && !l->problem->format[input].constant)
            for (int i = 0; i <= recipe->main_kernel; i++)
                recipe->kernels[i].dependent = false;
}

static gemm_jit_status load(lookup *l, const gj_winner *winner, const gj_binary *binary) {
    gemm_jit_context *context = l->context;
    gj_problem made_for = *l->problem;
    made_for.m = winner->m;
    GJ_TRY(gj_selections_load(&context->selections, context->device,
                              (gj_kernel_source){&made_for, winner->variant, binary, winner->recipe}, &l->selection));
    withhold_early_start(l);
    l->is_verified = gj_winner_is_verified(winner) && winner->is_of_this_device;
    gemm_jit_status status = gj_winner_is_verified(winner) ? GEMM_JIT_OK : verify(l);
    if (status)
        l->selection = NULL;
    return status;
}

static bool is_wanted(const lookup *l, const gj_winner *winner) {
    return winner->recipe && !(l->wanted.only_searched && winner->timing.unsearched) &&
           (!l->wanted.only_verified || (gj_winner_is_verified(winner) && winner->is_of_this_device));
}

// An unproven main loop runs only as a sweep has run it: the same build, problem, range of m and model of device.
static bool is_safe(const lookup *l, const gj_winner *winner) {
    if (!gj_winner_is_unproven(winner))
        return true;
    return winner->exact && gj_winner_is_verified(winner) && !l->is_for_others &&
           !gj_store_knows_fault(l->context->store, &l->context->device->machine, &l->visited, &winner->timing.kernel);
}

// A table's winner may have been timed against the rival where it was made, or here.
static double stored_gain(const lookup *l, const gj_winner *winner) {
    gj_machine machine = gj_machine_with_target(&l->context->device->machine, winner->target);
    double gain = gj_store_gain(l->store, &machine, &l->visited, winner->created);
    bool looks_further =
        !gain && (l->store != l->context->store || l->visited.workspace_limit != l->problem->workspace_limit);
    return looks_further ? gj_store_gain(l->context->store, &machine, l->problem, winner->created) : gain;
}

static bool is_current(const lookup *l, const gj_winner *winner) {
    gemm_jit_context *context = l->context;
    gj_winner_row row = gj_visited_row(&context->device->machine, &l->visited, winner);
    bool is_table = l->store != context->store;
    pthread_mutex_lock(&context->staleness_lock);
    bool is_usable = is_table ? gj_check_table_winner(&context->staleness, &row) == GEMM_JIT_OK
                              : gj_stale_build(&context->staleness, &row) == GJ_CURRENT;
    if (is_table && is_usable && context->mode != GEMM_JIT_MODE_FROZEN)
        is_usable = gj_check_table_invariance(&context->staleness, &row) == GEMM_JIT_OK;
    pthread_mutex_unlock(&context->staleness_lock);
    if (is_table && !is_usable && l->wanted.refusal)
        snprintf(l->wanted.refusal->text, sizeof l->wanted.refusal->text, "the winner in the table %s is not used: %s",
                 gj_store_path(l->store), gemm_jit_last_error());
    return is_usable;
}

// Returns true to end the visit: at a winner that loads, or once no acceptable one can follow.
static bool try_winner(void *user, const gj_winner *winner) {
    lookup *l = user;
    gemm_jit_context *context = l->context;
    bool is_table = l->store != context->store;
    if (!winner->exact && !l->any_range)
        return true;
    gj_binary binary;
    if (!is_wanted(l, winner) || !is_current(l, winner) || !is_safe(l, winner) || !fits_workspace(l, winner->recipe) ||
        !gj_store_find_binary(l->store, &winner->binary, &binary))
        return false;
    gemm_jit_status status = load(l, winner, &binary);
    gj_binary_free(&binary);
    if (status) {
        GJ_WARN(&gj_context_tuner(context)->log, "a winner in %s cannot be used: %s", gj_store_path(l->store),
                gemm_jit_last_error());
        return false;
    }
    l->selection->origin = is_table ? GEMM_JIT_ORIGIN_TABLE : GEMM_JIT_ORIGIN_DATABASE;
    l->selection->microseconds = winner->timing.microseconds;
    l->selection->provisional = winner->timing.provisional;
    l->selection->unsearched = winner->timing.unsearched;
    l->selection->gain = l->wanted.any_valid ? 0 : stored_gain(l, winner);
    return true;
}

static void visit(lookup *l, gj_problem problem) {
    l->visited = problem;
    gj_store_visit_winners(l->store, &l->context->device->machine, &problem, try_winner, l);
}

// Under a limit on workspace, the winner found without one is the best there is, if it fits.
static bool look_in(void *user, gj_store *store) {
    lookup *l = user;
    gj_problem unlimited = l->sought;
    unlimited.workspace_limit = GJ_UNLIMITED;
    l->store = store;
    visit(l, l->sought);
    if (!l->selection && l->sought.workspace_limit != GJ_UNLIMITED)
        visit(l, unlimited);
    return l->selection != NULL;
}

// Bit 0 of `flips` turns B's constant flag over, and bit 1 A's.
static bool look_everywhere(lookup *l, int flips) {
    l->sought = *l->problem;
    l->sought.format[GJ_B].constant ^= flips & 1;
    l->sought.format[GJ_A].constant ^= flips >> 1;
    return gj_tables_visit(l->context, look_in, l) || look_in(l, l->context->store);
}

gj_selection *gj_find_stored(gemm_jit_context *context, const gj_dispatch_entry *entry, gj_wanted wanted) {
    gj_problem problem = gj_entry_problem(entry);
    lookup l = {.context = context,
                .problem = &problem,
                .wanted = wanted,
                .is_for_others = wanted.any_valid || entry->demand.is_typical};
    if (!wanted.any_valid)
        atomic_fetch_add(&context->database_hits, look_everywhere(&l, 0));
    // The right range of m matters more than the right flags.
    for (int attempt = 1; wanted.any_valid && attempt < 8 && !l.selection; attempt++) {
        l.any_range = attempt >= 4;
        look_everywhere(&l, attempt % 4);
    }
    if (!l.selection)
        return NULL;
    if (wanted.any_valid)
        l.selection->origin = GEMM_JIT_ORIGIN_NEAREST;
    l.selection->owner = wanted.any_valid && wanted.only_verified ? NULL : entry;
    gj_selection_finish(l.selection, l.is_verified);
    return l.selection;
}

void gj_warn_of_refusal(gemm_jit_context *context, const gj_dispatch_entry *entry, const gj_refusal *refusal) {
    gj_problem problem = gj_entry_problem(entry);
    if (refusal->text[0])
        GJ_WARN(&context->log, "%s: %s", gj_problem_format(&problem).text, refusal->text);
}
