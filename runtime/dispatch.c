#include "runtime/dispatch.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct gj_shared_module {
    struct gj_shared_module *next;
    gj_hash id;
    void *module;
} shared_module;

void gj_dispatch_init(gj_dispatch *dispatch, int64_t module_limit, int64_t problem_limit) {
    dispatch->module_limit = module_limit;
    dispatch->problem_limit = problem_limit;
    pthread_mutex_init(&dispatch->modules_lock, NULL);
}

void gj_dispatch_clear(gj_dispatch *dispatch, gj_device *device) {
    for (size_t i = 0; i < GJ_DISPATCH_BUCKETS; i++) {
        for (gj_dispatch_entry *entry = atomic_load(&dispatch->buckets[i]), *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    for (shared_module *shared = dispatch->modules, *next; shared; shared = next) {
        next = shared->next;
        device->backend->unload(shared->module);
        free(shared);
    }
    pthread_mutex_destroy(&dispatch->modules_lock);
}

static _Atomic(gj_dispatch_entry *) *bucket_of(gj_dispatch *dispatch, const gj_problem *key) {
    return &dispatch->buckets[XXH3_64bits(key, sizeof *key) % GJ_DISPATCH_BUCKETS];
}

const gj_dispatch_entry *gj_dispatch_find(gj_dispatch *dispatch, const gj_problem *key) {
    const gj_dispatch_entry *entry = atomic_load_explicit(bucket_of(dispatch, key), memory_order_acquire);
    while (entry && memcmp(&entry->key, key, sizeof *key) != 0)
        entry = entry->next;
    return entry;
}

void gj_dispatch_visit(gj_dispatch *dispatch, void (*visit)(void *user, const gj_dispatch_entry *entry), void *user) {
    for (size_t i = 0; i < GJ_DISPATCH_BUCKETS; i++)
        for (const gj_dispatch_entry *entry = atomic_load(&dispatch->buckets[i]); entry; entry = entry->next)
            visit(user, entry);
}

gemm_jit_status gj_dispatch_admit_problem(gj_dispatch *dispatch) {
    if (atomic_fetch_add(&dispatch->problem_count, 1) < dispatch->problem_limit)
        return GEMM_JIT_OK;
    gj_dispatch_release_problem(dispatch);
    return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY,
                   "the context holds its limit of %" PRId64 " problems; raise GEMM_JIT_PROBLEM_LIMIT",
                   dispatch->problem_limit);
}

void gj_dispatch_release_problem(gj_dispatch *dispatch) {
    atomic_fetch_sub(&dispatch->problem_count, 1);
}

static gemm_jit_status check_room(const gj_dispatch *dispatch) {
    if (dispatch->module_count < dispatch->module_limit)
        return GEMM_JIT_OK;
    return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY,
                   "the context has loaded its limit of %" PRId64 " binaries; raise GEMM_JIT_MODULE_LIMIT",
                   dispatch->module_limit);
}

gemm_jit_status gj_dispatch_check_room(gj_dispatch *dispatch) {
    pthread_mutex_lock(&dispatch->modules_lock);
    gemm_jit_status status = check_room(dispatch);
    pthread_mutex_unlock(&dispatch->modules_lock);
    return status;
}

static shared_module *find_module(const gj_dispatch *dispatch, const gj_hash *binary) {
    shared_module *shared = dispatch->modules;
    while (shared && !gj_hash_equal(&shared->id, binary))
        shared = shared->next;
    return shared;
}

bool gj_dispatch_has_loaded(gj_dispatch *dispatch, const gj_hash *binary) {
    pthread_mutex_lock(&dispatch->modules_lock);
    bool is_loaded = find_module(dispatch, binary) != NULL;
    pthread_mutex_unlock(&dispatch->modules_lock);
    return is_loaded;
}

static gemm_jit_status find_or_load(gj_dispatch *dispatch, gj_device *device, const gj_binary *binary, void **module) {
    shared_module *shared = find_module(dispatch, &binary->id);
    if (shared) {
        *module = shared->module;
        return GEMM_JIT_OK;
    }
    GJ_TRY(check_room(dispatch));
    GJ_TRY(device->backend->load(binary->code, binary->size, module));
    shared = malloc(sizeof *shared);
    if (!shared) {
        device->backend->unload(*module);
        return GJ_FAIL_MEMORY();
    }
    *shared = (shared_module){dispatch->modules, binary->id, *module};
    dispatch->modules = shared;
    dispatch->module_count++;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_dispatch_load(gj_dispatch *dispatch, gj_device *device, const gj_binary *binary, const char *recipe,
                                 gj_dispatch_entry **loaded) {
    gj_dispatch_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return GJ_FAIL_MEMORY();
    void *module;
    pthread_mutex_lock(&dispatch->modules_lock);
    gemm_jit_status status = find_or_load(dispatch, device, binary, &module);
    if (!status)
        status = gj_kernel_bind(device, module, recipe, &entry->kernel);
    pthread_mutex_unlock(&dispatch->modules_lock);
    if (status) {
        free(entry);
        return status;
    }
    entry->needs_memory = gj_kernel_needs_memory(&entry->kernel);
    *loaded = entry;
    return GEMM_JIT_OK;
}

void gj_dispatch_publish(gj_dispatch *dispatch, gj_dispatch_entry *entry) {
    _Atomic(gj_dispatch_entry *) *bucket = bucket_of(dispatch, &entry->key);
    entry->next = atomic_load(bucket);
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry))
        continue;
}
