// cuBLAS cannot be asked for a handle's workspace, so the calls that set or reset it pass through here.
#include "tools/cublas/handles.h"

#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct workspace {
    void *handle, *memory;
    size_t size;
} workspace;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *workspaces;

static int by_handle(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const workspace *)a)->handle, second = (uintptr_t)((const workspace *)b)->handle;
    return (first > second) - (first < second);
}

static workspace *find(void *handle) {
    workspace **known = (workspace **)tfind(&(workspace){.handle = handle}, &workspaces, by_handle);
    return known ? *known : NULL;
}

// If there is no memory to note it in, the library's own scratch serves.
static int note(int status, workspace given) {
    if (status)
        return status;
    pthread_mutex_lock(&lock);
    workspace *known = find(given.handle);
    if (known) {
        *known = given;
    } else if (given.memory && (known = malloc(sizeof *known))) {
        *known = given;
        if (!tsearch(known, &workspaces, by_handle))
            free(known);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

// Before it is destroyed, since another thread may be given the same address at once.
static void *forgotten(void *handle) {
    pthread_mutex_lock(&lock);
    workspace *known = find(handle);
    if (known)
        tdelete(known, &workspaces, by_handle);
    free(known);
    pthread_mutex_unlock(&lock);
    return handle;
}

GJ_EXPORT("libcublas", cublasSetWorkspace_v2, (void *handle, void *memory, size_t size),
          note(GJ_REAL(version, cublasSetWorkspace_v2)(handle, memory, size), (workspace){handle, memory, size}))
GJ_EXPORT("libcublas", cublasSetStream_v2, (void *handle, void *stream),
          note(GJ_REAL(version, cublasSetStream_v2)(handle, stream), (workspace){.handle = handle}))
GJ_EXPORT("libcublas", cublasDestroy_v2, (void *handle), GJ_REAL(version, cublasDestroy_v2)(forgotten(handle)))

int gj_read_handle(gj_cublas_version version, void *handle, gj_handle_state *state) {
    *state = (gj_handle_state){0};
    pthread_mutex_lock(&lock);
    const workspace *known = find(handle);
    if (known && known->memory && known->size)
        state->workspace = known->memory, state->workspace_size = known->size;
    pthread_mutex_unlock(&lock);
    return GJ_REAL(version, cublasGetStream_v2)(handle, &state->stream) ||
           GJ_REAL(version, cublasGetPointerMode_v2)(handle, &state->pointer_mode) ||
           GJ_REAL(version, cublasGetSmCountTarget)(handle, &state->sm_count);
}
