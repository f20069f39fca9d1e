#include "core/util/system.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

double gj_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

struct timespec gj_deadline_in(double seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)(seconds * 1e9);
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    return deadline;
}

int gj_core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool gj_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool is_started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return is_started;
}

const char *gj_environment(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static char *read_to_end(FILE *file, size_t *size) {
    char *bytes = NULL;
    *size = 0;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *grown = realloc(bytes, capacity + 1);
        if (!grown)
            break;
        bytes = grown;
        *size += fread(bytes + *size, 1, capacity - *size, file);
        if (ferror(file))
            break;
        if (*size < capacity) {
            bytes[*size] = '\0';
            return bytes;
        }
    }
    free(bytes);
    return NULL;
}

char *gj_read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    char *bytes = read_to_end(file, size);
    int cause = errno;
    fclose(file);
    errno = cause;
    return bytes;
}

bool gj_write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

gemm_jit_status gj_run_once(gj_once *once, gemm_jit_status (*start)(void)) {
    if (!__atomic_load_n(&once->done, __ATOMIC_ACQUIRE)) {
        // If it was begun before a fork, whoever holds the lock is not in this process.
        int starter = __atomic_exchange_n(&once->starter, getpid(), __ATOMIC_ACQ_REL);
        if (starter && starter != getpid())
            pthread_mutex_init(&once->lock, NULL);
        pthread_mutex_lock(&once->lock);
        if (!once->done) {
            once->status = start();
            snprintf(once->message, sizeof once->message, "%s", gemm_jit_last_error());
            __atomic_store_n(&once->done, true, __ATOMIC_RELEASE);
        }
        pthread_mutex_unlock(&once->lock);
    }
    return once->status ? GJ_FAIL(once->status, "%s", once->message) : GEMM_JIT_OK;
}
