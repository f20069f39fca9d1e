// A table holds each checker under a hash of its source. That source knows only the problem's own operands, so a new
// row in the table of operands leaves every precompiled table verified.
#include "codegen/generator.h"
#include "core/problem/problem_text.h"
#include "tests/support/host.h"

// Between them they have every operand.
static const char *const problems[] = {
    "16x256x256 --a f32",
    "16x256x256 --a bf16 --c f32 --bias f32 --activation gelu",
    "16x256x256 --epilogue 'd=a+b+c+e+f+g+h+i+j+k; p=a; q=b; r=c; s=row_sum(e); t=column_max(f); u=all_sum(g)'",
    "16x256x256 --a e4m3 --scaling block128 --d e4m3 --scale-d tensor",
    "16x256x256 --a e2m1 --microscaling nvfp4",
    "16x256x256 --a f16 --rank 16",
    "16x256x256 --a f16 --b u4 --scaling group128 --zero-points yes --act-order yes --rank 16 --adapters 4",
    "16x256x256 --a f16 --groups 4 --gating pairs --activation silu",
    "16x256x256 --groups 4 --route combine --top-k 2 --route-weights f32",
    "16x256x256 --layout tn --batch 4 --k-groups yes",
};

static bool mentions(const char *source, const char *before, int operand, const char *after) {
    char text[64];
    snprintf(text, sizeof text, "%s%s%s", before, gj_operand_table[operand].name, after);
    return strstr(source, text) != NULL;
}

static void assert_knows_only(const char *source, gj_operand_set present) {
    GJ_FOR_EACH_OPERAND (operand, GJ_ALL_OPERANDS) {
        bool is_present = gj_is_among(operand, present), is_output = gj_is_among(operand, GJ_OUTPUTS);
        assert_int_equal(mentions(source, "struct View ", operand, ";"), is_present);
        assert_int_equal(mentions(source, "fill_", operand, ")"), is_present && !is_output);
        assert_int_equal(mentions(source, "= sample_of_", operand, "("), is_present && is_output);
        assert_true(is_present || !(mentions(source, "r->", operand, ".") || mentions(source, "read_", operand, "(")));
    }
}

TEST(a_checker_is_told_only_of_the_operands_that_are_present) {
    static const gj_machine machines[] = {{.target = "x86-64-v3"}, {.target = "sm_90a"}, {.target = "gfx1100"}};
    gj_template_set templates;
    gj_operand_set met = 0;
    assert_ok(gj_template_set_open(NULL, &templates));
    for (size_t i = 0; i < GJ_COUNT(problems) * GJ_COUNT(machines); i++) {
        gj_problem problem = gj_problem_blank();
        gj_generator *generator;
        gj_rendered rendered;
        assert_ok(gj_problem_read(&problem, problems[i / GJ_COUNT(machines)]));
        assert_ok(gj_generator_open(&templates, &machines[i % GJ_COUNT(machines)], &problem, &generator));
        assert_ok(gj_generator_render_checker(generator, &rendered));
        assert_knows_only(rendered.source, gj_operands_present(&problem));
        met |= gj_operands_present(&problem);
        gj_rendered_free(&rendered);
        gj_generator_close(generator);
    }
    gj_template_set_close(&templates);
    assert_int_equal(met, GJ_ALL_OPERANDS);
}

TEST(a_request_that_differs_from_the_librarys_does_not_compile) {
    sandbox_edit_template("check/checker.c", "int64 sample_count;", "int64 sample_count, another;");
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    assert_fails(host_multiply(context, spec_plain(4, 4, 4, GEMM_JIT_F32), NULL), GEMM_JIT_TEMPLATE_ERROR,
                 "Request differs from gj_check_request");
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_checker_is_told_only_of_the_operands_that_are_present),
        SANDBOXED(a_request_that_differs_from_the_librarys_does_not_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
