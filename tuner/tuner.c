// The search: which candidates to try next, and when to stop.
#include "tuner/tuner.h"

#include <math.h>
#include <stdio.h>

#include "codegen/compiler.h"
#include "core/problem_text.h"
#include "core/system.h"
#include "tuner/field.h"

enum {
    MOST_GUESSES = 2,  // from stored winners
    MOST_ATTEMPTS = 8, // at finding one right kernel, when there is no budget or it has run out
    LEADERS = 3,       // whose neighbours are tried
    FIRST_ROUND = 24,  // candidates at most, until we know what one costs
    LARGEST_ROUND = 96
};

static const double FINAL_SHARE = 0.12; // of the budget
// A product of so many multiply-adds meets a GPU's power limit, under which timings wander. It gets a longer final.
static const double HEAVY_PRODUCT = 0x1p33, HEAVY_FINAL_SHARE = 0.35;
static const double LONGEST_FINAL = 1.5;  // seconds
static const double WALKING_SHARE = 0.35; // of the budget, after which the leaders' neighbours go first
static const double HOPELESS = 2.5;       // times the best prediction
static const double FULL_BUDGET = 3;      // seconds; a winner from less is provisional

typedef struct queue {
    gj_ranking ranking;
    size_t next;
} queue;

typedef struct search {
    gj_field field;
    queue ranked, neighbours;
    double start, budget;
    double seconds_each; // to verify and time one candidate
    size_t guesses;
} search;

// A stale winner, or that of another device or a nearby m, is a good first guess.
static bool enter_guess(void *user, const gj_winner *winner) {
    search *s = user;
    if (!gj_field_has(&s->field, winner->variant) && gj_field_enter(&s->field, winner->variant, true))
        GJ_INFORM(&s->field.tuner->log, "a stored variant is of no use here: %s", gemm_jit_last_error());
    return ++s->guesses == MOST_GUESSES;
}

static const gj_ranked *next_untried(const search *s, queue *q) {
    while (q->next < q->ranking.count) {
        const gj_ranked *item = &q->ranking.items[q->next++];
        if (item->microseconds <= s->ranked.ranking.items[0].microseconds * HOPELESS &&
            !gj_field_has(&s->field, item->variant.text))
            return item;
    }
    return NULL;
}

// Sets `item` to NULL when no leader has a neighbour left. A new leader's go ahead of an old one's.
static gemm_jit_status next_neighbour(search *s, bool round_begins, const gj_ranked **item) {
    gj_candidate *leaders[LEADERS];
    size_t count = gj_field_leaders(&s->field, leaders, LEADERS);
    *item = round_begins ? NULL : next_untried(s, &s->neighbours);
    for (size_t i = 0; i < count && !*item; i++) {
        if (leaders[i]->explored)
            continue;
        free(s->neighbours.ranking.items);
        s->neighbours.next = 0;
        GJ_TRY(gj_generator_neighbours(s->field.generator, leaders[i]->variant.text, &s->neighbours.ranking));
        *item = next_untried(s, &s->neighbours);
        leaders[i]->explored = !*item;
    }
    return GEMM_JIT_OK;
}

// Enters as many candidates as can be compiled together and tried in the time left.
static gemm_jit_status fill_round(search *s, double deadline) {
    gj_field *field = &s->field;
    double left = deadline - gj_now(), compile_seconds = field->builds.compile_seconds;
    bool first = field->raced == 0, walking = gj_now() - s->start > s->budget * WALKING_SHARE;
    size_t batches = first ? 1 : left < compile_seconds ? 0 : 1 + (size_t)fmin(left / (8 * compile_seconds + 1), 4);
    size_t most_builds = batches * (size_t)field->tuner->threads;
    size_t most = first ? FIRST_ROUND : (size_t)fmax(fmin(left / 3 / s->seconds_each, LARGEST_ROUND), 2);

    for (size_t entered = 0; entered < most; entered++) {
        const gj_ranked *item = NULL;
        if (walking && !first)
            GJ_TRY(next_neighbour(s, entered == 0, &item));
        if (!item)
            item = next_untried(s, &s->ranked);
        if (!item && !walking && !first)
            GJ_TRY(next_neighbour(s, entered == 0, &item));
        if (!item)
            break;
        GJ_TRY(gj_field_enter(field, item->variant.text, batches > 0));
        if (batches > 0 && field->builds.waiting >= most_builds)
            break;
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status run_rounds(search *s) {
    gj_field *field = &s->field;
    const gj_tuner *tuner = field->tuner;
    bool heavy = !tuner->device->backend->is_host && gj_multiply_adds(&field->problem) > HEAVY_PRODUCT;
    double deadline = s->start + s->budget - fmin(s->budget * (heavy ? HEAVY_FINAL_SHARE : FINAL_SHARE), LONGEST_FINAL);
    gj_store_visit_winners(tuner->store, &tuner->device->machine, &field->problem, enter_guess, s);
    do {
        GJ_TRY(fill_round(s, deadline));
        size_t count = field->count - field->raced;
        if (count == 0)
            break;
        GJ_TRY(gj_builds_compile(&field->builds));
        double start = gj_now();
        GJ_TRY(gj_field_prepare(field));
        gj_candidate *leader;
        if (!field->timed || !gj_field_leaders(field, &leader, 1))
            break;
        GJ_TRY(gj_field_run_heat(field, deadline));
        s->seconds_each = (gj_now() - start) / (double)count;
        gj_log_write(&tuner->log, GEMM_JIT_LOG_PROGRESS, "tuning %s: %zu tried in %.1f of %.3g s",
                     gj_problem_format(&field->problem).text, field->count, gj_now() - s->start, s->budget);
    } while (gj_now() < deadline);
    return GEMM_JIT_OK;
}

// Goes down the ranking until a candidate is right.
static gemm_jit_status find_any(search *s, gj_candidate **found) {
    gj_field *field = &s->field;
    s->ranked.next = 0; // the rounds pass over those that look hopeless
    for (int attempt = 0; !gj_field_leaders(field, found, 1); attempt++) {
        queue *q = &s->ranked;
        while (q->next < q->ranking.count && gj_field_has(field, q->ranking.items[q->next].variant.text))
            q->next++;
        if (attempt == MOST_ATTEMPTS || q->next == q->ranking.count)
            return GJ_FAIL(field->last_failure, "no kernel for %s could be used; the last was %s",
                           gj_problem_format(&field->problem).text, field->last_message);
        GJ_TRY(gj_field_enter(field, q->ranking.items[q->next].variant.text, true));
        GJ_TRY(gj_field_prepare(field));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status run_search(search *s, gj_search_request request, gj_candidate **winner, bool *steady) {
    gj_field *field = &s->field;
    if (request.variant) {
        GJ_TRY(gj_field_enter(field, request.variant, true));
        GJ_TRY(gj_field_prepare(field));
        return find_any(s, winner);
    }
    GJ_TRY(gj_generator_rank(field->generator, false, &s->ranked.ranking));
    gemm_jit_status status = field->timed ? run_rounds(s) : GEMM_JIT_OK;
    if (status != GEMM_JIT_OUT_OF_MEMORY)
        GJ_TRY(status);
    GJ_TRY(find_any(s, winner));
    if (status || !field->timed)
        return GEMM_JIT_OK;
    // The final gets its share even if a round ran over.
    double deadline = fmax(s->start + s->budget, gj_now() + fmin(s->budget * FINAL_SHARE, 0.3));
    status = gj_field_run_final(field, deadline, winner, steady);
    return status == GEMM_JIT_OUT_OF_MEMORY ? GEMM_JIT_OK : status;
}

static void save(const gj_field *field, const gj_winner *winner, bool succeeded) {
    gj_measurement *measurements = malloc((field->count + 1) * sizeof *measurements);
    gj_findings findings = {.measurements = measurements, .winner = winner};
    for (size_t i = 0; measurements && i < field->count; i++) {
        const gj_candidate *c = field->candidates[i];
        if (c->standing == GJ_WRONG || (succeeded && c->microseconds))
            measurements[findings.measurement_count++] =
                (gj_measurement){c->variant.text, c->kernel_hash, c->microseconds, c->fault[0] ? c->fault : NULL};
    }
    if (succeeded)
        gj_builds_save(&field->builds, &field->problem, findings);
    else
        gj_store_save(field->tuner->store, &field->tuner->device->machine, &field->problem, &findings);
    free(measurements);
}

// Stores what was found, and hands the winner's binary and recipe over.
static void conclude(search *s, gj_candidate *best, bool steady, gj_choice *choice) {
    gj_field *field = &s->field;
    *choice = (gj_choice){.variant = best->variant,
                          .recipe = best->recipe,
                          .binary = best->build->binary,
                          .microseconds = best->microseconds,
                          .verified = field->verifies,
                          .provisional = best->microseconds && (!steady || s->budget < FULL_BUDGET)};
    // A time taken on a slice stands for the whole.
    if (best->microseconds && field->problem.k > 0)
        choice->microseconds *= gj_multiply_adds(&field->problem) / gj_multiply_adds(&field->trial.normal.problem);
    gj_compiler_identity identity;
    bool storable = best->microseconds && gj_compiler_identify(best->compiler, &identity) == GEMM_JIT_OK;
    gj_winner winner = {.variant = best->variant.text,
                        .recipe = best->recipe,
                        .compiler = best->compiler,
                        .compiler_identity = identity.text,
                        .binary = choice->binary.id,
                        .templates = field->tuner->library->hash,
                        .microseconds = choice->microseconds,
                        .provisional = choice->provisional};
    save(field, storable ? &winner : NULL, true);
    best->recipe = NULL;
    best->build->binary.code = NULL;
}

gemm_jit_status gj_tuner_choose(gj_tuner *tuner, const gj_problem *problem, gj_search_request request,
                                gj_choice *choice) {
    search *s = calloc(1, sizeof *s);
    if (!s)
        return GJ_FAIL_MEMORY();
    s->start = gj_now();
    s->budget = request.budget;
    gj_candidate *best = NULL;
    bool steady = false;
    gemm_jit_status status = gj_field_open(tuner, problem, !request.unverified, request.budget > 0, &s->field);
    if (!status)
        status = run_search(s, request, &best, &steady);
    char message[GJ_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", gemm_jit_last_error());
    if (status)
        save(&s->field, NULL, false);
    else
        conclude(s, best, steady, choice);
    gj_field_close(&s->field);
    free(s->ranked.ranking.items);
    free(s->neighbours.ranking.items);
    free(s);
    return status ? GJ_FAIL(status, "%s", message) : GEMM_JIT_OK;
}

gemm_jit_status gj_tuner_load_checker(gj_tuner *tuner, const gj_problem *problem, gj_checker *checker) {
    gj_field field;
    *checker = (gj_checker){0};
    gemm_jit_status status = gj_field_open(tuner, problem, true, false, &field);
    if (!status)
        status = gj_builds_compile(&field.builds);
    if (!status)
        status = gj_build_status(field.checker_build);
    if (!status)
        status = gj_checker_load(tuner->device, &field.checker_build->binary, checker);
    gj_field_close(&field);
    return status;
}
