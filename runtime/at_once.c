#include "runtime/at_once.h"

#include "core/problem/problem_text.h"
#include "runtime/foreground.h"
#include "runtime/making.h"
#include "runtime/stand_in.h"
#include "runtime/stored.h"
#include "runtime/tables.h"

enum {
    MOST_HOT_MISSES = 4096 // of one context, which may meet no shape twice
};

static const double STORE_PATIENCE = 0.02; // seconds, after which looking in the database is left to the background

static bool store_answers_soon(gemm_jit_context *context) {
    bool is_free = gj_store_hold(context->store, STORE_PATIENCE);
    if (is_free)
        gj_store_release(context->store);
    return is_free;
}

void gj_note_hot_miss(gemm_jit_context *context, gj_dispatch_entry *entry, const gj_selection *selection,
                      gj_request request) {
    bool is_final = gj_tier_of(entry, selection) == GEMM_JIT_TIER_TUNED && (!request.may_decline || selection->gain);
    if (is_final || atomic_load(&entry->is_recorded) || (request.may_decline && atomic_load(&entry->has_no_rival)) ||
        atomic_load(&context->misses) >= MOST_HOT_MISSES)
        return;
    gj_record_miss(context, entry);
    if (!request.may_decline && gj_tier_of(entry, selection) == GEMM_JIT_TIER_STAND_IN &&
        !atomic_exchange(&context->has_captured_stand_in, true)) {
        gj_problem problem = gj_entry_problem(entry);
        GJ_WARN(&context->log,
                "a graph holds a stand-in for %s, which may be several times slower than a tuned kernel; warm up "
                "before capturing",
                gj_problem_format(&problem).text);
    }
}

static const gj_selection *find_own(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                                    bool reads_store) {
    const gj_selection *own = atomic_load(&entry->current);
    bool in_capture = request.occasion == GJ_CAPTURED_CALL;
    if (own && own->owner == entry && (in_capture || !own->capture_only))
        return own;
    own = gj_borrow_unlimited(context, entry, GEMM_JIT_TIER_PREDICTED);
    if (own || !reads_store)
        return own;
    gj_refusal refusal = {""};
    own = gj_find_stored(
        context, entry,
        (gj_wanted){.only_verified = request.may_decline, .in_capture = in_capture, .refusal = &refusal});
    if (!own)
        gj_warn_of_refusal(context, entry, &refusal);
    return own;
}

gemm_jit_status gj_choose_at_once(gemm_jit_context *context, gj_dispatch_entry *entry, gj_request request,
                                  const gj_selection **chosen) {
    bool in_capture = request.occasion == GJ_CAPTURED_CALL;
    if (request.is_fixed && !request.may_decline) // a stand-in depends on what happens to be loaded
        return gj_choose_in_foreground(context, entry, request, chosen);

    bool reads_store =
        in_capture || request.is_fixed || (gj_may_be_stored(context, &entry->key) && store_answers_soon(context));
    *chosen = find_own(context, entry, request, reads_store);
    if (!*chosen && request.may_decline)
        *chosen = &gj_no_kernel;
    if (*chosen)
        return GEMM_JIT_OK;

    gj_problem problem = gj_entry_problem(entry);
    if (reads_store) // which loads the winner of the nearest m, to be considered with all the others
        gj_find_stored(context, entry, (gj_wanted){.any_valid = true, .only_verified = true});
    gemm_jit_status status = gj_provide_stand_in(context, &problem, in_capture, chosen);
    if (*chosen && !status)
        gj_background_note_newcomer(&context->background, &problem);
    bool cannot_be_general = status ? status == GEMM_JIT_UNSUPPORTED || status == GEMM_JIT_INVALID_ARGUMENT : !*chosen;
    return cannot_be_general ? gj_choose_in_foreground(context, entry, request, chosen) : status;
}
