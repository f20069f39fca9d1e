// glibc locks its list of loaded objects while it changes or walks it. A child that was forked meanwhile inherits the
// lock, and its first dlopen waits for ever.
#include "core/util/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "core/util/system.h"

// A library's constructor may itself be waiting for the fork, in pthread_atfork. By then the list is not locked.
enum {
    FORK_PATIENCE_SECONDS = 1
};

static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local bool holds_fork_lock;

static void before_fork(void) {
    struct timespec deadline = gj_deadline_in(FORK_PATIENCE_SECONDS);
    holds_fork_lock = pthread_rwlock_timedwrlock(&fork_lock, &deadline) == 0;
}

static void in_parent(void) {
    if (holds_fork_lock)
        pthread_rwlock_unlock(&fork_lock);
}

static void in_child(void) {
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

// The oldest handler runs last, so this lock is taken after the database's, as it is by a thread that needs both.
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

static void *open_first(const char *const *names) {
    for (size_t i = 0; names[i]; i++) {
        void *loaded = dlopen(names[i], RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
        if (loaded)
            return loaded;
    }
    for (size_t i = 0; names[i]; i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        if (i == 0)
            gj_set_message("%s", dlerror());
    }
    return NULL;
}

void *gj_open_library(const char *const *names) {
    pthread_rwlock_rdlock(&fork_lock);
    void *library = open_first(names);
    pthread_rwlock_unlock(&fork_lock);
    return library;
}

void gj_close_library(void *library) {
    pthread_rwlock_rdlock(&fork_lock);
    dlclose(library);
    pthread_rwlock_unlock(&fork_lock);
}

typedef struct wanted_object {
    size_t to_skip, size;
    char *path;
} wanted_object;

static int copy_path(struct dl_phdr_info *info, size_t info_size, void *user) {
    (void)info_size;
    wanted_object *object = user;
    return object->to_skip-- == 0 && snprintf(object->path, object->size, "%s", info->dlpi_name) >= 0;
}

bool gj_name_loaded_object(size_t index, char *path, size_t size) {
    pthread_rwlock_rdlock(&fork_lock);
    bool exists = dl_iterate_phdr(copy_path, &(wanted_object){.to_skip = index, .size = size, .path = path});
    pthread_rwlock_unlock(&fork_lock);
    return exists;
}

const char *gj_bind_symbols(void *library, const gj_symbol *symbols, size_t count, void *table) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return symbols[i].name;
        memcpy((char *)table + symbols[i].offset, &address, sizeof address);
    }
    return NULL;
}
