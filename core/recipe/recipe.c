#include "core/recipe/recipe.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "core/util/integers.h"

#define MALFORMED(...) GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, __VA_ARGS__)

#define SEGMENT_NAMES "segment_1", "segment_2", "segment_3", "segment_4", "segment_5", "segment_6", "segment_7"
#define NAMES_OF(id, name, ...) #name, #name "_ld", #name "_stride",

static const char *const input_names[GJ_INPUT_COUNT] = {"m",
                                                        "n",
                                                        "k",
                                                        "batch",
                                                        "sms",
                                                        "resident",
                                                        "scratch",
                                                        "counters",
                                                        "packed_depth",
                                                        "packed_scales",
                                                        "packed_order",
                                                        "next_weights",
                                                        "next_weights_bytes",
                                                        SEGMENT_NAMES,
                                                        GJ_OPERAND_TABLE(NAMES_OF)};

typedef struct reader {
    gj_recipe *recipe;
    gj_program_writer writer;
    json_error_t error;
    int64_t parameter_bytes;
} reader;

#define UNPACK(r, item, ...)                                                                                           \
    (json_unpack_ex(item, &(r)->error, JSON_STRICT, __VA_ARGS__) ? MALFORMED("%s", (r)->error.text) : GEMM_JIT_OK)

static gemm_jit_status read_value(reader *r, json_t *item) {
    const char *name, *text;
    gj_slot slot;
    GJ_TRY(UNPACK(r, item, "[ss]", &name, &text));
    GJ_TRY(gj_program_add_expression(&r->writer, text, &slot));
    return gj_program_name(&r->writer, name, slot);
}

static gemm_jit_status read_map(reader *r, json_t *item) {
    gj_recipe_map *map = &r->recipe->maps[r->recipe->map_count++];
    gj_slot *slots[] = {&map->address,   &map->size[0],   &map->size[1], &map->size[2],
                        &map->stride[0], &map->stride[1], &map->box_rows};
    const char *texts[GJ_COUNT(slots)];
    json_t *rows;
    int rounds = 0, interleaves = 0;
    GJ_TRY(UNPACK(r, item, "{s:s, s:[sss], s:[ss], s:i, s:[io], s:i, s:i, s?b, s?b}", "address", &texts[0], "size",
                  &texts[1], &texts[2], &texts[3], "stride", &texts[4], &texts[5], "element_bytes", &map->element_bytes,
                  "box", &map->box_columns, &rows, "swizzle", &map->swizzle, "promotion", &map->promotion,
                  "rounds_to_tf32", &rounds, "interleaves_halves", &interleaves));
    if (!json_is_string(rows) && !json_is_integer(rows))
        return MALFORMED("the rows of a box must be a whole number or an expression");
    char number[24];
    snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(rows));
    texts[6] = json_is_string(rows) ? json_string_value(rows) : number;
    map->rounds_to_tf32 = rounds;
    map->interleaves_halves = interleaves;
    for (size_t i = 0; i < GJ_COUNT(slots); i++)
        GJ_TRY(gj_program_add_expression(&r->writer, texts[i], slots[i]));
    r->parameter_bytes += GJ_MAP_BYTES;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_argument(reader *r, json_t *item) {
    gj_recipe_argument *argument = &r->recipe->arguments[r->recipe->argument_count++];
    const char *type, *text;
    GJ_TRY(UNPACK(r, item, "[ss]", &type, &text));
    if (strcmp(type, "i32") == 0 || strcmp(type, "i64") == 0) {
        argument->kind = strcmp(type, "i32") == 0 ? GJ_ARGUMENT_I32 : GJ_ARGUMENT_I64;
        GJ_TRY(gj_program_add_expression(&r->writer, text, &argument->value));
    } else {
        static const char *const factors[] = {"alpha", "beta", "lora_scale"};
        while (argument->value < GJ_COUNT(factors) && strcmp(text, factors[argument->value]) != 0)
            argument->value++;
        argument->kind = strcmp(type, "f32") == 0 ? GJ_ARGUMENT_F32 : GJ_ARGUMENT_F64;
        if (argument->value == GJ_COUNT(factors) || (strcmp(type, "f32") != 0 && strcmp(type, "f64") != 0))
            return MALFORMED("no argument can be the %s '%s'", type, text);
    }
    int64_t size = argument->kind == GJ_ARGUMENT_I64 || argument->kind == GJ_ARGUMENT_F64 ? 8 : 4;
    argument->offset = (uint16_t)gj_round_up(r->parameter_bytes, size);
    r->parameter_bytes = argument->offset + size;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_kernel(reader *r, json_t *item) {
    gj_recipe_kernel *kernel = &r->recipe->kernels[r->recipe->kernel_count];
    const char *name, *grid;
    int dependent, is_main;
    GJ_TRY(UNPACK(r, item, "{s:s, s:s, s:i, s:i, s:i, s:b, s:b}", "name", &name, "grid", &grid, "threads",
                  &kernel->threads, "shared_bytes", &kernel->shared_bytes, "cluster", &kernel->cluster, "dependent",
                  &dependent, "main", &is_main));
    if (strlen(name) >= sizeof kernel->name || kernel->threads < 1 || kernel->shared_bytes < 0 || kernel->cluster < 1)
        return MALFORMED("the kernel '%s' has too long a name or a size out of range", name);
    memcpy(kernel->name, name, strlen(name) + 1);
    kernel->dependent = dependent;
    if (is_main)
        r->recipe->main_kernel = r->recipe->kernel_count;
    r->recipe->kernel_count++;
    return gj_program_add_expression(&r->writer, grid, &kernel->grid);
}

static gemm_jit_status read_list(reader *r, json_t *root, const char *name, size_t limit,
                                 gemm_jit_status (*read_item)(reader *, json_t *)) {
    json_t *list = json_object_get(root, name);
    if (!json_is_array(list) || json_array_size(list) > limit)
        return MALFORMED("'%s' must be a list of at most %zu", name, limit);
    for (size_t i = 0; i < json_array_size(list); i++)
        GJ_TRY(read_item(r, json_array_get(list, i)));
    return GEMM_JIT_OK;
}

static bool says_unproven(const json_t *root) {
    return json_is_true(json_object_get(root, "unproven"));
}

static gemm_jit_status read_recipe(reader *r, json_t *root) {
    int version;
    const char *scratch_bytes, *counter_count;
    GJ_TRY(UNPACK(r, root, "{s:i *}", "version", &version));
    if (version < 1 || version > GJ_RECIPE_VERSION)
        return MALFORMED("its version is %d, and this library reads those up to %d", version, GJ_RECIPE_VERSION);
    r->recipe->version = version;
    r->recipe->is_unproven = says_unproven(root);
    GJ_TRY(UNPACK(r, root, "{s:s, s:s *}", "scratch_bytes", &scratch_bytes, "counter_count", &counter_count));
    for (int i = 0; i < GJ_INPUT_COUNT; i++)
        gj_program_add_input(&r->writer, input_names[i]);
    GJ_TRY(read_list(r, root, "values", GJ_MAX_NAMES, read_value));
    GJ_TRY(read_list(r, root, "maps", GJ_MAX_MAPS, read_map));
    GJ_TRY(read_list(r, root, "arguments", GJ_MAX_ARGUMENTS, read_argument));
    GJ_TRY(read_list(r, root, "kernels", GJ_MAX_KERNELS, read_kernel));
    if (r->recipe->kernel_count == 0)
        return MALFORMED("it names no kernel");
    GJ_TRY(gj_program_add_expression(&r->writer, scratch_bytes, &r->recipe->scratch_bytes));
    return gj_program_add_expression(&r->writer, counter_count, &r->recipe->counter_count);
}

gemm_jit_status gj_recipe_parse(const char *json, gj_recipe *recipe) {
    memset(recipe, 0, sizeof *recipe);
    reader r = {.recipe = recipe, .writer.program = &recipe->program};
    errno = 0;
    json_t *root = json_loads(json, JSON_REJECT_DUPLICATES, &r.error);
    gemm_jit_status status = root ? read_recipe(&r, root) : MALFORMED("%s", r.error.text);
    bool lacked_memory = errno == ENOMEM; // Jansson then gives no reason, or drops a character and goes on
    json_decref(root);
    if (lacked_memory)
        return GJ_FAIL_MEMORY();
    return status ? GJ_FAIL(status, "bad launch recipe: %s", gemm_jit_last_error()) : GEMM_JIT_OK;
}

bool gj_recipe_is_unproven(const char *json) {
    if (!strstr(json, "unproven"))
        return false;
    json_t *root = json_loads(json, 0, NULL);
    bool is_unproven = !root || says_unproven(root);
    json_decref(root);
    return is_unproven;
}
