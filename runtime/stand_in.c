#include "runtime/stand_in.h"

#include <math.h>
#include <stdio.h>

#include "codegen/compiler.h"
#include "core/problem/cover.h"
#include "runtime/making.h"
#include "runtime/stored.h"
#include "runtime/tables.h"

// In octaves of size.
static const double GENERAL_DISTANCE = 7, MISALIGNED_DISTANCE = 2;
static const double LARGE = 4096; // beyond which a size hardly changes the choice of kernel

static double octaves_between(int64_t a, int64_t b) {
    return fabs(log2(fmin((double)a + 1, LARGE) / fmin((double)b + 1, LARGE)));
}

static double distance_from(const gj_selection *selection, const gj_problem *problem) {
    if (selection->origin == GEMM_JIT_ORIGIN_STAND_IN)
        return GENERAL_DISTANCE;
    const gj_problem *made_for = &selection->problem;
    double distance = 2 * octaves_between(made_for->m, problem->m) + octaves_between(made_for->n, problem->n) +
                      octaves_between(made_for->k, problem->k) + octaves_between(made_for->batch, problem->batch);
    GJ_FOR_EACH_OPERAND (operand, GJ_MATRICES)
        if (made_for->format[operand].alignment < GJ_FULL_ALIGNMENT &&
            problem->format[operand].alignment == GJ_FULL_ALIGNMENT)
            distance += MISALIGNED_DISTANCE;
    return distance;
}

typedef struct survey {
    const gj_selection *nearest;
    bool has_general; // whether or not it fits the workspace
} survey;

static survey look_around(gemm_jit_context *context, const gj_problem *problem, bool in_capture) {
    survey found = {0};
    double least = INFINITY;
    for (const gj_selection *each = atomic_load(&context->selections.newest); each; each = each->next) {
        gj_trust trust = atomic_load(&each->trust);
        if (trust < (in_capture ? GJ_TRUSTED_IN_CAPTURES : GJ_TRUSTED) ||
            !gj_problem_covers(&each->problem, problem, context->templates.overlaid))
            continue;
        found.has_general |= each->origin == GEMM_JIT_ORIGIN_STAND_IN;
        if (context->mode == GEMM_JIT_MODE_FROZEN && each->origin != GEMM_JIT_ORIGIN_STAND_IN)
            continue; // or its bits would depend on what happens to be loaded
        double distance = distance_from(each, problem);
        if (distance < least && gj_recipe_fits(&each->kernel.recipe, problem, context->device)) {
            least = distance;
            found.nearest = each;
        }
    }
    return found;
}

const gj_selection *gj_find_stand_in(gemm_jit_context *context, const gj_problem *problem, bool in_capture) {
    return look_around(context, problem, in_capture).nearest;
}

// Large enough to be given large tiles, and small enough to be verified in a moment.
gj_problem gj_stand_in_problem(const gj_template_set *templates, const char *target, const gj_problem *problem) {
    bool on_host = gj_backend_of_target(target) == GEMM_JIT_BACKEND_CPU;
    return gj_general_problem(problem, on_host ? 384 : 2048, on_host ? 256 : 512, templates->overlaid);
}

gemm_jit_status gj_render_stand_in(const gj_template_set *templates, const char *target, const gj_problem *general,
                                   gj_rendered *rendered) {
    gj_machine any = {0};
    gj_generator *generator;
    gj_ranking ranking = {0};
    snprintf(any.target, sizeof any.target, "%s", target);
    GJ_TRY(gj_generator_open(templates, &any, general, &generator));
    gemm_jit_status status = gj_generator_rank_general(generator, &ranking);
    if (!status)
        status = gj_generator_render(generator, ranking.items[0].variant.text, rendered);
    free(ranking.items);
    gj_generator_close(generator);
    return status;
}

static bool is_any(void *user, gj_store *table) {
    (void)user, (void)table;
    return true;
}

// NULL if no table has one that is right.
static gj_selection *load_exported(gemm_jit_context *context, const char *target, const gj_problem *general,
                                   bool in_capture) {
    gj_rendered rendered;
    gj_binary binary;
    gj_selection *selection = NULL;
    if (!gj_tables_visit(context, is_any, NULL) || gj_render_stand_in(&context->templates, target, general, &rendered))
        return NULL;
    gj_hash id = gj_exported_stand_in_id(&rendered);
    if (gj_tables_find_binary(context, &id, &binary)) {
        gj_kernel_source source = {general, rendered.variant.text, &binary, rendered.recipe};
        selection = gj_selections_load(&context->selections, context->device, source, &selection) ? NULL : selection;
        gj_binary_free(&binary);
    }
    gj_rendered_free(&rendered);
    gj_verdict verdict = {.right = true};
    if (!selection || (!in_capture && gj_check_selection(context, general, selection, &verdict)) || !verdict.right)
        return NULL;
    selection->origin = GEMM_JIT_ORIGIN_STAND_IN;
    selection->capture_only = in_capture;
    gj_selection_finish(selection, !in_capture);
    return selection;
}

static gemm_jit_status make_general(gemm_jit_context *context, const gj_problem *problem, bool in_capture,
                                    const gj_selection **stand_in) {
    survey found = look_around(context, problem, in_capture); // another thread may just have made it
    *stand_in = found.nearest;
    if (found.nearest || found.has_general)
        return GEMM_JIT_OK;
    gj_problem general = gj_stand_in_problem(&context->templates, context->device->machine.target, problem);
    gj_targets serving = gj_serving_targets(context->device->machine.target);
    gj_selection *made = NULL;
    for (int i = 0; !made && i < GJ_MOST_SERVING && serving.names[i]; i++)
        made = load_exported(context, serving.names[i], &general, in_capture);
    gj_search_request request = {.general = true, .unverified = in_capture};
    if (!made && context->mode != GEMM_JIT_MODE_FROZEN)
        GJ_TRY(gj_make_selection(context, &general, NULL, request, &made));
    *stand_in = gj_find_stand_in(context, problem, in_capture);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_provide_stand_in(gemm_jit_context *context, const gj_problem *problem, bool in_capture,
                                    const gj_selection **stand_in) {
    if (in_capture) // which runs nothing on the device
        return make_general(context, problem, true, stand_in);
    *stand_in = gj_find_stand_in(context, problem, false);
    if (*stand_in)
        return GEMM_JIT_OK;
    gj_context_take_device(context);
    gemm_jit_status status = make_general(context, problem, false, stand_in);
    gj_context_give_device_back(context);
    return status;
}
