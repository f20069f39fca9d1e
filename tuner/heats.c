// The timing half of tuner/field.h.
#include <math.h>

#include "tuner/field.h"
#include "tuner/race.h"

enum {
    HEAT_TURNS = 3,
    FINALISTS = 6,
    STEADY_TURNS = 5
};

static const double HEAT_TOLERANCE = 0.12;  // behind the leader, beyond which one turn is enough
static const double FINAL_TOLERANCE = 0.08; // behind the leader, beyond which a candidate is no finalist
static const double TIE = 0.002, LARGEST_TIE = 0.02;
static const double STEADY_SPREAD = 0.1;

static gemm_jit_status launch_candidate(void *user, const gj_problem *problem, const gj_operands *operands) {
    const gj_candidate *candidate = user;
    return gj_kernel_launch(&candidate->kernel, problem, operands, candidate->field->trial.block.memory,
                            candidate->kernel.device->stream);
}

// What wins back to back may lose behind another kernel, so on a GPU candidates are timed on a mix of both.
static gj_entrant entrant_for(gj_candidate *candidate) {
    bool on_host = candidate->field->tuner->device->backend->is_host;
    return (gj_entrant){
        .product = launch_candidate, .user = candidate, .spacing = on_host ? GJ_BACK_TO_BACK : GJ_MIXED};
}

static gemm_jit_status race(gj_field *field, gj_entrant *entrants, size_t count, gj_race_rules rules) {
    gj_trial *trial = &field->trial;
    gj_device *device = field->tuner->device;
    for (size_t i = 0; i < count; i++) {
        const gj_candidate *candidate = entrants[i].user;
        gj_needs needs;
        GJ_TRY(gj_kernel_needs(&candidate->kernel, &trial->normal.problem, &trial->normal.operands, &needs));
        GJ_TRY(gj_block_grow(device, &trial->block, needs, device->stream));
    }
    return gj_race(&trial->checks[GJ_TRIAL_CHECKS - 1], entrants, count, rules);
}

static double rank_of(const gj_candidate *candidate) {
    return candidate->score ? candidate->score : INFINITY;
}

size_t gj_field_leaders(const gj_field *field, gj_candidate **leaders, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < field->count; i++) {
        gj_candidate *candidate = field->candidates[i];
        if (candidate->standing != GJ_READY)
            continue;
        size_t place = count;
        count += count < most;
        for (; place > 0 && rank_of(leaders[place - 1]) > rank_of(candidate); place--)
            if (place < most)
                leaders[place] = leaders[place - 1];
        if (place < most)
            leaders[place] = candidate;
    }
    return count;
}

gemm_jit_status gj_field_run_heat(gj_field *field, double deadline) {
    gj_entrant *entrants = calloc(field->count - field->raced + 1, sizeof *entrants);
    if (!entrants)
        return GJ_FAIL_MEMORY();
    gj_candidate *leader;
    bool has_leader = gj_field_leaders(field, &leader, 1) && leader->score;
    size_t count = 0;
    if (has_leader)
        entrants[count++] = entrant_for(leader);
    for (; field->raced < field->count; field->raced++)
        if (field->candidates[field->raced]->standing == GJ_READY)
            entrants[count++] = entrant_for(field->candidates[field->raced]);

    gemm_jit_status status = race(field, entrants, count, (gj_race_rules){0, HEAT_TURNS, deadline, HEAT_TOLERANCE});
    // Clocks differ from heat to heat. The leader runs in both, and so gives the scale between them.
    double scale = !status && has_leader ? entrants[0].microseconds / leader->score : 1;
    for (size_t i = 0; i < field->count; i++)
        field->candidates[i]->score *= scale;
    for (size_t i = 0; !status && i < count; i++) {
        gj_candidate *candidate = entrants[i].user;
        candidate->score = candidate->microseconds = entrants[i].microseconds;
    }
    free(entrants);
    return status;
}

// In order of entry, which is the model's.
static size_t choose_finalists(const gj_field *field, gj_candidate **finalists) {
    gj_candidate *leaders[FINALISTS];
    size_t leader_count = gj_field_leaders(field, leaders, FINALISTS), count = 0;
    for (size_t i = 0; i < field->count; i++)
        for (size_t place = 0; place < leader_count; place++)
            if (leaders[place] == field->candidates[i] &&
                rank_of(leaders[place]) <= rank_of(leaders[0]) * (1 + FINAL_TOLERANCE))
                finalists[count++] = leaders[place];
    return count;
}

gemm_jit_status gj_field_run_final(gj_field *field, double deadline, gj_candidate **winner, bool *steady) {
    gj_candidate *finalists[FINALISTS];
    gj_entrant entrants[FINALISTS];
    size_t count = choose_finalists(field, finalists);
    for (size_t i = 0; i < count; i++)
        entrants[i] = entrant_for(finalists[i]);
    GJ_TRY(race(field, entrants, count, (gj_race_rules){1, GJ_MAX_TURNS, deadline, 0}));

    double best = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const gj_entrant *entrant = &entrants[i];
        finalists[i]->microseconds = entrant->microseconds;
        // Under a power limit the clock wanders. A gain that could be chance leaves the model's order standing.
        double chance = fmin(entrant->spread / 2 / sqrt(entrant->turns), LARGEST_TIE);
        if (entrant->microseconds < best * (1 - fmax(chance, TIE))) {
            best = entrant->microseconds;
            *winner = finalists[i];
            *steady = entrant->turns >= STEADY_TURNS && entrant->spread <= STEADY_SPREAD;
        }
    }
    return GEMM_JIT_OK;
}
