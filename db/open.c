// Finding, opening, holding and closing a store.
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util/system.h"
#include "db/connection.h"
#include "db/store.h"

static gj_store *new_store(const char *path, const gj_log *log) {
    gj_store *store = calloc(1, sizeof *store);
    char *copy = strdup(path);
    if (!store || !copy) {
        free(store);
        free(copy);
        return NULL;
    }
    *store = (gj_store){.path = copy, .log = *log, .is_file = strcmp(path, ":memory:") != 0};
    atomic_init(&store->is_shared, store->is_file);
    gj_lock_init(&store->lock);
    return store;
}

void gj_store_locate(const char *named, char *path, size_t size) {
    const char *cache = gj_environment("XDG_CACHE_HOME"), *home = gj_environment("HOME");
    if (named && *named)
        snprintf(path, size, "%s", named);
    else if (!cache && !home)
        snprintf(path, size, ":memory:");
    else
        snprintf(path, size, "%s%s/gemm-jit/kernels.db", cache ? cache : home, cache ? "" : "/.cache");
}

// It holds code that we run, so its folder is the user's alone.
static void make_folders_for(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

// Under a shared XDG_CACHE_HOME, another user may have made the folder first.
static gemm_jit_status check_privacy(const char *folder) {
    struct stat about;
    if (stat(folder, &about) == 0 && (about.st_uid != geteuid() || about.st_mode & (S_IWGRP | S_IWOTH)))
        return GJ_FAIL(GEMM_JIT_DATABASE_ERROR,
                       "other users can write to its folder; name it in GEMM_JIT_DB if you trust them");
    return GEMM_JIT_OK;
}

gemm_jit_status gj_store_open(const char *path, const gj_log *log, gj_store **opened) {
    char located[PATH_MAX + 1]; // what has to be cut is still too long to open
    bool is_default = !path || !*path;
    gj_store_locate(path, located, sizeof located);
    *opened = NULL;
    gj_store *store = new_store(located, log);
    if (!store)
        return GJ_FAIL_MEMORY();
    make_folders_for(store->path);
    gemm_jit_status status = is_default && store->is_file ? check_privacy(dirname(located)) : GEMM_JIT_OK;
    gj_lock(&store->lock);
    if (!status)
        status = gj_connect_for_writing(store, store->path);
    if (status && status != GEMM_JIT_OUT_OF_MEMORY)
        gj_fall_back_to_memory(store);
    gj_unlock(&store->lock);
    if (status == GEMM_JIT_OUT_OF_MEMORY) {
        gj_store_close(store);
        return status;
    }
    *opened = store;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_store_open_table(const char *path, const gj_image *image, const gj_log *log, gj_store **opened) {
    gj_store *store = new_store(path, log);
    if (!store)
        return GJ_FAIL_MEMORY();
    store->is_table = true;
    gj_lock(&store->lock);
    gemm_jit_status status = gj_connect_for_reading(store, image);
    gj_unlock(&store->lock);
    if (status) {
        gj_store_close(store);
        return GJ_FAIL(status, "the table %s cannot be used: %s", path, gemm_jit_last_error());
    }
    *opened = store;
    return GEMM_JIT_OK;
}

void gj_store_close(gj_store *store) {
    if (!store)
        return;
    gj_lock(&store->lock);
    gj_disconnect(store);
    gj_unlock(&store->lock);
    pthread_mutex_destroy(&store->lock.mutex);
    free(store->path);
    free(store);
}

const char *gj_store_path(const gj_store *store) {
    return store->path;
}

gemm_jit_status gj_store_status(gj_store *store) {
    gj_lock(&store->lock);
    gemm_jit_status status = store->failure[0] ? GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "%s", store->failure) : GEMM_JIT_OK;
    gj_unlock(&store->lock);
    return status;
}

// Any other failure is left for the reads that follow to find and report.
static bool is_busy(gj_store *store, double patience) {
    gj_lock(&store->lock);
    double usual = store->lock.patience;
    store->lock.patience = patience;
    bool busy = store->is_file && sqlite3_exec(store->sqlite, "PRAGMA schema_version", NULL, NULL, NULL) == SQLITE_BUSY;
    store->lock.patience = usual;
    gj_unlock(&store->lock);
    return busy;
}

bool gj_store_hold(gj_store *store, double patience) {
    double deadline = gj_now() + patience;
    if (!gj_lock_reserve(&store->lock, patience))
        return false;
    if (!is_busy(store, deadline - gj_now()))
        return true;
    gj_store_release(store);
    return false;
}

void gj_store_release(gj_store *store) {
    gj_lock_release(&store->lock);
}
