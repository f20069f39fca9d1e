#include "tools/export/builder.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compiler.h"
#include "core/problem/packing.h"
#include "core/problem/unpacking.h"
#include "core/util/array.h"
#include "runtime/stand_in.h"

enum {
    BATCH_SIZE = 256 // winners whose sources are in memory at once
};

typedef struct gj_needed {
    gj_hash id; // under which it is delivered
    gj_machine machine;
    const gj_build *build; // or else it is `stored`
    gj_binary stored;
} needed;

void gj_builder_open(gj_builder *builder, const gj_template_set *templates, gj_store *store, int threads, gj_log log) {
    *builder = (gj_builder){.tuner = {.templates = templates, .store = store, .threads = threads, .log = log}};
    builder->builds.tuner = &builder->tuner;
    builder->staleness.templates = templates;
}

static void free_needed(void *item) {
    gj_binary_free(&((needed *)item)->stored);
    free(item);
}

void gj_builder_close(gj_builder *builder) {
    gj_builds_free(&builder->builds);
    gj_generator_close(builder->generator);
    gj_staleness_close(&builder->staleness);
    tdestroy(builder->needed_by_id, free_needed);
    free(builder->needed);
}

static int by_id(const void *a, const void *b) {
    return strcmp(((const needed *)a)->id.text, ((const needed *)b)->id.text);
}

static bool is_needed(const gj_builder *builder, const needed *item) {
    return tfind(item, &builder->needed_by_id, by_id) != NULL;
}

// Takes the item's stored binary if it succeeds.
static gemm_jit_status add_needed(gj_builder *builder, const needed *item) {
    if (is_needed(builder, item))
        return GEMM_JIT_OK;
    needed **all = gj_array_grow(builder->needed, builder->needed_count, sizeof(needed *));
    if (!all)
        return GJ_FAIL_MEMORY();
    builder->needed = all;
    needed *copy = malloc(sizeof *copy);
    if (!copy || !tsearch(memcpy(copy, item, sizeof *copy), &builder->needed_by_id, by_id)) {
        free(copy);
        return GJ_FAIL_MEMORY();
    }
    all[builder->needed_count++] = copy;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_builder_add_stored(gj_builder *builder, gj_winner_row *winner_row) {
    needed item = {winner_row->winner.binary, .machine = winner_row->machine};
    if (!winner_row->winner.recipe || is_needed(builder, &item))
        return GEMM_JIT_OK;
    if (!gj_store_find_binary(builder->tuner.store, &item.id, &item.stored)) {
        gj_winner_row_drop_recipe(winner_row);
        return GEMM_JIT_OK;
    }
    gemm_jit_status status = add_needed(builder, &item);
    if (status)
        gj_binary_free(&item.stored);
    return status;
}

// `generator` is NULL or the last row's, and is left for the caller to close.
static gemm_jit_status render(const gj_builder *builder, const gj_winner_row *winner_row, gj_generator **generator,
                              gj_rendered *rendered) {
    const char *variant = winner_row->winner.variant;
    GJ_TRY(gj_generator_reopen(builder->tuner.templates, &winner_row->machine, &winner_row->problem, generator));
    if (*variant)
        return gj_generator_render(*generator, variant, rendered);
    gj_ranking ranking;
    GJ_TRY(gj_generator_rank_for(*generator, GJ_FOR_APPLICATION, false, &ranking));
    gemm_jit_status status = gj_generator_render(*generator, ranking.items[0].variant.text, rendered);
    free(ranking.items);
    return status;
}

// Takes the source and the recipe.
static gemm_jit_status queue(gj_builder *builder, gj_winner_row *winner_row, gj_rendered rendered) {
    gj_winner *winner = &winner_row->winner;
    memcpy(winner->variant, rendered.variant.text, sizeof winner->variant);
    memcpy(winner->compiler, rendered.compiler, sizeof winner->compiler);
    gj_build *build;
    gemm_jit_status status = gj_builds_request(&builder->builds, &rendered, true, &build);
    if (!status)
        status = add_needed(builder, &(needed){build->binary.id, winner_row->machine, .build = build});
    if (!status)
        status = gj_winner_set_build(winner, builder->tuner.templates, rendered.compiler, &build->binary.id,
                                     rendered.recipe);
    if (status)
        gj_rendered_free(&rendered);
    return status;
}

gemm_jit_status gj_builder_add(gj_builder *builder, gj_winner_row *winner_row) {
    gj_rendered rendered;
    gj_winner_row_drop_recipe(winner_row);
    GJ_TRY(render(builder, winner_row, &builder->generator, &rendered));
    return queue(builder, winner_row, rendered);
}

typedef struct batch {
    const gj_builder *builder;
    gj_winner_row *winner_rows;
    gj_rendered rendered[BATCH_SIZE]; // with no source if it was not rendered
    gj_generator *generators[];       // one for each thread
} batch;

static void render_in_batch(void *user, int64_t index, int worker) {
    batch *b = user;
    b->rendered[index] = (gj_rendered){0};
    if (!b->winner_rows[index].winner.recipe)
        render(b->builder, &b->winner_rows[index], &b->generators[worker], &b->rendered[index]);
}

// One that failed on its thread is tried again on this one, for the message.
static gemm_jit_status queue_batch(gj_builder *builder, batch *b, size_t count, bool may_stay_unbuilt, size_t *done) {
    gemm_jit_status status = GEMM_JIT_OK;
    for (size_t i = 0; i < count; i++) {
        if (status)
            gj_rendered_free(&b->rendered[i]);
        else if (b->rendered[i].source)
            status = queue(builder, &b->winner_rows[i], b->rendered[i]);
        else if (!b->winner_rows[i].winner.recipe)
            status = gj_builder_add(builder, &b->winner_rows[i]);
        status = may_stay_unbuilt && status == GEMM_JIT_NO_COMPILER ? GEMM_JIT_OK : status;
        *done += !status;
    }
    return status;
}

// Recipes that stayed among Lua's short-lived objects would scatter those over ever more memory, and slow them down.
// So they wait in one block until all are rendered.
static void set_recipes_aside(gj_winner_row *winner_rows, size_t count, FILE *block) {
    for (size_t i = 0; i < count; i++) {
        fprintf(block, "%s%c", winner_rows[i].winner.recipe ? winner_rows[i].winner.recipe : "", '\0');
        gj_winner_row_drop_recipe(&winner_rows[i]);
    }
}

static gemm_jit_status take_recipes_back(gj_winner_row *winner_rows, size_t count, const char *recipe) {
    for (size_t i = 0; i < count; i++, recipe += strlen(recipe) + 1)
        if (*recipe && !(winner_rows[i].winner.recipe = strdup(recipe)))
            return GJ_FAIL_MEMORY();
    return GEMM_JIT_OK;
}

static gemm_jit_status add_in_batches(gj_builder *builder, gj_winner_row *winner_rows, size_t count,
                                      bool may_stay_unbuilt, FILE *recipes, size_t *failed) {
    int threads = builder->tuner.threads;
    gj_pool *pool = gj_pool_create(threads);
    batch *b = calloc(1, sizeof *b + (size_t)threads * sizeof(gj_generator *));
    gemm_jit_status status = count == 0 || (pool && b) ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
    size_t done = 0;
    while (!status && done < count) {
        size_t size = count - done < BATCH_SIZE ? count - done : BATCH_SIZE;
        if (done > 0)
            gj_log_write(&builder->tuner.log, GEMM_JIT_LOG_PROGRESS, "%zu of %zu winners", done, count);
        b->builder = builder;
        b->winner_rows = winner_rows + done;
        gj_pool_run(pool, (int64_t)size, render_in_batch, b);
        status = queue_batch(builder, b, size, may_stay_unbuilt, &done);
        set_recipes_aside(b->winner_rows, size, recipes);
    }
    *failed = status ? done : 0;
    for (int i = 0; b && i < threads; i++)
        gj_generator_close(b->generators[i]);
    free(b);
    gj_pool_destroy(pool);
    return status;
}

gemm_jit_status gj_builder_add_all(gj_builder *builder, gj_winner_row *winner_rows, size_t count, bool may_stay_unbuilt,
                                   size_t *failed) {
    char *recipes = NULL;
    size_t size;
    *failed = 0;
    FILE *block = open_memstream(&recipes, &size);
    if (!block)
        return GJ_FAIL_MEMORY();
    gemm_jit_status status = add_in_batches(builder, winner_rows, count, may_stay_unbuilt, block, failed);
    bool is_whole = !ferror(block);
    is_whole &= fclose(block) == 0 && recipes;
    if (!status)
        status = is_whole ? take_recipes_back(winner_rows, count, recipes) : GJ_FAIL_MEMORY();
    free(recipes);
    return status;
}

static gemm_jit_status add_helper(gj_builder *builder, const gj_machine *machine, gj_hash id, gj_rendered *rendered) {
    gj_build *build;
    gemm_jit_status status = gj_builds_request(&builder->builds, rendered, true, &build);
    gj_rendered_free(rendered);
    return status ? status : add_needed(builder, &(needed){id, *machine, .build = build});
}

static gemm_jit_status add_unpacker(gj_builder *builder, const gj_winner_row *winner_row) {
    gj_problem kind = gj_kind_of_weights(&winner_row->problem);
    gj_rendered rendered;
    GJ_TRY(gj_generator_reopen(builder->tuner.templates, &winner_row->machine, &kind, &builder->generator));
    GJ_TRY(gj_generator_render_unpacker(builder->generator, &rendered));
    return add_helper(builder, &winner_row->machine, gj_exported_id(&rendered), &rendered);
}

static gemm_jit_status add_checker(gj_builder *builder, const gj_machine *machine, const gj_problem *problem) {
    gj_rendered rendered;
    GJ_TRY(gj_generator_reopen(builder->tuner.templates, machine, problem, &builder->generator));
    GJ_TRY(gj_generator_render_checker(builder->generator, &rendered));
    return add_helper(builder, machine, gj_exported_id(&rendered), &rendered);
}

gemm_jit_status gj_builder_add_stand_in(gj_builder *builder, const gj_machine *machine, const gj_problem *general) {
    gj_rendered rendered;
    GJ_TRY(gj_render_stand_in(builder->tuner.templates, machine->target, general, &rendered));
    GJ_TRY(add_helper(builder, machine, gj_exported_stand_in_id(&rendered), &rendered));
    return add_checker(builder, machine, general);
}

gemm_jit_status gj_builder_add_helpers(gj_builder *builder, const gj_winner_row *winner_row) {
    if (gj_is_packed(&winner_row->problem))
        GJ_TRY(add_unpacker(builder, winner_row));
    GJ_TRY(add_checker(builder, &winner_row->machine, &winner_row->problem));
    gj_generator *generator = builder->generator;
    gj_rendered rendered;
    gemm_jit_dtype b = winner_row->problem.format[GJ_B].dtype;
    if (!gj_is_packed(&winner_row->problem) && b != GEMM_JIT_E4M3_FNUZ && b != GEMM_JIT_E5M2_FNUZ)
        return GEMM_JIT_OK;
    gj_hash id = gj_exported_packer_id(winner_row->machine.target, GJ_PACKER_EDITION);
    if (!builder->tuner.templates->overlaid && is_needed(builder, &(needed){.id = id}))
        return GEMM_JIT_OK;
    GJ_TRY(gj_generator_render_packer(generator, &rendered));
    GJ_TRY(add_helper(builder, &winner_row->machine, id, &rendered));
    if (!builder->tuner.templates->overlaid)
        return GEMM_JIT_OK;
    // Templates that change the packer accept only one of their own source.
    GJ_TRY(gj_generator_render_packer(generator, &rendered));
    return add_helper(builder, &winner_row->machine, gj_exported_id(&rendered), &rendered);
}

gemm_jit_status gj_builder_deliver(gj_builder *builder, const gj_catalogue *catalogue, gj_store *to,
                                   gj_preference prefers, gj_merge_counts *counts) {
    if (builder->builds.waiting)
        gj_log_write(&builder->tuner.log, GEMM_JIT_LOG_PROGRESS, "compiling %zu kernels", builder->builds.waiting);
    GJ_TRY(gj_builds_compile(&builder->builds));
    for (const gj_build *build = builder->builds.first; build; build = build->next)
        GJ_TRY(gj_build_status(build));
    gj_target_binary *binaries = calloc(builder->needed_count + 1, sizeof *binaries);
    if (!binaries)
        return GJ_FAIL_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < builder->needed_count; i++) {
        const needed *item = builder->needed[i];
        binaries[count] = (gj_target_binary){item->machine.target, item->build ? item->build->binary : item->stored};
        binaries[count].binary.id = item->id;
        count += to != builder->tuner.store || (item->build && item->build->is_new);
    }
    gemm_jit_status status = gj_store_offer(to, &(gj_offer){catalogue, binaries, count, prefers, builder}, counts);
    free(binaries);
    return status;
}
