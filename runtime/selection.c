#include "runtime/selection.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "db/winner.h"
#include "tuner/relay.h"

const gj_selection gj_no_kernel;

const char *gj_origin_name(gemm_jit_origin origin) {
    static const char *const names[] = {
        "none",
        [GEMM_JIT_ORIGIN_TUNED] = "tuned",
        [GEMM_JIT_ORIGIN_DATABASE] = "database",
        [GEMM_JIT_ORIGIN_TABLE] = "table",
        [GEMM_JIT_ORIGIN_NEAREST] = "nearest",
        [GEMM_JIT_ORIGIN_FORCED] = "forced",
        [GEMM_JIT_ORIGIN_PREDICTED] = "predicted",
        [GEMM_JIT_ORIGIN_STAND_IN] = "stand-in",
    };
    return names[origin];
}

void gj_selections_init(gj_selections *selections, int64_t module_limit) {
    pthread_mutex_init(&selections->lock, NULL);
    gj_modules_init(&selections->modules, module_limit);
}

void gj_selections_destroy(gj_selections *selections, gj_device *device) {
    for (gj_selection *selection = atomic_load(&selections->newest), *next; selection; selection = next) {
        next = selection->next;
        free(selection);
    }
    gj_modules_destroy(&selections->modules, device);
    pthread_mutex_destroy(&selections->lock);
}

static void add(gj_selections *selections, gj_selection *selection) {
    selection->next = atomic_load(&selections->newest);
    while (!atomic_compare_exchange_weak(&selections->newest, &selection->next, selection))
        continue;
}

typedef struct loading {
    gj_selections *selections;
    gj_device *device;
    gj_kernel_source source;
    gj_selection *selection;
} loading;

static gemm_jit_status load(void *user) {
    const loading *l = user;
    gj_selection *selection = l->selection;
    void *module;
    pthread_mutex_lock(&l->selections->lock);
    gemm_jit_status status = gj_modules_load(&l->selections->modules, l->device, l->source.binary, &module);
    if (!status)
        status = gj_kernel_bind(l->device, module, l->source.recipe, &selection->kernel);
    if (!status) {
        selection->needs_memory = gj_kernel_needs_memory(&selection->kernel);
        add(l->selections, selection);
    }
    pthread_mutex_unlock(&l->selections->lock);
    return status;
}

gemm_jit_status gj_selections_load(gj_selections *selections, gj_device *device, gj_kernel_source source,
                                   gj_selection **loaded) {
    gj_selection *selection = calloc(1, sizeof *selection);
    if (!selection)
        return GJ_FAIL_MEMORY();
    selection->problem = *source.problem;
    selection->kernel_hash = gj_kernel_hash(&source.binary->id, source.recipe);
    snprintf(selection->variant.text, sizeof selection->variant.text, "%s", source.variant);
    gemm_jit_status status = gj_on_device(device, NULL, load, &(loading){selections, device, source, selection});
    if (status)
        free(selection);
    else
        *loaded = selection;
    return status;
}

gj_selection *gj_selections_copy(gj_selections *selections, const gj_selection *original) {
    gj_selection *copy = calloc(1, sizeof *copy);
    if (copy) {
        memcpy(copy, original, offsetof(gj_selection, trust));
        add(selections, copy);
    }
    return copy;
}

bool gj_recipe_fits(const gj_recipe *recipe, const gj_problem *problem, const gj_device *device) {
    int64_t bytes;
    return problem->workspace_limit == GJ_UNLIMITED ||
           (gj_recipe_scratch_bound(recipe, problem, device->machine.sms, &bytes) == GEMM_JIT_OK &&
            bytes <= problem->workspace_limit);
}
