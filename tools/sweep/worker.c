// One thread takes jobs in and compiles ahead for them, while the other has the device for the job before.
#include "tools/sweep/worker.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/problem/problem_text.h"
#include "db/image.h"
#include "device/rival/rival.h"
#include "runtime/context.h"
#include "tools/sweep/message.h"

enum {
    GPU_DEPTH = 2,       // on the CPU, compiling ahead would spoil the timings
    BUILDS_A_THREAD = 2, // ahead of each job: about as many as can be made while the one before is timed
    AHEAD_NICENESS = 10
};

typedef struct task {
    gj_problem problem; // an empty one ends the work
    gj_variant variant;
    bool only_proven;
} task;

typedef struct worker {
    gj_shared_state *shared;
    gemm_jit_context *context;
    pthread_mutex_t socket_lock;
    task jobs[GPU_DEPTH + 1]; // a ring
    sem_t jobs_ready;
} worker;

// Findings that cannot be delivered would be lost, so the parent must hear of that too.
static void tell(worker *w, const gj_message *header, gj_image image) {
    gj_message *message = gj_message_create(header, image);
    pthread_mutex_lock(&w->socket_lock);
    if (!message || !gj_message_write(GJ_WORKER_SOCKET, message))
        _exit(EXIT_FAILURE);
    pthread_mutex_unlock(&w->socket_lock);
    free(message);
}

static void tell_outcome(worker *w, gj_message *header) {
    if (header->status)
        snprintf(header->text, sizeof header->text, "%s", gemm_jit_last_error());
    tell(w, header, (gj_image){0});
}

static void pass_on_log(void *user, gemm_jit_log_level level, const char *text) {
    gj_message note = {.kind = GJ_NOTE, .level = level};
    snprintf(note.text, sizeof note.text, "%s", text);
    tell(user, &note, (gj_image){0});
}

static void pass_on_findings(void *user, const gj_problem *problem, const gj_findings *findings) {
    worker *w = user;
    gj_image image;
    if (!findings->binary_count && !findings->measurement_count && !findings->winner && !findings->comparison)
        return;
    if (gj_findings_image(&w->context->device->machine, problem, findings, &image))
        _exit(EXIT_FAILURE);
    tell(w, &(gj_message){.kind = GJ_FOUND}, image);
    free(image.bytes);
}

// Whatever goes wrong ahead of a search goes wrong in the search too, which reports it.
static void *take_jobs(void *user) {
    worker *w = user;
    gj_tuner *tuner = &w->context->tuner;
    setpriority(PRIO_PROCESS, (id_t)gettid(), AHEAD_NICENESS);
    for (size_t taken = 0;; taken++) {
        gj_message *job = gj_message_read(GJ_WORKER_SOCKET);
        w->jobs[taken % GJ_COUNT(w->jobs)] = job ? (task){job->problem, job->variant, job->only_proven} : (task){0};
        if (job && gj_store_merge(tuner->store, gj_message_image(job), false))
            _exit(EXIT_FAILURE);
        if (job && !*job->variant.text && !atomic_load(&tuner->watch->stop))
            gj_tuner_precompile(tuner, &job->problem, BUILDS_A_THREAD * (size_t)tuner->threads);
        sem_post(&w->jobs_ready);
        if (!job)
            return NULL;
        free(job);
    }
}

static gemm_jit_status search(worker *w, const task *job, gj_message *done) {
    const gj_worker_settings *settings = &w->shared->settings;
    gj_search_request request = {
        .budget = settings->budget, .in_sweep = true, .exhaustive = settings->exhaustive, .races = true};
    done->only_compared = *job->variant.text;
    if (done->only_compared)
        request = (gj_search_request){.variant = job->variant.text, .races = true};
    request.risks_unproven = !job->only_proven;
    gj_choice choice;
    if (atomic_load(&w->shared->watch.stop))
        return GEMM_JIT_OK;
    GJ_TRY(gj_tuner_choose(&w->context->tuner, &job->problem, request, &choice));
    if (choice.awaits_sweep)
        GJ_WARN(&w->context->log,
                "too many candidates have crashed or hung, so %s is tuned without unproven main loops; "
                "another sweep tries more of them",
                gj_problem_format(&job->problem).text);
    done->variant = choice.variant;
    done->timing = choice.timing;
    done->device_was_busy = choice.device_was_busy;
    gj_binary_free(&choice.binary);
    free(choice.recipe);
    done->gain = choice.gain;
    if ((done->only_compared ? choice.gain : choice.timing.microseconds) || atomic_load(&w->shared->watch.stop))
        return GEMM_JIT_OK;
    if (done->only_compared)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s could not be timed beside it",
                       gj_rival_name(w->context->device->backend));
    return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "the device has too little free memory to time it");
}

// After a fault the device is of no more use to this process.
static void run_jobs(worker *w) {
    for (size_t taken = 0;; taken++) {
        while (sem_wait(&w->jobs_ready) != 0)
            continue;
        task job = w->jobs[taken % GJ_COUNT(w->jobs)];
        gj_message done = {.kind = GJ_DONE, .problem = job.problem};
        if (gj_problem_is_empty(&done.problem))
            return;
        done.status = search(w, &job, &done);
        if (done.status == GEMM_JIT_DEVICE_ERROR) {
            tell_outcome(w, &(gj_message){.kind = GJ_NOTE, .level = GEMM_JIT_LOG_WARNING, .status = done.status});
            _exit(EXIT_FAILURE);
        }
        tell_outcome(w, &done);
    }
}

static gemm_jit_status start(worker *w, gj_entry *entered) {
    const gj_worker_settings *settings = &w->shared->settings;
    gemm_jit_options options = {.struct_size = sizeof options,
                                .backend = settings->backend,
                                .device = settings->device,
                                .mode = GEMM_JIT_MODE_TUNE,
                                .threads = settings->threads,
                                .database = ":memory:",
                                .tables = "",
                                .log = pass_on_log,
                                .log_user = w};
    GJ_TRY(gemm_jit_context_create(&options, &w->context));
    gj_tuner *tuner = &w->context->tuner;
    tuner->watch = &w->shared->watch;
    tuner->saved = pass_on_findings;
    tuner->user = w;
    gj_rival_match_threads(tuner->device);
    return tuner->device->backend->enter(tuner->device, true, entered);
}

int gj_worker_main(void) {
    worker w = {.socket_lock = PTHREAD_MUTEX_INITIALIZER};
    w.shared = mmap(NULL, sizeof *w.shared, PROT_READ | PROT_WRITE, MAP_SHARED, GJ_WORKER_SHARED_STATE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (w.shared == MAP_FAILED || w.shared->parent != getppid())
        return EXIT_FAILURE;
    // A compiler that held the socket open would hide this process's death.
    fcntl(GJ_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    gj_entry entered;
    pthread_t taker;
    sem_init(&w.jobs_ready, 0, 0);
    gemm_jit_status status = start(&w, &entered);
    if (!status && pthread_create(&taker, NULL, take_jobs, &w) != 0)
        status = GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "no thread could be started");
    if (status) {
        tell_outcome(&w, &(gj_message){.kind = GJ_BROKEN, .status = status});
        return EXIT_FAILURE;
    }
    gj_device *device = w.context->device;
    tell_outcome(&w, &(gj_message){.kind = GJ_READY,
                                   .machine = device->machine,
                                   .templates = w.context->templates.hash,
                                   .depth = device->backend->is_host ? 1 : GPU_DEPTH});
    run_jobs(&w);
    pthread_join(taker, NULL);
    device->backend->leave(&entered);
    gemm_jit_context_destroy(w.context);
    return EXIT_SUCCESS;
}
