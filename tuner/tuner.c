// The search: which candidates to try next, and when to stop.
#include "tuner/tuner.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/problem/problem_text.h"
#include "device/rival/rival.h"
#include "tuner/relay.h"
#include "tuner/rounds.h"
#include "tuner/staleness.h"
#include "tuner/timed_rival.h"

enum {
    MOST_GUESSES = 2,  // from stored winners
    MOST_ATTEMPTS = 8, // at finding one right kernel, when there is no budget or it has run out
    LEADERS = 3,       // whose neighbours are tried
    FIRST_ROUND = 14,  // candidates at most, until we know what one costs
    SMALLEST_ROUND = 2,
    LARGEST_ROUND = 96
};

static const double FINAL_SHARE = 0.12; // of the budget
static const double HEAVY_FINAL_SHARE = 0.35;
static const double LONGEST_FINAL = 1.5;   // seconds
static const double WALKING_SHARE = 0.35;  // of the budget, after which the leaders' neighbours go first
static const double REFINING_SHARE = 0.15; // of the budget, that they get if the rounds left them none
static const double HOPELESS = 2.5;        // times the best prediction
static const double FULL_BUDGET = 3, FULL_SWEEP_BUDGET = 1; // seconds; a winner from less is provisional
static const double RACE_SECONDS = 0.03;                    // of turns, where there is no search
static const double OUT_OF_REACH = 1.1; // times the best on record, beyond which a time on record is not taken again

typedef struct queue {
    gj_ranking ranking;
    size_t next;
} queue;

typedef struct search {
    gj_candidates candidates;
    queue ranked, neighbours;
    gj_search_request request;
    double start;
    double seconds_each; // to verify and time one candidate
    size_t guesses;
    bool was_stopped, awaits_sweep;
} search;

static gemm_jit_status rank(search *s, bool refinements) {
    gj_audience audience = s->request.risks_unproven ? GJ_FOR_SWEEP : GJ_FOR_APPLICATION;
    return gj_generator_rank_for(s->candidates.generator, audience, refinements, &s->ranked.ranking);
}

// A stale winner, or that of another device or a nearby m, is a good first guess.
static bool add_guess(void *user, const gj_winner *winner) {
    search *s = user;
    if (!gj_candidates_find(&s->candidates, winner->variant) &&
        gj_candidates_add(&s->candidates, winner->variant, true))
        GJ_INFORM(&s->candidates.tuner->log, "a stored variant is of no use here: %s", gemm_jit_last_error());
    return ++s->guesses == MOST_GUESSES;
}

static const gj_ranked *next_untried(const search *s, queue *q) {
    while (q->next < q->ranking.count) {
        const gj_ranked *item = &q->ranking.items[q->next++];
        if (item->microseconds <= s->ranked.ranking.items[0].microseconds * HOPELESS &&
            !gj_candidates_find(&s->candidates, item->variant.text))
            return item;
    }
    return NULL;
}

// Sets `item` to NULL when no leader has a neighbour left. A new leader's go ahead of an old one's.
static gemm_jit_status next_neighbour(search *s, bool round_begins, const gj_ranked **item) {
    gj_candidate *leaders[LEADERS];
    size_t count = gj_candidates_best(&s->candidates, leaders, LEADERS);
    *item = round_begins ? NULL : next_untried(s, &s->neighbours);
    for (size_t i = 0; i < count && !*item; i++) {
        if (leaders[i]->explored || (leaders[i]->is_unproven && !s->request.risks_unproven))
            continue;
        free(s->neighbours.ranking.items);
        s->neighbours.next = 0;
        GJ_TRY(gj_generator_neighbours(s->candidates.generator, leaders[i]->variant.text, &s->neighbours.ranking));
        *item = next_untried(s, &s->neighbours);
        leaders[i]->explored = !*item;
    }
    return GEMM_JIT_OK;
}

// Adds as many candidates as can be compiled together and tried in the time left.
static gemm_jit_status fill_round(search *s, double deadline) {
    gj_candidates *candidates = &s->candidates;
    double left = deadline - gj_tuning_clock(), compile_seconds = candidates->builds.compile_seconds;
    gj_candidate *leader;
    // Until one has been found right, each round is a first one.
    bool first = !gj_candidates_best(candidates, &leader, 1);
    bool walking = gj_tuning_clock() - s->start > s->request.budget * WALKING_SHARE;
    size_t batches = first ? 1 : left < compile_seconds ? 0 : 1 + (size_t)fmin(left / (8 * compile_seconds + 1), 4);
    size_t most_builds = batches * (size_t)candidates->tuner->threads;
    size_t most = first ? FIRST_ROUND : (size_t)fmax(fmin(left / 3 / s->seconds_each, LARGEST_ROUND), SMALLEST_ROUND);

    // Known faults take no place, or a sweep that follows one full of them would try nothing new.
    for (size_t added = 0; added < most;) {
        const gj_ranked *item = NULL;
        if (walking && !first)
            GJ_TRY(next_neighbour(s, added == 0, &item));
        if (!item)
            item = next_untried(s, &s->ranked);
        if (!item && !walking && !first)
            GJ_TRY(next_neighbour(s, added == 0, &item));
        if (!item)
            break;
        GJ_TRY(gj_candidates_add(candidates, item->variant.text, batches > 0));
        added += !gj_candidate_has_failed_before(candidates->items[candidates->count - 1]);
        if (batches > 0 && candidates->builds.waiting >= most_builds)
            break;
    }
    return GEMM_JIT_OK;
}

static bool is_stopped(const search *s) {
    const gj_watch *watch = s->candidates.tuner->watch;
    return watch && atomic_load(&watch->stop);
}

// Compiling the first round can use up a short budget. Neighbours that share a binary cost only their turns.
static gemm_jit_status refine_without_compiling(search *s, double deadline) {
    gj_candidates *candidates = &s->candidates;
    size_t most = (size_t)fmin(s->request.budget * REFINING_SHARE / s->seconds_each, LARGEST_ROUND), added = 0;
    for (bool round_begins = true; added < most; round_begins = false) {
        const gj_ranked *item;
        GJ_TRY(next_neighbour(s, round_begins, &item));
        if (!item)
            break;
        GJ_TRY(gj_candidates_add(candidates, item->variant.text, false));
        added += candidates->items[candidates->count - 1]->state != GJ_DROPPED;
    }
    if (added == 0)
        return GEMM_JIT_OK;
    GJ_TRY(gj_candidates_prepare(candidates));
    return gj_candidates_run_round(candidates, deadline);
}

static gemm_jit_status run_rounds(search *s) {
    gj_candidates *candidates = &s->candidates;
    const gj_tuner *tuner = candidates->tuner;
    bool heavy = gj_candidates_are_heavy(candidates);
    double deadline = s->start + s->request.budget -
                      fmin(s->request.budget * (heavy ? HEAVY_FINAL_SHARE : FINAL_SHARE), LONGEST_FINAL);
    gj_store_visit_winners(tuner->store, &tuner->device->machine, &candidates->problem, add_guess, s);
    do {
        GJ_TRY(fill_round(s, deadline));
        size_t count = candidates->count - candidates->timed_count;
        if (count == 0)
            break;
        GJ_TRY(gj_builds_compile(&candidates->builds));
        double start = gj_tuning_clock();
        GJ_TRY(gj_candidates_prepare(candidates));
        if (!candidates->timed)
            break;
        GJ_TRY(gj_candidates_run_round(candidates, deadline));
        s->seconds_each = (gj_tuning_clock() - start) / (double)count;
        gj_log_write(&tuner->log, GEMM_JIT_LOG_PROGRESS, "tuning %s: %zu tried in %.1f of %.3g s",
                     gj_problem_format(&candidates->problem).text, candidates->count, gj_tuning_clock() - s->start,
                     s->request.budget);
    } while (gj_tuning_clock() + SMALLEST_ROUND * s->seconds_each < deadline && !is_stopped(s));
    bool lacks_neighbours = s->seconds_each > 0 && !s->neighbours.ranking.items;
    return lacks_neighbours && !is_stopped(s) ? refine_without_compiling(s, deadline) : GEMM_JIT_OK;
}

// Goes down the ranking until a candidate is right.
static gemm_jit_status find_any(search *s, gj_candidate **found) {
    gj_candidates *candidates = &s->candidates;
    s->ranked.next = 0; // the rounds pass over those that look hopeless
    for (int attempt = 0; !gj_candidates_best(candidates, found, 1); attempt++) {
        queue *q = &s->ranked;
        while (q->next < q->ranking.count && gj_candidates_find(candidates, q->ranking.items[q->next].variant.text))
            q->next++;
        if (attempt == MOST_ATTEMPTS || q->next == q->ranking.count)
            return GJ_FAIL(candidates->last_failure, "no kernel for %s could be used; the last was %s",
                           gj_problem_format(&candidates->problem).text, candidates->last_message);
        GJ_TRY(gj_candidates_add(candidates, q->ranking.items[q->next].variant.text, true));
        GJ_TRY(gj_candidates_prepare(candidates));
    }
    return GEMM_JIT_OK;
}

static void save(gj_candidates *candidates, gj_findings findings, bool succeeded) {
    gj_measurement *measurements = malloc((candidates->count + 1) * sizeof *measurements);
    findings.measurements = measurements;
    for (size_t i = 0; measurements && i < candidates->count; i++) {
        const gj_candidate *c = candidates->items[i];
        if (c->state == GJ_WRONG || (succeeded && c->microseconds))
            measurements[findings.measurement_count++] =
                (gj_measurement){c->variant.text, c->kernel_hash, c->microseconds, c->fault[0] ? c->fault : NULL};
    }
    gj_builds_save(&candidates->builds, &candidates->problem, findings, succeeded);
    free(measurements);
}

// An exhaustive search that was stopped has left its times, and need not take those of the slow again.
static gemm_jit_status add_unless_slow(gj_candidates *candidates, const char *variant, double best_on_record) {
    if (gj_candidates_find(candidates, variant))
        return GEMM_JIT_OK;
    GJ_TRY(gj_candidates_add(candidates, variant, true));
    gj_candidate *added = candidates->items[candidates->count - 1];
    const gj_tuner *tuner = candidates->tuner;
    double on_record =
        gj_store_time_of(tuner->store, &tuner->device->machine, &candidates->problem, &added->kernel_hash);
    if (best_on_record && on_record > best_on_record * OUT_OF_REACH)
        added->state = GJ_DROPPED;
    return GEMM_JIT_OK;
}

static gemm_jit_status run_every_variant(search *s) {
    gj_candidates *candidates = &s->candidates;
    const gj_tuner *tuner = candidates->tuner;
    queue *q = &s->ranked;
    free(q->ranking.items);
    q->next = 0;
    GJ_TRY(rank(s, true));
    double best_on_record = gj_store_time_of(tuner->store, &tuner->device->machine, &candidates->problem, NULL);
    while (q->next < q->ranking.count && !is_stopped(s)) {
        save(candidates, (gj_findings){0}, true);
        gj_candidates_keep_finalists(candidates);
        for (int added = 0; added < LARGEST_ROUND && q->next < q->ranking.count; added++)
            GJ_TRY(add_unless_slow(candidates, q->ranking.items[q->next++].variant.text, best_on_record));
        GJ_TRY(gj_candidates_prepare(candidates));
        GJ_TRY(gj_candidates_run_round(candidates, INFINITY));
        gj_log_write(&tuner->log, GEMM_JIT_LOG_PROGRESS, "tuning %s: %zu of %zu tried",
                     gj_problem_format(&candidates->problem).text, q->next, q->ranking.count);
    }
    return GEMM_JIT_OK;
}

// With no budget.
static gemm_jit_status take_first_right(search *s, gj_final *final) {
    gj_candidates *candidates = &s->candidates;
    if (s->request.variant) {
        GJ_TRY(gj_candidates_add(candidates, s->request.variant, true));
        if (candidates->items[0]->is_unproven && s->request.risks_unproven && !candidates->tuner->watch)
            GJ_WARN(&candidates->tuner->log, "%s is of an unproven main loop, and may hang or crash this process",
                    candidates->items[0]->variant.text);
        GJ_TRY(gj_candidates_prepare(candidates));
    } else if (s->request.general) {
        GJ_TRY(gj_generator_rank_general(candidates->generator, &s->ranked.ranking));
    } else {
        GJ_TRY(rank(s, false));
    }
    GJ_TRY(find_any(s, &final->winner));
    if (!candidates->timed)
        return GEMM_JIT_OK;
    candidates->first_choice = final->winner->variant;
    return gj_candidates_run_final(candidates, gj_tuning_clock() + RACE_SECONDS, true, final);
}

static gemm_jit_status run_search(search *s, gj_final *final) {
    gj_candidates *candidates = &s->candidates;
    GJ_TRY(rank(s, false));
    candidates->first_choice = s->ranked.ranking.items[0].variant;
    gemm_jit_status status = run_rounds(s);
    if (!status && candidates->timed && s->request.exhaustive)
        status = run_every_variant(s);
    if (status != GEMM_JIT_OUT_OF_MEMORY)
        GJ_TRY(status);
    GJ_TRY(find_any(s, &final->winner));
    s->was_stopped = is_stopped(s);
    if (status || !candidates->timed || s->was_stopped)
        return GEMM_JIT_OK;
    // The final gets its share even if a round ran over.
    double least = s->request.exhaustive ? LONGEST_FINAL : fmin(s->request.budget * FINAL_SHARE, 0.3);
    double deadline = fmax(s->start + s->request.budget, gj_tuning_clock() + least);
    status = gj_candidates_run_final(candidates, deadline, s->request.races, final);
    return status == GEMM_JIT_OUT_OF_MEMORY ? GEMM_JIT_OK : status;
}

static gj_timing timing_of(const search *s, const gj_candidate *best, gj_conditions conditions) {
    const gj_candidates *candidates = &s->candidates;
    if (!best->microseconds || s->was_stopped)
        return (gj_timing){0};
    // A time taken on a slice stands for the whole.
    double whole = 1 / gj_candidates_timed_share(candidates);
    const gj_candidate *untuned = gj_candidates_find(candidates, candidates->first_choice.text);
    gj_timing timing = {.microseconds = best->microseconds * whole,
                        .untuned_microseconds = untuned ? untuned->microseconds * whole : 0,
                        .budget = s->request.exhaustive ? GJ_EXHAUSTIVE_BUDGET : s->request.budget,
                        .kernel = best->kernel_hash,
                        .templates = candidates->tuner->templates->hash};
    // A sweep with the same budget would do no better on another try, unless the device was busy.
    // The background's budget is the device's time alone, as a sweep's nearly is.
    bool is_full = timing.budget >= (gj_in_background() ? FULL_SWEEP_BUDGET : FULL_BUDGET);
    bool counts = s->request.in_sweep ? conditions != GJ_BUSY : conditions == GJ_STEADY && is_full;
    timing.unsearched = s->request.budget == 0 && !s->request.variant;
    timing.budget = counts && !s->awaits_sweep ? timing.budget : 0;
    timing.provisional = timing.budget < FULL_SWEEP_BUDGET;
    return timing;
}

// Stores what was found, and hands the winner's binary and recipe over.
static void conclude(search *s, const gj_final *final, gj_choice *choice) {
    gj_candidates *candidates = &s->candidates;
    gj_candidate *best = final->winner;
    *choice = (gj_choice){.variant = best->variant,
                          .recipe = best->recipe,
                          .binary = best->build->binary,
                          .timing = timing_of(s, best, final->conditions),
                          .gain = final->gain,
                          .is_verified = candidates->verifies,
                          .device_was_busy = final->conditions == GJ_BUSY,
                          .awaits_sweep = s->awaits_sweep};
    gj_winner winner = {.m = candidates->problem.m, .timing = choice->timing};
    memcpy(winner.variant, best->variant.text, sizeof winner.variant);
    bool storable = winner.timing.microseconds && !s->request.variant &&
                    gj_winner_set_build(&winner, candidates->tuner->templates, best->compiler, &choice->binary.id,
                                        best->recipe) == GEMM_JIT_OK;
    memcpy(winner.timing.compiler, winner.compiler_identity, sizeof winner.timing.compiler);
    best->build->is_new |= storable; // a store may have let go of it while no winner used it
    gj_comparison comparison = {winner.m, winner.timing.microseconds, winner.timing.microseconds * choice->gain, ""};
    if (choice->gain)
        snprintf(comparison.vendor, sizeof comparison.vendor, "%s", gj_rival_name(candidates->tuner->device->backend));
    save(candidates,
         (gj_findings){.winner = storable ? &winner : NULL,
                       .comparison = choice->gain && !choice->device_was_busy ? &comparison : NULL},
         true);
    best->recipe = NULL;
    best->build->binary.code = NULL;
}

static bool copy_timed_kernel(void *user, const gj_winner *winner) {
    if (winner->exact)
        *(gj_hash *)user = winner->timing.kernel;
    return true;
}

// Only a sweep times a kernel of an unproven main loop for the first time, so the winner's has been through one.
static gemm_jit_status withhold_unproven(search *s) {
    gj_candidates *candidates = &s->candidates;
    const gj_tuner *tuner = candidates->tuner;
    gj_loop_name loop;
    GJ_TRY(gj_generator_unproven_loop(candidates->generator, &loop));
    s->awaits_sweep = *loop.text && !s->request.variant;
    if (s->request.proven)
        candidates->proven = *s->request.proven;
    else if (*loop.text)
        gj_store_visit_winners(tuner->store, &tuner->device->machine, &candidates->problem, copy_timed_kernel,
                               &candidates->proven);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_tuner_choose(gj_tuner *tuner, const gj_problem *problem, gj_search_request request,
                                gj_choice *choice) {
    search *s = calloc(1, sizeof *s);
    if (!s)
        return GJ_FAIL_MEMORY();
    s->start = gj_tuning_clock();
    s->request = request;
    s->request.races = request.races && gj_timed_rival_takes(tuner->device->backend, problem) == GEMM_JIT_OK;
    gj_final final = {.conditions = GJ_UNSTEADY};
    gemm_jit_status status =
        gj_candidates_open(tuner, problem, !request.unverified, request.budget > 0 || s->request.races, &s->candidates);
    s->candidates.must_verify = request.must_verify;
    s->candidates.risks_unproven = request.risks_unproven;
    if (!status && !request.risks_unproven)
        status = withhold_unproven(s);
    if (!status)
        status = request.budget > 0 && !request.variant ? run_search(s, &final) : take_first_right(s, &final);
    char message[GJ_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", gemm_jit_last_error());
    if (status)
        save(&s->candidates, (gj_findings){0}, false);
    else
        conclude(s, &final, choice);
    gj_candidates_close(&s->candidates);
    free(s->ranked.ranking.items);
    free(s->neighbours.ranking.items);
    free(s);
    return status ? GJ_FAIL(status, "%s", message) : GEMM_JIT_OK;
}
