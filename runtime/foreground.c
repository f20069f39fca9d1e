#include "runtime/foreground.h"

#include <math.h>

#include "core/problem/problem_text.h"
#include "core/util/system.h"
#include "runtime/making.h"
#include "runtime/stand_in.h"
#include "runtime/stored.h"
#include "runtime/substitute.h"

static const double CLAIM_PATIENCE = 10; // seconds beyond the budget to wait for another process's tuning

gj_selection *gj_borrow_unlimited(gemm_jit_context *context, const gj_dispatch_entry *entry, gemm_jit_tier least) {
    if (entry->key.workspace_limit == GJ_UNLIMITED)
        return NULL;
    gj_problem key = entry->key;
    key.workspace_limit = GJ_UNLIMITED;
    const gj_dispatch_entry *unlimited = gj_dispatch_find(&context->dispatch, &key);
    const gj_selection *held = unlimited ? atomic_load(&unlimited->current) : NULL;
    if (!held || held->owner != unlimited || held->capture_only || gj_tier_of(unlimited, held) < least ||
        !gj_recipe_fits(&held->kernel.recipe, &entry->key, context->device))
        return NULL;
    gj_selection *copy = gj_selections_copy(&context->selections, held);
    if (copy)
        copy->owner = entry;
    return copy;
}

// The mode's or the occasion's, whatever is left of the total budget.
static bool is_for_tuning(const gemm_jit_context *context, gj_request request) {
    bool by_mode = request.occasion == GJ_WARM_UP
                       ? context->mode == GEMM_JIT_MODE_BACKGROUND || context->mode == GEMM_JIT_MODE_TUNE
                       : request.occasion == GJ_ORDINARY_CALL && context->mode == GEMM_JIT_MODE_TUNE;
    return !context->variant && (by_mode || request.occasion == GJ_RETUNE);
}

static bool may_search(gemm_jit_context *context, gj_request request) {
    return is_for_tuning(context, request) &&
           (request.occasion == GJ_RETUNE || atomic_load(&context->seconds_left) > 0);
}

static gemm_jit_status tune(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                            gj_selection **made) {
    bool afresh = request.occasion == GJ_RETUNE;
    gj_problem problem = gj_entry_problem(entry);
    int claim = gj_store_claim(context->store, &context->device->machine, &problem, context->budget + CLAIM_PATIENCE);
    // Another process may just have tuned it.
    *made = afresh ? NULL : gj_find_stored(context, entry, (gj_wanted){.only_searched = true});
    double start = gj_now(), left = atomic_load(&context->seconds_left);
    gj_search_request search = {.budget = afresh ? context->budget : fmin(context->budget, left),
                                .races = request.may_decline || atomic_load(&entry->demand.wants_outcome)};
    gemm_jit_status status = *made ? GEMM_JIT_OK : gj_make_own(context, entry, search, made);
    atomic_store(&context->seconds_left, left - (gj_now() - start));
    gj_store_drop_claim(claim);
    return status;
}

// At the limit on modules a search is in vain, since its winner could not be loaded.
static gemm_jit_status use_loaded_binary(gemm_jit_context *context, gj_dispatch_entry *entry, bool in_capture,
                                         gj_selection **made) {
    gj_variant variant;
    gj_problem problem = gj_entry_problem(entry);
    GJ_TRY(gj_find_substitute(context, &problem, &variant));
    GJ_WARN(&context->log, "%s is not tuned, as the context has reached GEMM_JIT_MODULE_LIMIT",
            gj_problem_format(&problem).text);
    return gj_make_own(context, entry, (gj_search_request){.unverified = in_capture, .variant = variant.text}, made);
}

static gemm_jit_status make_kernel(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                                   gj_selection **made) {
    bool in_capture = request.occasion == GJ_CAPTURED_CALL, afresh = request.occasion == GJ_RETUNE;
    *made = afresh || context->variant ? NULL : gj_rebuild_winner(context, entry, in_capture);
    if (*made)
        return GEMM_JIT_OK;
    if (!context->variant && gj_modules_check_room(&context->selections.modules, 1))
        return afresh ? GEMM_JIT_OUT_OF_MEMORY : use_loaded_binary(context, entry, in_capture, made);
    if (may_search(context, request))
        return tune(context, entry, request, made);
    gj_search_request first_right = {
        .unverified = in_capture, .variant = context->variant, .risks_unproven = context->variant != NULL};
    return gj_make_own(context, entry, first_right, made);
}

static gemm_jit_status find_nearest(gemm_jit_context *context, gj_dispatch_entry *entry, gj_wanted wanted,
                                    bool may_decline, const gj_selection **found) {
    gj_problem problem = gj_entry_problem(entry);
    gj_record_miss(context, entry);
    wanted.any_valid = true;
    *found = gj_find_stored(context, entry, wanted);
    if (!*found && !may_decline)
        GJ_TRY(gj_provide_stand_in(context, &problem, wanted.in_capture, found));
    if (*found)
        return GEMM_JIT_OK;
    GJ_TRY(gj_modules_check_room(&context->selections.modules, 1));
    if (wanted.refusal->text[0])
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "frozen mode has no kernel for %s, as %s", gj_problem_format(&problem).text,
                       wanted.refusal->text);
    return GJ_FAIL(GEMM_JIT_NOT_TUNED, "frozen mode has no stored kernel for this problem; `gemm-jit run %s` tunes it",
                   gj_problem_format(&problem).text);
}

static gemm_jit_status find_or_make(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                                    const gj_selection **made) {
    bool frozen = context->mode == GEMM_JIT_MODE_FROZEN, afresh = request.occasion == GJ_RETUNE;
    if (frozen && (afresh || context->variant))
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "frozen mode never compiles, so it cannot retune or force a variant");
    gj_refusal refusal = {""};
    gj_wanted wanted = {.only_searched = may_search(context, request),
                        .in_capture = request.occasion == GJ_CAPTURED_CALL,
                        .refusal = &refusal};
    bool outgrows_predicted = wanted.only_searched && context->mode == GEMM_JIT_MODE_BACKGROUND;
    *made =
        afresh ? NULL
               : gj_borrow_unlimited(context, entry, outgrows_predicted ? GEMM_JIT_TIER_TUNED : GEMM_JIT_TIER_STAND_IN);
    if (!*made && !afresh && !context->variant)
        *made = gj_find_stored(context, entry, wanted);
    if (*made)
        return GEMM_JIT_OK;
    gj_warn_of_refusal(context, entry, &refusal);
    if (frozen)
        return find_nearest(context, entry, wanted, request.may_decline, made);
    gj_selection *own = NULL;
    if (!wanted.in_capture) // which runs nothing on the device
        gj_context_take_device(context);
    gemm_jit_status status = make_kernel(context, entry, request, &own);
    if (!wanted.in_capture)
        gj_context_give_device_back(context);
    *made = own;
    return status;
}

// In the other modes a problem keeps the kernel that it has, and so its bits.
static bool keeps(gemm_jit_context *context, const gj_dispatch_entry *entry, const gj_selection *current,
                  gj_request request) {
    if (!current || current->owner != entry || current->capture_only || request.occasion == GJ_RETUNE)
        return false;
    return context->mode != GEMM_JIT_MODE_BACKGROUND || gj_tier_of(entry, current) == GEMM_JIT_TIER_TUNED ||
           !may_search(context, request);
}

gemm_jit_status gj_choose_in_foreground(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                                        const gj_selection **chosen) {
    gj_selection *made;
    *chosen = atomic_load(&entry->current);
    if (!keeps(context, entry, *chosen, request))
        GJ_TRY(find_or_make(context, entry, request, chosen));
    if (!request.may_decline || (*chosen)->gain || !is_for_tuning(context, request) || !gj_has_rival(context, entry))
        return GEMM_JIT_OK;
    gj_context_take_device(context);
    gemm_jit_status status = gj_race(context, entry, *chosen, &made);
    gj_context_give_device_back(context);
    if (!status) {
        *chosen = made;
    } else if (status != GEMM_JIT_DEVICE_ERROR) {
        GJ_WARN(&context->log, "the vendor's library could not be timed: %s", gemm_jit_last_error());
        atomic_store(&entry->has_no_rival, true);
    }
    return status == GEMM_JIT_DEVICE_ERROR ? status : GEMM_JIT_OK;
}
