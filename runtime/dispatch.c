#include "runtime/dispatch.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct gj_shared_module {
    struct gj_shared_module *next;
    gj_hash id;
    void *module;
} shared_module;

void gj_dispatch_init(gj_dispatch *dispatch) {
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

static gemm_jit_status find_or_load(gj_dispatch *dispatch, gj_device *device, const gj_binary *binary, void **module) {
    shared_module *shared = dispatch->modules;
    while (shared && !gj_hash_equal(&shared->id, &binary->id))
        shared = shared->next;
    if (shared) {
        *module = shared->module;
        return GEMM_JIT_OK;
    }
    GJ_TRY(device->backend->load(binary->code, binary->size, module));
    shared = malloc(sizeof *shared);
    if (!shared) {
        device->backend->unload(*module);
        return GJ_FAIL_MEMORY();
    }
    *shared = (shared_module){dispatch->modules, binary->id, *module};
    dispatch->modules = shared;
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
