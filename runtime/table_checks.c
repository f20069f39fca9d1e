#include "runtime/table_checks.h"

#include <string.h>

#include "codegen/compiler.h"
#include "core/problem/dtype.h"
#include "core/problem/packing.h"

static bool converts_to_i8_by_given_scale(const gj_problem *problem, int input) {
    int scaling = problem->scaling[input];
    return gj_dtype_size(problem->format[input].dtype) == 2 &&
           problem->format[gj_operand_table[input].mirror].dtype == GEMM_JIT_I8 && scaling != GEMM_JIT_UNSCALED &&
           scaling != GEMM_JIT_DYNAMIC;
}

// What the kernels of 0.1.0, whose recipes have version 1, get wrong in this problem. NULL if nothing.
static const char *fault_of_first_release(const gj_machine *machine, const gj_problem *problem) {
    const gj_format *format = problem->format;
    bool multiplies_i8 =
        (format[GJ_A].dtype == GEMM_JIT_I8 || format[GJ_B].dtype == GEMM_JIT_I8) && !gj_is_packed(problem);
    if (format[GJ_A].dtype == GEMM_JIT_F32 && problem->math == GEMM_JIT_MATH_TF32 &&
        gj_backend_of_target(machine->target) == GEMM_JIT_BACKEND_CUDA)
        return "truncates f32 to TF32, which shrinks every result";
    if (converts_to_i8_by_given_scale(problem, GJ_A) || converts_to_i8_by_given_scale(problem, GJ_B))
        return "turns NaN into 0 as it converts to i8";
    if (multiplies_i8 && format[GJ_D].dtype != GEMM_JIT_I32 && problem->k > GJ_LONGEST_I8_SUM)
        return "lets sums of i8 overflow";
    return NULL;
}

gemm_jit_status gj_check_table_winner(gj_staleness *staleness, const gj_winner_row *row) {
    gj_recipe recipe;
    const char *fault = fault_of_first_release(&row->machine, &row->problem);
    if (fault && gj_recipe_parse(row->winner.recipe, &recipe) == GEMM_JIT_OK && recipe.version == 1)
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "it is from gemm-jit 0.1.0, and %s; " GJ_HOW_TO_REBUILD_A_TABLE, fault);
    if (gj_winner_is_unproven(&row->winner) && !gj_winner_is_verified(&row->winner))
        return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                       "its main loop is unproven, and it is not the build that a sweep has verified; "
                       "sweep and export again");
    // A table outlives its release's templates, so other code alone is no reason to refuse it.
    if (staleness->templates->overlaid && gj_stale_build(staleness, row) == GJ_OTHER_CODE &&
        gj_overlay_changes_variant(staleness, row))
        return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                       "it was not made with your templates, which change it; " GJ_HOW_TO_REBUILD_A_TABLE " with them");
    return GEMM_JIT_OK;
}

gemm_jit_status gj_check_table_invariance(gj_staleness *staleness, const gj_winner_row *row) {
    gj_compiler_identity installed;
    if (!row->problem.batch_invariant || gj_stale_build(staleness, row) != GJ_OTHER_CODE ||
        gj_compiler_identify(row->winner.compiler, &installed) != GEMM_JIT_OK)
        return GEMM_JIT_OK;
    return GJ_FAIL(
        GEMM_JIT_NOT_TUNED,
        "it is batch-invariant only beside kernels of the templates that made it; " GJ_HOW_TO_REBUILD_A_TABLE);
}

// The hash of nothing if it cannot be rendered.
static gj_hash packer_id(const gj_template_set *templates, const gj_machine *machine) {
    gj_generator *generator = NULL;
    gj_rendered rendered = {0};
    bool is_rendered =
        !gj_generator_open_for_any(templates, machine, &generator) && !gj_generator_render_packer(generator, &rendered);
    gj_hash id = is_rendered ? gj_exported_id(&rendered) : (gj_hash){""};
    gj_rendered_free(&rendered);
    gj_generator_close(generator);
    return id;
}

bool gj_overlay_changes_packer(const gemm_jit_context *context) {
    if (!context->templates.overlaid)
        return false;
    const gj_machine *machine = &context->device->machine;
    gj_template_set built_in;
    gj_hash theirs = packer_id(&context->templates, machine);
    gj_hash ours = gj_template_set_open(NULL, &built_in) ? (gj_hash){""} : packer_id(&built_in, machine);
    gj_template_set_close(&built_in);
    return !ours.text[0] || !gj_hash_equal(&ours, &theirs);
}
