// Two NCCL ranks on one GPU, each in a process. NCCL takes them for two machines, and so uses the loopback interface.
// The first tunes as it goes, and the second has warmed up beforehand with predicted kernels.
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/util/libraries.h"
#include "runtime/multi_device/tensor/nccl.h"
#include "tests/gpu/rig.h"
#include "tests/support/sharding.h"

enum {
    RANKS = 2,
    TIME_LIMIT = 300 // seconds
};

typedef struct unique_id {
    char bytes[128];
} unique_id;

typedef struct rank {
    int number;
    gj_nccl nccl;
    void *handle;
    gemm_jit_communicator *communicator;
} rank;

static gemm_jit_status join(void *templates, const int pipe_ends[2], rank *own) {
    struct {
        int (*get_id)(unique_id *);
        int (*init)(void **, int, unique_id, int);
    } setup;
    const gj_symbol symbols[] = {{"ncclGetUniqueId", 0}, {"ncclCommInitRank", sizeof(void *)}};
    unique_id id;
    GJ_TRY(gj_nccl_find(GEMM_JIT_BACKEND_CUDA, &own->nccl));
    if (gj_bind_symbols(templates, symbols, GJ_COUNT(symbols), &setup))
        return TEST_FAULT("NCCL lacks a function");
    if (own->number == 0)
        GJ_TRY(gj_nccl_check(&own->nccl, setup.get_id(&id), "ncclGetUniqueId"));
    if ((own->number ? read(pipe_ends[0], &id, sizeof id) : write(pipe_ends[1], &id, sizeof id)) != sizeof id)
        return TEST_FAULT("the ranks could not share their id");
    GJ_TRY(gj_nccl_check(&own->nccl, setup.init(&own->handle, RANKS, id, own->number), "ncclCommInitRank"));

    gemm_jit_options context = gpu_options(NULL);
    context.database = ":memory:";
    context.mode = own->number == 0 ? GEMM_JIT_MODE_TUNE : GEMM_JIT_MODE_PREDICT;
    context.budget = 0.3;
    context.total_budget = 3;
    gemm_jit_communicator_options options = {sizeof options, &context, own->handle, 128, 0};
    return gemm_jit_communicator_create(&options, &own->communicator);
}

// Rows that were scattered are gathered again, so that each rank can check all.
static gemm_jit_status check(const rank *own, const sharding_case *chosen, gpu_rig *rig, gpu_product *product) {
    if (chosen->collective == GEMM_JIT_REDUCE_SCATTER) {
        const char *first = product->args.d.data, *second = sharding_args(chosen, product->args, 1, RANKS).d.data;
        GJ_TRY(GJ_NCCL(&own->nccl, ncclAllGather, own->number ? second : first, (void *)first, (size_t)(second - first),
                       GJ_ncclUint8, own->handle, rig->stream));
    }
    return rig_check(rig, product);
}

static gemm_jit_status replay(const rank *own, const sharding_case *chosen, gpu_rig *rig, gpu_product *product) {
    gemm_jit_args args = sharding_args(chosen, product->args, own->number, RANKS);
    void *graph;
    GJ_TRY(GJ_CUDA(cuStreamBeginCapture_v2, rig->stream, CAPTURE_THREAD_LOCAL));
    GJ_TRY(gemm_jit_communicator_multiply(own->communicator, chosen->collective, &args));
    GJ_TRY(gpu_end_capture(rig->stream, &graph));
    for (int turn = 0; turn < 2; turn++) {
        GJ_TRY(rig_reset_d(rig, product));
        GJ_TRY(GJ_CUDA(cuGraphLaunch, graph, rig->stream));
        GJ_TRY(check(own, chosen, rig, product));
    }
    return GJ_CUDA(cuGraphExecDestroy, graph);
}

static gemm_jit_status run_case(const rank *own, sharding_case chosen) {
    gpu_rig rig;
    gpu_product *product;
    chosen.spec.coarse_fp8_sums = true;
    GJ_TRY(rig_open(&rig, gpu_options(NULL)));
    GJ_TRY(rig_upload(&rig, product_create(chosen.spec), &product));
    gemm_jit_args args = sharding_args(&chosen, product->args, own->number, RANKS);
    if (own->number == 1)
        GJ_TRY(gemm_jit_communicator_warm_up(own->communicator, chosen.collective, &args));
    GJ_TRY(gemm_jit_communicator_multiply(own->communicator, chosen.collective, &args));
    GJ_TRY(check(own, &chosen, &rig, product));
    GJ_TRY(replay(own, &chosen, &rig, product));
    rig_close(&rig);
    return GEMM_JIT_OK;
}

// Each rank's products lie between collectives of its own, and go on until the backgrounds of both have tuned them.
static gemm_jit_status tune_between_collectives(const rank *own) {
    gpu_rig rig;
    gpu_product *product;
    char *unsettled;
    gemm_jit_options options = gpu_options(NULL);
    options.mode = GEMM_JIT_MODE_BACKGROUND;
    options.database = ":memory:";
    options.budget = 0.05;
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    GJ_TRY(rig_open(&rig, options));
    GJ_TRY(rig_upload(&rig, product_create(spec_plain(64 << own->number, 256, 512, GEMM_JIT_BF16)), &product));
    GJ_TRY(rig_allocate(&rig, sizeof(int32_t), &unsettled));
    for (int32_t ranks_left = RANKS; ranks_left;) {
        ranks_left = !info.is_settled;
        GJ_TRY(rig_copy(&rig, unsettled, &ranks_left, sizeof ranks_left));
        GJ_TRY(GJ_NCCL(&own->nccl, ncclAllReduce, unsettled, unsettled, 1, GJ_ncclInt32, GJ_ncclSum, own->handle,
                       rig.stream));
        for (int call = 0; call < 200; call++)
            GJ_TRY(gemm_jit(rig.context, &product->args));
        GJ_TRY(gemm_jit_query(rig.context, &product->args, &info));
        GJ_TRY(rig_copy(&rig, &ranks_left, unsettled, sizeof ranks_left));
    }
    GJ_TRY(rig_run(&rig, product));
    rig_close(&rig);
    return info.tier == GEMM_JIT_TIER_TUNED ? GEMM_JIT_OK : TEST_FAULT("it has settled at tier %d", (int)info.tier);
}

static int run_rank(int number, const int pipe_ends[2]) {
    alarm(TIME_LIMIT);
    setenv("NCCL_HOSTID", number ? "second" : "first", 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    if (!gpu_start(GEMM_JIT_BACKEND_CUDA))
        return EXIT_SKIPPED;
    void *templates = dlopen("libnccl.so.2", RTLD_NOW);
    if (!templates) {
        printf("NCCL is not installed, so tensor parallelism was not tested\n");
        return EXIT_SKIPPED;
    }
    rank own = {.number = number};
    gpu_rig first; // which makes the GPU current
    gemm_jit_status status = rig_open(&first, gpu_options(NULL));
    if (!status)
        status = join(templates, pipe_ends, &own);
    if (!status)
        status = tune_between_collectives(&own);
    int passed = 0;
    while (!status && passed < sharding_case_count() && !(status = run_case(&own, sharding_case_at(passed, RANKS))))
        passed++;
    printf("rank %d: %d of %d cases passed%s%s\n", number, passed, sharding_case_count(), status ? "; " : "",
           status ? gemm_jit_last_error() : "");
    if (!status)
        gemm_jit_communicator_destroy(own.communicator);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void) {
    int pipe_ends[2], result = EXIT_SUCCESS;
    pid_t children[RANKS];
    if (sandbox_enter(NULL) || pipe(pipe_ends))
        return EXIT_FAILURE;
    for (int number = 0; number < RANKS; number++) {
        children[number] = fork();
        if (children[number] == 0) {
            int status = run_rank(number, pipe_ends);
            fflush(stdout);
            _exit(status);
        }
    }
    for (int left = RANKS; left > 0; left--) {
        int status = -1;
        pid_t ended = wait(&status);
        pid_t other = children[ended == children[0]];
        if (result == EXIT_SUCCESS)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
        if (result != EXIT_SUCCESS && left == RANKS && other > 0) // it may be waiting in a collective
            kill(other, SIGKILL);
    }
    sandbox_leave(NULL);
    return result;
}
