#include "tests/support/generate.h"

#include "codegen/compiler.h"
#include "core/problem/problem_text.h"
#include "core/util/system.h"

gemm_jit_status problem_parse(const char *text, gj_problem *problem) {
    *problem = gj_problem_blank();
    return gj_problem_read(problem, text);
}

typedef struct workshop {
    gj_template_set templates;
    gj_generator *generator;
} workshop;

static gemm_jit_status open_workshop(const char *target, const gj_problem *problem, workshop *w) {
    gj_machine machine = {0};
    snprintf(machine.target, sizeof machine.target, "%s", target);
    *w = (workshop){0};
    GJ_TRY(gj_template_set_open(gj_environment("GEMM_JIT_TEMPLATES"), &w->templates));
    return gj_generator_open(&w->templates, &machine, problem, &w->generator);
}

static void close_workshop(workshop *w) {
    gj_generator_close(w->generator);
    gj_template_set_close(&w->templates);
}

gemm_jit_status generate_ranking(const char *target, const gj_problem *problem, bool refinements, gj_ranking *ranking) {
    workshop w;
    gemm_jit_status status = open_workshop(target, problem, &w);
    if (!status)
        status = gj_generator_rank(w.generator, refinements, ranking);
    close_workshop(&w);
    return status;
}

gemm_jit_status generate_neighbours(const char *target, const gj_problem *problem, const char *variant,
                                    gj_ranking *ranking) {
    workshop w;
    gemm_jit_status status = open_workshop(target, problem, &w);
    if (!status)
        status = gj_generator_neighbours(w.generator, variant, ranking);
    close_workshop(&w);
    return status;
}

gemm_jit_status generate_throttling(const char *target, const gj_problem *problem, const char *variant,
                                    double *factor) {
    workshop w;
    gemm_jit_status status = open_workshop(target, problem, &w);
    if (!status)
        status = gj_generator_throttling(w.generator, variant, factor);
    close_workshop(&w);
    return status;
}

gemm_jit_status generate_source(const char *target, const gj_problem *problem, const char *variant,
                                gj_rendered *rendered) {
    workshop w;
    gemm_jit_status status = open_workshop(target, problem, &w);
    if (!status)
        status = gj_generator_render(w.generator, variant, rendered);
    close_workshop(&w);
    return status;
}

bool generate_accepts(const char *target, const char *problem_text, const char *variant) {
    gj_problem problem;
    gj_rendered rendered;
    if (problem_parse(problem_text, &problem))
        abort();
    if (generate_source(target, &problem, variant, &rendered))
        return false;
    gj_rendered_free(&rendered);
    return true;
}

void require_nvrtc(void) {
    gj_compiler_identity identity;
    gemm_jit_status status = gj_compiler_identify("nvrtc", &identity);
    if (status && !gj_environment("GEMM_JIT_TEST_STRICT")) {
        fprintf(stderr, "%s\n", gemm_jit_last_error());
        skip();
    }
    assert_ok(status);
}
