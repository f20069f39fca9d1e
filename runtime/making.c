#include "runtime/making.h"

#include "core/problem/problem_text.h"
#include "tuner/relay.h"
#include "tuner/timed_rival.h"

void gj_record_miss(gemm_jit_context *context, gj_dispatch_entry *entry) {
    if (atomic_exchange(&entry->is_recorded, true))
        return;
    gj_problem problem = gj_entry_problem(entry);
    atomic_fetch_add(&context->misses, 1);
    GJ_INFORM(&context->log, "miss: %s", gj_problem_format(&problem).text);
    gj_store_add_misses(context->store, &context->device->machine, &problem, 1);
}

const gj_selection *gj_install(gemm_jit_context *context, gj_dispatch_entry *entry, const gj_selection *selection,
                               bool replaces) {
    if (selection == atomic_load(&entry->current))
        return selection;
    if (replaces)
        atomic_store(&entry->current, selection);
    const gj_selection *current = gj_entry_promote(entry, selection);
    if (current != selection || selection == &gj_no_kernel || !context->log.callback)
        return current;
    gj_problem problem = gj_entry_problem(entry);
    gj_problem_text text = gj_problem_format(&problem);
    GJ_INFORM(&context->log, "%s runs %s (%s)", text.text, selection->variant.text,
              gj_origin_name(gj_origin_of(entry, selection)));
    if (gj_gain_of(entry, selection))
        GJ_INFORM(&context->log, "%s is %.2f times as fast as the vendor's library", text.text, selection->gain);
    return current;
}

typedef struct question {
    const gj_backend *backend;
    const gj_problem *problem;
} question;

static gemm_jit_status ask_rival(void *user) {
    const question *asked = user;
    return gj_timed_rival_takes(asked->backend, asked->problem);
}

bool gj_has_rival(gemm_jit_context *context, gj_dispatch_entry *entry) {
    if (atomic_load(&entry->has_no_rival))
        return false;
    gj_problem problem = gj_entry_problem(entry);
    question asked = {context->device->backend, &problem};
    // A BLAS starts threads as it is loaded, which must not inherit the background's low priority.
    if ((asked.backend->is_host ? gj_on_device(context->device, NULL, ask_rival, &asked) : ask_rival(&asked)) ==
        GEMM_JIT_UNSUPPORTED) {
        GJ_INFORM(&context->log, "%s has no rival to be timed against: %s", gj_problem_format(&problem).text,
                  gemm_jit_last_error());
        atomic_store(&entry->has_no_rival, true);
    }
    return !atomic_load(&entry->has_no_rival);
}

static void free_choice(gj_choice *choice) {
    gj_binary_free(&choice->binary);
    free(choice->recipe);
}

// Takes the choice.
static gemm_jit_status load_choice(gemm_jit_context *context, const gj_problem *problem, gj_choice *choice,
                                   gj_selection **made) {
    gj_kernel_source source = {problem, choice->variant.text, &choice->binary, choice->recipe};
    gemm_jit_status status = gj_selections_load(&context->selections, context->device, source, made);
    free_choice(choice);
    GJ_TRY(status);
    (*made)->microseconds = choice->timing.microseconds;
    (*made)->provisional = choice->timing.provisional;
    (*made)->gain = choice->gain;
    (*made)->awaits_sweep = choice->awaits_sweep;
    return GEMM_JIT_OK;
}

// In background mode no kernel goes unverified, not even when the device has no memory left.
static gemm_jit_status choose(gemm_jit_context *context, const gj_problem *problem, gj_search_request request,
                              gj_choice *choice) {
    request.must_verify = context->mode == GEMM_JIT_MODE_BACKGROUND;
    gj_tuner *tuner = request.budget > 0 && !gj_in_background() ? &context->tuner : gj_context_tuner(context);
    gemm_jit_status status = gj_tuner_choose(tuner, problem, request, choice);
    if (status != GEMM_JIT_OUT_OF_MEMORY || !request.must_verify || request.unverified || gj_in_background() ||
        (request.races && !request.budget))
        return status;
    GJ_WARN(&context->log, "%s is verified in host memory, and not timed: %s", gj_problem_format(problem).text,
            gemm_jit_last_error());
    request.budget = 0;
    request.races = false;
    context->device->backend->release_fixed(false, context->reserve);
    context->reserve = NULL;
    context->device->tunes_in_host_memory = true;
    status = gj_tuner_choose(&context->brief_tuner, problem, request, choice);
    context->device->tunes_in_host_memory = false;
    return status;
}

gemm_jit_status gj_make_selection(gemm_jit_context *context, const gj_problem *problem, const gj_dispatch_entry *owner,
                                  gj_search_request request, gj_selection **made) {
    gj_choice choice;
    GJ_TRY(choose(context, problem, request, &choice));
    bool is_tuned = choice.timing.microseconds && request.budget > 0;
    atomic_fetch_add(&context->tunings, is_tuned);
    GJ_TRY(load_choice(context, problem, &choice, made));
    gj_selection *selection = *made;
    selection->owner = owner;
    selection->capture_only = request.unverified;
    selection->origin = context->variant  ? GEMM_JIT_ORIGIN_FORCED
                        : request.general ? GEMM_JIT_ORIGIN_STAND_IN
                        : is_tuned        ? GEMM_JIT_ORIGIN_TUNED
                                          : GEMM_JIT_ORIGIN_PREDICTED;
    gj_selection_finish(selection, choice.is_verified);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_make_own(gemm_jit_context *context, gj_dispatch_entry *entry, gj_search_request request,
                            gj_selection **made) {
    gj_problem problem = gj_entry_problem(entry);
    GJ_TRY(gj_make_selection(context, &problem, entry, request, made));
    if (((*made)->origin == GEMM_JIT_ORIGIN_PREDICTED || (*made)->awaits_sweep) && !entry->demand.is_typical)
        gj_record_miss(context, entry);
    if (request.races && (*made)->microseconds && !(*made)->gain)
        atomic_store(&entry->has_no_rival, true);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_race(gemm_jit_context *context, gj_dispatch_entry *entry, const gj_selection *own,
                        gj_selection **raced) {
    if (own->origin == GEMM_JIT_ORIGIN_PREDICTED) // which must be stored, for its outcome to be of use to others
        return gj_make_own(context, entry, (gj_search_request){.races = true}, raced);
    gj_choice choice;
    gj_problem problem = gj_entry_problem(entry);
    gj_search_request request = {.variant = own->variant.text, .races = true, .proven = &own->kernel_hash};
    GJ_TRY(choose(context, &problem, request, &choice));
    free_choice(&choice);
    *raced = gj_selections_copy(&context->selections, own);
    if (!*raced)
        return GJ_FAIL_MEMORY();
    (*raced)->gain = choice.gain;
    if (!own->microseconds)
        (*raced)->microseconds = choice.timing.microseconds;
    if (!choice.gain)
        atomic_store(&entry->has_no_rival, true);
    return GEMM_JIT_OK;
}

static bool copy_unbuilt(void *user, const gj_winner *winner) {
    if (winner->exact && (winner->pinned || !winner->recipe))
        *(gj_winner *)user = *winner;
    return true;
}

gj_selection *gj_rebuild_winner(gemm_jit_context *context, const gj_dispatch_entry *entry, bool in_capture) {
    const gj_machine *machine = &context->device->machine;
    gj_problem problem = gj_entry_problem(entry);
    gj_winner winner = {0};
    gj_choice choice;
    gj_selection *selection;
    gj_store_visit_winners(context->store, machine, &problem, copy_unbuilt, &winner);
    if (!winner.exact)
        return NULL;
    gj_search_request request = {.unverified = in_capture, .variant = winner.variant, .proven = &winner.timing.kernel};
    gj_winner_row row = gj_visited_row(machine, &problem, &winner); // staleness is judged at the winner's own m
    if (choose(context, &row.problem, request, &choice)) {
        GJ_WARN(&gj_context_tuner(context)->log, "a stored winner cannot be built: %s", gemm_jit_last_error());
        return NULL;
    }
    const gj_binary *binary = &choice.binary;
    if (!gj_winner_set_build(&winner, &context->templates, winner.compiler, &binary->id, choice.recipe))
        gj_store_save(context->store, machine, &problem, &(gj_findings){&binary, 1, .winner = &winner});
    choice.timing = winner.timing;
    choice.gain = gj_store_gain(context->store, &row.machine, &problem, winner.created);
    if (load_choice(context, &row.problem, &choice, &selection))
        return NULL;
    selection->owner = entry;
    selection->capture_only = in_capture;
    selection->unsearched = winner.timing.unsearched;
    selection->origin = GEMM_JIT_ORIGIN_DATABASE;
    gj_selection_finish(selection, choice.is_verified);
    atomic_fetch_add(&context->database_hits, 1);
    return selection;
}
