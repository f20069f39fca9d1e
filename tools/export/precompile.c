#include "tools/export/precompile.h"

#include "core/problem/problem_text.h"
#include "tuner/tuner.h"

typedef struct job {
    gj_builder *builder;
    gj_device device; // only its machine, which is no device in particular
    gj_catalogue changed;
    gj_workload covered;
    gj_precompiled *counts;
} job;

static gemm_jit_status queue(job *j, gj_winner_row winner_row) {
    winner_row.winner.recipe = NULL;
    GJ_TRY(gj_builder_add(j->builder, &winner_row));
    return gj_catalogue_add(&j->changed, &winner_row);
}

static gemm_jit_status refresh(job *j, const gj_workload *workload, const gj_catalogue *held) {
    const char *target = j->device.machine.target;
    for (size_t i = 0; i < held->count; i++) {
        const gj_winner_row *winner_row = &held->items[i];
        if (!gj_target_serves(winner_row->machine.target, target) ||
            !gj_workload_has_range(workload, &winner_row->problem))
            continue;
        bool is_fresh = winner_row->winner.recipe && !gj_stale_build(&j->builder->staleness, winner_row);
        ++*(is_fresh ? &j->counts->ready : &j->counts->built);
        GJ_TRY(is_fresh ? GEMM_JIT_OK : queue(j, *winner_row));
        const gj_winner *built = is_fresh ? &winner_row->winner : &j->changed.items[j->changed.count - 1].winner;
        if (!gj_winner_is_unproven(built)) // which serves no other model of device
            GJ_TRY(gj_workload_add_range(&j->covered, &winner_row->problem));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status predict(job *j, const gj_problem *problem, size_t candidates) {
    if (!gj_workload_has_range(&j->covered, problem)) {
        GJ_TRY(queue(j, (gj_winner_row){*problem, j->device.machine, {.m = problem->m, .timing.provisional = true}}));
        j->counts->predicted++;
    }
    // The checker comes with these, so that a frozen context can verify what was predicted.
    return gj_tuner_precompile(&j->builder->tuner, problem, candidates);
}

static gemm_jit_status run(job *j, const gj_workload *workload, const gj_catalogue *held, size_t candidates) {
    const gj_log *log = &j->builder->tuner.log;
    GJ_TRY(refresh(j, workload, held));
    for (size_t i = 0; i < workload->count; i++) {
        const gj_problem *problem = &workload->entries[i]->problem;
        gj_log_write(log, GEMM_JIT_LOG_PROGRESS, "%zu of %zu: %s", i + 1, workload->count,
                     gj_problem_format(problem).text);
        gemm_jit_status status = predict(j, problem, candidates);
        if (status && status != GEMM_JIT_UNSUPPORTED)
            return GJ_FAIL(status, "%s: %s", gj_problem_format(problem).text, gemm_jit_last_error());
        if (status && j->counts->unsupported++ == 0)
            GJ_WARN(log, "left out, with any like it: %s: %s", gj_problem_format(problem).text, gemm_jit_last_error());
    }
    gj_merge_counts merged;
    return gj_builder_deliver(j->builder, &j->changed, j->builder->tuner.store, NULL, &merged);
}

gemm_jit_status gj_precompile(gj_builder *builder, const gj_workload *workload, const char *target, size_t candidates,
                              gj_precompiled *counts) {
    job j = {.builder = builder, .counts = counts};
    gj_catalogue held = {0};
    *counts = (gj_precompiled){0};
    snprintf(j.device.machine.target, sizeof j.device.machine.target, "%s", target);
    builder->tuner.device = &j.device;
    gemm_jit_status status = gj_store_list(builder->tuner.store, target, &held);
    if (!status)
        status = run(&j, workload, &held, candidates);
    builder->tuner.device = NULL;
    gj_catalogue_free(&held);
    gj_catalogue_free(&j.changed);
    gj_workload_free(&j.covered);
    return status;
}
