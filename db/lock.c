// SQLite keeps its mutexes and its record of file locks for the whole process. A child that inherited either while
// it was held would wait for ever, so a fork waits until no thread is inside.
#include "db/lock.h"

#include <unistd.h>

#include "core/util/system.h"

static const double USUAL_PATIENCE = 5;

enum {
    SHORTEST_SLEEP_MICROSECONDS = 250,
    MOST_DOUBLINGS = 6
};

static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local int depth; // of gj_lock(), over all stores; the outermost shares fork_lock

static void before_fork(void) {
    if (depth) // a log callback forks
        pthread_rwlock_unlock(&fork_lock);
    pthread_rwlock_wrlock(&fork_lock);
}

static void in_parent(void) {
    pthread_rwlock_unlock(&fork_lock);
    if (depth)
        pthread_rwlock_rdlock(&fork_lock);
}

// Other threads may have been queueing for the lock, and the child has none of them.
static void in_child(void) {
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (depth)
        pthread_rwlock_rdlock(&fork_lock);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

void gj_lock_init(gj_store_lock *lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *lock = (gj_store_lock){.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .patience = USUAL_PATIENCE};
}

void gj_lock(gj_store_lock *lock) {
    pthread_mutex_lock(&lock->mutex);
    if (depth++ == 0)
        pthread_rwlock_rdlock(&fork_lock);
}

void gj_unlock(gj_store_lock *lock) {
    if (--depth == 0)
        pthread_rwlock_unlock(&fork_lock);
    pthread_mutex_unlock(&lock->mutex);
}

// While it waits for another writer it holds no lock on the file, and a fork may go ahead.
static int wait_for_file(void *user, int attempts) {
    gj_store_lock *lock = user;
    if (attempts == 0)
        lock->waiting_since = gj_now();
    if (gj_now() - lock->waiting_since >= lock->patience)
        return 0;
    bool lets_fork = depth == 1 && sqlite3_txn_state(lock->sqlite, NULL) == SQLITE_TXN_NONE;
    if (lets_fork)
        pthread_rwlock_unlock(&fork_lock);
    usleep(SHORTEST_SLEEP_MICROSECONDS << (attempts < MOST_DOUBLINGS ? attempts : MOST_DOUBLINGS));
    if (lets_fork)
        pthread_rwlock_rdlock(&fork_lock);
    return 1;
}

void gj_lock_watch(gj_store_lock *lock, sqlite3 *sqlite) {
    lock->sqlite = sqlite;
    sqlite3_busy_handler(sqlite, wait_for_file, lock);
}

bool gj_lock_reserve(gj_store_lock *lock, double seconds) {
    struct timespec deadline = gj_deadline_in(seconds);
    return pthread_mutex_timedlock(&lock->mutex, &deadline) == 0;
}

void gj_lock_release(gj_store_lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}
