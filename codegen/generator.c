#include "codegen/generator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/lua_host.h"
#include "codegen/problem_json.h"
#include "core/problem/problem_text.h"
#include "core/recipe/requests.h"

struct gj_generator {
    lua_State *state;
};

static json_t *machine_as_json(const gj_machine *machine) {
    return json_pack("{s:o, s:i, s:I}", "target", json_string_nocheck(machine->target), "sms", machine->sms,
                     "memory_bytes_per_second", (json_int_t)machine->memory_bytes_per_second);
}

gemm_jit_status gj_generator_set_problem(gj_generator *generator, const gj_machine *machine,
                                         const gj_problem *problem) {
    json_t *result = NULL;
    gemm_jit_status status = gj_lua_call(
        generator->state, "open", json_pack("[oo]", gj_problem_as_json(problem), machine_as_json(machine)), &result);
    json_decref(result);
    return status;
}

gemm_jit_status gj_generator_open(const gj_template_set *templates, const gj_machine *machine,
                                  const gj_problem *problem, gj_generator **opened) {
    gj_generator *generator = calloc(1, sizeof *generator);
    if (!generator)
        return GJ_FAIL_MEMORY();
    gemm_jit_status status = gj_lua_open(templates, &generator->state);
    if (!status)
        status = gj_generator_set_problem(generator, machine, problem);
    if (status)
        gj_generator_close(generator);
    else
        *opened = generator;
    return status;
}

gemm_jit_status gj_generator_reopen(const gj_template_set *templates, const gj_machine *machine,
                                    const gj_problem *problem, gj_generator **generator) {
    if (*generator && !templates->overlaid)
        return gj_generator_set_problem(*generator, machine, problem);
    gj_generator_close(*generator);
    *generator = NULL;
    return gj_generator_open(templates, machine, problem, generator);
}

gemm_jit_status gj_generator_open_for_any(const gj_template_set *templates, const gj_machine *machine,
                                          gj_generator **generator) {
    gj_problem any = gj_problem_blank();
    any.m = any.n = any.k = 1;
    GJ_TRY(gj_problem_complete(&any));
    return gj_generator_open(templates, machine, &any, generator);
}

void gj_generator_close(gj_generator *generator) {
    if (generator)
        gj_lua_close(generator->state);
    free(generator);
}

static bool copy_text(char *buffer, size_t size, const char *text) {
    return (size_t)snprintf(buffer, size, "%s", text) < size;
}

static gemm_jit_status malformed(const char *function) {
    if (errno == ENOMEM) // unpacking allocates
        return GJ_FAIL_MEMORY();
    return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: what init.lua's %s returned is malformed or too long",
                   function);
}

static gemm_jit_status call_for_ranking(gj_generator *generator, const char *function, json_t *arguments,
                                        gj_ranking *ranking) {
    json_t *list;
    *ranking = (gj_ranking){0};
    GJ_TRY(gj_lua_call(generator->state, function, arguments, &list));
    size_t count = json_array_size(list);
    gj_ranked *items = malloc((count + 1) * sizeof *items);
    gemm_jit_status status = items ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
    for (size_t i = 0; i < count && !status; i++) {
        const char *text;
        if (json_unpack(json_array_get(list, i), "{s:s, s:F}", "text", &text, "microseconds", &items[i].microseconds) ||
            !copy_text(items[i].variant.text, sizeof items[i].variant.text, text))
            status = malformed(function);
    }
    json_decref(list);
    if (status)
        free(items);
    else
        *ranking = (gj_ranking){items, count};
    return status;
}

gemm_jit_status gj_generator_rank(gj_generator *generator, bool refinements, gj_ranking *ranking) {
    return gj_generator_rank_for(generator, GJ_FOR_READER, refinements, ranking);
}

gemm_jit_status gj_generator_rank_for(gj_generator *generator, gj_audience audience, bool refinements,
                                      gj_ranking *ranking) {
    static const char *const names[] = {
        [GJ_FOR_READER] = "reader", [GJ_FOR_APPLICATION] = "application", [GJ_FOR_SWEEP] = "sweep"};
    return call_for_ranking(generator, "rank", json_pack("[bs]", refinements, names[audience]), ranking);
}

gemm_jit_status gj_generator_unproven_loop(gj_generator *generator, gj_loop_name *loop) {
    json_t *name;
    *loop = (gj_loop_name){""};
    GJ_TRY(gj_lua_call(generator->state, "unproven_loop", json_array(), &name));
    bool is_read = json_is_string(name) && copy_text(loop->text, sizeof loop->text, json_string_value(name));
    json_decref(name);
    return is_read ? GEMM_JIT_OK : malformed("unproven_loop");
}

gemm_jit_status gj_generator_rank_general(gj_generator *generator, gj_ranking *ranking) {
    return call_for_ranking(generator, "rank_general", json_array(), ranking);
}

gemm_jit_status gj_generator_neighbours(gj_generator *generator, const char *variant, gj_ranking *ranking) {
    return call_for_ranking(generator, "neighbours", json_pack("[o]", json_string_nocheck(variant)), ranking);
}

static gemm_jit_status call_for_ratio(gj_generator *generator, const char *function, json_t *arguments, double *ratio) {
    json_t *result;
    GJ_TRY(gj_lua_call(generator->state, function, arguments, &result));
    *ratio = json_number_value(result);
    json_decref(result);
    return *ratio > 0 ? GEMM_JIT_OK : malformed(function);
}

gemm_jit_status gj_generator_share_of_slice(gj_generator *generator, const char *variant, const gj_problem *slice,
                                            double *share) {
    json_t *arguments = json_pack("[oo]", json_string_nocheck(variant), gj_problem_as_json(slice));
    return call_for_ratio(generator, "share_of_slice", arguments, share);
}

gemm_jit_status gj_generator_throttling(gj_generator *generator, const char *variant, double *factor) {
    return call_for_ratio(generator, "throttling", json_pack("[o]", json_string_nocheck(variant)), factor);
}

gemm_jit_status gj_generator_limits(gj_generator *generator, gj_limits *limits) {
    json_t *result;
    GJ_TRY(gj_lua_call(generator->state, "limits", json_array(), &result));
    int failed = json_unpack(result, "{s:F, s:F}", "multiply_adds_per_second", &limits->multiply_adds_per_second,
                             "bytes_per_second", &limits->bytes_per_second);
    json_decref(result);
    return failed ? malformed("limits") : GEMM_JIT_OK;
}

static gemm_jit_status read_rendered(json_t *result, const char *function, gj_rendered *rendered) {
    const char *source, *compiler, *flags, *variant = "", *needed_by = "";
    json_t *recipe = NULL;
    if (json_unpack(result, "{s:s, s:s, s:s, s?s, s?o, s?i, s?s}", "source", &source, "compiler", &compiler, "flags",
                    &flags, "variant", &variant, "recipe", &recipe, "least_version", &rendered->least_version,
                    "needed_by", &needed_by) ||
        !copy_text(rendered->needed_by, sizeof rendered->needed_by, needed_by) ||
        !copy_text(rendered->compiler, sizeof rendered->compiler, compiler) ||
        !copy_text(rendered->flags, sizeof rendered->flags, flags) ||
        !copy_text(rendered->variant.text, sizeof rendered->variant.text, variant))
        return malformed(function);
    errno = 0; // short of memory, Jansson may leave a key out and still succeed
    rendered->source = strdup(source);
    rendered->recipe = recipe ? json_dumps(recipe, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    return errno != ENOMEM && rendered->source && (rendered->recipe || !recipe) ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

static gemm_jit_status call_for_source(gj_generator *generator, const char *function, json_t *arguments,
                                       gj_rendered *rendered) {
    json_t *result;
    *rendered = (gj_rendered){0};
    GJ_TRY(gj_lua_call(generator->state, function, arguments, &result));
    gemm_jit_status status = read_rendered(result, function, rendered);
    json_decref(result);
    if (status)
        gj_rendered_free(rendered);
    return status;
}

gemm_jit_status gj_generator_render(gj_generator *generator, const char *variant, gj_rendered *rendered) {
    json_t *arguments = variant ? json_pack("[o]", json_string_nocheck(variant)) : json_array();
    return call_for_source(generator, "render", arguments, rendered);
}

gemm_jit_status gj_generator_render_checker(gj_generator *generator, gj_rendered *rendered) {
    json_t *sizes = json_pack("[{s:i, s:i, s:i}]", "view", (int)sizeof(gj_view), "sample", (int)sizeof(gj_sample),
                              "before_views", (int)offsetof(gj_check_request, views));
    return call_for_source(generator, "render_checker", sizes, rendered);
}

gemm_jit_status gj_generator_render_packer(gj_generator *generator, gj_rendered *rendered) {
    return call_for_source(generator, "render_packer", json_pack("[i]", (int)sizeof(gj_pack_request)), rendered);
}

gemm_jit_status gj_generator_render_unpacker(gj_generator *generator, gj_rendered *rendered) {
    return call_for_source(generator, "render_unpacker", json_array(), rendered);
}

gemm_jit_status gj_generator_render_pattern(gj_generator *generator, gj_rendered *rendered) {
    return call_for_source(generator, "render_pattern", json_pack("[i]", (int)sizeof(gj_pattern_request)), rendered);
}

void gj_rendered_free(gj_rendered *rendered) {
    free(rendered->source);
    free(rendered->recipe);
    rendered->source = rendered->recipe = NULL;
}
