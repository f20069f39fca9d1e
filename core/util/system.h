// What the library asks of the operating system.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include "core/util/status.h"

// Seconds on a clock that only goes forward.
double gj_now(void);

// So many seconds from now, on the clock of the timed locks.
struct timespec gj_deadline_in(double seconds);

// The cores that this thread may run on.
int gj_core_count(void);

// The application's signals are not for our threads, so it starts with all of them blocked.
bool gj_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

// The variable's value, or NULL if it is unset or empty.
const char *gj_environment(const char *name);

// The whole file, followed by a NUL that `size` leaves out. The caller frees it. NULL sets errno.
char *gj_read_file(const char *path, size_t *size);

// False sets errno.
bool gj_write_file(const char *path, const void *bytes, size_t size);

typedef struct gj_once {
    pthread_mutex_t lock;
    int starter; // the process that last began it
    bool done;
    gemm_jit_status status;
    char message[GJ_MESSAGE_SIZE];
} gj_once;

#define GJ_ONCE_INIT                                                                                                   \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

// Calls `start` the first time. Every call gives its status and message.
gemm_jit_status gj_run_once(gj_once *once, gemm_jit_status (*start)(void));
