#include "tools/cublas/report.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/cublas/variables.h"

enum {
    MOST_ROWS = 4096, // docs/cublas.md states both
    PRINTED_ROWS = 40
};

typedef struct row {
    const char *function;
    char *problem;
    const char *reason; // of the last call that was forwarded
    int64_t ours, forwarded;
    double gain;
} row;

bool gj_is_reporting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally {
    row rows[MOST_ROWS], all;
    size_t count;
    void *tree;
} tally;

// Calls that have no problem are told apart by their reasons.
static int by_call(const void *first, const void *second) {
    const row *a = first, *b = second;
    int order = strcmp(a->function, b->function);
    order = order ? order : strcmp(a->problem, b->problem);
    return order || *a->problem ? order : strcmp(a->reason ? a->reason : "", b->reason ? b->reason : "");
}

static int by_frequency(const void *first, const void *second) {
    const row *a = first, *b = second;
    int64_t lead = a->ours + a->forwarded - b->ours - b->forwarded;
    return lead ? (lead > 0 ? -1 : 1) : by_call(a, b);
}

// NULL beyond the limit.
static row *row_for(row sought) {
    row **known = (row **)tfind(&sought, &tally.tree, by_call);
    if (known || tally.count == MOST_ROWS || !(sought.problem = strdup(sought.problem)))
        return known ? *known : NULL;
    row *added = &tally.rows[tally.count++];
    *added = sought;
    return tsearch(added, &tally.tree, by_call) ? added : NULL;
}

void gj_report_call(const char *function, const char *problem, const char *reason, double gain) {
    pthread_mutex_lock(&lock);
    row *own = row_for((row){function, (char *)problem, .reason = reason});
    ++*(reason ? &tally.all.forwarded : &tally.all.ours);
    if (own) {
        ++*(reason ? &own->forwarded : &own->ours);
        own->reason = reason ? reason : own->reason;
        own->gain = gain;
    }
    pthread_mutex_unlock(&lock);
}

static void forget_parent(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tally.count = 0, tally.tree = NULL, tally.all = (row){0};
}

__attribute__((constructor)) static void begin(void) {
    if ((gj_is_reporting = gj_is_switched_on(GJ_REPORT_VARIABLE)))
        pthread_atfork(NULL, NULL, forget_parent);
}

static void print_row(const row *each) {
    char gain[16] = "";
    if (each->gain)
        snprintf(gain, sizeof gain, "%.2f", each->gain);
    dprintf(STDERR_FILENO, "%10" PRId64 " %10" PRId64 " %5s  %s%s%s%s%s\n", each->ours, each->forwarded, gain,
            each->function, *each->problem ? " " : "", each->problem, each->reason ? ": " : "",
            each->reason ? each->reason : "");
}

// Of the processes that multiply nothing, only the command's own says so.
__attribute__((destructor)) static void print_report(void) {
    const char *command = getenv(GJ_REPORT_VARIABLE);
    if (!gj_is_reporting || (!tally.count && (!command || strtol(command, NULL, 10) != getpid())))
        return;
    pthread_mutex_lock(&lock);
    dprintf(STDERR_FILENO, "gemm-jit: %" PRId64 " of the %" PRId64 " products of %s (%d) were ours\n", tally.all.ours,
            tally.all.ours + tally.all.forwarded, program_invocation_short_name, (int)getpid());
    if (tally.count)
        dprintf(STDERR_FILENO, "      ours     cuBLAS  gain  call, and why it last went to cuBLAS\n");
    qsort(tally.rows, tally.count, sizeof(row), by_frequency);
    tally.tree = NULL;
    for (size_t i = 0; i < tally.count && i < PRINTED_ROWS; i++)
        print_row(&tally.rows[i]);
    if (tally.count > PRINTED_ROWS)
        dprintf(STDERR_FILENO, "and rarer ones\n");
    pthread_mutex_unlock(&lock);
}
