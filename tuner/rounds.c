#include "tuner/rounds.h"

#include <math.h>

#include "core/util/integers.h"
#include "core/util/median.h"
#include "tuner/relay.h"
#include "tuner/timed_rival.h"

enum {
    ROUND_TURNS = 3,
    LEADING_FINALISTS = 6,
    FINALISTS = LEADING_FINALISTS + 1,
    STEADY_TURNS = 5
};

static const double ROUND_TOLERANCE = 0.12; // behind the leader, beyond which two turns are enough
static const double FINAL_TOLERANCE = 0.08; // behind the leader, beyond which a candidate is no finalist
static const double TIE = 0.002, LARGEST_TIE = 0.02;
static const double STEADY_SPREAD = 0.1, BUSY_SPREAD = 0.25;

static gemm_jit_status launch_candidate(void *user, const gj_problem *problem, const gj_operands *operands) {
    const gj_candidate *candidate = user;
    return gj_kernel_launch(&candidate->kernel, problem, operands, candidate->owner->verification.block.memory,
                            candidate->kernel.device->stream);
}

static void announce(void *user) {
    const gj_candidate *candidate = user;
    gj_candidates_announce(candidate->owner, candidate);
}

// What wins back to back may lose behind another kernel, so on a GPU candidates are timed on a mix of both.
static gj_timed_kernel timed_kernel_of(gj_candidate *candidate) {
    bool on_host = candidate->owner->tuner->device->backend->is_host;
    return (gj_timed_kernel){.product = launch_candidate,
                             .user = candidate,
                             .spacing = on_host ? GJ_BACK_TO_BACK : GJ_MIXED,
                             .takes_turn = announce};
}

static double correction_of(const gj_candidate *candidate) {
    return candidate->throttling / candidate->slice_bias;
}

static double unbiased_time(const gj_timed_kernel *timed_kernel) {
    return timed_kernel->microseconds * correction_of(timed_kernel->user);
}

static const gj_reference *reference_of(const gj_candidates *candidates) {
    return &candidates->verification.checks[GJ_VERIFICATION_CHECKS - 1];
}

static gemm_jit_status time_candidates(gj_candidates *candidates, gj_timed_kernel *timed_kernels, size_t count,
                                       gj_timing_rules rules) {
    gemm_jit_status status = gj_time_kernels(reference_of(candidates), timed_kernels, count, rules);
    if (status != GEMM_JIT_DEVICE_ERROR)
        gj_candidates_announce(candidates, NULL);
    return status;
}

static double rank_of(const gj_candidate *candidate) {
    return candidate->score ? candidate->score : INFINITY;
}

size_t gj_candidates_best(const gj_candidates *candidates, gj_candidate **leaders, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        gj_candidate *candidate = candidates->items[i];
        if (candidate->state != GJ_READY)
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

gemm_jit_status gj_candidates_run_round(gj_candidates *candidates, double deadline) {
    gj_timed_kernel *timed_kernels = calloc(candidates->count - candidates->timed_count + 1, sizeof *timed_kernels);
    if (!timed_kernels)
        return GJ_FAIL_MEMORY();
    gj_candidate *leader;
    bool has_leader = gj_candidates_best(candidates, &leader, 1) && leader->score;
    size_t count = 0;
    if (has_leader) {
        timed_kernels[count] = timed_kernel_of(leader);
        timed_kernels[count++].is_reference = true;
    }
    for (; candidates->timed_count < candidates->count; candidates->timed_count++)
        if (candidates->items[candidates->timed_count]->state == GJ_READY)
            timed_kernels[count++] = timed_kernel_of(candidates->items[candidates->timed_count]);

    // In the background, turns lie far apart and the application sets the clock.
    bool follows_clock = gj_candidates_are_heavy(candidates) && !gj_in_background();
    gj_timing_rules rules = {0, ROUND_TURNS, deadline, ROUND_TOLERANCE, follows_clock};
    gemm_jit_status status = time_candidates(candidates, timed_kernels, count, rules);
    // Clocks differ from round to round. The leader runs in both, and so gives the scale between them.
    double scale = !status && has_leader ? unbiased_time(timed_kernels) / leader->score : 1;
    for (size_t i = 0; i < candidates->count; i++)
        candidates->items[i]->score *= scale;
    for (size_t i = 0; !status && i < count; i++) {
        gj_candidate *candidate = timed_kernels[i].user;
        candidate->score = candidate->microseconds = unbiased_time(&timed_kernels[i]);
    }
    free(timed_kernels);
    return status;
}

// In the order added, which is the model's. Its first choice is among them, as the measure of what tuning gained.
static size_t choose_finalists(const gj_candidates *candidates, gj_candidate **finalists) {
    gj_candidate *leaders[LEADING_FINALISTS];
    size_t leader_count = gj_candidates_best(candidates, leaders, LEADING_FINALISTS), count = 0;
    const gj_candidate *first_choice = gj_candidates_find(candidates, candidates->first_choice.text);
    for (size_t i = 0; i < candidates->count; i++) {
        gj_candidate *candidate = candidates->items[i];
        bool qualifies = candidate == first_choice && candidate->state == GJ_READY;
        for (size_t place = 0; place < leader_count; place++)
            qualifies |=
                leaders[place] == candidate && rank_of(candidate) <= rank_of(leaders[0]) * (1 + FINAL_TOLERANCE);
        if (qualifies)
            finalists[count++] = candidate;
    }
    return count;
}

void gj_candidates_keep_finalists(gj_candidates *candidates) {
    gj_candidate *finalists[FINALISTS];
    size_t count = choose_finalists(candidates, finalists), kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        gj_candidate *candidate = candidates->items[i];
        if (kept < count && candidate == finalists[kept]) {
            candidates->items[kept++] = candidate;
        } else {
            free(candidate->recipe);
            free(candidate);
        }
    }
    candidates->count = candidates->prepared = candidates->timed_count = kept;
}

static gj_conditions conditions_of(const gj_timed_kernel *winner, bool on_host) {
    if (winner->turns < STEADY_TURNS)
        return GJ_UNSTEADY;
    return winner->spread > BUSY_SPREAD && !on_host ? GJ_BUSY
           : winner->spread > STEADY_SPREAD         ? GJ_UNSTEADY
                                                    : GJ_STEADY;
}

// The final runs longer than a round, and so at a lower clock. Stored times can be compared only if they share one.
static void scale_times_to_final(gj_candidates *candidates, const gj_timed_kernel *timed_kernels, size_t count) {
    double in_rounds = 0, in_final = 0;
    for (size_t i = 0; i < count; i++) {
        const gj_candidate *finalist = timed_kernels[i].user;
        in_rounds += finalist->score;
        in_final += finalist->score ? unbiased_time(&timed_kernels[i]) : 0;
    }
    for (size_t i = 0; in_rounds && i < candidates->count; i++)
        candidates->items[i]->microseconds = candidates->items[i]->score * in_final / in_rounds;
}

// The rival comes after the others. One that cannot be timed takes no turn, and nothing from the search.
static gemm_jit_status time_beside_rival(gj_candidates *candidates, gj_timed_kernel *timed_kernels, size_t count,
                                         gj_timing_rules rules) {
    gj_timed_rival rival;
    gemm_jit_status status = gj_timed_rival_create(reference_of(candidates), &rival);
    if (!status) {
        timed_kernels[count] =
            (gj_timed_kernel){.product = gj_timed_rival_multiply, .user = &rival, .spacing = timed_kernels[0].spacing};
        for (size_t i = 0; i <= count; i++)
            timed_kernels[i].least_turns = STEADY_TURNS;
        status = time_candidates(candidates, timed_kernels, count + 1, rules);
    } else if (status == GEMM_JIT_UNSUPPORTED) {
        GJ_INFORM(&candidates->tuner->log, "the vendor's library is not timed: %s", gemm_jit_last_error());
        status = time_candidates(candidates, timed_kernels, count, rules);
    }
    gj_timed_rival_destroy(&rival);
    return status;
}

// Under a power limit the clock moves in steps, and two medians may fall on either side of one. Returns the count.
static size_t compare_by_turns(const gj_timed_kernel *one, const gj_timed_kernel *other, double *ratios) {
    size_t turns = (size_t)gj_min(one->turns, other->turns);
    for (size_t turn = 0; turn < turns; turn++)
        ratios[turn] = one->in_turn[turn] / other->in_turn[turn];
    return turns;
}

// On a crowded host the scheduler's slices can fall in step with the turns, so that one side has all the waiting.
static double time_in_race(const gj_timed_kernel *timed_kernel, const gj_timed_kernel *rival) {
    if (timed_kernel->reference->data->checker->device->backend->is_host)
        return timed_kernel->times[0];
    double ratios[GJ_MAX_TURNS];
    return rival->microseconds * gj_median(ratios, compare_by_turns(timed_kernel, rival, ratios));
}

// The rival comes after the finalists. It chooses its kernel for the slice, so a winner that suits the slice badly is
// credited with as much of its bias as another finalist has shown to be real.
static double gain_of(const gj_timed_kernel *winner, const gj_timed_kernel *timed_kernels, size_t count) {
    const gj_timed_kernel *rival = &timed_kernels[count];
    if (!rival->turns)
        return 0;
    const gj_candidate *candidate = winner->user;
    const gj_dataset *data = winner->reference->data;
    double fastest = INFINITY;
    for (size_t i = 0; i < count; i++)
        fastest = fmin(fastest, time_in_race(&timed_kernels[i], rival));
    double theirs = time_in_race(rival, rival) + gj_seconds_of_passes(data->checker->device, &data->problem) * 1e6;
    return theirs / fmax(time_in_race(winner, rival) / candidate->slice_bias, fastest);
}

// The rounds count as one more turn, since a short final may have only one or two.
static bool is_surely_faster(const gj_timed_kernel *later, const gj_timed_kernel *earlier) {
    const gj_candidate *own = later->user, *other = earlier->user;
    double ratios[GJ_MAX_TURNS + 1], correction = correction_of(own) / correction_of(other);
    size_t count = compare_by_turns(later, earlier, ratios);
    if (own->score && other->score)
        ratios[count++] = own->score / other->score / correction;
    double median = gj_median(ratios, count);
    for (size_t i = 0; i < count; i++)
        ratios[i] = fabs(ratios[i] - median);
    double chance = fmin(gj_median(ratios, count) / sqrt((double)count), LARGEST_TIE);
    return median * correction < 1 - fmax(chance, TIE);
}

gemm_jit_status gj_candidates_run_final(gj_candidates *candidates, double deadline, bool races, gj_final *final) {
    gj_candidate *finalists[FINALISTS];
    gj_timed_kernel timed_kernels[FINALISTS + 1] = {0};
    bool on_host = candidates->tuner->device->backend->is_host;
    size_t count = choose_finalists(candidates, finalists);
    for (size_t i = 0; i < count; i++)
        timed_kernels[i] = timed_kernel_of(finalists[i]);
    bool busy_before, busy_after;
    gj_timing_rules rules = {1, GJ_MAX_TURNS, deadline, 0, false};
    GJ_TRY(gj_device_is_busy(reference_of(candidates), &busy_before));
    GJ_TRY(races ? time_beside_rival(candidates, timed_kernels, count, rules)
                 : time_candidates(candidates, timed_kernels, count, rules));
    GJ_TRY(gj_device_is_busy(reference_of(candidates), &busy_after));
    scale_times_to_final(candidates, timed_kernels, count);

    const gj_timed_kernel *winner = &timed_kernels[0];
    for (size_t i = 0; i < count; i++) {
        finalists[i]->microseconds = unbiased_time(&timed_kernels[i]);
        winner = i > 0 && is_surely_faster(&timed_kernels[i], winner) ? &timed_kernels[i] : winner;
    }
    final->winner = winner->user;
    final->conditions = busy_before || busy_after ? GJ_BUSY : conditions_of(winner, on_host);
    final->gain = gain_of(winner, timed_kernels, count);
    return GEMM_JIT_OK;
}
