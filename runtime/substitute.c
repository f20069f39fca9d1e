#include "runtime/substitute.h"

#include <math.h>
#include <string.h>

#include "codegen/compiler.h"
#include "core/problem/problem_text.h"
#include "core/util/array.h"

// Many selections have one variant, which is worth rendering only once.
typedef struct option {
    const gj_variant *variant;
    double distance; // from the problem to the nearest that has it
} option;

typedef struct survey {
    const gj_problem *problem;
    option *options;
    size_t count;
} survey;

static double octaves_between(int64_t a, int64_t b) {
    return fabs(log2(((double)a + 1) / ((double)b + 1)));
}

static void note_selection(survey *s, const gj_selection *selection) {
    const gj_problem *own = s->problem, *held = &selection->problem;
    double distance =
        octaves_between(own->m, held->m) + octaves_between(own->n, held->n) + octaves_between(own->k, held->k);
    for (size_t i = 0; i < s->count; i++) {
        if (strcmp(s->options[i].variant->text, selection->variant.text) == 0) {
            s->options[i].distance = fmin(s->options[i].distance, distance);
            return;
        }
    }
    option *grown = gj_array_grow(s->options, s->count, sizeof *grown);
    if (grown) {
        s->options = grown;
        s->options[s->count++] = (option){&selection->variant, distance};
    }
}

static bool is_loaded(gj_modules *modules, gj_generator *generator, const gj_variant *variant) {
    gj_rendered rendered;
    gj_hash binary;
    bool has_binary = !gj_generator_render(generator, variant->text, &rendered) && !gj_binary_id(&rendered, &binary);
    gj_rendered_free(&rendered);
    return has_binary && gj_modules_have(modules, &binary);
}

gemm_jit_status gj_find_substitute(gemm_jit_context *context, const gj_problem *problem, gj_variant *variant) {
    gj_generator *generator;
    GJ_TRY(gj_generator_open(&context->templates, &context->device->machine, problem, &generator));
    survey s = {.problem = problem};
    pthread_mutex_lock(&context->selections.lock);
    for (const gj_selection *each = atomic_load(&context->selections.newest); each; each = each->next)
        if (!each->kernel.recipe.is_unproven)
            note_selection(&s, each);
    pthread_mutex_unlock(&context->selections.lock);
    option best = {NULL, INFINITY};
    for (size_t i = 0; i < s.count; i++)
        if (s.options[i].distance < best.distance &&
            is_loaded(&context->selections.modules, generator, s.options[i].variant))
            best = s.options[i];
    free(s.options);
    gj_generator_close(generator);
    if (!best.variant)
        return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY,
                       "the context may load no more binaries, and has none for %s; raise GEMM_JIT_MODULE_LIMIT",
                       gj_problem_format(problem).text);
    *variant = *best.variant;
    return GEMM_JIT_OK;
}
