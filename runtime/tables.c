#include "runtime/tables.h"

#include "codegen/compiler.h"
#include "db/sizes.h"

static const char REGISTERED_NAME[] = "that the program registered";

// Only bytes are kept, and each look opens them afresh. So there is no connection to share, or to inherit in a fork.
typedef struct registered {
    struct registered *next;
    gj_image image;
} registered;

static _Atomic(registered *) newest_registered;

gemm_jit_status gemm_jit_register_table(const void *table, size_t size) {
    if (!table)
        return GJ_INVALID("table is NULL");
    for (const registered *each = atomic_load(&newest_registered); each; each = each->next)
        if (each->image.bytes == table && each->image.size == size)
            return GEMM_JIT_OK;
    gj_image image = {(void *)table, size};
    gj_store *store;
    GJ_TRY(gj_store_open_table(REGISTERED_NAME, &image, &(gj_log){0}, &store));
    gj_store_close(store);
    registered *added = malloc(sizeof *added);
    if (!added)
        return GJ_FAIL_MEMORY();
    *added = (registered){atomic_load(&newest_registered), image};
    while (!atomic_compare_exchange_weak(&newest_registered, &added->next, added))
        continue;
    return GEMM_JIT_OK;
}

bool gj_tables_visit(gemm_jit_context *context, bool (*visit)(void *user, gj_store *table), void *user) {
    bool done = false;
    for (size_t i = 0; i < context->table_count && !done; i++)
        done = visit(user, context->tables[i]);
    for (const registered *each = atomic_load(&newest_registered); each && !done; each = each->next) {
        gj_store *table;
        if (gj_store_open_table(REGISTERED_NAME, &each->image, &context->log, &table)) {
            GJ_WARN(&context->log, "%s", gemm_jit_last_error());
            continue;
        }
        done = visit(user, table);
        gj_store_close(table);
    }
    return done;
}

bool gj_may_be_stored(gemm_jit_context *context, const gj_problem *problem) {
    for (size_t i = 0; i < context->table_count; i++)
        if (gj_store_may_hold(context->tables[i], problem->n, problem->k))
            return true;
    return atomic_load(&newest_registered) || gj_store_may_hold(context->store, problem->n, problem->k);
}

static bool holds_binary(void *user, gj_store *table) {
    gj_binary *binary = user;
    gj_hash id = binary->id;
    return gj_store_find_binary(table, &id, binary);
}

bool gj_tables_find_binary(gemm_jit_context *context, const gj_hash *id, gj_binary *binary) {
    *binary = (gj_binary){.id = *id};
    return gj_tables_visit(context, holds_binary, binary);
}

// Only the compiler can name a binary in the database.
static bool find_stored(gemm_jit_context *context, const gj_rendered *rendered, gj_binary *binary) {
    gj_hash id = gj_exported_id(rendered);
    return gj_tables_find_binary(context, &id, binary) ||
           (!gj_binary_id(rendered, &id) && gj_store_find_binary(context->store, &id, binary));
}

static gemm_jit_status render_for(gemm_jit_context *context, const char *target, gj_helper helper,
                                  gj_rendered *rendered) {
    gj_machine machine = gj_machine_with_target(&context->device->machine, target);
    gj_generator *generator;
    GJ_TRY(helper.problem ? gj_generator_open(&context->templates, &machine, helper.problem, &generator)
                          : gj_generator_open_for_any(&context->templates, &machine, &generator));
    gemm_jit_status status = helper.render(generator, rendered);
    gj_generator_close(generator);
    return status;
}

gemm_jit_status gj_context_find_helper(gemm_jit_context *context, gj_helper helper, gj_rendered *rendered,
                                       gj_binary *binary) {
    gj_targets serving = gj_serving_targets(context->device->machine.target);
    GJ_TRY(render_for(context, serving.names[0], helper, rendered));
    bool found = find_stored(context, rendered, binary);
    for (int i = 1; !found && i < GJ_MOST_SERVING && serving.names[i]; i++) {
        gj_rendered other = {0};
        found = !render_for(context, serving.names[i], helper, &other) && find_stored(context, &other, binary);
        gj_rendered_free(found ? rendered : &other);
        if (found)
            *rendered = other;
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_context_compile_helper(gemm_jit_context *context, const gj_rendered *rendered, const char *lacking,
                                          gj_binary *binary) {
    gj_hash id;
    GJ_TRY(gj_binary_id(rendered, &id));
    if (context->mode == GEMM_JIT_MODE_FROZEN)
        return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                       "frozen mode never compiles, and neither the tables nor the database have %s", lacking);
    GJ_TRY(gj_compile(rendered, NULL, binary));
    atomic_fetch_add(&context->tuner.compiles, 1);
    const gj_binary *binaries[] = {binary};
    gj_store_save(context->store, &context->device->machine, NULL,
                  &(gj_findings){.binaries = binaries, .binary_count = 1});
    return GEMM_JIT_OK;
}

gemm_jit_status gj_context_load_checker(gemm_jit_context *context, const gj_problem *problem, bool may_compile,
                                        gj_checker *checker) {
    gj_tuner *tuner = gj_context_tuner(context);
    gj_rendered rendered;
    gj_binary binary;
    *checker = (gj_checker){0};
    GJ_TRY(gj_context_find_helper(context, (gj_helper){gj_generator_render_checker, problem}, &rendered, &binary));
    gj_rendered_free(&rendered);
    if (!binary.code)
        return gj_tuner_load_checker(tuner, problem, may_compile, checker);
    gemm_jit_status status = gj_checker_load(context->device, tuner->keeper, &binary, checker);
    gj_binary_free(&binary);
    return status;
}
