#include "runtime/advice.h"

#include "runtime/tables.h"
#include "tuner/unproven.h"

typedef struct inquiry {
    gemm_jit_context *context;
    const gj_problem *problem;
    bool is_table, is_swept;
} inquiry;

static bool judge_winner(void *user, const gj_winner *winner) {
    inquiry *q = user;
    gj_winner_row row = gj_visited_row(&q->context->device->machine, q->problem, winner);
    if (winner->exact && gj_winner_has_met_unproven(&row)) {
        pthread_mutex_lock(&q->context->staleness_lock);
        q->is_swept = q->is_table || !gj_stale_timing(&q->context->staleness, &row);
        pthread_mutex_unlock(&q->context->staleness_lock);
    }
    return true;
}

static bool has_swept_winner(void *user, gj_store *store) {
    inquiry *q = user;
    q->is_table = store != q->context->store;
    gj_store_visit_winners(store, &q->context->device->machine, q->problem, judge_winner, q);
    return q->is_swept;
}

bool gj_sweep_would_help(gemm_jit_context *context, const gj_problem *problem) {
    pthread_mutex_lock(&context->staleness_lock);
    gj_loop_name loop = gj_unproven_loop(&context->staleness, &context->device->machine, problem);
    pthread_mutex_unlock(&context->staleness_lock);
    inquiry q = {context, problem, false, false};
    return *loop.text && !gj_tables_visit(context, has_swept_winner, &q) && !has_swept_winner(&q, context->store);
}
